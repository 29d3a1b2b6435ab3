use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::{Value, json};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::feishu::{APP_ID, APP_SECRET, Feishu};
use tetherline_fixtures::simulator::{
    BotMessage, Fault, File, MEMBER, MediaKind, Message, OWNER, STRANGER, Simulator,
};

use crate::conformance::Harness;

conformance!(Feishu, without: [inbound_requests]);

mod callback {
    use tetherline_fixtures::platforms::feishu::{
        ENCRYPT_KEY, FeishuCallback, VERIFICATION_TOKEN, encrypt_and_sign,
    };
    use tetherline_fixtures::simulator::{WebhookRequest, WebhookSimulator};

    use super::*;

    conformance!(FeishuCallback, without: [persistent_connection]);

    fn build_challenge(token: &str) -> Value {
        json!({"type": "url_verification", "challenge": "prove-it", "token": token})
    }

    #[test]
    fn unsigned_challenge_requires_correct_token() {
        let feishu = FeishuCallback::start();
        let _daemon = Daemon::with_platform(&feishu).start();
        let call = |token| {
            feishu.webhook_client().send_once(&WebhookRequest {
                headers: Vec::new(),
                ..encrypt_and_sign(&build_challenge(token), ENCRYPT_KEY)
            })
        };
        assert_eq!(call(VERIFICATION_TOKEN), (200, r#"{"challenge":"prove-it"}"#.to_owned()));
        assert_eq!(call("a-guess").0, 401);
    }

    #[test]
    fn verification_token_alone_enables_and_authenticates_callback() {
        let feishu = FeishuCallback::start();
        let _daemon = Daemon::with_platform(&feishu).platform_options("encrypt_key = ''").start();
        let owner = feishu.private_chat(OWNER);
        let call = |body: &Value| {
            feishu
                .webhook_client()
                .send_once(&WebhookRequest { body: body.to_string(), ..WebhookRequest::default() })
                .0
        };
        let mut event = feishu.build_payload(&owner.draft_event("say unencrypted"));
        assert_eq!((call(&build_challenge(VERIFICATION_TOKEN)), call(&event)), (200, 200));
        owner.wait_for_text("unencrypted");
        for token in [json!("a-guess"), json!(""), json!(null)] {
            event["header"]["token"] = token;
            assert_eq!(call(&event), 401);
        }
    }
}

#[test]
fn rejected_card_falls_back_to_plain_text_and_reaction_is_updated() {
    let feishu = Feishu::start();
    let daemon = Daemon::with_platform(&feishu).platform_options("done_emoji = 'DONE'").start();
    let table = |number| format!("| name | value |\n|---|---|\n| row{number} | **{number}** |\n\n");
    daemon.write_work_file("report.md", (1..=9).map(table).collect::<String>());
    let owner = feishu.private_chat(OWNER);
    owner.send_text("hold tables\ncat report.md");
    owner.wait_for_activity_indicator();
    assert_eq!(feishu.reactions(), ["OnIt"]);
    owner.inject_fault(Fault::Format);
    daemon.write_work_file("tables", "");

    let report = owner.wait_for_text("row9");
    assert!(!report.formatted && report.text.contains("row1"), "{report}");
    feishu.state().wait_until("the mark to change", || (feishu.reactions() == ["DONE"]).then_some(()));
}

#[test]
fn redelivery_after_crash_runs_no_second_turn() {
    let feishu = Feishu::start();
    let mut harness = Harness::start(&feishu);
    let owner = feishu.private_chat(OWNER);
    let event = owner.send_text("say just-once");
    owner.wait_for_text("just-once");
    harness.wait_until_processed(&owner);
    harness.daemon.restart();
    // A redelivery may come as a new event about the same message.
    let mut redelivery = feishu.build_payload(&event);
    redelivery["header"]["event_id"] = "another".into();
    feishu.push_payload(redelivery);
    harness.assert_ran_and_answered_once(&owner, "just-once");
}

#[test]
fn blackholed_connection_is_replaced_repeatedly() {
    let feishu = Feishu::start();
    let harness = Harness::start(&feishu);
    let owner = feishu.private_chat(OWNER);
    for day in 1..=3 {
        harness.wait_until_processed(&owner);
        feishu.state().blackhole_connections();
        owner.send_text(&format!("say day-{day}"));
        let get_last_traffic = || {
            harness.daemon.get_status()["parts"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(|part| part["last_traffic"].as_i64())
                .max()
        };
        let before = get_last_traffic();
        harness.daemon.advance_clock(Duration::from_secs(140));
        harness.advance_clock_until(|| owner.count_messages_containing(&format!("day-{day}")) == 1);
        assert!(get_last_traffic() > before.map(|before| before + 140_000));
    }
    harness.daemon.wait_for_log("was silent for 135 s");
}

#[test]
fn token_is_renewed_before_expiry_and_on_rejection() {
    let feishu = Feishu::start();
    let harness = Harness::start(&feishu);
    let owner = feishu.private_chat(OWNER);
    owner.send_and_expect("say fresh", "fresh");
    assert_eq!(feishu.state().get_counter("tokens"), 1);
    feishu.state().drop_connections();
    harness.daemon.advance_clock(Duration::from_secs(7000));
    harness.wait_until_connected();
    owner.send_and_expect("say nearly-two-hours", "nearly-two-hours");
    assert_eq!(feishu.state().get_counter("tokens"), 2);
    feishu.state().expire_tokens();
    owner.send_and_expect("say revoked", "revoked");
}

#[test]
fn click_is_acknowledged_before_processing_and_card_update() {
    let feishu = Feishu::start();
    let daemon = Daemon::with_platform(&feishu).start();
    let group = feishu.group_chat(1, MEMBER);
    group.send_text("run until [ -e go ]; do sleep 0.05; done");
    let request = group.wait_for_button("Allow");
    let answer =
        |index: usize| feishu.state().wait_until("an ack", || feishu.click_responses().get(index).cloned());

    group.as_user(STRANGER).press_button(&request, "Allow");
    assert!(answer(0)["toast"]["content"].is_string());
    // While every change of the card is refused and the command cannot end, the ack waits for neither.
    group.inject_fault(Fault::RateLimit(Duration::from_secs(1)));
    group.press_button(&request, "Allow");
    assert_eq!(answer(1), json!({}));
    group.clear_fault();
    daemon.write_work_file("go", "");
    group.wait_for_text("tool said");
    feishu.state().wait_until("the buttons to go", || {
        feishu.state().find_message(request.id).filter(|card_message| card_message.buttons.is_empty())
    });
}

#[test]
fn progress_continues_after_card_stream_expires() {
    let feishu = Feishu::start();
    let harness = Harness::start(&feishu);
    let owner = feishu.private_chat(OWNER);
    owner.send_text("hold first-step\nhold second-step\nhold third-step\nsay ended");
    let card_message = owner.wait_for_text("first-step");
    harness.daemon.write_work_file("first-step", "");
    assert_eq!(owner.wait_for_text("second-step").id, card_message.id);
    assert!(feishu.has_open_stream());

    harness.daemon.advance_clock(Duration::from_secs(11 * 60));
    harness.daemon.write_work_file("second-step", "");
    assert_eq!(owner.wait_for_text("third-step").id, card_message.id);
    harness.daemon.write_work_file("third-step", "");
    owner.wait_for_text("ended");
    harness.assert_no_violations_or_leaks();
}

#[test]
fn progress_uses_card_edits_without_cardkit_scope() {
    let feishu = Feishu::start();
    feishu.revoke_cardkit_scope();
    let daemon = Daemon::with_platform(&feishu).start();
    let owner = feishu.private_chat(OWNER);
    owner.send_text("hold first-step\nhold second-step");
    let card_message = owner.wait_for_text("first-step");
    daemon.write_work_file("first-step", "");
    assert_eq!(owner.wait_for_text("second-step").id, card_message.id);
    daemon.wait_for_log("cardkit:card:write");
}

#[test]
fn disabled_cards_use_posts_and_numbered_requests() {
    let feishu = Feishu::start();
    let _daemon = Daemon::with_platform(&feishu).platform_options("enable_feishu_card = false").start();
    let owner = feishu.private_chat(OWNER);
    assert!(owner.send_and_expect("say **bold**", "bold").formatted);
    assert_eq!(owner.send_and_expect("run true", "Deny").buttons, []);
    owner.send_and_expect("1", "tool said");
}

#[test]
fn thread_isolation_starts_topic_that_needs_no_mentions() {
    let feishu = Feishu::start();
    let _daemon = Daemon::with_platform(&feishu).platform_options("thread_isolation = true").start();
    let group = feishu.group_chat(1, MEMBER);
    let answer = group.send_and_expect("say first-task", "first-task");
    assert!(answer.thread.is_some());
    let topic = group.as_user(OWNER).in_thread_of(&answer);
    topic.send_without_mention("recall");
    assert!(topic.wait_for_text("recall:").text.contains("first-task"));
    assert!(!group.send_and_expect("recall", "recall:").text.contains("first-task"));
}

#[test]
fn content_audit_rejection_is_reported_in_chat() {
    let feishu = Feishu::start();
    let _daemon = Daemon::with_platform(&feishu).start();
    let notice = feishu.private_chat(OWNER).send_and_expect("say personal-data", "could not be delivered");
    assert!(notice.text.contains("do NOT pass the audit"), "{notice}");
}

#[test]
fn answer_is_delivered_after_prompt_is_recalled() {
    let feishu = Feishu::start();
    let daemon = Daemon::with_platform(&feishu).start();
    let group = feishu.group_chat(1, MEMBER);
    let prompt = group.send_text("hold recalled\nsay orphaned");
    group.wait_for_activity_indicator();
    feishu.recall_message(&prompt);
    daemon.write_work_file("recalled", "");
    assert_eq!(group.wait_for_text("orphaned").reply_to, None);
}

#[test]
fn answer_is_delivered_when_reply_is_rejected() {
    let feishu = Feishu::start();
    let _daemon = Daemon::with_platform(&feishu).platform_options("thread_isolation = true").start();
    for code in [230050, 230054, 230072, 230111] {
        feishu.reject_replies(code);
        feishu
            .group_chat(1, MEMBER)
            .send_and_expect(&format!("say despite-{code}"), &format!("despite-{code}"));
    }
}

#[test]
fn quoted_card_reaches_agent_as_text() {
    let feishu = Feishu::start();
    let harness = Harness::start(&feishu);
    let group = feishu.group_chat(1, OWNER);
    let text = |content| json!({"tag": "lark_md", "content": content});
    let alert = json!({
        "header": {"title": text("Disk full")},
        "elements": [
            {"tag": "div", "text": text("on db-1"), "fields": [{"text": text("98%")}]},
            {"tag": "column_set", "columns": [{"elements": [{"tag": "markdown", "content": "since noon"}]}]},
            {"tag": "button", "text": text("Silence")},
        ],
    });
    let prompt_about = |card_message: &BotMessage, word: &str| {
        group.send_message(Message {
            text: format!("say {word}"),
            mention: true,
            quote: Some(card_message.into()),
            ..Message::default()
        });
        harness
            .daemon
            .wait_until("the prompt", || {
                harness.agent_log.prompts().into_iter().find(|prompt| prompt.text.contains(word))
            })
            .text
    };
    let prompt = prompt_about(
        &BotMessage { id: feishu.post_card(&group.address, &alert), ..BotMessage::default() },
        "mend",
    );
    assert!(
        ["Disk full", "on db-1", "98%", "since noon"].iter().all(|line| prompt.contains(line)),
        "{prompt}"
    );
    assert!(!prompt.contains("Silence"), "{prompt}");
    group.wait_for_text("mend");

    harness.daemon.write_work_file("long.md", format!("**Report** {} a<b", "word ".repeat(80)));
    let answer = group.send_and_expect("cat long.md", "a<b");
    let prompt = prompt_about(&answer, "explain");
    assert!(prompt.contains("a<b"), "{prompt}");
}

#[test]
fn rate_limited_download_is_retried() {
    let feishu = Feishu::start();
    let harness = Harness::start(&feishu);
    feishu.rate_limit_next_download();
    feishu.private_chat(OWNER).send_file(File::new(MediaKind::File, "notes.txt", "some notes"), "say got-it");
    harness.advance_clock_until(|| feishu.private_chat(OWNER).count_messages_containing("got-it") > 0);
    assert_eq!(feishu.private_chat(OWNER).count_messages_containing("99991400"), 0);
}

#[test]
fn bot_messages_and_at_all_are_ignored_and_sticker_is_reported() {
    let feishu = Feishu::start();
    let harness = Harness::start(&feishu);
    let owner = feishu.private_chat(OWNER);
    let group = feishu.group_chat(1, OWNER);
    let mut from_bot = feishu.build_payload(&group.draft_event("say from-a-bot"));
    from_bot["event"]["sender"]["sender_type"] = "app".into();
    feishu.push_payload(from_bot);
    group.send_without_mention("@_all say to-everyone");
    harness.wait_until_processed(&group);
    assert_eq!(harness.agent_log.prompts().len(), 1);

    let mut sticker = feishu.build_payload(&owner.draft_event(""));
    sticker["event"]["message"]["message_type"] = "sticker".into();
    feishu.push_payload(sticker);
    owner.wait_for_text("sticker");
}

#[test]
fn office_files_and_video_are_uploaded_as_their_types() {
    let feishu = Feishu::start();
    let daemon = Daemon::with_platform(&feishu).start();
    let owner = feishu.private_chat(OWNER);
    owner.send_and_expect("say hello", "hello");
    for name in ["计划.DOCX", "a.xlsx", "a.pptx", "a.pdf", "a.mp4", "a.tar.gz"] {
        daemon.expect_cli_success(&["send", "--file", daemon.write_work_file(name, name).to_str().unwrap()]);
        owner.wait_for_file(name);
    }
    let mut types = feishu.file_types();
    types.sort();
    // A message that meets the rate limit has its file uploaded again.
    types.dedup();
    assert_eq!(types, ["doc", "mp4", "pdf", "ppt", "stream", "xls"]);
}

#[test]
fn wrong_secret_marks_bot_down_and_names_config_key() {
    let feishu = Feishu::start();
    let mut daemon =
        Daemon::with_platform(&feishu).platform_options("app_secret = 'mistyped-secret'").build();
    daemon.start_without_waiting_for_platforms();
    let reason = daemon.wait_for_part("feishu", "down")["reason"].to_string();
    assert!(reason.contains("`app_secret`") && !reason.contains("mistyped"), "{reason}");
}

#[test]
fn bind_opens_bot_chat_and_code_pairs_owner() {
    let lark = Feishu::start();
    let options = json!({"app_id": APP_ID, "app_secret": APP_SECRET, "api_base": lark.server.url});
    let options = options.to_string().replace("\":", "\"=");
    let mut daemon = Daemon::builder()
        .project_config(&format!("platforms = [{{type = 'lark', options = {options}}}]"))
        .build();
    for opener in ["xdg-open", "open"].map(|name| daemon.bin_dir().join(name)) {
        std::fs::write(&opener, "#!/bin/sh\necho \"$1\" > opened\n").unwrap();
        std::fs::set_permissions(opener, PermissionsExt::from_mode(0o755)).unwrap();
    }
    assert!(daemon.run_cli(&["bind"]).stderr.contains("tetherline start"));
    daemon.start_without_waiting_for_platforms();

    let printed = daemon.expect_cli_success(&["bind", "--open"]);
    let link = format!("https://applink.larksuite.com/client/bot/open?appId={APP_ID}\n");
    assert!(printed.contains(&link) && printed.contains('█'), "{printed}");
    daemon.wait_until("the link to open", || {
        std::fs::read_to_string(daemon.work_dir().join("opened")).ok().filter(|content| *content == link)
    });
    let newcomer = lark.private_chat(STRANGER);
    newcomer.send_and_expect(printed[printed.find("/pair ").unwrap()..].lines().next().unwrap(), "");
    newcomer.send_and_expect("/whoami", "owner");
}
