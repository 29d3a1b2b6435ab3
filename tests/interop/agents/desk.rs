//! The agents' own interfaces under a real terminal, followed from the chat.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use serde_json::json;
use tetherline_fixtures::wait::poll_until;

use super::harness::{ALLOW_BUTTON, API_KEY, Harness};
use super::real::{CLAUDE, CODEX};

const ROWS: u16 = 60;
const COLUMNS: u16 = 160;

struct Terminal {
    screen: Arc<Mutex<vt100::Parser>>,
    writer: Arc<Mutex<Box<dyn Write + Send>>>,
    child: Box<dyn Child + Send + Sync>,
    _pty: Box<dyn MasterPty + Send>,
}

impl Terminal {
    /// Runs `argv` with the working directory and environment of `template`.
    fn spawn(template: &Command, argv: &[&str]) -> Self {
        let mut command = CommandBuilder::from_argv(argv.iter().map(Into::into).collect());
        command.env_clear();
        template.get_envs().for_each(|(name, value)| command.env(name, value.unwrap_or_default()));
        command.env("TERM", "xterm-256color");
        command.cwd(template.get_current_dir().expect("the directory must be set"));
        let size = PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() };
        let pty = native_pty_system().openpty(size).expect("failed to open a PTY");
        let child = pty.slave.spawn_command(command).expect("the program starts");
        let screen = Arc::new(Mutex::new(vt100::Parser::new(
            ROWS.try_into().unwrap(),
            COLUMNS.try_into().unwrap(),
            0,
        )));
        let writer = Arc::new(Mutex::new(pty.master.take_writer().expect("failed to open the PTY writer")));
        let mut output = pty.master.try_clone_reader().expect("failed to open the PTY reader");
        let parser = screen.clone();
        let replies = writer.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 16384];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                parser.lock().expect("the terminal mutex is poisoned").process(&buffer[..length]);
                if buffer[..length].windows(4).any(|bytes| bytes == b"\x1b[6n") {
                    let _ = replies.lock().expect("the terminal mutex is poisoned").write_all(b"\x1b[1;1R");
                }
            }
        });
        Self { screen, writer, child, _pty: pty.master }
    }

    fn spawn_run_command(harness: &Harness, arguments: &[&str]) -> Self {
        let template = harness.daemon.build_command(&[]);
        let program = template.get_program().to_string_lossy();
        Self::spawn(&template, &[&[&*program, "run", "--away", "0"], arguments].concat())
    }

    fn screen_text(&self) -> String {
        self.screen.lock().expect("the terminal mutex is poisoned").screen().contents()
    }

    #[track_caller]
    fn wait_for_text(&self, text: &str) {
        let found = poll_until(|| self.screen_text().contains(text).then_some(()));
        assert!(found.is_some(), "the terminal never showed {text:?}:\n{}", self.screen_text());
    }

    fn send_keys(&self, keys: &str) {
        self.writer
            .lock()
            .expect("the terminal mutex is poisoned")
            .write_all(keys.as_bytes())
            .expect("the PTY must be open");
    }

    /// A dialog ignores keys for a moment after it appears.
    #[track_caller]
    fn approve_until_file_exists(&self, harness: &Harness, file: &str) {
        self.wait_for_text("Do you want to proceed?");
        harness.daemon.wait_until(file, || {
            if self.screen_text().contains("Do you want to proceed?") {
                self.send_keys("\r");
            }
            harness.has_file(file).then_some(())
        });
    }

    /// As a paste, so that the Enter after it is not taken for a part of a fast burst of keys.
    #[track_caller]
    fn submit_line(&self, line: &str) {
        self.send_keys(&format!("\x1b[200~{line}\x1b[201~"));
        self.wait_for_text(line);
        self.send_keys("\r");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn start_claude_harness() -> Harness {
    let harness = Harness::start(&CLAUDE);
    let trusted = json!({harness.daemon.work_dir().to_string_lossy(): {"hasTrustDialogAccepted": true}});
    harness.write_home_file(
        ".claude.json",
        &json!({"hasCompletedOnboarding": true, "projects": trusted}).to_string(),
    );
    harness.owner_chat().send_and_expect("/whoami", "owner");
    harness
}

/// Its terminals take their provider from the user's own config, and so then does the project.
fn start_codex_harness() -> Harness {
    let own_provider = |builder: tetherline_fixtures::DaemonBuilder| {
        builder
            .project_config("agent.providers = []")
            .agent_options("provider = ''")
            .env("SCRIPTED_KEY", API_KEY)
    };
    let harness = Harness::start_with(&CODEX, own_provider);
    let url = &harness.model.url;
    let work_dir = harness.daemon.work_dir();
    let config = format!(
        "{}model_provider = 'own'\n\
         model_providers.own = {{ name = 'own', base_url = '{url}/v1', env_key = 'SCRIPTED_KEY' }}\n\
         projects.{work_dir:?}.trust_level = 'trusted'\n",
        CODEX.files[0].1
    );
    harness.write_home_file(CODEX.files[0].0, &config);
    harness.owner_chat().send_and_expect("/whoami", "owner");
    harness
}

#[test]
fn claude_terminal_session_is_approved_from_chat_and_handed_off_both_ways() {
    let harness = start_claude_harness();
    let terminal = Terminal::spawn_run_command(&harness, &["claude", "--permission-mode", "default"]);
    terminal.wait_for_text("❯");
    terminal.submit_line("run touch made");
    let pressed = harness.press_button_at(&harness.wait_for_request_after(0, "touch made"), ALLOW_BUTTON);
    harness.wait_for_answer(&pressed, "tool said");
    terminal.wait_for_text("tool said");
    assert!(harness.has_file("made"));

    harness.expect_echo_turn("from the phone");
    terminal.wait_for_text("Press a key");
    assert!(harness.find_pids("--settings=").is_empty());
    terminal.send_keys(" ");
    terminal.wait_for_text("❯ say from the phone");
    assert!(harness.find_pids("stream-json").is_empty());
    terminal.submit_line("recall");
    terminal.wait_for_text("recall: run touch made | say from the phone");
    harness.owner_chat().wait_for_text("recall: run touch made | say from the phone");
}

#[test]
fn desk_on_relays_plain_claude_and_first_answer_wins() {
    let mut harness = start_claude_harness();
    let env = json!({"ANTHROPIC_BASE_URL": harness.model.url, "ANTHROPIC_AUTH_TOKEN": API_KEY});
    let own = format!("{{ \"env\": {env},\n\t\"model\": \"one\" }}");
    harness.write_home_file(".claude/settings.json", &own);
    let cli_output = harness.daemon.expect_cli_success(&["desk", "on", "--away", "0"]);
    assert!(cli_output.contains("+  \"PermissionRequest\"") && !cli_output.contains(API_KEY), "{cli_output}");

    let terminal =
        Terminal::spawn(&harness.daemon.build_command(&[]), &["claude", "--permission-mode", "default"]);
    terminal.wait_for_text("❯");
    terminal.submit_line("run touch first");
    let prompt = harness.wait_for_request_after(0, "touch first");
    terminal.approve_until_file_exists(&harness, "first");
    harness.owner_chat().wait_for_message("the prompt to be retired", |message| {
        message.id == prompt.id && message.buttons.is_empty()
    });
    harness.owner_chat().wait_for_text("tool said");

    harness.daemon.stop();
    terminal.submit_line("run touch second");
    terminal.approve_until_file_exists(&harness, "second");

    harness.daemon.expect_cli_success(&["desk", "off"]);
    assert_eq!(std::fs::read_to_string(harness.daemon.home().join(".claude/settings.json")).unwrap(), own);
}

#[test]
fn chat_session_continues_in_terminal() {
    let harness = start_claude_harness();
    harness.expect_echo_turn("walrus");
    let terminal = Terminal::spawn_run_command(&harness, &["--continue"]);
    terminal.wait_for_text("❯ say walrus");
    assert!(harness.find_pids("stream-json").is_empty());
    terminal.submit_line("recall");
    terminal.wait_for_text("recall: say walrus");
}

#[test]
fn handoff_command_resumes_with_same_provider() {
    let harness = start_claude_harness();
    harness.expect_echo_turn("walrus");
    let line = harness.owner_chat().send_and_expect("/handoff", "tetherline run").text;
    harness.owner_chat().send_and_expect("/new", "New session");
    harness.expect_echo_turn("later");
    let id = line.split_once("--session ").unwrap().1.split_whitespace().next().unwrap();
    let terminal = Terminal::spawn_run_command(&harness, &["--session", id]);
    terminal.wait_for_text("❯ say walrus");
    terminal.submit_line("recall");
    terminal.wait_for_text("recall: say walrus");
}

#[test]
fn pending_dialog_is_resent_after_restart() {
    let harness = start_claude_harness();
    let terminal = Terminal::spawn_run_command(&harness, &["claude", "--permission-mode", "default"]);
    terminal.wait_for_text("❯");
    terminal.submit_line("run touch made");
    let first = harness.wait_for_request_after(0, "touch made");
    harness.daemon.expect_cli_success(&["restart"]);
    harness.press_button_at(&harness.wait_for_request_after(first.id, "touch made"), ALLOW_BUTTON);
    harness.wait_for_file("made");
}

#[test]
fn codex_terminal_session_is_approved_from_chat_and_shares_thread() {
    let harness = start_codex_harness();
    let terminal = Terminal::spawn_run_command(&harness, &["codex"]);
    terminal.wait_for_text("Ask Codex");
    terminal.submit_line("escalate touch made");
    let pressed = harness.press_button_at(&harness.wait_for_request_after(0, "touch made"), ALLOW_BUTTON);
    harness.wait_for_answer(&pressed, "tool said");
    terminal.wait_for_text("tool said");
    assert!(harness.has_file("made"));

    harness.expect_echo_turn("from the phone");
    terminal.wait_for_text("say from the phone");
    terminal.submit_line("recall");
    terminal.wait_for_text("recall: escalate touch made | say from the phone");
}

#[test]
fn desk_on_reports_plain_codex_turn_end() {
    let harness = start_codex_harness();
    harness.daemon.expect_cli_success(&["desk", "on", "--away", "0"]);
    let terminal = Terminal::spawn(&harness.daemon.build_command(&[]), &["codex"]);
    terminal.wait_for_text("Ask Codex");
    terminal.submit_line("say walrus");
    harness.owner_chat().wait_for_text("walrus");
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("say walrus"));
}

