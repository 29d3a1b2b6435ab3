//! Limits on the web API's requests and responses.

use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::web::WebClient;

use crate::wire::{self, Side};
use crate::{HUGE_SIZE, MIB, assert_contains, create_sparse_file};

fn start_web_daemon() -> (Daemon, WebClient) {
    let daemon = Daemon::builder().start();
    let client = WebClient::paired(&daemon);
    (daemon, client)
}

pub fn get_port(client: &WebClient) -> u16 {
    client.url.rsplit(':').next().unwrap().parse().unwrap()
}

fn format_bearer_header(client: &WebClient) -> String {
    format!("Authorization: Bearer {}\r\n", client.token.as_ref().unwrap())
}

fn assert_healthy(client: &WebClient) {
    assert_eq!(client.create_session().send_and_expect_answer("say still serving"), "still serving");
    assert_eq!(client.get("/api/status").expect_success()["restarts"], json!([]));
}

/// Returns the length of the array `list` in `response`, and whether it is marked as truncated.
fn get_length_and_truncation(response: &Value, list: &str) -> (usize, bool) {
    (response[list].as_array().unwrap().len(), response["cut"] == true)
}

#[test]
fn request_size_and_attachment_count_are_limited() {
    let (_daemon, client) = start_web_daemon();
    let port = get_port(&client);
    let token = format_bearer_header(&client);
    for (size, line) in
        [(MIB + 1, "POST /api/sessions"), (HUGE_SIZE, "POST /api/sessions"), (HUGE_SIZE, "POST /pair")]
    {
        for body in [wire::write_sized_body, wire::write_chunked_body] {
            let response = wire::send_request(port, line, &token, |stream| body(stream, size));
            ["413", "1048576 bytes"].iter().for_each(|part| assert_contains(&response, part));
        }
    }
    for count in [21, 100_000] {
        client
            .create_session()
            .send_message(json!({"attachments": vec!["a"; count]}))
            .assert_error(400, "at most 20 files");
    }
    for (size, frame) in [(MIB + 1, HUGE_SIZE), (2 * MIB + 1, MIB), (HUGE_SIZE, HUGE_SIZE), (HUGE_SIZE, MIB)]
    {
        let socket = wire::open_socket(port, "/api/events", &token);
        assert_contains(
            &wire::write_and_read_to_end(&socket, |stream| {
                wire::write_message(stream, Side::Client, size, frame)
            }),
            "too large",
        );
    }
    assert_healthy(&client);
}

#[test]
fn oversized_upload_leaves_no_file() {
    let (daemon, client) = start_web_daemon();
    let line = "PUT /api/files/raw?project=demo&path=big";
    for size in [100 * MIB + 1, HUGE_SIZE] {
        let response =
            wire::send_request(get_port(&client), line, &format_bearer_header(&client), |stream| {
                wire::write_chunked_body(stream, size)
            });
        assert_contains(&response, "larger than 100 MiB");
    }
    assert_eq!(std::fs::read_dir(daemon.work_dir()).unwrap().count(), 0);
    assert_healthy(&client);
}

#[test]
fn upload_deletes_attachments_older_than_thirty_days() {
    let (daemon, client) = start_web_daemon();
    let session = client.create_session();
    let attach = |name: &str| {
        client
            .send_request("POST", &format!("{}/attachments?name={name}", session.path), b"text")
            .expect_success()
    };
    for days in [29, 31] {
        let id = attach(&days.to_string())["id"].take();
        let directory = std::fs::read_dir(daemon.data_dir().join("web")).unwrap().next().unwrap().unwrap();
        let file = std::fs::File::open(directory.path().join(id.as_str().unwrap())).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_hours(24 * days)).unwrap();
    }
    attach("new");
    let attachments = session.get_details("")["attachments"].take();
    assert_eq!(
        attachments.as_array().unwrap().iter().map(|attachment| &attachment["name"]).collect::<Vec<_>>(),
        ["29", "new"]
    );
}

#[test]
fn large_files_directories_and_diffs_are_truncated() {
    let (daemon, client) = start_web_daemon();
    let get = |route: &str, path: &str| {
        client.get(&format!("/api/{route}?project=demo&path={path}")).expect_success()
    };
    assert!(Command::new("git").args(["init", "-q"]).arg(daemon.work_dir()).status().unwrap().success());
    daemon.write_work_file("just.txt", "x".repeat(512 * 1024 + 1));
    daemon.write_work_file("far.rs", "a\n".repeat(MIB / 2));
    daemon.write_work_file("dense.rs", "1,".repeat(MIB));
    daemon.write_work_file("lines.txt", "\n".repeat(20_001));
    for name in ["just.txt", "far.rs", "dense.rs", "lines.txt"] {
        assert_eq!(get("files/view", name)["cut"], true);
    }
    let diff = get("changes/diff", "far.rs");
    assert_eq!(get_length_and_truncation(&diff, "lines"), (20_000, true));
    let diff = get("changes/diff", "dense.rs");
    assert!(diff["cut"] == true && diff["text"].as_str().unwrap().len() <= MIB);
    create_sparse_file(&daemon, "huge", 100_000 * MIB);
    assert_eq!(get("files/view", "huge")["kind"], "binary");
    (0..5001).for_each(|number| drop(daemon.write_work_file(&format!("many/{number}"), "")));
    assert_eq!(get_length_and_truncation(&get("files", "many"), "entries"), (5000, true));
    assert_eq!(get_length_and_truncation(&get("changes", ""), "files"), (1000, true));
    // Few of such names fit in what is read from git.
    std::fs::remove_dir_all(daemon.work_dir().join("many")).unwrap();
    let deep = format!("{}/", "d".repeat(250)).repeat(if cfg!(target_os = "linux") { 8 } else { 3 });
    (0..1001).for_each(|number| drop(daemon.write_work_file(&format!("{deep}{number}"), "")));
    assert!(get_length_and_truncation(&get("changes", ""), "files").1);
    assert_healthy(&client);
}

