//! Authorization, roles and pairing.

use crate::support::*;

fn extract_pairing_code(printed: &str) -> String {
    printed.split("/pair ").nth(1).unwrap().chars().take_while(char::is_ascii_alphanumeric).collect()
}

#[test]
fn stranger_gets_one_reply_and_no_agent_starts() {
    let (telegram, _daemon, agent_log) = start_default();
    let stranger = telegram.private_chat(STRANGER);
    stranger.send_and_expect("say hello", &stranger.user);
    stranger.send_text("say again");
    stranger.send_text("/shell id");
    telegram.group_chat(1, STRANGER).send_text("say in a group");
    wait_until_processed(&telegram.private_chat(OWNER));
    assert_eq!(stranger.messages().len(), 1);
    assert_eq!(telegram.group_chat(1, STRANGER).messages(), []);
    assert_eq!(agent_log.starts().len(), 0);
}

#[test]
fn empty_or_unset_allow_list_denies_everyone() {
    for allow_from in ["\"\"", "\"${UNSET_NAME}\"", "[]"] {
        let (telegram, _daemon, agent_log) = start_with(|builder| {
            builder
                .project_config("admin_from = \"*\"")
                .platform_options(&format!("allow_from = {allow_from}"))
        });
        telegram.private_chat(OWNER).send_and_expect("say hello", "This bot is private");
        assert_eq!(agent_log.prompts().len(), 0);
    }
}

#[test]
fn pairing_code_is_single_use_and_unpair_cancels_queued_message() {
    let (telegram, daemon, agent_log) = start_default();
    let stranger = telegram.private_chat(STRANGER);
    let other = telegram.private_chat(4);
    let code = extract_pairing_code(&daemon.expect_cli_success(&["pair"]));
    stranger.send_and_expect(&format!("／PAIR\u{3000}{}", code.to_lowercase()), "Paired");
    other.send_and_expect(&format!("/pair {code}"), "wrong, used or expired");
    start_blocked_turn(&daemon, &stranger, "first");
    stranger.send_and_expect("say second", "Queued");
    daemon.expect_cli_success(&["unpair", &stranger.user]);
    release_turn(&daemon, "first");
    stranger.wait_for_text("Your message was not run");
    assert_eq!(agent_log.count_prompts_containing("second"), 0);
    assert!(daemon.expect_cli_success(&["audit"]).contains("unpaired"));
}

#[test]
fn unpair_revokes_codes_issued_by_that_owner() {
    let (telegram, daemon, _) = start_default();
    let client = telegram.private_chat(STRANGER);
    client.send_and_expect(
        &format!("/pair {}", extract_pairing_code(&daemon.expect_cli_success(&["pair"]))),
        "Paired",
    );
    let spare_code = extract_pairing_code(&client.send_and_expect("/pair owner", "/pair ").text);
    daemon.expect_cli_success(&["unpair", &client.user]);
    client.send_and_expect(&format!("/pair {spare_code}"), "wrong, used or expired");
}

#[test]
fn session_sharing_does_not_grant_control_over_other_users_work() {
    let (telegram, _daemon, _) = start_with(|builder| {
        let users = format!("allow_from = \"*,{}\"", Telegram::start().user_id(MEMBER));
        builder
            .project_config("approvers = \"owners\"")
            .platform_options(&format!("{users}\nshare_session_in_channel = true"))
    });
    let owner = telegram.group_chat(1, OWNER);
    owner.send_and_expect("say mine", "mine");
    owner.as_user(STRANGER).send_and_expect("/stop", "only their own");
    owner.as_user(MEMBER).send_and_expect("/delete 1", "Only an owner");
    owner.send_and_expect("/dir ..", "in a private chat");
    owner.send_and_expect("recall", "recall:");
}

