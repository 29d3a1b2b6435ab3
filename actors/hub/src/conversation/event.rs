//! The inputs of [`super::Conversation::handle`].

use std::path::PathBuf;
use std::rc::Rc;

use tetherline_config::Config;
use tetherline_protocol::Millis;
use tetherline_protocol::agent::{AgentEvent, AgentKind, DirectorySettings, Failure, Request};
use tetherline_protocol::chat::Timestamp;
use tetherline_protocol::hub::Role;
use tetherline_protocol::ids::{InteractionId, RequestId, RunId};
use tetherline_protocol::lang::Lang;

use crate::model::{
    DailySpend, DownloadResult, GrantTarget, InboxId, Interaction, Origin, QueuedPrompt, RoleSource,
    SlotClaim, StagedBatch, StopReason, TurnChanges, UserDecision, Worktree,
};

/// What a transition may read of the world outside its conversation.
pub struct Context<'a> {
    pub now: Millis,
    pub config: &'a Rc<Config>,
    pub roles: &'a dyn RoleSource,
    /// The kind of the conversation's agent; `None` if this build does not know it.
    pub agent_kind: Option<&'a AgentKind>,
    pub language: Lang,
    /// The conversation is its chat's current one.
    pub is_current: bool,
    /// The chat's `/footer` choice.
    pub shows_footer: Option<bool>,
    /// The daemon is shutting down, so no turn may start.
    pub is_draining: bool,
    /// A `/stop` was received but not yet stored, so no turn may start.
    pub is_stop_pending: bool,
    /// Another conversation needs this one's agent slot.
    pub is_eviction_requested: bool,
}

pub enum Event {
    /// The conversation was loaded from the store; its process and its transfers are resumed.
    Restored,
    /// Handles expired deadlines and starts the next turn if it can.
    /// `spend` is what the user of [`super::Conversation::find_next_payer`] has spent today, where the project has a cap.
    Advance {
        spend: Option<DailySpend>,
    },
    /// The machine was suspended for this long.
    Suspended(Millis),
    /// Handling this conversation panicked twice in a row.
    Poisoned,
    User(UserEvent),
    Process(ProcessEvent),
    Agent(AgentEvent),
    Task(TaskEvent),
}

/// What a user, a job or the daemon's operator asks for. Authorisation has been checked.
pub enum UserEvent {
    /// The conversation takes over the inbox row `id`, and signals the completion of the prompt's origin.
    /// `queued_notice` replaces the usual notice that the prompt waits behind a turn.
    SubmitPrompt {
        id: InboxId,
        prompt: Box<QueuedPrompt>,
        queued_notice: Option<String>,
    },
    CancelPrompts(Vec<InboxId>),
    /// Replaces the text of a queued prompt with that of the edit made at `timestamp`.
    EditPrompt {
        id: InboxId,
        text: String,
        timestamp: Timestamp,
    },
    /// Adds text to the running turn.
    Steer {
        prompt: Box<QueuedPrompt>,
        role: Role,
    },
    /// The conversation replies to `by` once the turn has ended.
    Stop {
        by: Box<Origin>,
        reason: StopReason,
        idle_reply: IdleReply,
    },
    /// Responds to an open request of the agent.
    Respond {
        request: Box<Interaction>,
        decision: Box<UserDecision>,
    },
    RequestExpired(InteractionId),
    /// Asks an owner to trust the settings of the conversation's directory, ahead of its first prompt.
    RequestTrust {
        requester: Box<Origin>,
        settings: Box<DirectorySettings>,
    },
    TrustGranted,
    /// The confirmation that was opened for this user was cancelled or has expired.
    TrustRefused(Box<Origin>),
    /// A later message has made a bare "yes" an ordinary prompt again.
    ForgetClosedRequest,
    /// Starts the agent ahead of the first prompt, if a slot is free.
    WarmUp(Role),
    /// Terminates the agent once it is idle, unless its context would be lost.
    ReleaseProcess,
    /// Ends the turn and the agent, and keeps the queue.
    ShutDown,
    Delete,
    Update(Update),
}

/// The reply to the requester of a stop if nothing was running or queued.
pub enum IdleReply {
    Default,
    /// The default reply, followed by this Markdown.
    WithHint(String),
    Silent,
}

/// A change to the conversation's durable state.
pub enum Update {
    Name(String),
    Mode {
        mode: String,
        by: Box<Origin>,
    },
    Model(Option<String>),
    Effort(String),
    Sandbox(String),
    Grant {
        target: GrantTarget,
        by: Box<Origin>,
    },
    RevokeGrants,
    ChosenLanguage(Option<Lang>),
    DetectedLanguage(Lang),
    ScheduleContinuation {
        due_at: Millis,
        origin: Box<Origin>,
    },
    /// Sets the text that precedes the next prompt.
    PromptPrefix(Option<String>),
    /// Gives up a context that cannot be resumed.
    ResetContext,
    /// `/undo` restored the files; `redo` is the snapshot from before that.
    FilesRestored {
        redo: String,
    },
    /// Makes an owner the recipient of a session that is open in the agent's own terminal.
    /// `notice` is sent to them.
    Recipient {
        origin: Box<Origin>,
        notice: Option<String>,
    },
}

pub enum ProcessEvent {
    /// The result of [`super::Query::ClaimSlot`], with the runner whose pool was asked.
    SlotClaimed {
        runner: Option<String>,
        claim: SlotClaim,
    },
    Launched {
        token_digest: String,
        is_in_repository: bool,
    },
    /// `has_other_runner` is set if the runner is down and another one of the project is not.
    LaunchFailed {
        failure: Failure,
        has_other_runner: bool,
    },
    /// The directory has settings that no owner has confirmed.
    LaunchRefused(Box<DirectorySettings>),
    Attached,
    AttachFailed(Failure),
    /// The agent took the ready commands. The step's events follow as [`Event::Agent`].
    Stepped {
        has_events: bool,
        has_checkpoint: bool,
    },
    /// The handle is dead, though the agent may be running.
    HandleLost,
    /// No process of the run is left.
    Terminated,
}

/// The result of an effect that ran outside the conversation.
pub enum TaskEvent {
    GrantEvaluated {
        request: Request,
        is_granted: bool,
    },
    AttachmentsDownloaded {
        id: InboxId,
        result: DownloadResult,
    },
    /// On success, the worktree and the directory in it that corresponds to the work directory.
    WorktreeCreated(Result<(Worktree, PathBuf), String>),
    SnapshotTaken {
        turn_id: String,
        has_succeeded: bool,
    },
    ChangesComputed {
        turn_id: String,
        changes: TurnChanges,
    },
    FilesStaged(StagedBatch),
    HostToolReturned {
        run: RunId,
        call: RequestId,
        result: Result<String, String>,
    },
}

impl From<UserEvent> for Event {
    fn from(event: UserEvent) -> Self {
        Self::User(event)
    }
}

impl From<Update> for Event {
    fn from(update: Update) -> Self {
        Self::User(UserEvent::Update(update))
    }
}

impl From<ProcessEvent> for Event {
    fn from(event: ProcessEvent) -> Self {
        Self::Process(event)
    }
}

impl From<TaskEvent> for Event {
    fn from(event: TaskEvent) -> Self {
        Self::Task(event)
    }
}
