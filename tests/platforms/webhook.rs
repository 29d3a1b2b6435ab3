//! The webhook server, as several platforms use it at once.

use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::line::Line;
use tetherline_fixtures::platforms::whatsapp::WhatsApp;
use tetherline_fixtures::simulator::{OWNER, Simulator, WebhookRequest, WebhookSimulator};

use crate::conformance::Harness;

#[test]
fn platforms_share_port_and_routes_follow_reload() {
    let line = Line::start();
    let whatsapp = WhatsApp::start();
    let port = line.options()["port"].to_string();
    let own_port = whatsapp.options()["port"].to_string();
    let on_lines_port = format!("port = {port}\ncallback_path = '/callback/whatsapp'");
    let daemon =
        Daemon::with_platform(&line).with_platform(&whatsapp).platform_options(&on_lines_port).start();
    let shared = line.webhook_client().with_subpath("whatsapp");
    assert_eq!(
        shared.send_each(&whatsapp.build_requests(&whatsapp.private_chat(OWNER).draft_event("say shared"))),
        [200]
    );
    whatsapp.private_chat(OWNER).wait_for_text("shared");
    line.private_chat(OWNER).send_and_expect("say beside", "beside");

    let config = std::fs::read_to_string(daemon.config_path()).unwrap();
    daemon.write_config(&config.replace("/callback/whatsapp", "/callback"));
    daemon.expect_cli_success(&["reload"]);
    let part = daemon.wait_for_part("whatsapp", "retrying");
    assert!(part["reason"].to_string().contains("already listens on"), "{part}");
    line.private_chat(OWNER).send_and_expect("say undisturbed", "undisturbed");

    let (for_line, for_whatsapp) = config.rsplit_once(&format!("port = {port}")).unwrap();
    daemon.write_config(
        &format!("{for_line}port = {own_port}{for_whatsapp}").replace("/callback/whatsapp", "/whatsapp"),
    );
    daemon.expect_cli_success(&["reload"]);
    whatsapp.private_chat(OWNER).send_and_expect("say moved", "moved");

    daemon.write_config(&config.replace(&format!("port = {port}"), &format!("port = {own_port}")));
    daemon.expect_cli_success(&["reload"]);
    daemon.wait_until("the port to close", || {
        (line.webhook_client().send_once(&WebhookRequest::default()).0 == 0).then_some(())
    });
}

#[test]
fn acknowledged_event_survives_crash_and_replay_is_deduplicated() {
    let line = Line::start();
    let mut harness = Harness::start(&line);
    let client = harness.new_private_chat();
    client.send_text("hold first\nsay first-done");
    harness.daemon.wait_until("the turn to start", || harness.agent_log.holds().pop());
    let requests = line.build_requests(&client.draft_event("say acknowledged"));
    assert_eq!(line.webhook_client().send_each(&requests), [200]);
    harness.daemon.restart();
    harness.daemon.write_work_file("first", "");
    client.wait_for_message("the answer", |message| message.text.starts_with("acknowledged"));
    assert_eq!(line.webhook_client().send_each(&requests), [200]);
    harness.assert_ran_and_answered_once(&client, "acknowledged");
}
