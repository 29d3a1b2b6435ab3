//! Everything that a session can be asked. Each reply is sent after the commit of what it changed.

use tetherline_protocol::handoff::TerminalSession;
use tetherline_protocol::hub::SendRequest;
use tetherline_protocol::ids::{ChatId, ConversationId, InteractionId};
use tokio::sync::oneshot;

use super::SessionResult;
use crate::model::{ActingContext, ChatRef, Origin};
use crate::notification::JobProcesses;

pub type ReplySender<T> = oneshot::Sender<SessionResult<T>>;

pub enum SessionMessage {
    /// The inbox, an agent, a task, a slot or a timer has something new.
    Wake,
    CreateConversation {
        request: NewConversation,
        reply: ReplySender<ConversationId>,
    },
    /// Sends text and files to the chat. `caller` is the conversation whose agent asks, or `None` for an owner.
    Send {
        request: Box<SendRequest>,
        caller: Option<ConversationId>,
        reply: ReplySender<String>,
    },
    /// Finds on whose behalf `caller`'s agent acts or, with `None`, who last wrote in the chat.
    ResolveActingContext {
        caller: Option<ConversationId>,
        project: Option<String>,
        reply: ReplySender<ActingContext>,
    },
    ExpireInteraction(InteractionId),
    /// Assigns the processes that a shell job left running to the chat's current conversation.
    AdoptJobProcesses(Box<JobProcesses>),
    /// The platform gave the chat a new id, which the store already has.
    MigrateChatId(ChatId),
    AttachTerminalSession {
        attachment: Box<TerminalAttachment>,
        reply: ReplySender<()>,
    },
    /// Terminates an idle agent so that its own terminal can resume the session.
    ReleaseProcess {
        conversation: ConversationId,
        reply: ReplySender<ProcessRelease>,
    },
    /// Moves an idle conversation of a built-in chat to the chat `to`. Replies whether it moved.
    MoveConversation {
        conversation: ConversationId,
        to: ChatRef,
        reply: ReplySender<bool>,
    },
    /// Ends every turn and agent. Replies whether a process is still running.
    ShutDown {
        reply: ReplySender<bool>,
    },
}

/// A conversation that an owner creates through the API.
pub struct NewConversation {
    pub project: String,
    pub agent: String,
    pub mode: Option<String>,
    /// Names the caller in the audit log.
    pub actor: String,
}

pub struct TerminalAttachment {
    pub terminal: TerminalSession,
    pub project: String,
    /// The conversation that already stands for `terminal`.
    pub conversation: Option<ConversationId>,
    pub recipient: Origin,
    /// What the agent last wrote in the terminal.
    pub answer: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessRelease {
    Busy,
    Terminating,
    Released,
}
