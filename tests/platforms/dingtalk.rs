use std::time::Duration;

use serde_json::json;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::dingtalk::{DingTalk, DingTalkCards, OWN_TEMPLATE};
use tetherline_fixtures::simulator::{File, MEMBER, MediaKind, OWNER, Simulator};

use crate::conformance::Harness;

conformance!(DingTalk, without: [threads, inbound_requests, token_expiry, format_rejection, idempotent_send]);

mod cards {
    use super::*;

    conformance!(
        DingTalkCards,
        only: [messaging],
        without: [threads, inbound_requests, token_expiry, format_rejection, idempotent_send]
    );

    #[test]
    fn progress_streams_into_custom_template() {
        let dingtalk = DingTalkCards::start();
        let daemon = Daemon::with_platform(&dingtalk)
            .platform_options(&format!("card_template_id = '{OWN_TEMPLATE}'"))
            .start();
        let group = dingtalk.group_chat(1, MEMBER);
        group.send_text("hold step\nsay ended");
        group.wait_for_text("step");
        daemon.write_work_file("step", "");
        group.wait_for_text("ended");
        dingtalk.state().wait_for_counter("streams ended", 1);
        assert_eq!(dingtalk.state().violations(), [""; 0]);
    }

    #[test]
    fn button_press_from_other_company_is_rejected_after_restart() {
        let dingtalk = DingTalkCards::start();
        let mut harness = Harness::start(&dingtalk);
        let group = dingtalk.group_chat(1, OWNER);
        let request = harness.trigger_permission_request(&group, "by-a-namesake");
        harness.daemon.restart();
        dingtalk.send_card_click(&request, &request.buttons[0], &group.user, "other");
        group.press_button(&request, "Deny");
        dingtalk.state().wait_until("the buttons to go", || {
            dingtalk
                .state()
                .find_message(request.id)
                .filter(|request_message| request_message.buttons.is_empty())
        });
        harness.wait_until_processed(&group);
        assert!(!harness.daemon.work_dir().join("by-a-namesake").exists());
    }

    #[test]
    fn request_falls_back_to_text_without_card_permission() {
        let dingtalk = DingTalkCards::start();
        dingtalk.revoke_card_permission();
        let _daemon = Daemon::with_platform(&dingtalk).start();
        let owner = dingtalk.private_chat(OWNER);
        assert_eq!(owner.send_and_expect("run true", "Deny").buttons, []);
        owner.send_and_expect("1", "tool said");
    }
}

#[test]
fn answer_is_delivered_after_session_webhook_expires() {
    let dingtalk = DingTalk::start();
    let harness = Harness::start(&dingtalk);
    let simulator_state = dingtalk.state();
    let clients = [dingtalk.private_chat(OWNER), dingtalk.group_chat(1, MEMBER)];
    clients[0].send_and_expect("say in-time", "in-time");
    assert_eq!(simulator_state.get_counter("unprompted"), 0);

    clients[0].send_text("hold died\nsay after-death");
    clients[1].send_text("hold expired\nsay after-expiry");
    harness.daemon.wait_until("both turns to start", || (harness.agent_log.holds().len() == 2).then_some(()));
    // A turn that ends immediately gets no reaction.
    clients.iter().for_each(|client| client.wait_for_activity_indicator());
    dingtalk.expire_session_webhooks();
    harness.daemon.write_work_file("died", "");
    clients[0].wait_for_text("after-death");
    let expired_webhook_calls = simulator_state.get_counter("dead webhooks");
    harness.daemon.advance_clock(Duration::from_secs(91 * 60));
    harness.daemon.write_work_file("expired", "");
    clients[1].wait_for_text("after-expiry");
    assert!(
        expired_webhook_calls > 0 && simulator_state.get_counter("dead webhooks") == expired_webhook_calls
    );
    simulator_state.wait_for_counter("emotion/recall", 2);
}

