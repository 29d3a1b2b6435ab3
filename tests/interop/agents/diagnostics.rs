//! Hook results, MCP servers, provider errors and live settings.

use serde_json::{Value, json};
use tetherline_fixtures::{get_project_path, install};

use crate::agents::harness::{ALLOW_BUTTON, Harness};
use crate::agents::real::{CLAUDE, CODEX};

fn start_claude_with_hook(event: &str, response: Value) -> Harness {
    let harness = Harness::start(&CLAUDE);
    let hooks = json!([{"hooks": [{"type": "command", "command": format!("echo '{response}'")}]}]);
    harness.write_home_file(".claude/settings.json", &json!({"hooks": {event: hooks}}).to_string());
    harness
}

/// Starts Claude Code with the MCP server `shop`, which runs `command` on the test server's script.
fn start_claude_with_mcp_server(command: &str) -> Harness {
    let harness =
        Harness::start_with(&CLAUDE, |builder| builder.agent_options("allowed_tools = ['mcp__shop__pick']"));
    let server = json!({"command": command, "args": [get_project_path("tests/interop/mcp_server.py")]});
    harness.write_home_file(".claude.json", &json!({"mcpServers": {"shop": server}}).to_string());
    harness
}

fn start_codex_with_mcp_server(command: &str) -> Harness {
    let harness = Harness::start(&CODEX);
    let (path, config) = CODEX.files[0];
    let script = get_project_path("tests/interop/mcp_server.py");
    let server = format!("[mcp_servers.shop]\ncommand = '{command}'\nargs = ['{}']", script);
    harness.write_home_file(path, &format!("{config}{server}"));
    harness
}

#[test]
fn claude_hook_message_is_shown() {
    let harness = start_claude_with_hook("UserPromptSubmit", json!({"systemMessage": "branch is stale"}));
    harness.owner_chat().send_and_expect("say walrus", "branch is stale");
}

#[test]
fn claude_blocked_prompt_shows_hook_reason() {
    let harness =
        start_claude_with_hook("UserPromptSubmit", json!({"decision": "block", "reason": "code freeze"}));
    assert!(
        harness.owner_chat().send_and_expect("say walrus", "stopped the turn").text.contains("code freeze")
    );
}

#[test]
fn claude_stopped_turn_shows_hook_reason() {
    let harness =
        start_claude_with_hook("PostToolUse", json!({"continue": false, "stopReason": "lint failed"}));
    assert!(harness.owner_chat().send_and_expect("run pwd", "stopped the turn").text.contains("lint failed"));
}

#[test]
fn claude_failed_mcp_server_is_reported() {
    start_claude_with_mcp_server("false").owner_chat().send_and_expect("say walrus", "shop is not connected");
}

#[test]
fn codex_failed_mcp_server_is_reported() {
    start_codex_with_mcp_server("false").owner_chat().send_and_expect("say walrus", "shop is not connected");
}

fn assert_form_value_reaches_server(harness: &Harness, prompt: &str) {
    let form = harness.send_and_expect_request(prompt, "Which size?");
    harness.wait_for_answer(&harness.owner_chat().press_button(&form, "large"), "received large");
}

#[test]
fn claude_mcp_form_value_reaches_server() {
    let harness = start_claude_with_mcp_server(&install::install_python(&[]).to_string_lossy());
    assert_form_value_reaches_server(&harness, "tool mcp__shop__pick {}");
}

#[test]
fn codex_mcp_form_value_reaches_server() {
    let harness = start_codex_with_mcp_server(&install::install_python(&[]).to_string_lossy());
    harness.expect_echo_turn("walrus");
    assert_form_value_reaches_server(&harness, "tool pick {}");
}

#[test]
fn claude_forbidden_request_is_access_denial() {
    Harness::start(&CLAUDE).owner_chat().send_and_expect("fail 403", "denied access");
}

#[test]
fn claude_model_and_effort_change_keeps_background_command() {
    let harness = Harness::start(&CLAUDE);
    let request = harness.send_and_expect_request("bg touch started; sleep 987", "sleep 987");
    harness.wait_for_answer(&harness.press_button_at(&request, ALLOW_BUTTON), "tool said");
    harness.wait_for_file("started");
    harness.owner_chat().send_and_expect("/model two", "two");
    harness.owner_chat().send_and_expect("/effort max", "max");
    harness.send_and_expect_answer("model", "model: two");
    assert!(!harness.find_pids("sleep 987").is_empty());
    assert_eq!(harness.owner_chat().count_messages_containing("not applied"), 0);
}

#[test]
fn claude_is_not_offered_the_wakeup_tool() {
    assert!(!Harness::start(&CLAUDE).send_and_expect_answer("tools", "tools:").contains("ScheduleWakeup"));
}

#[test]
fn codex_accepts_max_effort() {
    let harness = Harness::start_with(&CODEX, |builder| builder.agent_options("reasoning_effort = 'max'"));
    harness.expect_echo_turn("walrus");
}

#[test]
fn codex_subagent_counts_as_background_task() {
    let harness = Harness::start(&CODEX);
    let prompt =
        harness.owner_chat().send_text("parallel subagent run touch child.txt ;; run touch parent.txt");
    harness.wait_for_request_after(prompt.id, "touch child.txt");
    let request = harness.wait_for_request_after(prompt.id, "touch parent.txt");
    harness.wait_for_answer(&harness.press_button_at(&request, ALLOW_BUTTON), "tool said");
    harness.owner_chat().send_and_expect("/status", "sub-agents: 1");
}
