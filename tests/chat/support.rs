//! Helpers for the chat tests.

use std::time::Duration;

pub use tetherline_fixtures::agent_log::AgentLog;
pub use tetherline_fixtures::platforms::telegram::Telegram;
pub use tetherline_fixtures::simulator::{
    BotMessage, ChatClient, EXTRA_MEMBERS, Event, Fault, File, MEMBER, MediaKind, OWNER, STRANGER, Simulator,
};
pub use tetherline_fixtures::{Daemon, DaemonBuilder};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);

/// A daemon on Telegram, with no footer under its answers.
pub fn start_with(configure: impl FnOnce(DaemonBuilder) -> DaemonBuilder) -> (Telegram, Daemon, AgentLog) {
    let telegram = Telegram::start();
    telegram.state().disable_rate_limits();
    let daemon = configure(
        Daemon::with_platform(&telegram).config("[display]\nreply_footer = false\n[agents]\nmax_live = 16"),
    )
    .start();
    let agent_log = AgentLog::in_home(&daemon.home());
    (telegram, daemon, agent_log)
}

pub fn start_default() -> (Telegram, Daemon, AgentLog) {
    start_with(|builder| builder)
}

/// Stops with SIGTERM and starts again, so that no in-flight message is repeated.
pub fn restart_gracefully(daemon: &mut Daemon) {
    daemon.stop();
    daemon.start();
}

/// Starts a turn that blocks until [`release_turn`], and then answers `NAME done`.
pub fn start_blocked_turn(daemon: &Daemon, client: &ChatClient, name: &str) {
    client.send_text(&format!("hold {name}\nsay {name} done"));
    wait_until_blocked(daemon, name);
}

pub fn wait_until_blocked(daemon: &Daemon, name: &str) {
    let agent_log = AgentLog::in_home(&daemon.home());
    daemon.wait_until(&format!("the hold {name}"), || {
        agent_log.holds().contains(&name.to_owned()).then_some(())
    });
}

pub fn release_turn(daemon: &Daemon, name: &str) {
    daemon.write_work_file(name, "");
}

/// Waits for the message with exactly this text.
#[track_caller]
pub fn wait_for_exact_text(client: &ChatClient, text: &str) -> BotMessage {
    client.wait_for_message(&format!("exactly {text:?}"), |message| message.text == text)
}

/// Makes the agent request permission to run `touch NAME`, and returns the request message.
pub fn trigger_permission_request(client: &ChatClient, name: &str) -> BotMessage {
    client.send_text(&format!("run touch {name}"));
    wait_for_request(client, name)
}

pub fn wait_for_request(client: &ChatClient, expected: &str) -> BotMessage {
    client.wait_for_message(&format!("a request that contains {expected}"), |message| {
        message.text.contains(expected) && message.buttons.len() > 1
    })
}

pub fn get_request_id(request_message: &BotMessage) -> String {
    request_message.buttons[0].data.split(':').nth(1).unwrap().to_owned()
}

/// The id of the current session.
pub fn get_session_id(client: &ChatClient) -> String {
    let status = client.send_and_expect("/status", "Project").source;
    status.split("<code>").nth(1).unwrap().split('<').next().unwrap().to_owned()
}

/// A barrier: returns once all earlier messages in this chat are processed and their replies delivered.
pub fn wait_until_processed(client: &ChatClient) {
    client.send_and_expect("/version", "tetherline 0");
}

pub fn wait_for_agent_count(daemon: &Daemon, count: usize) {
    daemon.wait_for_status(&format!("{count} agents"), |status| {
        status["agents"].as_array().unwrap().len() == count
    });
}

pub fn is_running(daemon: &Daemon, pid: i32) -> bool {
    daemon.list_processes().iter().any(|(running, _)| i64::from(*running) == i64::from(pid))
}

/// Counts the `sleep 600` processes. A bare "600" also occurs in random IDs on a command line.
pub fn count_sleep_processes(daemon: &Daemon) -> usize {
    daemon.list_processes().iter().filter(|(_, command)| command.starts_with("sleep 600")).count()
}

/// Whether any file of the data directory, or the log, holds `text`.
pub fn is_stored(daemon: &Daemon, text: &str) -> bool {
    let found =
        std::process::Command::new("grep").args(["-rqF", "-D", "skip", text]).arg(daemon.data_dir()).status();
    found.unwrap().success() || daemon.read_log().contains(text)
}
