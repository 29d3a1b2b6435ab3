//! What a type of agent can do, as data.

use crate::options::OptionSpec;

#[derive(Clone, Debug, PartialEq)]
pub struct AgentKind {
    /// The config's `type`.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub title: &'static str,
    /// The executable to search for on `PATH`; empty if `cmd` must name it.
    pub program: &'static str,
    /// Paths used by the agent's installer, which a service's `PATH` seldom includes.
    pub fallback_paths: &'static [&'static str],
    /// The installation command or the URL of the instructions.
    pub install: &'static str,
    /// The first is the default, and the one that guests get.
    pub modes: &'static [Mode],
    pub efforts: &'static [&'static str],
    pub sandboxes: &'static [&'static str],
    /// Its keys in `options`, beyond those that every agent has.
    pub option_specs: &'static [OptionSpec],
    pub capabilities: AgentCapabilities,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mode {
    pub name: &'static str,
    /// Alternative names. An alias must not name a more restrictive mode of any other agent.
    pub aliases: &'static [&'static str],
    pub english: &'static str,
    pub chinese: &'static str,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AgentCapabilities {
    /// The agent requests approval before it acts. Other agents are offered only if the config names them.
    pub approvals: bool,
    pub owner_only: bool,
    pub steer: bool,
    pub compact: bool,
    pub fork: bool,
    /// Mode, model and effort can change without a new process.
    pub live_settings: bool,
    /// Model and effort can change without a new process, even if `live_settings` is unset.
    pub live_model: bool,
    /// The agent reads natural language, so it gets instructions, quotes and merged messages. `false` for a
    /// shell.
    pub is_conversational: bool,
    pub images: Option<ImageLimits>,
    pub usage_reporting: UsageReporting,
}

/// Whether an agent reports the cost or the token counts of its turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UsageReporting {
    Always,
    /// Its protocol makes that optional.
    #[default]
    Unknown,
    Never,
    /// It calls no model, so it has no cost.
    NoModel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageLimits {
    pub max_side: u32,
    pub max_bytes: u64,
}

impl AgentKind {
    /// Whether `mode` permits no more without approval than the default mode does.
    pub fn is_restricted_mode(&self, mode: &str) -> bool {
        self.modes.first().is_some_and(|first| first.name == mode)
            || ["plan", "ask", "dontAsk"].contains(&mode)
    }

    pub fn matches_name(&self, name: &str) -> bool {
        matches_name_or_alias(name, self.name, self.aliases)
    }

    /// Finds a mode in any letter case, with or without `-` and `_`.
    pub fn find_mode(&self, name: &str) -> Option<&'static Mode> {
        self.modes.iter().find(|mode| matches_name_or_alias(name, mode.name, mode.aliases))
    }
}

fn matches_name_or_alias(input: &str, name: &str, aliases: &[&str]) -> bool {
    fn normalize(word: &str) -> impl Iterator<Item = char> {
        word.chars().filter(|c| !matches!(c, '-' | '_' | ' ')).map(|c| c.to_ascii_lowercase())
    }
    aliases.iter().chain([&name]).any(|known| normalize(known).eq(normalize(input)))
}
