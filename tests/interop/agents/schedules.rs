//! A real agent schedules a job, and its result reaches the chat that asked.

use tetherline_fixtures::simulator::{MEMBER, Simulator};

use super::harness::{ALLOW_BUTTON, Harness};
use super::real::{CLAUDE, CODEX};

/// The job is announced, runs when it is due, and reaches no other chat.
fn assert_job_runs_in_requesting_chat(harness: &Harness, create_job: impl FnOnce()) {
    let other = harness.telegram.private_chat(MEMBER);
    other.send_and_expect("/whoami", &other.user);
    create_job();
    assert!(harness.owner_chat().wait_for_button("Delete").text.contains("@every 1h"));
    harness.owner_chat().wait_for_text("tool said:");
    harness.daemon.advance_clock(std::time::Duration::from_secs(3601));
    harness
        .owner_chat()
        .wait_for_message("the job's result", |bot_message| bot_message.text.starts_with("on-schedule"));
    assert_eq!(other.count_messages_containing("on-schedule"), 0);
}

#[test]
fn claude_code_schedules_job_through_shell_tool() {
    let harness = Harness::start(&CLAUDE);
    harness.send_and_expect_answer("system cron", "system: yes");
    assert_job_runs_in_requesting_chat(&harness, || {
        let command = "run tetherline cron add --cron '@every 1h' --prompt 'say on-schedule'";
        harness
            .press_button_at(&harness.send_and_expect_request(command, "tetherline cron add"), ALLOW_BUTTON);
    });
}

#[test]
fn codex_schedules_job_through_escalated_shell_tool() {
    let harness = Harness::start(&CODEX);
    assert_job_runs_in_requesting_chat(&harness, || {
        let command = "escalate cc-connect cron add --cron '@every 1h' --prompt 'say on-schedule'";
        harness
            .press_button_at(&harness.send_and_expect_request(command, "cc-connect cron add"), ALLOW_BUTTON);
    });
}

#[test]
fn codex_schedules_and_sends_through_dynamic_tools() {
    let harness = Harness::start(&CODEX);
    assert_job_runs_in_requesting_chat(&harness, || {
        harness
            .owner_chat()
            .send_text(r#"tool tetherline_schedule {"cron": "@every 1h", "prompt": "say on-schedule"}"#);
    });
    std::fs::write(harness.daemon.work_dir().join("notes.txt"), "words").unwrap();
    harness.owner_chat().send_text(r#"tool tetherline_send {"files": ["notes.txt"]}"#);
    assert_eq!(harness.owner_chat().wait_for_file("notes.txt").bytes, b"words");
}
