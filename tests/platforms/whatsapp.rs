use std::time::Duration;

use serde_json::json;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::line::Line;
use tetherline_fixtures::platforms::whatsapp::{self, VERIFY_TOKEN, WhatsApp};
use tetherline_fixtures::simulator::{
    Fault, File, MEMBER, OWNER, Simulator, WebhookRequest, WebhookSimulator,
};

use crate::conformance::Harness;

conformance!(
    WhatsApp,
    without: [groups, threads, persistent_connection, token_expiry, format_rejection, idempotent_send]
);

#[test]
fn webhook_verification_succeeds_and_other_numbers_are_ignored() {
    let whatsapp = WhatsApp::start();
    let harness = Harness::start(&whatsapp);
    let owner = whatsapp.private_chat(OWNER);
    let challenge =
        WebhookRequest::get(format!("hub.mode=subscribe&hub.verify_token={VERIFY_TOKEN}&hub.challenge=1158"));
    assert_eq!(whatsapp.webhook_client().send_once(&challenge), (200, "1158".into()));

    let timestamp = (whatsapp.state().now_ms() / 1000).to_string();
    let message = json!({"id": "wamid.x", "from": owner.user, "timestamp": timestamp, "type": "text", "text": {"body": "say astray"}});
    assert_eq!(
        whatsapp
            .webhook_client()
            .send_once(&whatsapp::build_signed_request("42", json!({"messages": [message]})))
            .0,
        200
    );
    harness.wait_until_processed(&owner);
    assert_eq!(harness.agent_log.count_prompts_containing("astray"), 0);
    // This user hides their number.
    whatsapp.private_chat(MEMBER).send_and_expect("say by-user-id", "by-user-id");
}

#[test]
fn forward_is_quoted_and_not_run_as_command() {
    let whatsapp = WhatsApp::start();
    let harness = Harness::start(&whatsapp);
    let owner = whatsapp.private_chat(OWNER);
    let timestamp = (whatsapp.state().now_ms() / 1000).to_string();
    let message = json!({"id": "wamid.x", "from": owner.user, "timestamp": timestamp, "type": "text", "text": {"body": "!touch it"}, "context": {"forwarded": true}});
    let number = whatsapp.options()["phone_number_id"].as_str().unwrap().to_owned();
    whatsapp
        .webhook_client()
        .send_once(&whatsapp::build_signed_request(&number, json!({"messages": [message]})));
    harness.daemon.wait_until("the prompt", || {
        (harness.agent_log.count_prompts_containing("> !touch it") == 1).then_some(())
    });
}

#[test]
fn message_outside_24_hour_window_is_deferred_until_user_writes() {
    let whatsapp = WhatsApp::start();
    let mut harness = Harness::start(&whatsapp);
    let owner = whatsapp.private_chat(OWNER);
    harness.wait_until_processed(&owner);
    harness.daemon.advance_clock(Duration::from_secs(25 * 3600));
    harness.daemon.restart();
    harness.daemon.expect_cli_success(&["send", "--open-id", &owner.user, "--message", "kept for later"]);
    harness.daemon.wait_for_status("the reason", |status| status["outbox"].to_string().contains("24 hours"));
    owner.send_and_expect("say back", "kept for later");
    owner.wait_for_text("back");
    assert_eq!(whatsapp.state().get_counter("undelivered"), 0);
}

#[test]
fn long_request_is_sent_in_full_before_buttons() {
    let whatsapp = WhatsApp::start();
    let harness = Harness::start(&whatsapp);
    let owner = whatsapp.private_chat(OWNER);
    let command = format!("echo {}end", "long ".repeat(220));
    owner.send_and_expect(&format!("run {command}"), &command);
    owner.press_button(&owner.wait_for_button("Allow"), "Allow");
    owner.wait_for_text("tool said");
    harness.assert_no_violations_or_leaks();
}

