//! A request whose buttons the platform rejects must still be delivered, or its agent waits for an hour.

use tetherline_fixtures::platforms::discord::Discord;
use tetherline_fixtures::platforms::googlechat::GoogleChat;
use tetherline_fixtures::platforms::line::Line;
use tetherline_fixtures::platforms::slack::Slack;
use tetherline_fixtures::platforms::teams::Teams;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::platforms::whatsapp::WhatsApp;
use tetherline_fixtures::simulator::{Fault, Simulator};

use crate::conformance::Harness;

fn assert_request_falls_back_to_numbers(simulator: &dyn Simulator) {
    let harness = Harness::start(simulator);
    let client = harness.new_private_chat();
    client.inject_fault(Fault::Buttons);
    let request = harness.trigger_permission_request(&client, "by-number");
    assert!(request.buttons.is_empty(), "{request}");
    client.send_text("1");
    harness.advance_clock_until(|| client.count_messages_containing("tool said") > 0);
    assert!(harness.daemon.work_dir().join("by-number").exists());
}

#[test]
fn telegram() {
    assert_request_falls_back_to_numbers(&Telegram::start());
}

#[test]
fn slack() {
    assert_request_falls_back_to_numbers(&Slack::start());
}

#[test]
fn discord() {
    assert_request_falls_back_to_numbers(&Discord::start());
}

#[test]
fn line() {
    assert_request_falls_back_to_numbers(&Line::start());
}

#[test]
fn whatsapp() {
    assert_request_falls_back_to_numbers(&WhatsApp::start());
}

#[test]
fn teams() {
    assert_request_falls_back_to_numbers(&Teams::start());
}

#[test]
fn googlechat() {
    assert_request_falls_back_to_numbers(&GoogleChat::start());
}
