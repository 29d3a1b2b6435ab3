use std::fs::File;
use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use nix::pty::{Winsize, openpty};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{Simulator, lock};
use tetherline_fixtures::wait::poll_until;

use crate::{assert_contains_all, builder_without_config, expect_cli_failure, read_file, run_with_stdin};

/// A subcommand that runs on its own PTY.
pub struct PtyProcess {
    master: File,
    screen: Arc<Mutex<Vec<u8>>>,
    child: std::process::Child,
}

impl PtyProcess {
    pub fn spawn(daemon: &Daemon, arguments: &[&str]) -> Self {
        let pty = openpty(&Winsize { ws_row: 40, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 }, None)
            .expect("a PTY opens");
        let clone_slave = || pty.slave.try_clone().expect("the PTY must be open");
        let child = daemon
            .build_command(arguments)
            .env("TERM", "xterm")
            .stdin(clone_slave())
            .stdout(clone_slave())
            .stderr(clone_slave())
            .spawn();
        let master = File::from(pty.master);
        let reader = master.try_clone().expect("the PTY must be open");
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let screen_buffer = screen.clone();
        std::thread::spawn(move || {
            std::io::BufReader::new(reader)
                .bytes()
                .map_while(Result::ok)
                .for_each(|byte| lock(&screen_buffer).push(byte))
        });
        Self { master, screen, child: child.expect("failed to spawn tetherline") }
    }

    /// Waits until the output contains `expected`, clears the captured output, and types `keys`.
    #[track_caller]
    pub fn expect_and_type(&mut self, expected: &str, keys: &str) {
        let text = || String::from_utf8_lossy(&lock(&self.screen)).into_owned();
        assert!(
            poll_until(|| text().contains(expected).then_some(())).is_some(),
            "{expected:?} is not in:\n{}",
            text()
        );
        lock(&self.screen).clear();
        self.master.write_all(keys.as_bytes()).expect("the PTY must be open");
    }

    /// Waits until keys are read one by one without an echo.
    pub fn wait_for_raw_mode(&self) {
        let is_raw = || {
            !nix::sys::termios::tcgetattr(&self.master)
                .expect("failed to read the terminal attributes")
                .local_flags
                .contains(nix::sys::termios::LocalFlags::ECHO)
        };
        poll_until(|| is_raw().then_some(()));
    }

    pub fn wait_for_exit_code(mut self) -> Option<i32> {
        poll_until(|| self.child.try_wait().ok().flatten())?.code()
    }
}

#[test]
fn ask_runs_embedded_daemon_and_keeps_session() {
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&telegram).build();
    assert_eq!(daemon.expect_cli_success(&["ask", "the", "word", "is", "plum"]), "echo: the word is plum\n");
    assert_contains_all(&run_with_stdin(&daemon, &["ask", "-"], "recall\r\n").stdout, &["plum"]);
    assert!(!telegram.state().has_connection() && daemon.run_cli(&["status"]).code == Some(1));
    daemon.wait_until("every process to end", || daemon.list_processes().is_empty().then_some(()));
}

