//! The outputs of [`super::Conversation::handle`], grouped by when the session carries them out.

use tetherline_protocol::agent::{Failure, Outcome, Progress};
use tetherline_protocol::hub::Author;
use tetherline_protocol::ids::{InteractionId, RequestId, RunId};

use tetherline_protocol::transcript::TranscriptWrite;

use crate::model::{
    AutomatedPrompt, FileBatch, GrantQuery, InboxId, InboxItem, Interaction, LaunchRequest, Origin,
    OutboundContent, QueuedPrompt,
};

#[derive(Debug)]
pub enum Effect {
    /// Written in the same transaction as the conversation's new state.
    Write(Write),
    /// Carried out at once, in memory. Its result is the conversation's next event.
    Query(Query),
    /// Carried out only after that transaction has committed, so a failed commit never repeats it.
    AfterCommit(Action),
}

#[derive(Debug)]
pub enum Write {
    Send {
        to: Box<Origin>,
        content: Box<OutboundContent>,
    },
    /// Replies to a user's message. `is_quoted` quotes it even in a private chat.
    Reply {
        to: Box<Origin>,
        markdown: String,
        is_quoted: bool,
    },
    /// Signals to a built-in client that nothing more will come of its message.
    Complete {
        origin: Box<Origin>,
        has_failed: bool,
    },
    AppendHistory {
        author: Author,
        text: String,
    },
    Audit {
        actor: String,
        action: &'static str,
        detail: String,
    },
    SavePrompt {
        id: InboxId,
        prompt: Box<QueuedPrompt>,
    },
    RemoveInboxItem(InboxId),
    AddInboxItem(Box<InboxItem>),
    /// `label` names the conversation above the card.
    OpenInteraction {
        interaction: Box<Interaction>,
        label: String,
    },
    WithdrawInteraction(InteractionId),
    /// A typed number no longer picks from an earlier menu.
    DisableMenuReplies,
    Transcript(TranscriptWrite),
    RecordUnmeteredTurn,
    RecordUsage {
        principal: String,
        cost: f64,
    },
    TurnStarted {
        turn_id: String,
        principal: String,
    },
    TurnEnded {
        turn_id: String,
        outcome: Outcome,
    },
}

#[derive(Debug)]
pub enum Query {
    ClaimSlot { is_owner: bool, can_change_runner: bool },
    ReleaseSlot,
    AttachProcess(RunId),
    EvaluateGrant(Box<GrantQuery>),
}

#[derive(Debug)]
pub enum Action {
    LaunchProcess(Box<LaunchRequest>),
    /// Terminating deletes the keeper's spool, so the last checkpoint must be stored first.
    TerminateProcess,
    CreateWorktree,
    TakeSnapshot {
        turn_id: String,
    },
    ComputeChanges {
        turn_id: String,
    },
    DownloadAttachments {
        id: InboxId,
        prompt: Box<QueuedPrompt>,
    },
    StageFiles(Box<FileBatch>),
    CallHostTool {
        run: RunId,
        call: RequestId,
        tool: String,
        input: serde_json::Value,
    },
    ShowProgress(Progress),
    EmitHook {
        event: &'static str,
        origin: Box<Origin>,
        content: String,
    },
    /// Emitted once for each automated prompt, with its answer or the reason that it has none.
    ReportTaskResult {
        task: Box<AutomatedPrompt>,
        result: Result<String, String>,
    },
    ReportRunnerFailure {
        runner: String,
        failure: Failure,
    },
}

impl From<Write> for Effect {
    fn from(write: Write) -> Self {
        Self::Write(write)
    }
}

impl From<Query> for Effect {
    fn from(query: Query) -> Self {
        Self::Query(query)
    }
}

impl From<Action> for Effect {
    fn from(action: Action) -> Self {
        Self::AfterCommit(action)
    }
}
