//! Timing, for the benchmarks of the hub.

use std::time::{Duration, Instant};

use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::Simulator;
use tetherline_fixtures::{Daemon, DaemonBuilder, read_cpu_time, read_memory_kib};

/// Starts a Telegram simulator and returns a daemon builder, both without rate limits.
pub fn start_unlimited_telegram() -> (Telegram, DaemonBuilder) {
    let telegram = Telegram::start();
    telegram.state().disable_rate_limits();
    let builder = Daemon::with_platform(&telegram)
        .memory_limit_mib(None)
        .config("rate_limit.max_messages = 0\nagents.max_live = 64");
    (telegram, builder)
}

pub fn to_millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub fn measure_ms<T>(work: impl FnOnce() -> T) -> f64 {
    let started_at = Instant::now();
    work();
    to_millis(started_at.elapsed())
}

/// Sleeps first, so that the daemon's pacing to Telegram's 30 messages a second is not measured.
pub fn measure_turn_ms<T>(turn: impl FnOnce() -> T) -> f64 {
    std::thread::sleep(Duration::from_millis(40));
    measure_ms(turn)
}

/// Returns the median and the maximum of `times`.
pub fn get_median_and_max(times: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort_by(f64::total_cmp);
    (times[times.len() / 2], times[times.len() - 1])
}

pub fn read_memory_mib(daemon: &Daemon, field: &str) -> f64 {
    read_memory_kib(daemon.pid(), field).unwrap_or(0) as f64 / 1024.0
}

/// Returns the CPU time of the daemon and its keepers, in milliseconds.
pub fn read_cpu_ms(daemon: &Daemon) -> f64 {
    let processes =
        daemon.list_processes().into_iter().filter(|(_, command)| !command.contains("bin/claude"));
    to_millis(processes.map(|(pid, _)| read_cpu_time(pid)).sum())
}
