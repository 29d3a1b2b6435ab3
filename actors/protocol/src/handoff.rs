//! Handoff of an agent session between the agent's terminal UI and a chat.

use std::path::PathBuf;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::hub::HubResult;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TerminalSession {
    /// An [`crate::agent::AgentKind::name`].
    #[serde(rename = "kind")]
    pub kind: String,
    /// The agent's own id for it.
    #[serde(rename = "id")]
    pub id: String,
    #[serde(rename = "work_dir")]
    pub work_dir: PathBuf,
}

#[async_trait(?Send)]
pub trait TerminalHandoff {
    /// Makes `session` the current session of an owner's chat and resumes its agent. `answer` is the result
    /// of a turn in the terminal; it is sent to the chat unless that agent was already running.
    async fn adopt_session(&self, session: &TerminalSession, answer: Option<String>) -> HubResult<()>;

    /// Ends the session's agent, so that a terminal may resume it. Refused during a turn.
    async fn release_session(&self, session: &TerminalSession) -> HubResult<()>;

    /// Returns the owners' newest resumable session in `project`, or the session `only` if given.
    async fn find_latest_session(
        &self,
        project: &str,
        only: Option<crate::ids::ConversationId>,
    ) -> HubResult<TerminalSession>;
}
