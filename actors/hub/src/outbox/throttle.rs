//! Keeps a bot's writes within the platform's and the configured rate limits. A limit delays writes and never
//! drops them.

use tetherline_config::{Config, RateLimitSpec};
use tetherline_protocol::Millis;
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::chat::Address;
use tetherline_protocol::ids::BotId;
use tetherline_runtime::clock;

use crate::rate_limiter::RateLimiter;

#[derive(Default)]
pub struct Throttle(RateLimiter);

/// The limits that apply to one write, each as (key, maximum count, window).
pub struct WriteLimits(Vec<(String, usize, Millis)>);

impl WriteLimits {
    pub fn for_address(config: &Config, bot: &BotId, capabilities: &Capabilities, to: &Address) -> Self {
        let chat_rate = if to.group {
            capabilities.group_rate.or(capabilities.chat_rate)
        } else {
            capabilities.chat_rate
        };
        let declared = [(format!("chat {}", to.chat), chat_rate), ("bot".to_owned(), capabilities.bot_rate)];
        let declared = declared.into_iter().filter_map(|(key, rate)| {
            rate.map(|rate| (key, rate.count as usize, clock::to_millis(rate.window)))
        });
        let configured = config.outgoing_rate_limit.for_platform(bot.platform()).map(
            |RateLimitSpec { max_per_second, burst }| {
                (
                    "configured".to_owned(),
                    burst as usize,
                    (f64::from(burst) * 1000.0 / max_per_second) as Millis,
                )
            },
        );
        Self(declared.chain(configured).collect())
    }
}

impl Throttle {
    /// Waits until a write is within every limit, and counts it.
    pub async fn acquire(&self, limits: &WriteLimits) {
        while let Err(until) = self.try_acquire(limits, |max_count| max_count) {
            clock::sleep_until(until).await;
        }
    }

    /// Counts an optional write if it leaves half of each limit for other writes. Returns `false` otherwise.
    pub fn try_acquire_low_priority(&self, limits: &WriteLimits) -> bool {
        self.try_acquire(limits, |max_count| max_count.div_ceil(2)).is_ok()
    }

    fn try_acquire(
        &self,
        WriteLimits(limits): &WriteLimits,
        scale_limit: impl Fn(usize) -> usize,
    ) -> Result<(), Millis> {
        let now = clock::now();
        let blocked_until = limits.iter().filter_map(|(key, max_count, window)| {
            self.0.blocked_until(key, now, scale_limit(*max_count), *window)
        });
        if let Some(until) = blocked_until.max() {
            return Err(until);
        }
        limits.iter().for_each(|(key, _, window)| self.0.record(key, now, *window));
        Ok(())
    }
}
