//! Grants and the cards that offer them, with the scripted agent.

use crate::support::*;

#[test]
fn the_revoke_button_revokes_its_own_session_whichever_is_current() {
    let (telegram, _daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/new first", "New session");
    owner.wait_for_text_after(
        &owner.press_button(&trigger_permission_request(&owner, "one"), "Always"),
        "tool said",
    );
    owner.send_and_expect("/allow Write", "Write");
    let status = owner.send_and_expect("/status", "Allowed without asking: Write, touch *");
    owner.send_and_expect("/new second", "New session");
    owner.send_and_expect("/allow all", "allowed");
    owner.wait_for_text_after(&owner.press_button(&status, "Revoke"), "No tool is pre-allowed");
    owner.send_and_expect("/status", "Allowed without asking: every tool");
    owner.send_and_expect("/switch first", "first");
    assert!(owner.send_and_expect("/status", "Project").buttons.is_empty());
    trigger_permission_request(&owner, "two");
}

#[test]
fn a_revoked_rule_stops_applying_within_the_running_turn() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_text("run touch one\nrun touch two\nhold gate\nrun touch three");
    owner.press_button(&wait_for_request(&owner, "touch one"), "Always");
    wait_until_blocked(&daemon, "gate");
    owner.send_and_expect("/allow none", "No tool is pre-allowed");
    wait_until_processed(&owner);
    release_turn(&daemon, "gate");
    wait_for_request(&owner, "touch three");
    assert!(daemon.work_dir().join("two").exists() && !daemon.work_dir().join("three").exists());
}

#[test]
fn an_unreadable_file_is_reported_and_no_grant_overwrites_it() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file("image.bin", [0xff, 0xfe, 0]);
    owner.send_and_expect("/allow Write", "Write");
    owner.send_text("write image.bin text");
    let card = wait_for_request(&owner, "image.bin");
    assert!(card.text.contains("could not be compared with the file on disk"), "{card}");
    assert_eq!(card.buttons.len(), 2, "{card}");
}

#[test]
fn an_edit_that_was_requested_while_the_daemon_was_down_shows_its_diff() {
    let (telegram, mut daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file("notes.txt", "original\n");
    owner.send_text("hold gate\nwrite notes.txt replacement");
    wait_until_blocked(&daemon, "gate");
    daemon.kill();
    release_turn(&daemon, "gate");
    daemon.start();
    assert!(wait_for_request(&owner, "notes.txt").text.contains("-original\n+replacement"));
    assert_eq!(agent_log.prompts().len(), 1);
}
