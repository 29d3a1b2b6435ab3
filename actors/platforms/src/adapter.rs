//! The trait that each platform implements. An adapter only translates: the connection actor handles
//! reconnects, the watchdog and the retry after a rejected token, and the hub handles everything else.

use std::rc::Rc;

use async_trait::async_trait;
use sha2::{Digest, Sha256};
use tetherline_protocol::platform::{Platform, PlatformKind, PlatformResult};

use crate::context::AdapterContext;

/// An entry in the platform registry.
pub struct Registration {
    pub kind: PlatformKind,
    /// Builds the adapter from its options. Must not use the network or bind a port. Errors name the invalid key.
    pub build: fn(Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>>,
}

#[async_trait(?Send)]
pub trait Adapter: Platform {
    /// Connects once and passes events to [`AdapterContext::accept`] until that connection ends.
    /// Calls [`AdapterContext::report_alive`] or [`AdapterContext::report_ready`] as soon as the connection
    /// works. The future is dropped at any await point when the watchdog fires or the bot stops.
    ///
    /// It is called again after it returns: immediately after `Ok` (the platform requested a reconnect),
    /// with backoff after a transient error, and after a long delay for `Unauthorized` or `Permanent`,
    /// which mark the bot as down and alert its owners.
    async fn listen(self: Rc<Self>) -> PlatformResult<()>;

    /// Validates the credentials without disturbing a running daemon, and returns the bot's name.
    async fn check_credentials(&self) -> PlatformResult<String>;

    /// Tells the platform that the daemon is stopping.
    async fn notify_shutdown(&self) -> PlatformResult<()> {
        Ok(())
    }

    /// Discards a rejected access token. Returns `true` if a new one can be fetched, in which case
    /// the call that failed with `Unauthorized` is retried once.
    fn invalidate_token(&self) -> bool {
        false
    }
}

/// Returns a short one-way hash of `secret`, as the ID of a bot that has no other identifier.
pub fn fingerprint_secret(secret: &str) -> String {
    Sha256::digest(secret.trim()).iter().take(4).map(|byte| format!("{byte:02x}")).collect()
}
