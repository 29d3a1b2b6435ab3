use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::qq::Qq;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::platforms::weixin::{TOKEN, WeChat};
use tetherline_fixtures::simulator::{OWNER, STRANGER, Simulator};

use crate::conformance::Harness;

conformance!(
    WeChat,
    without: [groups, threads, inbound_requests, token_expiry, format_rejection, idempotent_send]
);

fn wait_until_deferred(daemon: &Daemon) {
    daemon.wait_for_status("a message that waits for the person", |status| {
        let is_deferred =
            |entry: &Value| entry["failed"] == false && entry["reason"].to_string().contains("next message");
        status["outbox"].as_array().unwrap().iter().any(is_deferred)
    });
}

#[test]
fn tool_calls_do_not_consume_send_quota() {
    let wechat = WeChat::start();
    let daemon = Daemon::with_platform(&wechat).start();
    daemon.write_work_file("step", "");
    let owner = wechat.private_chat(OWNER);
    owner.send_and_expect(&format!("{}run true\nsay all-done", "hold step\n".repeat(100)), "Deny");
    owner.wait_for_activity_indicator();
    assert_eq!(owner.messages().len(), 1, "{:?}", owner.texts());
    owner.send_and_expect("1", "all-done");
    assert_eq!(wechat.state().get_counter(&format!("refused {}", owner.user)), 0);
    wechat.state().wait_for_counter(&format!("typing ended {}", owner.user), 1);
}

#[test]
fn burst_limit_option_does_not_drop_replies() {
    let wechat = WeChat::start();
    let _daemon =
        Daemon::with_platform(&wechat).platform_options("burst_limit = 4\nburst_window_secs = 86400").start();
    for number in 1..=12 {
        wechat
            .private_chat(OWNER)
            .send_and_expect(&format!("say reply-{number}"), &format!("reply-{number}"));
    }
}

#[test]
fn deferred_messages_are_listed_in_status_and_survive_crash() {
    let wechat = WeChat::start();
    let mut daemon = Daemon::with_platform(&wechat).project_config("reply_footer = false").start();
    wechat.set_sends_per_message(1);
    let owner = wechat.private_chat(OWNER);
    owner.send_and_expect("say first", "first");
    for text in ["second", "third"] {
        daemon.expect_cli_success(&["send", "--message", text]);
    }
    wait_until_deferred(&daemon);
    daemon.restart();

    wechat.set_sends_per_message(10);
    owner.send_and_expect("say fourth", "fourth");
    assert_eq!(owner.texts(), ["first", "second", "third", "fourth"]);
}

#[test]
fn message_after_window_expiry_is_sent_with_next_context_token() {
    let wechat = WeChat::start();
    let harness = Harness::start(&wechat);
    let owner = wechat.private_chat(OWNER);
    owner.send_and_expect("say yesterday", "yesterday");
    // The new poll after the jump has the outbox try again, which must not cross the next message.
    wechat.state().wait_for_connection();
    wechat.state().blackhole_connections();
    harness.daemon.advance_clock(Duration::from_secs(25 * 3600));
    harness.wait_until_connected();
    harness.daemon.expect_cli_success(&["send", "--message", "overnight"]);
    wait_until_deferred(&harness.daemon);
    harness.wait_until_processed(&owner);
    assert_eq!(owner.count_messages_containing("overnight"), 1);
}

#[test]
fn repeatedly_rejected_text_is_sent_as_file() {
    let wechat = WeChat::start();
    let harness = Harness::start(&wechat);
    let owner = wechat.private_chat(OWNER);
    wechat.reject_prefix("unwelcome");
    owner.send_text("say unwelcome");
    wait_until_deferred(&harness.daemon);
    harness.wait_until_processed(&owner);
    let file = owner.messages().into_iter().find_map(|message| message.file).unwrap();
    assert!(String::from_utf8_lossy(&file.bytes).contains("unwelcome"));
}

