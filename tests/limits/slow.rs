//! Limits that take long to reach: `cargo test --workspace --test limits -- --ignored`.

use std::io::Read;
use std::os::unix::net::UnixStream;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{OWNER, Simulator};
use tetherline_fixtures::wait::{WAIT_TIMEOUT, poll_until};
use tetherline_fixtures::web::WebClient;

use crate::{
    MIB, assert_contains, assert_healthy, create_sparse_file, start_daemon, start_with_runner, wire,
};

/// Waits up to twenty times `WAIT_TIMEOUT` for `condition`.
#[track_caller]
fn wait_with_long_timeout(description: &str, condition: impl Fn() -> bool) {
    assert!(
        (0..20).any(|_| poll_until(|| condition().then_some(())).is_some()),
        "timed out waiting for {description}"
    );
}

fn start_blocked_turn(telegram: &Telegram, daemon: &Daemon) -> AgentLog {
    let owner = telegram.private_chat(OWNER);
    let agent_log = AgentLog::in_home(&daemon.home());
    owner.send_and_expect("say ready", "ready");
    owner.send_text("hold gate\nsay the long answer");
    daemon.wait_until("the turn to be held", || agent_log.holds().pop());
    agent_log
}

fn find_pid(daemon: &Daemon, command: &str) -> Option<Pid> {
    let (pid, _) = daemon.list_processes().into_iter().find(|(_, line)| line.contains(command))?;
    Some(Pid::from_raw(pid.cast_signed()))
}

#[test]
#[ignore = "takes 30 seconds"]
fn idle_control_connection_times_out() {
    let (telegram, daemon) = start_daemon(|builder| builder);
    let mut socket = UnixStream::connect(daemon.data_dir().join("control.sock")).unwrap();
    socket.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    assert_eq!(socket.read_to_end(&mut Vec::new()).unwrap(), 0);
    assert_healthy(&daemon, &telegram);
}

#[test]
#[ignore = "takes 30 seconds"]
fn unresponsive_server_times_out() {
    let server = wire::start_server(|mut stream, _| stream.read_to_end(&mut Vec::new()).map(drop));
    let output = Daemon::builder().build().run_cli(&["update", "--feed", &format!("http://{server}/")]);
    assert_contains(&output.stderr, "30");
}

#[test]
#[ignore = "takes 10 seconds"]
fn search_timeout_marks_result_truncated() {
    let daemon = Daemon::builder().start();
    let text = daemon.write_work_file("text", "É\n".repeat(MIB));
    (0..60_000)
        .for_each(|number| std::fs::hard_link(&text, text.with_extension(number.to_string())).unwrap());
    let found = WebClient::paired(&daemon).get("/api/search?project=demo&q=%C3%A9cole").expect_success();
    assert_eq!(found, serde_json::json!({"files": [], "cut": true}));
}

#[test]
#[ignore = "writes 2 GiB"]
fn runner_send_is_limited_to_2_gib() {
    let (telegram, daemon) = start_with_runner();
    create_sparse_file(&daemon, "huge", 100_000 * MIB);
    let owner = telegram.private_chat(OWNER);
    owner.send_text("run tetherline send --file huge");
    wait_with_long_timeout("the refusal", || owner.count_messages_containing("may hold 2 GiB") > 0);
    assert_healthy(&daemon, &telegram);
}

#[test]
#[ignore = "takes 45 seconds"]
fn unresponsive_runner_connection_is_replaced() {
    let (telegram, daemon) = start_with_runner();
    let agent_log = start_blocked_turn(&telegram, &daemon);
    kill(find_pid(&daemon, "keeper relay").unwrap(), Signal::SIGSTOP).unwrap();
    daemon.write_work_file("gate", "");
    wait_with_long_timeout("the answer", || {
        telegram.private_chat(OWNER).count_messages_containing("the long answer") > 0
    });
    assert_eq!((agent_log.count_prompts_containing("hold gate"), agent_log.starts().len()), (1, 1));
}

#[test]
#[ignore = "takes 10 minutes"]
fn remote_agent_without_daemon_is_terminated_and_reported() {
    let (telegram, mut daemon) = start_with_runner();
    let agent_log = start_blocked_turn(&telegram, &daemon);
    daemon.kill();
    wait_with_long_timeout("the agent to end", || find_pid(&daemon, "stream-json").is_none());
    daemon.start();
    telegram.private_chat(OWNER).wait_for_button("Continue");
    assert_eq!(agent_log.count_prompts_containing("hold gate"), 1);
}
