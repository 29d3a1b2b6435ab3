//! Claude Code's command line, environment and settings.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;
use tetherline_protocol::agent::{Failure, Launch, Program, Provider, Settings, Start};

use super::{BYPASS_MODE, KIND, YOLO_MODE};
use crate::driver::SpawnSpec;

/// An `ask` rule overrides an `allow` rule, so these cancel the grants in the user's own settings.
const GUEST_ASK_RULES: &[&str] = &[
    "Bash",
    "PowerShell",
    "Monitor",
    "Edit",
    "Write",
    "NotebookEdit",
    "WebFetch",
    "WebSearch",
    "Skill",
    "mcp__*",
];
/// Its timer is lost when an idle process is ended.
const WAKEUP_TOOL: &str = "ScheduleWakeup";
/// Inherited values would make Claude Code behave as a tool of another instance, or use another provider.
const PARENT_PROCESS_VARIABLES: &[&str] = &["CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT"];
const API_KEY_VARIABLE: &str = "ANTHROPIC_API_KEY";
const AUTH_TOKEN_VARIABLE: &str = "ANTHROPIC_AUTH_TOKEN";
const PROVIDER_VARIABLES: &[&str] = &[
    API_KEY_VARIABLE,
    AUTH_TOKEN_VARIABLE,
    "ANTHROPIC_BASE_URL",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
];

pub fn resolve_mode(settings: &Settings) -> Result<&'static str, Failure> {
    let name = settings.mode.as_deref().unwrap_or("default");
    KIND.find_mode(name)
        .map(|mode| mode.name)
        .ok_or_else(|| Failure::Other(format!("Claude Code has no mode `{name}`")))
}

/// The program with its provider, and no arguments yet.
pub fn build_base_command(program: &Program) -> SpawnSpec {
    let mut spawn = SpawnSpec::for_program(&KIND, program);

    spawn.unset = PARENT_PROCESS_VARIABLES.iter().map(ToString::to_string).collect();
    spawn.env = build_provider_env(program);
    if let Some(tokens) = program.options.get_u64("max_context_tokens") {
        spawn.env("CLAUDE_CODE_MAX_CONTEXT_TOKENS", tokens.to_string());
    }
    spawn
}

pub fn build_spawn_spec(launch: &Launch, mode: &str) -> SpawnSpec {
    let Launch { settings, program: Program { options, .. }, .. } = launch;
    let mut spawn = build_base_command(&launch.program);
    spawn.args(["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]);
    spawn.args(["--permission-prompt-tool", "stdio", "--include-partial-messages", "--include-hook-events"]);
    // Always given, since the user's own settings may choose a mode that never asks.
    spawn.args(["--permission-mode", if mode == YOLO_MODE { BYPASS_MODE } else { mode }]);
    match &launch.start {
        Start::Fresh => &mut spawn,
        Start::Resume(session) => spawn.args(format_option("--resume", session)),
        Start::Fork(session) => spawn.args(format_option("--resume", session)).args(["--fork-session"]),
    };
    spawn.args(settings.model.iter().flat_map(|model| format_option("--model", model)));
    spawn.args(settings.effort.iter().flat_map(|effort| format_option("--effort", effort)));
    spawn.args(options.get_list("plugin_dir").iter().flat_map(|dir| format_option("--plugin-dir", dir)));

    let mut allowed = if settings.no_grants { Vec::new() } else { options.get_list("allowed_tools") };
    allowed.extend(launch.files_dir.is_absolute().then(|| format_read_rule(&launch.files_dir)));
    // The `env` of the user's settings overrides the environment, and this file overrides both.
    let mut env = launch.program.env.clone();
    env.retain(|name, _| !launch.env.contains_key(name));
    env.extend(spawn.env.clone());
    let mut denied = options.get_list("disallowed_tools");
    denied.push(WAKEUP_TOOL.into());
    let file = json!({
        "env": env,
        "permissions": {
            "allow": allowed,
            "ask": if settings.no_grants { GUEST_ASK_RULES } else { &[] },
            "deny": denied,
        },
        "sandbox": { "autoAllowBashIfSandboxed": false },
    });
    let file = spawn.add_file("settings.json", file.to_string());
    spawn.args(["--settings", &file]);
    spawn
}

/// A value from a chat must not be read as another option.
fn format_option(name: &str, value: &str) -> Vec<String> {
    if value.starts_with('-') { vec![format!("{name}={value}")] } else { vec![name.into(), value.into()] }
}

fn format_read_rule(dir: &Path) -> String {
    let escaped = |c: char| r"\*?[]()".contains(c).then_some('\\').into_iter().chain([c]);
    format!("Read(/{}/**)", dir.to_string_lossy().chars().flat_map(escaped).collect::<String>())
}

fn build_provider_env(program: &Program) -> BTreeMap<String, String> {
    let router = program.options.get_str("router_url").map(|url| Provider {
        base_url: Some(url.into()),
        api_key: program.options.get_str("router_api_key").map(Into::into),
        ..Provider::default()
    });
    let Some(provider) = program.provider.clone().or(router) else { return BTreeMap::new() };
    let mut env = BTreeMap::new();
    let has_base_url = provider.base_url.is_some() || provider.env.contains_key("ANTHROPIC_BASE_URL");
    if provider.api_key.is_some() || has_base_url {
        // A key must never be sent to a URL other than the one it was configured with.
        env.extend(PROVIDER_VARIABLES.iter().map(|name| ((*name).to_owned(), String::new())));
    }
    let key_name = if provider.base_url.is_some() { AUTH_TOKEN_VARIABLE } else { API_KEY_VARIABLE };
    let headers: Vec<_> = provider.headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    let variables = [
        (key_name, provider.api_key),
        ("ANTHROPIC_BASE_URL", provider.base_url),
        ("ANTHROPIC_MODEL", provider.model),
        ("ANTHROPIC_CUSTOM_HEADERS", (!headers.is_empty()).then(|| headers.join("\n"))),
    ];
    env.extend(variables.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    env.extend(provider.env);
    if has_base_url
        && [AUTH_TOKEN_VARIABLE, API_KEY_VARIABLE]
            .iter()
            .all(|name| env.get(*name).is_none_or(String::is_empty))
    {
        env.insert(AUTH_TOKEN_VARIABLE.to_owned(), Provider::PLACEHOLDER_KEY.to_owned());
    }
    env
}
