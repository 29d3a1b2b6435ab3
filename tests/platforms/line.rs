use std::time::Duration;

use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::line::{self, Line};
use tetherline_fixtures::simulator::{Fault, OWNER, Simulator, WebhookRequest, WebhookSimulator};

use crate::conformance::Harness;

conformance!(
    Line,
    without: [threads, persistent_connection, token_expiry, format_rejection, idempotent_send]
);

#[test]
fn answer_uses_valid_reply_token_or_else_one_push() {
    let line = Line::start();
    let harness = Harness::start(&line);
    let owner = line.private_chat(OWNER);
    let get_send_counts = || (line.state().get_counter("reply"), line.state().get_counter("push"));
    owner.send_and_expect("say quick", "quick");
    line.state().wait_for_counter("reply", 1);

    owner.send_text("hold slow\nsay late");
    harness.daemon.wait_until("the turn to start", || harness.agent_log.holds().pop());
    harness.daemon.advance_clock(Duration::from_secs(120));
    owner.inject_fault(Fault::LostReceipt);
    harness.daemon.write_work_file("slow", "");
    owner.wait_for_rejections(1);
    owner.clear_fault();
    // This brings a fresh token, which must not carry the push a second time.
    owner.send_text("say next");
    harness.advance_clock_until(|| owner.count_messages_containing("next") == 1 && get_send_counts().0 == 2);
    assert_eq!((owner.messages().len(), owner.count_messages_containing("late")), (3, 1));
    assert_eq!(get_send_counts(), (2, 1));
}

#[test]
fn exhausted_quota_defers_message_until_next_reply_token() {
    let line = Line::start();
    let harness = Harness::start(&line);
    let owner = line.private_chat(OWNER);
    harness.wait_until_processed(&owner);
    line.rest.lock_api().is_quota_exhausted = true;
    harness.daemon.expect_cli_success(&["send", "--open-id", &owner.user, "--message", "kept for later"]);
    harness
        .daemon
        .wait_for_status("the reason", |status| status["outbox"].to_string().contains("monthly quota"));
    owner.send_and_expect("/whoami", "kept for later");
}

#[test]
fn file_link_survives_restart_and_expires_after_one_day() {
    let line = Line::start();
    let mut harness = Harness::start(&line);
    let owner = line.private_chat(OWNER);
    harness.wait_until_processed(&owner);
    let path = harness.daemon.write_work_file("notes.txt", "words");
    harness.daemon.expect_cli_success(&["send", "--open-id", &owner.user, "--file", path.to_str().unwrap()]);
    let text = owner.wait_for_text("/files/").text;
    let link = text.lines().last().unwrap();
    harness.daemon.restart();
    assert_eq!(line.webhook_client().download(link).unwrap(), b"words");

    harness.daemon.advance_clock(Duration::from_secs(25 * 3600));
    assert_eq!(line.webhook_client().download(link), None);
    let directory =
        harness.daemon.data_dir().join("links").read_dir().unwrap().next().unwrap().unwrap().path();
    harness.daemon.wait_until("the copy to be deleted", || {
        directory.read_dir().unwrap().next().is_none().then_some(())
    });
}

#[test]
fn disabled_or_failing_webhook_is_reported_in_status() {
    let line = Line::start();
    line.rest.lock_api().uses_webhook = false;
    let mut daemon =
        Daemon::with_platform(&line).platform_options("channel_secret = 'made-up-secret'").build();
    daemon.start_without_waiting_for_platforms();
    daemon.wait_for_status("the switch", |status| status["parts"].to_string().contains("Use webhook"));

    // The route is open all the same. LINE's own SDK accepts this signature.
    let signature = "yvfHTmWswveZAu0IbDOogUqJ+VL+3Sn1y0HWsG9mrs8=";
    let body = r#"{"destination":"U0","events":[]}"#;
    let verify = WebhookRequest::signed("X-Line-Signature", signature.into(), body.into());
    assert_eq!(
        line.webhook_client().send_each(&[verify, line::build_signed_request(Vec::new())]),
        [200, 401]
    );

    line.rest.lock_api().uses_webhook = true;
    daemon.advance_clock(Duration::from_secs(300));
    daemon.wait_for_status("the secret", |status| status["parts"].to_string().contains("`channel_secret`"));
}

#[test]
fn group_quote_of_bot_needs_no_mention() {
    let line = Line::start();
    let mut daemon = Daemon::with_platform(&line).start();
    let owner = line.group_chat(1, OWNER);
    let answer = owner.send_and_expect("say first", "first");
    // The second answer shows that the first one's receipt has been read.
    owner.send_and_expect("say second", "second");
    owner.send_reply(&answer, "say unmentioned");
    owner.wait_for_text("unmentioned");
    daemon.stop();
    daemon.start();
    owner.send_reply(&answer, "say after the restart");
    owner.wait_for_text("after the restart");
}

#[test]
fn group_quote_of_later_message_part_needs_no_mention() {
    let line = Line::start();
    let harness = Harness::start(&line);
    let owner = line.group_chat(1, OWNER);
    harness.daemon.write_work_file("long.md", format!("{}\n\nsecond-bubble", "word ".repeat(1100)));
    let bubble = owner.send_and_expect("cat long.md", "second-bubble");
    harness.wait_until_delivered();
    assert_eq!(owner.count_messages_containing("word word"), 2);
    owner.send_reply(&bubble, "say unmentioned");
    owner.wait_for_text("unmentioned");
}
