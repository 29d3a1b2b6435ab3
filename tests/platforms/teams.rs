use std::time::Duration;

use serde_json::json;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::teams::Teams;
use tetherline_fixtures::simulator::{OWNER, STRANGER, Simulator, WebhookSimulator};

use crate::conformance::Harness;

conformance!(Teams, without: [persistent_connection, idempotent_send]);

#[test]
fn rotated_key_is_fetched_and_key_refresh_is_rate_limited() {
    let teams = Teams::start();
    let harness = Harness::start(&teams);
    let owner = teams.private_chat(OWNER);
    teams.rest.lock_api().key_id = "second-key";
    harness.wait_until_processed(&owner);
    assert_eq!(teams.state().get_counter("keys"), 2);
    let statuses: Vec<_> =
        (0..3).flat_map(|_| teams.send_forgeries(&owner.draft_event("say forged"))).collect();
    assert!(statuses.iter().all(|&status| status == 401), "{statuses:?}");
    assert!(teams.state().get_counter("keys") <= 3);
}

#[test]
fn replayed_callback_is_rejected_after_token_expiry() {
    let teams = Teams::start();
    let daemon = Daemon::with_platform(&teams).start();
    let recorded = teams.build_requests(&teams.private_chat(OWNER).draft_event("/whoami"));
    assert_eq!(teams.webhook_client().send_each(&recorded), [200]);
    daemon.advance_clock(Duration::from_secs(2 * 3600));
    assert_eq!(teams.webhook_client().send_each(&recorded), [401]);
}

#[test]
fn button_press_is_answered_inline_and_buttons_are_removed() {
    let teams = Teams::start();
    let _daemon = Daemon::with_platform(&teams).start();
    let owner = teams.group_chat(1, OWNER);
    owner.send_text("run echo *a* <b>");
    let request_message = owner.wait_for_button("Allow");
    assert!(request_message.source.contains("echo *a* <b>"), "{request_message}");
    owner.as_user(STRANGER).press_button(&request_message, "Allow");
    owner.press_button(&request_message, "Deny");
    owner.wait_for_message("the card to close", |message| {
        message.id == request_message.id && message.buttons.is_empty()
    });
    teams.state().wait_for_counter("callbacks", 3);
    let responses = teams.webhook_client().response_bodies();
    assert!(responses[1].contains("\"statusCode\":200") && !responses[1].contains('✓'), "{responses:?}");
    assert!(responses[2].contains('✓'), "{responses:?}");
}

#[test]
fn wrong_secret_is_reported_in_status() {
    let teams = Teams::start();
    let mut daemon =
        Daemon::with_platform(&teams).platform_options("app_password = 'the-id-of-the-secret'").build();
    daemon.start_without_waiting_for_platforms();
    let part = daemon.wait_for_part("teams", "down");
    assert!(part["reason"].to_string().contains("Invalid client secret"), "{part}");
}

#[test]
fn quotes_forwards_and_link_urls_reach_agent() {
    let teams = Teams::start();
    let harness = Harness::start(&teams);
    let owner = teams.private_chat(OWNER);
    teams.deliver_modified(&owner.draft_event(""), |activity| {
        let quote = |id, preview| json!({"type": "quotedReply", "quotedReply": {"messageId": id, "preview": preview}});
        activity["text"] = r#"<quoted messageId="71"/><quoted messageId="72"/>see this"#.into();
        activity["entities"] = json!([quote("71", "one"), quote("72", "two")]);
        activity["attachments"][0]["content"] = concat!(
            r#"<p>see <a title="a > b" href="https://example.org/?a&amp;b">this</a></p>"#,
            r#"<blockquote itemtype="http://schema.skype.com/Forward"><p>a &lt; b &hellip;</p>"#,
 "<blockquote>inner<br></blockquote><p>end</p></blockquote><blockquote>not forwarded</blockquote>",
        )
        .into();
    });
    owner.wait_for_text("echo:");
    let parts = [
        "> one\n> \n> two\n> \n> a < b …\n> inner\n> end\n\nsee this",
        "see this\nhttps://example.org/?a&b",
        "<quoted",
    ];
    assert_eq!(parts.map(|part| harness.agent_log.count_prompts_containing(part)), [1, 1, 0]);
}

#[test]
fn file_without_url_is_reported_and_message_runs() {
    let teams = Teams::start();
    let _daemon = Daemon::with_platform(&teams).start();
    let owner = teams.group_chat(1, OWNER);
    teams.deliver_modified(&owner.draft_event("say all-the-same"), |activity| {
        activity["attachments"] = json!([{"contentType": "reference", "name": "plan.docx"}]);
    });
    assert!(owner.wait_for_text("personal chat").text.contains("plan.docx"));
    owner.wait_for_text("all-the-same");
}
