//! Pairing, revocation, and responses to unauthorized clients.

use serde_json::json;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::simulator::reserve_port;
use tetherline_fixtures::web::{WebClient, create_pairing_link};

use crate::{collect_field, start_paired_daemon};

/// Read from the documentation, so that a route cannot be described there and left out here.
fn read_private_routes(session: &str) -> Vec<(String, String)> {
    let rows = include_str!("../../docs/api.md").lines().filter_map(|line| line.strip_prefix("| `"));
    let routes = rows.filter_map(|row| row.split_once('`')?.0.split_once(" /"));
    let private = routes.filter(|(_, path)| path.starts_with("api/") || *path == "metrics");
    let expand_path =
        |path: &str| format!("/{}?project=demo", path.replace("{id}", session).replace("{file}", "x"));
    private.map(|(method, path)| (method.to_owned(), expand_path(path))).collect()
}

#[test]
fn unpaired_or_revoked_device_is_rejected_on_every_route() {
    let (daemon, owner) = start_paired_daemon();
    let revoked = WebClient::paired(&daemon);
    let id = revoked.get("/api/devices").expect_success()["me"].take();
    owner.send_request("DELETE", &format!("/api/devices/{}", id.as_str().unwrap()), "").expect_success();
    let stranger = WebClient::unpaired(&owner.url);
    let unauthorized_clients = [stranger.with_header("authorization", "Bearer "), stranger, revoked];

    let routes = read_private_routes(&owner.create_session().id);
    assert!(routes.len() > 20, "{routes:?}");
    for (method, path) in &routes {
        for unauthorized_client in &unauthorized_clients {
            unauthorized_client.send_request(method, path, "").assert_error(401, "tetherline pair");
        }
        let response = owner.send_request(method, path, "");
        assert!(!response.text().contains("no such address"), "{method} {path} is documented but not served");
    }
    for path in ["/api/", "/api/unknown", "/%61pi/status", "//api/status", "/js/../api/status"] {
        unauthorized_clients[1].get(path).assert_error(401, "not paired");
    }
}

#[test]
fn device_pairing_requires_unused_owner_code() {
    let daemon = Daemon::builder().start();
    let link = create_pairing_link(&daemon);
    let (url, code) = link.split_once("/#pair=").unwrap();
    let pair = |code: &str| WebClient::unpaired(url).post("/pair", json!({"code": code}));

    for narrower in [&["pair", "--json", "--member"][..], &["pair", "--json", "--project", "demo"]] {
        let invitation: serde_json::Value =
            serde_json::from_str(&daemon.expect_cli_success(narrower)).unwrap();
        assert_eq!(invitation["link"], json!(null));
        pair(invitation["code"].as_str().unwrap()).assert_error(403, "");
    }
    pair("").assert_error(403, "");
    pair(&format!(" {} ", code.to_lowercase())).expect_success();
    pair(code).assert_error(403, "");
}

#[test]
fn device_survives_crash_and_token_is_not_stored() {
    let mut daemon =
        Daemon::builder().config(&format!("web.listen = '127.0.0.1:{}'", reserve_port())).start();
    let client = WebClient::paired(&daemon);
    daemon.restart();
    assert_eq!(
        collect_field(&client.get("/api/devices").expect_success()["devices"], "name"),
        ["Test phone"]
    );

    let grep = std::process::Command::new("grep").arg("-rlF").args(&client.token).arg(daemon.root()).output();
    assert_eq!(String::from_utf8(grep.unwrap().stdout).unwrap(), "");
}

