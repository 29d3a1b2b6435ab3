//! A cache for an access token that expires.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tetherline_protocol::Millis;
use tetherline_protocol::platform::PlatformResult;
use tetherline_runtime::{clock, redact};
use tokio::sync::Mutex;

/// A token is refreshed this long before it expires, or at half its lifetime if that is later.
const REFRESH_MARGIN: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct TokenCache {
    cached: RefCell<Option<CachedToken>>,
    /// Makes callers share one request for a new token.
    fetch_lock: Mutex<()>,
}

struct CachedToken {
    token: Rc<str>,
    refresh_at: Millis,
    expires_at: Millis,
}

impl TokenCache {
    /// Returns the cached token. `fetch` returns a new one and its lifetime, and runs only when one is due.
    pub async fn get_or_fetch(
        &self,
        fetch: impl AsyncFnOnce() -> PlatformResult<(String, Duration)>,
    ) -> PlatformResult<Rc<str>> {
        let _guard = self.fetch_lock.lock().await;
        if let Some(token) = self.get_if_before(|cached| cached.refresh_at) {
            return Ok(token);
        }
        let requested_at = clock::now();
        let (token, lifetime) = match fetch().await {
            Ok(fresh) => fresh,
            // If an early refresh fails, the cached token is still valid.
            Err(error) => return self.get_if_before(|cached| cached.expires_at).ok_or(error),
        };
        redact::register_temporary(&token);
        let token = Rc::<str>::from(token);
        let expires_at = requested_at.saturating_add(clock::to_millis(lifetime));
        let refresh_at = expires_at - clock::to_millis(REFRESH_MARGIN.min(lifetime / 2));
        self.cached.replace(Some(CachedToken { token: token.clone(), refresh_at, expires_at }));
        Ok(token)
    }

    /// Discards the token and returns `true`, as [`crate::adapter::Adapter::invalidate_token`] requires.
    pub fn invalidate(&self) -> bool {
        self.cached.take();
        true
    }

    fn get_if_before(&self, deadline: impl Fn(&CachedToken) -> Millis) -> Option<Rc<str>> {
        let cached = self.cached.borrow();
        cached.as_ref().filter(|cached| clock::now() < deadline(cached)).map(|cached| cached.token.clone())
    }
}
