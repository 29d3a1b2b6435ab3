//! Storing events that the platform may not deliver a second time.

use std::time::Duration;

use tetherline_protocol::chat::Inbound;
use tetherline_runtime::backoff::Backoff;

use crate::context::AdapterContext;

/// Calls [`AdapterContext::accept`] until it succeeds, so that `events` survive a restart of the store.
pub async fn accept_with_retry(
    context: &AdapterContext,
    events: Vec<Inbound>,
    cursor: Option<(&str, String)>,
) {
    let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
    while let Err(error) = context.accept(events.clone(), cursor.clone()).await {
        tracing::warn!("{} cannot store inbound events and will retry: {error}", context.bot);
        backoff.wait().await;
    }
}
