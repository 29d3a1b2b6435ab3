//! Limits and extras that a config sets for a team.

use tetherline_fixtures::simulator::{Button, Event};

use crate::support::*;

#[test]
fn rate_limit_uses_message_timestamps_and_exempts_stop() {
    let (telegram, daemon, agent_log) =
        start_with(|builder| builder.config("[rate_limit]\nmax_messages = 2\nwindow_secs = 600"));
    let member = telegram.private_chat(MEMBER);
    let slow_sender = telegram.private_chat(EXTRA_MEMBERS.start);
    member.send_and_expect("say one", "one");
    start_blocked_turn(&daemon, &member, "two");
    member.send_and_expect("say three", "Too many messages");
    member.send_and_expect("/stop", "Stopped");
    daemon.advance_clock(50 * MINUTE);
    for (minutes, word) in [(40, "a"), (25, "b"), (10, "c")] {
        let event = slow_sender.draft_event(&format!("say spread {word}"));
        telegram.deliver(&Event { timestamp_ms: event.timestamp_ms - minutes * 60_000, ..event });
    }
    slow_sender.wait_for_text("spread c");
    member.send_and_expect("say four", "four");
    assert_eq!(
        agent_log.count_prompts_containing("three") + slow_sender.count_messages_containing("Too many"),
        0
    );
}

#[test]
fn disabled_commands_and_banned_words_apply_by_project_and_role() {
    let roles = format!(
        "[users.roles.leads]\nuser_ids = [\"{}\"]\ndisabled_commands = []",
        Telegram::start().user_id(OWNER)
    );
    let (telegram, _daemon, agent_log) = start_with(|builder| {
        builder
            .config("banned_words = [\"Drop Table\"]")
            .project_config("disabled_commands = [\"/sessions\"]")
            .project_config(&roles)
    });
    let member = telegram.private_chat(MEMBER);
    member.send_and_expect("/list", "turned off here");
    assert!(!member.send_and_expect("/help", "While it works").text.contains("/list"));
    telegram.private_chat(OWNER).send_and_expect("/list", "Sessions");
    member.send_and_expect("please ＤＲＯＰ  table users", "banned word");
    let mut forged_message = member.send_and_expect("/whoami", "member");
    forged_message.buttons = vec![Button { label: "forged".into(), data: "c:/say 1 drop table".into() }];
    member.wait_for_text_after(&member.press_button(&forged_message, "forged"), "banned word");
    assert_eq!(agent_log.prompts().len(), 0);
}

#[test]
fn daily_spend_limits_apply_per_user_and_per_project() {
    let (telegram, daemon, agent_log) = start_with(|builder| {
        builder.project_config("daily_spend_per_user = 1.0\ndaily_spend_per_project = 2.0")
    });
    let member = telegram.private_chat(MEMBER);
    let colleague = telegram.private_chat(EXTRA_MEMBERS.start);
    // Away from midnight, at which the caps start again.
    let seconds_since_midnight = telegram.state().now_ms() as u64 / 1000 % 86_400;
    daemon.advance_clock(SECOND * (86_400 - seconds_since_midnight + 6 * 3600 + 420) as u32);
    member.send_and_expect("cost 1.5\nsay spent", "spent");
    member.send_and_expect("say more", "your daily spend cap of $1.00");
    colleague.send_and_expect("cost 0.6\nsay spent", "spent");
    colleague.send_and_expect("say more", "project has reached its daily spend cap of $2.00");
    assert_eq!(agent_log.count_prompts_containing("more"), 0);
    daemon.advance_clock(24 * HOUR);
    member.send_and_expect("say tomorrow", "tomorrow");
}

#[test]
fn custom_commands_aliases_and_unknown_commands_reach_agent() {
    let config = r#"
        [[commands]]
        name = "greet"
        prompt = "say hello {{1:world}}"
        [[commands]]
        name = "count"
        exec = "printf '<%s>'"
        [[aliases]]
        name = "问好"
        command = "/greet"
    "#;
    let (telegram, _daemon, agent_log) = start_with(|builder| builder.config(config));
    let member = telegram.private_chat(MEMBER);
    member.send_and_expect("/GREET", "hello world");
    member.send_and_expect("问好 Ada", "hello Ada");
    member.send_and_expect("/count a 'b; id' $HOME", "<a><b; id><$HOME>");
    for text in ["/review now", "help me with this", "stop the server", "帮助我"] {
        member.send_and_expect(text, "echo: ");
        assert_eq!(agent_log.prompts().pop().unwrap().text, text);
    }
}