#[test]
fn persistently_rejected_file_stops_blocking_chat() {
    let wechat = WeChat::start();
    let harness = Harness::start(&wechat);
    let owner = wechat.private_chat(OWNER);
    harness.wait_until_processed(&owner);
    wechat.reject_prefix("unwelcome");
    harness.daemon.expect_cli_success(&[
        "send",
        "--file",
        harness.daemon.write_work_file("unwelcome.txt", "words").to_str().unwrap(),
    ]);
    wait_until_deferred(&harness.daemon);
    owner.send_text("say behind");
    wechat.state().wait_for_counter(&format!("refused {}", owner.user), 2);
    assert_eq!(owner.count_messages_containing("behind"), 0);
    // Each try is over before the next begins, so the second has been handled before the third.
    owner.send_text("/whoami");
    wechat.state().wait_for_counter(&format!("refused {}", owner.user), 3);
    harness.daemon.advance_clock(Duration::from_secs(3 * 3600));
    harness.wait_until_connected();
    owner.send_and_expect("say later", "later");
    owner.wait_for_text("WeChat refuses it");
    assert_eq!(owner.count_messages_containing("behind"), 1);
}

#[test]
fn notices_can_be_turned_off() {
    let wechat = WeChat::start();
    let telegram = Telegram::start();
    let qq = Qq::start();
    let _daemon = Daemon::with_platform(&wechat)
        .platform_options("notices = false")
        .with_platform(&telegram)
        .with_platform(&qq)
        .start();
    let owner = wechat.private_chat(OWNER);
    let other_chat = telegram.private_chat(OWNER);
    other_chat.send_and_expect("/whoami", "owner");
    owner.send_and_expect("/whoami", "owner");
    qq.set_logged_out(true);
    other_chat.wait_for_text("logged out");
    owner.send_and_expect("say after", "after");
    assert_eq!(owner.count_messages_containing("logged out"), 0);
}

#[test]
fn projects_share_poller_and_cursor_survives_crash() {
    let wechat = WeChat::start();
    let mut daemon = Daemon::with_platform(&wechat)
        .add_project("second")
        .with_platform(&wechat)
        .platform_options("account_id = 'other'")
        .start();
    wechat.private_chat(OWNER).send_and_expect("/whoami", "owner");
    daemon.restart();
    wechat.state().wait_for_connection();
    let polls =
        wechat.requests().into_iter().filter_map(|request| request["json"].get("get_updates_buf").cloned());
    let mut cursors: Vec<_> = polls.collect();
    assert_eq!(cursors.remove(0), "");
    assert!(cursors.iter().all(|cursor| cursor == "cursor=1"), "{cursors:?}");
}

#[test]
fn expired_login_is_reported_on_other_platform_and_relogin_recovers() {
    let wechat = WeChat::start();
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&wechat).with_platform(&telegram).start();
    let owner = wechat.private_chat(OWNER);
    let other_chat = telegram.private_chat(OWNER);
    other_chat.send_and_expect("/whoami", "owner");
    owner.send_text("hold slow\nsay outlasted");
    owner.wait_for_activity_indicator();

    wechat.expire_login();
    other_chat.wait_for_text("tetherline wechat login --replace");
    assert!(daemon.wait_for_part("weixin", "down")["reason"].to_string().contains("expired"));
    let status = daemon.run_cli(&["wechat", "status"]);
    assert!(status.code == Some(1) && status.stdout.contains("expired"), "{status:?}");
    daemon.write_work_file("slow", "");
    daemon.wait_for_status("the answer to wait", |status| status["outbox"][0]["reason"].is_string());

    assert!(daemon.run_cli(&["wechat", "login"]).stderr.contains("--replace"));
    daemon.expect_cli_success(&["wechat", "login", "--replace"]);
    owner.wait_for_text("outlasted");
    assert_eq!(other_chat.count_messages_containing("expired"), 1);
}

