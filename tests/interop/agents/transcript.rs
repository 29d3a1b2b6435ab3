//! Typed transcript items from the real agents.

use serde_json::Value;
use tetherline_fixtures::web::{WebClient, WebSession};

use super::harness::{ALLOW_BUTTON, Harness};
use super::real::{CLAUDE, CODEX, RealAgent};

fn open_only_session(harness: &Harness) -> WebSession {
    let client = WebClient::paired(&harness.daemon);
    let sessions = client.get("/api/sessions").expect_success();
    client.open_session(sessions[0]["id"].as_str().unwrap())
}

#[track_caller]
fn find_tool_call(session: &WebSession, name: &str, summary: &str) -> Value {
    let page = session.get_details("");
    let tools = page["entries"].as_array().unwrap().iter().map(|entry| &entry["tool"]);
    let matches: Vec<_> = tools
        .filter(|tool| tool["name"] == name && tool["summary"].as_str().unwrap().contains(summary))
        .collect();
    assert_eq!(matches.len(), 1, "{name} {summary:?} in {page:#}");
    matches[0].clone()
}

fn assert_parallel_tools_keep_own_results(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    harness.daemon.write_work_file("present.txt", "file content\n");
    harness.owner_chat().send_and_expect("/allow Bash", "Bash");
    harness.send_and_expect_answer("parallel run cat present.txt ;; run cat absent.txt", "tool said");
    let session = open_only_session(&harness);
    let succeeded = find_tool_call(&session, "Bash", "present.txt");
    let failed = find_tool_call(&session, "Bash", "absent.txt");
    assert_eq!([&succeeded["status"], &succeeded["result"]], ["completed", "file content"]);
    assert_eq!(failed["status"], "failed");
    assert!(failed["result"].as_str().unwrap().contains("No such file"), "{failed}");
    assert_ne!(succeeded["call_id"], failed["call_id"]);
}

fn assert_subagent_tool_names_its_parent(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    let prompt =
        harness.owner_chat().send_text("parallel subagent run touch child.txt ;; run touch parent.txt");
    let parent_request = harness.wait_for_request_after(prompt.id, "touch parent.txt");
    harness.press_button_at(&harness.wait_for_request_after(prompt.id, "touch child.txt"), ALLOW_BUTTON);
    let session = open_only_session(&harness);
    session.wait_for_text("tool: Bash: touch child.txt");
    harness.wait_for_answer(&harness.press_button_at(&parent_request, ALLOW_BUTTON), "tool said");
    let child_call = find_tool_call(&session, "Bash", "child.txt");
    let agent_call = find_tool_call(&session, "Agent", "");
    assert!(agent_call["call_id"].is_string());
    assert_eq!(child_call["parent_call_id"], agent_call["call_id"]);
    assert_eq!(child_call["status"], "completed");
    assert_eq!(find_tool_call(&session, "Bash", "parent.txt")["parent_call_id"], Value::Null);
}

#[test]
fn claude_parallel_tools_keep_own_results() {
    assert_parallel_tools_keep_own_results(&CLAUDE);
}

#[test]
fn codex_parallel_tools_keep_own_results() {
    assert_parallel_tools_keep_own_results(&CODEX);
}

#[test]
fn claude_subagent_tool_names_its_parent() {
    assert_subagent_tool_names_its_parent(&CLAUDE);
}

#[test]
fn codex_subagent_tool_names_its_parent() {
    assert_subagent_tool_names_its_parent(&CODEX);
}
