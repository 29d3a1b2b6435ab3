//! Sliding-window rate limits for each key.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};

use tetherline_protocol::Millis;

/// Each key keeps the times at which its events leave the window, in order.
#[derive(Default)]
pub struct RateLimiter {
    expiries: RefCell<HashMap<String, VecDeque<Millis>>>,
    prune_threshold: Cell<usize>,
}

impl RateLimiter {
    /// Returns when `key` has capacity again, or `None` if it has fewer than `max_count` events within
    /// `window` before `now`.
    pub fn blocked_until(&self, key: &str, now: Millis, max_count: usize, window: Millis) -> Option<Millis> {
        let expiries = self.expiries.borrow();
        let mut in_window =
            expiries.get(key)?.iter().rev().filter(|&&expiry| expiry > now && expiry <= now + window);
        in_window.nth(max_count.saturating_sub(1)).copied()
    }

    pub fn record(&self, key: &str, now: Millis, window: Millis) {
        let mut expiries = self.expiries.borrow_mut();
        if expiries.len() > self.prune_threshold.get() {
            expiries.retain(|_, times| times.back().is_some_and(|&expiry| expiry > now));
            self.prune_threshold.set(expiries.len() * 2 + 64);
        }
        let times = expiries.entry(key.to_owned()).or_default();
        times.drain(..times.partition_point(|&expiry| expiry <= now));
        times.insert(times.partition_point(|&expiry| expiry <= now + window), now + window);
    }

    /// Records an event for `key` if it is under `max_count`. Otherwise returns when it will be.
    pub fn try_acquire(
        &self,
        key: &str,
        now: Millis,
        max_count: usize,
        window: Millis,
    ) -> Result<(), Millis> {
        match self.blocked_until(key, now, max_count, window) {
            Some(until) => Err(until),
            None => {
                self.record(key, now, window);
                Ok(())
            }
        }
    }

    /// Removes the latest event of `key`.
    pub fn refund(&self, key: &str) {
        self.expiries.borrow_mut().get_mut(key).map(VecDeque::pop_back);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn window_slides_with_each_event() {
        let limiter = RateLimiter::default();
        let admitted: Vec<_> =
            [0, 10, 20, 99, 100, 105, 110].map(|now| limiter.try_acquire("a", now, 2, 100)).into();
        assert_eq!(admitted, [Ok(()), Ok(()), Err(100), Err(100), Ok(()), Err(110), Ok(())]);
        assert_eq!(limiter.try_acquire("b", 110, 2, 100), Ok(()));
    }
}