#[test]
fn long_request_with_rejected_buttons_is_sent_once() {
    let whatsapp = WhatsApp::start();
    let harness = Harness::start(&whatsapp);
    let owner = whatsapp.private_chat(OWNER);
    owner.inject_fault(Fault::Buttons);
    let command = format!("true {}end", "long ".repeat(220));
    owner.send_and_expect(&format!("run {command}"), "Deny");
    harness.wait_until_delivered();
    assert_eq!(owner.count_messages_containing(&command), 1);
    owner.send_text("1");
    harness.advance_clock_until(|| owner.count_messages_containing("tool said") > 0);
}

#[test]
fn asynchronous_delivery_failure_is_reported_to_owner() {
    let whatsapp = WhatsApp::start();
    let line = Line::start();
    let _daemon = Daemon::with_platform(&whatsapp).with_platform(&line).start();
    line.private_chat(OWNER).send_and_expect("/whoami", "owner");
    whatsapp.rest.lock_api().report_delivery_failure(
        "wamid.1",
        "15550000007",
        131026,
        "Message undeliverable",
    );
    line.private_chat(OWNER).wait_for_text("a message to 15550000007 was not delivered");
}

#[test]
fn token_is_not_sent_to_foreign_media_host() {
    let whatsapp = WhatsApp::start();
    let foreign = WhatsApp::start();
    let _daemon = Daemon::with_platform(&whatsapp).start();
    let owner = whatsapp.private_chat(OWNER);
    whatsapp.rest.lock_api().media_origin = Some(format!("{}/foreign", foreign.server.url));
    owner.send_file(File::image("a.png"), "images");
    owner.wait_for_text("neither a host of the platform");
    // Any call with the token would be noted there, as one to an unknown path.
    assert_eq!(foreign.state().violations(), [""; 0]);
}

#[test]
fn upload_rejected_by_gateway_does_not_block_chat() {
    let whatsapp = WhatsApp::start();
    let harness = Harness::start(&whatsapp);
    let owner = whatsapp.private_chat(OWNER);
    whatsapp.rest.lock_api().gateway_rejects_uploads = true;
    harness.wait_until_processed(&owner);
    let path = harness.daemon.write_work_file("notes.txt", "words");
    harness.daemon.expect_cli_success(&["send", "--open-id", &owner.user, "--file", path.to_str().unwrap()]);
    owner.wait_for_text("larger than WhatsApp takes");
}

#[test]
fn answer_is_deferred_on_permission_and_maintenance_errors() {
    let whatsapp = WhatsApp::start();
    let harness = Harness::start(&whatsapp);
    let owner = whatsapp.private_chat(OWNER);
    for (status, code) in [(403, 131005), (400, 3), (400, 2494100)] {
        whatsapp.rest.lock_api().send_error = Some((status, code));
        owner.send_text(&format!("say kept-{code}"));
        let reason = format!("WhatsApp error {code})");
        harness.daemon.wait_for_status("the reason", |status| status["outbox"].to_string().contains(&reason));
        whatsapp.rest.lock_api().send_error = None;
        harness.advance_clock_until(|| owner.count_messages_containing(&format!("kept-{code}")) > 0);
    }
}

#[test]
fn message_deletion_event_is_ignored() {
    let whatsapp = WhatsApp::start();
    let harness = Harness::start(&whatsapp);
    let owner = whatsapp.private_chat(OWNER);
    let timestamp = (whatsapp.state().now_ms() / 1000).to_string();
    let revoke = json!({"original_message_id": "wamid.w"});
    let message = json!({"id": "wamid.x", "from": owner.user, "timestamp": timestamp, "type": "revoke", "revoke": revoke});
    let callback = whatsapp::build_signed_request(whatsapp::NUMBER_ID, json!({"messages": [message]}));
    assert_eq!(whatsapp.webhook_client().send_once(&callback).0, 200);
    harness.wait_until_processed(&owner);
    assert_eq!(owner.count_messages_containing("cannot read"), 0);
}
