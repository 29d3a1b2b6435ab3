//! The prompt queue, stopping, and the agent process lifecycle.

use crate::support::*;

#[test]
fn consecutive_queued_messages_from_one_user_are_merged() {
    let (telegram, daemon, agent_log) =
        start_with(|builder| builder.platform_options("share_session_in_channel = true"));
    let owner = telegram.group_chat(1, OWNER);
    let member = telegram.group_chat(1, MEMBER);
    start_blocked_turn(&daemon, &owner, "first");
    for (client, text) in
        [(&owner, "one"), (&owner, "two"), (&member, "three"), (&owner, "/review this"), (&owner, "say last")]
    {
        client.send_text(text);
    }
    owner.send_and_expect("/queue", "5. say last");
    release_turn(&daemon, "first");
    wait_for_exact_text(&owner, "last");
    let prompts: Vec<_> = agent_log.prompts().into_iter().skip(1).map(|prompt| prompt.text).collect();
    assert_eq!(prompts, ["one\n\ntwo", "three", "/review this", "say last"]);
    assert_eq!(owner.count_messages_containing("Queued"), 1);
}

#[test]
fn full_queue_rejects_message_with_reply() {
    let (telegram, daemon, agent_log) =
        start_with(|builder| builder.config("[rate_limit]\nmax_messages = 0"));
    let owner = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &owner, "first");
    let sent: Vec<_> = (1..=101).map(|number| owner.send_text(&format!("say number {number}."))).collect();
    assert_eq!(owner.wait_for_text("queue is full").reply_to, Some(sent[100].id));
    release_turn(&daemon, "first");
    wait_for_exact_text(&owner, "number 100.");
    assert_eq!(agent_log.prompts()[1].text.matches("say number").count(), 100);
}

#[test]
fn split_paste_is_one_turn() {
    let (telegram, _daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let pieces =
        ["a".repeat(4096), "b".repeat(4096), "say pasted".to_owned()].map(|text| owner.draft_event(&text));
    pieces.iter().for_each(|piece| telegram.deliver(piece));
    wait_for_exact_text(&owner, "pasted");
    assert_eq!(agent_log.prompts().len(), 1);
}

#[test]
fn stop_is_confirmed_after_unresponsive_agent_and_tools_exit() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_text("child\ndeaf\nhold forever");
    wait_until_blocked(&daemon, "forever");
    owner.send_text("say never");
    let stopped = owner.send_and_expect("/stop", "Stopped");
    assert!(!is_running(&daemon, agent_log.children()[0]) && !is_running(&daemon, agent_log.starts()[0].pid));
    assert!(stopped.text.contains("say never"), "it says what it cleared: {stopped}");
    owner.send_and_expect("recall", "hold forever");
    assert_eq!(agent_log.count_prompts_containing("say never"), 0);
}

#[test]
fn interrupt_keeps_queue_and_process() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &owner, "forever");
    owner.send_text("say next");
    owner.send_and_expect("/interrupt", "The turn was ended");
    wait_for_exact_text(&owner, "next");
    assert_eq!(agent_log.starts().len(), 1);
}

#[test]
fn ps_command_steers_running_turn() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_text("hold first");
    wait_until_blocked(&daemon, "first");
    owner.send_and_expect("/ps say steered", "Added to the running turn");
    release_turn(&daemon, "first");
    wait_for_exact_text(&owner, "steered");
    owner.send_and_expect("/usage", "Turns in this session: 1");
}

#[test]
fn crash_reports_stderr_and_next_message_resumes() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("say before", "before");
    let notice = owner.send_and_expect("child\ncrash", "crashed");
    assert!(notice.source.contains("<pre>") && notice.buttons[0].label == "Continue", "{notice}");
    owner.send_and_expect("recall", "say before");
    assert!(!is_running(&daemon, agent_log.children()[0]));
    owner.send_and_expect("fail 401", "refused its key");
    owner.send_and_expect("fail 429", "overloaded or limiting");
    owner.send_and_expect("bigline 9000000\nsay still here", "still here");
}