#[test]
fn cli_adds_lists_and_immediately_revokes_devices() {
    let (daemon, phone) = start_paired_daemon();
    let token = daemon.expect_cli_success(&["devices", "add", "nightly script"]);
    let script =
        WebClient::unpaired(&phone.url).with_header("authorization", &format!("Bearer {}", token.trim()));
    let id = script.get("/api/devices").expect_success()["me"].as_str().unwrap().to_owned();
    let listed = daemon.expect_cli_success(&["devices"]);
    assert!([&id, "nightly script", "Test phone"].iter().all(|word| listed.contains(word)), "{listed}");

    let mut sockets =
        [script.open_socket("/api/events"), script.open_socket("/api/terminal?project=demo&rows=9&cols=40")];
    daemon.expect_cli_success(&["devices", "revoke", &id]);
    for socket in &mut sockets {
        assert_eq!(socket.receive_until(|_| false), None);
    }
    script.get("/api/status").assert_error(401, "not paired");
    phone.get("/api/status").expect_success();
    assert!(daemon.run_cli(&["devices", "revoke", &id]).stderr.contains("no device has the id"));
    assert!(daemon.expect_cli_success(&["audit"]).contains("revoke device"));
}

#[test]
fn revoking_device_invalidates_its_codes_messages_and_jobs() {
    let mut daemon =
        Daemon::builder().config(&format!("web.listen = '127.0.0.1:{}'", reserve_port())).start();
    let owner = WebClient::paired(&daemon);
    let revoked = WebClient::paired(&daemon);
    let session = revoked.create_session();
    let agent_log = AgentLog::in_home(&daemon.home());
    session.send_text("/timer addexec 1h touch scheduled");
    session.wait_for_text("touch scheduled");
    daemon.wait_until("the timer", || {
        daemon.expect_cli_success(&["timer", "list"]).contains("scheduled").then_some(())
    });
    session.send_text("hold gate");
    daemon.wait_until("the turn", || agent_log.holds().pop());
    session.send_text("say queued");
    let invitation = revoked.post("/api/devices/invitation", json!({})).expect_success();
    daemon.expect_cli_success(&[
        "devices",
        "revoke",
        revoked.get("/api/devices").expect_success()["me"].as_str().unwrap(),
    ]);

    WebClient::unpaired(&owner.url).post("/pair", json!({"code": invitation["code"]})).assert_error(403, "");
    daemon.restart();
    daemon.write_work_file("gate", "");
    let session = owner.open_session(&session.id);
    session.wait_for_text("You do not have access");
    daemon.advance_clock(std::time::Duration::from_secs(3700));
    daemon.wait_until("the pause", || {
        daemon.expect_cli_success(&["timer", "list"]).to_lowercase().contains("paused").then_some(())
    });
    assert!(
        agent_log.count_prompts_containing("say queued") == 0
            && !daemon.work_dir().join("scheduled").exists()
    );
    assert_eq!(session.send_and_expect_answer("say still mine"), "still mine");
}

#[test]
fn paired_device_can_invite_another() {
    let (_daemon, first) = start_paired_daemon();
    let invitation = first.post("/api/devices/invitation", json!({})).expect_success();
    assert!(invitation["qr"][0].as_str().unwrap().starts_with("1111111"));
    let second = WebClient::from_pairing_link(invitation["link"].as_str().unwrap());
    assert_eq!(collect_field(&second.get("/api/devices").expect_success()["devices"], "id").len(), 2);
}

#[test]
fn empty_token_is_rejected_and_reload_updates_token() {
    let port = reserve_port();
    let daemon = Daemon::builder().config(&format!("[web]\nlisten = '127.0.0.1:{port}'\ntoken = ''")).start();
    let stranger = WebClient::unpaired(&format!("http://127.0.0.1:{port}"));
    let client_with_token = |token: &str| stranger.with_header("authorization", &format!("Bearer {token}"));
    stranger.post("/api/sessions", json!({"project": "demo"})).assert_error(401, "not paired");
    client_with_token("").post("/api/sessions", json!({"project": "demo"})).assert_error(401, "not paired");

    let config = std::fs::read_to_string(daemon.config_path()).unwrap();
    let token = "0123456789abcdef".repeat(2);
    daemon.write_config(&config.replace("token = \"\"", &format!("token = '{token}'")));
    daemon.expect_cli_success(&["reload"]);
    client_with_token(&token).get("/api/status").expect_success();
    daemon.write_config(&config);
    daemon.expect_cli_success(&["reload"]);
    client_with_token(&token).get("/api/status").assert_error(401, "not paired");
}

