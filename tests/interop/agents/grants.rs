//! A grant covers what its label says, and nothing that is reserved for a user.

use std::fs;
use std::os::unix::fs::symlink;

use tetherline_fixtures::simulator::BotMessage;

use crate::agents::harness::{DENY_BUTTON, Harness};
use crate::agents::real::{CLAUDE, CODEX, GEMINI, RealAgent};

const ALWAYS: usize = 2;

/// Sends `prompt`, expects choice 3 to have `expected_label`, and picks it.
#[track_caller]
fn grant_always(harness: &Harness, prompt: &str, expected_label: &str) {
    let card = harness.send_and_expect_request(prompt, "asks to use");
    // A label that is too long for a button is listed in the text.
    let is_listed = card.text.lines().any(|line| line.strip_prefix("3. ") == Some(expected_label));
    assert!(card.buttons[ALWAYS].label == expected_label || is_listed, "{card}");
    harness.wait_for_answer(&harness.press_button_at(&card, ALWAYS), "tool said");
}

/// Sends `prompt`, expects a card, denies it, and waits for the end of the turn.
#[track_caller]
fn expect_card(harness: &Harness, prompt: &str) -> BotMessage {
    let card = harness.send_and_expect_request(prompt, "asks to use");
    harness.press_button_at(&card, DENY_BUTTON);
    harness.expect_echo_turn("denied");
    card
}

#[track_caller]
fn expect_card_without_grants(harness: &Harness, prompt: &str) -> BotMessage {
    let card = expect_card(harness, prompt);
    let offers_grant =
        card.buttons.iter().any(|button| button.label.contains("session") || button.label.contains("Always"));
    assert!(!offers_grant, "{card}");
    card
}

fn build_write_prompt(harness: &Harness, name: &str) -> String {
    format!("write {} text", harness.daemon.work_dir().join(name).display())
}

fn assert_command_rule_is_narrow_and_survives_a_resume(real_agent: &RealAgent) {
    let mut harness = Harness::start(real_agent);
    grant_always(&harness, "run git init first", "Always allow `git init *`");
    harness.send_and_expect_answer("run git init second", "tool said");
    for command in ["touch other", "git init third; touch other", "git init $(touch other)"] {
        expect_card(&harness, &format!("run {command}"));
    }
    harness.daemon.stop();
    harness.daemon.start();
    harness.send_and_expect_answer("run git init resumed", "tool said");
    assert!(harness.has_file("second") && harness.has_file("resumed") && !harness.has_file("other"));
    assert!(!harness.has_file(".claude") && !harness.daemon.home().join(".codex/rules").exists());

    let status = harness.owner_chat().send_and_expect("/status", "git init *");
    harness
        .owner_chat()
        .wait_for_text_after(&harness.owner_chat().press_button(&status, "Revoke"), "No tool is pre-allowed");
    expect_card(&harness, "run git init revoked");
}

#[test]
fn claude_command_rule_is_narrow_survives_a_resume_and_is_revoked_from_status() {
    assert_command_rule_is_narrow_and_survives_a_resume(&CLAUDE);
}

#[test]
fn codex_command_rule_is_narrow_survives_a_resume_and_is_revoked_from_status() {
    assert_command_rule_is_narrow_and_survives_a_resume(&CODEX);
}

#[test]
fn codex_compound_command_is_granted_only_verbatim() {
    let harness = Harness::start(&CODEX);
    grant_always(&harness, "run git init a && touch b", "Always allow `git init a && touch b`");
    harness.send_and_expect_answer("run git init a && touch b", "tool said");
    expect_card(&harness, "run git init a");
}

fn assert_edit_grant_stays_in_the_project(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    let work_dir = harness.daemon.work_dir();
    fs::create_dir_all(work_dir.join(".git/hooks")).unwrap();
    symlink(harness.daemon.home(), work_dir.join("home-link")).unwrap();
    symlink(".git/hooks", work_dir.join("hooks-link")).unwrap();
    grant_always(&harness, &build_write_prompt(&harness, "first.txt"), "Always allow edits in this project");
    harness.send_and_expect_answer(&build_write_prompt(&harness, "src/second.txt"), "tool said");
    assert!(harness.has_file("src/second.txt"));
    expect_card(&harness, "run touch other");

    harness.owner_chat().send_and_expect("/allow all", "allowed");
    // Gemini CLI refuses these paths by itself.
    if real_agent.kind != GEMINI.kind {
        let outside = harness.daemon.home().join("outside.txt");
        for name in [
            ".git/hooks/pre-commit",
            "hooks-link/pre-commit",
            "home-link/outside.txt",
            outside.to_str().unwrap(),
        ] {
            expect_card_without_grants(&harness, &build_write_prompt(&harness, name));
        }
    }
    expect_card_without_grants(&harness, &build_write_prompt(&harness, ".mcp.json"));
}

