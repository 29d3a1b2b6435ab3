//! The durable data of a conversation, which users call a session.

use std::path::PathBuf;

use tetherline_config::{Project, Runner};
use tetherline_protocol::Millis;
use tetherline_protocol::agent::{AgentCommand, Program, Settings, Start};
use tetherline_protocol::hub::{Role, TurnState};
use tetherline_protocol::ids::{ConversationId, RunId};

use super::chat::{ChatRef, LanguageChoice};
use super::files::{FileBatch, PORT_VARIABLE, Worktree};
use super::grants::Grants;
use super::origin::Origin;
use super::project::{ProjectContext, build_program};
use super::turn::{PendingAnswer, Stop, Turn};
use super::usage::UsageTotals;

/// Everything that is stored of a conversation.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredConversation {
    pub state: ConversationState,
    pub status: ConversationStatus,
    pub turn: Option<Turn>,
    /// When `turn` began to wait for a user's response.
    pub awaiting_input_since: Option<Millis>,
    /// The answer of `turn`, if the agent has finished and the answer waits for its footer or files.
    pub pending_answer: Option<PendingAnswer>,
    pub stop: Option<Stop>,
    pub run: Option<Run>,
    /// Commands for the agent's next step. They are stored until that step's checkpoint is.
    pub commands: Vec<AgentCommand>,
}

/// The part of a conversation that is independent of its turn and its process.
#[derive(Clone, Debug, PartialEq)]
pub struct ConversationState {
    pub id: ConversationId,
    pub chat: ChatRef,
    pub project: String,
    pub agent: String,
    pub name: Option<String>,
    pub last_prompt: String,
    /// The id by which the agent resumes its context.
    pub agent_session: Option<String>,
    /// Set where it differs from the project's `work_dir`.
    pub work_dir: Option<PathBuf>,
    /// Only owners have prompted in this conversation.
    pub is_owner_only: bool,
    pub updated_at: Millis,
    /// Overrides of the project's settings, chosen in the chat.
    pub settings: Settings,
    pub grants: Grants,
    /// The latest tools that the agent requested, which `/allow` offers.
    pub requested_tools: Vec<String>,
    /// The row is removed once the agent's process has terminated.
    pub is_deleted: bool,
    /// The agent session that this one is forked from, until it has an id of its own.
    pub fork_of: Option<String>,
    /// The agent had a context that cannot be resumed.
    pub is_context_lost: bool,
    /// Text that is put before the next prompt, such as an earlier transcript.
    pub prompt_prefix: Option<String>,
    /// The project's agent at the time this conversation was created.
    pub default_agent: Option<String>,
    pub runner: Option<String>,
    pub worktree: Option<Worktree>,
    /// The snapshots from before and after the last turn that changed files.
    pub undo: Option<String>,
    /// The requester of the latest turn, who also receives a turn that the agent starts by itself.
    pub last_requester: Option<Requester>,
    pub continuation: Option<Continuation>,
    /// Files that the agent asked to send and that are not yet in the outbox.
    pub pending_files: Vec<FileBatch>,
    /// Set while a bare "yes" can only be a late response to a request that has closed.
    pub last_closed_request: Option<ClosedRequest>,
    pub language: LanguageChoice,
    pub models: Vec<String>,
    pub totals: UsageTotals,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Requester {
    pub origin: Origin,
    pub role: Role,
}

/// A scheduled prompt to continue after a usage limit.
#[derive(Clone, Debug, PartialEq)]
pub struct Continuation {
    pub due_at: Millis,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClosedRequest {
    Answered,
    Expired,
}

/// What `/list`, `/status` and the API report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ConversationStatus {
    #[default]
    Idle,
    /// A prompt waits because `max_live` agents are running.
    WaitingForSlot,
    Working,
    AwaitingInput,
}

/// One agent process.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    pub id: RunId,
    /// A digest of everything whose change requires a new process.
    pub fingerprint: u64,
    pub settings: Settings,
    pub token_digest: String,
    pub background_count: usize,
    /// The agent's context is lost when this process ends.
    pub is_non_resumable: bool,
    pub has_had_turn: bool,
    /// The process holds an "always" grant of its own, which only a restart revokes.
    pub has_grants: bool,
    /// The process works in a git repository, and no snapshot of that has failed.
    pub takes_snapshots: bool,
}

#[derive(Debug)]
pub struct LaunchRequest {
    pub run: RunId,
    pub program: Program,
    pub settings: Settings,
    pub start: Start,
}

impl From<ConversationStatus> for TurnState {
    fn from(status: ConversationStatus) -> Self {
        match status {
            ConversationStatus::Idle => Self::Idle,
            ConversationStatus::WaitingForSlot | ConversationStatus::Working => Self::Working,
            ConversationStatus::AwaitingInput => Self::Asking,
        }
    }
}

