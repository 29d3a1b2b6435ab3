mod app {
    use serde_json::Value;
    use tetherline_fixtures::Daemon;
    use tetherline_fixtures::agent_log::AgentLog;
    use tetherline_fixtures::platforms::wecom::WeComApp;
    use tetherline_fixtures::simulator::{OWNER, Simulator, WebhookRequest, WebhookSimulator};

    use crate::conformance::Harness;

    conformance!(
        WeComApp,
        without: [groups, threads, quotes, persistent_connection, format_rejection, idempotent_send]
    );

    #[test]
    fn url_verification_succeeds_and_markdown_is_opt_in() {
        for markdown in [false, true] {
            let app = WeComApp::start();
            let options = format!("enable_markdown = {markdown}\nagent_id = '1000002'");
            let _daemon = Daemon::with_platform(&app).platform_options(&options).start();
            assert_eq!(
                app.webhook_client().send_once(&WeComApp::build_url_verification("803757")),
                (200, "803757".into())
            );
            assert_eq!(
                app.private_chat(OWNER).send_and_expect("say **bold** a]]>b", "bold a]]>b").formatted,
                markdown
            );
        }
    }

    #[test]
    fn untrusted_ip_is_reported_and_answer_is_deferred() {
        let app = WeComApp::start();
        let harness = Harness::start(&app);
        let owner = app.private_chat(OWNER);
        app.rest.lock_api().rejects_client_ip = true;
        owner.send_text("say trusted-now");
        harness
            .daemon
            .wait_for_status("the reason", |status| status["outbox"].to_string().contains("trusted IPs"));
        app.rest.lock_api().rejects_client_ip = false;
        harness.daemon.advance_clock(std::time::Duration::from_secs(600));
        harness.advance_clock_until(|| owner.count_messages_containing("trusted-now") == 1);
        assert_eq!(app.state().get_counter("tokens"), 1);
    }

    #[test]
    fn wrong_secret_is_not_retried_per_answer() {
        let app = WeComApp::start();
        let mut daemon = Daemon::with_platform(&app).platform_options("corp_secret = 'mistyped'").build();
        daemon.start_without_waiting_for_platforms();
        daemon.wait_for_part("wecom", "down");
        app.private_chat(OWNER).send_text("say unheard");
        daemon.wait_for_status("the answer to wait", |status| status["outbox"][0]["reason"].is_string());
        assert_eq!(app.state().get_counter("wrong secrets"), 1);
    }

    #[test]
    fn html_anchor_variants_stay_text() {
        let app = WeComApp::start();
        let daemon = Daemon::with_platform(&app).start();
        daemon.write_work_file("page.md", "```\n<A href='x'>one</A> <a\nhref='y'>two</a>\n```");
        assert!(!app.private_chat(OWNER).send_and_expect("cat page.md", "two").formatted);
    }

    #[test]
    #[ignore = "needs the shared folder"]
    fn shared_callback_vectors_match_vendor_sdk() {
        let path = format!("{}/vectors/wecom/callback.json", std::env::var("TETHERLINE_SHARED").unwrap());
        let vectors: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let token = &vectors["token"];
        let key = &vectors["aes_key"];
        let company = &vectors["corp_id"];
        let options = format!(
            "callback_token = {token}\ncallback_aes_key = {key}\ncorp_id = {company}\nallow_from = 'user_x'"
        );
        let app = WeComApp::start();
        let clock = 1_790_000_000_000 - app.state().now_ms();
        let builder = Daemon::with_platform(&app)
            .platform_options(&options)
            .env("TETHERLINE_TEST_CLOCK", clock.to_string());
        let daemon = builder.start();
        let agent_log = AgentLog::in_home(&daemon.home());

        for check in vectors["url_verify"].as_array().unwrap() {
            let answer = app.webhook_client().send_once(&WebhookRequest::get(text(&check["raw_query"])));
            assert_eq!(answer, (200, text(&check["response_body"])));
        }
        for request in vectors["requests"].as_array().unwrap() {
            let pairs = request["query"].as_object().unwrap().iter();
            let query: Vec<_> = pairs.map(|(name, value)| format!("{name}={}", text(value))).collect();
            let callback =
                WebhookRequest { query: query.join("&"), headers: Vec::new(), body: text(&request["body"]) };
            let is_genuine = request["accept"] == true;
            assert_eq!(
                app.webhook_client().send_once(&callback).0,
                if is_genuine { 200 } else { 401 },
                "{}",
                request["name"]
            );
            if is_genuine {
                daemon.wait_until("its turn", || {
                    (agent_log.count_prompts_containing(&text(&request["text"])) == 1).then_some(())
                });
            }
        }
    }
}

mod bot {
    use std::time::Duration;

    use tetherline_fixtures::Daemon;
    use tetherline_fixtures::platforms::wecom::WeComBot;
    use tetherline_fixtures::simulator::{OWNER, Simulator};

    use crate::conformance::Harness;

    conformance!(
        WeComBot,
        without: [threads, inbound_requests, token_expiry, format_rejection, idempotent_send]
    );

    #[test]
    fn answer_is_delivered_after_stream_expires() {
        let bot = WeComBot::start();
        let harness = Harness::start(&bot);
        let owner = bot.private_chat(OWNER);
        owner.send_and_expect("hold slow-tool\nsay at-last", "slow-tool");
        harness.daemon.advance_clock(Duration::from_secs(7 * 60));
        harness.daemon.write_work_file("slow-tool", "");
        harness.advance_clock_until(|| owner.count_messages_containing("at-last") == 1);
        harness.assert_no_violations_or_leaks();
    }

    #[test]
    fn pressed_card_shows_choice_and_bot_name_may_contain_spaces() {
        let bot = WeComBot::start();
        let _daemon = Daemon::with_platform(&bot).platform_options("bot_name = 'Tether Bot'").start();
        let owner = bot.group_chat(1, OWNER);
        // The simulator's mention is the name's first word.
        owner.send_text("Bot run echo hi");
        let request_message = owner.wait_for_button("Allow");
        owner.press_button(&request_message, "Allow");
        owner.wait_for_text("tool said: hi");
        assert_eq!(bot.card_titles(), [request_message.buttons[0].label.as_str()]);
    }

    #[test]
    fn rejected_card_falls_back_to_numbers() {
        let bot = WeComBot::start();
        bot.reject_cards();
        let harness = Harness::start(&bot);
        let owner = bot.private_chat(OWNER);
        assert_eq!(owner.send_and_expect("run true shown-once", "Deny").buttons, []);
        harness.wait_until_delivered();
        assert_eq!(owner.count_messages_containing("true shown-once"), 1, "{:?}", owner.texts());
        owner.send_and_expect("1", "tool said");
    }

    #[test]
    fn duplicate_subscriber_and_wrong_secret_are_reported_in_status() {
        let bot = WeComBot::start();
        let daemon = Daemon::with_platform(&bot).start();
        bot.evict_subscriber();
        let part = daemon.wait_for_part("wecom", "down");
        assert!(part["reason"].to_string().contains("another program"), "{part}");

        let mut daemon = Daemon::with_platform(&bot).platform_options("bot_secret = 'mistyped'").build();
        daemon.start_without_waiting_for_platforms();
        let part = daemon.wait_for_part("wecom", "down");
        assert!(part["reason"].to_string().contains("853000"), "{part}");
    }
}
