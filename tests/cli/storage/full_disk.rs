//! A full disk, simulated by a file size limit of zero on the daemon and its keepers.

use std::process::Command;

use nix::sys::signal::{SigSet, Signal};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{Fault, MEMBER, OWNER, Simulator};

use super::{start_blocked_turn, start_on_telegram, wait_for_empty_outbox};

const DISK_FULL_NOTICE: &str = "No message can be accepted";

/// A write past the limit then returns an error instead of raising a signal.
fn start_with_file_size_signal_blocked() -> (Telegram, Daemon) {
    SigSet::from(Signal::SIGXFSZ).thread_block().unwrap();
    start_on_telegram()
}

fn set_file_size_limit(daemon: &Daemon, limit: &str) {
    for (pid, _) in daemon.list_processes() {
        Command::new("prlimit").args([format!("--pid={pid}"), format!("--fsize={limit}:")]).output().unwrap();
    }
}

#[test]
fn an_answer_whose_delivery_cannot_be_stored_is_sent_once() {
    let (telegram, daemon) = start_with_file_size_signal_blocked();
    let member = telegram.private_chat(MEMBER);
    member.inject_fault(Fault::Outage);
    member.send_text("/version");
    member.send_text("/whoami");
    daemon.wait_for_status("two unsent messages", |status| status["outbox"][0]["count"] == 2);
    set_file_size_limit(&daemon, "0");
    member.clear_fault();
    member.wait_for_text("member");
    daemon.panic_actors("outbox");
    daemon.wait_for_status("the outbox to restart", |status| status["restarts"].get(0).is_some());
    set_file_size_limit(&daemon, "unlimited");
    wait_for_empty_outbox(&daemon);
    assert_eq!(member.messages().len(), 2, "{:#?}", member.texts());
}

#[test]
fn the_owners_are_notified_once() {
    let (telegram, daemon) = start_with_file_size_signal_blocked();
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    owner.send_and_expect("/whoami", "owner");
    wait_for_empty_outbox(&daemon);
    for round in ["first", "second"] {
        set_file_size_limit(&daemon, "0");
        member.send_text(&format!("say {round}"));
        daemon.wait_for_part("database", "down");
        owner.wait_for_text(DISK_FULL_NOTICE);
        set_file_size_limit(&daemon, "unlimited");
        member.wait_for_text(round);
        daemon.wait_for_status("the database to recover", |status| {
            !status["parts"].to_string().contains("database")
        });
    }
    assert_eq!(
        (
            owner.count_messages_containing(DISK_FULL_NOTICE),
            member.count_messages_containing(DISK_FULL_NOTICE)
        ),
        (1, 0)
    );
}

#[test]
fn stop_terminates_only_the_senders_agent_and_clears_its_queue() {
    let (telegram, daemon) = start_with_file_size_signal_blocked();
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    let agent_log = AgentLog::in_home(&daemon.home());
    start_blocked_turn(&daemon, &member, "stopped");
    start_blocked_turn(&daemon, &owner, "other");
    member.send_and_expect("say queued prompt", "ueued");
    wait_for_empty_outbox(&daemon);
    set_file_size_limit(&daemon, "0");
    member.send_and_expect("/stop", "Stopped. The disk is full");
    let is_running = |index: usize| {
        daemon.list_processes().iter().any(|(pid, _)| pid.cast_signed() == agent_log.prompts()[index].pid)
    };
    assert_eq!((is_running(0), is_running(1)), (false, true));
    set_file_size_limit(&daemon, "unlimited");
    daemon.write_work_file("other", "");
    owner.wait_for_text("other done");
    member.send_and_expect("say afterwards", "afterwards");
    assert_eq!(agent_log.count_prompts_containing("queued prompt"), 0);
}
