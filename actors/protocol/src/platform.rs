//! The contract between the hub and one bot: [`Platform`] is outbound, [`Ingress`] is inbound.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;

use crate::capabilities::Capabilities;
use crate::chat::{Address, Attachment, Inbound, OutgoingMessage, Receipt, Upload};
use crate::ids::{BotId, ChatId, MessageId, UserId};
use crate::options::{OptionSpec, Options};

/// A type of platform, as the config sees it.
#[derive(Clone, Copy, Debug)]
pub struct PlatformKind {
    /// The config's `type`.
    pub name: &'static str,
    pub title: &'static str,
    /// Its keys in `options`, beyond those that every platform has.
    pub option_specs: &'static [OptionSpec],
    /// Whether it has groups, and so whether the keys about groups do anything.
    pub groups: bool,
    /// The identity behind these options. Projects that name one identity share its connection.
    pub bot_id: fn(&Options) -> BotId,
}

/// The outbound operations of one bot. Each call makes one attempt; the caller handles rate limits, retries
/// and fallbacks. Optional methods are called only if [`Capabilities`] declares them.
#[async_trait(?Send)]
pub trait Platform {
    fn capabilities(&self) -> &Capabilities;

    /// How far the host's clock is ahead of the platform's, which dates the events.
    fn get_clock_offset(&self) -> Duration {
        Duration::ZERO
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt>;

    /// Replaces the text and the buttons of a message.
    async fn edit(
        &self,
        _address: &Address,
        _id: &MessageId,
        _message: &OutgoingMessage,
    ) -> PlatformResult<()> {
        Err(PlatformError::Unsupported)
    }

    async fn delete(&self, _address: &Address, _id: &MessageId) -> PlatformResult<()> {
        Err(PlatformError::Unsupported)
    }

    /// Shows, renews or clears the indicator that a message is being processed: typing, a reaction or both.
    async fn set_activity_indicator(
        &self,
        _address: &Address,
        _message_id: Option<&MessageId>,
        _indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        Ok(())
    }

    async fn upload(&self, _to: &Address, _file: &Upload) -> PlatformResult<Receipt> {
        Err(PlatformError::Unsupported)
    }

    /// Streams an attachment into `path`, and stops with `TooLarge` past `max_bytes`.
    /// Returns the file's name where only the download tells it.
    async fn download(
        &self,
        _file: &Attachment,
        _path: &Path,
        _max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        Err(PlatformError::Unsupported)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActivityIndicator {
    Started,
    StillWorking,
    Ended,
}

pub type PlatformResult<T> = Result<T, PlatformError>;

/// A platform failure, classified by what the caller does next. The messages are shown in `status`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlatformError {
    /// Try again with back-off.
    #[error("{0}")]
    Transient(String),
    /// Try again after this long.
    #[error("the platform asked to wait {} s", .0.as_secs())]
    RateLimited(Duration),
    /// Renew the token and repeat once; if that fails too, the operator must act.
    #[error("the platform refused our credentials: {0}")]
    Unauthorized(String),
    /// Keep the message until the user writes again.
    #[error("waiting for the person's next message: {0}")]
    AwaitUser(String),
    /// Send it again with no markup.
    #[error("the platform refused the format: {0}")]
    Format(String),
    /// Send it again in smaller parts.
    #[error("the platform refused the message as too long")]
    TooLong,
    #[error("the file is larger than {0} bytes")]
    TooLarge(u64),
    /// Send it again to this chat.
    #[error("the chat has moved to {0}")]
    Moved(ChatId),
    /// It can never succeed: the chat or the message is gone, or the bot is blocked.
    #[error("{0}")]
    Permanent(String),
    #[error("the platform cannot do that")]
    Unsupported,
}

/// The inbound port through which one bot's adapter reaches the hub.
#[async_trait(?Send)]
pub trait Ingress {
    /// Validates, deduplicates and stores `events` in order. `cursor` (a key and value for
    /// [`Ingress::get_state`]) is stored in the same commit. Acknowledge the events only after this returns
    /// `Ok`.
    async fn accept(
        &self,
        events: Vec<Inbound>,
        cursor: Option<(&str, String)>,
    ) -> Result<Vec<Admission>, IngressError>;

    /// Whether `user` has a role in any project of the bot.
    async fn is_authorized(&self, user: &UserId) -> bool;

    /// Makes the account that signed the bot in an owner of its projects.
    async fn adopt_owner(&self, user: &UserId) -> Result<(), IngressError>;

    /// Moves the sessions and schedules of a group whose ID changed from `from` to `to`. Idempotent.
    async fn migrate_chat(&self, from: &ChatId, to: &ChatId) -> Result<(), IngressError>;

    /// Reads `key` from the bot's persistent state: cursors, context tokens, a login.
    async fn get_state(&self, key: &str) -> Result<Option<String>, IngressError>;

    async fn set_state(&self, key: &str, value: Option<String>) -> Result<(), IngressError>;

    /// Reports that the connection is restored, so that pending outbox messages are retried immediately.
    fn notify_connected(&self);

    /// Notifies owners in their other chats that this bot needs attention, as after an expired login.
    fn alert_owners(&self, problem: String);

    /// The commands for the platform's own menu, as names without a slash and descriptions.
    fn get_command_menu(&self) -> Vec<(String, String)>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    Accepted,
    /// A duplicate, or a group message that is not addressed to the bot.
    Ignored,
    /// With a short sentence for a toast, where the event was a button press.
    Refused(String),
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("the store operation failed: {0}")]
pub struct IngressError(pub String);

impl From<IngressError> for PlatformError {
    fn from(error: IngressError) -> Self {
        Self::Transient(error.to_string())
    }
}
