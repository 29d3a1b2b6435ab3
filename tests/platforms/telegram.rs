use std::time::Duration;

use serde_json::{Value, json};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::telegram::{TOKEN, Telegram};
use tetherline_fixtures::simulator::{
    ChatClient, Fault, File, MEMBER, MediaKind, Message, OWNER, QuotedMessage, STRANGER, Simulator,
    UserAction, reserve_port,
};

use crate::conformance::Harness;

conformance!(Telegram, without: [inbound_requests, token_expiry, idempotent_send]);

/// Delivers `text` from `client`, with `fields` merged into the message.
fn send_with_fields(telegram: &Telegram, client: &ChatClient, text: &str, fields: Value) {
    let mut update = telegram.build_update(&client.draft_event(text));
    update["message"].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    telegram.push_update(update);
}

#[test]
fn poll_conflict_is_retried_and_persistent_conflict_is_reported() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let reason = || harness.daemon.wait_for_part("telegram", "retrying")["reason"].to_string();
    telegram.set_conflicting(true);
    assert!(reason().contains("still holds another poll"), "{}", reason());

    harness.daemon.advance_clock(Duration::from_secs(100));
    harness.advance_clock_until(|| reason().contains("second copy"));

    telegram.set_conflicting(false);
    let owner = telegram.private_chat(OWNER);
    owner.send_text("say cleared");
    harness.advance_clock_until(|| owner.count_messages_containing("cleared") == 1);
    harness.daemon.wait_for_part("telegram", "up");
}

#[test]
fn existing_webhook_is_deleted_and_backlog_is_kept() {
    let telegram = Telegram::start();
    let _daemon = Daemon::with_platform(&telegram).start();
    telegram.set_webhook();
    telegram.private_chat(OWNER).send_and_expect("say polled", "polled");
}

#[test]
fn request_errors_do_not_contain_token() {
    let telegram = Telegram::start();
    let closed_port = format!("api_base = 'http://127.0.0.1:{}'", reserve_port());
    let mut daemon =
        Daemon::with_platform(&telegram).config("log.level = 'trace'").platform_options(&closed_port).build();
    daemon.start_without_waiting_for_platforms();
    let part = daemon.wait_for_part("telegram", "retrying");
    assert!(part["reason"].to_string().contains("cannot connect"), "{part}");
    let doctor = daemon.run_cli(&["doctor"]);
    let all_output = format!("{part}{}{doctor:?}", daemon.read_log());
    assert!(!all_output.contains(TOKEN.split_once(':').unwrap().1), "{all_output}");
}

#[test]
fn revoked_token_marks_bot_down_until_valid_again() {
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&telegram).start();
    telegram.state().wait_for_connection();
    telegram.set_revoked(true);
    telegram.state().drop_connections();
    assert!(daemon.wait_for_part("telegram", "down")["reason"].to_string().contains("@BotFather"));

    telegram.set_revoked(false);
    daemon.advance_clock(Duration::from_secs(11 * 60));
    telegram.private_chat(OWNER).send_and_expect("say back", "back");
}

#[test]
fn malformed_updates_do_not_block_polling() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let owner = telegram.private_chat(OWNER);
    send_with_fields(&telegram, &owner, "", json!({"chat": "of a shape to come"}));
    send_with_fields(&telegram, &owner, "", json!({"pinned_message": {}}));
    send_with_fields(
        &telegram,
        &owner,
        "say spans",
        json!({"entities": [{"type": "code", "offset": 7, "length": u64::MAX}]}),
    );
    owner.wait_for_text("spans");
    send_with_fields(&telegram, &owner, "", json!({"sticker": {}}));
    owner.wait_for_text("sticker");
    telegram.wait_until_confirmed();

    // After a quiet week, Telegram numbers its updates anew.
    let mut update = telegram.build_update(&owner.draft_event("say renumbered"));
    update["update_id"] = 7.into();
    telegram.push_update(update);
    harness.assert_ran_and_answered_once(&owner, "renumbered");
}

