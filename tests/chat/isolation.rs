//! Slow work, failing commits and suspension do not affect other work.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::Command;

use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use serde_json::Value;
use tetherline_fixtures::built_program;
use tetherline_fixtures::web::WebClient;

use crate::support::*;

/// A FIFO that blocks its reader until the test drops the write end.
struct FifoBarrier(PathBuf);

impl FifoBarrier {
    fn create(path: PathBuf) -> Self {
        nix::unistd::mkfifo(&path, Mode::S_IRWXU).unwrap();
        Self(path)
    }

    /// Opening the write end without blocking succeeds only while there is a reader.
    fn open_writer(&self) -> Option<File> {
        File::options().write(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(&self.0).ok()
    }

    #[track_caller]
    fn wait_for_reader(&self, daemon: &Daemon) -> File {
        daemon.wait_until("a reader of the FIFO", || self.open_writer())
    }

    /// Fails if the reader has gone, as after a timeout in the daemon.
    #[track_caller]
    fn assert_reader_is_blocked(&self) {
        assert!(
            self.open_writer().is_some(),
            "the command took effect only after the blocked work had ended"
        );
    }
}

#[derive(Clone, Copy)]
enum SlowWork {
    WorktreeAdd,
    Diff,
    RunnerLaunch,
}

#[derive(Clone, Copy, PartialEq)]
enum Control {
    Stop,
    Allow,
}

/// Leaves one session at a request, blocks `slow_work` in the same chat, and applies `control`.
fn assert_control_precedes_slow_work(slow_work: SlowWork, control: Control) {
    let telegram = Telegram::start();
    telegram.state().disable_rate_limits();
    let builder = Daemon::with_platform(&telegram)
        .config("agents.max_live = 16")
        .add_project("remote")
        .with_platform(&telegram);
    let mut daemon = builder.agent_options("runner = ['test-runner']").build();
    let barrier_path = daemon.root().join("barrier");
    let block = format!("if test -p {0}; then read line < {0}; fi", barrier_path.display());
    daemon.install_script("test-runner", &format!("{block}\nexec \"$@\""));
    std::os::unix::fs::symlink(built_program("tetherline"), daemon.bin_dir().join("tetherline")).unwrap();
    daemon.start();
    daemon.write_work_file("tracked.txt", "content\n");
    let script = "git init -q -b main && git add . && git -c user.name=Test -c user.email=test@example.invalid commit -qm first";
    let mut initialize = Command::new("sh");
    initialize.args(["-c", script]).current_dir(daemon.work_dir()).env("GIT_CONFIG_GLOBAL", "/dev/null");
    assert!(initialize.status().unwrap().success());
    let owner = telegram.private_chat(OWNER);
    owner.send_text("run touch allowed\nhold forever");
    let request_card = wait_for_request(&owner, "touch allowed");
    let session = get_session_id(&owner);

    let barrier = FifoBarrier::create(barrier_path);
    let install_git_wrapper = |arguments: &str| {
        daemon.install_script(
            "git",
            &format!("case \" $* \" in *' {arguments}'*) {block};; esac\nexec /usr/bin/git \"$@\""),
        );
    };
    match slow_work {
        SlowWork::WorktreeAdd => {
            install_git_wrapper("worktree add");
            owner.send_text("/new --worktree");
        }
        SlowWork::Diff => {
            install_git_wrapper("diff");
            owner.send_text("/diff all");
        }
        SlowWork::RunnerLaunch => {
            owner.send_and_expect("/project remote", "remote");
            owner.send_text("say remote");
        }
    }
    let writer = barrier.wait_for_reader(&daemon);

    let has_waiting_prompt = control == Control::Stop && matches!(slow_work, SlowWork::WorktreeAdd);
    if has_waiting_prompt {
        owner.send_text(&format!("/say {session} say must not run"));
    }
    if control == Control::Stop {
        owner.send_and_expect(&format!("/stop {session}"), "topped");
    } else {
        owner.press_button(&request_card, "Allow");
        daemon.wait_until("the allowed command", || daemon.work_dir().join("allowed").exists().then_some(()));
    }
    barrier.assert_reader_is_blocked();
    if has_waiting_prompt {
        fs::remove_file(&barrier.0).unwrap();
        drop(writer);
        assert!(owner.wait_for_text("Taken out of the queue").text.contains("must not run"));
    }
}

#[test]
fn stop_takes_effect_while_worktree_add_is_blocked() {
    assert_control_precedes_slow_work(SlowWork::WorktreeAdd, Control::Stop);
}

#[test]
fn allow_takes_effect_while_worktree_add_is_blocked() {
    assert_control_precedes_slow_work(SlowWork::WorktreeAdd, Control::Allow);
}

#[test]
fn stop_takes_effect_while_diff_is_blocked() {
    assert_control_precedes_slow_work(SlowWork::Diff, Control::Stop);
}

#[test]
fn allow_takes_effect_while_diff_is_blocked() {
    assert_control_precedes_slow_work(SlowWork::Diff, Control::Allow);
}

#[test]
fn stop_takes_effect_while_runner_of_another_session_hangs() {
    assert_control_precedes_slow_work(SlowWork::RunnerLaunch, Control::Stop);
}

#[test]
fn allow_takes_effect_while_runner_of_another_session_hangs() {
    assert_control_precedes_slow_work(SlowWork::RunnerLaunch, Control::Allow);
}

#[test]
fn another_chat_is_answered_while_a_huge_answer_is_rendered() {
    let directory = tempfile::tempdir().unwrap();
    let barrier = FifoBarrier::create(directory.path().join("barrier"));
    let (telegram, daemon, _) =
        start_with(|builder| builder.env("TETHERLINE_TEST_OFFLOAD_BARRIER", &barrier.0));
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    let huge_answer = "> ".repeat(20_000) + &"a\n".repeat(100_000);
    daemon.write_work_file("huge.md", &huge_answer);
    owner.send_text("cat huge.md");
    let writer = barrier.wait_for_reader(&daemon);
    member.send_and_expect("say concurrent", "concurrent");
    assert!(owner.messages().iter().all(|message| message.file.is_none()));
    fs::remove_file(&barrier.0).unwrap();
    drop(writer);
    assert!(owner.wait_for_file(".md").bytes == huge_answer.as_bytes());
}

/// Ends the turn that is held at `gate` while the commit that stores its answer fails repeatedly.
fn finish_turn_with_failing_commits(daemon: &Daemon, owner: &ChatClient) {
    wait_until_blocked(daemon, "gate");
    let database = rusqlite::Connection::open(daemon.data_dir().join("tetherline.db")).unwrap();
    let trigger = "CREATE TRIGGER fail_commit BEFORE INSERT ON history WHEN NEW.text = 'gate done'
        BEGIN SELECT RAISE(FAIL, 'injected write failure'); END";
    database.execute_batch(trigger).unwrap();
    release_turn(daemon, "gate");
    daemon.wait_until("three failed commits", || {
        (daemon.read_log().matches("injected write failure").count() >= 3).then_some(())
    });
    database.execute_batch("DROP TRIGGER fail_commit").unwrap();
    owner.wait_for_message("the answer", |message| message.text.starts_with("gate done"));
}

#[test]
fn hook_runs_once_although_commits_fail() {
    let hook = r#"hooks = [{ event = "turn.ended", type = "command", command = 'echo "$CC_HOOK_CONTENT" >> events' }]"#;
    let (telegram, daemon, _) = start_with(|builder| builder.config(hook));
    let owner = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &owner, "gate");
    finish_turn_with_failing_commits(&daemon, &owner);
    // Hooks run in order, so this event follows every repeat.
    owner.send_and_expect("say last", "last");
    let read_events =
        || fs::read_to_string(daemon.work_dir().join("events")).ok().filter(|events| events.contains("last"));
    assert_eq!(daemon.wait_until("the last hook", read_events), "gate done\nlast\n");
}

