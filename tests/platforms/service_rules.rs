//! Rules of individual services that the conformance suite does not cover.

use serde_json::{Value, json};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::dingtalk::{AI_TEMPLATE, DingTalkCards};
use tetherline_fixtures::platforms::discord::Discord;
use tetherline_fixtures::platforms::feishu::Feishu;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::platforms::wecom::WeComBot;
use tetherline_fixtures::platforms::weixin::WeChat;
use tetherline_fixtures::platforms::whatsapp::{ACCOUNT_ID, WhatsApp};
use tetherline_fixtures::simulator::{File, MEMBER, MediaKind, OWNER, Simulator};

use crate::conformance::Harness;

#[track_caller]
fn wait_for_prompt(harness: &Harness) -> String {
    harness.daemon.wait_until("a prompt", || harness.agent_log.prompts().pop()).text
}

#[test]
fn wecom_accepts_the_upgrade_header_names() {
    let bot = WeComBot::start();
    let _daemon = Daemon::with_platform(&bot).start();
    bot.private_chat(OWNER).send_and_expect("say connected", "connected");
}

#[test]
fn wecom_shows_truncated_button_labels_in_the_subtitle() {
    let bot = WeComBot::start();
    let _daemon = Daemon::with_platform(&bot).start();
    let owner = bot.private_chat(OWNER);
    owner.send_text("run echo hi");
    let request_message = owner.wait_for_button("Allow");
    assert!(
        request_message.buttons.iter().all(|button| button.label.chars().count() <= 10),
        "{request_message}"
    );
    assert!(request_message.text.contains("Allow all this session"), "{request_message}");
}

#[test]
fn feishu_updates_a_card_only_after_acknowledging_its_click() {
    let feishu = Feishu::start();
    let harness = Harness::start(&feishu);
    for index in 0..3 {
        let user = harness.new_private_chat();
        let request = harness.trigger_permission_request(&user, &format!("file-{index}"));
        user.press_button(&request, "Allow");
        let find_updated_card = || {
            feishu
                .state()
                .find_message(request.id)
                .filter(|request_message| request_message.buttons.is_empty())
        };
        feishu.state().wait_until("the card update", find_updated_card);
    }
    assert_eq!(feishu.state().get_counter("reverted updates"), 0);
}

#[test]
fn feishu_reports_an_exhausted_quota_and_keeps_the_answer() {
    let feishu = Feishu::start();
    let harness = Harness::start(&feishu);
    let owner = feishu.private_chat(OWNER);
    feishu.set_quota_exhausted(true);
    owner.send_text("say delayed");
    harness
        .daemon
        .wait_for_status("the quota error", |status| status["outbox"].to_string().contains("monthly quota"));
    feishu.set_quota_exhausted(false);
    harness.advance_clock_until(|| owner.count_messages_containing("delayed") > 0);
}

#[test]
fn feishu_reports_the_handshake_headers_of_a_rejected_upgrade() {
    for (code, is_connection_limit) in [(1000040350, true), (1000040344, false)] {
        let feishu = Feishu::start();
        feishu.reject_upgrades(code, "auth failed");
        let mut daemon = Daemon::with_platform(&feishu).build();
        daemon.start_without_waiting_for_platforms();
        let reason = daemon.wait_for_part("feishu", "retrying")["reason"].to_string();
        assert!(reason.contains("auth failed") && reason.contains(&code.to_string()), "{reason}");
        assert_eq!(reason.contains("50 long connections"), is_connection_limit, "{reason}");
    }
}

#[test]
fn feishu_downloads_a_large_file_in_ranges() {
    let feishu = Feishu::start();
    feishu.set_range_threshold(1 << 20);
    let harness = Harness::start(&feishu);
    let expected: Vec<u8> = (0..9 << 20).map(|index: u32| (index % 251) as u8).collect();
    feishu
        .private_chat(OWNER)
        .send_file(File::new(MediaKind::File, "large.bin", expected.clone()), "say received");
    let prompt = wait_for_prompt(&harness);
    let path = prompt.split([' ', ']']).find(|word| word.contains('/') && word.ends_with("large.bin"));
    let actual = std::fs::read(harness.daemon.work_dir().join(path.expect(&prompt))).unwrap();
    assert!(actual == expected, "{} bytes differ from the {} sent", actual.len(), expected.len());
}

#[test]
fn feishu_passes_a_forwarded_card_to_the_agent() {
    let feishu = Feishu::start();
    let harness = Harness::start(&feishu);
    let request_message = json!({"elements": [{"tag": "markdown", "content": "/new disk is full"}]});
    feishu.deliver_content(
        &feishu.private_chat(OWNER).draft_event(""),
        "interactive",
        &request_message,
        Vec::new(),
    );
    assert!(wait_for_prompt(&harness).contains("/new disk is full"));
}

