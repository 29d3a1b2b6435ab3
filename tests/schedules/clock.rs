//! Daylight saving, sleep, downtime and crashes.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::{HOUR, Harness};

/// Advances the clock to three hours before New York's next DST start (`forward`) or end, and returns that
/// date.
fn advance_to_dst_transition(harness: &Harness, forward: bool) -> jiff::civil::Date {
    let zone = TimeZone::get("America/New_York").expect("the machine has zones");
    let mut changes = zone.following(Timestamp::now() + 24 * HOUR);
    let change = changes
        .find(|change| change.dst().is_dst() == forward)
        .expect("the time zone must have a DST transition")
        .timestamp();
    harness.advance_clock_to(change - SignedDuration::from_hours(3));
    zone.to_datetime(change).date()
}

#[test]
fn time_in_dst_gap_runs_once_after_gap() {
    let harness = Harness::start();
    let day = advance_to_dst_transition(&harness, true);
    let id = harness.add_cron_job("30 2 * * *", &["--prompt", "say nightly"]);
    assert_eq!(harness.get_job_field(&id, "next_run"), format!("{day}T03:00:00-04:00"));
    harness.advance_to_next_run(&id);
    harness.wait_for_answers("nightly", 1);
    assert_eq!(harness.get_job_field(&id, "next_run"), format!("{}T02:30:00-04:00", day.tomorrow().unwrap()));
}

#[test]
fn time_in_dst_overlap_runs_once() {
    let harness = Harness::start();
    let day = advance_to_dst_transition(&harness, false);
    let id = harness.add_cron_job("30 1 * * *", &["--prompt", "say nightly"]);
    assert_eq!(harness.get_job_field(&id, "next_run"), format!("{day}T01:30:00-04:00"));
    harness.advance_to_next_run(&id);
    harness.wait_for_answers("nightly", 1);
    harness.daemon.advance_clock(2 * HOUR);
    assert_eq!(harness.get_job_field(&id, "next_run"), format!("{}T01:30:00-05:00", day.tomorrow().unwrap()));
    harness.wait_until_processed();
    assert_eq!(harness.count_prompts_containing("nightly"), 1);
}

#[test]
fn missed_runs_are_caught_up_once_and_marked_late() {
    let mut harness = Harness::start();
    harness.add_cron_job("@every 24h", &["--prompt", "say nightly", "--silent"]);
    harness.daemon.advance_clock(100 * HOUR);
    harness.wait_for_answers("nightly", 1);
    harness.daemon.stop();
    harness.daemon.advance_clock(100 * HOUR);
    harness.daemon.start();
    harness.wait_for_answers("nightly", 2);
    harness.wait_until_processed();
    assert_eq!(
        (
            harness.count_prompts_containing("nightly"),
            harness.owner_chat().count_messages_containing("It was due")
        ),
        (2, 2)
    );
}

#[test]
fn due_job_fires_once_across_crashes() {
    let mut harness = Harness::start();
    let id = harness.add_cron_job("@every 1h", &["--prompt", "say hourly", "--silent"]);
    for round in 1..=3 {
        harness.advance_to_next_run(&id);
        harness.daemon.kill();
        harness.daemon.start();
        harness.daemon.panic_actors("scheduler");
        // After a kill during prompt delivery, the outcome is unknown, and the chat gets a notice instead.
        let accounted_for = || {
            harness.count_prompts_containing("hourly")
                + harness.owner_chat().count_messages_containing("Nothing was run again")
        };
        harness.daemon.wait_until("the run", || (accounted_for() >= round).then_some(()));
        harness.wait_until_processed();
        assert!(harness.count_prompts_containing("hourly") <= round);
    }
}

#[test]
fn timer_survives_restart_runs_once_and_is_deleted() {
    let mut harness = Harness::start();
    harness.daemon.expect_cli_success(&["timer", "add", "--delay", "30m", "--prompt", "say tea"]);
    harness.owner_chat().send_and_expect("/timer 2h say cake", "Next:");
    harness.daemon.restart();
    harness.daemon.advance_clock(HOUR);
    harness.wait_for_answers("tea", 1);
    assert_eq!(harness.list_jobs("timer").len(), 1);
    harness.daemon.advance_clock(2 * HOUR);
    harness.wait_for_answers("cake", 1);
    assert_eq!((harness.list_jobs("timer").len(), harness.count_prompts_containing("tea")), (0, 1));
}
