//! What waits in a chat's inbox.

use tetherline_protocol::Millis;
use tetherline_protocol::chat::{Body, Message, Timestamp};
use tetherline_protocol::ids::{ConversationId, InteractionId};

use super::{JobContext, Origin, UserResponse};

/// The row id of an inbox item.
pub type InboxId = i64;

#[derive(Clone, Debug, PartialEq)]
pub struct InboxItem {
    pub origin: Origin,
    pub payload: InboxPayload,
    /// The text of a message that holds an API key. It is never stored, so a crash loses it.
    pub secret: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum InboxPayload {
    Inbound(Body),
    /// An old message, which runs only once its sender confirms it.
    Stale(Message),
    /// A stale message that its sender has confirmed.
    Confirmed(Message),
    /// The new content of the message that the item's origin names.
    Edit {
        message: Message,
        is_addressed: bool,
    },
    /// A response that was given in another chat.
    Response {
        interaction: InteractionId,
        response: UserResponse,
    },
    /// An owner's `/stop` from another chat.
    Stop(ConversationId),
    /// A scheduled continuation of this conversation is due.
    Continue(ConversationId),
    Automated(AutomatedPrompt),
}

/// The prompt of a job, a trigger or a relay. It runs with the rights of its item's origin.
#[derive(Clone, Debug, PartialEq)]
pub struct AutomatedPrompt {
    pub project: String,
    pub prompt: String,
    /// The name of a conversation to create for this prompt alone.
    pub fresh_session: Option<String>,
    /// 0 means no limit.
    pub timeout_mins: u32,
    /// Neither progress nor the answer is shown.
    pub mute: bool,
    pub context: JobContext,
    pub source: PromptSource,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PromptSource {
    Job(String),
    Trigger(String),
    /// `depth` counts the projects that have passed the message on, and `ticket` identifies the waiting caller.
    Relay {
        depth: u32,
        ticket: u64,
    },
}

impl InboxItem {
    pub fn new(origin: Origin, payload: InboxPayload) -> Self {
        Self { origin, payload, secret: None }
    }

    /// Creates the item that runs `task` with the rights of `origin`'s user, in their chat.
    pub fn from_task(origin: &Origin, task: AutomatedPrompt, now: Millis) -> Self {
        let origin = Origin {
            timestamp: Timestamp { at: now, sequence: None },
            received: now,
            target: None,
            ..origin.without_message()
        };
        Self::new(origin, InboxPayload::Automated(task))
    }
}

impl AutomatedPrompt {
    pub fn new(project: &str, prompt: String, source: PromptSource) -> Self {
        Self {
            project: project.to_owned(),
            prompt,
            fresh_session: None,
            timeout_mins: 0,
            mute: false,
            context: JobContext::default(),
            source,
        }
    }

    /// Whether the prompt holds text from outside the chat, as that of a trigger or a relay does.
    pub fn has_untrusted_text(&self) -> bool {
        self.context.is_external || !matches!(self.source, PromptSource::Job(_))
    }
}
