//! Pins the JSON of `status`, the HTTP API and the control socket. `format_1/json_schema.txt` lists
//! each field that the released binary returns, with its type. Fields may be added, but not removed.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::simulator::{Fault, MEMBER, OWNER, STRANGER};
use tetherline_fixtures::web::WebClient;

use super::fixture::{Harness, get_fixture_path};

/// Fields whose string values are enum variants, which are pinned too.
const ENUM_FIELDS: [&str; 6] = [".speaker", ".style", ".role", ".type", ".kind", ".purpose"];

struct ControlConnection(BufReader<UnixStream>);

impl ControlConnection {
    fn connect(daemon: &Daemon) -> Self {
        let stream = UnixStream::connect(daemon.data_dir().join("control.sock")).unwrap();
        stream.set_read_timeout(Some(tetherline_fixtures::wait::WAIT_TIMEOUT)).unwrap();
        Self(BufReader::new(stream))
    }

    fn send_json(&mut self, message: &Value) {
        writeln!(self.0.get_mut(), "{message}").unwrap();
    }

    fn receive_json(&mut self) -> Value {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    #[track_caller]
    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.send_json(&json!({"call": name, "token": null, "arguments": arguments}));
        let reply = self.receive_json();
        reply.get("Ok").unwrap_or_else(|| panic!("the call {name} failed: {reply}")).clone()
    }
}

#[track_caller]
pub fn call_control_socket(daemon: &Daemon, name: &str, arguments: Value) -> Value {
    ControlConnection::connect(daemon).call(name, arguments)
}

pub fn get_web_url(daemon: &Daemon) -> String {
    daemon.wait_until("the web app's address", || {
        let invitation = call_control_socket(daemon, "pair", json!({"role": "owner", "project": null}));
        Some(invitation["link"].as_str()?.split_once("/#")?.0.to_owned())
    })
}

fn collect_fields(path: &str, value: &Value, fields: &mut BTreeSet<String>) {
    let description = match value {
        Value::Object(members) => {
            members
                .iter()
                .for_each(|(name, member)| collect_fields(&format!("{path}.{name}"), member, fields));
            "object"
        }
        Value::Array(items) => {
            items.iter().for_each(|item| collect_fields(&format!("{path}[]"), item, fields));
            "array"
        }
        Value::String(variant) if ENUM_FIELDS.iter().any(|name| path.ends_with(name)) => variant,
        Value::String(_) => "string",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Null => "",
    };
    // Every field has a line without a type, since a nullable field is null in only some runs.
    fields.insert(path.to_owned());
    fields.extend((!description.is_empty()).then(|| format!("{path}: {description}")));
}

