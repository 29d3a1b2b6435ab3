use serde_json::{Value, json};
use tetherline_protocol::agent::{
    AgentCommand, AgentEvent, Answer, Failure, GrantScope, Notice, Outcome, Progress, RequestDetail,
    RequestSubject, Todo, TodoState,
};

use super::tools::build_details;
use crate::replay::{Replay, recording, test_launch};

fn start_with_prompt() -> Replay {
    let mut claude = Replay::start(&test_launch("claudecode"), "");
    claude.send_prompt("go");
    claude
}

/// Plays up to the next request or result. `PROMPT` in a recording stands for the prompt's id.
fn replay_until_request_or_result<'a>(claude: &mut Replay, lines: &mut impl Iterator<Item = &'a str>) {
    let prompt = claude.sent.iter().rev().find_map(|line| line["uuid"].as_str()).unwrap().to_owned();
    for line in lines {
        claude.receive_line(&line.replace("PROMPT", &prompt));
        if [r#""type":"control_request""#, r#""type":"result""#].iter().any(|kind| line.contains(kind)) {
            return;
        }
    }
}

fn receive_json(claude: &mut Replay, line: Value) {
    claude.receive_line(&line.to_string());
}

#[test]
fn approved_command_runs_without_echoing_suggestions() {
    let mut claude = start_with_prompt();
    let mut lines = recording!("claude-approval").lines();
    replay_until_request_or_result(&mut claude, &mut lines);
    let RequestSubject::Permission { details, .. } = claude.expect_request().subject else {
        panic!("not a permission")
    };
    let command = RequestDetail::Command("touch a".into());
    let note = RequestDetail::Note("scripted command".into());
    assert_eq!(details, [command, note, RequestDetail::BlockedPath("/project/a".into())]);
    assert_eq!(claude.send_choice("allow").last_sent()["response"]["response"], json!({"behavior": "allow"}));
    replay_until_request_or_result(&mut claude, &mut lines);
    let end = claude.expect_turn_end();
    assert_eq!((end.outcome, &*end.text), (Outcome::Completed, "tool said: (Bash completed with no output)"));
    assert_eq!((end.usage.input_tokens, end.usage.context_size), (200, Some(1_000_000)));
    assert!(
        claude.serialize_state().len() < 100,
        "an idle checkpoint is small: {}",
        claude.serialize_state()
    );
}

#[test]
fn background_command_completion_starts_new_turn() {
    let mut claude = start_with_prompt();
    let mut lines = recording!("claude-background").lines();
    replay_until_request_or_result(&mut claude, &mut lines);
    assert!(std::mem::take(&mut claude.events).contains(&AgentEvent::BackgroundTaskCount(1)));
    replay_until_request_or_result(&mut claude, &mut lines);
    assert_eq!(claude.events[..2], [AgentEvent::BackgroundTaskCount(0), AgentEvent::TurnStarted]);
    assert_eq!(claude.expect_turn_end().text, "echo: (nothing typed)");
}

#[test]
fn unrelated_result_does_not_end_prompted_turn() {
    let mut claude = start_with_prompt();
    let mut lines = recording!("claude-background").lines();
    replay_until_request_or_result(&mut claude, &mut lines);
    replay_until_request_or_result(claude.send_prompt("meanwhile"), &mut lines);
    assert_eq!(
        claude.events.last(),
        Some(&AgentEvent::Notice(Notice::Message("echo: (nothing typed)".into())))
    );
    let id = claude.last_sent()["uuid"].clone();
    receive_json(&mut claude, json!({"type": "result", "result": "mine", "user_message_uuids": [id]}));
    assert_eq!(claude.expect_turn_end().text, "mine");
}

#[test]
fn tasks_are_reported_as_todos() {
    let mut claude = start_with_prompt();
    replay_until_request_or_result(&mut claude, &mut recording!("claude-task").lines());
    let list =
        |state| AgentEvent::Progress(Progress::Todos(vec![Todo { text: "Paint the shed".into(), state }]));
    assert!(claude.events.contains(&list(TodoState::Pending)));
    let update =
        json!({"type": "tool_use", "name": "TaskUpdate", "input": {"taskId": "1", "status": "completed"}});
    receive_json(
        claude.send_prompt("finish it"),
        json!({"type": "assistant", "message": {"content": [update]}}),
    );
    assert_eq!(claude.events, [list(TodoState::Done)]);
}

#[test]
fn prompt_interrupted_before_start_ends_without_result() {
    let mut claude = start_with_prompt();
    let id = claude.last_sent()["uuid"].clone();
    claude.send_command(AgentCommand::Interrupt);
    receive_json(&mut claude, json!({"type": "command_lifecycle", "command_uuid": id, "state": "cancelled"}));
    assert_eq!(claude.expect_turn_end().outcome, Outcome::Interrupted);
}

#[test]
fn only_allow_choice_grants_permission() {
    let chosen = |choice: &str| Answer::Chosen { choice: choice.into(), reason: None };
    for answer in [
        chosen("deny"),
        chosen("allow-edits"),
        Answer::Replies(Vec::new()),
        Answer::Declined { reason: "late".into() },
    ] {
        let mut claude = start_with_prompt();
        replay_until_request_or_result(&mut claude, &mut recording!("claude-approval").lines());
        assert_eq!(claude.send_answer(answer).last_sent()["response"]["response"]["behavior"], "deny");
    }
}

