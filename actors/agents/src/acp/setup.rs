//! The command line, environment and `initialize` request of an ACP agent.

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{Implementation, InitializeRequest};
use serde_json::json;
use tetherline_protocol::agent::{AgentKind, Failure, Launch, Program};

use super::entry::{CatalogEntry, Quirk};
use super::opencode;
use crate::driver::SpawnSpec;
use crate::rpc::RpcError;

const AUTH_REQUIRED: i64 = -32000;

pub fn build_spawn_spec(kind: &AgentKind, launch: &Launch) -> Result<SpawnSpec, Failure> {
    let entry = CatalogEntry::find_or_generic(kind.name);
    let program = &launch.program;
    if program.cmd.is_empty() && entry.program.is_empty() {
        return Err(Failure::Other(entry.install.to_owned()));
    }
    let mut spawn = SpawnSpec::for_program(kind, program);
    let extra = program.options.get_list("args");
    spawn.args(entry.find_mode_mapping(&launch.settings).args.iter().copied());
    // Users may already have put these arguments in `cmd` or `args`.
    if !entry.args.iter().any(|arg| spawn.argv.iter().chain(&extra).any(|existing| existing == arg)) {
        spawn.args(entry.args.iter().copied());
    }
    spawn.args(extra);
    if let Some(flag) = entry.directory_flag.filter(|_| launch.files_dir.is_absolute()) {
        spawn.args([flag, &launch.files_dir.to_string_lossy()]);
    }
    let fixed = if program.provider.is_some() { entry.provider.fixed } else { &[] };
    for (name, value) in entry.env.iter().chain(fixed).filter(|(name, _)| !program.env.contains_key(*name)) {
        spawn.env(*name, *value);
    }
    if let Some(provider) = &program.provider {
        let variables = &entry.provider;
        match (&provider.base_url, entry.quirk) {
            (Some(base_url), Quirk::Vibe) => {
                configure_vibe_provider(&mut spawn, base_url, resolve_model(launch))
            }
            (Some(_), Quirk::DeepAgents) => {
                spawn.args(resolve_model(launch).map(|model| format!("--model=openai:{model}")));
            }
            // Ignoring `base_url` would send the key to a different provider.
            (Some(_), quirk) if variables.base_url.is_none() && quirk != Quirk::OpenCode => {
                let advice = "takes no `base_url`: set its own variables in the provider's `env`";
                return Err(Failure::Other(format!("{} {advice}", entry.title)));
            }
            _ => {}
        }
        for (name, value) in [
            (variables.key, provider.effective_api_key()),
            (variables.base_url, provider.base_url.as_deref()),
            (variables.model, resolve_model(launch)),
        ] {
            spawn.env.extend(name.zip(value).map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        spawn.env.extend(provider.env.clone());
    }
    if entry.quirk == Quirk::OpenCode {
        opencode::configure(&mut spawn, launch, entry.resolve_mode(&launch.settings))?;
    }
    Ok(spawn)
}

fn configure_vibe_provider(spawn: &mut SpawnSpec, base_url: &str, model: Option<&str>) {
    let name = "tetherline";
    let model = model.unwrap_or("default");
    let provider = json!([{"name": name, "api_base": base_url, "api_key_env_var": "MISTRAL_API_KEY"}]);
    let models = json!([{"name": model, "alias": model, "provider": name, "supports_images": true}]);
    spawn.env("VIBE_PROVIDERS", provider.to_string()).env("VIBE_MODELS", models.to_string());
    spawn.env("VIBE_ACTIVE_MODEL", model);
}

pub fn resolve_model(launch: &Launch) -> Option<&str> {
    launch.settings.model.as_deref().or(launch.program.provider.as_ref()?.model.as_deref())
}

pub fn build_initialize_request() -> InitializeRequest {
    InitializeRequest::new(ProtocolVersion::V1)
        .client_info(Implementation::new("tetherline", env!("CARGO_PKG_VERSION")))
}

pub fn resolve_auth_method<'a>(entry: &CatalogEntry, program: &'a Program) -> Option<&'a str> {
    program.options.get_str("auth_method").or(entry.auth_method)
}

pub fn is_auth_required(error: &RpcError) -> bool {
    error.code == AUTH_REQUIRED
}

/// Converts an RPC `error`. `has_key` is set if a configured provider supplied the agent's key.
pub fn to_failure(entry: &CatalogEntry, has_key: bool, error: RpcError) -> Failure {
    match (is_auth_required(&error), has_key) {
        (true, false) => Failure::NotLoggedIn { login: entry.login.to_owned() },
        _ => error.into(),
    }
}

pub fn has_api_key(program: &Program) -> bool {
    program.provider.as_ref().is_some_and(|provider| provider.api_key.is_some())
}