#[test]
fn token_is_renewed_on_rejection_and_before_expiry() {
    let dingtalk = DingTalk::start();
    let daemon = Daemon::with_platform(&dingtalk).platform_options("reaction_emoji = 'none'").start();
    let owner = dingtalk.private_chat(OWNER);
    owner.send_and_expect("say hello", "hello");
    dingtalk.expire_session_webhooks();
    let tokens_after = |text| {
        daemon.expect_cli_success(&["send", "--message", text]);
        owner.wait_for_text(text);
        dingtalk.state().get_counter("tokens")
    };
    assert_eq!([tokens_after("first"), tokens_after("second")], [1, 1]);
    dingtalk.state().expire_tokens();
    assert_eq!(tokens_after("refused"), 2);
    daemon.advance_clock(Duration::from_secs(7000));
    assert_eq!(tokens_after("nearly two hours"), 3);
}

#[test]
fn ping_is_echoed_and_disconnect_triggers_reconnect() {
    let dingtalk = DingTalk::start();
    let harness = Harness::start(&dingtalk);
    dingtalk.push_system("ping");
    dingtalk.state().wait_for_counter("acks", 1);
    dingtalk.push_system("disconnect");
    harness.wait_until_processed(&dingtalk.private_chat(OWNER));
    assert_eq!(dingtalk.state().get_counter("connections"), 2);
    harness.assert_no_violations_or_leaks();
}

#[test]
fn same_staff_id_from_other_company_is_not_owner() {
    let dingtalk = DingTalk::start();
    let harness = Harness::start(&dingtalk);
    let group = dingtalk.group_chat(1, OWNER);
    dingtalk.deliver_modified(&group.draft_event("say namesake"), |message| {
        message["senderCorpId"] = "other".into()
    });
    harness.wait_until_processed(&group);
    assert_eq!(harness.agent_log.count_prompts_containing("namesake"), 0);
}

#[test]
fn every_message_format_reaches_agent() {
    let dingtalk = DingTalk::start();
    let harness = Harness::start(&dingtalk);
    let code = dingtalk.state().store_file(File::new(MediaKind::File, "plan.txt", "a plan"));
    let file = json!({"downloadCode": code, "fileName": "plan.txt"}).to_string();
    let quote = |text: &str| json!({"msgType": "text", "content": json!({"text": text}).to_string()});
    for (kind, field, content, expected) in [
        ("markdown", "text", json!({"content": "in markdown"}), "in markdown"),
        (
            "audio",
            "content",
            json!({"downloadCode": code, "recognition": "its own transcript"}),
            "its own transcript",
        ),
        ("reply", "text", json!({"content": "one", "repliedMsg": quote("first quote")}), "first quote"),
        (
            "richText",
            "content",
            json!({"richText": [{"text": "two"}], "repliedMsg": quote("second quote")}),
            "second quote",
        ),
        ("text", "text", json!({"content": "three", "repliedMsg": {"text": "third quote"}}), "third quote"),
        (
            "text",
            "text",
            json!({"content": "four", "repliedMsg": {"msgType": "file", "content": file}}),
            "plan.txt",
        ),
        (
            "richText",
            "content",
            json!(json!({"richText": [{"text": "in a string"}]}).to_string()),
            "in a string",
        ),
        (
            "interactiveCard",
            "content",
            json!({"biz_custom_action_url": "https://docs.invalid/1"}),
            "docs.invalid/1",
        ),
    ] {
        dingtalk.deliver_modified(&harness.new_private_chat().draft_event(""), |message| {
            (message["msgtype"], message["text"]) = (kind.into(), json!(null));
            message[field] = content.clone();
        });
        let prompt = harness.daemon.wait_until(expected, || {
            harness.agent_log.prompts().into_iter().find(|prompt| prompt.text.contains(expected))
        });
        assert!(!prompt.text.contains("\":"), "{}", prompt.text);
    }
}

#[test]
fn wrong_secret_marks_bot_down_and_names_config_key() {
    let dingtalk = DingTalk::start();
    let mut daemon =
        Daemon::with_platform(&dingtalk).platform_options("client_secret = 'mistyped-secret'").build();
    daemon.start_without_waiting_for_platforms();
    assert!(daemon.wait_for_part("dingtalk", "down")["reason"].to_string().contains("`client_secret`"));
}

#[test]
fn unsupported_message_type_is_reported_in_group() {
    let dingtalk = DingTalk::start();
    let _harness = Harness::start(&dingtalk);
    let owner = dingtalk.group_chat(1, OWNER);
    dingtalk.deliver_modified(&owner.draft_event(""), |message| message["msgtype"] = "unknownMsgType".into());
    owner.wait_for_text("(unknownMsgType)");
}