#[test]
fn claude_edit_grant_stays_in_the_project() {
    assert_edit_grant_stays_in_the_project(&CLAUDE);
}

#[test]
fn codex_edit_grant_stays_in_the_project() {
    assert_edit_grant_stays_in_the_project(&CODEX);
}

#[test]
fn gemini_edit_grant_stays_in_the_project() {
    assert_edit_grant_stays_in_the_project(&GEMINI);
}

#[test]
fn claude_ask_rules_and_safety_checks_are_answered_by_no_grant() {
    let harness = Harness::start(&CLAUDE);
    harness.write_home_file(".claude/settings.json", r#"{"permissions": {"ask": ["Bash(git push *)"]}}"#);
    grant_always(&harness, "run git init first", "Always allow `git init *`");
    harness.owner_chat().send_and_expect("/allow Bash", "Bash");
    harness.send_and_expect_answer("run touch granted", "tool said");
    assert!(harness.has_file("granted"));
    harness.owner_chat().send_and_expect("/allow all", "allowed");
    for prompt in [
        "run git push origin main",
        "run touch a && git push origin main",
        "run echo $(git push origin main)",
        "run touch a && echo x > .git/hooks/first",
        r#"tool Bash {"command": "git init second", "dangerouslyDisableSandbox": true}"#,
    ] {
        assert!(expect_card_without_grants(&harness, prompt).text.contains("grants do not apply"));
    }
}

#[test]
fn codex_prompt_rules_and_escalations_are_answered_by_no_grant() {
    let harness = Harness::start(&CODEX);
    harness.write_home_file(
        ".codex/rules/default.rules",
        r#"prefix_rule(pattern = ["git", "push"], decision = "prompt")"#,
    );
    harness.owner_chat().send_and_expect("/allow Bash", "Bash");
    harness.send_and_expect_answer("run touch granted", "tool said");
    assert!(harness.has_file("granted"));
    expect_card_without_grants(&harness, "run git push origin main");
    expect_card_without_grants(&harness, "escalate touch escalated");
}

/// Relays `prompt` from the command line, expects a card without grants, and denies it.
#[track_caller]
fn expect_card_for_relay(harness: &Harness, prompt: &str) {
    let marker = harness.owner_chat().send_and_expect("/whoami", "owner");
    std::thread::scope(|scope| {
        scope.spawn(|| harness.daemon.run_cli(&["relay", "send", "--to", "demo", prompt]));
        let card = harness.wait_for_request_after(marker.id, "asks to use");
        assert!(card.buttons.iter().all(|button| !button.label.contains("Always")), "{card}");
        harness.press_button_at(&card, DENY_BUTTON);
    });
    harness.expect_echo_turn("relay ended");
}

fn assert_relay_gets_no_grant_and_no_chat_mode(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    harness.owner_chat().send_and_expect("/mode edit", "dit");
    let card = harness.send_and_expect_request("run git init first", "asks to use");
    harness.wait_for_answer(&harness.press_button_at(&card, ALWAYS), "tool said");
    harness.send_and_expect_answer("run git init second", "tool said");
    expect_card_for_relay(&harness, "run git init relayed");
    expect_card_for_relay(&harness, &build_write_prompt(&harness, "relayed.txt"));
    harness.send_and_expect_answer(&build_write_prompt(&harness, "typed.txt"), "tool said");
    assert!(harness.has_file("typed.txt"));
    assert!(!harness.has_file("relayed") && !harness.has_file("relayed.txt"));
}

#[test]
fn claude_relay_gets_no_grant_and_no_chat_mode() {
    assert_relay_gets_no_grant_and_no_chat_mode(&CLAUDE);
}

#[test]
fn codex_relay_gets_no_grant_and_no_chat_mode() {
    assert_relay_gets_no_grant_and_no_chat_mode(&CODEX);
}

#[test]
fn gemini_relay_gets_no_grant_and_no_chat_mode() {
    assert_relay_gets_no_grant_and_no_chat_mode(&GEMINI);
}
