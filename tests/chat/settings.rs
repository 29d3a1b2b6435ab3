//! Modes, models, agents and providers, chosen from the chat.

use crate::support::*;

#[test]
fn mode_and_model_are_per_session_and_persisted() {
    let (telegram, mut daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    owner.send_and_expect("say hello", "hello");
    owner.send_and_expect("/mode reckless", "is not one of");
    owner.wait_for_text_after(
        &owner.press_button(&owner.send_and_expect("/mode", "Mode of this session"), "acceptEdits"),
        "Mode acceptEdits",
    );
    owner.send_and_expect("/model tiny", "now tiny");
    owner.send_and_expect("write a.txt text\nmodel", "model: tiny");
    restart_gracefully(&mut daemon);
    owner.send_and_expect("write b.txt text\nmodel", "model: tiny");
    member.send_and_expect("write c.txt text", "asks to use Write");
    owner.send_and_expect("/new", "New session");
    owner.send_and_expect("write d.txt text", "asks to use Write");
}

#[test]
fn menu_accepts_number_only_until_next_turn() {
    let (telegram, _daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/verbose", "This chat shows");
    owner.send_and_expect("1", "answers only");
    let menu = owner.send_and_expect("/verbose", "This chat shows");
    owner.send_and_expect("say pick one or two", "pick one or two");
    owner.send_and_expect("2", "echo: 2");
    owner.wait_for_text_after(&owner.press_button(&menu, "thinking"), "thinking");
}

#[test]
fn changing_agent_starts_session_and_offers_transcript_copy() {
    let (telegram, _daemon, agent_log) =
        start_with(|builder| builder.project_config("agent.type = \"shell\""));
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    member.send_and_expect("id", "You cannot use the agent");
    owner.send_text("echo from the shell");
    owner.wait_for_text_after(
        &owner.press_button(&wait_for_request(&owner, "echo from the shell"), "Allow"),
        "from the shell",
    );
    owner.send_and_expect("/agent codex", "was not found");
    let offer = owner.wait_for_text_after(
        &owner.press_button(&owner.send_and_expect("/agent", "Pick an agent"), "claudecode"),
        "Now with Claude Code",
    );
    owner.wait_for_text_after(&owner.press_button(&offer, "Carry"), "goes to the agent");
    owner.send_text("say carried");
    wait_for_exact_text(&owner, "carried");
    assert!(agent_log.prompts()[0].text.contains("User: echo from the shell"));
}

#[test]
fn provider_key_from_chat_is_stored_only_in_config() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let key = "sk-typed-in-chat-0123456789";
    owner.send_and_expect("say before", "before");
    owner.send_and_expect(
        &format!("/provider add relay {key} http://127.0.0.1:9/relay fast-model"),
        "Added relay",
    );
    owner.send_and_expect(
        &format!("/provider add {{\"name\":\"json\",\"api_key\":\"{key}x\"}}"),
        "Added json",
    );
    owner.send_and_expect(&format!("/provider add bad/name {key}y"), "Nothing was changed");
    telegram.private_chat(MEMBER).send_and_expect(&format!("/provider add mine {key}z"), "Only an owner");
    owner.send_and_expect("/provider relay", "now uses relay");
    owner.send_and_expect("env ANTHROPIC_BASE_URL", "127.0.0.1:9/relay");
    owner.send_and_expect("recall", "say before");
    owner.send_and_expect("/provider remove relay", "Removed");
    assert!(!owner.send_and_expect("env ANTHROPIC_BASE_URL", "env:").text.contains("relay"));
    assert!(std::fs::read_to_string(daemon.config_path()).unwrap().contains(&format!("{key}x")));
    assert!(!is_stored(&daemon, key) && owner.count_messages_containing(key) == 0);
    assert!(daemon.expect_cli_success(&["audit"]).contains("switched to relay"));
}

#[test]
fn usage_limit_offers_other_provider() {
    let provider = "[[agent.providers]]\nname = \"spare\"\napi_key = \"spare-key-0123\"\nbase_url = \"http://127.0.0.1:9/spare\"";
    let (telegram, _daemon, _) = start_with(|builder| builder.project_config(provider));
    let owner = telegram.private_chat(OWNER);
    owner.wait_for_text_after(
        &owner.press_button(&owner.send_and_expect("limit", "usage limit"), "Switch to spare"),
        "carry on",
    );
    owner.send_and_expect("env ANTHROPIC_BASE_URL", "/spare");
}

#[test]
fn language_is_detected_until_set_explicitly() {
    let (telegram, _daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("say 请帮我看看这个项目", "请帮我");
    owner.send_and_expect("／STOP", "没有正在运行");
    owner.send_and_expect("/lang en", "now in English");
    owner.send_and_expect("帮助", "While it works");
    telegram.private_chat(MEMBER).send_and_expect("/stop", "Nothing is running");
}

#[test]
fn new_session_uses_reloaded_agent_and_inapplicable_provider_is_reported() {
    let (telegram, daemon, _) = start_with(|builder| {
        builder
            .scripted_agent_names(&["claude", "gemini"])
            .project_config("agent.providers = [{ name = 'p', api_key = 'sk-some-key' }]")
    });
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("say begun", "begun");
    daemon.reload_with("claudecode", "gemini");
    owner.send_and_expect("/provider p", "keeps its own login");
    owner.send_and_expect("/new", "New session");
    owner.send_and_expect("/status", "Gemini");
}
