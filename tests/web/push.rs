//! Web Push, against a push service on loopback that reads what it gets as a browser would.

use serde_json::json;
use tetherline_fixtures::push::PushService;

use crate::start_paired_daemon;

#[test]
fn device_not_watching_session_gets_request_and_completion_notifications() {
    let (_daemon, client) = start_paired_daemon();
    let service = PushService::start(client.get("/api/push").expect_success()["key"].as_str().unwrap());
    client.send_request("PUT", "/api/push", service.subscription().to_string()).expect_success();

    let watched = client.create_session();
    let mut events = client.open_socket("/api/events");
    events.send(json!({"watch": watched.id}));
    watched.send_and_expect_answer("say seen on the screen");

    let session = client.create_session();
    session.send_text("run echo 好");
    let request_notification = service.wait_for_notification(1);
    assert_eq!(
        (&request_notification["title"], &request_notification["session"]),
        (&json!("Needs you · run echo 好"), &json!(session.id))
    );
    assert!(request_notification["body"].as_str().unwrap().contains("echo 好"));

    service.fail_next_request(503);
    session.press_button(&session.wait_for_request()["buttons"][0]).expect_success();
    assert_eq!(
        service.wait_for_notification(2),
        json!({"title": "Done · run echo 好", "body": "tool said: 好", "session": session.id})
    );
}

#[test]
fn invalid_subscription_is_rejected_and_gone_subscription_is_removed() {
    let (daemon, client) = start_paired_daemon();
    let service = PushService::start(client.get("/api/push").expect_success()["key"].as_str().unwrap());
    for (pointer, value) in
        [("/endpoint", "http://push.invalid/x"), ("/keys/p256dh", "AAAA"), ("/keys/auth", "AAAA")]
    {
        let mut subscription = service.subscription();
        *subscription.pointer_mut(pointer).unwrap() = json!(value);
        client
            .send_request("PUT", "/api/push", subscription.to_string())
            .assert_error(400, "Web Push subscription");
    }
    let session = client.create_session();
    let subscribe = || {
        client.with_header("accept-language", "zh").send_request(
            "PUT",
            "/api/push",
            service.subscription().to_string(),
        )
    };
    subscribe().expect_success();
    service.fail_next_request(410);
    session.send_and_expect_answer("say gone");
    daemon.wait_for_log("no longer takes notifications");
    session.send_and_expect_answer("say unheard");
    subscribe().expect_success();
    session.send_and_expect_answer("say back");
    let notification = service.wait_for_notification(1);
    assert_eq!(
        (&notification["title"], &notification["body"]),
        (&json!("已完成 · say gone"), &json!("back"))
    );
}
