//! However an agent terminates, no process or spool remains and the next message runs.

use std::time::Duration;

use crate::harness::Harness;

#[test]
fn stop_is_confirmed_after_unresponsive_agent_and_child_exit() {
    let harness = Harness::start();
    harness.owner_chat().send_text("deaf\nchild\nhold gate");
    harness.daemon.wait_until("the turn to be held", || harness.agent_log.holds().pop());
    harness.owner_chat().send_and_expect("/stop", "topped");
    assert_eq!([harness.find_pids("stream-json"), harness.find_pids("sleep 600")].concat(), [0; 0]);
    harness.send_and_expect_answer("say next", "next");
}

#[test]
fn crash_reports_stderr_tail_and_session_continues() {
    let harness = Harness::start();
    harness.owner_chat().send_and_expect("child\ncrash", "crashing on request");
    harness.wait_for_cleanup();
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("crash"));
}

#[test]
fn idle_agent_is_terminated_and_resume_starts_one_process_tree() {
    let harness = Harness::start();
    for round in 1..=3 {
        harness.send_and_expect_answer(&format!("child\nsay round {round}"), &format!("round {round}"));
        assert_eq!(harness.list_agent_pids().len(), 3, "a keeper, its agent and one child");
        harness.daemon.advance_clock(Duration::from_secs(16 * 60));
        harness.wait_for_cleanup();
    }
    let sessions: Vec<_> = harness.agent_log.starts().into_iter().map(|start| start.session).collect();
    assert_eq!(sessions, vec![sessions[0].clone(); 3]);
}

#[test]
fn daemon_shutdown_terminates_all_process_trees() {
    let mut harness = Harness::start();
    harness.start_blocked_turn();
    assert!(harness.daemon.stop().success());
    assert_eq!([harness.find_pids("stream-json"), harness.find_pids("sleep 600")].concat(), [0; 0]);
    harness.wait_for_cleanup();
}

#[test]
fn run_missing_from_store_is_terminated_at_startup() {
    let mut harness = Harness::start();
    harness.start_blocked_turn();
    // Telegram would deliver the prompt again to an empty store, unless a later poll has confirmed it.
    harness.owner_chat().send_and_expect("/version", "tetherline 0");
    harness.daemon.kill();
    for entry in std::fs::read_dir(harness.daemon.data_dir()).unwrap().flatten() {
        let _ = std::fs::remove_file(entry.path());
    }
    harness.daemon.start();
    harness.wait_for_cleanup();
}

#[test]
fn large_output_line_is_read_and_oversized_line_is_skipped() {
    let harness = Harness::start();
    harness.send_and_expect_answer("bigline 3000000\nsay the first", "the first");
    assert_eq!(harness.owner_chat().count_messages_containing("skipped"), 0);
    harness.send_and_expect_answer("bigline 34000000\nsay the second", "the second");
    assert_eq!(
        (harness.owner_chat().count_messages_containing("skipped"), harness.agent_log.starts().len()),
        (1, 1)
    );
}
