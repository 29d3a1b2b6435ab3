//! The 24 hours after a user's last message, outside which WhatsApp takes no free text.
//!
//! It says so only after it has answered the send with success, so we must know beforehand.

use tetherline_protocol::chat::{Address, Inbound};
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_protocol::{DAY, MINUTE, Millis};
use tetherline_runtime::clock;

use crate::context::AdapterContext;

const WINDOW_DURATION: Millis = DAY - 5 * MINUTE;

pub fn build_closed_error() -> PlatformError {
    PlatformError::AwaitUser("WhatsApp takes messages only within 24 hours of the person's last one".into())
}

/// Stores `event` together with its time. A stranger's time is kept only in the event's address, so
/// that strangers add no state to the store.
pub async fn accept_and_record_time(context: &AdapterContext, mut event: Inbound) -> PlatformResult<()> {
    let key = build_state_key(&event.address);
    let at = event.timestamp.at;
    let is_authorized = match &event.sender {
        Some(sender) => context.ingress.is_authorized(&sender.id).await,
        None => false,
    };
    let is_newest = is_authorized && get_last_message_time(context, &event.address).await? < Some(at);
    event.address.context = Some(at.to_string());
    context.accept(vec![event], is_newest.then(|| (key.as_str(), at.to_string()))).await.map(drop)
}

pub async fn ensure_open(context: &AdapterContext, chat: &Address) -> PlatformResult<()> {
    let is_open = |received_at: Millis| clock::now() < received_at.saturating_add(WINDOW_DURATION);
    let in_address = chat.context.as_deref().and_then(|at| at.parse().ok());
    if in_address.is_some_and(is_open) || get_last_message_time(context, chat).await?.is_some_and(is_open) {
        return Ok(());
    }
    Err(build_closed_error())
}

async fn get_last_message_time(context: &AdapterContext, chat: &Address) -> PlatformResult<Option<Millis>> {
    Ok(context.ingress.get_state(&build_state_key(chat)).await?.and_then(|at| at.parse().ok()))
}

fn build_state_key(chat: &Address) -> String {
    format!("heard {}", chat.chat)
}