#[test]
fn pairing_codes_expire_and_attempts_are_rate_limited() {
    let (telegram, daemon, _) = start_default();
    let stranger = telegram.private_chat(STRANGER);
    let old = extract_pairing_code(&daemon.expect_cli_success(&["pair"]));
    daemon.advance_clock(11 * MINUTE);
    let fresh = extract_pairing_code(&daemon.expect_cli_success(&["pair"]));
    for guess in [old.as_str(), "A", "B", "C", "D"] {
        stranger.send_and_expect(&format!("/pair {guess}"), "wrong, used or expired");
    }
    stranger.send_and_expect(&format!("/pair {fresh}"), "Too many wrong codes");
    telegram.private_chat(4).send_and_expect(&format!("/start {fresh}"), "Paired");
}

#[test]
fn sole_listed_user_is_owner_and_wildcard_user_is_guest() {
    let listed = |builder: DaemonBuilder| {
        builder
            .project_config("admin_from = \"\"")
            .platform_options(&format!("allow_from = \"{}\"", Telegram::start().user_id(MEMBER)))
    };
    let (telegram, _daemon, _) = start_with(listed);
    telegram.private_chat(MEMBER).send_and_expect("/whoami", "You are an owner");
    let (telegram, _daemon, _) = start_with(|builder| {
        builder.project_config("admin_from = \"*\"").platform_options("allow_from = \"*\"")
    });
    telegram.private_chat(MEMBER).send_and_expect("/whoami", "You are a guest");
}

#[test]
fn guest_tool_calls_require_owner_approval() {
    let (telegram, daemon, agent_log) = start_with(|builder| {
        builder
            .platform_options("allow_from = \"*\"")
            .agent_options("mode = \"acceptEdits\"\nallowed_tools = [\"Bash\"]")
    });
    let owner = telegram.private_chat(OWNER);
    let guest = telegram.private_chat(STRANGER);
    wait_until_processed(&owner);
    guest.send_and_expect("write notes.txt hello @secret.txt", "needs an owner's approval");
    let request_message = wait_for_request(&owner, "notes.txt");
    assert_eq!(
        request_message.buttons.iter().map(|button| &*button.label).collect::<Vec<_>>(),
        ["Allow", "Deny"]
    );
    guest.send_and_expect(&format!("/allow {}", get_request_id(&request_message)), "not yours to answer");
    guest.send_and_expect("/mode acceptEdits", "Guests may not");
    assert!(!daemon.work_dir().join("notes.txt").exists());
    owner.send_text("1");
    guest.wait_for_text("tool said");
    assert!(agent_log.prompts()[0].literal);
    guest.send_and_expect("run touch more", "needs an owner's approval");
}

#[test]
fn guest_in_shared_session_does_not_inherit_grants() {
    let (telegram, _daemon, _) =
        start_with(|builder| builder.platform_options("allow_from = \"*\"\nshare_session_in_channel = true"));
    let owner = telegram.group_chat(1, OWNER);
    owner.press_button(&trigger_permission_request(&owner, "one"), "Allow all");
    owner.wait_for_text("tool said");
    let guest = owner.as_user(STRANGER);
    let request_message = trigger_permission_request(&guest, "two");
    owner.press_button(&request_message, "Deny");
    let sent_event = owner.send_text("recall");
    assert!(owner.wait_for_text_after(&sent_event, "recall:").text.contains("touch two"));
}

#[test]
fn guest_turn_continued_by_owner_keeps_guest_restrictions() {
    let (telegram, _daemon, agent_log) = start_with(|builder| builder.platform_options("allow_from = \"*\""));
    let guest = telegram.group_chat(1, STRANGER);
    guest.send_and_expect("say before", "before");
    let offer = guest.send_and_expect("crash", "crashed");
    guest.wait_for_text_after(&guest.as_user(OWNER).press_button(&offer, "Continue"), "carry on");
    assert!(agent_log.prompts()[2].literal);
}

