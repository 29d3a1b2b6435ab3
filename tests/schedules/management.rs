//! The commands, in the chat and in the terminal.

use tetherline_fixtures::Daemon;

use crate::{HOUR, Harness};

#[test]
fn cron_next_needs_no_daemon() {
    let daemon = Daemon::builder().build();
    let next = |expression| {
        daemon.run_cli(&[
            "cron",
            "next",
            expression,
            "--from",
            "2027-03-13T12:00:00Z",
            "--tz",
            "America/New_York",
            "-n",
            "2",
        ])
    };
    assert_eq!(next("30 2 * * *").stdout, "2027-03-14T03:00:00-04:00\n2027-03-15T02:30:00-04:00\n");
    for (expression, expected_error) in
        [("0 0 30 2 *", "never run"), ("0 25 * * *", "not a valid hour"), ("daily", "five fields")]
    {
        let rejected = next(expression);
        assert!(rejected.code == Some(1) && rejected.stderr.contains(expected_error), "{rejected:?}");
    }
}

#[test]
fn job_is_managed_from_its_chat() {
    let harness = Harness::start();
    let owner = harness.owner_chat();
    owner.send_and_expect("/cron", "Nothing is scheduled");
    let added = owner.send_and_expect("/cron add 0 9 * * mon say weekly *report*", "Scheduled").text;
    assert!(added.contains("Next: Mon ") && added.contains("09:00 (America/New_York)"), "{added}");
    let id = harness.expect_single_job_id();
    owner.send_and_expect("/cron", &format!("{id} say weekly *report*"));
    owner.send_and_expect(&format!("/cron disable {id}"), "Paused");
    harness.daemon.advance_clock(200 * HOUR);
    owner.send_and_expect(&format!("/cron enable {id}"), "Next:");
    owner.send_text(&format!("/cron exec {id}"));
    harness.wait_for_answers("weekly", 1);
    owner.send_and_expect(&format!("/cron mute {id}"), "Muted");
    owner.send_and_expect(&format!("/cron exec {id}"), "runs now");
    harness
        .daemon
        .wait_until("the muted run", || (harness.count_prompts_containing("weekly") == 2).then_some(()));
    harness.wait_until_processed();
    assert_eq!(owner.texts().iter().filter(|text| text.starts_with("weekly")).count(), 1);
    owner.send_and_expect(&format!("/cron del {id}"), "Deleted");
    owner.send_and_expect(&format!("/cron del {id}"), "There is no job");
}

#[test]
fn chat_accepts_every_schedule_syntax_and_explains_errors() {
    let harness = Harness::start();
    let owner = harness.owner_chat();
    owner.send_and_expect("/cron add CRON_TZ=Asia/Shanghai @daily first", "00:00 (Asia/Shanghai)");
    owner.send_and_expect("/cron add @every 2h second", "Scheduled");
    owner.send_and_expect("/cron add \"*/5 * * * *\" third\nline", "Scheduled");
    let prompts: Vec<_> = harness.list_jobs("cron").iter().map(|job| job["prompt"].clone()).collect();
    assert_eq!(prompts, ["first", "second", "third\nline"]);
    owner.send_and_expect("/cron add 0 9 * * write a report", "not a valid weekday");
    owner.send_and_expect("/cron add 0 0 31 2 * never", "never run");
    owner.send_and_expect("/cron add @every 1s spin", "more than once a minute");
    owner.send_and_expect("/cron what", "/cron add 0 9");
    owner.send_and_expect("/timer soon tea", "not a time");
    owner.send_and_expect("/cron add 0 0 9 * * * with seconds", "five");
    owner.send_and_expect("/cron add 0 0 9 * * mon-fri with seconds", "five");
    owner.send_and_expect("/cron add @every 1h 30m fourth", "@every 1h 30m ·");
}

#[test]
fn timer_accepts_multi_word_times() {
    let harness = Harness::start();
    for time in ["1h 30m", "30 minutes", "9:00 pm", "18:30:00", "2999-05-16 09:00", "2999-05-16"] {
        harness.owner_chat().send_and_expect(&format!("/timer {time} 2 teas"), "2 teas");
    }
    let timers = harness.list_jobs("timer");
    assert!(timers.len() == 6 && timers.iter().all(|timer| timer["prompt"] == "2 teas"), "{timers:?}");
    let rejected = harness.daemon.run_cli(&["timer", "add", "--delay", "01:30", "--prompt", "tea"]).stderr;
    assert!(rejected.contains("1h30m"), "{rejected}");
}

#[test]
fn restore_does_not_refire_overdue_job() {
    let mut harness = Harness::start();
    let id = harness.add_cron_job("@every 1h", &["--prompt", "say report"]);
    harness.daemon.expect_cli_success(&["backup", "new/"]);
    harness.daemon.stop();
    let backup =
        std::fs::read_dir(harness.daemon.work_dir().join("new")).unwrap().next().unwrap().unwrap().path();
    let overdue = "UPDATE jobs SET next = 1, job = json_set(job, '$.state.next', 1)";
    rusqlite::Connection::open(&backup).unwrap().execute(overdue, []).unwrap();
    harness.daemon.expect_cli_success(&["restore", backup.to_str().unwrap()]);
    harness.daemon.start();
    harness.wait_until_processed();
    assert_eq!(harness.count_prompts_containing("say report"), 0);
    harness.advance_to_next_run(&id);
    harness
        .daemon
        .wait_until("its next run", || (harness.count_prompts_containing("say report") == 1).then_some(()));
}

#[test]
fn cli_accepts_cc_connect_flags() {
    let harness = Harness::start();
    let key = format!("telegram:{0}:{0}", harness.owner_chat().user);
    let flags = [
        "-p",
        "demo",
        "-s",
        &key,
        "--prompt",
        "say a",
        "--desc",
        "Report",
        "--session-mode",
        "new-per-run",
        "--timeout-mins",
        "0",
    ];
    let id = harness.add_cron_job("0 6 * * *", &flags);
    assert_eq!(
        ["session_mode", "timeout_mins"].map(|field| harness.get_job_field(&id, field)),
        ["new_per_run", "0"]
    );
    assert!(harness.daemon.expect_cli_success(&["cron", "list"]).contains(&format!("{id} Report")));
    assert_eq!(harness.daemon.get_status()["schedules"][0]["description"], "Report");
    assert!(
        harness
            .daemon
            .expect_cli_success(&["cron", "edit", &id, "cron_expr", "15 7 * * *"])
            .contains("07:15")
    );
    assert!(
        harness
            .daemon
            .run_cli(&["cron", "edit", &id, "cron_expr", "nonsense"])
            .stderr
            .contains("five fields")
    );
    assert!(harness.daemon.run_cli(&["cron", "edit", &id, "colour", "red"]).stderr.contains("timeout_mins"));
    assert_eq!(harness.get_job_field(&id, "cron_expr"), "15 7 * * *");
    harness.daemon.expect_cli_success(&["cron", "edit", &id, "prompt", "say edited"]);
    harness.daemon.expect_cli_success(&["cron", "run", &id]);
    assert!(harness.owner_chat().wait_for_text("edited").text.starts_with("[Report · "));
    harness.daemon.expect_cli_success(&["cron", "rm", &id]);
    assert!(harness.list_jobs("cron").is_empty());
}
