//! Cron jobs, timers, triggers, hooks and relays, through the binary.

#![allow(clippy::unwrap_used)]

mod clock;
mod context;
mod hooks;
mod management;
mod permissions;
mod relay;
mod running;
mod triggers;

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{ChatClient, OWNER, Simulator};
use tetherline_fixtures::{Daemon, DaemonBuilder};

const HOUR: Duration = Duration::from_secs(3600);

/// A daemon in New York's zone whose owner has written to it.
struct Harness {
    daemon: Daemon,
    telegram: Telegram,
}

impl Harness {
    fn start() -> Self {
        Self::start_with(|builder| builder)
    }

    fn start_with(configure: impl FnOnce(DaemonBuilder) -> DaemonBuilder) -> Self {
        let telegram = Telegram::start();
        telegram.state().disable_rate_limits();
        let builder = Daemon::with_platform(&telegram).env("TZ", "America/New_York");
        let daemon =
            configure(builder.config("agents.max_live = 16\noutgoing_rate_limit.max_per_second = 1000"))
                .start();
        let harness = Self { daemon, telegram };
        harness.wait_until_processed();
        harness
    }

    fn owner_chat(&self) -> ChatClient<'_> {
        self.telegram.private_chat(OWNER)
    }

    /// Adds a job to the only chat, and returns its id.
    fn add_cron_job(&self, expression: &str, flags: &[&str]) -> String {
        let added = self
            .daemon
            .expect_cli_success(&[&["cron", "add", "--json", "--cron", expression], flags].concat());
        serde_json::from_str::<Value>(&added).expect("the command must print JSON")["id"]
            .as_str()
            .expect("the job must have an id")
            .to_owned()
    }

    fn get_job_field(&self, id: &str, field: &str) -> String {
        self.daemon.expect_cli_success(&["cron", "info", id, field]).trim().to_owned()
    }

    fn list_jobs(&self, kind: &str) -> Vec<Value> {
        serde_json::from_str(&self.daemon.expect_cli_success(&[kind, "list", "--json"]))
            .expect("the command must print JSON")
    }

    fn expect_single_job_id(&self) -> String {
        let [job] = &self.list_jobs("cron")[..] else { panic!("there is not exactly one job") };
        job["id"].as_str().expect("the job must have an id").to_owned()
    }

    fn advance_clock_to(&self, time: Timestamp) {
        let offset_ms = time.as_millisecond() - self.telegram.state().now_ms();
        self.daemon
            .advance_clock(Duration::from_millis(offset_ms.try_into().expect("the clock only goes forward")));
    }

    fn advance_to_next_run(&self, id: &str) {
        let next: Timestamp =
            self.get_job_field(id, "next_run").parse().expect("next_run must be a timestamp");
        self.advance_clock_to(next + Duration::from_secs(1));
    }

    fn count_prompts_containing(&self, text: &str) -> usize {
        AgentLog::in_home(&self.daemon.home()).count_prompts_containing(text)
    }

    /// Waits until the owner has been shown `count` messages that start with `text`.
    fn wait_for_answers(&self, text: &str, count: usize) {
        let count_answers =
            || self.owner_chat().texts().iter().filter(|answer| answer.starts_with(text)).count();
        self.telegram
            .state()
            .wait_until(&format!("{count} of {text:?}"), || (count_answers() >= count).then_some(()));
    }

    /// A barrier: runs one more turn, after which everything queued before it has run.
    fn wait_until_processed(&self) {
        let marker = format!("settled-{}", self.telegram.state().next_id());
        self.owner_chat().send_and_expect(&format!("say {marker}"), &marker);
    }
}
