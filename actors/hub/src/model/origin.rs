//! Who sent something, and where the reply goes.

use tetherline_protocol::Millis;
use tetherline_protocol::chat::{Address, ChatUser, Target, Timestamp};
use tetherline_protocol::hub::{TERMINAL, WEB};
use tetherline_protocol::ids::{BotId, ConversationId, MessageId};
use tetherline_protocol::lang::Lang;

use super::{AutomatedPrompt, ChatRef, JobContext};

#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub bot: BotId,
    pub address: Address,
    pub user: ChatUser,
    pub message: Option<MessageId>,
    /// By the platform's clock.
    pub timestamp: Timestamp,
    /// By the daemon's clock.
    pub received: Millis,
    pub target: Option<Target>,
    /// The event id of a built-in client, which waits for the signal that it is complete.
    pub event: Option<String>,
}

/// The user, chat and project on whose behalf an agent or the command line acts.
#[derive(Clone)]
pub struct ActingContext {
    pub chat: ChatRef,
    pub origin: Origin,
    pub project: String,
    /// What a job that is created in this context inherits.
    pub job_context: JobContext,
    pub lang: Lang,
    /// The automated prompt whose turn the acting agent runs.
    pub task: Option<AutomatedPrompt>,
}

impl Origin {
    pub fn is_same_user(&self, other: &Self) -> bool {
        self.bot == other.bot && self.user.id == other.user.id
    }

    pub fn is_same_chat(&self, other: &Self) -> bool {
        self.bot == other.bot && self.address.chat == other.address.chat
    }

    pub fn is_same_message(&self, other: &Self) -> bool {
        self.is_same_user(other)
            && self.is_same_chat(other)
            && self.message.is_some()
            && self.message == other.message
    }

    /// Returns the conversation that a built-in client addressed explicitly.
    pub fn target_conversation(&self) -> Option<&ConversationId> {
        match &self.target {
            Some(Target::Conversation(id)) => Some(id),
            Some(Target::Project(_)) | None => None,
        }
    }

    /// Returns `platform:user`, which names the user in limits and in the audit log.
    pub fn principal_id(&self) -> String {
        format!("{}:{}", self.bot.platform(), self.user.id)
    }

    /// Returns the same user and address, for output that follows no message of theirs.
    pub fn without_message(&self) -> Self {
        Self { message: None, event: None, ..self.clone() }
    }
}

/// Whether `bot` is the terminal or the web app. Those admit only the OS account and its paired devices.
pub fn is_built_in(bot: &BotId) -> bool {
    [TERMINAL, WEB].contains(&bot.as_str())
}