#[test]
fn unknown_request_is_rejected_with_notice_and_invalid_lines_are_ignored() {
    let mut claude = start_with_prompt();
    ["", "not JSON", "[]", r#"{"type":7}"#, r#"{"type":"assistant","message":3}"#]
        .iter()
        .for_each(|line| claude.receive_line(line));
    receive_json(
        &mut claude,
        json!({"type": "control_request", "request_id": "e", "request": {"subtype": "request_user_dialog"}}),
    );
    assert_eq!(claude.events, [AgentEvent::Notice(Notice::RefusedRequest("request_user_dialog".into()))]);
    assert_eq!(claude.last_sent()["response"]["subtype"], "error");
}

#[test]
fn approval_details_include_all_input_fields() {
    let input = json!({"command": "ls", "dangerouslyDisableSandbox": true, "run_in_background": false, "env": {"A": [1]}});
    let field = RequestDetail::Field { name: "env.A.1".into(), value: "1".into() };
    assert_eq!(
        build_details("Bash", &input).0,
        [RequestDetail::Command("ls".into()), RequestDetail::LeavesSandbox, field]
    );
}

#[test]
fn each_restricting_field_reserves_a_request() {
    let fields = [
        ("matched_ask_rule", json!({})),
        ("classifier_approvable", json!(false)),
        ("requires_user_interaction", json!(true)),
        ("auto_mode_unchecked", json!(true)),
        ("suppress_always_allow_rule", json!(true)),
        ("default_to_no", json!(true)),
        ("decision_reason_type", json!("hook")),
    ];
    for (field, value) in fields {
        let request = json!({"tool_name": "Bash", "input": {"command": "ls"}, field: value});
        let subject = super::requests::parse_request(&request).1;
        assert!(matches!(subject, RequestSubject::Permission { scope: GrantScope::Reserved, .. }), "{field}");
    }
}

#[test]
fn subagent_request_outlives_the_turn_and_starts_none() {
    let request = json!({"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": "touch file"}, "agent_id": "child"});
    let build_request =
        |id: &str| json!({"type": "control_request", "request_id": id, "request": request}).to_string();
    let mut claude = start_with_prompt();
    claude.events.clear();
    claude.receive_line(&build_request("during"));
    claude.receive_line(r#"{"type": "result", "result": "done"}"#);
    claude.receive_line(&build_request("after"));
    std::assert_matches!(
        claude.events.as_slice(),
        [AgentEvent::InputRequested(_), AgentEvent::TurnEnded(_), AgentEvent::InputRequested(_)]
    );
    for id in ["during", "after"] {
        claude.send_command(AgentCommand::Answer {
            request: id.into(),
            answer: Answer::Declined { reason: "no".into() },
        });
        assert_eq!(claude.last_sent()["response"]["request_id"], id);
    }
}

fn classify_rate_limited_turn(info: Value) -> Outcome {
    let mut claude = start_with_prompt();
    receive_json(&mut claude, json!({"type": "rate_limit_event", "rate_limit_info": info}));
    let message = "API Error: Server is temporarily limiting requests (not your usage limit)";
    receive_json(
        &mut claude,
        json!({"type": "result", "is_error": true, "api_error_status": 429, "result": message}),
    );
    claude.expect_turn_end().outcome
}

#[test]
fn rejection_without_exhausted_plan_is_transient() {
    for info in
        [json!({"status": "rejected"}), json!({"status": "rejected", "resetsAt": 5, "isUsingOverage": true})]
    {
        std::assert_matches!(classify_rate_limited_turn(info), Outcome::Failed(Failure::Overloaded(_)));
    }
}

#[test]
fn rejection_with_named_limit_is_usage_limit() {
    let info = json!({"status": "rejected", "resetsAt": 5, "rateLimitType": "five_hour"});
    assert_eq!(classify_rate_limited_turn(info), Outcome::Failed(Failure::UsageLimit { resets: Some(5000) }));
}

#[test]
fn account_error_code_is_access_denial() {
    let mut claude = start_with_prompt();
    receive_json(&mut claude, json!({"type": "assistant", "error": "account_on_hold", "message": {}}));
    receive_json(
        &mut claude,
        json!({"type": "result", "is_error": true, "api_error_status": 401, "result": "On hold"}),
    );
    assert_eq!(claude.expect_turn_end().outcome, Outcome::Failed(Failure::AccessDenied("On hold".into())));
}

#[test]
fn turn_tokens_are_the_difference_of_model_totals() {
    let mut claude = start_with_prompt();
    for (subagent_total, expected) in [(5000, 5100), (7000, 2000)] {
        let models = json!({"main": {"inputTokens": 100}, "subagent": {"inputTokens": subagent_total}});
        receive_json(
            &mut claude,
            json!({"type": "result", "usage": {"input_tokens": 100}, "modelUsage": models}),
        );
        assert_eq!(claude.expect_turn_end().usage.input_tokens, expected);
        claude.send_prompt("next");
    }
}

#[test]
fn system_diagnostics_are_reported_once() {
    let warning = |text: &str| Notice::Warning(text.into());
    let cases = [
        (
            json!({"subtype": "notification", "priority": "high", "text": "Login expires"}),
            warning("Login expires"),
        ),
        (json!({"subtype": "status", "compact_error": "too short"}), warning("compaction failed: too short")),
        (
            json!({"subtype": "model_refusal_fallback", "fallback_model": "b"}),
            Notice::ModelRerouted("b".into()),
        ),
        (
            json!({"subtype": "hook_response", "outcome": "error", "exit_code": 1, "hook_name": "Stop", "stderr": "x"}),
            warning("the hook Stop failed: x"),
        ),
        (
            json!({"subtype": "session_writes_lost", "error_code": "ENOSPC"}),
            warning("the disk is full (ENOSPC), so part of the session was not saved"),
        ),
    ];
    for (mut line, expected) in cases {
        let mut claude = start_with_prompt();
        line["type"] = "system".into();
        (0..2).for_each(|_| claude.receive_line(&line.to_string()));
        assert_eq!(claude.events, [AgentEvent::Notice(expected)]);
    }
}
