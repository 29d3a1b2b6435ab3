use serde_json::json;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::mattermost::{Mattermost, format_post_id};
use tetherline_fixtures::simulator::{MEMBER, Message, OWNER, Simulator};

use crate::conformance::Harness;

conformance!(Mattermost, without: [inbound_requests, token_expiry, format_rejection, idempotent_send]);

#[test]
fn mention_starts_thread_that_needs_no_mentions() {
    let mattermost = Mattermost::start();
    let harness = Harness::start(&mattermost);
    let member = mattermost.group_chat(1, MEMBER);
    let mention = member.send_text("say opened");
    let answer = member.wait_for_text("opened");
    assert_eq!(answer.thread, Some(format_post_id(mention.id)));

    let in_thread = member.in_thread_of(&answer);
    in_thread.send_without_mention("run touch by-reaction");
    let request = in_thread.wait_for_text("Deny");
    harness.wait_until_delivered();
    in_thread.send_reaction(&request, "✅");
    in_thread.wait_for_text("tool said");
    assert!(harness.daemon.work_dir().join("by-reaction").exists());
}

#[test]
fn reply_uses_channel_session_without_thread_isolation() {
    let mattermost = Mattermost::start();
    let _daemon = Daemon::with_platform(&mattermost).platform_options("thread_isolation = false").start();
    let member = mattermost.group_chat(1, MEMBER);
    let answer = member.send_and_expect("say in-channel", "in-channel");
    assert_eq!(answer.thread, None);
    member.send_reply(&answer, "recall");
    let recalled = member.wait_for_text("recall: say in-channel");
    assert_eq!(recalled.thread, Some(format_post_id(answer.id)));
}

#[test]
fn history_webhooks_and_system_posts_start_no_turn() {
    let mattermost = Mattermost::start();
    let owner = mattermost.private_chat(OWNER);
    owner.send_text("say history");
    let mut harness = Harness::start(&mattermost);
    for (key, value) in [("props", json!({"from_webhook": "true"})), ("type", json!("system_join_channel"))] {
        let message = Message { text: "say automatic".to_owned(), ..Message::default() };
        let mut post = mattermost.build_post(&owner.draft_event(""), &message);
        post[key] = value;
        mattermost.publish(post);
    }
    harness.daemon.restart();
    owner.send_and_expect(" /whoami", &owner.user);
    assert_eq!((harness.agent_log.prompts().len(), owner.messages().len()), (0, 1), "{:?}", owner.texts());
}

#[test]
fn catch_up_finds_mention_behind_1000_posts() {
    let mattermost = Mattermost::start();
    let mut harness = Harness::start(&mattermost);
    let member = mattermost.group_chat(1, MEMBER);
    member.send_and_expect("say before", "before");
    harness.daemon.stop();
    member.send_text("say buried");
    (0..1100).for_each(|_| drop(member.send_without_mention("talk")));
    harness.daemon.start();
    member.wait_for_text("buried");
    assert_eq!(
        ["before", "buried", "talk"].map(|text| harness.agent_log.count_prompts_containing(text)),
        [1, 1, 0]
    );
}

#[test]
fn disabled_uploads_do_not_block_chat() {
    let mattermost = Mattermost::start();
    mattermost.disable_files();
    let harness = Harness::start(&mattermost);
    let owner = mattermost.private_chat(OWNER);
    harness.wait_until_processed(&owner);
    let path = harness.daemon.write_work_file("notes.txt", "words");
    harness.daemon.expect_cli_success(&["send", "--open-id", &owner.user, "--file", path.to_str().unwrap()]);
    assert!(owner.wait_for_text("notes.txt").text.contains("disabled"));
}
