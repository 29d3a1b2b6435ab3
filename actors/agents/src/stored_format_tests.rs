//! Pins the JSON that database format 1 and keeper protocol 1 use for agents. Each sample sets every
//! field to a value other than its default, so that a renamed field or variant fails.

use crate::stored_json::{assert_no_value_lost, assert_round_trip};

use crate::keeper::{commands, wire};
use crate::process::RunState;
use crate::registry;

const TURN: &str = r#"{"text": "a", "overtaken": true, "stopping": true, "usage": {"model": "m",
    "input_tokens": 1, "output_tokens": 2, "total_cost": 0.5, "context_used": 3, "context_size": 4}}"#;
const SETTINGS: &str =
    r#"{"mode": "plan", "model": "m", "effort": "high", "sandbox": "s", "no_grants": true}"#;
const PROMPT: &str =
    r#"{"text": "a", "images": [{"path": "/a", "mime": "image/png"}], "files": ["/b"], "literal": true}"#;
const TODOS: &str = r#"[["1", {"text": "a", "state": "pending"}], ["2", {"text": "b", "state": "active"}],
    ["3", {"text": "c", "state": "done"}]]"#;

#[track_caller]
fn assert_driver_round_trip(kind: &str, template: &str) {
    let fragments = [("$TURN", TURN), ("$SETTINGS", SETTINGS), ("$PROMPT", PROMPT), ("$TODOS", TODOS)];
    let json =
        fragments.iter().fold(template.to_owned(), |json, (name, fragment)| json.replace(name, fragment));
    let driver = registry::find_kind(kind).unwrap().1.restore(&json).unwrap();
    assert_no_value_lost(&json, driver.serialize_state().unwrap().get());
}

#[test]
fn run_state_keeps_its_names() {
    assert_round_trip::<RunState>(
        r#"{"kind": "codex", "lines": {"offset": 1, "skipped": 2}, "confirmed": 3,
        "place": {"runner": {"name": "r", "prefix": ["ssh"], "is_sandbox": true, "files": ["/a", "/b"]}},
        "unconfirmed": [{"text": "a", "inserts": [{"mark": "m", "path": "/c"}], "file": "/d"}]}"#,
    );
}

#[test]
fn claude_checkpoint_keeps_its_names() {
    for pending_error in [r#""None""#, r#"{"Named": "a"}"#, r#"{"UsedUp": {"resets": 1}}"#] {
        let template = r#"{"session": "s", "mode": "plan", "running": {"prompt": "p", "turn": $TURN, "trouble": $ERROR},
            "open": {"1": "Permission", "2": "Plan", "3": {"Questions": {"input": {"a": 1}}}},
            "background": ["b"], "tasks": $TODOS, "cannot_resume": "c", "requests": 4}"#;
        assert_driver_round_trip("claudecode", &template.replace("$ERROR", pending_error));
    }
}

#[test]
fn codex_checkpoint_keeps_its_names() {
    for start in [r#""Fresh""#, r#"{"Resume": "a"}"#, r#"{"Fork": "a"}"#] {
        let template = r#"{"calls": {"last": 9, "waiting": {"1": "Initialize", "2": "Open", "3": "Models",
                "4": "TrySandbox", "5": "Begin", "6": "Steer", "7": "Interrupt", "8": "FinishStop", "9": "StopBackground"}},
            "opening": {"start": $START, "params": {"a": 1}, "tools": [1]},
            "held": [{"Prompt": $PROMPT}, {"Steer": $PROMPT}, "Compact", "Interrupt", "StopBackground",
                {"Configure": $SETTINGS}, {"HostReply": {"call": "1", "result": {"Ok": "a"}}},
                {"Answer": {"request": "1", "answer": {"Chosen": {"choice": "a", "reason": "b"}}}},
                {"Answer": {"request": "1", "answer": {"Replies": [["a"]]}}},
                {"Answer": {"request": "1", "answer": {"Declined": {"reason": "a"}}}}],
            "thread": "t", "announced": true, "joined": true, "logs_in": true, "settings": $SETTINGS,
            "sandbox": {"a": 1}, "usual_model": "m", "usual_effort": "e", "work_dir": "/a", "files_dir": "/b",
            "turn": $TURN, "turn_id": "i", "streamed": true, "tokens_seen": 1, "limit_resets": 2,
            "commands_running": ["c"], "background": 3, "edits": {"a": 1},
            "asked": {"1": "Decision", "2": {"Permissions": {"a": 1}}, "3": {"Answers": ["a"]}, "4": "Elicitation"}}"#;
        assert_driver_round_trip("codex", &template.replace("$START", start));
    }
}

