//! The wall clock. Long deadlines use it, so that time in system suspend counts.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use tetherline_protocol::Millis;
use tokio::sync::Notify;

/// Timers stop during system suspend, so a long wait reads the clock at this interval.
const POLL_INTERVAL: Duration = Duration::from_secs(30);

/// An offset in milliseconds, set only by tests through [`crate::fault_injection`].
pub(crate) static SKEW: AtomicI64 = AtomicI64::new(0);
pub(crate) static JUMPED: Notify = Notify::const_new();

/// A smaller divergence of the wall clock from the monotonic clock is jitter, not a suspension.
const MIN_SUSPENSION: Duration = Duration::from_secs(1);

/// Advanced only by tests, through [`crate::fault_injection`].
pub(crate) static SIMULATED_SUSPENDED_TIME: AtomicI64 = AtomicI64::new(0);
static SUSPENSION_TRACKER: LazyLock<Mutex<SuspensionTracker>> = LazyLock::new(|| {
    Mutex::new(SuspensionTracker {
        wall_time: SystemTime::now(),
        monotonic_time: Instant::now(),
        total: Duration::ZERO,
    })
});

/// The previous sample of both clocks, and the sum of the suspensions before it.
struct SuspensionTracker {
    wall_time: SystemTime,
    monotonic_time: Instant,
    total: Duration,
}

impl SuspensionTracker {
    /// Returns the new total.
    fn add_sample(&mut self, wall_time: SystemTime, monotonic_time: Instant) -> Duration {
        let wall_elapsed = wall_time.duration_since(self.wall_time).unwrap_or_default();
        let divergence = wall_elapsed.saturating_sub(monotonic_time.duration_since(self.monotonic_time));
        if divergence >= MIN_SUSPENSION {
            self.total += divergence;
        }
        self.wall_time = wall_time;
        self.monotonic_time = monotonic_time;
        self.total
    }
}

/// The total time for which the wall clock advanced and the monotonic clock did not, since this
/// process first read the clock. It never decreases.
pub fn get_suspended_time() -> Millis {
    let mut tracker = SUSPENSION_TRACKER.lock().unwrap_or_else(PoisonError::into_inner);
    to_millis(tracker.add_sample(SystemTime::now(), Instant::now()))
        + SIMULATED_SUSPENDED_TIME.load(Ordering::Relaxed)
}

pub fn now() -> Millis {
    // The first sample precedes every deadline that is derived from this function.
    LazyLock::force(&SUSPENSION_TRACKER);
    to_millis(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()) + SKEW.load(Ordering::Relaxed)
}

pub fn to_millis(duration: Duration) -> Millis {
    Millis::try_from(duration.as_millis()).unwrap_or(Millis::MAX)
}

/// Converts `millis` to a `Duration`; a negative value becomes zero.
pub fn to_duration(millis: Millis) -> Duration {
    Duration::from_millis(u64::try_from(millis).unwrap_or(0))
}

pub async fn sleep_until(deadline: Millis) {
    loop {
        let jumped = JUMPED.notified();
        let remaining = to_duration(deadline.saturating_sub(now()));
        if remaining.is_zero() {
            return;
        }
        let _ = tokio::time::timeout(remaining.min(POLL_INTERVAL), jumped).await;
    }
}

pub async fn sleep(delay: Duration) {
    sleep_until(now().saturating_add(to_millis(delay))).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_forward_divergence_of_at_least_one_second_counts_as_suspension() {
        let wall_start = SystemTime::now();
        let monotonic_start = Instant::now();
        let mut tracker = SuspensionTracker {
            wall_time: wall_start,
            monotonic_time: monotonic_start,
            total: Duration::ZERO,
        };
        for (wall_ms, monotonic_ms, expected_ms) in [
            (5_000, 5_000, 0),
            (6_900, 6_000, 0),
            (8_800, 7_000, 0),
            (69_800, 8_000, 60_000),
            (1_000, 9_000, 60_000),
            (4_000, 10_000, 62_000),
        ] {
            let total = tracker
                .add_sample(wall_start + to_duration(wall_ms), monotonic_start + to_duration(monotonic_ms));
            assert_eq!(to_millis(total), expected_ms, "wall_ms = {wall_ms}");
        }
    }
}