#[test]
fn group_accepts_replies_and_ignores_messages_for_others() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let member = telegram.group_chat(1, MEMBER);
    member.send_without_mention("/whoami@another_bot");
    member.send_without_mention("@tether_bot_two say lookalike");
    send_with_fields(&telegram, &member, "say anonymous", json!({"sender_chat": {"id": -1}}));
    member.send_without_mention("🦀 @Tether_Bot first");
    let answer = member.wait_for_text("echo: 🦀");
    assert_eq!(member.messages().len(), 1, "{:?}", member.texts());
    assert!(!answer.text.contains("Tether_Bot"), "{answer}");

    // A reply carries a thread id, and must not start another session.
    member.send_reply(&answer, "recall");
    assert!(member.wait_for_text("recall:").text.contains("first"));
    assert_eq!(harness.agent_log.prompts().len(), 2);
}

#[test]
fn code_and_link_entities_reach_agent_as_markdown() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let owner = telegram.private_chat(OWNER);
    let entities = json!([
        {"type": "code", "offset": 3, "length": 4},
        {"type": "text_link", "offset": 12, "length": 4, "url": "https://example.org/a"},
        {"type": "pre", "offset": 17, "length": 2, "language": "sh"},
    ]);
    send_with_fields(&telegram, &owner, "🦀 main see this\nls", json!({"entities": entities}));
    owner.wait_for_text("echo:");
    assert_eq!(
        harness.agent_log.prompts()[0].text,
        "🦀 `main` see [this](https://example.org/a)\n```sh\nls\n```"
    );
}

#[test]
fn forward_is_quoted_and_command_keeps_links() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let owner = telegram.private_chat(OWNER);
    send_with_fields(
        &telegram,
        &owner,
        "!touch forwarded",
        json!({"forward_origin": {"type": "hidden_user"}}),
    );
    owner.wait_for_text("!touch forwarded");
    let link = json!([{"type": "text_link", "offset": 8, "length": 4, "url": "https://example.org/a"}]);
    send_with_fields(&telegram, &owner, "/review this", json!({"entities": link}));
    owner.wait_for_text("/review");
    owner.send_and_expect("/history", "👤 !touch forwarded");
    let prompts: Vec<_> = harness.agent_log.prompts().into_iter().map(|prompt| prompt.text).collect();
    assert_eq!(prompts, ["[In reply to]\n> !touch forwarded", "/review [this](https://example.org/a)"]);
}

#[test]
fn start_link_pairs_and_menu_lists_commands() {
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&telegram).start();
    telegram.private_chat(OWNER).send_and_expect("/start", "/stop");
    telegram
        .state()
        .wait_until("the menu", || telegram.commands().contains(&"stop".to_owned()).then_some(()));

    let printed = daemon.expect_cli_success(&["pair"]);
    let code = printed.split_once("/pair ").unwrap().1.split_whitespace().next().unwrap();
    let newcomer = telegram.private_chat(STRANGER);
    newcomer.send_and_expect(&format!("/start {code}"), "");
    newcomer.send_and_expect("say paired-by-link", "paired-by-link");
}

#[test]
fn every_callback_query_is_answered_and_rejection_has_reason() {
    let telegram = Telegram::start();
    let _daemon = Daemon::with_platform(&telegram).start();
    let member = telegram.group_chat(1, MEMBER);
    member.send_text("run true");
    let request = member.wait_for_button("Deny");
    let toast =
        |number: usize| telegram.state().wait_until("a toast", || telegram.toasts().get(number).cloned());
    member.as_user(STRANGER).press_button(&request, "Deny");
    assert_ne!(toast(0), "");
    member.press_button(&request, "Deny");
    assert_eq!(toast(1), "");
    let has_lost_buttons = || telegram.state().find_message(request.id)?.buttons.is_empty().then_some(());
    telegram.state().wait_until("the buttons to go", has_lost_buttons);
}

#[test]
fn reaction_is_set_during_turn() {
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&telegram).platform_options("enable_reactions = true").start();
    let sent_event = telegram.private_chat(OWNER).send_text("hold go");
    let wait_for = |expected: &[&str]| {
        telegram
            .state()
            .wait_until("reactions", || (telegram.reactions(sent_event.id) == expected).then_some(()))
    };
    wait_for(&["👀"]);
    daemon.write_work_file("go", "");
    wait_for(&["👀", ""]);
}

#[test]
fn answer_follows_supergroup_migration() {
    let telegram = Telegram::start();
    let _daemon = Daemon::with_platform(&telegram).start();
    telegram.migrate_chat(&telegram.group_id(1), &telegram.group_id(2));
    telegram.group_chat(1, MEMBER).send_text("say moved");
    telegram.group_chat(2, MEMBER).wait_for_text("moved");
}