#[test]
fn job_failure_is_counted_once_although_commits_fail() {
    let (telegram, daemon, agent_log) = start_with(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("say ready", "ready");
    let arguments =
        ["cron", "add", "--json", "--cron", "@yearly", "--prompt", "hold gate\nsay gate done\nfail 400"];
    let job: Value = serde_json::from_str(&daemon.expect_cli_success(&arguments)).unwrap();
    let job_id = job["id"].as_str().unwrap();
    daemon.expect_cli_success(&["cron", "exec", job_id]);
    finish_turn_with_failing_commits(&daemon, &owner);
    owner.send_and_expect("say last", "last");
    let get_field = |name: &str| daemon.expect_cli_success(&["cron", "info", job_id, name]);
    daemon.wait_until("the job's result", || get_field("last_error").contains("400").then_some(()));
    assert_eq!(get_field("enabled").trim(), "true", "three counted failures pause a job");
    assert_eq!(agent_log.count_prompts_containing("hold gate"), 1);
}

#[test]
fn suspension_does_not_trip_a_watchdog() {
    let (telegram, daemon, _) =
        start_with(|builder| builder.config("idle_timeout_mins = 10\nmax_turn_time_mins = 30"));
    let owner = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &owner, "build");
    wait_until_processed(&owner);
    daemon.simulate_suspension(3 * HOUR);
    wait_until_processed(&owner);
    release_turn(&daemon, "build");
    let outcome = owner.wait_for_message("the end of the turn", |message| {
        message.text == "build done" || message.text.contains("interrupted")
    });
    assert_eq!(outcome.text, "build done");
}

#[test]
fn watchdog_still_counts_time_awake_after_a_suspension() {
    let (telegram, daemon, _) = start_with(|builder| builder.config("idle_timeout_mins = 10"));
    let owner = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &owner, "forever");
    wait_until_processed(&owner);
    daemon.simulate_suspension(3 * HOUR);
    owner.send_and_expect("/status", "Working");
    assert_eq!(owner.count_messages_containing("interrupted"), 0);
    daemon.advance_clock(11 * MINUTE);
    owner.wait_for_text("The turn was interrupted");
}

#[test]
fn session_that_waits_for_a_slot_reports_it_in_every_view() {
    let (telegram, daemon, _) = start_with(|builder| builder.config("[agents]\nmax_live = 1"));
    let busy_user = telegram.private_chat(MEMBER);
    let waiting_user = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &busy_user, "busy");
    waiting_user.send_and_expect("say later", "number 1 in line");
    let web_session = WebClient::paired(&daemon).open_session(&get_session_id(&waiting_user));
    let session = web_session.get_details("")["session"].clone();
    assert!(session["state"] == "working" && session["waiting_for_slot"] == true, "{session}");
    for command in ["/list", "/status"] {
        waiting_user.send_and_expect(command, "Waiting for a free agent slot");
    }
    release_turn(&daemon, "busy");
    wait_for_exact_text(&waiting_user, "later");
    assert_ne!(web_session.get_details("")["session"]["waiting_for_slot"], true);
}
