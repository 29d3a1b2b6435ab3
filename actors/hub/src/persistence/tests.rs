//! Pins the JSON of database format 1. The samples have every variant, and set every field to a value
//! other than its default, so that a renamed or dropped one fails.

use super::stored_json::assert_no_value_lost;
use tetherline_store::record::{Persist, decode_json, encode_json};

use super::conversation::StateColumn;
use crate::model::{ChatSettings, InboxItem, Interaction, Job, OutboundMessage, QueuedPrompt};

/// A fragment may refer to later ones.
const FRAGMENTS: [(&str, &str); 9] = [
    (
        "$TURN_FIELDS",
        r#""id": "t", "origin": $ORIGIN, "role": "guest", "started": 1, "waited": 2,
        "was_queued": true, "unproven": "p", "prompted": true, "compacts": true, "used_tools": true,
        "text": {"sent": "a", "unsent": "b", "is_closed": true}, "task": $TASK"#,
    ),
    (
        "$TASK",
        r#"{"project": "p", "prompt": "a", "fresh_session": "f", "timeout_mins": 1, "mute": true, "cause": {"Job": "j"}}"#,
    ),
    (
        "$ORIGIN",
        r#"{"bot": "b", "address": $ADDRESS, "person": {"id": "u", "name": "n"}, "message": "m",
        "stamp": {"at": 1, "sequence": 2}, "received": 3, "target": {"Conversation": "c"}, "event": "e"}"#,
    ),
    ("$ADDRESS", r#"{"chat": "c", "thread": "t", "group": true, "context": "x"}"#),
    (
        "$MESSAGE",
        r#"{"id": "m", "text": "a", "attachments": [$ATTACHMENT],
        "quote": {"id": "q", "text": "b", "from_bot": true, "attachments": [{"kind": "image", "handle": "h"}]}}"#,
    ),
    ("$ATTACHMENT", r#"{"kind": "voice", "name": "n", "size": 1, "handle": "h", "transcript": "t"}"#),
    (
        "$FILE",
        r#"{"upload": {"key": "k", "kind": "file", "name": "n", "mime": "m", "size": 1, "path": "/a"},
        "source": "/b", "project": "p", "sender": "s", "lang": "zh", "conversation": "c"}"#,
    ),
    ("$SETTINGS", r#"{"mode": "plan", "model": "m", "effort": "high", "sandbox": "s", "no_grants": true}"#),
    (
        "$PROMPT",
        r#"{"text": "a", "images": [{"path": "/a", "mime": "m"}], "files": ["/b"], "literal": true}"#,
    ),
];

/// Substitutes each of `variants` for `$VARIANT` in `template`.
#[track_caller]
fn assert_record_round_trip<T: Persist>(template: &str, variants: &[&str]) {
    for variant in variants {
        let json = template.replace("$VARIANT", variant);
        let json = FRAGMENTS.iter().fold(json, |json, (name, fragment)| json.replace(name, fragment));
        assert_no_value_lost(&json, &encode_json(&decode_json::<T>(&json).unwrap()).unwrap());
    }
}

