//! The agent settings of a turn whose prompt came from a trigger or a relay.

use tetherline_protocol::agent::{AgentKind, Settings};

/// Resets the mode and the sandbox of `chosen` to those of `configured`, and removes its rules.
/// A choice that only restricts the agent further is kept, so the result is never wider than the config.
pub fn restrict_to_config(chosen: Settings, configured: Settings, kind: &AgentKind) -> Settings {
    let is_restricted =
        |mode: &Option<String>| mode.as_ref().is_none_or(|mode| kind.is_restricted_mode(mode));
    let keeps_mode = is_restricted(&chosen.mode) && !is_restricted(&configured.mode);
    let keeps_sandbox =
        chosen.sandbox.is_some() && chosen.sandbox.as_deref() == kind.sandboxes.first().copied();
    Settings {
        mode: if keeps_mode || chosen.no_grants { chosen.mode } else { configured.mode },
        sandbox: if keeps_sandbox { chosen.sandbox } else { configured.sandbox },
        is_external: true,
        allow_rules: Vec::new(),
        ..chosen
    }
}