#[test]
fn acp_checkpoint_keeps_its_names() {
    let template = r#"{"kind": "gemini", "calls": {"last": 5, "waiting": {"1": "Initialize", "2": "Authenticate",
            "3": "Open", "4": {"Set": ["Mode", "a"]}, "5": "Prompt"}},
        "start": {"Resume": "a"}, "work_dir": "/a", "files_dir": "/b", "auth_method": "m", "has_key": true,
        "preface": "p", "offers": {"load": true, "resume": true, "fork": true, "images": true, "folders": true},
        "id": "i", "announced": true, "settings": $SETTINGS, "usual_model": "u", "started_model": "s",
        "selectors": {"mode": {"option": "o", "offered": ["a"], "current": "c", "first": "f"},
            "model": {"option": "m"}, "effort": {"option": "e"}},
        "unchecked": ["Mode", "Model", "Effort"], "held": $PROMPT, "commands": ["c"], "turn": $TURN,
        "compacting": true, "tokens_counted": [1, 2], "message_id": "m", "todos": $TODOS,
        "tools": {"1": {"announced": true, "kind": "edit", "status": "in_progress", "title": "t", "input": {"a": 1},
            "name": "n", "paths": ["/a"], "content": [{"type": "diff", "path": "/a", "oldText": "a", "newText": "b"}]}},
        "asked": {"1": {"Options": {"deny": "d"}}, "2": {"AnswerOptions": {"answers": [["a", "b"]], "deny": "d"}},
            "3": {"Questions": {"allow": "a", "deny": "d"}}, "4": "CursorPlan", "5": {"CursorQuestions":
            [{"id": "i", "prompt": "p", "options": [{"id": "o", "label": "l"}], "allowMultiple": true}]}}}"#;
    assert_driver_round_trip("gemini", template);
}

#[test]
fn command_checkpoint_keeps_its_names() {
    let json = r#"{"argv": ["a"], "resume_args": ["b"], "session": "s", "remembers": true, "begun": true, "stopping": true}"#;
    assert_driver_round_trip("command", json);
}

#[test]
fn shell_checkpoint_keeps_its_names() {
    for phase in [r#""Idle""#, r#"{"Asking": {"id": "1", "command": "c"}}"#, r#""Running""#, r#""Stopping""#]
    {
        assert_driver_round_trip("shell", &format!(r#"{{"shell": ["sh"], "asks": true, "phase": {phase}}}"#));
    }
}

#[test]
fn keeper_messages_keep_their_names() {
    assert_round_trip::<wire::StartRequest>(
        r#"{"argv": ["a"], "fallbacks": ["b"], "needs": ["c"], "takes_calls": true, "work_dir": "/a",
        "env": {"A": "a"}, "unset": ["B"], "files": {"a": "b"}, "grace_ms": 1}"#,
    );
    assert_round_trip::<Vec<wire::StartError>>(
        r#"[{"NotFound": {"program": "a", "sought": "b"}}, {"Other": "a"}]"#,
    );
    assert_round_trip::<wire::ExitInfo>(r#"{"status": "a", "stderr": "b"}"#);
    assert_round_trip::<Vec<commands::CommandRequest>>(
        r#"[{"Run": {"argv": ["a"], "input": "b", "merge_stderr": true}}, "Interrupt"]"#,
    );
    assert_round_trip::<Vec<commands::CommandResponse>>(
        r#"[{"Output": "a"}, {"Done": {"output": "a", "stderr": "b", "failure": "c"}}]"#,
    );
}

#[test]
fn handoff_files_and_messages_keep_their_names() {
    assert_round_trip::<crate::handoff::HandoffFlag>(
        r#"{"away_secs": 1, "settings": "/a", "before": "b", "after": "c"}"#,
    );
    assert_round_trip::<crate::handoff::HookInvocation>(
        r#"{"input": {"a": 1}, "home": "/a", "away_secs": 1}"#,
    );
    assert_round_trip::<Vec<crate::handoff::PresenceEvent>>(
        r#"[{"Unattended": [{"kind": "codex", "id": "i", "work_dir": "/a"}, "b"]},
        {"Attended": {"kind": "codex", "id": "i", "work_dir": "/a"}}]"#,
    );
}
