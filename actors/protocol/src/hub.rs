//! The hub's interface for the built-in chats and the command line. A built-in chat is also a bot with an
//! [`crate::platform::Ingress`]; it admits only owners, so every sender is one.

use std::path::PathBuf;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::Millis;
use crate::agent::Progress;
use crate::chat::{Button, MediaKind};
use crate::ids::{BotId, ChatId, ConversationId, InteractionId, UserId};
use crate::transcript::{ToolCall, TranscriptItem};

/// The bots of the built-in chats.
pub const TERMINAL: &str = "terminal";
pub const WEB: &str = "web";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[serde(rename = "guest")]
    Guest,
    #[serde(rename = "member")]
    Member,
    #[serde(rename = "owner")]
    Owner,
}

#[async_trait(?Send)]
pub trait Hub {
    async fn get_status(&self) -> HubResult<Status>;

    /// Each project with the agents that pass their preflight there.
    async fn list_projects(&self) -> Vec<ProjectChoice>;

    /// The sessions of owners, newest first.
    async fn list_conversations(&self, limit: usize) -> HubResult<Vec<ConversationInfo>>;

    async fn get_conversation(&self, id: &ConversationId) -> HubResult<ConversationInfo>;

    /// Up to `limit` entries just before the entry `before` (or the newest), oldest first.
    async fn get_history_before(
        &self,
        id: &ConversationId,
        before: Option<i64>,
        limit: usize,
    ) -> HubResult<HistoryPage>;

    /// Up to `limit` entries that follow the entry `after`, oldest first.
    async fn get_history_after(
        &self,
        id: &ConversationId,
        after: i64,
        limit: usize,
    ) -> HubResult<HistoryPage>;

    /// Lists the open requests of a session. Their button presses are sent through the ingress.
    async fn list_open_interactions(&self, id: &ConversationId) -> HubResult<Vec<InteractionInfo>>;

    /// Makes a session in a built-in chat. Messages reach it by [`crate::chat::Target`].
    async fn create_conversation(&self, task: NewTask) -> HubResult<ConversationId>;

    /// Calls `watcher` with all activity until it returns `false`. It must not block.
    fn subscribe(&self, watcher: Box<dyn Fn(&Activity) -> bool>);

    /// A single-use code that grants `role`: in one project, or with `None` in all of them.
    async fn create_pairing_code(&self, role: Role, project: Option<String>) -> HubResult<String>;

    /// Redeems an owner's all-projects `code` for a device. Invalid attempts are rate limited.
    async fn redeem_for_device(&self, code: &str) -> HubResult<()>;

    async fn list_pairings(&self) -> HubResult<Vec<Pairing>>;

    /// Removes the pairings of `user` (`ID` or `platform:ID`) immediately. Returns how many were removed.
    async fn unpair(&self, user: &str) -> HubResult<usize>;

    /// Cancels the queued messages, jobs and unused pairing codes of the revoked device `id`.
    async fn revoke_device(&self, id: &str) -> HubResult<()>;

    /// The session whose agent was given this token.
    async fn authenticate_agent(&self, token: &str) -> HubResult<ConversationId>;

    /// Enqueues text and files in the outbox. Returns a sentence that describes the result.
    async fn send(&self, caller: Caller, request: SendRequest) -> HubResult<String>;

    /// Adds a line to the audit log for an act on the command line or in the web app.
    async fn record_audit(&self, actor: &str, action: &str, detail: &str) -> HubResult<()>;
}

pub type HubResult<T> = Result<T, HubError>;

/// An error with a message for the calling user or agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum HubError {
    #[error("{0}")]
    #[serde(rename = "NotFound")]
    NotFound(String),
    #[error("{0}")]
    #[serde(rename = "Refused")]
    Refused(String),
    #[error("{0}")]
    #[serde(rename = "Failed")]
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Caller {
    #[serde(rename = "Owner")]
    Owner,
    /// It reaches only the chat of its own session.
    #[serde(rename = "Agent")]
    Agent(ConversationId),
}

