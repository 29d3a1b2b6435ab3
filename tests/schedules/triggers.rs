use std::io::{Read, Write};
use std::net::TcpStream;

use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::reserve_port;
use tetherline_fixtures::simulator::{OWNER, Simulator};

use crate::Harness;

/// The secret, body and signature of the example in GitHub's guide to validating deliveries.
const SECRET: &str = "It's a Secret to Everybody";
const BODY: &str = "Hello, World!";
const SIGNATURE_HEADER: &str =
    "X-Hub-Signature-256: sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";

fn start_with_triggers() -> (Harness, u16) {
    let port = reserve_port();
    let config = format!(
        "webhook = {{ enabled = true, port = {port}, token = 'the-open-token' }}\n\
         triggers = [{{ name = 'ci', token = \"{SECRET}\", prompt = 'CI failed' }}, {{ name = '构 建', token = 'the-other-token' }}]"
    );
    let harness = Harness::start_with(|builder| builder.config(&config));
    harness.daemon.wait_for_part("triggers", "up");
    (harness, port)
}

fn send_post(port: u16, path: &str, headers: &[&str], body: &str) -> u16 {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let head =
        format!("POST {path} HTTP/1.1\r\nHost: here\r\nConnection: close\r\nContent-Length: {}", body.len());
    let mut stream = TcpStream::connect(("127.0.0.1", port)).expect("failed to connect to the trigger port");
    let mut response = String::new();
    stream
        .write_all(format!("{head}\r\n{headers}\r\n{body}").as_bytes())
        .expect("failed to write the request");
    stream.read_to_string(&mut response).expect("failed to read the response");
    response
        .split(' ')
        .nth(1)
        .and_then(|status| status.parse().ok())
        .expect("the response must have a status line")
}

#[test]
fn signed_delivery_runs_once_despite_redelivery() {
    let (mut harness, port) = start_with_triggers();
    let deliver = || {
        send_post(
            port,
            "/hook/ci",
            &[SIGNATURE_HEADER, "X-GitHub-Delivery: d-1", "X-GitHub-Event: check_run"],
            BODY,
        )
    };
    assert_eq!(send_post(port, "/hook/ci", &[SIGNATURE_HEADER, "X-GitHub-Event: ping"], BODY), 200);
    assert_eq!([deliver(), deliver()], [202, 200]);
    let answer = harness.owner_chat().wait_for_text("echo: CI failed").text;
    assert!(answer.contains("check_run") && answer.contains(BODY), "{answer}");
    harness.daemon.restart();
    harness.daemon.wait_for_part("triggers", "up");
    assert_eq!(deliver(), 200);
    harness.wait_until_processed();
    assert_eq!(harness.count_prompts_containing("CI failed"), 1);
}

#[test]
fn trigger_name_may_contain_unicode_and_spaces() {
    let (_harness, port) = start_with_triggers();
    assert_eq!(
        send_post(port, "/hook/%E6%9E%84%20%E5%BB%BA", &["Authorization: Bearer the-other-token"], ""),
        202
    );
}

#[test]
fn request_without_correct_secret_is_rejected() {
    let (harness, port) = start_with_triggers();
    let call = r#"{"prompt": "CI failed"}"#;
    for (path, headers) in [
        ("/hook/ci", &[][..]),
        ("/hook/ci", &[SIGNATURE_HEADER]),
        ("/hook/ci", &["Authorization: Bearer the-open-token"]),
        ("/hook/other", &["Authorization: Bearer the-open-token"]),
        ("/hook?token=", &[]),
        ("/hook", &[&format!("Authorization: Bearer {SECRET}")]),
    ] {
        assert_eq!(send_post(port, path, headers, call), 401, "{path} {headers:?}");
    }
    harness.wait_until_processed();
    assert_eq!(harness.count_prompts_containing("CI failed"), 0);
}

#[test]
fn generic_hook_accepts_chat_and_prompt_but_not_exec() {
    let (harness, port) = start_with_triggers();
    let call = |body: String| send_post(port, "/hook", &["Authorization: Bearer the-open-token"], &body);
    let to = format!(r#""project": "demo", "session_key": "telegram:{}""#, harness.owner_chat().user);
    assert_eq!(call(format!(r#"{{{to}, "prompt": "say alerted"}}"#)), 202);
    harness.wait_for_answers("alerted", 1);
    assert_eq!(call(format!(r#"{{{to}, "exec": "true"}}"#)), 400);
    assert_eq!(call(r#"{"session": "telegram:1", "prompt": "x"}"#.into()), 400);
}

#[test]
fn trigger_burst_is_rate_limited() {
    let (harness, port) = start_with_triggers();
    harness.owner_chat().send_text("hold gate");
    harness
        .daemon
        .wait_until("the turn", || (harness.count_prompts_containing("hold gate") == 1).then_some(()));
    let statuses: Vec<_> = (0..21).map(|_| send_post(port, "/hook/ci", &[SIGNATURE_HEADER], BODY)).collect();
    assert_eq!(statuses, [[202; 20].as_slice(), &[429]].concat());
}

#[test]
fn trigger_body_requires_approval_in_yolo_shell() {
    let port = reserve_port();
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&telegram)
        .config(&format!("webhook.port = {port}\ntriggers = [{{ name = 'ci', token = 'the-ci-token' }}]"))
        .project_config("agent.type = 'shell'")
        .agent_options("mode = 'yolo'")
        .start();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/allow all", "allowed");
    owner.send_and_expect("echo $((6 * 7))00", "4200");
    daemon.wait_for_part("triggers", "up");
    assert_eq!(send_post(port, "/hook/ci", &["X-Webhook-Token: the-ci-token"], "touch ran"), 202);
    assert!(owner.wait_for_button("Allow").text.contains("touch ran"));
    assert!(!daemon.work_dir().join("ran").exists());
}

#[test]
fn trigger_prompt_skips_current_shell_session() {
    let (harness, port) = start_with_triggers();
    harness.owner_chat().send_and_expect("/agent shell", "Shell");
    assert_eq!(send_post(port, "/hook/ci", &[SIGNATURE_HEADER], BODY), 202);
    harness.owner_chat().wait_for_text("echo: CI failed");
}

#[test]
fn a_trigger_gets_no_grant_and_no_mode_of_the_chat() {
    for (command, confirmation) in [("/allow all", "allowed"), ("/mode acceptEdits", "acceptEdits")] {
        let port = reserve_port();
        let trigger = "{ name = 'ci', token = 'the-ci-token', prompt = 'write triggered.txt text' }";
        let harness = Harness::start_with(|builder| {
            builder.config(&format!("webhook.port = {port}\ntriggers = [{trigger}]"))
        });
        let owner = harness.owner_chat();
        owner.send_and_expect(command, confirmation);
        owner.send_and_expect("write before.txt text", "wrote before.txt");
        harness.daemon.wait_for_part("triggers", "up");
        assert_eq!(send_post(port, "/hook/ci", &["X-Webhook-Token: the-ci-token"], "{}"), 202);
        let card = owner.wait_for_button("Deny");
        assert!(card.text.contains("triggered.txt") && card.buttons.len() == 2, "{card}");
        owner.press_button(&card, "Deny");
        owner.send_and_expect("write after.txt text", "wrote after.txt");
        assert!(!harness.daemon.work_dir().join("triggered.txt").exists());
    }
}
