use std::assert_matches;

use serde_json::{Value, json};
use tetherline_protocol::agent::{
    AgentCommand, AgentEvent, Answer, Failure, Launch, Notice, Outcome, Prompt, Provider, RequestDetail,
    RequestSubject, Settings, Start,
};

use super::setup::{ApprovalPolicy, SandboxMode};
use crate::replay::{Replay, build_creation_detail, recording, test_launch};

const HANDSHAKE: &str = r#"
    > {"id":1,"method":"initialize"}
    < {"id":1,"result":{}}
    > {"method":"initialized"}
    > {"id":2,"method":"thread/start"}
    < {"id":2,"result":{"thread":{"id":"T"},"model":"usual","modelProvider":"other"}}
    > {"id":3,"method":"command/exec"}
    > {"id":4,"method":"turn/start"}
    < {"id":4,"result":{}}
    < {"method":"turn/started","params":{"threadId":"T","turn":{"id":"N"}}}
"#;
const COMPLETED: &str =
    r#"{"method":"turn/completed","params":{"threadId":"T","turn":{"status":"completed"}}}"#;

fn launch_with_provider() -> Launch {
    let mut launch = test_launch("codex");
    launch.program.provider = Some(Provider {
        name: "relay".into(),
        api_key: Some("sk-secret".into()),
        headers: [("X-Token".into(), "header-secret".into())].into(),
        ..Provider::default()
    });
    launch
}

fn start_turn_in_mode(mode: &str) -> Replay {
    let mut launch = test_launch("codex");
    launch.settings.mode = Some(mode.into());
    let mut codex = Replay::start(&launch, HANDSHAKE);
    codex.send_prompt("go").events.clear();
    codex
}

fn receive_request(codex: &mut Replay, method: &str, params: Value) {
    codex.receive_line(&json!({"id": "r", "method": method, "params": params}).to_string());
}

fn expect_permission_details(codex: &Replay) -> Vec<RequestDetail> {
    let RequestSubject::Permission { details, .. } = codex.expect_request().subject else {
        panic!("not a permission")
    };
    details
}

#[test]
fn approval_shows_command_or_diff_and_uses_decision_response() {
    let mut codex = Replay::start(&launch_with_provider(), recording!("codex-approvals"));
    assert_eq!(
        expect_permission_details(codex.send_prompt("run touch a")),
        [RequestDetail::Command("touch a".into())]
    );
    let end = codex.send_choice("accept").expect_turn_end();
    assert!(end.text.starts_with("tool said: Script completed"), "{end:?}");
    assert_eq!((end.outcome, end.usage.input_tokens, end.usage.output_tokens), (Outcome::Completed, 200, 20));

    let diff = build_creation_detail("b.txt", "@@ -0,0 +1 @@\n+hi\n");
    assert_eq!(expect_permission_details(codex.send_prompt("write b.txt hi")), [diff]);
    assert_eq!(
        codex.send_answer(Answer::Declined { reason: "expired".into() }).expect_turn_end().usage.input_tokens,
        200
    );
}

#[test]
fn each_request_kind_uses_its_response_format() {
    let mut codex = start_turn_in_mode("suggest");
    let network = json!({"network": {"enabled": true}});
    receive_request(&mut codex, "item/permissions/requestApproval", json!({"permissions": network}));
    assert_eq!(
        codex.send_choice("accept").last_sent()["result"],
        json!({"permissions": network, "scope": "turn"})
    );
    receive_request(&mut codex, "item/permissions/requestApproval", json!({"permissions": network}));
    assert_eq!(codex.send_choice("decline").last_sent()["result"]["permissions"], json!({}));

    let question =
        json!({"id": "colour", "question": "Which?", "options": [{"label": "Blue", "description": ""}]});
    receive_request(&mut codex, "item/tool/requestUserInput", json!({"questions": [question]}));
    assert_matches!(codex.expect_request().subject, RequestSubject::Questions(all) if all[0].options[0].label == "Blue");
    codex.send_answer(Answer::Replies(vec![vec!["Blue".into()]]));
    assert_eq!(codex.last_sent()["result"], json!({"answers": {"colour": {"answers": ["Blue"]}}}));

    receive_request(
        &mut codex,
        "mcpServer/elicitation/request",
        json!({"requestedSchema": {"properties": {}}}),
    );
    assert_eq!(codex.send_choice("accept").last_sent()["result"], json!({"action": "accept", "content": {}}));
    assert_eq!(codex.last_sent()["id"], "r");
}

