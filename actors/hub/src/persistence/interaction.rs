//! The record of `asks.ask`.

use serde::{Deserialize, Serialize};
use tetherline_protocol::Millis;
use tetherline_protocol::agent::{ChoiceKind, Question};
use tetherline_protocol::chat::{Address, Message};
use tetherline_protocol::ids::{BotId, ConversationId, InteractionId, RequestId};
use tetherline_store::record;
use tetherline_store::record::Persist;

use crate::model::{
    GitStep, GrantTarget, InboxItem, Interaction, InteractionKind, InteractionOption, NarrowGrant,
    OptionAction, Origin, StagedFile, UserResponse,
};

record! {
    struct InteractionRecord for Interaction {
        required {
            "id" => id: InteractionId,
            "conversation" => conversation: ConversationId,
            "project" => project: String,
            "requester" => requester: Origin,
            "kind" => kind: InteractionKind,
            "owners_only" => owners_only: bool,
            "text" => text: String,
            "options" => options: Vec<InteractionOption>,
            "places" => destinations: Vec<(BotId, Address)>,
            "lapsed" => buttons_only: bool,
            "opened" => opened_at: Millis,
        }
    }

    enum InteractionKindRecord for InteractionKind {
        "Approval" => Approval { "request" => request: RequestId, "summary" => summary: String },
        "Question" => Question {
            "request" => request: RequestId,
            "questions" => questions: Vec<Question>,
            "replies" => replies: Vec<Vec<String>>,
        },
        "Confirmation" => Confirmation,
        "Recovery" => Recovery,
        "Menu" => Menu,
    }

    struct InteractionOptionRecord for InteractionOption {
        required { "label" => label: String, "action" => action: OptionAction }
    }

    enum OptionActionRecord for OptionAction {
        "Choose" => Choose { "choice" => choice: String, "kind" => kind: ChoiceKind },
        "Decline" => Decline,
        "Grant" => Grant { "choice" => choice: String, "tool" => target: GrantTarget },
        "Pick" => Select,
        "Command" => Command(command: String),
        "Continue" => Continue,
        "ContinueAt" => ContinueAt(time: Millis),
        "ContinueWithProvider" => ContinueWithProvider(provider: String),
        "StartAfresh" => ResetContext { "prompt" => prompt: String, "lost" => lost_session: Option<String> },
        "CarryOver" => CopyTranscript(conversation: ConversationId),
        "Run" => Run(items: Vec<InboxItem>),
        "SendFile" => SendFile(file: StagedFile),
        "Restore" => Restore(snapshots: String),
        "Git" => Git { "step" => step: GitStep, "digest" => digest: String },
        "Prompt" => Prompt(text: String),
        "Delete" => Delete,
        "DeleteWorktree" => DeleteWorktree(digest: String),
        "SendPrompt" => SendPrompt(message: Message),
        "TrustDirectory" => TrustDirectory(key: String),
        "Nothing" => Cancel,
    }

    enum GitStepRecord for GitStep {
        "Commit" => Commit(message: Option<String>),
        "Push" => Push,
        "PullRequest" => PullRequest,
        "Merge" => Merge,
    }

    enum UserResponseRecord for UserResponse {
        "Numbers" => Numbers(numbers: Vec<usize>),
        "Allow" => Allow,
        "AllowAll" => AllowAll,
        "Deny" => Deny(reason: Option<String>),
        "Text" => Text(text: String),
    }
}

/// Stored as `null`, a tool's name, or an array.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum GrantTargetRecord {
    AllTools,
    Tool(String),
    Narrow(<Vec<NarrowGrant> as Persist>::Record),
}

impl Persist for GrantTarget {
    type Record = GrantTargetRecord;

    fn to_record(&self) -> GrantTargetRecord {
        match self {
            Self::AllTools => GrantTargetRecord::AllTools,
            Self::Tool(tool) => GrantTargetRecord::Tool(tool.clone()),
            Self::Narrow(grants) => GrantTargetRecord::Narrow(grants.to_record()),
        }
    }

    fn from_record(record: GrantTargetRecord) -> Self {
        match record {
            GrantTargetRecord::AllTools => Self::AllTools,
            GrantTargetRecord::Tool(tool) => Self::Tool(tool),
            GrantTargetRecord::Narrow(grants) => Self::Narrow(Persist::from_record(grants)),
        }
    }
}
