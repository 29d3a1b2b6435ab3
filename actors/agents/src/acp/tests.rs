use std::assert_matches;

use serde_json::{Value, json};
use tetherline_protocol::agent::{
    AgentCommand, AgentEvent, Answer, ChoiceKind, Failure, Launch, Notice, Outcome, Prompt, Provider,
    RequestDetail, RequestSubject, Start,
};

use super::catalog::CATALOG;
use crate::replay::{Replay, build_creation_detail, recording, test_launch};

const HANDSHAKE: &str = r#"
    < {"id":1,"result":{"protocolVersion":1}}
    < {"id":2,"result":{"sessionId":"S"}}
"#;

fn generic_agent_launch() -> Launch {
    let mut launch = test_launch("acp");
    launch.program.cmd = vec!["my-agent".into()];
    launch
}

fn get_prompt_texts(agent: &Replay) -> Vec<&str> {
    let blocks = agent.expect_params("session/prompt")["prompt"].as_array().unwrap();
    blocks.iter().map(|block| block["text"].as_str().unwrap()).collect()
}

#[test]
fn gemini_uses_own_labels_reports_failures_and_withdraws_on_interrupt() {
    let mut gemini = Replay::start(&test_launch("gemini"), recording!("gemini-approvals"));
    let RequestSubject::Permission { tool, details, choices, .. } =
        gemini.send_prompt("run touch a").expect_request().subject
    else {
        panic!("not a permission");
    };
    assert_eq!((tool.as_str(), &details[0]), ("Bash", &RequestDetail::Command("touch a".into())));
    let choices: Vec<_> =
        choices.iter().map(|choice| (choice.label.as_deref().unwrap(), choice.kind)).collect();
    let always = ("Allow for this session", ChoiceKind::AllowAlways);
    assert_eq!(choices, [always, ("Allow", ChoiceKind::AllowOnce), ("Reject", ChoiceKind::Deny)]);
    let end = gemini.send_choice("proceed_once").expect_turn_end();
    assert!(end.text.starts_with("tool said: "), "{end:?}");
    assert_eq!((end.usage.input_tokens, end.usage.context_used), (200, Some(110)));

    let bad_key = Outcome::Failed(Failure::InvalidApiKey("scripted failure 401".into()));
    assert_eq!(gemini.send_prompt("fail 401").expect_turn_end().outcome, bad_key);

    let open = gemini.send_prompt("write b.txt hi").expect_request().id;
    assert_eq!(gemini.send_command(AgentCommand::Interrupt).expect_turn_end().outcome, Outcome::Interrupted);
    assert_eq!(gemini.events[0], AgentEvent::RequestWithdrawn(open));
}

#[test]
fn loaded_history_and_mode_echo_are_excluded_from_answer() {
    let recording = recording!("gemini-load");
    let id = recording.split("\"sessionId\":\"").nth(1).unwrap().split('"').next().unwrap();
    let mut launch = Launch { start: Start::Resume(id.into()), ..test_launch("gemini") };
    launch.settings.mode = Some("plan".into());
    let mut gemini = Replay::start(&launch, recording);
    assert_eq!(gemini.send_prompt("recall").expect_turn_end().text, "recall: say one");
    assert_eq!(gemini.expect_params("session/set_mode")["modeId"], "plan");
}

#[test]
fn kimi_question_is_not_a_permission_request() {
    let mut kimi = Replay::start(&test_launch("kimi"), recording!("kimi-question"));
    let RequestSubject::Questions(questions) = kimi.send_prompt("ask").expect_request().subject else {
        panic!("not a question")
    };
    assert_eq!((questions[0].text.as_str(), questions[0].options.len()), ("Which colour?", 2));
    assert!(
        kimi.send_answer(Answer::Replies(vec![vec!["Red".into()]])).expect_turn_end().text.contains("Red")
    );
}

#[test]
fn edit_shows_diff_and_unadvertised_method_is_rejected_silently() {
    let mut opencode = Replay::start(&test_launch("opencode"), recording!("opencode-edit"));
    let diff = build_creation_detail("b.txt", "@@ -0,0 +1 @@\n+hi\n");
    let subject = opencode.send_prompt("write b.txt hi").expect_request().subject;
    assert_matches!(subject, RequestSubject::Permission { details, .. } if details == [diff]);
    assert_eq!(opencode.send_choice("once").expect_turn_end().text, "tool said: Wrote file successfully.");
    assert!(!opencode.events.iter().any(|event| matches!(event, AgentEvent::Notice(_))));
}

