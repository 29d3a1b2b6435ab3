//! The records of `inbox.item`.

use std::path::PathBuf;

use tetherline_protocol::Millis;
use tetherline_protocol::agent::Image;
use tetherline_protocol::chat::{Address, Attachment, Body, ChatUser, Message, Target, Timestamp};
use tetherline_protocol::ids::{BotId, ConversationId, InteractionId, MessageId};
use tetherline_store::inbox::{self, InboxStatus};
use tetherline_store::{Connection, Result, record};

use crate::model::{
    AutomatedPrompt, ChatRef, InboxItem, InboxPayload, JobContext, Origin, PromptKind, PromptSource,
    QueuedPrompt, ReceivedFile, UserResponse,
};

record! {
    struct InboxItemRecord for InboxItem {
        required { "origin" => origin: Origin, "work" => payload: InboxPayload }
        transient { secret }
    }

    enum InboxPayloadRecord for InboxPayload {
        "Said" => Inbound(body: Body),
        "Stale" => Stale(message: Message),
        "Confirmed" => Confirmed(message: Message),
        "Edit" => Edit { "message" => message: Message, "is_addressed" => is_addressed: bool },
        "Answer" => Response { "ask" => interaction: InteractionId, "reply" => response: UserResponse },
        "Stop" => Stop(conversation: ConversationId),
        "Continue" => Continue(conversation: ConversationId),
        "Task" => Automated(task: AutomatedPrompt),
    }

    struct AutomatedPromptRecord for AutomatedPrompt {
        required {
            "project" => project: String,
            "prompt" => prompt: String,
            "timeout_mins" => timeout_mins: u32,
            "mute" => mute: bool,
            "cause" => source: PromptSource,
        }
        optional { "fresh_session" => fresh_session: Option<String>, "context" => context: JobContext }
    }

    enum PromptSourceRecord for PromptSource {
        "Job" => Job(id: String),
        "Trigger" => Trigger(name: String),
        "Relay" => Relay { "depth" => depth: u32, "ticket" => ticket: u64 },
    }

    struct OriginRecord for Origin {
        required {
            "bot" => bot: BotId,
            "address" => address: Address,
            "person" => user: ChatUser,
            "stamp" => timestamp: Timestamp,
            "received" => received: Millis,
        }
        optional {
            "message" => message: Option<MessageId>,
            "target" => target: Option<Target>,
            "event" => event: Option<String>,
        }
    }

    struct QueuedPromptRecord for QueuedPrompt {
        required {
            "conversation" => conversation: ConversationId,
            "origin" => origin: Origin,
            "text" => text: String,
            "kind" => kind: PromptKind,
        }
        optional {
            "quote" => quote: Option<String>,
            "attachments" => attachments: Vec<Attachment>,
            "files" => files: Vec<ReceivedFile>,
            "task" => task: Option<AutomatedPrompt>,
        }
    }

    enum PromptKindRecord for PromptKind {
        "Message" => Message,
        "Alone" => Standalone,
        "Compact" => Compact,
    }

    struct ReceivedFileRecord for ReceivedFile {
        required { "name" => name: String, "path" => path: PathBuf }
        optional { "image" => image: Option<Image> }
    }
}

/// Lists the automated prompts of `chat` whose turn has not started.
pub fn list_pending_tasks(db: &Connection, chat: ChatRef) -> Result<Vec<AutomatedPrompt>> {
    let new_items = inbox::list_by_status::<InboxItem>(db, chat, InboxStatus::New)?.into_iter();
    let new_tasks = new_items.filter_map(|(_, item)| {
        if let InboxPayload::Automated(task) = item.payload { Some(task) } else { None }
    });
    let queued_prompts = inbox::list_by_status::<QueuedPrompt>(db, chat, InboxStatus::Queued)?.into_iter();
    Ok(new_tasks.chain(queued_prompts.filter_map(|(_, prompt)| prompt.task)).collect())
}
