//! The description of one ACP agent in the catalog.

use tetherline_protocol::agent::{AgentCapabilities, AgentKind, ImageLimits, Mode, Settings};
use tetherline_protocol::options::{OptionSpec, ValueType};

use super::catalog::{CATALOG, GENERIC};

pub struct CatalogEntry {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub title: &'static str,
    pub program: &'static str,
    /// The arguments that start the program in ACP mode.
    pub args: &'static [&'static str],
    pub env: &'static [(&'static str, &'static str)],
    pub install: &'static str,
    pub login: &'static str,
    /// The method for `authenticate`, for an agent that requires that call even when it is logged in.
    pub auth_method: Option<&'static str>,
    pub modes: &'static [Mode],
    /// How each of `modes` is selected.
    pub mode_mappings: &'static [ModeMapping],
    pub efforts: &'static [&'static str],
    pub provider: ProviderVariables,
    /// The flag that grants read access to a directory outside the work directory.
    pub directory_flag: Option<&'static str>,
    /// The flag that resumes a session in the agent's own terminal UI.
    pub resume_flag: Option<&'static str>,
    pub compact_command: Option<&'static str>,
    pub supports_fork: bool,
    /// Settings can change in a running process. It matters most where a new one may not resume.
    pub live_settings: bool,
    pub quirk: Quirk,
}

/// Maps one tetherline mode to an agent's mode IDs and arguments.
pub struct ModeMapping {
    pub mode: &'static str,
    /// The first of these that the agent offers is set.
    pub ids: &'static [&'static str],
    pub args: &'static [&'static str],
}

/// The environment variables that configure an agent's provider.
pub struct ProviderVariables {
    pub key: Option<&'static str>,
    pub base_url: Option<&'static str>,
    pub model: Option<&'static str>,
    /// Set along with a provider, unless the project sets them itself.
    pub fixed: &'static [(&'static str, &'static str)],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    None,
    /// Reports a mode change as message text, and cannot list its sessions.
    Gemini,
    /// Asks questions and shows plans through methods of its own.
    Cursor,
    /// Takes permissions, providers and instructions in a config document.
    OpenCode,
    /// Asks a question as a permission request with an option for each answer.
    Kimi,
    /// Reports an error as message text, and counts tokens for the whole session.
    Copilot,
    /// Takes a provider as lists in JSON.
    Vibe,
    /// Takes a provider's model only as an argument.
    DeepAgents,
}

const OPTION_SPECS: &[OptionSpec] = &[
    OptionSpec::optional("args", ValueType::Words, "More arguments for the program"),
    OptionSpec::optional(
        "auth_method",
        ValueType::Text,
        "The id to name in ACP's `authenticate`, if it needs one",
    ),
];

impl CatalogEntry {
    pub fn find_or_generic(name: &str) -> &'static Self {
        CATALOG.iter().find(|entry| entry.name == name).unwrap_or(&GENERIC)
    }

    /// Whether agents are known to act without approval in the mode `id`.
    pub fn is_permissive_mode_id(id: &str) -> bool {
        let permissive =
            GENERIC.mode_mappings.iter().filter(|mapping| matches!(mapping.mode, "auto-edit" | "yolo"));
        permissive.flat_map(|mapping| mapping.ids).chain(&["auto"]).any(|permissive_id| *permissive_id == id)
    }

    pub fn to_agent_kind(&self) -> AgentKind {
        AgentKind {
            name: self.name,
            aliases: self.aliases,
            title: self.title,
            program: self.program,
            fallback_paths: &[],
            install: self.install,
            modes: self.modes,
            efforts: self.efforts,
            sandboxes: &[],
            option_specs: OPTION_SPECS,
            capabilities: AgentCapabilities {
                approvals: true,
                compact: self.compact_command.is_some(),
                fork: self.supports_fork,
                live_settings: self.live_settings,
                live_model: self.live_settings,
                is_conversational: true,
                images: Some(ImageLimits { max_side: 2000, max_bytes: 3 << 20 }),
                ..AgentCapabilities::default()
            },
        }
    }

    /// The name of the mode that `settings` choose.
    pub fn resolve_mode(&self, settings: &Settings) -> &'static str {
        settings
            .mode
            .as_deref()
            .and_then(|name| self.to_agent_kind().find_mode(name))
            .map_or("default", |mode| mode.name)
    }

    pub fn find_mode_mapping(&self, settings: &Settings) -> &'static ModeMapping {
        const NONE: &ModeMapping = &ModeMapping::new("default", &[]);
        let mode = self.resolve_mode(settings);
        self.mode_mappings.iter().find(|mapping| mapping.mode == mode).unwrap_or(NONE)
    }
}

impl ModeMapping {
    pub const fn new(mode: &'static str, ids: &'static [&'static str]) -> Self {
        Self { mode, ids, args: &[] }
    }

    pub const fn with_args(self, args: &'static [&'static str]) -> Self {
        Self { args, ..self }
    }
}

impl ProviderVariables {
    pub const NONE: Self = Self { key: None, base_url: None, model: None, fixed: &[] };

    pub const fn with_key_only(key: &'static str) -> Self {
        Self { key: Some(key), ..Self::NONE }
    }

    pub const fn new(key: &'static str, base_url: &'static str, model: &'static str) -> Self {
        Self { key: Some(key), base_url: Some(base_url), model: Some(model), fixed: &[] }
    }

    pub const fn with_fixed(self, fixed: &'static [(&'static str, &'static str)]) -> Self {
        Self { fixed, ..self }
    }
}