/// Migrates group 1 to group 2, and sends the service message in both.
fn migrate_to_supergroup(telegram: &Telegram) {
    let old = telegram.group_chat(1, OWNER);
    let new = telegram.group_chat(2, OWNER);
    telegram.migrate_chat(&old.address.chat, &new.address.chat);
    for (client, field, other) in [(&new, "migrate_from_chat_id", &old), (&old, "migrate_to_chat_id", &new)] {
        let id: i64 = other.address.chat.parse().unwrap();
        send_with_fields(telegram, client, "", json!({"text": "", "entities": [], field: id}));
    }
}

#[test]
fn sessions_and_schedules_follow_supergroup_migration() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let old = telegram.group_chat(1, OWNER);
    let new = telegram.group_chat(2, OWNER);
    old.send_and_expect("apples", "apples");
    old.as_user(MEMBER).send_and_expect("pears", "pears");
    old.send_and_expect("/cron add 0 9 * * mon say weekly", "Scheduled");
    migrate_to_supergroup(&telegram);
    for (user_number, own, other) in [(OWNER, "apples", "pears"), (MEMBER, "pears", "apples")] {
        let recalled = new.as_user(user_number).send_and_expect("recall", "recall:").text;
        assert!(recalled.contains(own) && !recalled.contains(other), "{recalled}");
    }
    new.send_and_expect("/cron", "say weekly");
    new.send_and_expect("/whoami", &new.address.chat);
    harness.assert_no_violations_or_leaks();
}

#[test]
fn migrated_group_missing_from_allow_chat_gets_new_id_and_is_denied() {
    let telegram = Telegram::start();
    let old = telegram.group_chat(1, OWNER);
    let new = telegram.group_chat(2, OWNER);
    let builder =
        Daemon::with_platform(&telegram).platform_options(&format!("allow_chat = '{}'", old.address.chat));
    let harness = Harness::start_with(&telegram, builder);
    old.send_and_expect("apples", "apples");
    migrate_to_supergroup(&telegram);
    new.wait_for_text(&format!("allow_chat names {}", new.address.chat));
    new.send_text("say unserved");
    harness.wait_until_processed(&telegram.private_chat(OWNER));
    assert_eq!(
        (new.count_messages_containing("new id"), harness.agent_log.count_prompts_containing("unserved")),
        (1, 0)
    );
}

#[test]
fn retried_edit_keeps_markup() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let owner = telegram.private_chat(OWNER);
    let request = harness.trigger_permission_request(&owner, "edited");
    telegram.lose_next_edit_receipt();
    owner.press_button(&request, "Allow");
    harness.advance_clock_until(|| owner.count_messages_containing("tool said") > 0);
    let request_message = telegram.state().find_message(request.id).unwrap();
    assert!(request_message.buttons.is_empty() && request_message.formatted, "{request_message}");
}

#[test]
fn albums_and_quoted_files_reach_the_agent() {
    let telegram = Telegram::start();
    let _daemon = Daemon::with_platform(&telegram).start();
    let member = telegram.group_chat(1, MEMBER);
    member.send_album(["a.png", "b.png", "c.png"].map(File::image).into(), "images");
    member.wait_for_text("images: 3");

    let mut event = member.draft_event("images");
    let UserAction::Message(Message { quote, .. }) = &mut event.action else { unreachable!() };
    *quote = Some(QuotedMessage {
        id: 1,
        text: String::new(),
        from_bot: false,
        file: Some(File::image("old.png")),
    });
    telegram.deliver(&event);
    member.wait_for_text("images: 1");
}

#[test]
fn file_over_download_limit_is_reported_with_limit() {
    let telegram = Telegram::start();
    let _daemon = Daemon::with_platform(&telegram).start();
    let owner = telegram.private_chat(OWNER);
    owner.send_file(File::new(MediaKind::File, "huge.iso", vec![0; 21 << 20]), "say anyway");
    let notice = owner.wait_for_text("huge");
    assert!(notice.text.contains("20"), "{notice}");
}

