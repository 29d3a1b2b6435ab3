//! Edits of queued messages. `tests/platforms/edits.rs` covers each platform's wire format.

use crate::support::*;

#[test]
fn an_edit_reaches_a_session_that_is_not_current_and_survives_a_crash() {
    let (telegram, mut daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &owner, "gate");
    let original = owner.send_text("drop the users table");
    owner.send_and_expect("/new", "New session");
    owner.wait_for_text_after(&owner.edit_message(&original, "drop the temp table"), "now has your edit");
    daemon.restart();
    release_turn(&daemon, "gate");
    owner.wait_for_text("echo: drop the temp table");
    assert_eq!(agent_log.count_prompts_containing("users table"), 0);
}

#[test]
fn an_edit_into_a_command_or_a_banned_word_runs_neither_version() {
    let (telegram, daemon, agent_log) = start_with(|builder| builder.config("banned_words = ['forbidden']"));
    let owner = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &owner, "gate");
    for text in ["/shell touch edited", "/provider add glm made-up-key", "say forbidden"] {
        let original = owner.send_text("say original");
        owner.wait_for_text_after(&owner.edit_message(&original, text), "taken out of the queue");
    }
    release_turn(&daemon, "gate");
    wait_for_exact_text(&owner, "gate done");
    owner.send_and_expect("say last", "last");
    assert_eq!(agent_log.prompts().len(), 2);
    assert!(!daemon.work_dir().join("edited").exists() && !is_stored(&daemon, "made-up-key"));
}

#[test]
fn an_edit_never_answers_a_request() {
    let (telegram, _daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let original = owner.send_text("run touch file");
    wait_for_request(&owner, "touch file");
    owner.wait_for_text_after(&owner.edit_message(&original, "yes"), "was not applied");
    assert_eq!(agent_log.decisions().len(), 0);
}

#[test]
fn edits_of_group_chatter_and_of_a_stranger_get_no_reply() {
    let (telegram, _daemon, _) = start_default();
    let member = telegram.group_chat(1, MEMBER);
    member.send_and_expect("say joined", "joined");
    member.edit_message(&member.send_without_mention("lunch?"), "dinner?");
    let stranger = member.as_user(STRANGER);
    stranger.edit_message(&stranger.send_text("hello"), "hello again");
    wait_until_processed(&member);
    assert_eq!(member.count_messages_containing("edit"), 0);
}