#[test]
fn request_is_answered_only_from_stdin() {
    let daemon = Daemon::builder().start();
    let allowed = run_with_stdin(&daemon, &["ask", "run echo made > allowed; echo done"], "1\n");
    assert_eq!((allowed.code, allowed.stdout.trim()), (Some(0), "tool said: done"), "{allowed:?}");
    assert_contains_all(&allowed.stderr, &["echo made > allowed"]);
    run_with_stdin(&daemon, &["ask", "run touch denied"], "2\n");
    assert_contains_all(
        &expect_cli_failure(&daemon, &["ask", "run touch unanswered"]),
        &["Nobody can answer"],
    );
    let file_names: Vec<_> =
        std::fs::read_dir(daemon.work_dir()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(file_names, ["allowed"]);
    assert_eq!(daemon.expect_cli_success(&["ask", "next"]), "echo: next\n");
}

#[test]
fn failed_turn_exits_with_error() {
    let daemon = Daemon::builder().start();
    let output = daemon.run_cli(&["ask", "fail 401"]);
    assert_eq!((output.code, output.stdout.as_str()), (Some(1), ""), "{output:?}");
    assert_contains_all(&output.stderr, &["key"]);
    assert_contains_all(
        &expect_cli_failure(&daemon, &["ask", "--project", "nope", "hi"]),
        &["choose one of demo"],
    );
    assert_contains_all(&expect_cli_failure(&daemon, &["ask", " "]), &["prompt is empty"]);
}

#[test]
fn shell_agent_is_used_when_no_agent_is_installed() {
    let programs = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/sh", programs.path().join("sh")).unwrap();
    let daemon = builder_without_config().scripted_agent_names(&[]).env("PATH", programs.path()).build();
    let output = run_with_stdin(&daemon, &["ask", "echo $((6 * 7))"], "1\n");
    assert_contains_all(&output.stdout, &["42"]);
    assert_contains_all(&output.stderr, &["No coding agent was found", "npm install"]);
}

#[test]
fn undelivered_answer_is_shown_to_next_client() {
    let daemon = Daemon::builder().start();
    let mut detached_client =
        daemon.build_command(&["ask", "hold gate"]).stdout(Stdio::null()).spawn().unwrap();
    daemon.wait_until("the turn to run", || AgentLog::in_home(&daemon.home()).holds().pop());
    detached_client.kill().and_then(|()| detached_client.wait()).unwrap();
    daemon.write_work_file("gate", "");
    daemon.wait_for_status("the answer to wait", |status| status["outbox"][0]["count"] == 1);
    let output = daemon.run_cli(&["ask", "next"]);
    assert_eq!(output.stdout, "echo: next\n");
    assert_contains_all(&output.stderr, &["released gate"]);
}

#[test]
fn piped_answer_does_not_resolve_earlier_request() {
    let daemon = Daemon::builder().start();
    run_with_stdin(&daemon, &["chat"], "run touch earlier\n");
    let output = run_with_stdin(&daemon, &["ask", "run touch later"], "1\n");
    assert_contains_all(&output.stderr, &["an earlier turn waits", "touch earlier"]);
    assert_eq!((output.code, daemon.work_dir().read_dir().unwrap().count()), (Some(1), 0));
    assert_contains_all(&run_with_stdin(&daemon, &["chat"], "1\n").stdout, &["touch earlier", "2. Deny"]);
    daemon.wait_until("the command to run", || daemon.work_dir().join("earlier").exists().then_some(()));
}

#[test]
fn ask_survives_daemon_restart() {
    let daemon = Daemon::builder().start();
    let ask_process = daemon.build_command(&["ask", "hold gate"]).stdout(Stdio::piped()).spawn().unwrap();
    daemon.wait_until("the turn to run", || AgentLog::in_home(&daemon.home()).holds().pop());
    daemon.expect_cli_success(&["restart"]);
    daemon.write_work_file("gate", "");
    assert_eq!(ask_process.wait_with_output().unwrap().stdout, b"tool said: released gate\n");
}

#[test]
fn ask_sends_and_receives_files() {
    let daemon = Daemon::builder().start();
    daemon.write_work_file("报告 1.txt", "figures");
    daemon.expect_cli_success(&["ask", "--file", "报告 1.txt", "look"]);
    let prompt = AgentLog::in_home(&daemon.home()).prompts().pop().unwrap().text;
    assert_contains_all(&prompt, &["look", daemon.data_dir().to_str().unwrap(), "1.txt"]);
    let output = run_with_stdin(&daemon, &["ask", "run tetherline send --file *.txt"], "1\n");
    let received = output.stderr.lines().find_map(|line| line.strip_prefix("File: "));
    assert_eq!(received.map(read_file).as_deref(), Some("figures"), "{output:?}");
}

#[test]
fn chat_reads_piped_lines() {
    let daemon = Daemon::builder().build();
    let output = run_with_stdin(&daemon, &["chat"], "say one\\ntwo\nrun echo three\n1\n/whoami\n");
    assert_eq!((output.code, output.stdout.matches("one\ntwo\n").count()), (Some(0), 1), "{output:?}");
    assert_contains_all(&output.stdout, &["tool said: three", "owner"]);
}

#[test]
fn chat_supports_line_editing_approvals_and_interrupt() {
    let daemon = Daemon::builder().start();
    let mut chat = PtyProcess::spawn(&daemon, &["chat"]);
    chat.expect_and_type("> ", "helx\x7flo\r");
    chat.expect_and_type("echo: hello", "run echo $((40 + 2))\r");
    chat.expect_and_type("Deny", "1\r");
    chat.expect_and_type("tool said: 42", "hold gate\r");
    daemon.wait_until("the turn to run", || AgentLog::in_home(&daemon.home()).holds().pop());
    chat.wait_for_raw_mode();
    chat.expect_and_type("", "\x03");
    chat.expect_and_type("The turn was ended", "\x04");
    assert_eq!(chat.wait_for_exit_code(), Some(0));
}

#[test]
fn piped_input_that_is_not_an_answer_stops_turn() {
    let daemon = Daemon::builder().start();
    let output = crate::run_with_stdin(&daemon, &["ask", "run touch made"], "diff --git a b\nmore\n");
    assert_contains_all(&output.stderr, &["is no answer"]);
    assert!(
        !daemon.expect_cli_success(&["ask", "recall"]).contains("diff")
            && !daemon.work_dir().join("made").exists()
    );
}