#[test]
fn idle_agent_is_terminated_unless_it_has_pending_work() {
    let (telegram, daemon, agent_log) = start_default();
    let idle = telegram.private_chat(OWNER);
    let asking = telegram.private_chat(MEMBER);
    let background = telegram.private_chat(EXTRA_MEMBERS.start);
    idle.send_and_expect("child\nsay remember me", "remember me");
    trigger_permission_request(&asking, "file");
    background.send_and_expect("/allow Bash", "Allowed");
    background.send_and_expect("bg sleep 600", "tool said");
    daemon.wait_until("the background command", || (count_sleep_processes(&daemon) == 2).then_some(()));
    daemon.advance_clock(16 * MINUTE);
    wait_for_agent_count(&daemon, 2);
    assert!(!is_running(&daemon, agent_log.starts()[0].pid) && !is_running(&daemon, agent_log.children()[0]));
    idle.send_and_expect("recall", "remember me");
    background.send_and_expect("/stop", "Stopped");
    assert_eq!(count_sleep_processes(&daemon), 0, "{:?}", daemon.list_processes());
}

#[test]
fn turns_queue_for_slot_and_owner_bypasses_turn_awaiting_input() {
    let (telegram, daemon, agent_log) = start_with(|builder| builder.config("[agents]\nmax_live = 1"));
    let [first, second, third] = [0, 1, 2].map(|number| telegram.private_chat(EXTRA_MEMBERS.start + number));
    first.send_and_expect("say idle", "idle");
    start_blocked_turn(&daemon, &second, "busy");
    assert!(!is_running(&daemon, agent_log.starts()[0].pid), "the idle agent made room");
    first.send_and_expect("run touch asked", "number 1 in line");
    third.send_and_expect("say third", "number 2 in line");
    release_turn(&daemon, "busy");
    let request_message = wait_for_request(&first, "touch asked");
    telegram.private_chat(OWNER).send_and_expect("say the owner", "the owner");
    assert_eq!(agent_log.count_prompts_containing("third"), 0);
    first.press_button(&request_message, "Deny");
    wait_for_exact_text(&third, "third");
}

#[test]
fn idle_and_turn_timeouts_exclude_time_awaiting_input() {
    let (telegram, daemon, _) =
        start_with(|builder| builder.config("idle_timeout_mins = 10\nmax_turn_time_mins = 30"));
    let silent = telegram.private_chat(OWNER);
    let asking = telegram.private_chat(MEMBER);
    start_blocked_turn(&daemon, &silent, "forever");
    asking.send_text("run touch file\nhold then\nsay finished");
    let request_message = wait_for_request(&asking, "touch file");
    wait_until_processed(&silent);
    daemon.advance_clock(45 * MINUTE);
    silent.wait_for_text("The turn was interrupted");
    asking.press_button(&request_message, "Allow");
    wait_until_blocked(&daemon, "then");
    release_turn(&daemon, "then");
    wait_for_exact_text(&asking, "finished");

    let (telegram, daemon, _) = start_with(|builder| builder.config("max_turn_time_mins = 5"));
    start_blocked_turn(&daemon, &telegram.private_chat(OWNER), "forever");
    daemon.advance_clock(6 * MINUTE);
    telegram.private_chat(OWNER).wait_for_text("time limit of 5 min");
}

#[test]
fn background_command_completion_starts_turn() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/allow Bash", "Allowed");
    let started = owner.send_and_expect("bg while [ ! -e go ]; do sleep 0.05; done\nsay started", "started");
    release_turn(&daemon, "go");
    owner.wait_for_message("an unprompted answer", |message| message.id > started.id);
    owner.send_and_expect("/usage", "Turns in this session: 2");
}

#[test]
fn continue_after_usage_limit_reset_survives_restart() {
    let (telegram, mut daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let notice = owner.send_and_expect("limit", "It resets at");
    assert_eq!(notice.buttons[1].label, "Switch provider");
    owner.wait_for_text_after(&owner.press_button(&notice, "Continue at"), "I will carry on at");
    restart_gracefully(&mut daemon);
    assert_eq!(agent_log.prompts().len(), 1);
    daemon.advance_clock(2 * HOUR);
    owner.wait_for_text("echo: Your last turn was cut short");
}

#[test]
fn turn_of_renamed_project_can_be_stopped() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/new stranded", "stranded");
    start_blocked_turn(&daemon, &owner, "never");
    daemon.reload_with("\"demo\"", "\"renamed\"");
    owner.send_and_expect("/whoami", "renamed");
    owner.send_and_expect("/stop stranded", "Stopped");
}
