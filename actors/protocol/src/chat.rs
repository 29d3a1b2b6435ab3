//! What passes between a chat platform and the hub.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Millis;
use crate::ids::{ChatId, ConversationId, MessageId, ThreadId, UserId};

/// The origin of a message and the destination of its reply. It is stored, and may be used days later for an
/// unsolicited message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    #[serde(rename = "chat")]
    pub chat: ChatId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "thread")]
    pub thread: Option<ThreadId>,
    #[serde(default)]
    #[serde(rename = "group")]
    pub group: bool,
    /// Opaque adapter data, such as a reply token or a service URL. It may be stale or absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "context")]
    pub context: Option<String>,
}

impl Address {
    pub fn private(chat: ChatId) -> Self {
        Self { chat, thread: None, group: false, context: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChatUser {
    #[serde(rename = "id")]
    pub id: UserId,
    #[serde(rename = "name")]
    pub name: String,
}

/// When a message was written, by the platform's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timestamp {
    #[serde(rename = "at")]
    pub at: Millis,
    /// A number that grows with each message of a chat, the bot's too, where the platform has
    /// one. It orders two messages written within one tick of a coarse clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "sequence")]
    pub sequence: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inbound {
    /// The same for every delivery of this event, and unique for the bot.
    pub event_id: String,
    pub address: Address,
    /// `None` if the platform names no sender, as for an anonymous admin. Such an event has no permissions.
    pub sender: Option<ChatUser>,
    pub timestamp: Timestamp,
    /// The thread is one session for all who write in it, and needs no mention once joined.
    pub thread_is_task: bool,
    /// Set by the built-in chats, which name a project or a session outright.
    pub target: Option<Target>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    #[serde(rename = "Project")]
    Project(String),
    #[serde(rename = "Conversation")]
    Conversation(ConversationId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body {
    #[serde(rename = "Message")]
    Message(Message),
    /// The new content of the earlier message with the same id. The event's stamp is the time of the edit.
    #[serde(rename = "Edit")]
    Edit(Message),
    /// A tap on a [`Button`].
    #[serde(rename = "Button")]
    Button {
        #[serde(rename = "data")]
        data: String,
    },
    /// A reaction on one of the bot's messages: a keycap digit, a tick or a cross answers it.
    #[serde(rename = "Reaction")]
    Reaction {
        #[serde(rename = "on")]
        on: MessageId,
        #[serde(rename = "emoji")]
        emoji: String,
    },
    /// Content that the adapter cannot decode. An authorized sender is notified.
    #[serde(rename = "Unreadable")]
    Unreadable(Unreadable),
}

impl Body {
    /// Converts the translation of an edited message. It is `None` for any other body.
    pub fn into_edit(self) -> Option<Self> {
        match self {
            Self::Message(message) => Some(Self::Edit(message)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unreadable {
    #[serde(rename = "Encrypted")]
    Encrypted,
    /// The platform's name for the message type, such as `sticker`.
    #[serde(rename = "Kind")]
    Kind(String),
    /// Like `Kind`, but addressed to the bot, so it gets a reply in a group too.
    #[serde(rename = "Addressed")]
    Addressed(String),
}

impl Unreadable {
    pub fn from_kind(kind: &str, addressed: bool) -> Self {
        if addressed { Self::Addressed(kind.to_owned()) } else { Self::Kind(kind.to_owned()) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    #[serde(rename = "id")]
    pub id: Option<MessageId>,
    #[serde(rename = "text")]
    pub text: String,
    /// The exact substrings of `text` that mention the bot. The hub strips them.
    #[serde(skip)]
    pub mentions: Vec<String>,
    /// The platform says that the message is for the bot, with or without a mention in the text.
    #[serde(skip)]
    pub addressed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "attachments")]
    pub attachments: Vec<Attachment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "quote")]
    pub quote: Option<Quote>,
}

impl Message {
    /// Builds a forwarded message. `text` becomes a quote, so it is never treated as the sender's command or
    /// answer.
    pub fn forwarded(id: Option<MessageId>, text: String, attachments: Vec<Attachment>) -> Self {
        let quote = (!text.is_empty()).then(|| Quote { text, ..Quote::default() });
        Self { id, quote, attachments, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Quote {
    #[serde(rename = "id")]
    pub id: Option<MessageId>,
    /// Empty where the platform gives only the id; the hub then looks it up.
    #[serde(rename = "text")]
    pub text: String,
    #[serde(rename = "from_bot")]
    pub from_bot: bool,
    #[serde(rename = "attachments")]
    pub attachments: Vec<Attachment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    #[serde(rename = "kind")]
    pub kind: MediaKind,
    /// The sender's name for it. Not safe as a path.
    #[serde(rename = "name")]
    pub name: Option<String>,
    #[serde(rename = "size")]
    pub size: Option<u64>,
    /// What the adapter needs to download it.
    #[serde(rename = "handle")]
    pub handle: String,
    /// The platform's own transcript of a voice note.
    #[serde(rename = "transcript")]
    pub transcript: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MediaKind {
    #[serde(rename = "image")]
    Image,
    #[serde(rename = "voice")]
    Voice,
    #[serde(rename = "file")]
    File,
}

/// One platform message, already rendered and within the platform's limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutgoingMessage {
    /// A UUID that stays the same for each try of this message, across restarts too.
    #[serde(rename = "key")]
    pub key: String,
    #[serde(rename = "purpose")]
    pub purpose: Purpose,
    /// The text in the platform's dialect. `None` once the platform has refused that.
    #[serde(rename = "markup")]
    pub markup: Option<String>,
    /// The same text with no markup. It must be shown literally and ping nobody.
    #[serde(rename = "plain")]
    pub plain: String,
    #[serde(rename = "buttons")]
    pub buttons: Vec<Button>,
    #[serde(rename = "reply_to")]
    pub reply_to: Option<MessageId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The end of a turn.
    #[serde(rename = "answer")]
    Answer,
    /// A request or a menu.
    #[serde(rename = "ask")]
    Ask,
    /// The reply to a command, or the status of a message.
    #[serde(rename = "reply")]
    Reply,
    /// An unsolicited notification.
    #[serde(rename = "notice")]
    Notice,
    /// A progress message, which will be edited.
    #[serde(rename = "progress")]
    Progress,
    /// The last edit of a progress message.
    #[serde(rename = "progress_end")]
    ProgressEnd,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Button {
    #[serde(rename = "label")]
    pub label: String,
    /// Comes back as [`Body::Button`]. At most 64 bytes of ASCII.
    #[serde(rename = "data")]
    pub data: String,
    #[serde(rename = "style")]
    pub style: ButtonStyle,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ButtonStyle {
    #[default]
    #[serde(rename = "normal")]
    Normal,
    #[serde(rename = "primary")]
    Primary,
    #[serde(rename = "danger")]
    Danger,
}

/// A file to send. Its bytes are streamed from `path`, which stays until the upload is confirmed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upload {
    /// As [`OutgoingMessage::key`].
    #[serde(rename = "key")]
    pub key: String,
    #[serde(rename = "kind")]
    pub kind: MediaKind,
    #[serde(rename = "name")]
    pub name: String,
    #[serde(rename = "mime")]
    pub mime: String,
    #[serde(rename = "size")]
    pub size: u64,
    #[serde(rename = "path")]
    pub path: PathBuf,
}

/// The platform's confirmation of a send.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    #[serde(rename = "id")]
    pub id: Option<MessageId>,
    #[serde(rename = "stamp")]
    pub timestamp: Option<Timestamp>,
}
