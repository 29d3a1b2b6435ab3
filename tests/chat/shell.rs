//! What a leading `!` runs, and the lifetime of a shell command's processes.

use crate::support::*;

fn wait_for_sleepers(daemon: &Daemon, expected_count: usize) {
    daemon.wait_until(&format!("{expected_count} sleep processes"), || {
        (count_sleep_processes(daemon) == expected_count).then_some(())
    });
}

#[test]
fn a_background_process_returns_at_once_and_runs_until_stop() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let reply = owner.send_and_expect("!sleep 600 & echo started", "running in the background");
    assert!(reply.text.starts_with("started"), "{reply}");
    owner.send_and_expect("!nohup setsid sleep 600 >log 2>&1 &", "running in the background");
    daemon.advance_clock(5 * MINUTE);
    owner.send_and_expect("say next turn", "next turn");
    wait_for_sleepers(&daemon, 2);

    owner.send_text("/stop");
    daemon.wait_until("both notices", || {
        (owner.count_messages_containing("Stopped the background processes") == 2).then_some(())
    });
    assert_eq!(count_sleep_processes(&daemon), 0);
}

#[test]
fn a_background_process_can_keep_writing_output() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect(
        "/shell (until [ -e go ]; do sleep 0.05; done; seq 200000 && touch finished) &",
        "running in the background",
    );
    daemon.write_work_file("go", "");
    daemon
        .wait_until("the output to be drained", || daemon.work_dir().join("finished").exists().then_some(()));
}

#[test]
fn a_crash_terminates_foreground_and_background_processes_and_is_reported() {
    let (telegram, mut daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("!setsid sleep 600 &", "running in the background");
    owner.send_text("!trap '' TERM; sleep 600; true");
    wait_for_sleepers(&daemon, 2);
    daemon.restart();
    wait_for_sleepers(&daemon, 0);
    daemon.wait_until("both notices", || {
        (owner.count_messages_containing("interrupted by a restart") == 2).then_some(())
    });
}

#[test]
fn a_daemon_stop_terminates_background_processes_and_is_reported() {
    let (telegram, mut daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("!sleep 600 &", "running in the background");
    restart_gracefully(&mut daemon);
    wait_for_sleepers(&daemon, 0);
    owner.wait_for_text("because tetherline stopped");
}

#[test]
fn deleting_a_session_terminates_its_background_processes() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("!sleep 600 &", "running in the background");
    owner.send_and_expect(&format!("/delete {}", get_session_id(&owner)), "Stopped the background processes");
    assert_eq!(count_sleep_processes(&daemon), 0);
}

#[test]
fn a_shell_job_returns_at_once_and_its_background_process_runs_until_stop() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    wait_until_processed(&owner);
    daemon.expect_cli_success(&[
        "cron",
        "add",
        "--cron",
        "@hourly",
        "--exec",
        "sleep 600 & echo $((6 * 7))-ready",
    ]);
    daemon.advance_clock(HOUR);
    owner.wait_for_text("42-ready");
    owner.wait_for_text("running in the background");
    wait_for_sleepers(&daemon, 1);
    owner.send_and_expect("/stop", "Stopped the background processes");
    assert_eq!((count_sleep_processes(&daemon), owner.count_messages_containing("failed")), (0, 0));
}

#[test]
fn a_crash_terminates_a_shell_job() {
    let (telegram, mut daemon, _) = start_default();
    wait_until_processed(&telegram.private_chat(OWNER));
    daemon.expect_cli_success(&["cron", "add", "--cron", "@hourly", "--exec", "sleep 600; true"]);
    daemon.advance_clock(HOUR);
    wait_for_sleepers(&daemon, 1);
    daemon.restart();
    wait_for_sleepers(&daemon, 0);
}

#[test]
fn prose_after_an_exclamation_mark_runs_nothing_and_can_go_to_the_agent() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let notes = daemon.write_work_file("notes.md", "notes");
    let artifact = daemon.write_work_file("build/out", "");
    let messages = [
        "!important rules must win -> notes.md",
        "!important is ignored here, why?\nI tried:\nrm -rf build\nand it still fails",
        "!ls shows nothing after\nrm -rf build",
        "!123 is the merge request",
        "! this is wrong",
        "!if it fails > notes.md",
    ];
    for text in messages {
        let confirmation = owner.send_and_expect(text, "Run it in the shell, or send it to the agent?");
        owner.wait_for_text_after(&owner.press_button(&confirmation, "Send to the agent"), "echo:");
        assert_eq!(agent_log.count_prompts_containing(text), 1, "{text}");
    }
    assert_eq!(std::fs::read_to_string(notes).unwrap(), "notes");
    assert!(artifact.exists());
}

#[test]
fn a_multiline_command_runs_only_if_it_is_confirmed() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("!touch refused\ntrue", "touch refused\ntrue");
    owner.send_text("no");
    owner.send_and_expect("!touch confirmed\ntrue", "touch confirmed\ntrue");
    owner.send_and_expect("yes", "Done");
    assert_eq!(["refused", "confirmed"].map(|name| daemon.work_dir().join(name).exists()), [false, true]);
    assert_eq!(agent_log.prompts().len(), 0);
}

#[test]
fn a_program_a_builtin_a_script_and_a_profile_function_run_at_once() {
    let (telegram, daemon, _) =
        start_with(|builder| builder.config("shell_profile = 'greet() { echo hello; }'"));
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file("script.sh", "#!/bin/sh\necho scripted");
    let commands = [
        ("!chmod +x script.sh", "Done"),
        ("!cd /; pwd", "/"),
        ("!ls|wc -l", "1"),
        ("!./script.sh", "scripted"),
        ("!greet", "hello"),
    ];
    for (command, expected) in commands {
        assert!(owner.send_and_expect(command, expected).buttons.is_empty(), "{command}");
    }
}

#[test]
fn prose_after_an_exclamation_mark_from_a_member_is_a_prompt() {
    let (telegram, _daemon, _) = start_default();
    telegram
        .private_chat(MEMBER)
        .send_and_expect("!important is ignored here", "echo: !important is ignored here");
}
