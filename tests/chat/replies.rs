//! Which request a bare word answers, and text in reply to a card.

use crate::support::*;

#[test]
fn a_bare_word_after_another_sessions_answer_goes_to_that_session() {
    let (telegram, mut daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let force_push = trigger_permission_request(&owner, "force-push");
    owner.send_and_expect("/new", "New session");
    owner.send_and_expect("say Want me to commit this?", "Want me to commit this?");
    for word in ["yes", "1", "allow all", "no"] {
        owner.send_and_expect(word, &format!("echo: {word}"));
    }
    daemon.restart();
    owner.send_and_expect("ok", "echo: ok");
    assert_eq!(agent_log.decisions().len(), 0);

    owner.wait_for_text_after(&owner.send_reply(&force_push, "yes"), "tool said");
    assert!(daemon.work_dir().join("force-push").exists());
}

#[test]
fn a_bare_word_answers_the_one_card_that_no_answer_has_followed() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    trigger_permission_request(&owner, "older");
    owner.send_and_expect("/new", "New session");
    owner.send_and_expect("say between", "between");
    trigger_permission_request(&owner, "newer");
    owner.send_and_expect("yes", "tool said");
    assert_eq!(["older", "newer"].map(|name| daemon.work_dir().join(name).exists()), [false, true]);
}

#[test]
fn an_owners_yes_to_their_own_agent_does_not_approve_a_members_request() {
    let (telegram, _daemon, agent_log) =
        start_with(|builder| builder.project_config("approvers = \"owners\""));
    let owner = telegram.private_chat(OWNER);
    wait_until_processed(&owner);
    telegram.private_chat(MEMBER).send_text("run touch members-file");
    wait_for_request(&owner, "members-file");
    owner.send_and_expect("say Shall I go on?", "Shall I go on?");
    owner.send_and_expect("yes", "echo: yes");
    assert_eq!(agent_log.decisions().len(), 0);
}

#[test]
fn a_bare_word_after_an_answer_does_not_confirm_an_earlier_shell_command() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &owner, "gate");
    owner.send_and_expect("!touch unintended\ntrue", "Run it in the shell");
    release_turn(&daemon, "gate");
    wait_for_exact_text(&owner, "gate done");
    owner.send_and_expect("yes", "echo: yes");
    assert!(!daemon.work_dir().join("unintended").exists());
}

#[test]
fn a_text_reply_denies_a_request_or_a_plan_with_that_reason_as_the_card_says() {
    let (telegram, _daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    for (prompt, heading, reason) in
        [("run touch file", "touch file", "use mkdir"), ("plan", "proposes a plan", "skip step 3")]
    {
        let request = owner.send_and_expect(prompt, heading);
        assert!(request.text.contains("reply to this message with text"), "{request}");
        owner.wait_for_text_after(&owner.send_reply(&request, reason), "tool said");
        let decision = agent_log.decisions().pop().unwrap();
        assert!(!decision.allowed && decision.response.to_string().contains(reason));
    }
    assert_eq!(agent_log.prompts().len(), 2);
}

#[test]
fn a_text_reply_to_a_closed_card_or_from_another_member_is_a_prompt() {
    let (telegram, _daemon, agent_log) = start_default();
    let member = telegram.group_chat(1, MEMBER);
    let request = trigger_permission_request(&member, "file");
    let colleague = member.as_user(EXTRA_MEMBERS.start);
    colleague.wait_for_text_after(&colleague.send_reply(&request, "what is this for"), "what is this for");
    assert_eq!(agent_log.decisions().len(), 0);
    member.wait_for_text_after(&member.press_button(&request, "Allow"), "tool said");
    member.wait_for_text_after(&member.send_reply(&request, "explain that"), "explain that");
}
