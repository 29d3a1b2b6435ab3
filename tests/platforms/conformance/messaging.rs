//! Messaging: which messages are accepted, where answers go, and how requests are answered.

use tetherline_fixtures::simulator::{BotMessage, ChatClient, OWNER, STRANGER};
use tetherline_protocol::capabilities::ProgressStyle;

use super::{Harness, together};

pub fn run_cases(harness: &mut Harness) {
    together!(harness =>
        text_arrives_unchanged,
        duplicate_event_runs_one_turn,
        stranger_gets_user_id_and_runs_nothing,
        forged_callback_is_rejected if inbound_requests,
        request_is_allowed_by_button_or_number,
        request_is_denied_by_number,
        stranger_cannot_answer_request if groups,
        group_message_requires_mention if groups,
        each_thread_has_own_session if threads,
        quote_reaches_agent if quotes,
        progress_is_shown_during_turn,
        cli_send_delivers_unsolicited_message,
        answer_triggers_no_mentions,
    );
}

fn text_arrives_unchanged(harness: &Harness) {
    let client = harness.new_private_chat();
    let text = "你好 🦀 a < b && c > \"d\" [x], {y} 100%";
    client.send_and_expect(text, &format!("echo: {text}"));
    assert_eq!(harness.agent_log.count_prompts_containing(text), 1);
}

fn duplicate_event_runs_one_turn(harness: &Harness) {
    let client = harness.new_private_chat();
    let event = client.send_text("say repeated");
    harness.simulator.deliver(&event);
    client.wait_for_text("repeated");
    harness.simulator.deliver(&event);
    harness.assert_ran_and_answered_once(&client, "repeated");
}

fn stranger_gets_user_id_and_runs_nothing(harness: &Harness) {
    let stranger = ChatClient::new_private(harness.simulator, STRANGER);
    stranger.send_text("say trespass");
    // Where an id looks like a mention, an invisible character keeps it from pinging.
    stranger
        .wait_for_message("their id", |reply| reply.text.replace('\u{2060}', "").contains(&stranger.user));
    assert_eq!(harness.agent_log.count_prompts_containing("trespass"), 0);
}

fn forged_callback_is_rejected(harness: &Harness) {
    let client = harness.new_private_chat();
    let statuses = harness.simulator.send_forgeries(&client.draft_event("say forged"));
    assert!(!statuses.is_empty(), "the simulator must implement `forge`");
    assert!(statuses.iter().all(|status| (400..500).contains(status)), "{statuses:?}");
    harness.wait_until_processed(&client);
    assert_eq!(harness.agent_log.count_prompts_containing("forged"), 0);
}

fn request_is_allowed_by_button_or_number(harness: &Harness) {
    let client = harness.new_private_chat();
    select_option(&client, &harness.trigger_permission_request(&client, "allowed"), ALLOW_OPTION);
    client.wait_for_text("tool said");
    assert!(harness.daemon.work_dir().join("allowed").exists());
}

fn request_is_denied_by_number(harness: &Harness) {
    let client = harness.new_private_chat();
    harness.trigger_permission_request(&client, "denied");
    client.send_and_expect("2", "tool said");
    assert!(!harness.daemon.work_dir().join("denied").exists());
}

fn stranger_cannot_answer_request(harness: &Harness) {
    let client = harness.new_group_chat();
    let request = harness.trigger_permission_request(&client, "hijacked");
    select_option(&client.as_user(STRANGER), &request, ALLOW_OPTION);
    select_option(&client, &request, DENY_OPTION);
    client.wait_for_text("tool said");
    assert!(!harness.daemon.work_dir().join("hijacked").exists());
}

fn group_message_requires_mention(harness: &Harness) {
    let client = harness.new_group_chat();
    if harness.profile.receives_unmentioned {
        client.send_without_mention("say overheard");
    }
    client.send_and_expect("mentioned in a group", "echo: mentioned in a group");
    client.send_and_expect("/whoami", client.user.trim_start_matches('@'));
    assert_eq!(harness.agent_log.count_prompts_containing("overheard"), 0);
}

fn each_thread_has_own_session(harness: &Harness) {
    let group = harness.new_group_chat();
    let first = group.in_new_thread();
    let second = group.in_new_thread();
    first.send_and_expect("say first-thread", "first-thread");
    assert!(!second.send_and_expect("recall", "recall:").text.contains("first-thread"));
    assert!(first.send_and_expect("recall", "recall:").text.contains("first-thread"));
}

fn quote_reaches_agent(harness: &Harness) {
    let client = harness.new_private_chat();
    let answer = client.send_and_expect("say worth-quoting", "worth-quoting");
    harness.wait_until_delivered();
    client.send_reply(&answer, "say about-that");
    client.wait_for_text("about-that");
    let prompt =
        harness.agent_log.prompts().into_iter().find(|prompt| prompt.text.contains("about-that")).unwrap();
    assert!(prompt.text.contains("worth-quoting"), "{}", prompt.text);
}

fn progress_is_shown_during_turn(harness: &Harness) {
    let client = harness.new_private_chat();
    client.send_text("hold slow-tool\nsay finally");
    if harness.capabilities.typing.is_some() || harness.capabilities.reactions {
        client.wait_for_activity_indicator();
    }
    let progress = matches!(harness.capabilities.progress, ProgressStyle::Edited(_)).then(|| {
        harness.advance_clock_until(|| client.count_messages_containing("slow-tool") > 0);
        client.wait_for_text("slow-tool")
    });
    harness.daemon.write_work_file("slow-tool", "");
    client.wait_for_text("finally");
    if let Some(progress) = progress {
        let has_ended =
            || (harness.state().find_message(progress.id).as_ref() != Some(&progress)).then_some(());
        harness.state().wait_until("the progress message to end", has_ended);
    }
    if harness.capabilities.progress == ProgressStyle::Off {
        assert_eq!(client.messages().len(), 1, "{:?}", client.texts());
    }
}

fn cli_send_delivers_unsolicited_message(harness: &Harness) {
    let owner = ChatClient::new_private(harness.simulator, OWNER);
    harness.wait_until_processed(&owner);
    harness.daemon.expect_cli_success(&["send", "--open-id", &owner.user, "--message", "out of the blue"]);
    owner.wait_for_text("out of the blue");
}

fn answer_triggers_no_mentions(harness: &Harness) {
    const MENTIONS: &str = "@everyone @here @channel @all @room @someone **@some**one <@U123> <@&123> <!channel> \
        <users/all> <at id=all></at> <at user_id=\"all\">x</at> [CQ:at,qq=all] [you](tg://user?id=1) \
        `<at id=all></at> <users/all> <!here>` last-ping";
    let client =
        if harness.capabilities.groups { harness.new_group_chat() } else { harness.new_private_chat() };
    harness.daemon.write_work_file("pings.md", MENTIONS);
    assert!(client.send_and_expect("cat pings.md", "last-ping").text.contains("everyone"));
    assert_eq!(
        client.messages().into_iter().flat_map(|message| message.mentions).collect::<Vec<_>>(),
        [""; 0]
    );
}

const ALLOW_OPTION: usize = 1;
const DENY_OPTION: usize = 2;

fn select_option(client: &ChatClient, request: &BotMessage, number: usize) {
    match request.buttons.get(number - 1) {
        Some(button) => client.press_button(request, &button.label),
        // Where each mention opens a thread, the answer belongs in the request's.
        None => client.in_thread_of(request).send_text(&number.to_string()),
    };
}
