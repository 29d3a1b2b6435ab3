//! Tracks the rate limits that Discord reports in responses. Too many rejected calls get an IP address
//! banned, so a call that is known to exceed a limit is not made.

use std::collections::HashMap;
use std::time::Duration;

use tetherline_protocol::Millis;
use tetherline_runtime::clock;
use tetherline_runtime::net::ResponseHead;

/// An API route. Rate limits apply to each channel separately.
pub struct Route {
    /// The method and the path without its ids.
    template: String,
    channel: String,
}

impl Route {
    pub fn new(method: &str, path: &str) -> Self {
        let path = path.split('?').next().unwrap_or_default();
        let channel = path.strip_prefix("/channels/").and_then(|rest| rest.split('/').next());
        let template = method.chars().chain(path.chars().filter(|c| !c.is_ascii_digit())).collect();
        Self { template, channel: channel.unwrap_or_default().to_owned() }
    }
}

#[derive(Default)]
pub struct Buckets {
    /// The bucket name of each route template. Routes with the same name share a limit.
    names: HashMap<String, String>,
    blocked_until: HashMap<(String, String), Millis>,
    globally_blocked_until: Millis,
}

impl Buckets {
    pub fn get_delay(&self, route: &Route) -> Duration {
        let until = self.blocked_until.get(&self.get_bucket_key(route)).copied().unwrap_or(0);
        clock::to_duration(until.max(self.globally_blocked_until) - clock::now())
    }

    pub fn update_from_headers(&mut self, route: &Route, response: &ResponseHead) {
        if let Some(name) = response.header("x-ratelimit-bucket") {
            self.names.insert(route.template.clone(), name.to_owned());
        }
        let reset = response.header("x-ratelimit-reset-after").and_then(|seconds| seconds.parse().ok());
        if let (Some("0"), Some(reset)) = (response.header("x-ratelimit-remaining"), reset) {
            self.block_route(route, seconds_to_duration(reset));
        }
    }

    pub fn block_route(&mut self, route: &Route, delay: Duration) {
        let now = clock::now();
        self.blocked_until.retain(|_, until| *until > now);
        self.blocked_until.insert(self.get_bucket_key(route), now + clock::to_millis(delay));
    }

    pub fn block_all_routes(&mut self, delay: Duration) {
        self.globally_blocked_until = clock::now() + clock::to_millis(delay);
    }

    fn get_bucket_key(&self, route: &Route) -> (String, String) {
        (self.names.get(&route.template).unwrap_or(&route.template).clone(), route.channel.clone())
    }
}

/// Converts fractional `seconds`, rounding up so that the limit has expired after the delay.
pub fn seconds_to_duration(seconds: f64) -> Duration {
    Duration::from_millis((seconds.clamp(0.0, 86_400.0) * 1000.0).ceil() as u64)
}
