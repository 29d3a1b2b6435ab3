use std::time::Duration;

use serde_json::json;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::discord::{BOT_ROLE, Discord, GUILD};
use tetherline_fixtures::simulator::{
    ChatAddress, ChatClient, MEMBER, OWNER, OutboundFrame, STRANGER, Simulator,
};

conformance!(Discord, without: [inbound_requests, token_expiry, format_rejection]);

#[test]
fn gateway_heartbeats_and_resumes_after_reconnect_close_and_crash() {
    let discord = Discord::start();
    discord.configure(|settings| settings.heartbeat_ms = 1500);
    let mut daemon = Daemon::with_platform(&discord).start();
    let owner = discord.private_chat(OWNER);
    let simulator_state = discord.state();
    simulator_state.wait_for_counter("heartbeats", 1);
    for (resumes, interruption) in
        (1..).zip([OutboundFrame::Json(json!({"op": 7, "d": null})), OutboundFrame::Close(4000)])
    {
        discord.inject_frame(interruption);
        simulator_state.wait_for_counter("resumes", resumes);
    }
    daemon.kill();
    owner.send_text("while away");
    daemon.start();
    owner.wait_for_text("echo: while away");
    assert_eq!(simulator_state.get_counter("identifies"), 1);
}

#[test]
fn history_backfills_after_gateway_session_expires() {
    let discord = Discord::start();
    let mut daemon = Daemon::with_platform(&discord).start();
    let owner = discord.private_chat(OWNER);
    let channel = discord.group_chat(1, OWNER);
    let thread = channel.in_new_thread();
    for client in [&owner, &channel, &thread] {
        client.send_and_expect("early", "early");
    }
    daemon.stop();
    discord.expire_session();
    owner.send_text("missed directly");
    thread.send_without_mention("missed in the thread");
    (0..120).for_each(|_| drop(channel.send_without_mention("more than a page of talk")));
    channel.send_text("missed mention");
    daemon.start();
    owner.wait_for_text("missed directly");
    thread.wait_for_text("missed in the thread");
    channel.wait_for_text("missed mention");
    let log = AgentLog::in_home(&daemon.home());
    assert_eq!((log.count_prompts_containing("early"), log.count_prompts_containing("talk")), (3, 0));
}

#[test]
fn missing_intent_is_reported_and_not_retried() {
    let discord = Discord::start();
    discord.configure(|settings| settings.content_intent = false);
    let mut daemon = Daemon::with_platform(&discord).build();
    daemon.start_without_waiting_for_platforms();
    assert!(daemon.wait_for_part("discord", "down").to_string().contains("Message Content intent is off"));
    assert_eq!(discord.state().get_counter("identifies"), 1);
}

#[test]
fn last_daily_identifies_are_reserved() {
    let discord = Discord::start();
    discord.configure(|settings| settings.remaining_identifies = 3);
    let mut daemon = Daemon::with_platform(&discord).build();
    daemon.start_without_waiting_for_platforms();
    daemon.wait_for_part("discord", "retrying");
    assert_eq!(discord.state().get_counter("identifies"), 0);
    discord.configure(|settings| settings.remaining_identifies = 1000);
    daemon.advance_clock(Duration::from_secs(3601));
    daemon.wait_for_part("discord", "up");
}

#[test]
fn rate_limit_bucket_is_never_exceeded() {
    let discord = Discord::start();
    let daemon = Daemon::with_platform(&discord).start();
    let owner = discord.private_chat(OWNER);
    (0..7).for_each(|_| drop(owner.send_text("/whoami")));
    discord.state().wait_until("a full bucket", || (owner.messages().len() >= 5).then_some(()));
    daemon.advance_clock(Duration::from_secs(5));
    discord.state().wait_until("the rest", || (owner.messages().len() == 7).then_some(()));
    assert_eq!(discord.state().get_counter("overdrawn buckets"), 0);
}

