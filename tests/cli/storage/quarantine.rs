//! A row that does not decode is quarantined and reported, and everything else continues.

use std::time::Duration;

use tetherline_fixtures::Daemon;
use tetherline_fixtures::simulator::{Fault, MEMBER, OWNER, STRANGER, Simulator};

use super::fixture::Harness;
use super::{open_database, query_count, start_blocked_turn, start_on_telegram, wait_for_empty_outbox};
use crate::assert_contains_all;

const NOTICE: &str = "was set aside";

/// Kills the daemon, runs `sql`, and starts the daemon.
#[track_caller]
fn corrupt_rows(daemon: &mut Daemon, sql: &str) {
    daemon.kill();
    assert!(open_database(daemon).execute(sql, []).unwrap() > 0);
    daemon.start();
}

#[track_caller]
fn assert_quarantined(daemon: &Daemon, table: &str) {
    let status = daemon.get_status();
    assert_eq!(status["quarantined"][0]["table"], table, "{status:#}");
    assert_eq!(status["restarts"], serde_json::json!([]));
    assert_contains_all(&daemon.expect_cli_success(&["status"]), &["Quarantined rows", table]);
    assert_contains_all(&daemon.run_cli(&["doctor"]).stdout, &["rows that do not decode", table]);
    assert!(
        query_count(&open_database(daemon), "SELECT count(*) FROM quarantine WHERE content LIKE '%corrupt%'")
            > 0
    );
}

#[test]
fn a_chat_with_an_undecodable_column_keeps_its_session() {
    for column in ["state", "address", "person"] {
        let (telegram, mut daemon) = start_on_telegram();
        let member = telegram.private_chat(MEMBER);
        member.send_and_expect("say earlier", "earlier");
        corrupt_rows(&mut daemon, &format!("UPDATE chats SET {column} = 'corrupt'"));
        member.send_and_expect("recall", "say earlier");
        member.wait_for_text(NOTICE);
        assert_quarantined(&daemon, "chats");
    }
}

#[test]
fn a_chat_with_an_undecodable_session_starts_a_new_one() {
    let (telegram, mut daemon) = start_on_telegram();
    let member = telegram.private_chat(MEMBER);
    member.send_and_expect("say earlier", "earlier");
    corrupt_rows(&mut daemon, r#"UPDATE conversations SET state = '{"turn": "corrupt"}'"#);
    assert_contains_all(&member.wait_for_text(NOTICE).text, &["The session"]);
    member.send_and_expect("say later", "later");
    assert_quarantined(&daemon, "conversations");
}

#[test]
fn an_undecodable_queued_prompt_does_not_block_the_turn() {
    let (telegram, mut daemon) = start_on_telegram();
    let member = telegram.private_chat(MEMBER);
    start_blocked_turn(&daemon, &member, "first");
    member.send_and_expect("say second", "ueued");
    corrupt_rows(&mut daemon, "UPDATE inbox SET item = 'corrupt'");
    assert_contains_all(&member.wait_for_text(NOTICE).text, &["did not run"]);
    daemon.write_work_file("first", "");
    member.wait_for_text("first done");
    assert_quarantined(&daemon, "inbox");
}

#[test]
fn a_turn_with_an_undecodable_request_can_be_stopped() {
    let (telegram, mut daemon) = start_on_telegram();
    let member = telegram.private_chat(MEMBER);
    member.send_text("run touch file");
    member.wait_for_button("Deny");
    corrupt_rows(&mut daemon, "UPDATE asks SET ask = 'corrupt'");
    assert_contains_all(&member.wait_for_text(NOTICE).text, &["/stop"]);
    member.send_and_expect("/stop", "Stopped");
    assert_quarantined(&daemon, "asks");
}

#[test]
fn an_undecodable_unsent_message_does_not_block_the_next() {
    let (telegram, mut daemon) = start_on_telegram();
    let member = telegram.private_chat(MEMBER);
    member.inject_fault(Fault::Outage);
    member.send_text("/version");
    member.send_text("/whoami");
    daemon.wait_for_status("two unsent messages", |status| status["outbox"][0]["count"] == 2);
    corrupt_rows(
        &mut daemon,
        "UPDATE outbox SET payload = 'corrupt' WHERE id = (SELECT min(id) FROM outbox)",
    );
    member.clear_fault();
    member.wait_for_text("member");
    member.wait_for_text(NOTICE);
    assert_quarantined(&daemon, "outbox");
}

#[test]
fn an_undecodable_job_does_not_block_other_jobs() {
    let (telegram, mut daemon) = start_on_telegram();
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    member.send_and_expect("/timer 10m say lost", "lost");
    owner.send_and_expect("/timer 20m say on time", "on time");
    corrupt_rows(&mut daemon, "UPDATE jobs SET job = 'corrupt' WHERE job LIKE '%lost%'");
    daemon.advance_clock(Duration::from_mins(30));
    owner.wait_for_message("the timer's answer", |message| message.text == "on time");
    assert_contains_all(&member.wait_for_text(NOTICE).text, &["The scheduled job"]);
    assert_quarantined(&daemon, "jobs");
}

#[test]
fn a_row_without_a_chat_is_reported_to_the_owners_once() {
    let (telegram, mut daemon) = start_on_telegram();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/whoami", "owner");
    corrupt_rows(&mut daemon, "INSERT INTO pairings VALUES ('telegram:4242', '7', '', '', 'corrupt', 0)");
    owner.wait_for_text(NOTICE);
    wait_for_empty_outbox(&daemon);
    daemon.restart();
    owner.send_and_expect("/version", "tetherline 0");
    assert_eq!(owner.count_messages_containing(NOTICE), 1);
    assert_quarantined(&daemon, "pairings");
}

#[test]
fn doctor_finds_an_undecodable_row_that_the_daemon_has_not_read() {
    let (harness, _) = Harness::load(1);
    open_database(&harness.daemon).execute("UPDATE jobs SET job = 'corrupt'", []).unwrap();
    assert_contains_all(&harness.daemon.run_cli(&["doctor"]).stdout, &["rows that do not decode (3)"]);
}

#[test]
fn invalid_json_in_format_1_does_not_fail_the_migration() {
    let (mut harness, _) = Harness::load(1);
    let sql = "UPDATE chats SET key = 'corrupt' WHERE id = 1; UPDATE chats SET address = 'corrupt', person = 'corrupt' WHERE id = 2;
        UPDATE outbox SET payload = 'corrupt'; UPDATE jobs SET job = 'corrupt'; UPDATE cards SET receipt = 'corrupt'";
    open_database(&harness.daemon).execute_batch(sql).unwrap();
    harness.daemon.start();
    harness.get_user(STRANGER).send_and_expect("say unaffected", "unaffected");
    harness.get_user(OWNER).wait_for_text(NOTICE);
}