impl From<ConversationState> for StoredConversation {
    fn from(state: ConversationState) -> Self {
        Self {
            state,
            status: ConversationStatus::Idle,
            turn: None,
            awaiting_input_since: None,
            pending_answer: None,
            stop: None,
            run: None,
            commands: Vec::new(),
        }
    }
}

impl StoredConversation {
    /// Whether the daemon must load this conversation at start-up.
    pub fn is_active(&self) -> bool {
        self.run.is_some()
            || self.turn.is_some()
            || self.state.continuation.is_some()
            || !self.state.pending_files.is_empty()
    }
}

impl ConversationState {
    pub fn new(
        id: ConversationId,
        chat: ChatRef,
        project: &ProjectContext,
        agent: &str,
        now: Millis,
    ) -> Self {
        Self {
            id,
            chat,
            project: project.name.clone(),
            agent: agent.to_owned(),
            name: None,
            last_prompt: String::new(),
            agent_session: None,
            work_dir: None,
            is_owner_only: project.role == Role::Owner,
            updated_at: now,
            settings: Settings::default(),
            grants: Grants::default(),
            requested_tools: Vec::new(),
            is_deleted: false,
            fork_of: None,
            is_context_lost: false,
            prompt_prefix: None,
            default_agent: Some(project.program.kind.clone()),
            runner: None,
            worktree: None,
            undo: None,
            last_requester: None,
            continuation: None,
            pending_files: Vec::new(),
            last_closed_request: None,
            language: LanguageChoice::default(),
            models: Vec::new(),
            totals: UsageTotals::default(),
        }
    }

    /// Returns the name, or else the last prompt.
    pub fn get_title(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.last_prompt)
    }

    pub fn get_work_dir(&self, project: &Project) -> PathBuf {
        self.work_dir.clone().unwrap_or_else(|| project.program.work_dir.clone())
    }

    /// Returns the chosen runner, or else the first of `project`.
    pub fn get_runner<'a>(&self, project: &'a Project) -> Option<&'a Runner> {
        let chosen = project.runners.iter().find(|runner| Some(&runner.name) == self.runner.as_ref());
        chosen.or(project.runners.first())
    }

    /// Whether the agent runs on another machine, where its paths mean nothing to the daemon.
    pub fn is_remote(&self, project: &Project) -> bool {
        self.get_runner(project).is_some_and(|runner| !runner.prefix.is_empty())
    }

    /// Whether nothing ties the conversation to its runner: neither a transcript nor a turn's files.
    pub fn can_change_runner(&self) -> bool {
        self.runner.is_none() || (self.get_resumable_session().is_none() && self.totals.turns == 0)
    }

    /// Returns the agent session that the next process would resume or fork.
    pub fn get_resumable_session(&self) -> Option<&String> {
        self.agent_session.as_ref().or(self.fork_of.as_ref())
    }

    pub fn build_program(&self, project: &Project) -> Program {
        let runner = self.get_runner(project).map(|runner| runner.prefix.clone()).unwrap_or_default();
        let mut program =
            Program { work_dir: self.get_work_dir(project), runner, ..build_program(project, &self.agent) };
        if let Some(port) = self.worktree.as_ref().and_then(|worktree| worktree.port) {
            program.env.entry(PORT_VARIABLE.to_owned()).or_insert_with(|| port.to_string());
        }
        program
    }

    /// Merges the chat's choices over the project's. A guest gets the default mode and no grants.
    pub fn resolve_settings(&self, project: &Project, role: Role) -> Settings {
        let chosen = self.settings.clone();
        let base = self.get_configured_settings(project);
        let is_trusted = role > Role::Guest;
        Settings {
            mode: chosen.mode.or(base.mode).filter(|_| is_trusted),
            model: chosen.model.or(base.model),
            effort: chosen.effort.or(base.effort),
            sandbox: chosen.sandbox.or(base.sandbox),
            no_grants: !is_trusted,
            is_external: false,
            allow_rules: if is_trusted { self.grants.list_agent_rules() } else { Vec::new() },
        }
    }

    /// The project's settings are for its own agent only.
    pub fn get_configured_settings(&self, project: &Project) -> Settings {
        if self.agent == project.program.kind { project.settings.clone() } else { Settings::default() }
    }
}

impl Run {
    pub fn new(id: RunId, fingerprint: u64, settings: Settings) -> Self {
        Self { id, fingerprint, settings, ..Self::default() }
    }

    /// Makes the next turn start a new process.
    pub fn require_restart(&mut self) {
        self.fingerprint = 0;
    }

    pub fn needs_restart(&self) -> bool {
        self.fingerprint == 0
    }
}

/// The result of asking for one of the `max_live` agent slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotClaim {
    Acquired,
    /// An idle agent is being evicted to free a slot.
    Evicting,
    /// Every slot is in use. Holds the 1-based position in the queue.
    Waiting(usize),
}