fn assert_session_is_listed_and_resumed(harness: &Harness, argv: &[&str], ready: &str) {
    let terminal = Terminal::spawn(&harness.daemon.build_command(&[]), argv);
    terminal.wait_for_text(ready);
    terminal.submit_line("hello walrus");
    terminal.wait_for_text("echo: hello walrus");
    let listed = harness.daemon.wait_until("the session to be listed", || {
        let list = harness.owner_chat().send_and_expect("/sessions", "").text;
        list.lines().find(|line| line.contains("hello walrus")).map(str::to_owned)
    });
    drop(terminal);
    let number = listed.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty()).unwrap();
    harness.owner_chat().send_and_expect(&format!("/resume {number}"), "hello walrus");
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("hello walrus"));
}

#[test]
fn external_claude_session_is_listed_and_resumed() {
    let harness = start_claude_harness();
    let env = json!({"ANTHROPIC_BASE_URL": harness.model.url, "ANTHROPIC_AUTH_TOKEN": API_KEY});
    harness.write_home_file(".claude/settings.json", &json!({"env": env}).to_string());
    assert_session_is_listed_and_resumed(&harness, &["claude", "--permission-mode", "default"], "❯");
}

#[test]
fn external_codex_session_is_listed_and_resumed() {
    assert_session_is_listed_and_resumed(&start_codex_harness(), &["codex"], "Ask Codex");
}

#[test]
fn request_is_relayed_only_after_away_timeout() {
    for (away, is_relayed) in [("3600", false), ("2", true)] {
        let harness = start_claude_harness();
        let template = harness.daemon.build_command(&[]);
        let program = template.get_program().to_string_lossy();
        let terminal = Terminal::spawn(
            &template,
            &[&program, "run", "--away", away, "claude", "--permission-mode", "default"],
        );
        terminal.wait_for_text("❯");
        terminal.submit_line("run touch made");
        if is_relayed {
            harness.press_button_at(&harness.wait_for_request_after(0, "touch made"), ALLOW_BUTTON);
        } else {
            terminal.approve_until_file_exists(&harness, "made");
        }
        terminal.wait_for_text("tool said");
        harness.owner_chat().send_and_expect("/whoami", "owner");
        assert_eq!(harness.owner_chat().count_messages_containing("touch made") > 0, is_relayed);
    }
}