#[test]
fn foreign_host_and_origin_are_rejected_despite_token() {
    let port = reserve_port();
    let config = format!("[web]\nlisten = '127.0.0.1:{port}'\npublic_url = 'https://Box.example/'");
    let daemon = Daemon::builder().config(&config).start();
    let link = create_pairing_link(&daemon).to_lowercase();
    let client = WebClient::from_pairing_link(
        &link.replace("https://box.example", &format!("http://127.0.0.1:{port}")),
    );

    for host in ["other.example", "box.example.other.example", "localhost.other.example:80"] {
        for path in ["/", "/api/status"] {
            client.with_header("host", host).get(path).assert_error(403, "public_url");
        }
    }
    for origin in ["https://other.example", "null", "http://127.0.0.1:1", "http://box.example"] {
        client.with_header("origin", origin).get("/api/status").assert_error(403, "own pages");
    }
    for (name, value) in [
        ("host", "box.example"),
        ("host", "localhost:1"),
        ("origin", "https://box.example"),
        ("origin", &client.url),
    ] {
        client.with_header(name, value).get("/api/status").expect_success();
    }
}

#[test]
fn pages_have_strict_csp_and_errors_are_localized() {
    let (_daemon, client) = start_paired_daemon();
    let stranger = WebClient::unpaired(&client.url);
    let page = stranger.get("/");
    let policy = page.header("content-security-policy");
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    assert_eq!(stranger.with_header("if-none-match", page.header("etag")).get("/").status, 304);
    assert_eq!(client.get("/api/status").header("cache-control"), "no-store");

    stranger
        .with_header("accept-language", "fr, zh-CN;q=0.9")
        .get("/api/status")
        .assert_error(401, "尚未配对");
    client.send_request("POST", "/api/sessions", "{").assert_error(400, "EOF");
    client.post("/api/sessions", json!({"project": "demo", "mdoe": "plan"})).assert_error(400, "mdoe");
}

#[test]
fn busy_port_disables_only_web_app_until_free() {
    let port = reserve_port();
    let mut daemon = Daemon::builder().config(&format!("web.listen = '127.0.0.1:{port}'")).build();
    let other = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
    daemon.start();
    assert!(daemon.wait_for_part("web", "down")["reason"].as_str().unwrap().contains("[web] listen"));
    assert!(daemon.expect_cli_success(&["ask", "say still here"]).contains("still here"));
    drop(other);
    daemon.wait_for_part("web", "up");

    let client = WebClient::paired(&daemon);
    daemon.panic_actors("web");
    daemon.wait_for_status("the restart", |status| status["restarts"][0]["actor"] == "web");
    client.get("/api/status").expect_success();
}

#[test]
fn missing_certificate_does_not_fall_back_to_http() {
    let port = reserve_port();
    let config =
        format!("[web]\nlisten = '127.0.0.1:{port}'\ntls_cert = '@ROOT@/c.pem'\ntls_key = '@ROOT@/k.pem'");
    let daemon = Daemon::builder().config(&config).start();
    assert!(daemon.wait_for_part("web", "down")["reason"].as_str().unwrap().contains("c.pem"));
    assert!(std::net::TcpStream::connect(("127.0.0.1", port)).is_err());
}

#[test]
fn printed_link_works_without_config_file() {
    let daemon = Daemon::builder().raw_config("").env("TETHERLINE_WEB_LISTEN", "127.0.0.1:0").start();
    daemon.wait_for_log("█ ▄▄▄▄▄ █");
    let printed = daemon.read_log();
    let client = WebClient::from_pairing_link(
        printed.split_whitespace().find(|word| word.contains("/#pair=")).unwrap(),
    );
    let task = client.post("/api/sessions", json!({"project": "work"})).expect_success();
    assert_eq!(
        client.open_session(task["id"].as_str().unwrap()).send_and_expect_answer("say hello"),
        "hello"
    );
}
