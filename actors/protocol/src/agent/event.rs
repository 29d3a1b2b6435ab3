//! Events that agents report to the hub.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Request;
use crate::Millis;
use crate::ids::RequestId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AgentEvent {
    /// The id that resumes this context, once there is something to resume and whenever it
    /// changes. An agent that cannot resume reports it with `resumable` unset.
    #[serde(rename = "Session")]
    Session {
        #[serde(rename = "id")]
        id: String,
        #[serde(rename = "resumable")]
        resumable: bool,
    },
    /// The models that the agent offers.
    #[serde(rename = "Models")]
    Models(Vec<String>),
    /// The agent changed its own mode, as after a plan. It names one of the kind's modes.
    #[serde(rename = "Mode")]
    Mode(String),
    /// A turn began without a prompt, as when a background command ended.
    #[serde(rename = "TurnStarted")]
    TurnStarted,
    #[serde(rename = "Progress")]
    Progress(Progress),
    #[serde(rename = "Asked")]
    InputRequested(Request),
    #[serde(rename = "Withdrawn")]
    RequestWithdrawn(RequestId),
    /// The agent called one of [`super::Launch::host_tools`].
    #[serde(rename = "HostCall")]
    HostCall {
        #[serde(rename = "call")]
        call: RequestId,
        #[serde(rename = "tool")]
        tool: String,
        #[serde(rename = "input")]
        input: serde_json::Value,
    },
    /// The agent generated an image and saved it at this path.
    #[serde(rename = "Image")]
    Image(PathBuf),
    /// How many commands and sub-agents the agent has running in the background.
    #[serde(rename = "Background")]
    BackgroundTaskCount(usize),
    #[serde(rename = "Remark")]
    Notice(Notice),
    #[serde(rename = "TurnEnded")]
    TurnEnded(TurnEnd),
    /// Usage that no `TurnEnded` reports: of a background sub-agent, or of a turn whose process is gone.
    #[serde(rename = "PartialUsage")]
    PartialUsage(Usage),
    /// The process is gone. It is the last event, and says why a running turn will not end.
    #[serde(rename = "Exited")]
    Exited(Failure),
}