#[test]
fn slash_commands_are_registered_and_interactions_acknowledged() {
    let discord = Discord::start();
    let _daemon = Daemon::with_platform(&discord).start();
    assert!(discord.commands().contains(&"stop".to_owned()));
    let channel = discord.group_chat(1, OWNER);
    let command = channel.draft_event("/whoami");
    discord.send_slash_command(&command);
    channel.wait_for_text_after(&command, &channel.user);
    channel.send_text("run echo hi");
    let prompt = channel.wait_for_button("Allow");
    channel.as_user(STRANGER).press_button(&prompt, "Allow");
    channel.press_button(&prompt, "Allow");
    channel.wait_for_text("tool said: hi");
    let responses = discord
        .state()
        .wait_until("three answers", || Some(discord.callbacks()).filter(|callbacks| callbacks.len() == 3));
    let kinds: Vec<_> = responses
        .iter()
        .map(|response| (response["type"].as_u64(), response["data"]["flags"].as_u64()))
        .collect();
    assert_eq!(kinds, [(Some(4), Some(64)), (Some(4), Some(64)), (Some(6), None)]);
}

#[test]
fn thread_isolation_creates_thread_per_mention_when_permitted() {
    let discord = Discord::start();
    let _daemon = Daemon::with_platform(&discord).platform_options("thread_isolation = true").start();
    let channel = discord.group_chat(1, OWNER);
    channel.as_user(STRANGER).send_text("no thread for me");
    let thread = Some(Discord::get_message_id(&channel.send_text("apples")));
    let thread = ChatClient { address: ChatAddress { thread, ..channel.address.clone() }, ..channel.clone() };
    thread.wait_for_text("apples");
    let sent_event = thread.as_user(MEMBER).send_without_mention("recall");
    assert!(thread.wait_for_text_after(&sent_event, "recall:").text.contains("apples"));
    let thread_calls = discord.calls().into_iter().filter(|(_, path, _)| path.ends_with("/threads"));
    assert!(thread_calls.map(|(.., body)| body).all(|body| body == json!({"name": "apples"})));
    discord.configure(|settings| settings.may_make_threads = false);
    assert_eq!(channel.send_and_expect("pears", "pears").thread, None);
}

#[test]
fn role_mention_is_accepted_and_listed_guild_needs_no_mention() {
    let discord = Discord::start();
    let daemon = Daemon::with_platform(&discord).start();
    let channel = discord.group_chat(1, OWNER);
    let (kind, mut message) = discord.build_dispatch(&channel.draft_event("")).unwrap();
    (message["content"], message["mentions"]) = (json!(format!("<@&{BOT_ROLE}> /whoami")), json!([]));
    message["mention_roles"] = json!([BOT_ROLE]);
    discord.dispatch(kind, message);
    channel.wait_for_text(&channel.user);
    drop(daemon);
    let _daemon = Daemon::with_platform(&discord)
        .platform_options(&format!("group_reply_all_guilds = '{GUILD}'"))
        .start();
    channel.send_without_mention("no mention");
    channel.wait_for_text("no mention");
}

#[test]
fn messages_are_delivered_without_read_history_permission() {
    let discord = Discord::start();
    discord.configure(|settings| settings.may_read_history = false);
    let _daemon = Daemon::with_platform(&discord).start();
    let channel = discord.group_chat(1, OWNER);
    channel.send_text("run echo hi");
    channel.press_button(&channel.wait_for_button("Allow"), "Allow");
    assert_eq!(channel.wait_for_text("tool said: hi").reply_to, None);
}

#[test]
fn unsupported_sticker_is_reported_in_channel() {
    let discord = Discord::start();
    let _daemon = Daemon::with_platform(&discord).start();
    let owner = discord.group_chat(1, OWNER);
    let (kind, mut message) = discord.build_dispatch(&owner.draft_event("")).unwrap();
    message["content"] = "".into();
    message["sticker_items"] = json!([{"id": "1", "name": "wave", "format_type": 1}]);
    discord.dispatch(kind, message);
    owner.wait_for_text("(sticker)");
}
