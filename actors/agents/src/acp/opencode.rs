//! OpenCode takes permissions, providers and instructions in a config document.

use serde_json::{Value, json};
use tetherline_protocol::agent::{Failure, Launch, Provider};

use super::setup;
use crate::driver::SpawnSpec;

/// This variable overrides the user's and the project's config files.
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
const KEY_VARIABLE: &str = "TETHERLINE_PROVIDER_KEY";
const PROVIDER_ID: &str = "tetherline";
const READ_ONLY_TOOLS: &[&str] = &["glob", "grep", "list", "lsp", "skill", "todoread", "todowrite"];

pub fn configure(spawn: &mut SpawnSpec, launch: &Launch, mode: &str) -> Result<(), Failure> {
    let existing = spawn.env.get(CONFIG_VARIABLE).or(launch.program.env.get(CONFIG_VARIABLE)).cloned();
    let existing = existing.or_else(|| std::env::var(CONFIG_VARIABLE).ok()).unwrap_or_else(|| "{}".into());
    let mut config: Value = serde_json::from_str(&existing)
        .map_err(|error| Failure::Other(format!("{CONFIG_VARIABLE} is not JSON: {error}")))?;
    merge_config(&mut config, json!({"permission": build_permissions(launch, mode)}));
    if !launch.instructions.is_empty() {
        merge_config(
            &mut config,
            json!({"instructions": [spawn.add_file("instructions.md", &launch.instructions)]}),
        );
    }
    if let Some(provider) = &launch.program.provider {
        merge_config(&mut config, build_provider_config(provider, setup::resolve_model(launch))?);
        spawn.env.extend(provider.api_key.clone().map(|key| (KEY_VARIABLE.to_owned(), key)));
    }
    spawn.env(CONFIG_VARIABLE, config.to_string());
    Ok(())
}

/// By default OpenCode requests approval for almost nothing. The last matching rule applies.
fn build_permissions(launch: &Launch, mode: &str) -> Value {
    if mode == "yolo" {
        return ["bash", "edit", "read", "external_directory", "doom_loop"]
            .map(|tool| (tool, "allow"))
            .into_iter()
            .collect();
    }
    let edit = match mode {
        "auto-edit" => "allow",
        "plan" => "deny",
        _ => "ask",
    };
    let mut rules = json!({
        "*": "ask",
        "bash": "ask",
        "edit": edit,
        // A subagent's requests never reach an ACP client, so its turn would hang.
        "task": "deny",
        "read": {"*": "allow", "*.env": "ask", "*.env.*": "ask"},
    });
    for tool in READ_ONLY_TOOLS {
        rules[tool] = "allow".into();
    }
    if launch.files_dir.is_absolute() {
        rules["external_directory"] = json!({format!("{}/*", launch.files_dir.display()): "allow"});
    }
    rules
}

/// A `base_url` is assumed to serve OpenAI's chat API. Without one, the provider's name must be an OpenCode
/// provider ID.
fn build_provider_config(provider: &Provider, model: Option<&str>) -> Result<Value, Failure> {
    let mut options = json!({"headers": provider.headers});
    if provider.api_key.is_some() {
        options["apiKey"] = format!("{{env:{KEY_VARIABLE}}}").into();
    }
    let Some(base_url) = &provider.base_url else {
        return Ok(json!({"provider": {&provider.name: {"options": options}}}));
    };
    let missing_model =
        || Failure::Other(format!("OpenCode needs a `model` in provider `{}`", provider.name));
    let model = model.or(provider.models.first().map(String::as_str)).ok_or_else(missing_model)?;
    options["baseURL"] = base_url.as_str().into();
    let image_modalities = json!({"modalities": {"input": ["text", "image"], "output": ["text"]}});
    let models = provider.models.iter().map(String::as_str).chain([model]);
    let models: Value = models.map(|model| (model, image_modalities.clone())).collect();
    Ok(json!({
        "model": format!("{PROVIDER_ID}/{model}"),
        "provider": {PROVIDER_ID: {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}},
    }))
}

/// Merges `overrides` into `base`. Their keys move to the end, where they take precedence over existing
/// rules.
fn merge_config(base: &mut Value, overrides: Value) {
    match (base, overrides) {
        (Value::Object(base), Value::Object(overrides)) => {
            for (key, value) in overrides {
                let mut merged = base.shift_remove(&key).unwrap_or_default();
                merge_config(&mut merged, value);
                base.insert(key, merged);
            }
        }
        (Value::Array(base), Value::Array(overrides)) => base.extend(overrides),
        (base, overrides) => *base = overrides,
    }
}