/// Exercises a running daemon, and returns a line for each field of its replies.
pub fn collect_schema(harness: &Harness, run_cli: &dyn Fn(&[&str]) -> String) -> BTreeSet<String> {
    let daemon = &harness.daemon;
    let mut fields = BTreeSet::new();
    let mut record = |name: &str, value: Value| {
        collect_fields(&format!("{name} $"), &value, &mut fields);
        value
    };
    harness.get_user(OWNER).send_and_expect("say hello", "hello");
    let call = |name: &str, arguments: Value| call_control_socket(daemon, name, arguments);
    let to = json!({"project": "demo", "session": null, "chat": harness.get_user(OWNER).address.chat, "user": null});
    let invitation = record("control pair", call("pair", json!({"role": "member", "project": "demo"})));
    harness
        .get_user(STRANGER)
        .send_and_expect(&format!("/pair {}", invitation["code"].as_str().unwrap()), "Paired");
    let job = json!({
        "to": to, "cron": "@every 1h", "at": null, "prompt": "say job", "exec": null, "description": "hourly",
        "session_mode": "new_per_run", "timeout_mins": 5, "silent": true, "mute": true,
    });
    let job = record("control schedule", call("schedule", json!({"Add": job})))["jobs"][0].take();
    assert_eq!((&job["description"], &job["session_mode"]), (&json!("hourly"), &json!("new_per_run")));
    assert_eq!((&job["timeout_mins"], &job["silent"], &job["mute"]), (&json!(5), &json!(true), &json!(true)));
    let job_id = &job["id"];
    for request in [
        json!({"List": {"timers": false, "project": "demo"}}),
        json!({"Info": {"id": job_id}}),
        json!({"Edit": {"id": job_id, "field": "description", "value": "edited"}}),
    ] {
        record("control schedule", call("schedule", request));
    }
    let parcel = json!({"to": to, "text": "sent by a script", "files": [[daemon.work_dir().join("report.txt"), "file"]]});
    record("control send", call("send", parcel));
    harness.get_user(OWNER).wait_for_text("sent by a script");
    harness.get_user(OWNER).wait_for_file("report.txt");

    let mut terminal = ControlConnection::connect(daemon);
    record(
        "control attach",
        terminal.call("attach", json!({"project": "demo", "current_dir": daemon.work_dir()})),
    );
    terminal.send_json(&json!({"id": "1", "text": "/version", "files": []}));
    while record("control attach message", terminal.receive_json()).get("Settled").is_none() {}

    let mut client = WebClient::unpaired(&get_web_url(daemon));
    let code = call("pair", json!({"role": "owner", "project": null}))["code"].take();
    let paired =
        record("POST /pair", client.post("/pair", json!({"code": code, "name": "browser"})).expect_success());
    record("error", serde_json::from_slice(&client.get("/api/status").body).unwrap());
    client.token = paired["token"].as_str().map(str::to_owned);
    let created =
        client.post("/api/sessions", json!({"project": "demo", "agent": "claudecode", "mode": "default"}));
    let session =
        client.open_session(record("POST /api/sessions", created.expect_success())["id"].as_str().unwrap());
    let upload =
        client.send_request("POST", &format!("{}/attachments?name=notes.txt", session.path), "notes");
    let attachment = record("POST attachments", upload.expect_success());
    let message = json!({"text": "say **bold**", "id": "1", "attachments": [attachment["id"]], "age_ms": 0, "wait": true});
    record("POST messages", session.send_message(message).expect_success());
    let mut events = client.open_socket("/api/events");
    events.send(json!({"watch": session.id}));
    session.send_text("run echo output");
    record("/api/events", events.receive_until(|event| event["type"] == "changed").unwrap());
    let request = session.wait_for_request();
    record("GET /api/sessions/{id}", session.get_details("limit=100&after=0"));

    let unreachable_user = harness.get_user(MEMBER);
    unreachable_user.inject_fault(Fault::Outage);
    unreachable_user.send_text("/version");
    daemon.wait_until("an unsent message", || {
        call("status", Value::Null)["outbox"][0]["reason"].as_str().map(drop)
    });
    run_cli(&["sabotage", "panic", "approvals"]);
    daemon.wait_until("a restart", || call("status", Value::Null)["restarts"].get(0).map(drop));
    daemon.write_work_file("report.txt", "changed report");
    for path in [
        "/healthz",
        "/api/status",
        "/api/projects",
        "/api/commands",
        "/api/sessions?limit=10",
        "/api/files?project=demo",
        "/api/files/view?project=demo&path=report.txt",
        "/api/search?project=demo&q=changed",
        "/api/changes?project=demo",
        "/api/changes/diff?project=demo&path=report.txt",
        "/api/devices",
        "/api/push",
    ] {
        record(&format!("GET {path}"), client.get(path).expect_success());
    }
    record("status --json", serde_json::from_str(&run_cli(&["status", "--json"])).unwrap());
    record("cron list --json", serde_json::from_str(&run_cli(&["cron", "list", "--json"])).unwrap());
    record("POST buttons", session.press_button(&request["buttons"][0]).expect_success());
    session.wait_for_text("tool said");
    record("GET /api/sessions/{id}", session.get_details(""));
    record(
        "POST /api/devices/invitation",
        client.post("/api/devices/invitation", json!({})).expect_success(),
    );
    for (name, arguments) in [
        ("status", Value::Null),
        ("pairings", Value::Null),
        ("devices", Value::Null),
        ("add_device", json!({"name": "script"})),
        ("revoke_device", json!({"id": paired["device"]["id"]})),
        ("unpair", json!(harness.get_user(STRANGER).user)),
        ("schedule", json!({"Delete": {"id": job_id}})),
        ("reload", json!({"change": null})),
        ("restart", json!({"program": "/bin/true"})),
    ] {
        record(&format!("control {name}"), call(name, arguments));
    }
    fields
}

#[test]
fn every_released_json_field_keeps_its_name_and_type() {
    let mut harness = Harness::prepare(1);
    harness.daemon.start();
    let fields = collect_schema(&harness, &|arguments| harness.daemon.expect_cli_success(arguments));
    let released_fields = std::fs::read_to_string(get_fixture_path("json_schema.txt")).unwrap();
    let missing_fields: Vec<_> = released_fields.lines().filter(|field| !fields.contains(*field)).collect();
    assert!(missing_fields.is_empty(), "removed, renamed or retyped: {missing_fields:#?}");
}
