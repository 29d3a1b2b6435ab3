//! `[[providers]]` and `[[projects.agent.providers]]`.

use std::collections::BTreeMap;

use serde_json::Value;
use tetherline_protocol::agent::AgentKind;

use super::table::TableReader;
use crate::provider::is_http_url;
use crate::{Provider, Secret, is_secret_name};

pub fn read_providers(parent: &TableReader<'_>, kinds: &[AgentKind]) -> Vec<Provider> {
    let mut providers: Vec<Provider> = Vec::new();
    for table in parent.get_tables("providers") {
        let provider = read_provider(&table, kinds);
        table.report.agent_secrets.borrow_mut().extend(provider.secrets().map(Secret::new));
        if provider.name.is_empty() {
            table.warn("name", "is missing, so this provider is ignored; give it a name");
        } else if providers.iter().any(|earlier| earlier.name.eq_ignore_ascii_case(&provider.name)) {
            table.warn("name", "an earlier provider has this name, so this one is ignored; rename it");
        } else {
            providers.push(provider);
        }
    }
    providers
}

fn read_provider(table: &TableReader<'_>, kinds: &[AgentKind]) -> Provider {
    let kind_name = |input: &str| {
        kinds.iter().find(|kind| kind.matches_name(input)).map_or(input, |kind| kind.name).to_owned()
    };
    let by_kind =
        |name| table.get_string_map(name).into_iter().map(|(kind, text)| (kind_name(&kind), text)).collect();
    let mut model_aliases = BTreeMap::new();
    let models =
        table.get_raw("models").map(|list| read_model_names(list, &mut model_aliases)).unwrap_or_default();
    let lists = table.get_raw("agent_model_lists").and_then(Value::as_object).into_iter().flatten();
    let agent_model_lists =
        lists.map(|(kind, list)| (kind_name(kind), read_model_names(list, &mut model_aliases))).collect();
    let codex = table.get_table("codex");
    if codex.get_string("wire_api").is_some_and(|api| !api.eq_ignore_ascii_case("responses")) {
        codex.warn("wire_api", "has no effect: Codex speaks only the Responses API");
    }
    let api_key = table.get_string("api_key");
    let mut env = table.get_string_map("env");
    let mut headers = table.get_string_map("headers");
    env.extend(codex.get_string("env_key").zip(api_key.clone()));
    headers.extend(codex.get_string_map("http_headers"));
    let base_url = table.get_string("base_url");
    if base_url.as_deref().is_some_and(|url| !is_http_url(url)) {
        table.warn("base_url", "is not an address; start it with https:// or http://");
    }
    let endpoints = table
        .get_string_map("endpoints")
        .into_keys()
        .map(|kind| table.find_unset_variable_in("endpoints", &kind));
    let keys = ["api_key", "base_url"].map(|key| table.find_unset_variable(key));
    Provider {
        unset_variable: keys
            .into_iter()
            .chain(endpoints)
            .flatten()
            .chain(find_unset_env_variable(table))
            .next()
            .cloned(),
        name: table.get_string("name").unwrap_or_default(),
        api_key,
        base_url,
        model: table.get_string("model"),
        models,
        env,
        headers,
        agent_types: table
            .get_list("agent_types")
            .unwrap_or_default()
            .iter()
            .map(|input| kind_name(input))
            .collect(),
        endpoints: by_kind("endpoints"),
        agent_models: by_kind("agent_models"),
        agent_model_lists,
        model_aliases,
    }
}

/// Finds an unset variable that would make `env` pair a base URL with another service's key.
pub fn find_unset_env_variable<'a>(table: &TableReader<'a>) -> Option<&'a String> {
    let env = table.get_string_map("env");
    let is_base_url = |name: &String| name.ends_with("_BASE_URL");
    let has_base_url = env.keys().any(is_base_url);
    let mut pair = env.keys().filter(|name| has_base_url && (is_base_url(name) || is_secret_name(name)));
    pair.find_map(|name| table.find_unset_variable_in("env", name))
}

/// Each entry is a name, or a table of `model` and `alias`.
fn read_model_names(list: &Value, aliases: &mut BTreeMap<String, String>) -> Vec<String> {
    if let Some(names) = list.as_str() {
        return names.split(',').map(|name| name.trim().to_owned()).collect();
    }
    let name = |entry: &Value| {
        let model = entry.as_str().or_else(|| entry["model"].as_str())?.to_owned();
        let alias = entry["alias"].as_str().filter(|alias| !alias.is_empty());
        aliases.extend(alias.map(|alias| (alias.to_owned(), model.clone())));
        Some(model)
    };
    list.as_array().into_iter().flatten().filter_map(name).collect()
}