#[test]
fn inject_sender_adds_sender_to_prompt() {
    let (telegram, _daemon, agent_log) = start_with(|builder| builder.project_config("inject_sender = true"));
    let member = telegram.private_chat(MEMBER);
    member.send_and_expect("say hello", "hello");
    assert!(agent_log.prompts()[0].text.contains(&format!("id {}, on telegram]", member.user)));
}

#[test]
fn owner_shell_limits_output_and_time_and_kills_children() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("!echo out; echo err >&2; exit 3", "out\nerr");
    owner.send_text("/shell yes | head -c 1000000");
    assert!(
        String::from_utf8(owner.wait_for_file("answer.md").bytes).unwrap().contains("Only the first 64 KB")
    );
    owner.send_text("!sleep 600 & wait");
    daemon.wait_until("the command", || (count_sleep_processes(&daemon) == 1).then_some(()));
    daemon.advance_clock(2 * MINUTE);
    owner.wait_for_text("Ended after 60 s");
    daemon.wait_until("its child to go", || (count_sleep_processes(&daemon) == 0).then_some(()));
    owner.send_and_expect("/ctl ownerlog", "/shell echo out");
}

#[test]
fn mode_and_grants_are_revoked_with_approver_right() {
    let (telegram, daemon, _) = start_default();
    let member = telegram.private_chat(MEMBER);
    member.send_and_expect("/mode yolo", "Mode yolo");
    member.send_and_expect("/allow all", "allowed");
    member.send_and_expect("run touch first", "tool said");
    daemon.reload_with("[[projects]]", "[[projects]]\napprovers = 'owners'");
    member.send_and_expect("run touch second", "owner");
    assert!(!daemon.work_dir().join("second").exists());
    member.send_and_expect("/allow none", "No tool");
    member.wait_for_text("asks again");
}

#[test]
fn owner_stop_revokes_grants_given_to_member() {
    let (telegram, daemon, _) = start_with(|builder| builder.project_config("approvers = 'owners'"));
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    owner.send_and_expect("/whoami", "owner");
    member.send_text("run touch first");
    member.wait_for_text_after(
        &owner.press_button(&wait_for_request(&owner, "first"), "Allow all"),
        "tool said",
    );
    let sessions: serde_json::Value =
        serde_json::from_str(&daemon.expect_cli_success(&["sessions", "--json"])).unwrap();
    let member_session = sessions
        .as_array()
        .unwrap()
        .iter()
        .find(|session| session.to_string().contains("touch first"))
        .unwrap();
    owner.send_and_expect(&format!("/stop {}", member_session["id"].as_str().unwrap()), "Nothing is running");
    member.send_text("run touch second");
    wait_for_request(&owner, "second");
}

#[test]
fn other_users_prompt_does_not_answer_open_question() {
    let (telegram, _daemon, _) =
        start_with(|builder| builder.platform_options("share_session_in_channel = true"));
    let member = telegram.group_chat(1, MEMBER);
    member.wait_for_text_after(
        &member.press_button(&trigger_permission_request(&member, "earlier"), "Allow"),
        "tool said",
    );
    member.send_text("ask");
    wait_for_request(&member, "Which colour?");
    member.as_user(OWNER).send_and_expect("say my own prompt", "ueued");
    member.send_text("purple");
    member.wait_for_text("purple");
    member.wait_for_text("my own prompt");
}

#[test]
fn losing_approver_right_never_widens_mode() {
    let (telegram, daemon, _) = start_with(|builder| builder.agent_options("mode = 'yolo'"));
    let member = telegram.private_chat(MEMBER);
    member.send_and_expect("/mode edit", "acceptEdits");
    daemon.reload_with("[[projects]]", "[[projects]]\napprovers = 'owners'");
    member.send_and_expect("say after", "after");
    member.send_and_expect("/status", "mode default");
}
