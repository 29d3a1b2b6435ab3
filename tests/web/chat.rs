//! Sessions, messages, requests and streaming.

use serde_json::json;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{MEMBER, OWNER, Simulator, reserve_port};
use tetherline_fixtures::web::WebClient;

use crate::{collect_field, start_paired_daemon};

#[test]
fn answer_is_returned_as_text_and_node_tree() {
    let (_daemon, client) = start_paired_daemon();
    let session = client.create_session();
    assert_eq!(session.send_and_expect_answer("say **hi** <b>"), "**hi** <b>");
    assert_eq!(session.get_transcript(""), ["user: say **hi** <b>", "agent: **hi** <b>"]);
    let tree = json!([{"tag": "p", "children": [{"tag": "strong", "children": ["hi"]}, " <b>"]}]);
    assert_eq!(session.get_details("")["entries"][1]["nodes"], tree);
    assert_eq!(
        session.send_message(json!({"text": "fail 500", "wait": true})).expect_success()["failed"],
        true
    );
}

#[test]
fn resent_message_runs_once_across_crash() {
    let mut daemon =
        Daemon::builder().config(&format!("web.listen = '127.0.0.1:{}'", reserve_port())).start();
    let session = WebClient::paired(&daemon).create_session();
    let message = json!({"id": "one", "text": "say once", "wait": true});
    assert_eq!(session.send_message(message.clone()).expect_success()["repeat"], false);
    daemon.restart();
    assert_eq!(session.send_message(message).expect_success()["repeat"], true);
    session.send_and_expect_answer("say later");
    assert_eq!(
        session.get_transcript(""),
        ["user: say once", "agent: once", "user: say later", "agent: later"]
    );
    assert_eq!(AgentLog::in_home(&daemon.home()).count_prompts_containing("say once"), 1);
}

#[test]
fn transcript_pages_have_no_overlap_or_gap() {
    let (_daemon, client) = start_paired_daemon();
    let session = client.create_session();
    (1..=3).for_each(|turn| drop(session.send_and_expect_answer(&format!("say {turn}"))));
    let ids = collect_field(&session.get_details("")["entries"], "id");
    for (query, range, more) in [
        ("limit=2".to_owned(), 4..6, true),
        (format!("limit=2&before={}", ids[4]), 2..4, true),
        (format!("limit=2&before={}", ids[2]), 0..2, false),
        (format!("limit=2&after={}", ids[0]), 1..3, true),
        (format!("limit=2&after={}", ids[3]), 4..6, false),
    ] {
        let page = session.get_details(&query);
        assert_eq!(
            (&collect_field(&page["entries"], "id")[..], &page["more"]),
            (&ids[range], &json!(more)),
            "{query}"
        );
    }
}

#[test]
fn approval_shows_command_and_button_works_once() {
    let (daemon, client) = start_paired_daemon();
    let session = client.create_session();
    session.send_text("say Let me look.\nrun echo made >> made.txt; echo finished");
    let request = session.wait_for_request();
    assert!(request["text"].as_str().unwrap().contains("echo made >> made.txt; echo finished"));
    assert_eq!(session.get_details("")["session"]["state"], "asking");

    session.press_button(&request["buttons"][0]).expect_success();
    session.wait_for_text("agent: tool said: finished");
    session.press_button(&request["buttons"][0]);
    session.send_and_expect_answer("say end");
    assert_eq!(std::fs::read_to_string(daemon.work_dir().join("made.txt")).unwrap(), "made\n");
    let lines = session.get_transcript("");
    assert_eq!(lines[1], "agent: Let me look.");
    assert!(
        lines.iter().any(|line| line.starts_with("tool: Bash") && line.ends_with("\nfinished")),
        "{lines:?}"
    );
}

#[test]
fn stale_yes_does_not_answer_newer_request() {
    let (daemon, client) = start_paired_daemon();
    let session = client.create_session();
    session.send_text("run touch made.txt");
    let request = session.wait_for_request();
    session.send_message(json!({"text": "yes", "age_ms": 600_000})).expect_success();
    session.wait_for_text("bridge: ");
    assert_eq!(session.wait_for_request(), request);
    session.send_text("no");
    session.wait_for_text("agent: tool said");
    assert!(!daemon.work_dir().join("made.txt").exists());
}

#[test]
fn question_accepts_free_text() {
    let (_daemon, client) = start_paired_daemon();
    let session = client.create_session();
    session.send_text("ask");
    assert_eq!(session.wait_for_request()["free_text"], true);
    session.send_text("Mauve");
    session.wait_for_text("agent: tool said");
    assert!(session.get_transcript("").last().unwrap().contains("Mauve"));
}

#[test]
fn turn_streams_and_stops_while_other_session_runs() {
    let daemon = Daemon::builder().config("agents.max_live = 2").start();
    let client = WebClient::paired(&daemon);
    let session = client.create_session();
    let mut events = client.open_socket("/api/events");
    events.send(json!({"watch": session.id}));
    session.send_text("slow 600");
    events.receive_until(|event| event["draft"]["nodes"].to_string().contains("tick tick")).unwrap();
    assert!(session.get_details("")["draft"]["nodes"].to_string().contains("tick tick"));

    assert_eq!(client.create_session().send_and_expect_answer("say meanwhile"), "meanwhile");
    session.send_text("/stop");
    events
        .receive_until(|event| *event == json!({"type": "changed", "session": session.id, "state": "idle"}))
        .unwrap();
    assert_eq!(session.get_details("")["draft"]["nodes"], json!([]));
    assert_eq!(session.send_and_expect_answer("say again"), "again");
}