#[test]
fn chat_state_keeps_its_names() {
    let template = r#"{"chosen_lang": "zh", "detected_lang": "en", "verbosity": 2, "footer": false, "listed": [[1, $VARIANT]]}"#;
    assert_record_round_trip::<ChatSettings>(
        template,
        &[r#"{"Conversation": "c"}"#, r#"{"Filed": {"agent": "a", "id": "i"}}"#],
    );
}

#[test]
fn conversation_state_keeps_its_names() {
    let template = r#"{"settings": $SETTINGS, "granted_tools": ["Bash"], "all_granted": true, "grantors": [$ORIGIN],
        "tools_asked": ["Edit"], "deleted": true, "fork_of": "f", "context_lost": true, "preface": "p",
        "usual_agent": "a", "runner": "r", "turn": {$TURN_FIELDS, "asking_since": 3}, "audience": [$ORIGIN, "member"],
        "worktree": {"path": "/a", "branch": "b", "repository": "/r", "owns_branch": true, "base_branch": "m", "port": 1},
        "run": {"fingerprint": 18446744073709551615, "settings": $SETTINGS, "token_digest": "d", "background": 1,
            "irreplaceable": true, "has_had_turn": true, "has_grants": true, "takes_snapshots": true},
        "commands": [{"Prompt": $PROMPT}, {"Steer": $PROMPT}, "Compact", "Interrupt", "StopBackground",
            {"Configure": $SETTINGS}, {"HostReply": {"call": "1", "result": {"Ok": "a"}}},
            {"HostReply": {"call": "1", "result": {"Err": "a"}}},
            {"Answer": {"request": "1", "answer": {"Chosen": {"choice": "a", "reason": "b"}}}},
            {"Answer": {"request": "1", "answer": {"Replies": [["a"]]}}},
            {"Answer": {"request": "1", "answer": {"Declined": {"reason": "a"}}}}],
        "stopping": {"cause": $VARIANT, "askers": [[$ORIGIN, "n"]], "deadline": 1, "turn": {$TURN_FIELDS}},
        "continue_at": [1, $ORIGIN], "models": ["m"],
        "totals": {"turns": 1, "input_tokens": 2, "output_tokens": 3, "cost": 0.5, "reported_cost": 0.25,
            "model": "m", "context_percent": 4}}"#;
    let reasons = [
        r#""Interrupt""#,
        r#"{"Silence": {"minutes": 1}}"#,
        r#"{"Overtime": {"minutes": 1}}"#,
        r#""Shutdown""#,
        r#""Stop""#,
    ];
    assert_record_round_trip::<StateColumn>(template, &reasons);
}