#[test]
fn member_cannot_approve_or_widen_mode_when_owners_approve() {
    let (telegram, daemon, _) = start_with(|builder| builder.project_config("approvers = \"owners\""));
    let member = telegram.group_chat(1, MEMBER);
    let request_message = trigger_permission_request(&member, "made");
    member.wait_for_text_after(&member.press_button(&request_message, "Allow"), "not yours to answer");
    for line in ["/mode acceptEdits", "/allow Bash", "/file made"] {
        member.send_and_expect(line, "Only an owner");
    }
    member.as_user(OWNER).press_button(&request_message, "Allow");
    member.wait_for_text("tool said");
    assert!(daemon.work_dir().join("made").exists());
}

#[test]
fn group_ignores_unaddressed_messages_and_has_session_per_user_and_topic() {
    let (telegram, _daemon, agent_log) = start_default();
    let owner = telegram.group_chat(1, OWNER);
    let member = telegram.group_chat(1, MEMBER);
    owner.send_without_mention("say small talk");
    owner.send_without_mention("/status@some_other_bot");
    owner.send_without_mention("!rm -rf nothing");
    let first = owner.send_and_expect("say first", "first");
    owner.wait_for_text_after(&owner.send_reply(&first, "say second"), "second");
    member.send_and_expect("say third", "third");
    owner.in_new_thread().send_and_expect("say fourth", "fourth");
    owner.wait_for_text_after(&owner.send_without_mention("/whoami"), "an owner");
    let prompts = agent_log.prompts();
    assert_eq!(prompts[0].text, "say first");
    assert_eq!(
        prompts.iter().map(|prompt| prompt.session == prompts[0].session).collect::<Vec<_>>(),
        [true, true, false, false]
    );
    assert_eq!(owner.messages().len(), 5);
}

#[test]
fn every_command_checks_its_role() {
    let (telegram, daemon, agent_log) = start_with(|builder| {
        builder
            .platform_options(&format!("allow_from = \"*,{}\"", Telegram::start().user_id(MEMBER)))
            .config("[rate_limit]\nmax_messages = 0")
    });
    for row in tetherline_hub::format_command_reference().lines().filter(|row| row.starts_with("| `/")) {
        let name = row[3..].split([' ', '`']).next().unwrap();
        let refused = [
            (STRANGER, row.contains("| member |"), "Guests may not"),
            (MEMBER, row.contains("| owner |"), "Only an owner"),
        ];
        for (user_number, _, rejection) in refused.into_iter().filter(|(_, applies, _)| *applies) {
            telegram.private_chat(user_number).send_and_expect(&format!("{name} x"), rejection);
        }
    }
    telegram.private_chat(MEMBER).send_and_expect("!touch made", "Only an owner");
    assert!(!daemon.work_dir().join("made").exists() && agent_log.prompts().is_empty());
}

#[test]
fn secrets_reach_neither_agent_nor_chat() {
    let telegram = Telegram::start();
    let token = telegram.options()["token"].as_str().unwrap().to_owned();
    let daemon = Daemon::with_platform(&telegram).env("BOT_TOKEN", &token).start();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("env BOT_TOKEN", "env:");
    owner.send_and_expect("!echo \"<$BOT_TOKEN>\"", "<>");
    daemon.write_work_file("leak.txt", format!("the token is {token}"));
    owner.send_and_expect("cat leak.txt", "the token is [redacted]");
    assert_eq!(owner.count_messages_containing(&token), 0);
    assert!(
        !AgentLog::in_home(&daemon.home()).results()[0].contains(&token)
            && !daemon.read_log().contains(&token)
    );
}

#[test]
fn owner_who_redeems_member_code_stays_owner() {
    let (telegram, _daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let newcomer = telegram.private_chat(STRANGER);
    for role in ["owner", "member"] {
        let offer = owner.send_and_expect(&format!("/pair {role}"), "/pair ").text;
        let code = offer.split_once("/pair ").unwrap().1.split_whitespace().next().unwrap();
        newcomer.send_and_expect(&format!("/pair {code}"), "Paired");
    }
    newcomer.send_and_expect("/whoami", "an owner");
}
