use serde_json::json;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::googlechat::{GoogleChat, GoogleChatWebhook};
use tetherline_fixtures::simulator::{File, MEMBER, MediaKind, OWNER, Simulator};

use crate::conformance::Harness;

conformance!(GoogleChat, without: [inbound_requests, format_rejection]);

mod webhook {
    use super::GoogleChatWebhook;

    conformance!(GoogleChatWebhook, without: [persistent_connection, format_rejection]);
}

#[test]
fn session_scope_controls_sharing_and_answers_stay_in_thread() {
    for (scope, is_shared) in [("space", true), ("user", false)] {
        let chat = GoogleChat::start();
        let _daemon =
            Daemon::with_platform(&chat).platform_options(&format!("session_scope = '{scope}'")).start();
        let first = chat.group_chat(1, OWNER).in_new_thread();
        let second = chat.group_chat(1, OWNER).in_new_thread();
        first.send_and_expect("say remembered", "remembered");
        assert!(second.send_and_expect("recall", "recall:").text.contains("remembered"));
        assert_eq!(
            second.as_user(MEMBER).send_and_expect("recall", "recall:").text.contains("remembered"),
            is_shared
        );
    }
}

#[test]
fn add_on_event_is_reported_in_status_and_does_not_block_others() {
    let chat = GoogleChat::start();
    let harness = Harness::start(&chat);
    chat.publish(&json!({"commonEventObject": {}, "chat": {"messagePayload": {}}}));
    let part = harness.daemon.wait_for_part("googlechat", "down");
    assert!(part["reason"].to_string().contains("Workspace add-on"), "{part}");
    harness.wait_until_processed(&chat.private_chat(OWNER));
}

#[test]
fn rejected_upload_is_reported_in_chat() {
    let chat = GoogleChat::start();
    let harness = Harness::start(&chat);
    let owner = chat.private_chat(OWNER);
    chat.rest.lock_api().forbids_uploads = true;
    harness.wait_until_processed(&owner);
    let path = harness.daemon.write_work_file("notes.txt", "words");
    harness.daemon.expect_cli_success(&["send", "--open-id", &owner.user, "--file", path.to_str().unwrap()]);
    assert!(owner.wait_for_text("notes.txt").text.contains("does not let this app upload"));
}

#[test]
fn missing_key_file_is_reported_in_status() {
    let chat = GoogleChat::start();
    let mut daemon =
        Daemon::with_platform(&chat).platform_options("credentials_file = '~/absent.json'").build();
    daemon.start_without_waiting_for_platforms();
    let part = daemon.wait_for_part("googlechat", "down");
    assert!(part["reason"].to_string().contains("home/absent.json"), "{part}");
}

#[test]
fn message_with_drive_file_runs_and_file_is_reported() {
    let chat = GoogleChat::start();
    let _daemon = Daemon::with_platform(&chat).start();
    let member = chat.group_chat(1, MEMBER).in_new_thread();
    let mut event = chat.build_payload(&member.draft_event("say all-the-same"));
    event["message"]["attachment"] =
        json!([{"contentName": "Roadmap", "source": "DRIVE_FILE", "driveDataRef": {"driveFileId": "1a"}}]);
    chat.publish(&event);
    assert!(member.wait_for_text("upload the file itself").text.contains("Roadmap"));
    member.wait_for_text("all-the-same");
}

#[test]
fn transient_pubsub_errors_do_not_mark_bot_down() {
    let chat = GoogleChat::start();
    let harness = Harness::start(&chat);
    let owner = chat.private_chat(OWNER);
    chat.rest.lock_api().injected_errors =
        [(":pull", 409, "ABORTED"), (":pull", 499, "CANCELLED"), (":acknowledge", 400, "INVALID_ARGUMENT")]
            .into();
    owner.send_text("say despite-all");
    // A bot that is down waits ten minutes, and the clock is not moved here.
    chat.state().wait_for_counter("acknowledged", 1);
    harness.assert_ran_and_answered_once(&owner, "despite-all");
    assert!(chat.rest.lock_api().injected_errors.is_empty());
}

#[test]
fn links_chips_and_forwarded_files_reach_agent_and_gif_is_reported() {
    let chat = GoogleChat::start();
    let harness = Harness::start(&chat);
    let member = chat.group_chat(1, MEMBER);
    let mut event = chat.build_payload(&member.draft_event("fix main.py as in this"));
    let message = &mut event["message"];
    message["formattedText"] = "fix <http://main.py|main.py> as in <https://example.org/a|this>".into();
    message["annotations"] =
        json!([{"type": "RICH_LINK", "richLinkMetadata": {"uri": "https://example.org/b"}}]);
    let file_id = chat.state().store_file(File::new(MediaKind::File, "forwarded.txt", "words"));
    let file = json!({"contentName": "forwarded.txt", "attachmentDataRef": {"resourceName": file_id}});
    message["quotedMessageMetadata"] = json!({"name": "spaces/other/messages/1", "quoteType": "FORWARD", "quotedMessageSnapshot": {"attachments": [file]}});
    chat.publish(&event);
    member.wait_for_text("echo:");
    let parts =
        ["as in this\nhttps://example.org/a\nhttps://example.org/b", "forwarded.txt", "http://main.py"];
    assert_eq!(parts.map(|part| harness.agent_log.count_prompts_containing(part)), [1, 1, 0]);

    let mut event = chat.build_payload(&member.draft_event(""));
    event["message"]["attachedGifs"] = json!([{"uri": "https://example.org/a.gif"}]);
    chat.publish(&event);
    member.wait_for_text("(GIF)");
}
