//! The contract between the hub and the agents.
//!
//! A session pulls [`Step`]s from its [`AgentProcess`]. A step's events and its checkpoint are
//! stored in one commit, and nothing is written to the agent before that commit. So after a
//! crash, attaching with the stored checkpoint repeats no prompt and misses no event.

mod event;
mod kind;
mod launch;
mod request;
mod trust;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use self::event::*;
pub use self::kind::*;
pub use self::launch::*;
pub use self::request::*;
pub use self::trust::*;
use crate::Millis;
use crate::ids::{RequestId, RunId};

/// Called when a process has something for the next [`AgentProcess::step`], or has failed.
/// It is not called again before that step.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

#[async_trait(?Send)]
pub trait Agents {
    fn kinds(&self) -> &[AgentKind];

    /// Finds a kind by its name or an alias, in any letter case.
    fn find_kind(&self, name: &str) -> Option<&AgentKind> {
        self.kinds().iter().find(|kind| kind.matches_name(name))
    }

    /// A check, bounded in time, that the agent would start. It sends no prompt.
    async fn preflight(&self, program: &Program) -> Result<(), Failure>;

    /// Returns the settings that the agent would load from `program.work_dir`, unless there are none,
    /// the config names that directory, or the agent's own record trusts it.
    async fn find_untrusted_settings(&self, program: &Program) -> Option<DirectorySettings>;

    /// Starts an agent under a keeper. The process accepts commands at once and queues them until it is
    /// ready.
    async fn launch(
        &self,
        run: &RunId,
        launch: &Launch,
        wake: Wake,
    ) -> Result<Box<dyn AgentProcess>, Failure>;

    /// Reattaches to `run` from its last stored `checkpoint`. If the keeper has exited, the spooled output is
    /// still reported, followed by [`AgentEvent::Exited`].
    async fn attach(
        &self,
        run: &RunId,
        checkpoint: &str,
        wake: Wake,
    ) -> Result<Box<dyn AgentProcess>, Failure>;

    /// Terminates every local run that is not in `keep`, and deletes its spool.
    async fn terminate_orphans(&self, keep: &[RunId]);

    /// Lists the newest `limit` sessions in the agent's own records for the work directory of `program`.
    async fn list_external_sessions(
        &self,
        program: &Program,
        limit: usize,
    ) -> Result<Vec<ExternalSession>, Failure>;

    /// Returns the argv that resumes the agent's `session` in a terminal.
    fn build_resume_command(&self, program: &Program, session: &str) -> Option<Vec<String>>;
}

/// One running agent. Dropping the handle leaves the agent running under its keeper.
#[async_trait(?Send)]
pub trait AgentProcess {
    /// Applies `commands` and returns all that has happened since the last step.
    /// After an error the handle is dead: attach again from the stored checkpoint.
    async fn step(&mut self, commands: Vec<AgentCommand>) -> Result<Step, ProcessLost>;

    /// Confirms that the last step's checkpoint is stored, which releases that step's writes to the agent.
    fn confirm_commit(&mut self);

    /// Terminates the process tree (TERM, then KILL), waits for it to exit, and deletes the spool.
    async fn terminate(self: Box<Self>);
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    pub events: Vec<AgentEvent>,
    /// Present unless the step wrote nothing and its events only show progress. It holds no secret.
    pub checkpoint: Option<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("the link to the agent was lost: {0}")]
pub struct ProcessLost(pub String);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AgentCommand {
    /// Starts a turn, which ends with exactly one [`AgentEvent::TurnEnded`] or with
    /// [`AgentEvent::Exited`]. Sent only while no prompted turn is running.
    #[serde(rename = "Prompt")]
    Prompt(Prompt),
    /// Adds to the running turn. If that has just ended, the text starts an unprompted turn.
    #[serde(rename = "Steer")]
    Steer(Prompt),
    /// Condenses the context. It is a turn, like a prompt.
    #[serde(rename = "Compact")]
    Compact,
    #[serde(rename = "Answer")]
    Answer {
        #[serde(rename = "request")]
        request: RequestId,
        #[serde(rename = "answer")]
        answer: Answer,
    },
    /// Interrupts the running turn through the agent's protocol, and resolves its open requests.
    #[serde(rename = "Interrupt")]
    Interrupt,
    /// Ends the commands that the agent left running.
    #[serde(rename = "StopBackground")]
    StopBackground,
    /// Applies settings from the next turn on. Sent only to kinds with [`AgentCapabilities::live_settings`].
    #[serde(rename = "Configure")]
    Configure(Settings),
    /// The reply to an [`AgentEvent::HostCall`].
    #[serde(rename = "HostReply")]
    HostReply {
        #[serde(rename = "call")]
        call: RequestId,
        #[serde(rename = "result")]
        result: Result<String, String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    #[serde(rename = "text")]
    pub text: String,
    /// Already scaled to [`AgentCapabilities::images`].
    #[serde(rename = "images")]
    pub images: Vec<Image>,
    /// The received files that `text` names by path. An agent on a runner is given copies.
    #[serde(default)]
    #[serde(rename = "files")]
    pub files: Vec<PathBuf>,
    /// The agent must not expand `@file` or a leading slash in this text.
    #[serde(rename = "literal")]
    pub literal: bool,
}

impl Prompt {
    /// The user's reason in `answer`, for agent protocols whose denial cannot carry one.
    pub fn from_denial_reason(answer: &Answer) -> Option<Self> {
        let Answer::Chosen { reason: Some(reason), .. } = answer else { return None };
        let text = format!("[The user denied your last request, and gave this reason.]\n{reason}");
        Some(Self { text, literal: true, ..Self::default() })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    #[serde(rename = "path")]
    pub path: PathBuf,
    #[serde(rename = "mime")]
    pub mime: String,
}

/// A session in the agent's own records, such as one begun in a terminal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExternalSession {
    #[serde(rename = "id")]
    pub id: String,
    #[serde(rename = "last_prompt")]
    pub last_prompt: String,
    #[serde(rename = "last_answer")]
    pub last_answer: Option<String>,
    #[serde(rename = "updated")]
    pub updated: Millis,
    /// Another process has it open, so resuming it would give its transcript two writers.
    #[serde(rename = "in_use")]
    pub in_use: bool,
}
