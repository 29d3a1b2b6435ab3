//! A shared location reaches the agent as a `geo:` URI with its labels.

use serde_json::json;
use tetherline_fixtures::platforms::feishu::Feishu;
use tetherline_fixtures::platforms::line::{self, Line};
use tetherline_fixtures::platforms::matrix::Matrix;
use tetherline_fixtures::platforms::qq::Qq;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::platforms::wecom::WeComApp;
use tetherline_fixtures::platforms::whatsapp::{self, WhatsApp};
use tetherline_fixtures::simulator::{Event, Message, OWNER, Simulator, WebhookSimulator};

use crate::conformance::Harness;

fn assert_location_reaches_agent<S: Simulator>(send_location: impl Fn(&S, &Event)) {
    let simulator = S::start();
    let harness = Harness::start(&simulator);
    send_location(&simulator, &simulator.private_chat(OWNER).draft_event("placeholder"));
    let prompt = harness.daemon.wait_until("a prompt", || harness.agent_log.prompts().pop());
    assert!(prompt.text.contains("geo:31.24,121.49 The Bund"), "{}", prompt.text);
}

#[test]
fn telegram() {
    assert_location_reaches_agent(|telegram: &Telegram, event| {
        let mut update = telegram.build_update(event);
        update["message"]["text"] = "".into();
        update["message"]["location"] = json!({"latitude": 31.24, "longitude": 121.49});
        update["message"]["venue"] = json!({"title": "The Bund", "address": "Shanghai"});
        telegram.push_update(update);
    });
}

#[test]
fn feishu() {
    assert_location_reaches_agent(|feishu: &Feishu, event| {
        let content = json!({"name": "The Bund", "latitude": "31.24", "longitude": "121.49"});
        feishu.deliver_content(event, "location", &content, Vec::new());
    });
}

#[test]
fn matrix() {
    assert_location_reaches_agent(|matrix: &Matrix, event| {
        let content = json!({"msgtype": "m.location", "body": "The Bund", "geo_uri": "geo:31.24,121.49"});
        matrix.push_event(event, "m.room.message", content);
    });
}

#[test]
fn qq() {
    assert_location_reaches_agent(|qq: &Qq, event| {
        let mut payload = qq.build_payload(event, &Message::default());
        payload["message"] =
            json!([{"type": "location", "data": {"lat": "31.24", "lon": "121.49", "title": "The Bund"}}]);
        qq.push_event(payload);
    });
}

#[test]
fn wecom_app() {
    assert_location_reaches_agent(|app: &WeComApp, event| {
        app.send_location(event, 31.24, 121.49, "The Bund")
    });
}

#[test]
fn whatsapp() {
    assert_location_reaches_agent(|simulator: &WhatsApp, event| {
        let message = json!({
            "id": "wamid.x", "from": event.user, "timestamp": (event.timestamp_ms / 1000).to_string(), "type": "location",
            "location": {"latitude": 31.24, "longitude": 121.49, "name": "The Bund"},
        });
        simulator
            .webhook_client()
            .enqueue([whatsapp::build_signed_request(whatsapp::NUMBER_ID, json!({"messages": [message]}))]);
    });
}

#[test]
fn line() {
    assert_location_reaches_agent(|simulator: &Line, event| {
        let mut body: serde_json::Value =
            serde_json::from_str(&simulator.build_requests(event)[0].body).unwrap();
        body["events"][0]["message"] = json!({"id": "1", "type": "location", "title": "The Bund", "latitude": 31.24, "longitude": 121.49});
        simulator.webhook_client().enqueue([line::build_signed_request(vec![body["events"][0].take()])]);
    });
}
