//! The long poll. Telegram repeats an update until a later poll names a higher offset, so storing
//! before the next poll is all the acknowledgement there is, and no cursor needs keeping.

use std::mem::take;
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tetherline_protocol::chat::Inbound;
use tetherline_protocol::platform::{Admission, PlatformError, PlatformResult};
use tetherline_protocol::{MINUTE, Millis};
use tetherline_runtime::clock;
use tetherline_runtime::net::Response;

use super::Telegram;
use super::api::{self, BotUser};
use super::inbound::Update;

/// The longest that Telegram holds a poll.
const LONG_POLL_SECONDS: u64 = 50;
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(LONG_POLL_SECONDS + 15);
/// After this long, a poll of our own that a network fault left open has ended.
const CONFLICT_GRACE_PERIOD: Millis = 90 * 1000;
/// Conflicts further apart than this have separate causes.
const CONFLICT_RESET_INTERVAL: Millis = 3 * MINUTE;
const DUPLICATE_POLLER_MESSAGE: &str = "another program keeps polling with this bot's token; stop that second copy, \
                           or give each its own bot";

/// A series of polls that Telegram rejected because another poll was open.
#[derive(Clone, Copy)]
pub struct Conflict {
    first_at: Millis,
    last_at: Millis,
}

impl Conflict {
    fn is_current(&self) -> bool {
        clock::now() - self.last_at < CONFLICT_RESET_INTERVAL
    }

    fn is_persistent(&self) -> bool {
        self.last_at - self.first_at > CONFLICT_GRACE_PERIOD
    }
}

#[derive(Serialize)]
struct GetUpdatesRequest {
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<i64>,
    timeout: u64,
    /// Always sent, since Telegram keeps the list that another program set.
    allowed_updates: [&'static str; 3],
}

#[derive(Deserialize)]
struct UpdateIdOnly {
    update_id: i64,
}

impl Telegram {
    pub(super) async fn run_poll_loop(self: Rc<Self>) -> PlatformResult<()> {
        let bot_user = self.api.get_me().await?;
        self.register_commands();
        // A first poll that returns at once shows that the connection works. Beside a second copy
        // it would succeed as well, and prove nothing.
        let has_conflict =
            self.conflict.get().is_some_and(|conflict| conflict.is_current() && conflict.is_persistent());
        let timeout = if has_conflict { LONG_POLL_SECONDS } else { 0 };
        let mut poll = GetUpdatesRequest {
            offset: None,
            timeout,
            allowed_updates: ["message", "edited_message", "callback_query"],
        };
        loop {
            let response =
                self.api.build_request("getUpdates").json(&poll).timeout(RESPONSE_TIMEOUT).send().await?;
            if response.status == 409 {
                return self.handle_conflict(&response).await;
            }
            let updates: Vec<&RawValue> = api::parse_result(&response)?;
            // After a quiet week the numbers start anew, maybe lower, so an offset is used once.
            poll.offset = self.handle_updates(&updates, &bot_user).await?.map(|last| last.saturating_add(1));
            poll.timeout = LONG_POLL_SECONDS;
            self.context.report_alive(RESPONSE_TIMEOUT);
        }
    }

    /// Stores `updates`, and returns the last `update_id`.
    async fn handle_updates(
        self: &Rc<Self>,
        updates: &[&RawValue],
        bot_user: &BotUser,
    ) -> PlatformResult<Option<i64>> {
        let mut events = Vec::new();
        let mut callback_queries = Vec::new();
        let mut last_update_id = None;
        for raw in updates {
            match serde_json::from_str::<Update>(raw.get()) {
                Ok(update) => {
                    last_update_id = Some(update.update_id);
                    if let Some((from, to)) = update.get_chat_migration() {
                        // Messages sent under the old chat ID must reach their session before it is migrated.
                        self.accept_events(take(&mut events), take(&mut callback_queries)).await?;
                        self.context.ingress.migrate_chat(&from, &to).await?;
                    }
                    let query_id = update.callback_query_id();
                    if let Some(event) = update.into_inbound(bot_user) {
                        callback_queries.extend(query_id.map(|query_id| (events.len(), query_id)));
                        events.push(event);
                    }
                }
                Err(error) => {
                    last_update_id = serde_json::from_str::<UpdateIdOnly>(raw.get())
                        .map(|partial| partial.update_id)
                        .ok()
                        .or(last_update_id);
                    tracing::warn!("{} skips an update of unknown shape: {error}", self.context.bot);
                }
            }
        }
        self.accept_events(events, callback_queries).await.map(|()| last_update_id)
    }

    /// Stores `events`, then answers `callback_queries`: pairs of an index into `events` and a query ID.
    async fn accept_events(
        self: &Rc<Self>,
        events: Vec<Inbound>,
        callback_queries: Vec<(usize, String)>,
    ) -> PlatformResult<()> {
        if events.is_empty() {
            return Ok(());
        }
        let admissions = self.context.accept(events, None).await?;
        for (index, query_id) in callback_queries {
            let toast = match admissions.get(index) {
                Some(Admission::Refused(reason)) => reason.chars().take(200).collect(),
                _ => String::new(),
            };
            self.spawn_call("answerCallbackQuery", json!({"callback_query_id": query_id, "text": toast}));
        }
        Ok(())
    }

    async fn handle_conflict(&self, response: &Response) -> PlatformResult<()> {
        if response.text().contains("webhook is active") {
            tracing::warn!("{} removes a webhook that keeps it from polling", self.context.bot);
            return self
                .api
                .call_without_result("deleteWebhook", &json!({"drop_pending_updates": false}))
                .await;
        }
        let previous = self.conflict.get().filter(Conflict::is_current);
        let now = clock::now();
        let conflict =
            Conflict { first_at: previous.map_or(now, |previous| previous.first_at), last_at: now };
        self.conflict.set(Some(conflict));
        if !conflict.is_persistent() {
            return Err(PlatformError::Transient("Telegram still holds another poll of this bot".to_owned()));
        }
        if !previous.is_some_and(|previous| previous.is_persistent()) {
            self.context.ingress.alert_owners(DUPLICATE_POLLER_MESSAGE.to_owned());
        }
        Err(PlatformError::Transient(DUPLICATE_POLLER_MESSAGE.to_owned()))
    }

    fn register_commands(self: &Rc<Self>) {
        if self.menu_sent.replace(true) {
            return;
        }
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        let menu = self.context.ingress.get_command_menu().into_iter();
        let commands: Vec<Value> = menu
            .filter(|(name, _)| name.len() <= 32 && name.chars().all(allowed))
            .map(|(name, help)| json!({"command": name, "description": help.chars().take(256).collect::<String>()}))
            .take(100)
            .collect();
        self.spawn_call("setMyCommands", json!({"commands": commands}));
    }

    /// Calls `method` in a background task, so that it does not delay the poll. Errors are only logged.
    fn spawn_call(self: &Rc<Self>, method: &'static str, body: Value) {
        let this = self.clone();
        actix::spawn(async move {
            if let Err(error) = this.api.call_without_result(method, &body).await {
                tracing::debug!("{} {method}: {error}", this.context.bot);
            }
        });
    }
}