#[test]
fn unknown_request_is_rejected_with_notice() {
    let mut agent = Replay::start(&generic_agent_launch(), HANDSHAKE);
    agent.send_prompt("go").receive_line(r#"{"id":7,"method":"cursor/create_plan","params":{}}"#);
    assert_eq!(agent.last_sent()["error"]["code"], -32601);
    let refused = AgentEvent::Notice(Notice::RefusedRequest("cursor/create_plan".into()));
    assert_eq!(agent.events.last(), Some(&refused));
}

#[test]
fn agent_without_resume_support_fails_without_running_prompt() {
    let mut agent = Replay::start(&generic_agent_launch(), HANDSHAKE);
    assert_eq!(agent.send_prompt("go").events, [AgentEvent::Session { id: "S".into(), resumable: false }]);

    let mut agent =
        Replay::start(&Launch { start: Start::Resume("S".into()), ..generic_agent_launch() }, HANDSHAKE);
    assert_matches!(
        agent.send_prompt("go").expect_turn_end().outcome,
        Outcome::Failed(Failure::CannotResume(_))
    );
    assert_eq!(agent.sent.len(), 1);
}

#[test]
fn missing_login_reports_command_and_is_retried() {
    let script = r#"
        < {"id":1,"result":{"protocolVersion":1}}
        < {"id":2,"error":{"code":-32000,"message":"Authentication required"}}"#;
    let mut qoder = Replay::start(&test_launch("qoder"), script);
    let logged_out = Outcome::Failed(Failure::NotLoggedIn { login: "qodercli login".into() });
    assert_eq!(qoder.send_prompt("go").expect_turn_end().outcome, logged_out);
    assert_eq!(qoder.send_prompt("go").last_sent()["method"], "session/new");
}

#[test]
fn prompt_never_runs_in_more_permissive_mode_than_selected() {
    let modes = json!({"currentModeId": "auto", "availableModes": [{"id": "default", "name": ""}]});
    let script = format!(
        r#"< {{"id":1,"result":{{}}}}
           < {{"id":2,"result":{{"sessionId":"S","modes":{modes}}}}}
           < {{"id":3,"error":{{"code":-32603,"message":"no"}}}}"#
    );
    for mode in ["default", "plan"] {
        let mut launch = test_launch("qwen");
        launch.settings.mode = Some(mode.into());
        let mut qwen = Replay::start(&launch, &script);
        assert_matches!(qwen.send_prompt("go").expect_turn_end().outcome, Outcome::Failed(Failure::Other(_)));
        assert!(qwen.sent.iter().all(|line| line["method"] != "session/prompt"));
    }
}

#[test]
fn generic_agent_in_permissive_mode_is_switched_to_ask() {
    let modes = json!({"currentModeId": "accept-edits", "availableModes": [{"id": "ask", "name": ""}]});
    let script = HANDSHAKE.replace(r#""S""#, &format!(r#""S","modes":{modes}"#));
    assert_eq!(
        Replay::start(&generic_agent_launch(), &script).send_prompt("go").last_sent()["params"]["modeId"],
        "ask"
    );
    let mut unable = Replay::start(&generic_agent_launch(), &script.replace("ask", "other"));
    assert_matches!(unable.send_prompt("go").expect_turn_end().outcome, Outcome::Failed(_));
}

#[test]
fn instructions_are_sent_once_and_literal_prompt_is_escaped() {
    let mut agent =
        Replay::start(&Launch { instructions: "Be brief.".into(), ..generic_agent_launch() }, HANDSHAKE);
    assert_eq!(get_prompt_texts(agent.send_prompt("/init")), ["/init"]);
    agent.receive_line(r#"{"id":3,"result":{"stopReason":"end_turn"}}"#);
    agent.send_command(AgentCommand::Prompt(Prompt {
        files: Vec::new(),
        text: "/init @key".into(),
        literal: true,
        images: Vec::new(),
    }));
    assert_eq!(
        get_prompt_texts(&agent),
        ["<tetherline>\nBe brief.\n</tetherline>\n", "\u{2060}/init @\u{2060}key"]
    );
    agent.receive_line(r#"{"id":4,"result":{"stopReason":"end_turn"}}"#);
    assert_eq!(get_prompt_texts(agent.send_prompt("/etc/hosts is what?")), ["\u{2060}/etc/hosts is what?"]);
}

#[test]
fn opencode_config_is_preserved_with_approvals_enforced() {
    let mut launch = test_launch("opencode");
    let existing = json!({"theme": "dark", "permission": {"*": "allow", "webfetch": "allow"}});
    launch.program.env.insert("OPENCODE_CONFIG_CONTENT".into(), existing.to_string());
    launch.program.provider = Some(Provider {
        api_key: Some("sk-secret".into()),
        base_url: Some("http://127.0.0.1:1/v1".into()),
        model: Some("one".into()),
        ..Provider::default()
    });
    let text = Replay::start(&launch, "").spawn.env["OPENCODE_CONFIG_CONTENT"].clone();
    let config: Value = serde_json::from_str(&text).unwrap();
    assert_eq!((&config["theme"], &config["model"]), (&json!("dark"), &json!("tetherline/one")));
    assert!(text.contains(r#""permission":{"webfetch":"allow","*":"ask","bash":"ask""#), "{text}");
    assert!(!text.contains("sk-secret"));
}

#[test]
fn existing_protocol_arguments_are_not_duplicated() {
    let mut launch = Launch { files_dir: "".into(), ..test_launch("gemini") };
    launch.program.cmd = vec!["npx".into(), "gemini".into(), "--acp".into()];
    assert_eq!(Replay::start(&launch, "").spawn.argv, ["npx", "gemini", "--acp"]);
}

#[test]
fn every_catalog_mode_has_mapping_and_none_is_auto() {
    for entry in CATALOG {
        assert_eq!(entry.modes[0].name, "default");
        assert_eq!(entry.to_agent_kind().find_mode("auto"), None);
        for mode in entry.modes {
            let mapping = entry.mode_mappings.iter().find(|mapping| mapping.mode == mode.name).unwrap();
            assert!(mapping.args.is_empty() || !entry.live_settings, "{} {}", entry.name, mode.name);
        }
    }
}

fn start_generic_turn() -> Replay {
    let mut agent = Replay::start(&generic_agent_launch(), HANDSHAKE);
    agent.send_prompt("go").events.clear();
    agent
}

fn receive_message_chunk(agent: &mut Replay, content: Value) {
    let update = json!({"sessionUpdate": "agent_message_chunk", "content": content});
    agent.receive_line(
        &json!({"method": "session/update", "params": {"sessionId": "S", "update": update}}).to_string(),
    );
}

const END_TURN: &str = r#"{"id":3,"result":{"stopReason":"end_turn"}}"#;

#[test]
fn unsupported_protocol_version_fails_the_turn() {
    let mut agent = Replay::start(&generic_agent_launch(), r#"< {"id":1,"result":{"protocolVersion":2}}"#);
    assert_matches!(agent.send_prompt("go").expect_turn_end().outcome,
        Outcome::Failed(Failure::Other(reason)) if reason.contains("ACP version 2"));
}

#[test]
fn unknown_stop_reason_fails_the_turn() {
    let mut agent = start_generic_turn();
    agent.receive_line(&END_TURN.replace("end_turn", "budget"));
    assert_matches!(agent.expect_turn_end().outcome, Outcome::Failed(Failure::Other(reason)) if reason.contains("budget"));
}

#[test]
fn non_text_chunks_appear_in_the_answer() {
    let mut agent = start_generic_turn();
    receive_message_chunk(&mut agent, json!({"type": "resource_link", "name": "a", "uri": "file:///a"}));
    receive_message_chunk(&mut agent, json!({"type": "image", "mimeType": "image/png", "data": "AA=="}));
    agent.receive_line(END_TURN);
    assert_eq!(agent.expect_turn_end().text, "`file:///a`  `image/png`");
}

#[test]
fn text_between_turns_is_delivered_before_the_next_turn() {
    let mut agent = start_generic_turn();
    agent.receive_line(END_TURN);
    for text in ["Build ", "finished"] {
        receive_message_chunk(&mut agent, json!({"type": "text", "text": text}));
    }
    assert_eq!(
        agent.send_prompt("next").events,
        [AgentEvent::Notice(Notice::Message("Build finished".into()))]
    );
}

#[test]
fn cancel_notification_withdraws_the_request() {
    let mut agent = start_generic_turn();
    let params = json!({"sessionId": "S", "toolCall": {"toolCallId": "t", "title": "Run"}, "options": []});
    agent.receive_line(
        &json!({"id": 9, "method": "session/request_permission", "params": params}).to_string(),
    );
    let request = agent.expect_request().id;
    agent.receive_line(r#"{"method":"$/cancel_request","params":{"requestId":9}}"#);
    assert_eq!(agent.events.last(), Some(&AgentEvent::RequestWithdrawn(request)));
    assert_eq!(agent.last_sent()["result"]["outcome"]["outcome"], "cancelled");
}

#[test]
fn untitled_session_is_listed_after_titled_sessions() {
    let entries =
        [json!({"sessionId": "a", "cwd": "/p"}), json!({"sessionId": "b", "cwd": "/p", "title": "Fix"})];
    let sessions = super::probe::select_sessions(&entries, 5);
    assert_eq!(Vec::from_iter(sessions.iter().map(|session| session.last_prompt.as_str())), ["Fix", "a"]);
}