#[test]
fn inbox_item_keeps_its_names() {
    let payloads = [
        r#"{"Said": {"Message": $MESSAGE}}"#,
        r#"{"Said": {"Button": {"data": "d"}}}"#,
        r#"{"Said": {"Reaction": {"on": "m", "emoji": "e"}}}"#,
        r#"{"Said": {"Unreadable": "Encrypted"}}"#,
        r#"{"Said": {"Unreadable": {"Kind": "k"}}}"#,
        r#"{"Said": {"Unreadable": {"Addressed": "k"}}}"#,
        r#"{"Stale": $MESSAGE}"#,
        r#"{"Confirmed": $MESSAGE}"#,
        r#"{"Answer": {"ask": "a", "reply": {"Numbers": [1]}}}"#,
        r#"{"Answer": {"ask": "a", "reply": "Allow"}}"#,
        r#"{"Answer": {"ask": "a", "reply": "AllowAll"}}"#,
        r#"{"Answer": {"ask": "a", "reply": {"Deny": "r"}}}"#,
        r#"{"Answer": {"ask": "a", "reply": {"Text": "t"}}}"#,
        r#"{"Stop": "c"}"#,
        r#"{"Continue": "c"}"#,
        r#"{"Task": $TASK}"#,
        r#"{"Task": {"project": "p", "prompt": "a", "timeout_mins": 1, "mute": true, "cause": {"Trigger": "t"}}}"#,
        r#"{"Task": {"project": "p", "prompt": "a", "timeout_mins": 1, "mute": true, "cause": {"Relay": {"depth": 1, "ticket": 2}}}}"#,
    ];
    assert_record_round_trip::<InboxItem>(r#"{"origin": $ORIGIN, "work": $VARIANT}"#, &payloads);
    assert_record_round_trip::<tetherline_protocol::chat::Target>("$VARIANT", &[r#"{"Project": "p"}"#]);
}

#[test]
fn queued_prompt_keeps_its_names() {
    let template = r#"{"conversation": "c", "origin": $ORIGIN, "text": "t", "kind": "$VARIANT", "quote": "q", "task": $TASK,
        "attachments": [$ATTACHMENT], "files": [{"name": "n", "path": "/a", "image": {"path": "/b", "mime": "m"}}]}"#;
    assert_record_round_trip::<QueuedPrompt>(template, &["Message", "Alone", "Compact"]);
}

#[test]
fn interaction_keeps_its_names() {
    let template = r#"{"id": "i", "conversation": "c", "project": "p", "requester": $ORIGIN, "kind": $KIND,
        "owners_only": true, "text": "t", "options": [{"label": "l", "action": $ACTION}],
        "places": [["b", $ADDRESS]], "lapsed": true, "opened": 1}"#;
    let kinds = [
        r#"{"Approval": {"request": "r", "summary": "s"}}"#,
        r#"{"Question": {"request": "r", "replies": [["a"]], "questions": [{"text": "t", "multiple": true,
            "free_text": true, "options": [{"label": "l", "description": "d"}]}]}}"#,
        r#""Confirmation""#,
        r#""Recovery""#,
        r#""Menu""#,
    ];
    assert_record_round_trip::<Interaction>(
        &template.replace("$KIND", "$VARIANT").replace("$ACTION", r#""Nothing""#),
        &kinds,
    );
    let template = template.replace("$KIND", r#""Menu""#);
    let actions = [
        r#""Decline""#,
        r#"{"Grant": {"choice": "c", "tool": "t"}}"#,
        r#""Pick""#,
        r#"{"Command": "c"}"#,
        r#""Continue""#,
        r#"{"ContinueAt": 1}"#,
        r#"{"ContinueWithProvider": "p"}"#,
        r#"{"StartAfresh": {"prompt": "p", "lost": "l"}}"#,
        r#"{"CarryOver": "c"}"#,
        r#"{"Run": [{"origin": $ORIGIN, "work": {"Confirmed": $MESSAGE}}]}"#,
        r#"{"SendFile": $FILE}"#,
        r#"{"Restore": "a b"}"#,
        r#""Delete""#,
    ];
    assert_record_round_trip::<Interaction>(&template.replace("$ACTION", "$VARIANT"), &actions);
    let choices = ["AllowOnce", "Deny", "AllowAlways", "AllowEdits", "DenyAndStop", "Other"];
    assert_record_round_trip::<Interaction>(
        &template.replace("$ACTION", r#"{"Choose": {"choice": "c", "kind": "$VARIANT"}}"#),
        &choices,
    );
}

#[test]
fn outbound_message_keeps_its_names() {
    let contents = [
        r#"{"File": $FILE}"#,
        r#"{"Retire": {"ask": "a", "verdict": "v", "news": true}}"#,
        r#"{"EndProgress": {"message": "m", "line": "l"}}"#,
        r#"{"Delete": "m"}"#,
        r#"{"Settled": {"event": "e", "failed": true}}"#,
    ];
    assert_record_round_trip::<OutboundMessage>(r#"{"seed": 1, "content": $VARIANT}"#, &contents);
    let template = r#"{"seed": 1, "content": {"Text": {"purpose": "$VARIANT", "lang": "en", "markdown": "m",
        "footer": "f", "ask": "a", "reply_to": "r", "conversation": "c", "buttons": [
        {"label": "l", "data": "d", "style": "normal"}, {"label": "l", "data": "d", "style": "primary"},
        {"label": "l", "data": "d", "style": "danger"}]}}}"#;
    assert_record_round_trip::<OutboundMessage>(
        template,
        &["answer", "ask", "reply", "notice", "progress", "progress_end"],
    );
}

#[test]
fn job_keeps_its_names() {
    let template = r#"{"id": "i", "chat": 1, "origin": $ORIGIN, "project": "p", "lang": "zh", $VARIANT,
        "settings": {"description": "d", "fresh_session": true, "timeout_mins": 1, "silent": true, "mute": true, "paused": true},
        "state": {"next": 1, "last_run": 2, "last_error": "e", "failures": 3, "skipping": true, "running": true}}"#;
    let variants = [
        r#""when": {"Once": 1}, "action": {"Prompt": "p"}"#,
        r#""when": {"Cron": "@daily"}, "action": {"Shell": {"line": "l", "approval": "Awaited"}}"#,
        r#""when": {"Once": 1}, "action": {"Shell": {"line": "l", "approval": "CommandLine"}}"#,
        r#""when": {"Once": 1}, "action": {"Shell": {"line": "l", "approval": {"Owner": $ORIGIN}}}"#,
    ];
    assert_record_round_trip::<Job>(template, &variants);
}