#[test]
fn user_who_scans_qr_code_is_owner_until_logout() {
    let wechat = WeChat::start();
    let builder = Daemon::with_platform(&wechat)
        .platform_options("token = ''\nallow_from = ''")
        .project_config("admin_from = ''");
    let mut daemon = builder.build();
    daemon.start_without_waiting_for_platforms();
    assert!(daemon.wait_for_part("weixin", "down")["reason"].to_string().contains("tetherline wechat login"));

    wechat.script_login(&["expired", "need_verifycode"]);
    let mut login = daemon.build_command(&["wechat", "login"]);
    let mut login = login.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    login.stdin.take().unwrap().write_all("1234\n４７１１\r\n".as_bytes()).unwrap();
    let printed = String::from_utf8(login.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(printed.matches("https://weixin.invalid/q/").count(), 2, "{printed}");
    assert!(["█", "not the number", "Signed in"].iter().all(|word| printed.contains(word)), "{printed}");
    let file = daemon.data_dir().join("wechat/default.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let owner = wechat.private_chat(OWNER);
    owner.send_and_expect("/whoami", "owner");
    wechat.private_chat(STRANGER).send_and_expect("say trespass", "/pair");
    assert_eq!(
        daemon.expect_cli_success(&["wechat", "status"]),
        format!("weixin:default: signed in by {}; connected\n", owner.user)
    );
    assert!(!format!("{printed}{}", daemon.read_log()).contains("scanned-token"));

    assert_eq!(daemon.expect_cli_success(&["wechat", "logout"]), "Signed out.\n");
    daemon.wait_for_part("weixin", "down");
    assert!(!file.exists());
}

#[test]
#[ignore = "needs the shared folder"]
fn shared_request_vectors_match_tencent_client() {
    let shared = std::env::var("TETHERLINE_SHARED").expect("set TETHERLINE_SHARED");
    let vectors = std::fs::read_to_string(format!("{shared}/vectors/weixin/requests.json")).unwrap();
    // The renderer sets a file's name as code, so that it does not become a link.
    let vectors = vectors.replace("main.rs", "`main.rs`");
    let vectors: Value = serde_json::from_str(&vectors.replace("made-up-VNy5HVqVGenv", TOKEN)).unwrap();
    let wechat = WeChat::start();
    let daemon = Daemon::with_platform(&wechat).project_config("reply_footer = false").start();
    let owner = wechat.private_chat(OWNER);
    let text = "请修复 main.rs 里的错误 🦀";
    owner.send_text(&format!("hold typing\nsay {text}"));
    owner.wait_for_activity_indicator();
    daemon.write_work_file("typing", "");
    owner.wait_for_text(text);
    for (flag, name) in [("--image", "a.png"), ("--file", "a.mp4"), ("--file", "报告.txt")] {
        daemon.expect_cli_success(&["send", flag, daemon.write_work_file(name, text).to_str().unwrap()]);
    }
    owner.wait_for_file("报告.txt");
    daemon.expect_cli_success(&["wechat", "login", "--replace"]);

    let actual_requests: Vec<_> = wechat.requests().iter().map(normalize_request).collect();
    for case in vectors["cases"].as_array().unwrap() {
        for expected_request in case["requests"].as_array().unwrap().iter().map(normalize_request) {
            assert!(
                actual_requests.contains(&expected_request),
                "{expected_request}\nis not among\n{:#}",
                json!(actual_requests)
            );
        }
    }
}

/// A request without HTTP's own headers, and with only the type and not the value of what varies.
fn normalize_request(request: &Value) -> Value {
    fn clear_variable_fields(value: &mut Value) {
        const VARIABLE_FIELDS: &str = "x-wechat-uin bot_agent client_id context_token to_user_id ilink_user_id \
            filekey aeskey aes_key encrypt_query_param";
        match value {
            Value::Array(items) => items.iter_mut().for_each(clear_variable_fields),
            Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| match value {
                Value::String(text) if VARIABLE_FIELDS.split(' ').any(|field| field == name) => text.clear(),
                value => clear_variable_fields(value),
            }),
            _ => {}
        }
    }
    let mut headers = request["headers"].as_object().unwrap().clone();
    headers.retain(|name, _| {
        !["host", "date", "user-agent", "content-length", "accept-encoding"].contains(&&**name)
    });
    let target = request["target"].as_str().unwrap();
    let keys: Vec<_> = target.split(['?', '&']).map(|pair| pair.split('=').next()).collect();
    let mut normalized = json!([request["method"], keys, headers, request["json"]]);
    clear_variable_fields(&mut normalized);
    normalized
}