/// Shown while a turn runs. `Tool` and `ToolOutput` come with a checkpoint, so they are processed
/// exactly once. The other variants may be lost or repeated after a crash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// More of the text that is being written.
    #[serde(rename = "text")]
    Text(String),
    #[serde(rename = "thought")]
    Thought(String),
    /// A tool began. `summary` is one line, such as the command or the path.
    #[serde(rename = "tool")]
    Tool {
        /// Unique among the calls that are running.
        #[serde(rename = "call_id", default)]
        call_id: String,
        /// For a sub-agent's call, the `call_id` of the call that started the sub-agent.
        #[serde(rename = "parent_call_id")]
        parent_call_id: Option<String>,
        #[serde(rename = "name")]
        name: String,
        #[serde(rename = "summary")]
        summary: String,
    },
    /// The call `call_id` ended. `text` is its shortened output.
    #[serde(rename = "tool_output")]
    ToolOutput {
        #[serde(rename = "call_id", default)]
        call_id: String,
        #[serde(rename = "parent_call_id")]
        parent_call_id: Option<String>,
        #[serde(rename = "text")]
        text: String,
        #[serde(rename = "failed")]
        failed: bool,
    },
    #[serde(rename = "todos")]
    Todos(Vec<Todo>),
    #[serde(rename = "retrying")]
    Retrying {
        #[serde(rename = "reason")]
        reason: String,
    },
    #[serde(rename = "compacting")]
    Compacting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Todo {
    #[serde(rename = "text")]
    pub text: String,
    #[serde(rename = "state")]
    pub state: TodoState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TodoState {
    #[serde(rename = "pending")]
    Pending,
    #[serde(rename = "active")]
    Active,
    #[serde(rename = "done")]
    Done,
}

/// A notice that must be sent to the chat while the turn continues.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    /// An output line of this many bytes exceeded the limit and was skipped.
    #[serde(rename = "SkippedLine")]
    SkippedLine(u64),
    /// The agent made a request of this unknown kind, and was refused.
    #[serde(rename = "RefusedRequest")]
    RefusedRequest(String),
    #[serde(rename = "Compacted")]
    Compacted,
    /// The agent set itself a goal with this objective, and starts turns until it is reached.
    #[serde(rename = "GoalStarted")]
    GoalStarted(String),
    /// The goal of an earlier process was cleared, so that it does not resume.
    #[serde(rename = "GoalCleared")]
    GoalCleared,
    /// Plain text from the agent's program or one of its hooks, not from the model.
    #[serde(rename = "Warning")]
    Warning(String),
    /// `reason` is empty if the agent reports none.
    #[serde(rename = "McpServerFailed")]
    McpServerFailed {
        #[serde(rename = "server")]
        server: String,
        #[serde(rename = "reason")]
        reason: String,
    },
    /// The provider answers with this model instead of the requested one.
    #[serde(rename = "ModelRerouted")]
    ModelRerouted(String),
    #[serde(rename = "Problem")]
    Problem(Failure),
    /// Markdown from the agent that cannot wait for the end of the turn.
    #[serde(rename = "Said")]
    Message(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnEnd {
    #[serde(rename = "outcome")]
    pub outcome: Outcome,
    /// The answer in Markdown, or as much as there was.
    #[serde(rename = "text")]
    pub text: String,
    #[serde(rename = "usage")]
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    #[serde(rename = "Completed")]
    Completed,
    #[serde(rename = "Interrupted")]
    Interrupted,
    #[serde(rename = "Failed")]
    Failed(Failure),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    #[serde(rename = "model")]
    pub model: Option<String>,
    /// Tokens used by this turn.
    #[serde(rename = "input_tokens")]
    pub input_tokens: u64,
    /// The part of `input_tokens` that was read from the provider's cache.
    #[serde(rename = "cached_input_tokens")]
    pub cached_input_tokens: u64,
    #[serde(rename = "output_tokens")]
    pub output_tokens: u64,
    /// The value of `total_cost` before this turn, if it may differ from the last one reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "baseline_cost")]
    pub baseline_cost: Option<f64>,
    /// The agent's running total for its session, in US dollars. It may start again from zero.
    #[serde(rename = "total_cost")]
    pub total_cost: Option<f64>,
    #[serde(rename = "context_used")]
    pub context_used: Option<u64>,
    #[serde(rename = "context_size")]
    pub context_size: Option<u64>,
}

/// An agent failure, classified by what the user can do about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    #[error("`{program}` was not found in {search_path}. {fix}")]
    #[serde(rename = "NotInstalled")]
    NotInstalled {
        #[serde(rename = "program")]
        program: String,
        #[serde(rename = "sought")]
        search_path: String,
        #[serde(rename = "fix")]
        fix: String,
    },
    /// `login` is the command that signs it in.
    #[error("it is not logged in: run `{login}`, or add a provider")]
    #[serde(rename = "NotLoggedIn")]
    NotLoggedIn {
        #[serde(rename = "login")]
        login: String,
    },
    #[error("the provider refused the key: {0}")]
    #[serde(rename = "BadKey")]
    InvalidApiKey(String),
    /// The request is forbidden for a reason other than the key, such as the region or the account.
    #[error("the provider denied access: {0}")]
    #[serde(rename = "AccessDenied")]
    AccessDenied(String),
    /// Holds the hook's reason, which is empty if the agent reports none.
    #[error("a hook stopped the turn: {0}")]
    #[serde(rename = "StoppedByHook")]
    StoppedByHook(String),
    #[error("the usage limit is reached")]
    #[serde(rename = "UsageLimit")]
    UsageLimit {
        #[serde(rename = "resets")]
        resets: Option<Millis>,
    },
    #[error("the provider is overloaded or limiting requests: {0}")]
    #[serde(rename = "Overloaded")]
    Overloaded(String),
    /// The agent cannot resume its session. A pending prompt has not run.
    #[error("the session cannot be resumed: {0}")]
    #[serde(rename = "CannotResume")]
    CannotResume(String),
    #[error("mode `{0}` is refused when running as root: run tetherline as an ordinary user")]
    #[serde(rename = "RefusedAsRoot")]
    RefusedAsRoot(String),
    #[error("its sandbox cannot start on this host: {0}")]
    #[serde(rename = "SandboxUnavailable")]
    SandboxUnavailable(String),
    #[error("it ended ({status}): {stderr}")]
    #[serde(rename = "Crashed")]
    Crashed {
        #[serde(rename = "status")]
        status: String,
        #[serde(rename = "stderr")]
        stderr: String,
    },
    /// The keeper terminated with the agent, as in a reboot, or terminated it because no daemon reconnected.
    #[error("it was ended while the daemon was away")]
    #[serde(rename = "Lost")]
    Lost,
    #[error("the runner `{runner}` cannot be reached: {reason}")]
    #[serde(rename = "RunnerDown")]
    RunnerDown {
        #[serde(rename = "runner")]
        runner: String,
        #[serde(rename = "reason")]
        reason: String,
    },
    #[error("version {installed} is too old for {protection}: update it to {minimum} or later")]
    #[serde(rename = "UnsupportedVersion")]
    UnsupportedVersion {
        #[serde(rename = "installed")]
        installed: String,
        #[serde(rename = "minimum")]
        minimum: String,
        #[serde(rename = "protection")]
        protection: String,
    },
    #[error("{0}")]
    #[serde(rename = "Other")]
    Other(String),
}
