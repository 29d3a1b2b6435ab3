//! The long poll. Nothing is acknowledged and an old cursor may not replay, so each answer is
//! stored with its cursor the moment that it is read.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::Millis;
use tetherline_protocol::chat::Inbound;
use tetherline_protocol::hub::ComponentState;
use tetherline_protocol::ids::ChatId;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::clock;
use tetherline_runtime::net::NetError;

use super::api::{self, Api};
use super::items::MessageEvent;
use super::{LOGIN_EXPIRED_MESSAGE, Login, NO_LOGIN_MESSAGE, WeChat};
use crate::adapter::fingerprint_secret;
use crate::retry;
use crate::string_or_number::StringOrNumber;

const DEFAULT_LONG_POLL_MS: u64 = 35_000;
const RESPONSE_MARGIN: Duration = Duration::from_secs(10);
/// Tencent's own client leaves an expired token alone for this long.
const EXPIRED_RETRY_DELAY: Duration = Duration::from_secs(3600);
/// Keeps a server that holds no poll from making this a busy loop.
const MIN_EMPTY_POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default, Deserialize)]
#[serde(default)]
struct GetUpdatesResponse {
    msgs: Option<Vec<Value>>,
    get_updates_buf: StringOrNumber,
    longpolling_timeout_ms: StringOrNumber,
}

impl WeChat {
    pub(super) async fn poll_while_signed_in(&self) -> PlatformResult<()> {
        let Some((login, api)) = self.read_login().await? else {
            return self.suspend_polling(NO_LOGIN_MESSAGE).await;
        };
        self.api.replace(Some(Ok(api.clone())));
        match self.run_poll_loop(&login, &api).await {
            Err(PlatformError::Unauthorized(_)) => {
                // Stored, so that neither the hourly try nor a restart alerts the owner again.
                if self.is_unrecorded("expired", &login).await? {
                    self.context.ingress.alert_owners(LOGIN_EXPIRED_MESSAGE.to_owned());
                    self.context.ingress.set_state("expired", Some(fingerprint_secret(&login.token))).await?;
                }
                self.suspend_polling(LOGIN_EXPIRED_MESSAGE).await
            }
            Err(error @ (PlatformError::AwaitUser(_) | PlatformError::Permanent(_))) => {
                Err(PlatformError::Transient(format!("a poll was refused: {error}")))
            }
            result => result,
        }
    }

    /// Makes no call until the login changes, or for an hour.
    async fn suspend_polling(&self, problem: &'static str) -> PlatformResult<()> {
        self.api.replace(Some(Err(problem)));
        self.context.watchdog.set_timeout(None);
        self.context.report_problem(ComponentState::Down, problem);
        clock::sleep(EXPIRED_RETRY_DELAY).await;
        Ok(())
    }

    /// Whether `state_key` has not yet been recorded for the token of `login`.
    async fn is_unrecorded(&self, state_key: &str, login: &Login) -> PlatformResult<bool> {
        Ok(self.context.ingress.get_state(state_key).await? != Some(fingerprint_secret(&login.token)))
    }

    async fn run_poll_loop(&self, login: &Login, api: &Api) -> PlatformResult<()> {
        let ingress = &self.context.ingress;
        // Only once for each login, so that `unpair` is not undone.
        if let Some(owner) = &login.owner
            && self.is_unrecorded("adopted", login).await?
        {
            ingress.adopt_owner(owner).await?;
            ingress.set_state("adopted", Some(fingerprint_secret(&login.token))).await?;
        }
        let cursor_key = format!("cursor {}", fingerprint_secret(&login.token));
        let mut cursor = ingress.get_state(&cursor_key).await?.unwrap_or_default();
        let mut timeout = compute_request_timeout(
            self.context.options.get_u64("long_poll_timeout_ms").unwrap_or(DEFAULT_LONG_POLL_MS),
        );
        // The first poll may block for a long time, so this call reports the connection as alive.
        match api.call("msg/notifystart", json!({})).await {
            Ok(_) => self.context.report_alive(2 * timeout),
            Err(error @ PlatformError::Unauthorized(_)) => return Err(error),
            Err(_) => {}
        }
        loop {
            let started_at = Instant::now();
            let request =
                api.build_post_request("getupdates", json!({"get_updates_buf": cursor})).timeout(timeout);
            let updates: GetUpdatesResponse = match request.send().await {
                // An empty poll that does not count as activity: the watchdog ends a series of these.
                Err(NetError::Timeout { .. }) => continue,
                response => api::check_response(response?)?.json()?,
            };
            let hint = updates.longpolling_timeout_ms.to_number().filter(|milliseconds| *milliseconds > 0);
            timeout = hint.map_or(timeout, compute_request_timeout);
            self.context.report_alive(2 * timeout);
            let messages = updates.msgs.unwrap_or_default();
            let events: Vec<_> = messages.iter().filter_map(MessageEvent::parse_inbound).collect();
            let new_cursor =
                updates.get_updates_buf.non_empty().filter(|next| *next != cursor).map(str::to_owned);
            cursor = new_cursor.clone().unwrap_or(cursor);
            for event in &events {
                self.save_context_token(event).await;
            }
            if !events.is_empty() || new_cursor.is_some() {
                // The watchdog would drop messages that are waiting for the store.
                self.context.watchdog.set_timeout(None);
                retry::accept_with_retry(
                    &self.context,
                    events,
                    new_cursor.map(|cursor| (cursor_key.as_str(), cursor)),
                )
                .await;
                self.context.report_alive(2 * timeout);
            } else {
                tokio::time::sleep(MIN_EMPTY_POLL_INTERVAL.saturating_sub(started_at.elapsed())).await;
            }
        }
    }

    /// Stores the user's newest context token, for sends that were queued after an older message.
    async fn save_context_token(&self, event: &Inbound) {
        let Some(token) = &event.address.context else { return };
        let chat = &event.address.chat;
        if self.load_context_token(chat).await.is_none_or(|(at, _)| at <= event.timestamp.at) {
            let value = Some(format!("{} {token}", event.timestamp.at));
            // The address holds the token too, so this failing must not hold up the message.
            let _ = self.context.ingress.set_state(&format!("context {chat}"), value).await;
        }
    }

    pub(super) async fn load_context_token(&self, chat: &ChatId) -> Option<(Millis, String)> {
        let value = self.context.ingress.get_state(&format!("context {chat}")).await.ok()??;
        let (at, token) = value.split_once(' ')?;
        Some((at.parse().ok()?, token.to_owned()))
    }
}

fn compute_request_timeout(long_poll_ms: u64) -> Duration {
    Duration::from_millis(long_poll_ms.min(300_000)) + RESPONSE_MARGIN
}
