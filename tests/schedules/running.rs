//! Busy sessions, failures and timeouts.

use crate::{HOUR, Harness};

#[test]
fn job_waits_for_busy_session_and_overlapping_run_is_skipped_with_notice() {
    let harness = Harness::start();
    let owner = harness.owner_chat();
    let id = harness.add_cron_job("@every 10m", &["--prompt", "say patient"]);
    owner.send_text("hold gate");
    harness
        .daemon
        .wait_until("the turn", || (harness.count_prompts_containing("hold gate") == 1).then_some(()));
    harness.advance_to_next_run(&id);
    owner.wait_for_text("⏰");
    harness.advance_to_next_run(&id);
    owner.wait_for_text("Skipped");
    assert_eq!(harness.count_prompts_containing("patient"), 0);
    std::fs::write(harness.daemon.work_dir().join("gate"), "").unwrap();
    harness.wait_for_answers("patient", 1);
    harness.wait_until_processed();
    assert_eq!(harness.count_prompts_containing("patient"), 1);
}

#[test]
fn session_mode_selects_reused_or_new_context() {
    let harness = Harness::start();
    let owner = harness.owner_chat();
    owner.send_and_expect("apples", "echo: apples");
    for (mode, remembers) in [("reuse", true), ("new_per_run", false)] {
        let id = harness.add_cron_job("@yearly", &["--prompt", "recall", "--session-mode", mode]);
        let before = owner.draft_event("");
        harness.daemon.expect_cli_success(&["cron", "exec", &id]);
        assert_eq!(owner.wait_for_text_after(&before, "recall:").text.contains("apples"), remembers);
    }
    assert!(owner.send_and_expect("recall", "recall:").text.contains("apples"));
}

#[test]
fn job_prompt_is_not_parsed_as_command() {
    let harness = Harness::start();
    let id = harness.add_cron_job("@yearly", &["--prompt", "/pair member"]);
    harness.daemon.expect_cli_success(&["cron", "exec", &id]);
    harness.owner_chat().wait_for_text("echo: /pair member");
}

#[test]
fn repeatedly_failing_job_is_paused_with_notice() {
    let harness = Harness::start();
    let id = harness.add_cron_job("@every 1h", &["--prompt", "fail 400", "--mute"]);
    for round in 1..=3 {
        harness.advance_to_next_run(&id);
        harness
            .daemon
            .wait_until("the run", || (harness.count_prompts_containing("fail 400") == round).then_some(()));
        harness.wait_until_processed();
    }
    assert!(
        harness.owner_chat().wait_for_text("failed 3 times").text.contains(&format!("/cron enable {id}"))
    );
    assert_eq!(["enabled", "next_run"].map(|field| harness.get_job_field(&id, field)), ["false", "null"]);
    assert!(harness.daemon.get_status()["schedules"][0]["last_error"].is_string());
}

#[test]
fn run_is_stopped_at_job_timeout() {
    let harness = Harness::start();
    let id = harness.add_cron_job("@yearly", &["--prompt", "hold never", "--timeout-mins", "5"]);
    harness.daemon.expect_cli_success(&["cron", "exec", &id]);
    harness
        .daemon
        .wait_until("the run", || (harness.count_prompts_containing("hold never") == 1).then_some(()));
    harness.daemon.advance_clock(HOUR / 10);
    harness
        .daemon
        .wait_until("the failure", || (harness.get_job_field(&id, "last_error") != "null").then_some(()));
    harness.wait_until_processed();
}

#[test]
fn shell_job_reports_output_failure_and_timeout() {
    let harness = Harness::start();
    let run = |line: &str| {
        harness.daemon.expect_cli_success(&[
            "cron",
            "exec",
            &harness.add_cron_job("@yearly", &["--exec", line, "--silent"]),
        ])
    };
    run("echo $((6 * 7))00");
    harness.owner_chat().wait_for_text("4200");
    run("echo $((6 * 7))99 >&2; exit 3");
    assert!(harness.owner_chat().wait_for_text("4299").text.contains("exit status: 3"));
    run("touch started; sleep 600");
    harness
        .daemon
        .wait_until("the command", || harness.daemon.work_dir().join("started").exists().then_some(()));
    harness.daemon.advance_clock(HOUR);
    harness.owner_chat().wait_for_text("stopped after 30 min");
}

#[test]
fn shell_job_interrupted_by_restart_is_reported_and_not_rerun() {
    let harness = Harness::start();
    let id = harness.add_cron_job("@yearly", &["--exec", "echo >> started; sleep 600"]);
    harness.daemon.expect_cli_success(&["cron", "exec", &id]);
    let started =
        || std::fs::read(harness.daemon.work_dir().join("started")).ok().filter(|bytes| !bytes.is_empty());
    harness.daemon.wait_until("the command", started);
    harness.daemon.panic_actors("scheduler");
    harness.owner_chat().wait_for_text("outcome is unknown");
    assert_eq!(started().unwrap(), b"\n");
}