#[test]
fn transcript_is_paginated_and_deep_markdown_is_flattened() {
    let (daemon, client) = start_web_daemon();
    let session = client.create_session();
    session.send_and_expect_answer(&"bigline 1\n".repeat(510));
    for limit in [501, 1_000_000_000] {
        let page = session.get_details(&format!("limit={limit}"));
        assert_eq!((get_length_and_truncation(&page, "entries").0, &page["more"]), (500, &json!(true)));
    }
    for depth in [25, 20_000] {
        daemon.write_work_file("deep.md", "> ".repeat(depth) + "bottom");
        session.send_and_expect_answer("cat deep.md");
        let nodes = session.get_details("limit=1")["entries"][0]["nodes"].to_string();
        assert!(nodes.contains("bottom") && nodes.matches("blockquote").count() <= 24, "{nodes}");
    }
    daemon.write_work_file("dense.md", "- *a*\n".repeat(MIB / 2));
    session.send_and_expect_answer("cat dense.md");
    session.get_details("limit=3");
    daemon.write_work_file("wide.md", "w".repeat(300 << 10));
    let earlier = session.get_details("limit=1")["entries"][0]["id"].clone();
    (0..3).for_each(|_| _ = session.send_and_expect_answer("cat wide.md"));
    for (query, entries) in [("limit=500".to_owned(), 3), (format!("limit=500&after={earlier}"), 4)] {
        let page = session.get_details(&query);
        assert_eq!((get_length_and_truncation(&page, "entries").0, &page["more"]), (entries, &json!(true)));
    }
    assert_healthy(&client);
}

#[test]
fn search_query_and_results_are_limited() {
    let (daemon, client) = start_web_daemon();
    let search = |query: &str| client.get(&format!("/api/search?project=demo&q={query}"));
    for size in [201, 20_000] {
        search(&"x".repeat(size)).assert_error(400, "1 to 200 characters");
    }
    daemon.write_work_file("late.txt", " ".repeat(2 * MIB) + "needle");
    create_sparse_file(&daemon, "huge", 100_000 * MIB);
    assert_eq!(get_length_and_truncation(&search("needle").expect_success(), "files").0, 0);
    (0..300).for_each(|number| drop(daemon.write_work_file(&format!("{number}.txt"), "needle\n".repeat(50))));
    let found = search("needle").expect_success();
    assert_eq!(
        (
            get_length_and_truncation(&found, "files"),
            get_length_and_truncation(&found["files"][0], "lines").0
        ),
        ((100, true), 5)
    );
    assert_healthy(&client);
}

#[test]
fn terminal_count_and_scrollback_are_limited() {
    let add_numbered_project = |builder: tetherline_fixtures::DaemonBuilder, number| {
        builder
            .add_project(&format!("p{number}"))
            .agent_options(&format!("work_dir = '@ROOT@/work/{number}'"))
    };
    let mut daemon = (0..9).fold(Daemon::builder().env("SHELL", "/bin/sh"), add_numbered_project).build();
    (0..9).for_each(|number| drop(daemon.write_work_file(&format!("{number}/file"), "")));
    daemon.start();
    let client = WebClient::paired(&daemon);
    let open = |number| client.open_socket(&format!("/api/terminal?project=p{number}&rows=10&cols=40"));
    for number in 0..8 {
        let message = open(number).receive_until(|_| true).unwrap();
        assert_eq!(message["type"], "frame", "{message}");
    }
    assert_contains(&open(8).receive_until(|_| true).unwrap().to_string(), "8 terminals are open");

    let mut first = open(0);
    first.send(json!({"input": "seq -f 'line%g.' 10000; cat\r"}));
    first.receive_until(|frame| frame.to_string().contains("line10000.")).unwrap();
    first.send(json!({"scroll": 1_000_000}));
    first.receive_until(|frame| frame.to_string().contains("line7995.")).unwrap();
    assert_healthy(&client);
}

#[test]
fn device_count_is_limited_to_100() {
    let (daemon, client) = start_web_daemon();
    let invite = || client.post("/api/devices/invitation", json!({})).expect_success()["code"].take();
    let pair = || WebClient::unpaired(&client.url).post("/pair", json!({"code": invite(), "name": "phone"}));
    (1..100).for_each(|_| drop(pair().expect_success()));
    pair().assert_error(403, "100 devices are paired");
    assert_contains(&daemon.run_cli(&["devices", "add", "script"]).stderr, "100 devices are paired");
    assert_healthy(&client);
}
