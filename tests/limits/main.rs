//! The limits in `docs/security.md` and `docs/keeper.md` that no other suite exceeds. Each is exceeded
//! slightly and greatly, under the harness's memory limit, and the daemon must then still respond.

#![allow(clippy::unwrap_used)]

mod agents;
mod chat;
mod files;
mod listening;
mod local;
mod outgoing;
mod schedules;
mod slow;
mod web;
mod wire;

use tetherline_fixtures::platforms::discord::Discord;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{ChatClient, OWNER, Simulator};
use tetherline_fixtures::{Daemon, DaemonBuilder, built_program};

const MIB: usize = 1 << 20;
/// Larger than the memory limit, so that a process that buffers it runs out of memory.
const HUGE_SIZE: usize = 300 * MIB;
/// Two tests at once stay below the usual limit on open files.
const MANY_CONNECTIONS: usize = 330;

fn build_daemon(configure: impl FnOnce(DaemonBuilder) -> DaemonBuilder) -> (Telegram, Daemon) {
    let telegram = Telegram::start();
    telegram.state().disable_rate_limits();
    let builder = Daemon::with_platform(&telegram).config("language = 'en'");
    let daemon = configure(builder).build();
    (telegram, daemon)
}

fn start_daemon(configure: impl FnOnce(DaemonBuilder) -> DaemonBuilder) -> (Telegram, Daemon) {
    let (telegram, mut daemon) = build_daemon(configure);
    daemon.start();
    (telegram, daemon)
}

fn start_with_runner() -> (Telegram, Daemon) {
    let (telegram, daemon) =
        start_daemon(|builder| builder.agent_options("runner = ['env']\nallowed_tools = ['Bash']"));
    std::os::unix::fs::symlink(built_program("tetherline"), daemon.bin_dir().join("tetherline")).unwrap();
    (telegram, daemon)
}

/// For many messages to one chat, which Telegram would take at one a second.
fn start_on_discord(configure: impl FnOnce(DaemonBuilder) -> DaemonBuilder) -> (Discord, Daemon) {
    let discord = Discord::start();
    discord.state().disable_rate_limits();
    let daemon = configure(Daemon::with_platform(&discord).config("language = 'en'")).start();
    (discord, daemon)
}

/// Asserts that a turn still runs and that no actor has restarted.
#[track_caller]
fn assert_healthy(daemon: &Daemon, simulator: &dyn Simulator) {
    ChatClient::new_private(simulator, OWNER).send_and_expect("say still serving", "still serving");
    assert_eq!(daemon.get_status()["restarts"], serde_json::json!([]));
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "no {expected:?} in {text:.2000}");
}

/// Whether the daemon has fewer descriptors open than 256 connections plus 64 for its own use.
fn is_under_descriptor_limit(daemon: &Daemon) -> bool {
    std::fs::read_dir(format!("/proc/{}/fd", daemon.pid())).map_or(0, Iterator::count) < 256 + 64
}

/// The whole of an answer that was too long for messages.
#[track_caller]
fn wait_for_attached_answer(client: &ChatClient) -> String {
    String::from_utf8(client.wait_for_file("answer.md").bytes).unwrap()
}

/// Creates a sparse file of `size` bytes in the work directory.
fn create_sparse_file(daemon: &Daemon, name: &str, size: usize) {
    let file = std::fs::File::options().write(true).open(daemon.write_work_file(name, "")).unwrap();
    file.set_len(size as u64).unwrap();
}
