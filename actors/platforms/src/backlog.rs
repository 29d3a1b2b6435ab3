//! Catch-up for platforms that do not replay missed events but have a history API for each chat.
//!
//! A cursor for each recently used chat is stored with its messages. After a disconnect every cursor is
//! stale and only fetched history advances it, so a live message cannot cause missed ones to be skipped.

use std::collections::VecDeque;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tetherline_protocol::Millis;
use tetherline_protocol::chat::Inbound;
use tetherline_protocol::platform::{Admission, PlatformError, PlatformResult};
use tetherline_runtime::clock;

use crate::context::AdapterContext;

const STATE_KEY: &str = "backlog";
/// Each tracked chat costs one API call after a disconnect.
const MAX_TRACKED_CHATS: usize = 100;
const RETRY_DELAY: Duration = Duration::from_secs(5);

pub trait History {
    /// Fetches the messages of `chat` after position `after`: all of them, or the oldest page.
    async fn fetch_after(&self, chat: &str, after: u64) -> PlatformResult<HistoryPage>;
}

pub struct HistoryPage {
    /// Oldest first.
    pub messages: Vec<PositionedMessage>,
    /// The position of the newest message, also if it is not among `messages`.
    pub last_position: Option<u64>,
    pub has_more: bool,
}

/// A message with its position in the chat's history.
pub struct PositionedMessage {
    pub event: Inbound,
    /// The adapter's ID for the channel or thread that contains the message.
    pub chat: String,
    /// Increases with each message.
    pub position: u64,
    /// The thread in which it will be answered, if it starts one.
    pub new_thread: Option<String>,
}

/// The catch-up state of one bot. `Session` is additional adapter state, stored atomically with messages.
#[derive(Default, Serialize, Deserialize)]
pub struct Backlog<Session = ()> {
    #[serde(rename = "session")]
    pub session: Session,
    /// The most recently used first.
    #[serde(rename = "marks")]
    cursors: VecDeque<ChatCursor>,
    #[serde(skip)]
    retry_at: Millis,
}

#[derive(Serialize, Deserialize)]
struct ChatCursor {
    #[serde(rename = "chat")]
    chat: String,
    #[serde(rename = "position")]
    position: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "behind")]
    is_stale: bool,
}

impl<Session: Default + Serialize + DeserializeOwned> Backlog<Session> {
    pub async fn load(context: &AdapterContext) -> PlatformResult<Self> {
        let stored = context.ingress.get_state(STATE_KEY).await?;
        Ok(stored.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default())
    }

    pub async fn save(&self, context: &AdapterContext) -> PlatformResult<()> {
        Ok(context.ingress.set_state(STATE_KEY, serde_json::to_string(self).ok()).await?)
    }

    /// Marks every cursor as stale. Call it when messages may have been missed.
    pub fn mark_all_stale(&mut self) {
        self.cursors.iter_mut().for_each(|cursor| cursor.is_stale = true);
    }

    /// Waits until a chat should be passed to [`Self::catch_up`], and returns its ID. Cancel-safe.
    pub async fn wait_for_stale_chat(&self) -> String {
        let Some(cursor) = self.cursors.iter().find(|cursor| cursor.is_stale) else {
            return std::future::pending().await;
        };
        clock::sleep_until(self.retry_at).await;
        cursor.chat.clone()
    }

    /// Stores the `live` message, after any missed messages of its chat.
    pub async fn accept(
        &mut self,
        context: &AdapterContext,
        history: &impl History,
        live: PositionedMessage,
    ) -> PlatformResult<()> {
        if self.retry_at <= clock::now() {
            self.catch_up(context, history, &live.chat).await?;
        }
        if let Some(cursor) = self.find_cursor_mut(&live.chat).filter(|cursor| !cursor.is_stale) {
            cursor.position = cursor.position.max(live.position);
        }
        self.store_messages(context, vec![live], false).await
    }

    /// Stores the missed messages of `chat`. Returns only store errors; a failed fetch is retried later.
    pub async fn catch_up(
        &mut self,
        context: &AdapterContext,
        history: &impl History,
        chat: &str,
    ) -> PlatformResult<()> {
        while let Some(after) =
            self.find_cursor_mut(chat).filter(|cursor| cursor.is_stale).map(|cursor| cursor.position)
        {
            let page = match history.fetch_after(chat, after).await {
                Ok(page) => page,
                Err(error) => {
                    self.handle_fetch_error(chat, error);
                    return Ok(());
                }
            };
            if let Some(cursor) = self.find_cursor_mut(chat) {
                cursor.position = page.last_position.unwrap_or(after).max(after);
                cursor.is_stale = page.has_more && cursor.position > after;
            }
            if page.last_position.is_some() {
                self.store_messages(context, page.messages, true).await?;
            }
        }
        Ok(())
    }

    fn handle_fetch_error(&mut self, chat: &str, error: PlatformError) {
        let delay = match error {
            PlatformError::RateLimited(delay) => delay,
            PlatformError::Transient(_) => RETRY_DELAY,
            error => {
                tracing::warn!(%chat, %error, "cannot fetch missed messages");
                return self.cursors.retain(|cursor| cursor.chat != chat);
            }
        };
        self.retry_at = clock::now().saturating_add(clock::to_millis(delay));
    }

    /// Tracks a chat only if the hub accepts its message, so strangers cannot evict other chats' cursors.
    async fn store_messages(
        &mut self,
        context: &AdapterContext,
        messages: Vec<PositionedMessage>,
        is_catch_up: bool,
    ) -> PlatformResult<()> {
        let (events, positions): (_, Vec<_>) = messages
            .into_iter()
            .map(|message| (message.event, (message.chat, message.position, message.new_thread)))
            .unzip();
        let cursor = serde_json::to_string(self).ok().map(|json| (STATE_KEY, json));
        let admissions = context.accept(events, cursor).await?;
        let mut has_new_chats = false;
        for ((chat, position, new_thread), admission) in positions.into_iter().zip(admissions) {
            if admission == Admission::Accepted {
                has_new_chats |= self.track_chat(chat, position, false);
                has_new_chats |=
                    new_thread.is_some_and(|thread| self.track_chat(thread, position, is_catch_up));
            }
        }
        if has_new_chats { self.save(context).await } else { Ok(()) }
    }

    /// Moves the cursor of `chat` to the front, creating it if necessary. Returns `true` if it was created.
    fn track_chat(&mut self, chat: String, position: u64, is_stale: bool) -> bool {
        let existing = self
            .cursors
            .iter()
            .position(|cursor| cursor.chat == chat)
            .and_then(|index| self.cursors.remove(index));
        let is_new = existing.is_none();
        self.cursors.push_front(existing.unwrap_or(ChatCursor { chat, position, is_stale }));
        self.cursors.truncate(MAX_TRACKED_CHATS);
        is_new
    }

    fn find_cursor_mut(&mut self, chat: &str) -> Option<&mut ChatCursor> {
        self.cursors.iter_mut().find(|cursor| cursor.chat == chat)
    }
}

#[test]
fn stored_json_keeps_its_names() {
    crate::stored_json::assert_round_trip::<Backlog<u8>>(
        r#"{"session": 1, "marks": [{"chat": "c", "position": 2, "behind": true}]}"#,
    );
}
