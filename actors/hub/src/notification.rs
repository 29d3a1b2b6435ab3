//! What one actor tells another without knowing its address. `HubService` routes each notification.

use tetherline_protocol::hub::Activity;
use tetherline_protocol::ids::{BotId, InteractionId};
use tetherline_store::outbox::OutboxRow;

use crate::model::{ChatRef, HookEvent, Origin, OutboundMessage, PromptSource};
use crate::subprocess::ShellProcess;

/// Each reports something that is already stored.
pub enum Notification {
    OutboundEnqueued {
        bot: BotId,
        row: Box<OutboxRow<OutboundMessage>>,
    },
    InboxChanged(ChatRef),
    Activity(Activity),
    HistoryAppended(usize),
    InteractionOpened,
    InteractionDelivered,
    InteractionExpired {
        chat: ChatRef,
        id: InteractionId,
    },
    Hook(HookEvent),
    JobLeftProcesses {
        chat: ChatRef,
        processes: Box<JobProcesses>,
    },
    /// An automated prompt ended, with its answer or the reason that it has none.
    TaskFinished {
        source: PromptSource,
        result: Result<String, String>,
    },
}

pub struct JobProcesses {
    pub origin: Origin,
    pub process: ShellProcess,
    /// Names the job, in Markdown.
    pub label: String,
    pub is_muted: bool,
}