#[test]
fn unknown_request_is_rejected_with_notice() {
    let mut codex = start_turn_in_mode("suggest");
    receive_request(&mut codex, "item/teleport/requestApproval", json!({}));
    assert_eq!(
        codex.events,
        [AgentEvent::Notice(Notice::RefusedRequest("item/teleport/requestApproval".into()))]
    );
    assert_eq!(codex.last_sent()["error"]["code"], -32601);
}

#[test]
fn interrupt_reports_thread_and_terminates_commands_before_turn_ends() {
    let mut codex = Replay::start(&launch_with_provider(), recording!("codex-stop"));
    codex.send_prompt("run sleep 30");
    assert_matches!(&codex.events[0], AgentEvent::Session { id, resumable: true } if id.len() == 36);
    codex.send_choice("accept").send_command(AgentCommand::Interrupt);
    assert_eq!(codex.expect_turn_end().outcome, Outcome::Interrupted);
    assert_eq!(codex.last_sent()["method"], "thread/backgroundTerminals/clean");
}

#[test]
fn failed_resume_never_starts_new_thread() {
    let launch = Launch { start: Start::Resume("gone".into()), ..launch_with_provider() };
    let mut codex = Replay::start(&launch, recording!("codex-unknown-thread"));
    let outcome = codex.send_prompt("go on").expect_turn_end().outcome;
    assert_matches!(outcome, Outcome::Failed(Failure::CannotResume(why)) if why.contains("no rollout"));
    assert_eq!(codex.send_prompt("again").last_sent()["method"], "thread/resume");
}

#[test]
fn thread_of_another_provider_is_forked() {
    let launch = Launch { start: Start::Resume("old".into()), ..launch_with_provider() };
    let script = r#"
        < {"id":1,"result":{}}
        < {"id":2,"result":{"cleared":false}}
        < {"id":3,"error":{"code":-32600,"message":"This chat uses model provider “openai”"}}
        < {"id":4,"result":{"thread":{"id":"new"},"modelProvider":"tetherline"}}"#;
    let mut codex = Replay::start(&launch, script);
    assert_eq!(
        codex.send_prompt("go on").events,
        [AgentEvent::Session { id: "new".into(), resumable: true }]
    );
    assert_eq!(codex.expect_params("thread/fork")["threadId"], "old");
    assert_eq!(codex.expect_params("turn/start")["threadId"], "new");
}

#[test]
fn failures_are_classified_and_async_question_is_forwarded() {
    let mut codex = Replay::start(&launch_with_provider(), recording!("codex-failures"));
    assert_matches!(
        codex.send_prompt("fail 401").expect_turn_end().outcome,
        Outcome::Failed(Failure::InvalidApiKey(_))
    );
    assert_matches!(
        codex.send_prompt("fail 429").expect_turn_end().outcome,
        Outcome::Failed(Failure::Overloaded(_))
    );
    let limit = codex.send_prompt("limit").expect_turn_end().outcome;
    assert!(
        matches!(limit, Outcome::Failed(Failure::UsageLimit { resets: Some(at) }) if at > 1_700_000_000_000)
    );
    let question = AgentEvent::Notice(Notice::Message("Which colour?\n- Red\n- Blue".into()));
    assert!(codex.send_prompt("ask").events.contains(&question));
}