/// Names a chat that has written to a bot. With no field set it is the only such chat.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Destination {
    #[serde(rename = "project")]
    pub project: Option<String>,
    /// A displayed [`crate::ids::ChatKey`], cc-connect's form of it, or a session's id.
    #[serde(rename = "session")]
    pub session: Option<String>,
    #[serde(rename = "chat")]
    pub chat: Option<ChatId>,
    /// The private chat of this user.
    #[serde(rename = "user")]
    pub user: Option<UserId>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SendRequest {
    #[serde(rename = "to")]
    pub to: Destination,
    #[serde(rename = "text")]
    pub text: String,
    /// Absolute paths. Without a kind, the extension decides.
    #[serde(rename = "files")]
    pub files: Vec<(PathBuf, Option<MediaKind>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewTask {
    #[serde(rename = "bot")]
    pub bot: BotId,
    #[serde(rename = "chat")]
    pub chat: ChatId,
    #[serde(rename = "project")]
    pub project: String,
    #[serde(rename = "agent")]
    pub agent: Option<String>,
    #[serde(rename = "mode")]
    pub mode: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProjectChoice {
    #[serde(rename = "name")]
    pub name: String,
    #[serde(rename = "work_dir")]
    pub work_dir: PathBuf,
    /// The project's own agent comes first.
    #[serde(rename = "agents")]
    pub agents: Vec<AgentChoice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentChoice {
    #[serde(rename = "name")]
    pub name: String,
    #[serde(rename = "title")]
    pub title: String,
    #[serde(rename = "modes")]
    pub modes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConversationInfo {
    #[serde(rename = "id")]
    pub id: ConversationId,
    #[serde(rename = "project")]
    pub project: String,
    #[serde(rename = "agent")]
    pub agent: String,
    /// Its name, or else its last prompt.
    #[serde(rename = "title")]
    pub title: String,
    /// The chat in which it began, as a displayed [`crate::ids::ChatKey`].
    #[serde(rename = "chat")]
    pub chat: String,
    #[serde(rename = "work_dir")]
    pub work_dir: PathBuf,
    /// Its agent works on another machine, so `work_dir` is not a path here.
    #[serde(rename = "remote")]
    pub remote: bool,
    #[serde(rename = "state")]
    pub state: TurnState,
    /// Its state is `working` only because a prompt waits for a free agent slot.
    #[serde(rename = "waiting_for_slot", default)]
    pub waiting_for_slot: bool,
    #[serde(rename = "updated")]
    pub updated: Millis,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TurnState {
    #[default]
    #[serde(rename = "idle")]
    Idle,
    #[serde(rename = "working")]
    Working,
    /// The turn awaits user input.
    #[serde(rename = "asking")]
    Asking,
}

/// A page of a transcript. It may have fewer entries than requested, because its text size is limited.
#[derive(Debug, Default)]
pub struct HistoryPage {
    pub entries: Vec<HistoryEntry>,
    /// Whether there are entries beyond it, in the direction that was asked for.
    pub has_more: bool,
    /// The calls that have started and are not entries yet, oldest first.
    pub running_tools: Vec<ToolCall>,
}

/// One item of a transcript. Ids grow, and an entry never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistoryEntry {
    #[serde(rename = "id")]
    pub id: i64,
    #[serde(rename = "at")]
    pub at: Millis,
    #[serde(rename = "speaker")]
    pub speaker: Author,
    /// Plain text for the user and for a tool (its name and summary, then its output), else Markdown.
    #[serde(rename = "text")]
    pub text: String,
    #[serde(flatten)]
    pub item: TranscriptItem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Author {
    #[serde(rename = "user")]
    User,
    #[serde(rename = "agent")]
    Agent,
    #[serde(rename = "tool")]
    Tool,
    /// tetherline itself: how a turn failed, or the reply to a command aimed at the session.
    #[serde(rename = "bridge")]
    Bridge,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InteractionInfo {
    #[serde(rename = "id")]
    pub id: InteractionId,
    /// Markdown, whole.
    #[serde(rename = "text")]
    pub text: String,
    #[serde(rename = "buttons")]
    pub buttons: Vec<Button>,
    #[serde(rename = "free_text")]
    pub free_text: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Activity {
    /// The session's history, requests or state changed, and the change is stored.
    #[serde(rename = "changed")]
    Changed {
        #[serde(rename = "conversation")]
        conversation: ConversationId,
        #[serde(rename = "state")]
        state: TurnState,
    },
    /// `chat` is where the turn's prompt came from.
    #[serde(rename = "progress")]
    Progress {
        #[serde(rename = "conversation")]
        conversation: ConversationId,
        #[serde(rename = "bot")]
        bot: BotId,
        #[serde(rename = "chat")]
        chat: ChatId,
        #[serde(rename = "progress")]
        progress: Progress,
    },
    /// All output caused by an event of a built-in chat has been sent: the reply to a command, or the end of
    /// a turn. `at` is the time at which it was stored.
    #[serde(rename = "settled")]
    Settled {
        #[serde(rename = "bot")]
        bot: BotId,
        #[serde(rename = "event_id")]
        event_id: String,
        #[serde(rename = "failed")]
        failed: bool,
        #[serde(rename = "at")]
        at: Millis,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pairing {
    #[serde(rename = "platform")]
    pub platform: String,
    #[serde(rename = "user")]
    pub user: UserId,
    #[serde(rename = "name")]
    pub name: String,
    /// `None` for all projects.
    #[serde(rename = "project")]
    pub project: Option<String>,
    #[serde(rename = "role")]
    pub role: Role,
    #[serde(rename = "at")]
    pub at: Millis,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// The health of connections, projects, runners and other components that can fail independently.
    #[serde(rename = "parts")]
    pub parts: Vec<ComponentStatus>,
    #[serde(rename = "agents")]
    pub agents: Vec<ConversationInfo>,
    #[serde(rename = "max_live")]
    pub max_live: usize,
    /// Turns that wait for an agent's slot.
    #[serde(rename = "waiting_turns")]
    pub waiting_turns: usize,
    #[serde(rename = "open_requests")]
    pub open_requests: usize,
    /// Messages that are pending or have failed permanently.
    #[serde(rename = "outbox")]
    pub outbox: Vec<OutboxStatus>,
    #[serde(rename = "schedules")]
    pub schedules: Vec<ScheduleStatus>,
    #[serde(rename = "restarts")]
    pub restarts: Vec<Restart>,
    /// The last 30 days that had a turn.
    #[serde(rename = "days")]
    pub days: Vec<DayUsage>,
    /// Whether the config or a pairing names an owner.
    #[serde(rename = "has_owner")]
    pub has_owner: bool,
    /// The most recently quarantined rows. A daemon that predates the field omits it.
    #[serde(default)]
    #[serde(rename = "quarantined")]
    pub quarantined: Vec<QuarantinedRow>,
}

/// A database row that did not decode and was copied to the `quarantine` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuarantinedRow {
    #[serde(rename = "table")]
    pub table: String,
    #[serde(rename = "key")]
    pub key: String,
    #[serde(rename = "reason")]
    pub reason: String,
    #[serde(rename = "at")]
    pub at: Millis,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComponentStatus {
    #[serde(rename = "name")]
    pub name: String,
    #[serde(rename = "state")]
    pub state: ComponentState,
    #[serde(rename = "reason")]
    pub reason: Option<String>,
    #[serde(rename = "since")]
    pub since: Millis,
    /// When traffic was last received from the peer.
    #[serde(rename = "last_traffic")]
    pub last_traffic: Option<Millis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ComponentState {
    #[serde(rename = "starting")]
    Starting,
    #[serde(rename = "up")]
    Up,
    /// It is being tried again.
    #[serde(rename = "retrying")]
    Retrying,
    /// It needs the operator.
    #[serde(rename = "down")]
    Down,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutboxStatus {
    #[serde(rename = "bot")]
    pub bot: BotId,
    #[serde(rename = "chat")]
    pub chat: ChatId,
    #[serde(rename = "failed")]
    pub failed: bool,
    #[serde(rename = "count")]
    pub count: usize,
    #[serde(rename = "oldest")]
    pub oldest: Millis,
    #[serde(rename = "reason")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScheduleStatus {
    #[serde(rename = "id")]
    pub id: String,
    #[serde(rename = "description")]
    pub description: String,
    /// `None` while it is paused.
    #[serde(rename = "next")]
    pub next: Option<Millis>,
    #[serde(rename = "last_error")]
    pub last_error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restart {
    #[serde(rename = "actor")]
    pub actor: String,
    #[serde(rename = "at")]
    pub at: Millis,
    #[serde(rename = "reason")]
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DayUsage {
    /// `YYYY-MM-DD` in the host's zone.
    #[serde(rename = "day")]
    pub day: String,
    #[serde(rename = "turns")]
    pub turns: u64,
    #[serde(rename = "cost")]
    pub cost: f64,
}