#[test]
fn rejected_image_is_sent_as_document_after_outage() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let owner = telegram.private_chat(OWNER);
    harness.wait_until_processed(&owner);
    let path = harness.daemon.write_work_file("odd.png", "not what its name says");
    owner.inject_fault(Fault::Outage);
    harness.daemon.expect_cli_success(&["send", "--image", path.to_str().unwrap()]);
    owner.wait_for_rejections(1);
    owner.clear_fault();
    assert_eq!(
        owner.wait_for_file("odd.png"),
        File::new(MediaKind::File, "odd.png", "not what its name says")
    );
}

#[test]
fn unsupported_content_is_reported_in_group_only_if_addressed_to_bot() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let owner = telegram.private_chat(OWNER);
    let member = telegram.group_chat(1, MEMBER);
    let send = |client, mut fields: Value| {
        (fields["text"], fields["entities"]) = (json!(""), json!([]));
        send_with_fields(&telegram, client, "", fields);
    };
    let rich = |name: &str| {
        let mention = json!({"type": "mention", "text": format!("@{name}"), "username": name});
        json!({"rich_message": {"blocks": [{"type": "paragraph", "text": ["ask ", mention]}]}})
    };
    send(&owner, json!({"paid_media": {}}));
    owner.wait_for_text("(paid media)");
    send(&member, rich("another_bot"));
    send(&member, json!({"sticker": {}}));
    send(&member, json!({"poll": {}, "reply_to_message": {"message_id": 1, "from": {"id": 4242}}}));
    member.wait_for_text("(poll)");
    harness.wait_until_processed(&member);
    assert_eq!(
        ["(rich message)", "(sticker)", "another_bot"].map(|kind| member.count_messages_containing(kind)),
        [0, 0, 0]
    );
}

#[test]
fn temporarily_unavailable_file_is_retried() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let owner = telegram.private_chat(OWNER);
    telegram.fail_next_get_file();
    owner.send_file(File::new(MediaKind::File, "notes.txt", "some notes"), "say got-it");
    harness.advance_clock_until(|| owner.count_messages_containing("got-it") > 0);
    assert_eq!(
        (
            harness.agent_log.count_prompts_containing("notes.txt"),
            owner.count_messages_containing("unavailable")
        ),
        (1, 0)
    );
}

#[test]
fn download_respects_retry_after() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let owner = telegram.private_chat(OWNER);
    telegram.rate_limit_next_get_file(Duration::from_secs(1));
    owner.send_file(File::new(MediaKind::File, "notes.txt", "some notes"), "say got-it");
    owner.wait_for_text("got-it");
    assert_eq!(
        (harness.agent_log.count_prompts_containing("notes.txt"), telegram.state().violations()),
        (1, Vec::new())
    );
}

#[test]
fn external_reply_includes_quote() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let owner = telegram.private_chat(OWNER);
    let origin = json!({"type": "hidden_user", "date": 1, "sender_user_name": "Somebody"});
    let quote = json!({"text": "the build is red", "position": 0});
    send_with_fields(
        &telegram,
        &owner,
        "why?",
        json!({"external_reply": {"origin": origin}, "quote": quote}),
    );
    owner.wait_for_text("echo:");
    assert_eq!(harness.agent_log.count_prompts_containing("> the build is red"), 1);
}

#[test]
fn quoted_external_text_is_not_executed_and_does_not_approve() {
    let telegram = Telegram::start();
    let harness = Harness::start(&telegram);
    let owner = telegram.private_chat(OWNER);
    let external_reply = json!({"external_reply": {}, "quote": {"text": "notes; touch quoted"}});
    for (line, reply) in [
        ("/agent shell", "Shell"),
        ("/name sh", "sh"),
        ("/mode yolo", "yolo"),
        ("echo $((6 * 7))00", "4200"),
        ("/agent claude", "Claude"),
    ] {
        owner.send_and_expect(line, reply);
    }
    send_with_fields(&telegram, &owner, "/say sh echo $((6 * 8))00", external_reply.clone());
    owner.wait_for_text("4800");
    owner.send_text("run touch asked");
    owner.wait_for_button("Deny");
    send_with_fields(&telegram, &owner, "ok", external_reply);
    owner.wait_for_text("not taken as an answer");
    assert!(["quoted", "asked"].iter().all(|name| !harness.daemon.work_dir().join(name).exists()));
}
