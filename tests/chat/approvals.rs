//! An answer resolves exactly one request, and only if it is unambiguous.

use crate::support::*;

fn wait_for_decisions(daemon: &Daemon, agent_log: &AgentLog, count: usize) -> Vec<bool> {
    daemon
        .wait_until("a decision", || Some(agent_log.decisions()).filter(|decisions| decisions.len() >= count))
        .iter()
        .map(|decision| decision.allowed)
        .collect()
}

#[test]
fn allow_button_runs_command_and_request_shows_command_and_decision() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let command = "touch 'a<b>&*c*' && echo '```' \u{4e2d}\u{6587}";
    owner.send_text(&format!("run {command}"));
    let request_message = wait_for_request(&owner, command);
    let labels: Vec<_> = request_message.buttons.iter().map(|button| &*button.label).collect();
    assert_eq!(labels, ["Allow", "Deny", "Always allow `touch *`", "Allow all this session"]);
    owner.press_button(&request_message, "Allow");
    owner.wait_for_text("tool said");
    let closed_request = telegram.state().find_message(request_message.id).unwrap();
    assert!(
        closed_request.text.contains(command)
            && closed_request.text.ends_with("✅ Allow")
            && closed_request.buttons.is_empty(),
        "{closed_request}"
    );
    assert!(daemon.work_dir().join("a<b>&*c*").exists());
    assert!(daemon.expect_cli_success(&["audit"]).contains("Allow: Bash touch"));
}

#[test]
fn numbers_keywords_and_commands_answer_request() {
    let (telegram, daemon, agent_log) = start_default();
    let answers = [
        ("1", true),
        ("２", false),
        ("Yes!", true),
        ("不允许。", false),
        ("好的", true),
        ("/allow ID", true),
        ("/deny ID too risky", false),
    ];
    for ((reply_text, _), user_number) in answers.iter().zip(EXTRA_MEMBERS) {
        let client = telegram.private_chat(user_number);
        let request_message = trigger_permission_request(&client, "file");
        client.send_and_expect(&reply_text.replace("ID", &get_request_id(&request_message)), "tool said");
    }
    assert_eq!(wait_for_decisions(&daemon, &agent_log, 7), answers.map(|(_, allowed)| allowed));
    assert!(agent_log.decisions()[6].response.to_string().contains("too risky"));
}

#[test]
fn free_text_does_not_answer_permission_request() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let request_message = trigger_permission_request(&owner, "file");
    owner.send_and_expect("do not allow", "not taken as an answer");
    for text in ["no, that is not ok", "yes but first check", "7"] {
        owner.send_text(text);
    }
    wait_until_processed(&owner);
    assert_eq!(agent_log.decisions().len(), 0);
    owner.press_button(&request_message, "Deny");
    assert_eq!(wait_for_decisions(&daemon, &agent_log, 1), [false]);
}

#[test]
fn button_resolves_own_request_regardless_of_current_session() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let first = trigger_permission_request(&owner, "first");
    owner.send_and_expect("/new", "New session");
    let second = trigger_permission_request(&owner, "second");
    owner.send_and_expect("1", "More than one question is open");
    owner.press_button(&first, "Allow");
    assert!(owner.wait_for_text("tool said").text.starts_with('['), "the answer names its session");
    assert!(daemon.work_dir().join("first").exists() && agent_log.decisions().len() == 1);
    owner.wait_for_text_after(&owner.press_button(&first, "Allow"), "already answered");
    owner.send_reply(&second, "no");
    assert_eq!(wait_for_decisions(&daemon, &agent_log, 2), [true, false]);
    assert_eq!(agent_log.prompts().len(), 2);
}

#[test]
fn request_expires_and_late_answer_is_rejected() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let old = trigger_permission_request(&owner, "old");
    wait_until_processed(&owner);
    daemon.advance_clock(HOUR + MINUTE);
    owner.wait_for_text("tool said");
    assert!(telegram.state().find_message(old.id).unwrap().text.contains("Expired"));
    owner.send_and_expect("yes", "has expired");
    trigger_permission_request(&owner, "new");
    owner.wait_for_text_after(&owner.press_button(&old, "Allow"), "has expired");
    assert_eq!(wait_for_decisions(&daemon, &agent_log, 1), [false]);
}

