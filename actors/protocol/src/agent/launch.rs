//! The parameters for starting an agent.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::options::Options;

/// An agent as a project configures it.
#[derive(Clone, Default, PartialEq)]
pub struct Program {
    /// An [`super::AgentKind::name`].
    pub kind: String,
    /// The program and its leading arguments; empty for the kind's own.
    pub cmd: Vec<String>,
    pub work_dir: PathBuf,
    pub env: BTreeMap<String, String>,
    /// The values of the kind's own keys.
    pub options: Options,
    pub provider: Option<Provider>,
    /// The command prefix through which the keeper is started; empty for this machine.
    pub runner: Vec<String>,
}

/// A model provider, with its endpoint and model already chosen for the agent's kind.
#[derive(Clone, Default, PartialEq)]
pub struct Provider {
    pub name: String,
    pub api_key: Option<String>,
    pub base_url: Option<String>,
    pub model: Option<String>,
    pub models: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Extra headers, for agents that can send them.
    pub headers: BTreeMap<String, String>,
}

impl Provider {
    /// The key sent to a `base_url` without `api_key`; the agent would otherwise send its own credentials
    /// there.
    pub const PLACEHOLDER_KEY: &str = "none";

    pub fn effective_api_key(&self) -> Option<&str> {
        self.api_key.as_deref().or(self.base_url.as_ref().map(|_| Self::PLACEHOLDER_KEY))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub program: Program,
    pub settings: Settings,
    pub start: Start,
    /// Tells the agent about the chat and our CLI: as system text, or else before the first prompt.
    pub instructions: String,
    /// Variables for its tools: the chat's name, its token and the `PATH` that finds our CLI.
    pub env: BTreeMap<String, String>,
    /// Daemon environment variables whose value contains one of these secrets are not passed to the agent.
    pub excluded_secrets: ExcludedSecrets,
    /// Where received files are kept. The agent reads there without asking.
    pub files_dir: PathBuf,
    /// Offered to agents whose sandbox keeps their shell from reaching our CLI.
    pub host_tools: Vec<HostTool>,
}

#[derive(Clone, Default)]
pub struct ExcludedSecrets(pub Vec<String>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Start {
    #[default]
    #[serde(rename = "Fresh")]
    Fresh,
    /// Resumes the agent session with this ID, or fails with `CannotResume`.
    #[serde(rename = "Resume")]
    Resume(String),
    #[serde(rename = "Fork")]
    Fork(String),
}

/// What a session has chosen. `None` leaves the choice to the agent; for the mode, it is the default.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    #[serde(rename = "mode")]
    pub mode: Option<String>,
    #[serde(rename = "model")]
    pub model: Option<String>,
    #[serde(rename = "effort")]
    pub effort: Option<String>,
    /// A change always takes a new process.
    #[serde(rename = "sandbox")]
    pub sandbox: Option<String>,
    /// Set for a guest's turn: `allowed_tools` and similar grants in the config do not apply. A change always
    /// requires a new process.
    #[serde(rename = "no_grants")]
    pub no_grants: bool,
    /// The prompt came from a trigger or a relay, so no grant or mode of the chat applies.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "is_external")]
    pub is_external: bool,
    /// The granted [`super::GrantScope::Rules`]. A change applies at once, also during a turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "allow_rules")]
    pub allow_rules: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostTool {
    #[serde(rename = "name")]
    pub name: String,
    #[serde(rename = "description")]
    pub description: String,
    #[serde(rename = "input_schema")]
    pub input_schema: serde_json::Value,
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Program({} in {})", self.kind, self.work_dir.display())
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Provider({})", self.name)
    }
}

impl fmt::Debug for ExcludedSecrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "ExcludedSecrets({})", self.0.len())
    }
}
