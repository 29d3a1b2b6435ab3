//! A turn outlives the daemon.

use std::process::Command;

use tetherline_fixtures::built_program;
use tetherline_fixtures::simulator::Event;

use crate::harness::Harness;

const ANSWER: &str = "the long answer";

#[track_caller]
fn assert_answered_once(harness: &Harness, sent_event: &Event) {
    harness.wait_for_answer(sent_event, ANSWER);
    // A later turn proves that no further message was pending.
    harness.send_and_expect_answer("say after", "after");
    assert_eq!(
        (
            harness.owner_chat().count_messages_containing(ANSWER),
            harness.agent_log.count_prompts_containing("hold gate")
        ),
        (1, 1)
    );
}

#[test]
fn running_turn_survives_daemon_crash() {
    let mut harness = Harness::start();
    let sent_event = harness.start_blocked_turn();
    harness.daemon.restart();
    harness.release_turn();
    assert_answered_once(&harness, &sent_event);
    assert_eq!(harness.agent_log.starts().len(), 1);
}

#[test]
fn answer_produced_while_daemon_is_down_is_delivered() {
    let mut harness = Harness::start();
    let sent_event = harness.start_blocked_turn();
    harness.daemon.kill();
    harness.release_turn();
    harness.daemon.wait_until("the result", || harness.agent_log.results().pop());
    harness.daemon.start();
    assert_answered_once(&harness, &sent_event);
}

#[test]
fn running_turn_survives_agent_actor_panic() {
    let harness = Harness::start();
    let sent_event = harness.start_blocked_turn();
    harness.daemon.panic_actors("agent ");
    harness.daemon.wait_for_status("the restart", |status| status["restarts"].to_string().contains("agent "));
    harness.release_turn();
    assert_answered_once(&harness, &sent_event);
    assert_eq!(harness.agent_log.starts().len(), 1);
}

#[test]
fn turn_survives_restart_with_replaced_binary() {
    let harness = Harness::start();
    let installed = harness.daemon.bin_dir().join("tetherline");
    let replace_and_restart = || {
        let _ = std::fs::remove_file(&installed);
        // A copy made by this process could still be open for writing in another test's fork.
        assert!(
            Command::new("cp").arg(built_program("tetherline")).arg(&installed).status().unwrap().success()
        );
        let default_command = harness.daemon.build_command(&[]);
        let variables = default_command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let restart = Command::new(&installed).arg("restart").env_clear().envs(variables).output().unwrap();
        assert!(restart.status.success(), "{restart:?}");
    };
    replace_and_restart();
    std::fs::remove_file(&installed).unwrap();
    // The daemon's own file is gone, and it still starts a keeper.
    let sent_event = harness.start_blocked_turn();
    replace_and_restart();
    harness.release_turn();
    assert_answered_once(&harness, &sent_event);

    let keeper = format!("/proc/{}", harness.find_pids("keeper hold")[0]);
    harness.owner_chat().send_text("/new");
    harness.send_and_expect_answer("say anew", "anew");
    harness.daemon.wait_until("the old keeper to be collected", || {
        (!std::path::Path::new(&keeper).exists()).then_some(())
    });
}

#[test]
fn approval_button_works_after_restart() {
    let mut harness = Harness::start();
    let prompt = harness.send_and_expect_request("run echo allowed-$((6*7))", "echo allowed");
    harness.daemon.restart();
    harness.wait_for_answer(&harness.press_allow(&prompt), "allowed-42");
    assert_eq!((harness.agent_log.decisions().len(), harness.agent_log.prompts().len()), (1, 1));
}

#[test]
fn stop_still_works_after_a_crash() {
    let mut harness = Harness::start();
    harness.start_blocked_turn();
    harness.daemon.restart();
    harness.owner_chat().send_and_expect("/stop", "topped");
    assert_eq!(harness.find_pids("sleep 600"), [0; 0]);
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("hold gate"));
}

#[test]
fn detached_keeper_terminates_agent_and_preserves_answer() {
    let mut harness = Harness::start_with(|builder| builder.env("TETHERLINE_TEST_GRACE_MS", "100"));
    let sent_event = harness.start_blocked_turn();
    harness.daemon.send_signal(nix::sys::signal::Signal::SIGSTOP);
    harness.release_turn();
    harness.daemon.wait_until("the result", || harness.agent_log.results().pop());
    harness.daemon.kill();
    harness.daemon.wait_until("the tree to end", || harness.list_agent_pids().is_empty().then_some(()));
    harness.daemon.start();
    assert_answered_once(&harness, &sent_event);
}

#[track_caller]
fn assert_reported_and_not_rerun(harness: &Harness) {
    let notice = harness.owner_chat().wait_for_button("Continue");
    harness.wait_for_cleanup();
    harness.wait_for_answer(&harness.owner_chat().press_button(&notice, "Continue"), "echo:");
    assert_eq!(harness.agent_log.count_prompts_containing("hold gate"), 1);
}

#[test]
fn turn_terminated_after_keeper_grace_period_is_reported() {
    let mut harness = Harness::start_with(|builder| builder.env("TETHERLINE_TEST_GRACE_MS", "100"));
    harness.start_blocked_turn();
    harness.daemon.kill();
    harness.daemon.wait_until("the tree to end", || harness.list_agent_pids().is_empty().then_some(()));
    harness.daemon.start();
    assert_reported_and_not_rerun(&harness);
}

#[test]
fn turn_lost_with_daemon_and_keeper_is_reported() {
    let mut harness = Harness::start();
    harness.start_blocked_turn();
    harness.daemon.kill();
    harness.kill_processes("keeper hold");
    harness.daemon.start();
    assert_reported_and_not_rerun(&harness);
}

#[test]
fn keeper_crash_is_reported_and_orphans_are_terminated() {
    let harness = Harness::start();
    harness.start_blocked_turn();
    harness.kill_processes("keeper hold");
    assert_reported_and_not_rerun(&harness);
}

#[test]
fn long_data_directory_path_works() {
    let data_dir = format!("data_dir = '@ROOT@/{}/数据 目录'", "long".repeat(40));
    let mut harness = Harness::start_with(|builder| builder.config(&data_dir));
    let sent_event = harness.start_blocked_turn();
    harness.daemon.restart();
    harness.release_turn();
    assert_answered_once(&harness, &sent_event);
}
