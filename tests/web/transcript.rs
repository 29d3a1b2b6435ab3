//! Typed transcript items in the API, in `/history` and in an export.

use serde_json::{Value, json};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::simulator::reserve_port;
use tetherline_fixtures::web::{WebClient, WebSession};

use crate::{collect_field, start_paired_daemon};

fn wait_for_running_tool(daemon: &Daemon, session: &WebSession, summary: &str) -> Value {
    daemon.wait_until(&format!("the running tool {summary:?}"), || {
        Some(session.get_details("")["running_tools"][0].clone()).filter(|tool| tool["summary"] == summary)
    })
}

fn list_items(session: &WebSession, kind: &str) -> Vec<Value> {
    let page = session.get_details("");
    page["entries"]
        .as_array()
        .expect("a list")
        .iter()
        .filter(|entry| entry["kind"] == kind)
        .cloned()
        .collect()
}

#[test]
fn crash_during_a_tool_neither_duplicates_nor_loses_items() {
    let mut daemon =
        Daemon::builder().config(&format!("web.listen = '127.0.0.1:{}'", reserve_port())).start();
    let session = WebClient::paired(&daemon).create_session();
    daemon.write_work_file("first", "");
    session.send_text("think narration\nhold first\nhold second\nsay the answer");
    assert_eq!(wait_for_running_tool(&daemon, &session, "second")["status"], "running");
    let entries_before_crash = session.get_details("")["entries"].clone();
    daemon.restart();
    daemon.write_work_file("second", "");
    session.wait_for_text("agent: the answer");
    let page = session.get_details("");
    let expected_kinds = ["user_message", "reasoning", "agent_text", "tool_call", "tool_call", "agent_text"];
    assert_eq!(collect_field(&page["entries"], "kind"), expected_kinds);
    assert_eq!(json!(page["entries"].as_array().expect("a list")[..4]), entries_before_crash);
    let tool = &page["entries"][4]["tool"];
    assert_eq!([&tool["name"], &tool["status"], &tool["result"]], ["Read", "completed", "released second"]);
    assert_eq!(page["running_tools"], json!([]));
}

#[test]
fn running_tool_of_a_stopped_turn_is_marked_stopped() {
    let (daemon, client) = start_paired_daemon();
    let session = client.create_session();
    session.send_text("hold forever");
    wait_for_running_tool(&daemon, &session, "forever");
    session.send_and_expect_answer("/stop");
    let tool = daemon.wait_until("the tool call", || list_items(&session, "tool_call").pop())["tool"].clone();
    assert_eq!([&tool["status"], &tool["result"]], [&json!("stopped"), &Value::Null]);
    assert_eq!(session.get_details("")["running_tools"], json!([]));
}

#[test]
fn running_tool_and_request_of_an_exited_agent_are_closed() {
    let (daemon, client) = start_paired_daemon();
    let session = client.create_session();
    session.send_text("run touch file");
    session.wait_for_request();
    let agent_pid = tetherline_fixtures::agent_log::AgentLog::in_home(&daemon.home()).starts()[0].pid;
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(agent_pid), nix::sys::signal::SIGKILL)
        .expect("it is running");
    let entry = daemon.wait_until("the tool call", || list_items(&session, "tool_call").pop());
    assert_eq!(entry["tool"]["status"], "unfinished");
    assert_eq!(collect_field(&json!(list_items(&session, "request")), "outcome"), ["withdrawn"]);
}

#[test]
fn denied_request_and_failed_tool_appear_in_every_view() {
    let (daemon, client) = start_paired_daemon();
    let session = client.create_session();
    session.send_text("run touch file");
    let request = session.wait_for_request();
    session.press_button(&request["buttons"][1]).expect_success();
    session.wait_for_text("agent: tool said");
    let [item] = &list_items(&session, "request")[..] else { panic!("expected one request item") };
    assert_eq!(
        [&item["request_id"], &item["outcome"], &item["speaker"]],
        [&request["id"], &json!("denied"), &json!("bridge")]
    );
    let history = session.send_and_expect_answer("/history");
    assert!(history.contains("🔧 Bash `touch file` ✗") && history.contains("❌"), "{history}");
    let export = daemon.expect_cli_success(&["sessions", "export", &session.id]);
    assert!(
        export.contains(" · request denied\n") && export.contains(" · failed\n\nBash: touch file"),
        "{export}"
    );
}

#[test]
fn sent_file_is_an_item() {
    let (daemon, client) = start_paired_daemon();
    let session = client.create_session();
    daemon.write_work_file("report.txt", "12345");
    session.send_and_expect_answer("/allow Bash");
    let program = tetherline_fixtures::built_program("tetherline");
    session.send_and_expect_answer(&format!("run {} send --file report.txt", program.display()));
    let [item] = &list_items(&session, "file")[..] else {
        panic!("expected one file item: {:?}", session.get_transcript(""))
    };
    assert_eq!([&item["text"], &item["size"]], [&json!("report.txt"), &json!(5)]);
}

#[test]
fn format_1_history_is_migrated_to_typed_items() {
    let db = rusqlite::Connection::open_in_memory().expect("SQLite is bundled");
    let format_1_rows = r#"INSERT INTO history VALUES (7, 'c', 1, '"user"', 'a'), (8, 'c', 1, '"agent"', 'b'),
        (9, 'c', 1, '"tool"', 'Bash: echo a: b' || char(10) || 'a: b'), (10, 'c', 1, '"bridge"', 'c')"#;
    for sql in [
        include_str!("../../actors/store/src/migrations/001_initial.sql"),
        format_1_rows,
        include_str!("../../actors/store/src/migrations/002_typed_columns.sql"),
    ] {
        db.execute_batch(sql).expect("the SQL is valid");
    }
    let items =
        json!(tetherline_store::history::list_all(&db, &"c".into()).expect("the entries are readable"));
    assert_eq!(collect_field(&items, "id"), [7, 8, 9, 10]);
    assert_eq!(collect_field(&items, "speaker"), ["user", "agent", "tool", "bridge"]);
    assert_eq!(collect_field(&items, "kind"), ["user_message", "agent_text", "tool_call", "notice"]);
    let tool = &items[2]["tool"];
    assert_eq!(
        [&tool["name"], &tool["summary"], &tool["result"], &tool["status"]],
        ["Bash", "echo a: b", "a: b", "unknown"]
    );
}
