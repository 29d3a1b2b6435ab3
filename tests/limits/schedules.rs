//! Limits on scheduled jobs.

use tetherline_fixtures::Daemon;
use tetherline_fixtures::simulator::{OWNER, Simulator};

use crate::{
    HUGE_SIZE, assert_contains, assert_healthy, start_daemon, start_on_discord, wait_for_attached_answer,
};

/// Never due while a test runs.
const RARE_SCHEDULE: &str = "@every 1000h";

fn run_shell_job(daemon: &Daemon, line: &str) {
    let added =
        daemon.expect_cli_success(&["cron", "add", "--json", "--cron", RARE_SCHEDULE, "--exec", line]);
    daemon.expect_cli_success(&[
        "cron",
        "exec",
        serde_json::from_str::<serde_json::Value>(&added).unwrap()["id"].as_str().unwrap(),
    ]);
}

#[test]
fn jobs_have_count_frequency_and_text_limits() {
    let (discord, daemon) = start_on_discord(|builder| builder.config("rate_limit.max_messages = 0"));
    let owner = discord.private_chat(OWNER);
    owner.send_and_expect("/cron add @every 59s say often", "more than once a minute");
    for size in [32 * 1024 + 1, 120_000] {
        let refused =
            daemon.run_cli(&["cron", "add", "--cron", RARE_SCHEDULE, "--prompt", &"x".repeat(size)]);
        assert_contains(&refused.stderr, "32768 bytes");
    }
    let add = format!("/cron add {RARE_SCHEDULE} say rarely");
    (0..100).for_each(|_| drop(owner.send_and_expect(&add, "Scheduled")));
    owner.send_and_expect(&add, "already has 100 jobs");
    assert_healthy(&daemon, &discord);
}

#[test]
fn shell_jobs_over_concurrency_limit_wait() {
    let (telegram, daemon) = start_daemon(|builder| builder);
    assert_healthy(&daemon, &telegram);
    (0..12).for_each(|job| {
        run_shell_job(&daemon, &format!("touch job{job}; until test -e gate; do sleep 0.2; done"))
    });
    let count_started = || (0..12).filter(|job| daemon.work_dir().join(format!("job{job}")).exists()).count();
    daemon.wait_until("eight jobs", || (count_started() >= 8).then_some(()));
    assert_healthy(&daemon, &telegram);
    assert_eq!(count_started(), 8);
    daemon.write_work_file("gate", "");
    daemon.wait_until("the others", || (count_started() == 12).then_some(()));
}

#[test]
fn shell_job_output_is_truncated() {
    let (telegram, daemon) = start_daemon(|builder| builder);
    assert_healthy(&daemon, &telegram);
    run_shell_job(&daemon, &format!("yes 'a line of output' | head -c {HUGE_SIZE}"));
    let answer_text = wait_for_attached_answer(&telegram.private_chat(OWNER));
    assert_contains(&answer_text, "The rest of the output was left out");
    assert!(answer_text.len() < 65 * 1024);
    assert_healthy(&daemon, &telegram);
}
