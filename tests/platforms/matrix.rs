use std::time::Duration;

use serde_json::json;
use tetherline_fixtures::platforms::matrix::{BOT_ID, Matrix, format_event_id};
use tetherline_fixtures::simulator::{Fault, MEMBER, OWNER, STRANGER, Simulator};

use crate::conformance::Harness;

conformance!(Matrix, without: [inbound_requests, token_expiry, format_rejection]);

#[test]
fn only_authorized_users_can_invite_and_earlier_messages_are_ignored() {
    let matrix = Matrix::start();
    let harness = Harness::start(&matrix);
    let stranger = matrix.private_chat(STRANGER);
    let member = matrix.group_chat(1, MEMBER);
    matrix.invite(&stranger.address.chat, &stranger.user);
    matrix.wait_for_membership(&stranger.address.chat, "leave");

    matrix.exclude_bot(&member.address.chat);
    member.send_text("say before-invitation");
    matrix.invite(&member.address.chat, &member.user);
    member.send_text("say after-invitation");
    harness.assert_ran_and_answered_once(&member, "after-invitation");
    assert_eq!(harness.agent_log.count_prompts_containing("before-invitation"), 0);
}

#[test]
fn history_edits_and_notices_start_no_turn() {
    let matrix = Matrix::start();
    let owner = matrix.private_chat(OWNER);
    let old = owner.send_text("say history");
    let harness = Harness::start(&matrix);
    let relation = json!({"rel_type": "m.replace", "event_id": format_event_id(old.id)});
    for content in [
        json!({"msgtype": "m.text", "body": "* say edited", "m.relates_to": relation}),
        json!({"msgtype": "m.notice", "body": "say notice"}),
        json!({}),
        json!({"msgtype": 5, "m.relates_to": "nonsense"}),
    ] {
        matrix.push_event(&owner.draft_event(""), "m.room.message", content);
    }
    harness.wait_until_processed(&owner);
    assert_eq!((harness.agent_log.prompts().len(), owner.messages().len()), (1, 1), "{:?}", owner.texts());
}

#[test]
fn mention_is_stripped_for_any_link_encoding() {
    let matrix = Matrix::start();
    let harness = Harness::start(&matrix);
    let owner = matrix.private_chat(OWNER);
    let address = format!("https://matrix.to/#/{}?via=sim.test", BOT_ID.replace('@', "%40"));
    let content = json!({
        "msgtype": "m.text",
        "body": "R&D's bot: say stripped",
        "formatted_body": format!("<A href='{address}'><b>R&amp;D&#39;s</b> bot</A>: say stripped"),
        "m.mentions": {"user_ids": [BOT_ID]},
    });
    matrix.push_event(&owner.draft_event(""), "m.room.message", content);
    harness.assert_ran_and_answered_once(&owner, "stripped");
    assert_eq!(harness.agent_log.count_prompts_containing("bot:"), 0);
}

#[test]
fn timeline_gap_is_backfilled_in_order() {
    let matrix = Matrix::start();
    let mut harness = Harness::start(&matrix);
    let owner = matrix.private_chat(OWNER);
    harness.daemon.kill();
    let sent: Vec<_> = (0..30).map(|number| format!("say missed-{number}")).collect();
    sent.iter().for_each(|text| drop(owner.send_text(text)));
    harness.daemon.start();
    owner.wait_for_text("missed-29");
    let received: Vec<_> = harness.agent_log.prompts().into_iter().map(|prompt| prompt.text).collect();
    // Messages that waited together make one prompt.
    assert_eq!(received.join("\n\n"), sent.join("\n\n"));
}

#[test]
fn encrypted_room_gets_unsupported_notice() {
    let matrix = Matrix::start();
    let _harness = Harness::start(&matrix);
    for client in [matrix.private_chat(OWNER), matrix.group_chat(1, MEMBER)] {
        matrix.push_event(&client.draft_event(""), "m.room.encrypted", json!({"ciphertext": "AwgA"}));
        client.wait_for_text("ncrypt");
    }
}

#[test]
fn reaction_answers_request() {
    let matrix = Matrix::start();
    let harness = Harness::start(&matrix);
    let member = matrix.group_chat(1, MEMBER).in_new_thread();
    let request = harness.trigger_permission_request(&member, "by-reaction");
    member.as_user(STRANGER).send_reaction(&request, "❌");
    member.send_reaction(&request, "1️⃣");
    member.wait_for_text("tool said");
    assert!(harness.daemon.work_dir().join("by-reaction").exists());
}

#[test]
fn failed_join_is_retried_after_restart() {
    let matrix = Matrix::start();
    let mut harness = Harness::start(&matrix);
    let owner = matrix.private_chat(OWNER);
    let member = matrix.group_chat(1, MEMBER);
    member.inject_fault(Fault::Outage);
    matrix.invite(&member.address.chat, &member.user);
    member.wait_for_rejections(1);
    // Other rooms go on, which moves the sync token past the invitation.
    harness.wait_until_processed(&owner);
    member.clear_fault();
    harness.daemon.restart();
    harness.daemon.advance_clock(Duration::from_secs(120));
    harness.wait_until_processed(&owner);
    matrix.wait_for_membership(&member.address.chat, "join");
    member.send_and_expect("say joined", "joined");
}

#[test]
fn unsupported_poll_is_reported() {
    let matrix = Matrix::start();
    let _harness = Harness::start(&matrix);
    let owner = matrix.private_chat(OWNER);
    matrix.push_event(&owner.draft_event(""), "org.matrix.msc3381.poll.start", json!({}));
    owner.wait_for_text("(poll)");
}
