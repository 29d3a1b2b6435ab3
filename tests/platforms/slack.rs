use serde_json::{Value, json};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::slack::Slack;
use tetherline_fixtures::simulator::{
    ChatAddress, ChatClient, Fault, File, MEMBER, MediaKind, OWNER, STRANGER, Simulator,
};

use crate::conformance::Harness;

fn get_thread_client<'a>(
    client: &ChatClient<'a>,
    root: &tetherline_fixtures::simulator::Event,
) -> ChatClient<'a> {
    ChatClient {
        address: ChatAddress { thread: Some(Slack::get_ts(root)), ..client.address.clone() },
        ..client.clone()
    }
}

/// Delivers `text` from `client`, with `fields` merged into the message.
fn send_with_fields(slack: &Slack, client: &ChatClient, text: &str, fields: Value) {
    let (kind, mut payload) = slack.build_payloads(&client.draft_event(text)).remove(0);
    payload["event"].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    slack.push_envelope(kind, payload);
}

conformance!(Slack, without: [quotes, inbound_requests, token_expiry, idempotent_send]);

#[test]
fn mention_starts_thread_with_one_session_that_needs_no_mentions() {
    let slack = Slack::start();
    let daemon = Daemon::with_platform(&slack).start();
    let channel = slack.group_chat(1, OWNER);
    let thread = get_thread_client(&channel, &channel.send_text("apples"));
    thread.wait_for_text("apples");
    channel.send_without_mention("not for the bot");
    let sent_event = thread.as_user(MEMBER).send_without_mention("recall");
    assert!(thread.wait_for_text_after(&sent_event, "recall:").text.contains("apples"));
    assert!(
        !get_thread_client(&channel, &channel.send_text("recall"))
            .wait_for_text("recall:")
            .text
            .contains("apples")
    );
    let log = AgentLog::in_home(&daemon.home());
    assert_eq!(
        (log.count_prompts_containing("apples"), log.count_prompts_containing("not for the bot")),
        (1, 0)
    );
}

#[test]
fn answers_go_into_threads_with_per_user_sessions() {
    let slack = Slack::start();
    let _daemon = Daemon::with_platform(&slack).platform_options("session_scope = 'user'").start();
    let channel = slack.group_chat(1, OWNER);
    get_thread_client(&channel, &channel.send_text("apples")).wait_for_text("apples");
    assert!(
        get_thread_client(&channel, &channel.send_text("recall"))
            .wait_for_text("recall:")
            .text
            .contains("apples")
    );
}

#[test]
fn commands_work_with_dot_prefix_and_slash_command() {
    let slack = Slack::start();
    let _daemon = Daemon::with_platform(&slack).start();
    let owner = slack.private_chat(OWNER);
    owner.send_and_expect(".whoami", &owner.user);
    owner.send_and_expect(".help", ".stop");
    owner.send_and_expect(".env is broken", "echo: .env is broken");
    slack.group_chat(1, OWNER).send_and_expect("/whoami", &owner.user);
    let command = owner.draft_event("whoami");
    slack.send_slash_command(&command);
    owner.wait_for_text_after(&command, &owner.user);
}

#[test]
fn agent_receives_unescaped_text() {
    let slack = Slack::start();
    let daemon = Daemon::with_platform(&slack).start();
    let owner = slack.private_chat(OWNER);
    let (kind, mut payload) = slack.build_payloads(&owner.draft_event("")).remove(0);
    payload["event"]["text"] = json!(
        "fix <http://main.py|main.py> in <#C1|dev>, see <https://a.io/?b&amp;c|this> &lt;@U9&gt; &amp;lt;"
    );
    slack.push_envelope(kind, payload);
    owner.wait_for_text("echo:");
    let expected = "fix main.py in #dev, see this (https://a.io/?b&c) <@U9> &lt;";
    assert_eq!(AgentLog::in_home(&daemon.home()).count_prompts_containing(expected), 1);
}

#[test]
fn history_backfills_gap_longer_than_retry_window() {
    let slack = Slack::start();
    let mut daemon = Daemon::with_platform(&slack).start();
    let owner = slack.private_chat(OWNER);
    let channel = slack.group_chat(1, OWNER);
    owner.send_and_expect("first", "echo: first");
    let thread = get_thread_client(&channel, &channel.send_text("second"));
    thread.wait_for_text("second");
    daemon.stop();
    owner.send_text("missed directly");
    thread.send_without_mention("missed in the thread");
    let new_thread = get_thread_client(&channel, &channel.send_text("missed mention"));
    new_thread.send_without_mention("missed follow-up");
    (0..20).for_each(|_| drop(channel.send_without_mention("more than a page of talk")));
    slack.drop_unacknowledged();
    owner.send_text("live");
    daemon.start();
    assert!(owner.wait_for_text("missed directly").id <= owner.wait_for_text("live").id);
    thread.wait_for_text("missed in the thread");
    new_thread.wait_for_text("missed follow-up");
    let log = AgentLog::in_home(&daemon.home());
    assert_eq!(
        ["first", "second", "missed mention", "talk"].map(|text| log.count_prompts_containing(text)),
        [1, 1, 1, 0]
    );
}

