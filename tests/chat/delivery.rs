//! Nothing is lost or done twice between the platform and the agent.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::*;

#[test]
fn redelivered_message_runs_once_across_restart() {
    let (telegram, mut daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let sent_event = owner.send_text("say once");
    wait_for_exact_text(&owner, "once");
    wait_until_processed(&owner);
    daemon.kill();
    daemon.start();
    telegram.deliver(&sent_event);
    owner.send_and_expect("recall", "recall: say once");
    assert_eq!(
        (
            agent_log.count_prompts_containing("say once"),
            owner.texts().iter().filter(|text| *text == "once").count()
        ),
        (1, 1)
    );
}

#[test]
fn permanent_send_failure_is_listed_in_status() {
    let (telegram, mut daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.inject_fault(Fault::Gone);
    owner.send_text("say into the void");
    daemon.wait_for_status("a failed send", |status| status["outbox"][0]["failed"] == true);
    owner.clear_fault();
    restart_gracefully(&mut daemon);
    owner.send_and_expect("/status", "could not be sent: 1");
    assert_eq!(owner.count_messages_containing("into the void"), 1, "only /status names the prompt");
}

#[test]
fn answers_are_delivered_in_order_after_outage_and_restart() {
    let (telegram, mut daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.inject_fault(Fault::Outage);
    for (turns, word) in (1..).zip(["one", "two", "three"]) {
        owner.send_text(&format!("say {word}"));
        daemon.wait_for_status("a waiting answer", |status| {
            status["outbox"][0]["count"] == turns && !status["outbox"][0]["reason"].is_null()
        });
    }
    daemon.kill();
    owner.clear_fault();
    daemon.start();
    wait_for_exact_text(&owner, "three");
    assert_eq!(owner.texts(), ["one", "two", "three"]);
    assert_eq!(agent_log.prompts().len(), 3);
}

#[test]
fn outgoing_rate_limit_delays_without_dropping() {
    let (telegram, daemon, _) =
        start_with(|builder| builder.config("[outgoing_rate_limit]\nmax_per_second = 0.001\nburst = 1"));
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("say one", "one");
    owner.send_text("say two");
    daemon.wait_for_status("a waiting answer", |status| {
        status["days"][0]["turns"] == 2 && status["outbox"][0]["count"] == 1
    });
    assert_eq!(owner.count_messages_containing("two"), 0);
    daemon.advance_clock(20 * MINUTE);
    wait_for_exact_text(&owner, "two");
}

#[test]
fn oversized_table_is_split_and_rejected_markup_falls_back_to_plain_text() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let rows: String = (0..150)
        .map(|row| format!("| r{row} | {} |\n", if row == 0 { "wide ".repeat(6) } else { "x".into() }))
        .collect();
    daemon.write_work_file(
        "table.md",
        format!("{}\n\n| name | value |\n|---|---|\n{rows}\nThe end", "Words. ".repeat(450)),
    );
    owner.send_and_expect("cat table.md", "The end");
    let all_text = owner.texts().concat();
    assert!(owner.messages().len() > 1 && (0..150).all(|row| all_text.contains(&format!("r{row}"))));
    owner.inject_fault(Fault::Format);
    assert!(!owner.send_and_expect("say **bold** move", "bold move").formatted);
}

#[test]
fn stale_messages_and_initial_backlog_require_confirmation() {
    let telegram = Telegram::start();
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    let deliver_aged = |client: &ChatClient, text: &str, age: i64| {
        let event = client.draft_event(text);
        telegram.deliver(&tetherline_fixtures::simulator::Event {
            timestamp_ms: event.timestamp_ms - age,
            ..event
        });
    };
    deliver_aged(&owner, "say early one", 60_000);
    deliver_aged(&owner, "say early two", 50_000);
    let daemon = Daemon::with_platform(&telegram).start();
    let confirm = wait_for_request(&owner, "not run yet (2)");
    let agent_log = AgentLog::in_home(&daemon.home());
    assert_eq!(agent_log.prompts().len(), 0);
    owner.send_and_expect("/new", "New session");
    owner.wait_for_text_after(&owner.press_button(&confirm, "Run"), "early two");
    daemon.advance_clock(3 * HOUR);
    deliver_aged(&member, "say recent", 50 * 60_000);
    member.wait_for_text("recent");
    deliver_aged(&member, "say ancient", 70 * 60_000);
    wait_for_request(&member, "ancient");
    member.send_text("no");
    wait_until_processed(&member);
    assert_eq!(
        [agent_log.count_prompts_containing("early one"), agent_log.count_prompts_containing("ancient")],
        [1, 0]
    );
}

#[test]
fn turn_interrupted_by_reboot_offers_continue_and_is_not_rerun() {
    let (telegram, mut daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("say earlier", "earlier");
    start_blocked_turn(&daemon, &owner, "long");
    owner.send_and_expect("say queued", "Queued");
    wait_until_processed(&owner);
    daemon.kill();
    // Keepers first, so that none sees its agent end.
    let mut processes = daemon.list_processes();
    processes.sort_by_key(|(_, command)| !command.contains("keeper"));
    for (pid, _) in processes {
        let _ = kill(Pid::from_raw(pid as i32), Signal::SIGKILL);
    }
    daemon.start();
    let offer = owner.wait_for_button("Continue");
    assert!(offer.text.contains("interrupted"), "{offer}");
    wait_for_exact_text(&owner, "queued");
    owner.wait_for_text_after(&owner.press_button(&offer, "Continue"), "carry on");
    assert_eq!(agent_log.count_prompts_containing("hold long"), 1);
    assert!(agent_log.prompts().iter().all(|prompt| prompt.session == agent_log.prompts()[0].session));
}

#[test]
fn embedded_cli_daemon_does_not_process_chat_turn_or_queue() {
    let (telegram, mut daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &owner, "long");
    owner.send_and_expect("say queued", "Queued");
    daemon.kill();
    release_turn(&daemon, "long");
    assert_eq!(daemon.expect_cli_success(&["ask", "say at the desk"]).trim(), "at the desk");
    assert_eq!(agent_log.count_prompts_containing("say queued"), 0);
    daemon.start();
    wait_for_exact_text(&owner, "long done");
    wait_for_exact_text(&owner, "queued");
}

#[test]
fn shutdown_terminates_agents_and_notifies_chat() {
    let (telegram, mut daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_text("child\ndeaf\nhold long");
    wait_until_blocked(&daemon, "long");
    assert!(daemon.stop().success());
    assert_eq!(daemon.list_processes(), []);
    daemon.start();
    owner.wait_for_text("interrupted because tetherline was stopped");
    assert_eq!(agent_log.prompts().len(), 1);
}

#[test]
fn non_resumable_session_resets_only_after_confirmation() {
    let (telegram, mut daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("say the password is swordfish", "swordfish");
    daemon.stop();
    std::fs::remove_dir_all(daemon.home().join(".claude/projects")).unwrap();
    daemon.start();
    let offer = owner.send_and_expect("say later", "could not resume");
    assert_eq!(agent_log.count_prompts_containing("say later"), 0);
    owner.press_button(&offer, "Start afresh");
    wait_for_exact_text(&owner, "later");
    assert!(agent_log.prompts()[1].text.contains("swordfish"), "the transcript stands in for the context");
}

#[test]
fn missing_agent_disables_only_its_project() {
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&telegram)
        .agent_options("cmd = \"no-such-agent\"")
        .add_project("other")
        .with_platform(&telegram)
        .start();
    let owner = telegram.private_chat(OWNER);
    let notice = owner.send_and_expect("say hello", "no-such-agent");
    assert!(notice.text.contains("was not found in") && notice.text.contains("not run"), "{notice}");
    assert!(daemon.wait_for_part("project demo", "down").to_string().contains("no-such-agent"));
    owner.send_and_expect("/project other", "Now in");
    owner.send_and_expect("say hello", "hello");
}

#[test]
fn retention_deletes_old_history_and_received_files() {
    let (telegram, daemon, agent_log) =
        start_with(|builder| builder.config("[retention]\nhistory_days = 30"));
    let owner = telegram.private_chat(OWNER);
    owner.wait_for_text_after(
        &owner.send_file(File::new(MediaKind::File, "old.txt", "old"), "say kept a while"),
        "kept a while",
    );
    let received = agent_log.prompts()[0]
        .text
        .split("[Attached: ")
        .nth(1)
        .unwrap()
        .split(']')
        .next()
        .unwrap()
        .to_owned();
    assert!(std::path::Path::new(&received).exists());
    daemon.advance_clock(31 * 24 * HOUR);
    daemon.wait_until("the file to expire", || (!std::path::Path::new(&received).exists()).then_some(()));
    owner.send_and_expect("/history", "Nothing has been said");
}