#[test]
fn session_starts_in_selected_mode_and_invalid_input_is_rejected() {
    let (daemon, client) = start_paired_daemon();
    let project = client.get("/api/projects").expect_success()[0].take();
    assert!(project["agents"][0]["modes"].as_array().unwrap().contains(&json!("plan")));
    let task = json!({"project": "demo", "agent": project["agents"][0]["name"], "mode": "plan"});
    let session =
        client.open_session(client.post("/api/sessions", task).expect_success()["id"].as_str().unwrap());
    session.send_and_expect_answer("say planning");
    assert!(format!("{:?}", AgentLog::in_home(&daemon.home()).starts()).contains("\"plan\""));

    client.post("/api/sessions", json!({"project": "nowhere"})).assert_error(404, "nowhere");
    client.open_session("missing").send_message(json!({"text": "hello"})).assert_error(404, "");
    session.send_message(json!({"text": " "})).assert_error(400, "Write some text");
    session
        .send_message(json!({"text": "hello", "attachments": ["../x.user.y"]}))
        .assert_error(404, "no such file");
}

#[test]
fn owner_chat_session_continues_in_browser() {
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&telegram).start();
    telegram.private_chat(MEMBER).send_and_expect("say private", "private");
    telegram.private_chat(OWNER).send_and_expect("say begun in chat", "begun in chat");
    let client = WebClient::paired(&daemon);
    let sessions = collect_field(&client.get("/api/sessions").expect_success(), "id");
    assert_eq!(sessions.len(), 1, "a member's session is not listed");
    let session = client.open_session(sessions[0].as_str().unwrap());
    assert_eq!(session.get_transcript(""), ["user: say begun in chat", "agent: begun in chat"]);
    assert!(session.send_and_expect_answer("recall").contains("begun in chat"));
}

#[test]
fn attachments_transfer_to_and_from_agent() {
    let (daemon, client) = start_paired_daemon();
    let session = client.create_session();
    let attach = |name: &str, content: &[u8]| {
        client
            .send_request("POST", &format!("{}/attachments?name={name}", session.path), content)
            .expect_success()["id"]
            .take()
    };
    let image = include_bytes!("../../actors/web/assets/icon-192.png");
    let files = [attach("shot.PNG", image), attach("..%2F%E7%AC%94%E8%AE%B0.txt", b"notes")];
    let result =
        session.send_message(json!({"text": "images", "attachments": files, "wait": true})).expect_success();
    assert_eq!(result["answer"], "images: 1");
    assert!(AgentLog::in_home(&daemon.home()).prompts()[0].text.contains("笔记.txt"));

    daemon.write_work_file("report.html", "<script>1</script>");
    session.send_text("run tetherline send --message halfway --file report.html");
    session.press_button(&session.wait_for_request()["buttons"][0]).expect_success();
    let report = daemon.wait_until("the file", || session.get_details("")["attachments"].get(2).cloned());
    assert_eq!((&report["name"], &report["from"]), (&json!("report.html"), &json!("agent")));
    let download = client.get(&format!("{}/attachments/{}", session.path, report["id"].as_str().unwrap()));
    assert_eq!(
        (download.header("content-type"), &*download.text()),
        ("application/octet-stream", "<script>1</script>")
    );
    session.wait_for_text(": halfway");
}

#[test]
fn waiting_caller_receives_own_turn_answer() {
    let (daemon, client) = start_paired_daemon();
    let session = client.create_session();
    std::thread::scope(|scope| {
        let url = client.url.clone();
        let token = client.token.clone();
        let id = session.id.clone();
        let first = scope.spawn(move || {
            let mut client = WebClient::unpaired(&url);
            client.token = token;
            client
                .open_session(&id)
                .send_message(json!({"text": "hold gate\nsay one", "wait": true}))
                .expect_success()
        });
        daemon.wait_until("the first turn", || AgentLog::in_home(&daemon.home()).holds().pop());
        session.send_text("say two");
        daemon.write_work_file("gate", "");
        assert_eq!(first.join().unwrap()["answer"], "one");
    });
}

#[test]
fn cli_send_targets_selected_session() {
    let (daemon, client) = start_paired_daemon();
    let sessions = [client.create_session(), client.create_session()];
    sessions.iter().for_each(|session| drop(session.send_and_expect_answer("say begun")));
    daemon.write_work_file("report.txt", "text");
    daemon.expect_cli_success(&[
        "send",
        "--session",
        &sessions[0].id,
        "--file",
        "report.txt",
        "for the first",
    ]);
    sessions[0].wait_for_text("for the first");
    daemon.wait_until("the file", || sessions[0].get_details("")["attachments"].get(0).cloned());
}
