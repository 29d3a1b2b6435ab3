//! The parts of Discord's wire format that the adapter reads.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tetherline_protocol::Millis;
use tetherline_protocol::chat::Timestamp;

/// A snowflake ID: a number sent as a string, whose upper bits are its creation time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Id(pub u64);

impl Id {
    pub fn to_timestamp(self) -> Timestamp {
        const EPOCH: Millis = 1_420_070_400_000;
        Timestamp { at: EPOCH + (self.0 >> 22).cast_signed(), sequence: Some(self.0) }
    }
}

impl TryFrom<String> for Id {
    type Error = std::num::ParseIntError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        digits.parse().map(Self)
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[derive(Deserialize)]
pub struct Frame<'a> {
    pub op: u8,
    #[serde(borrow)]
    pub d: Option<&'a RawValue>,
    pub s: Option<u64>,
    pub t: Option<String>,
}

impl Frame<'_> {
    pub fn parse_data<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.d?.get()).ok()
    }
}

#[derive(Deserialize)]
pub struct GatewayBotResponse {
    pub url: String,
    pub session_start_limit: StartLimit,
}

#[derive(Deserialize)]
pub struct StartLimit {
    pub remaining: u32,
    pub reset_after: u64,
}

#[derive(Deserialize)]
pub struct Hello {
    pub heartbeat_interval: u64,
}

#[derive(Deserialize)]
pub struct Ready {
    pub user: User,
    pub application: Application,
    pub session_id: String,
    pub resume_gateway_url: String,
}

#[derive(Deserialize)]
pub struct Application {
    pub id: Id,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub flags: u64,
}

/// Of `GUILD_CREATE`, which has `roles`, and `GUILD_ROLE_CREATE`, which has one.
#[derive(Deserialize)]
pub struct Roles {
    #[serde(default)]
    pub roles: Vec<Role>,
    pub role: Option<Role>,
}

#[derive(Deserialize)]
pub struct Role {
    pub id: Id,
    pub tags: Option<RoleTags>,
}

#[derive(Deserialize)]
pub struct RoleTags {
    pub bot_id: Option<Id>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Channel {
    pub id: Id,
    pub r#type: u8,
    pub guild_id: Option<Id>,
    /// A thread's channel, but a channel's category.
    pub parent_id: Option<Id>,
}

impl Channel {
    pub fn private(id: Id) -> Self {
        Self { id, r#type: 1, guild_id: None, parent_id: None }
    }

    pub fn thread_parent(&self) -> Option<Id> {
        self.parent_id.filter(|_| matches!(self.r#type, 10..=12))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub id: Id,
    pub username: String,
    pub global_name: Option<String>,
    pub bot: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    pub id: Id,
    pub channel_id: Id,
    /// Absent in history.
    pub guild_id: Option<Id>,
    pub r#type: u32,
    pub author: User,
    pub webhook_id: Option<Id>,
    pub content: String,
    pub edited_timestamp: Option<jiff::Timestamp>,
    pub mentions: Vec<User>,
    pub mention_roles: Vec<Id>,
    pub mention_everyone: bool,
    pub attachments: Vec<File>,
    pub sticker_items: Vec<serde::de::IgnoredAny>,
    pub referenced_message: Option<Box<Message>>,
    /// The content of a forwarded message.
    pub message_snapshots: Vec<Snapshot>,
}

#[derive(Deserialize)]
pub struct Snapshot {
    pub message: Message,
}

#[derive(Deserialize)]
pub struct File {
    pub filename: String,
    pub size: u64,
    pub url: String,
    pub content_type: Option<String>,
}

#[derive(Deserialize)]
pub struct Interaction {
    pub id: Id,
    pub token: String,
    pub r#type: u8,
    pub channel_id: Id,
    pub guild_id: Option<Id>,
    pub channel: Option<Channel>,
    /// Who acted, in a server.
    pub member: Option<Member>,
    /// Who acted, in a private chat.
    pub user: Option<User>,
    pub data: InteractionData,
}

#[derive(Deserialize)]
pub struct Member {
    pub user: User,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct InteractionData {
    pub custom_id: String,
    pub name: String,
    pub options: Vec<CommandOption>,
}

#[derive(Deserialize)]
pub struct CommandOption {
    pub value: String,
}