#[test]
fn send_with_lost_receipt_is_not_duplicated() {
    let slack = Slack::start();
    let _daemon = Daemon::with_platform(&slack).start();
    let owner = slack.private_chat(OWNER);
    owner.inject_fault(Fault::LostReceipt);
    owner.send_text("once");
    owner.wait_for_rejections(1);
    owner.clear_fault();
    owner.send_and_expect("next", "echo: next");
    assert_eq!(owner.count_messages_containing("echo: once"), 1);
}

#[test]
fn refresh_reconnects_and_disabled_socket_mode_is_reported() {
    let slack = Slack::start();
    let daemon = Daemon::with_platform(&slack).start();
    slack.disconnect("refresh_requested");
    slack.private_chat(OWNER).send_and_expect("hello", "echo: hello");
    assert_eq!(slack.calls().iter().filter(|(method, _)| method == "apps.connections.open").count(), 2);
    slack.wait_until_acknowledged();
    slack.disconnect("link_disabled");
    assert!(daemon.wait_for_part("slack", "down").to_string().contains("Socket Mode is off"));
}

#[test]
fn unauthorized_button_press_gets_ephemeral_reply() {
    let slack = Slack::start();
    let _daemon = Daemon::with_platform(&slack).start();
    let thread = slack.group_chat(1, OWNER).in_new_thread();
    thread.send_text("run echo hi");
    let prompt = thread.wait_for_button("Allow");
    thread.as_user(STRANGER).press_button(&prompt, "Allow");
    slack.state().wait_until("an ephemeral reply to the stranger", || slack.ephemeral_messages().pop());
    thread.press_button(&prompt, "Allow");
    thread.wait_for_text("tool said: hi");
}

#[test]
fn sign_in_page_is_not_accepted_as_file() {
    let slack = Slack::start();
    let _daemon = Daemon::with_platform(&slack).start();
    slack.revoke_scope("files:read");
    let owner = slack.private_chat(OWNER);
    owner.send_file(File::new(MediaKind::File, "notes.txt", "words"), "read this");
    owner.wait_for_text("files:read");
}

#[test]
fn wrong_token_is_reported_in_status() {
    let slack = Slack::start();
    let mut daemon =
        Daemon::with_platform(&slack).platform_options("app_token = 'xapp-1-A0SIM-1-wrong'").build();
    daemon.start_without_waiting_for_platforms();
    assert!(daemon.wait_for_part("slack", "down").to_string().contains("check `app_token`"));
}

#[test]
fn missing_upload_scope_is_reported_and_chat_continues() {
    let slack = Slack::start();
    let daemon = Daemon::with_platform(&slack).start();
    slack.revoke_scope("files:write");
    let owner = slack.private_chat(OWNER);
    owner.send_and_expect("say before", "before");
    daemon.expect_cli_success(&[
        "send",
        "--file",
        daemon.write_work_file("notes.txt", "words").to_str().unwrap(),
    ]);
    owner.wait_for_text("missing_scope");
    owner.send_and_expect("say after", "after");
}

#[test]
fn me_message_and_pasted_table_reach_agent() {
    let slack = Slack::start();
    let harness = Harness::start(&slack);
    let owner = slack.private_chat(OWNER);
    send_with_fields(&slack, &owner, "wonders aloud", json!({"subtype": "me_message"}));
    owner.wait_for_text("echo: wonders aloud");

    let raw = |text| json!({"type": "raw_text", "text": text});
    let link = json!({"type": "link", "text": "log", "url": "https://example.org/a"});
    let section = json!({"type": "rich_text_section", "elements": [{"type": "text", "text": "see "}, link]});
    let rows = json!([[raw("job"), raw("a|b")], [raw("lint"), {"type": "rich_text", "elements": [section]}]]);
    let attached = json!({"fallback": "[no preview available]", "blocks": [{"type": "table", "rows": rows}]});
    send_with_fields(&slack, &owner, "which failed?", json!({"attachments": [attached]}));
    owner.wait_for_text("echo: which failed?");
    let expected = "which failed?\n\n| job | a\\|b |\n| lint | see log (https://example.org/a) |";
    assert_eq!(harness.agent_log.count_prompts_containing(expected), 1);
}

#[test]
fn forwarded_and_slack_connect_files_reach_agent() {
    let slack = Slack::start();
    let harness = Harness::start(&slack);
    let owner = slack.private_chat(OWNER);
    let file = |name| slack.build_file_object(&File::new(MediaKind::File, name, "words"));
    let stub =
        json!({"id": file("shared.txt")["id"], "mode": "file_access", "file_access": "check_file_info"});
    let forward = json!({"is_share": true, "is_msg_unfurl": true, "files": [file("forwarded.txt")]});
    send_with_fields(&slack, &owner, "read both", json!({"files": [stub], "attachments": [forward]}));
    owner.wait_for_text("echo:");
    assert_eq!(
        ["shared.txt", "forwarded.txt"].map(|name| harness.agent_log.count_prompts_containing(name)),
        [1, 1]
    );
}

#[test]
fn answer_is_retried_after_workspace_message_limit() {
    let slack = Slack::start();
    let harness = Harness::start(&slack);
    let owner = slack.private_chat(OWNER);
    slack.fail_next_post("message_limit_exceeded");
    owner.send_text("/whoami");
    harness.advance_clock_until(|| owner.count_messages_containing(&owner.user) > 0);
}