#[test]
fn early_and_duplicate_answers_are_rejected() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let early = owner.draft_event("yes");
    owner.send_text("run touch file\nhold after");
    wait_for_request(&owner, "touch file");
    telegram.deliver(&early);
    owner.wait_for_text("written before the request reached you");
    assert_eq!(agent_log.decisions().len(), 0);
    owner.send_text("1");
    wait_until_blocked(&daemon, "after");
    owner.send_and_expect("1", "already answered");
    assert_eq!(agent_log.prompts().len(), 1);
}

#[test]
fn only_requester_or_owner_can_answer_in_group() {
    let (telegram, daemon, agent_log) = start_default();
    let member = telegram.group_chat(1, MEMBER);
    let request_message = trigger_permission_request(&member, "file");
    member.as_user(STRANGER).press_button(&request_message, "Allow");
    let colleague = member.as_user(EXTRA_MEMBERS.start);
    colleague.wait_for_text_after(&colleague.press_button(&request_message, "Allow"), "not yours to answer");
    colleague.send_and_expect("allow", "echo: allow");
    assert_eq!(agent_log.decisions().len(), 0);
    assert!(telegram.toasts().iter().any(|toast| toast.contains("do not have access")));
    member.as_user(OWNER).send_reply(&request_message, "allow");
    assert_eq!(wait_for_decisions(&daemon, &agent_log, 1), [true]);
}

#[test]
fn grants_are_per_session_and_do_not_answer_questions() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    trigger_permission_request(&owner, "one");
    owner.send_and_expect("3", "tool said");
    owner.send_and_expect("run touch two", "tool said");
    owner.send_text("write three.txt text");
    assert!(wait_for_request(&owner, "three.txt").text.contains("+text"), "an edit is shown as a diff");
    owner.send_and_expect("4", "tool said");
    owner.send_and_expect("write four.txt text", "tool said");
    owner.send_and_expect("ask", "Which colour?");
    owner.send_and_expect("allow all", "allow all");
    owner.send_and_expect("/new", "New session");
    trigger_permission_request(&owner, "five");
    let mut file_names: Vec<_> =
        std::fs::read_dir(daemon.work_dir()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    file_names.sort();
    assert_eq!(file_names, ["four.txt", "one", "three.txt", "two"]);
}

#[test]
fn question_accepts_button_number_or_text_and_plan_is_shown() {
    let (telegram, _daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let question = owner.send_and_expect("ask", "Which colour?");
    assert!(
        owner.wait_for_text_after(&owner.press_button(&question, "Blue"), "tool said").text.contains("Blue")
    );
    for (reply_text, expected) in [("1", "Red"), ("a deep green", "a deep green")] {
        owner.send_and_expect("ask", "Which colour?");
        assert!(owner.send_and_expect(reply_text, "tool said").text.contains(expected));
    }
    let plan = owner.send_and_expect("plan", "proposes a plan");
    assert!(plan.text.contains("Do the scripted thing"), "{plan}");
    owner.wait_for_text_after(&owner.press_button(&plan, "edits"), "tool said");
    owner.send_and_expect("/status", "mode acceptEdits");
}

#[test]
fn oversized_request_is_attached_as_file() {
    let (telegram, daemon, _) = start_with(|builder| builder.config("language = \"en\""));
    let owner = telegram.private_chat(OWNER);
    let command = format!("echo {} && touch hidden-at-the-end", "长".repeat(4050));
    owner.send_text(&format!("run {command}"));
    let request_message = wait_for_request(&owner, "The whole text is in the attached file");
    assert!(String::from_utf8(owner.wait_for_file("request.md").bytes).unwrap().contains(&command));
    owner.send_and_expect(&format!("/deny {}", get_request_id(&request_message)), "tool said");
    assert!(!daemon.work_dir().join("hidden-at-the-end").exists());
}

#[test]
fn yes_in_reply_to_other_message_does_not_approve() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let unrelated = trigger_permission_request(&owner, "unrelated");
    owner.send_and_expect("/new other", "other");
    owner.send_text("say Update the README?");
    owner.wait_for_text_after(
        &owner.send_reply(&wait_for_exact_text(&owner, "Update the README?"), "yes"),
        "echo:",
    );
    assert!(!daemon.work_dir().join("unrelated").exists());
    owner.wait_for_text_after(&owner.send_reply(&unrelated, "yes"), "tool said");
}

#[test]
fn number_after_turn_answer_does_not_select_earlier_menu() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &owner, "choices");
    owner.send_and_expect("/mode", "plan");
    release_turn(&daemon, "choices");
    wait_for_exact_text(&owner, "choices done");
    owner.send_and_expect("2", "echo: 2");
}

#[path = "grants.rs"]
mod grants;