#[test]
fn secrets_are_passed_only_in_environment() {
    let mut codex = Replay::start(&launch_with_provider(), r#"< {"id":1,"result":{}}"#);
    codex.send_prompt("go");
    assert!(!format!("{}{:?}{:?}", codex.serialize_state(), codex.sent, codex.spawn.argv).contains("secret"));
    let table = &codex.expect_params("thread/start")["config"]["model_providers.tetherline"];
    assert_eq!(codex.spawn.env[table["env_key"].as_str().unwrap()], "sk-secret");
    assert_eq!(codex.spawn.env[table["env_http_headers"]["X-Token"].as_str().unwrap()], "header-secret");
}

#[test]
fn every_mode_except_yolo_requires_approval_without_sandbox() {
    for mode in super::KIND.modes {
        let settings =
            Settings { mode: Some(mode.name.into()), sandbox: Some("off".into()), ..Settings::default() };
        let policy = ApprovalPolicy::from_settings(&settings);
        assert!(policy.sandbox == SandboxMode::Off);
        assert_eq!(policy.approval, if mode.name == "yolo" { "never" } else { "untrusted" });
    }
}

#[test]
fn sandbox_failure_is_reported() {
    let mut codex = start_turn_in_mode("suggest");
    codex.receive_line(r#"{"id":3,"result":{"exitCode":1,"stderr":"bwrap: No permissions\n"}}"#);
    let problem = Notice::Problem(Failure::SandboxUnavailable("bwrap: No permissions".into()));
    assert_eq!(codex.events, [AgentEvent::Notice(problem)]);
}

#[test]
fn only_simple_read_of_received_file_is_auto_approved() {
    let cases = [
        ("cat /data/files/报告.txt", true),
        ("sed -n '1,80p' /data/files/a/b.md", true),
        ("head -n 5 '/data/files/two words'", true),
        ("cat /data/files/../tetherline.db", false),
        ("cat /data/files/a /etc/passwd", false),
        ("cat /data/files/a;rm", false),
        ("cat /data/files/a > /data/files/b", false),
        ("cat /data/files/$(id)", false),
        ("cat /data/files/a\n/data/files/b", false),
        ("sed -n 'w p' /data/files/a", false),
        ("cat", false),
    ];
    for (script, is_auto_approved) in cases {
        let mut codex = start_turn_in_mode("suggest");
        let command = shell_words::join(["/bin/bash", "-lc", script]);
        receive_request(&mut codex, "item/commandExecution/requestApproval", json!({"command": command}));
        assert_eq!(codex.events.is_empty(), is_auto_approved, "{script}");
    }
}

#[test]
fn auto_edit_accepts_only_plain_edits_in_the_work_directory() {
    let cases = [
        ("auto-edit", "/project/src/a.rs", None, true),
        ("suggest", "/project/src/a.rs", None, false),
        ("auto-edit", "/project/../a", None, false),
        ("auto-edit", "/project/.git/hooks/pre-commit", None, false),
        ("auto-edit", "/project/a", Some("/etc/a"), false),
    ];
    for (mode, path, moved, is_auto_approved) in cases {
        let mut codex = start_turn_in_mode(mode);
        let changes = json!([{"path": path, "kind": {"type": "update", "move_path": moved}}]);
        let item = json!({"type": "fileChange", "id": "e", "changes": changes});
        codex.receive_line(&json!({"method": "item/started", "params": {"item": item}}).to_string());
        receive_request(&mut codex, "item/fileChange/requestApproval", json!({"itemId": "e"}));
        assert_eq!(codex.events.is_empty(), is_auto_approved, "{mode} {path}");
    }
}

#[test]
fn late_steer_starts_new_turn() {
    let mut codex = start_turn_in_mode("suggest");
    codex.send_command(AgentCommand::Steer(Prompt { text: "also".into(), ..Prompt::default() }));
    codex.receive_line(COMPLETED);
    codex.receive_line(r#"{"method":"turn/started","params":{"threadId":"T","turn":{"id":"M"}}}"#);
    assert_matches!(codex.events[..], [AgentEvent::TurnEnded(_), AgentEvent::TurnStarted]);
}

#[test]
fn subagent_does_not_end_turn_and_background_command_is_counted() {
    let mut codex = start_turn_in_mode("suggest");
    codex.receive_line(&COMPLETED.replace("\"T\"", "\"helper\""));
    codex.receive_line("not JSON");
    assert_eq!(codex.events, []);
    let item =
        r#"{"method":"item/started","params":{"threadId":"T","item":{"type":"commandExecution","id":"c"}}}"#;
    codex.receive_line(item);
    codex.receive_line(COMPLETED);
    codex.receive_line(&item.replace("started", "completed"));
    assert!(matches!(
        codex.events[1..],
        [AgentEvent::BackgroundTaskCount(1), AgentEvent::TurnEnded(_), AgentEvent::BackgroundTaskCount(0)]
    ));
}

#[test]
fn guest_does_not_inherit_terminal_mode() {
    for (no_grants, policy) in [(false, Value::Null), (true, json!("untrusted"))] {
        let mut launch = test_launch("codex");
        launch.settings.no_grants = no_grants;
        launch.program.options.0.insert(super::shared::JOIN_OPTION.into(), "/socket".into());
        let mut codex = Replay::start(&launch, "< {\"id\":1}\n< {\"id\":2}");
        assert_eq!(codex.send_prompt("go").expect_params("turn/start")["approvalPolicy"], policy);
    }
}

fn raise_command_request(codex: &mut Replay, thread: &str) {
    let params = json!({"threadId": thread, "command": "touch file"});
    codex.receive_line(
        &json!({"id": thread, "method": "item/commandExecution/requestApproval", "params": params})
            .to_string(),
    );
}

fn count_withdrawals(codex: &Replay) -> usize {
    codex.events.iter().filter(|event| matches!(event, AgentEvent::RequestWithdrawn(_))).count()
}

#[test]
fn turn_end_withdraws_own_request_and_keeps_subagent_request_answerable() {
    let mut codex = start_turn_in_mode("suggest");
    raise_command_request(&mut codex, "T");
    let own_request = codex.expect_request().id;
    raise_command_request(&mut codex, "child");
    let request = codex.expect_request().id;
    codex.receive_line(COMPLETED);
    assert!(
        count_withdrawals(&codex) == 1 && codex.events.contains(&AgentEvent::RequestWithdrawn(own_request))
    );
    codex.send_command(AgentCommand::Answer {
        request,
        answer: Answer::Chosen { choice: "accept".into(), reason: None },
    });
    assert_eq!([&codex.last_sent()["id"], &codex.last_sent()["result"]["decision"]], ["child", "accept"]);
}

#[test]
fn request_without_a_turn_starts_none_and_is_cancelled_by_an_interrupt() {
    let mut codex = start_turn_in_mode("suggest");
    codex.receive_line(COMPLETED);
    codex.events.clear();
    raise_command_request(&mut codex, "child");
    assert_matches!(codex.events.as_slice(), [AgentEvent::InputRequested(_)]);
    assert_eq!(count_withdrawals(codex.send_command(AgentCommand::Interrupt)), 1);
    assert_eq!([&codex.last_sent()["id"], &codex.last_sent()["result"]["decision"]], ["child", "cancel"]);
}

fn receive_notification(codex: &mut Replay, method: &str, params: Value) {
    codex.receive_line(&json!({"method": method, "params": params}).to_string());
}

fn start_background_subagent() -> Replay {
    let mut codex = start_turn_in_mode("suggest");
    receive_notification(&mut codex, "turn/started", json!({"threadId": "child", "turn": {"id": "C"}}));
    codex.receive_line(COMPLETED);
    assert_matches!(codex.events[..], [AgentEvent::BackgroundTaskCount(1), AgentEvent::TurnEnded(_)]);
    codex.events.clear();
    codex
}

#[test]
fn subagent_completion_reports_tokens_and_background_count() {
    let mut codex = start_background_subagent();
    let usage = json!({"total": {"totalTokens": 500}, "last": {"inputTokens": 500}});
    receive_notification(
        &mut codex,
        "thread/tokenUsage/updated",
        json!({"threadId": "child", "tokenUsage": usage}),
    );
    receive_notification(&mut codex, "turn/completed", json!({"threadId": "child"}));
    assert_matches!(&codex.events[..], [AgentEvent::PartialUsage(usage), AgentEvent::BackgroundTaskCount(0)]
        if usage.input_tokens == 500);
}

#[test]
fn stop_background_interrupts_subagent() {
    let mut codex = start_background_subagent();
    codex.send_command(AgentCommand::StopBackground);
    assert_eq!(*codex.expect_params("turn/interrupt"), json!({"threadId": "child", "turnId": "C"}));
}

#[test]
fn partial_rate_limit_update_keeps_reset_time() {
    let mut codex = start_turn_in_mode("suggest");
    for limits in [
        json!({"limitId": "codex", "primary": {"usedPercent": 100, "resetsAt": 7}}),
        json!({"limitId": "codex"}),
        json!({"limitId": "other", "primary": {"usedPercent": 3, "resetsAt": 9}}),
    ] {
        receive_notification(&mut codex, "account/rateLimits/updated", json!({"rateLimits": limits}));
    }
    let turn = json!({"status": "failed", "error": {"codexErrorInfo": "usageLimitExceeded"}});
    receive_notification(&mut codex, "turn/completed", json!({"threadId": "T", "turn": turn}));
    assert_eq!(codex.expect_turn_end().outcome, Outcome::Failed(Failure::UsageLimit { resets: Some(7000) }));
}

#[test]
fn blocked_prompt_fails_with_hook_reason() {
    let mut codex = start_turn_in_mode("suggest");
    let run = json!({"eventName": "userPromptSubmit", "status": "blocked", "entries": [{"kind": "feedback", "text": "No"}]});
    receive_notification(&mut codex, "hook/completed", json!({"threadId": "T", "run": run}));
    codex.receive_line(COMPLETED);
    assert_eq!(codex.expect_turn_end().outcome, Outcome::Failed(Failure::StoppedByHook("No".into())));
}

#[test]
fn repeated_warning_is_reported_once() {
    let mut codex = start_turn_in_mode("suggest");
    (0..2).for_each(|_| receive_notification(&mut codex, "warning", json!({"message": "Unknown model"})));
    assert_eq!(codex.events, [AgentEvent::Notice(Notice::Warning("Unknown model".into()))]);
}

#[test]
fn rerouted_model_is_reported_in_usage() {
    let mut codex = start_turn_in_mode("suggest");
    receive_notification(&mut codex, "model/rerouted", json!({"threadId": "T", "toModel": "fallback"}));
    codex.receive_line(COMPLETED);
    assert_eq!(codex.events[0], AgentEvent::Notice(Notice::ModelRerouted("fallback".into())));
    assert_eq!(codex.expect_turn_end().usage.model.as_deref(), Some("fallback"));
}

#[test]
fn unavailable_accept_decision_is_not_offered() {
    let mut codex = start_turn_in_mode("suggest");
    let params = json!({"command": "touch a", "availableDecisions": ["cancel"]});
    receive_request(&mut codex, "item/commandExecution/requestApproval", params);
    assert_matches!(codex.expect_request().subject, RequestSubject::Permission { choices, .. }
        if choices.iter().map(|choice| choice.id.as_str()).eq(["decline", "cancel"]));
}

#[test]
fn secret_question_is_declined_with_notice() {
    let mut codex = start_turn_in_mode("suggest");
    let question = json!({"id": "token", "question": "Token?", "isSecret": true});
    receive_request(&mut codex, "item/tool/requestUserInput", json!({"questions": [question]}));
    assert_matches!(codex.events[..], [AgentEvent::Notice(Notice::Warning(_))]);
    assert_eq!(codex.last_sent()["result"], json!({"answers": {}}));
}
