//! Converts a project's settings and provider to Codex's.

use serde_json::{Map, Value, json};
use tetherline_protocol::agent::{Launch, Program, Provider, Settings};

use super::KIND;
use super::shared::JOIN_OPTION;
use crate::driver::SpawnSpec;
use crate::trust::DISTRUSTED_OPTION;

/// All configured providers use this one ID, since Codex does not resume a thread under a different ID.
pub const PROVIDER_ID: &str = "tetherline";
pub const CLIENT_NAME: &str = "tetherline";
const KEY_VARIABLE: &str = "OPENAI_API_KEY";
const OPENAI_BASE_URL: &str = "https://api.openai.com/v1";

pub fn build_spawn_spec(program: &Program) -> SpawnSpec {
    if let Some(socket) = program.options.get_str(JOIN_OPTION) {
        return SpawnSpec::for_keeper_mode(["codex-bridge", socket]);
    }
    let mut spawn = SpawnSpec::for_program(&KIND, program);

    spawn.args(["app-server"]);
    if let Some(home) = program.options.get_str("codex_home") {
        spawn.env("CODEX_HOME", home);
    }
    if let Some(provider) = &program.provider {
        for (name, value) in [(KEY_VARIABLE, &provider.api_key), ("OPENAI_BASE_URL", &provider.base_url)] {
            spawn.env.extend(value.clone().map(|value| (name.to_owned(), value)));
        }
        for (index, value) in provider.headers.values().enumerate() {
            spawn.env(format_header_variable(index), value);
        }
        spawn.env.extend(provider.env.clone());
    }
    spawn
}

/// A header may contain a secret, so its value is passed in the environment.
fn format_header_variable(index: usize) -> String {
    format!("TETHERLINE_PROVIDER_HEADER_{index}")
}

/// Returns the provider if it replaces Codex's own login.
pub fn get_custom_provider(program: &Program) -> Option<&Provider> {
    program.provider.as_ref().filter(|provider| provider.api_key.is_some() || provider.base_url.is_some())
}

fn build_provider_table(provider: &Provider) -> Map<String, Value> {
    let mut table = Map::new();
    table.insert("name".into(), provider.name.as_str().into());
    table.insert("base_url".into(), provider.base_url.as_deref().unwrap_or(OPENAI_BASE_URL).into());
    if provider.api_key.is_some() {
        table.insert("env_key".into(), KEY_VARIABLE.into());
    }
    table
}

/// Whether the thread is shared with a terminal, whose settings then stay as they are.
pub fn joins_shared_server(program: &Program) -> bool {
    program.options.get_str(JOIN_OPTION).is_some()
}

pub fn build_initialize_params() -> Value {
    json!({
        "clientInfo": {"name": CLIENT_NAME, "version": env!("CARGO_PKG_VERSION")},
        "capabilities": {"experimentalApi": true},
    })
}

/// What starting, resuming and forking a thread have in common.
pub fn build_thread_params(launch: &Launch) -> Value {
    let program = &launch.program;
    if joins_shared_server(program) {
        return json!({});
    }
    let policy = ApprovalPolicy::from_settings(&launch.settings);
    let instructions =
        [program.options.get_str("append_system_prompt").unwrap_or_default(), &launch.instructions];
    let instructions = instructions.join("\n\n");
    let mut params = json!({
        "cwd": program.work_dir.to_string_lossy(),
        "approvalPolicy": policy.approval,
        // The user's own config may hand approvals to a model.
        "approvalsReviewer": "user",
        "sandbox": policy.sandbox.as_str(),
        "model": launch.settings.model.as_ref().or(program.provider.as_ref().and_then(|provider| provider.model.as_ref())),
        "baseInstructions": program.options.get_str("system_prompt"),
        "developerInstructions": Some(instructions.trim()).filter(|text| !text.is_empty()),
    });
    if let Some(provider) = get_custom_provider(program) {
        let mut table = build_provider_table(provider);
        let headers =
            provider.headers.keys().enumerate().map(|(index, name)| (name, format_header_variable(index)));
        table.insert("env_http_headers".into(), headers.collect());
        params["modelProvider"] = PROVIDER_ID.into();
        params["config"] = json!({format!("model_providers.{PROVIDER_ID}"): table});
    }
    // The hub has checked the directory's settings. Without an entry for the directory, Codex would
    // record it as trusted in the user's own config.
    if !program.options.0.contains_key(DISTRUSTED_OPTION) {
        let directories = program.work_dir.ancestors().map(|directory| directory.to_string_lossy());
        params["config"]["projects"] =
            directories.map(|key| (key, json!({"trust_level": "trusted"}))).collect();
    }
    // Codex runs commands in a login shell, whose profile may set a `PATH` without our command on it.
    if let Some(path) = launch.env.get("PATH").filter(|_| program.runner.is_empty()) {
        params["config"]["shell_environment_policy.set.PATH"] = path.as_str().into();
    }
    params
}

pub fn build_dynamic_tools(launch: &Launch) -> Value {
    let tools = launch.host_tools.iter().map(|tool| {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "inputSchema": tool.input_schema,
        })
    });
    tools.collect()
}

pub fn build_resume_command(program: &Program, thread: &str) -> Vec<String> {
    let mut command = SpawnSpec::for_program(&KIND, program);
    command.args(["resume", thread]);
    for (key, value) in get_custom_provider(program).map(build_provider_table).unwrap_or_default() {
        command.args(["-c".to_owned(), format!("model_providers.{PROVIDER_ID}.{key}={value}")]);
    }
    command.argv
}

pub struct ApprovalPolicy {
    pub approval: &'static str,
    pub sandbox: SandboxMode,
    /// Codex has no policy that asks for commands but not for edits, so we accept those.
    pub accepts_edits: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SandboxMode {
    ReadOnly,
    Workspace,
    Off,
}

impl ApprovalPolicy {
    pub fn from_settings(settings: &Settings) -> Self {
        let mode = settings
            .mode
            .as_deref()
            .and_then(|name| KIND.find_mode(name))
            .map_or("suggest", |mode| mode.name);
        // A read-only sandbox would make a command fail although it was allowed, so it is no default.
        let sandbox = match (settings.sandbox.as_deref(), mode) {
            (Some("read-only"), _) => SandboxMode::ReadOnly,
            (Some("off"), _) | (None, "yolo") => SandboxMode::Off,
            _ => SandboxMode::Workspace,
        };
        let approval = match mode {
            "yolo" => "never",
            // This policy asks only to leave the sandbox, so without one it would never ask.
            "full-auto" if sandbox != SandboxMode::Off => "on-request",
            _ => "untrusted",
        };
        let accepts_edits = matches!(mode, "auto-edit" | "full-auto") && sandbox != SandboxMode::ReadOnly;
        Self { approval, sandbox, accepts_edits }
    }
}

impl SandboxMode {
    fn as_str(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::Workspace => "workspace-write",
            Self::Off => "danger-full-access",
        }
    }

    pub fn to_policy_json(self) -> Value {
        json!({"type": match self {
            Self::ReadOnly => "readOnly",
            Self::Workspace => "workspaceWrite",
            Self::Off => "dangerFullAccess",
        }})
    }
}
