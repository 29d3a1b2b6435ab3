//! The operations that the outbox stores, before they are adapted to a platform.

use tetherline_protocol::chat::{Button, Purpose};
use tetherline_protocol::ids::{ConversationId, InteractionId, MessageId};
use tetherline_protocol::lang::Lang;
use tetherline_runtime::redact;
use uuid::Uuid;

use super::StagedFile;

#[derive(Clone, Debug)]
pub struct OutboundMessage {
    /// The idempotency keys of its parts are derived from this.
    pub seed: u64,
    pub content: OutboundContent,
}

#[derive(Clone, Debug)]
pub enum OutboundContent {
    Text(OutboundText),
    File(StagedFile),
    /// Removes the buttons from an interaction's message and shows `result_text`. If messages cannot be
    /// edited, `result_text` is sent separately when `should_notify` is set.
    CloseInteraction {
        interaction: InteractionId,
        result_text: String,
        should_notify: bool,
    },
    /// Deletes a progress message or, if deletion is unsupported, replaces its text with `line`.
    EndProgress {
        message: MessageId,
        line: String,
    },
    /// Deletes a message that contains an API key, or else asks its sender to delete it.
    Delete(MessageId),
    /// Tells a built-in chat that all before this has been sent.
    Completed {
        event: String,
        failed: bool,
    },
}

#[derive(Clone, Debug)]
pub struct OutboundText {
    pub purpose: Purpose,
    pub lang: Lang,
    pub markdown: String,
    /// Plain text, omitted for clients that display this information themselves.
    pub footer: Option<String>,
    pub buttons: Vec<Button>,
    pub interaction: Option<InteractionId>,
    pub reply_to: Option<MessageId>,
    /// The session that a reply to this message addresses.
    pub conversation: Option<ConversationId>,
}

impl OutboundMessage {
    pub fn new(content: OutboundContent) -> Self {
        Self { seed: rand::random(), content }
    }

    pub fn idempotency_key(&self) -> Uuid {
        Uuid::new_v5(&Uuid::NAMESPACE_OID, &self.seed.to_be_bytes())
    }
}

/// Derives the idempotency key of `part` from the `key` of its message.
pub fn derive_subkey(key: Uuid, part: usize) -> Uuid {
    Uuid::new_v5(&key, &(part as u64).to_be_bytes())
}

impl OutboundText {
    /// Whether it is a turn's answer, or a message that was sent into a session with `tetherline send`.
    pub fn is_from_agent(&self) -> bool {
        matches!(self.purpose, Purpose::Answer | Purpose::Notice) && self.conversation.is_some()
    }

    pub fn new(purpose: Purpose, lang: Lang, markdown: impl AsRef<str>) -> Self {
        Self {
            purpose,
            lang,
            markdown: redact::scrub(markdown.as_ref()).into_owned(),
            footer: None,
            buttons: Vec::new(),
            interaction: None,
            reply_to: None,
            conversation: None,
        }
    }
}

impl From<OutboundText> for OutboundContent {
    fn from(text: OutboundText) -> Self {
        Self::Text(text)
    }
}