#[test]
fn feishu_passes_a_nested_bundle_to_the_agent_with_its_authors() {
    let feishu = Feishu::start();
    let harness = Harness::start(&feishu);
    let event = feishu.private_chat(OWNER).draft_event("");
    let build_item = |id: &str, parent_id: &str, author: &str, kind: &str, content: Value| json!({"message_id": id, "upper_message_id": parent_id, "sender": {"id": author}, "msg_type": kind, "body": {"content": content.to_string()}});
    let root_id = format!("om_{}", event.id);
    let children = vec![
        build_item("om_a", &root_id, "ou_ann", "text", json!({"text": "it crashed"})),
        build_item("om_b", &root_id, "ou_bob", "merge_forward", json!({})),
        build_item("om_c", "om_b", "ou_cy", "file", json!({"file_key": "k", "file_name": "core.log"})),
    ];
    feishu.deliver_content(&event, "merge_forward", &json!({}), children);
    let prompt = wait_for_prompt(&harness);
    for expected in ["ou_ann: it crashed", "ou_bob: ou_cy: [core.log, not available]"] {
        assert!(prompt.contains(expected), "{prompt}");
    }
}

#[test]
fn dingtalk_sets_the_flow_status_of_the_public_ai_card() {
    let dingtalk = DingTalkCards::start();
    let options = format!("card_template_id = '{AI_TEMPLATE}'\ncard_template_key = 'msgContent'");
    let daemon = Daemon::with_platform(&dingtalk).platform_options(&options).start();
    let owner = dingtalk.private_chat(OWNER);
    owner.send_text("hold step\nsay ended");
    owner.wait_for_text("step");
    daemon.write_work_file("step", "");
    dingtalk.state().wait_for_counter("flowStatus 3", 1);
    assert_eq!(dingtalk.state().violations(), [""; 0]);
}

#[test]
fn telegram_passes_a_rich_message_to_the_agent_as_markdown() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let mut update = telegram.build_update(&telegram.group_chat(1, MEMBER).draft_event(""));
    let mention = json!({"type": "mention", "text": "@tether_bot", "username": "tether_bot"});
    let file_id = telegram.state().store_file(File::new(MediaKind::File, "trace.txt", "stack"));
    (update["message"]["text"], update["message"]["entities"]) = (json!(""), json!([]));
    update["message"]["rich_message"] = json!({"blocks": [
        {"type": "paragraph", "text": [mention, " see ", {"type": "url", "text": "CI", "url": "https://example.org"}]},
        {"type": "heading", "size": 2, "text": {"type": "bold", "text": "Jobs"}},
        {"type": "table", "cells": [[{"text": "job"}], [{"text": {"type": "code", "text": "a|b"}}]]},
        {"type": "list", "items": [{"label": "1.", "value": 1, "blocks": [{"type": "paragraph", "text": "fix"}]}]},
        {"type": "document", "document": {"file_id": file_id, "file_name": "trace.txt"}, "caption": {"text": "log"}},
    ]});
    telegram.push_update(update);
    let prompt = wait_for_prompt(&harness);
    let expected = "see [CI](https://example.org)\n\n## Jobs\n\n| job |\n|---|\n| `a\\|b` |\n\n1. fix\n\nlog";
    assert!(prompt.contains(expected) && prompt.contains("trace.txt"), "{prompt}");
}

#[test]
fn discord_uploads_a_file_over_10_mib() {
    let discord = Discord::start();
    let daemon = Daemon::with_platform(&discord).start();
    let owner = discord.private_chat(OWNER);
    owner.send_and_expect("say hello", "hello");
    daemon.expect_cli_success(&[
        "send",
        "--file",
        daemon.write_work_file("large.bin", vec![7; 11 << 20]).to_str().unwrap(),
    ]);
    assert_eq!(owner.wait_for_file("large.bin").bytes.len(), 11 << 20);
}

#[test]
fn whatsapp_subscribes_the_app_to_the_business_account_once() {
    let whatsapp = WhatsApp::start();
    whatsapp.rest.lock_api().is_subscribed = false;
    let mut daemon = Daemon::with_platform(&whatsapp)
        .platform_options(&format!("business_account_id = '{ACCOUNT_ID}'"))
        .start();
    daemon.wait_for_part("whatsapp", "up");
    whatsapp.private_chat(OWNER).send_and_expect("say subscribed", "subscribed");
    daemon.restart();
    daemon.wait_for_part("whatsapp", "up");
    assert_eq!(whatsapp.state().get_counter("subscriptions"), 1);
}

#[test]
fn wechat_retries_without_an_expired_context_token() {
    let wechat = WeChat::start();
    wechat.expire_context_tokens();
    let _daemon = Daemon::with_platform(&wechat).start();
    wechat.private_chat(OWNER).send_and_expect("say delivered", "delivered");
}

#[test]
fn wechat_is_notified_of_a_shutdown() {
    let wechat = WeChat::start();
    let mut daemon = Daemon::with_platform(&wechat).start();
    wechat.state().wait_for_connection();
    daemon.stop();
    assert!(wechat.requests().iter().any(|request| request["target"] == "/ilink/bot/msg/notifystop"));
}

#[test]
fn a_fast_host_clock_holds_only_messages_from_before_the_first_start() {
    let feishu = Feishu::start();
    feishu.server.set_clock_lag(std::time::Duration::from_secs(400));
    let harness = Harness::start(&feishu);
    for (age_seconds, expected) in [(0, "fresh-answer"), (100, "Sent while I was away")] {
        let user = harness.new_private_chat();
        let mut event = user.draft_event("say fresh-answer");
        event.timestamp_ms -= (400 + age_seconds) * 1000;
        feishu.deliver(&event);
        user.wait_for_text(expected);
    }
    assert_eq!(harness.agent_log.count_prompts_containing("fresh-answer"), 1);
}
