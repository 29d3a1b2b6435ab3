//! Reads providers from cc-switch's database, without changing it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Context;
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;
use tetherline_config::{Provider, home_dir};
use toml_edit::{DocumentMut, Item, TableLike};

pub struct Entry {
    pub name: String,
    pub is_current: bool,
    /// The provider, or the reason why it is skipped.
    pub provider: Result<Provider, &'static str>,
}

pub fn read_providers(path: Option<PathBuf>, only_app: Option<&str>) -> anyhow::Result<Vec<Entry>> {
    let directories =
        [Some(home_dir().join(".cc-switch")), dirs::data_dir().map(|data| data.join("cc-switch"))];
    let default_path = directories
        .into_iter()
        .flatten()
        .map(|directory| directory.join("cc-switch.db"))
        .find(|path| path.exists());
    let path = path.or(default_path).context("cc-switch's database was not found; name it with --db-path")?;
    let read = || -> rusqlite::Result<Vec<Entry>> {
        let db = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let sql = "SELECT app_type, name, settings_config, is_current FROM providers
            WHERE ?1 IS NULL OR app_type = lower(?1) ORDER BY app_type, name";
        let row = |row: &rusqlite::Row| {
            let (app, name, settings): (String, String, String) = (row.get(0)?, row.get(1)?, row.get(2)?);
            Ok(parse_entry(&app, &name, &settings, row.get::<_, Option<bool>>(3)?.unwrap_or(false)))
        };
        db.prepare(sql)?.query_map([only_app], row)?.collect()
    };
    read().with_context(|| format!("cannot read {} as cc-switch's database", path.display()))
}

fn parse_entry(app: &str, name: &str, settings: &str, is_current: bool) -> Entry {
    let name = name.split_whitespace().collect::<Vec<_>>().join("-").to_lowercase();
    let provider = match (app, serde_json::from_str(settings)) {
        (_, Err(_)) => Err("skipped: its settings are not JSON"),
        ("claude", Ok(settings)) => parse_claude_provider(&settings).ok_or("skipped: it has no key"),
        ("codex", Ok(settings)) => parse_codex_provider(&settings).ok_or("skipped: it has no key"),
        _ => Err("skipped: it is for neither Claude Code nor Codex"),
    };
    Entry { provider: provider.map(|provider| Provider { name: name.clone(), ..provider }), name, is_current }
}

fn parse_claude_provider(settings: &Value) -> Option<Provider> {
    let texts = settings["env"]
        .as_object()?
        .iter()
        .filter_map(|(name, value)| Some((name.clone(), get_non_empty_string(value)?)));
    let mut env: BTreeMap<_, _> = texts.collect();
    let api_key = env.remove("ANTHROPIC_AUTH_TOKEN").or_else(|| env.remove("ANTHROPIC_API_KEY"));
    let base_url = env.remove("ANTHROPIC_BASE_URL");
    let model = env.remove("ANTHROPIC_MODEL");
    let agent_types = vec!["claudecode".to_owned()];
    (api_key.is_some() || !env.is_empty()).then(|| Provider {
        api_key,
        base_url,
        model,
        env,
        agent_types,
        ..Provider::default()
    })
}

fn parse_codex_provider(settings: &Value) -> Option<Provider> {
    let config: DocumentMut = settings["config"].as_str().unwrap_or_default().parse().unwrap_or_default();
    let name = config.get("model_provider").and_then(Item::as_str);
    let chosen = name.and_then(|name| config.get("model_providers")?.get(name)?.as_table_like());
    Some(Provider {
        api_key: Some(get_non_empty_string(&settings["auth"]["OPENAI_API_KEY"])?),
        base_url: find_string(chosen.unwrap_or(config.as_table()), "base_url"),
        model: find_string(config.as_table(), "model"),
        agent_types: vec!["codex".to_owned()],
        ..Provider::default()
    })
}

fn get_non_empty_string(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The first text under `key`, in any table.
fn find_string(table: &dyn TableLike, key: &str) -> Option<String> {
    let direct = table.get(key).and_then(|item| item.as_str()).map(str::to_owned);
    direct.or_else(|| table.iter().find_map(|(_, item)| find_string(item.as_table_like()?, key)))
}
