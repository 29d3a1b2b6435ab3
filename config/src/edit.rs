//! Changes to the file. Each is atomic, and keeps comments, `${VAR}` references and line endings.
//! They block, so an actor calls them through `spawn_blocking`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use crate::Provider;
use crate::load::{COMMAS, normalize_key, normalize_text};

const PROVIDER_LIST_KEYS: [&str; 2] = ["providers", "provider_refs"];

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("cannot rewrite the config file: {0}")]
    Io(#[from] io::Error),
    #[error("the config file is not valid; run `tetherline config check`")]
    Malformed,
    #[error("the config file has no project named {0}")]
    NoProject(String),
    #[error("there is already a provider named {0}; remove it first")]
    ProviderExists(String),
    #[error("there is no provider named {0}")]
    NoProvider(String),
}

pub fn add_provider(path: &Path, project: &str, provider: &Provider) -> Result<(), EditError> {
    edit_agent(path, project, |agent| {
        if has_provider(agent, &provider.name) {
            return Err(EditError::ProviderExists(provider.name.clone()));
        }
        let table = build_provider_table(provider);
        let list = get_or_insert(agent, "providers", ArrayOfTables::new().into())?;
        *list = match std::mem::take(list) {
            Item::Table(single) => ArrayOfTables::from_iter([single]).into(),
            Item::Value(single @ Value::InlineTable(_)) => Array::from_iter([single]).into(),
            many => many,
        };
        match list {
            Item::ArrayOfTables(tables) => tables.push(table),
            Item::Value(Value::Array(values)) => values.push(table.into_inline_table()),
            _ => return Err(EditError::Malformed),
        }
        Ok(())
    })
}

/// Removes an inline provider or the reference to a global one, which is then no longer active.
pub fn remove_provider(path: &Path, project: &str, name: &str) -> Result<(), EditError> {
    edit_agent(path, project, |agent| {
        if !has_provider(agent, name) {
            return Err(EditError::NoProvider(name.to_owned()));
        }
        for key in PROVIDER_LIST_KEYS {
            match get_mut(agent, key) {
                Some(Item::ArrayOfTables(tables)) => tables.retain(|table| !is_named(table, name)),
                Some(Item::Value(Value::Array(values))) => {
                    values.retain(|value| !value_matches_name(value, name))
                }
                Some(Item::Value(value @ Value::String(_))) => {
                    let listed = value.as_str().unwrap_or_default().split(COMMAS);
                    let kept: Vec<_> = listed.filter(|item| !is_same_name(item, name)).collect();
                    replace_keeping_comments(value, kept.join(",").trim());
                }
                Some(single) if contains_name(single, name) => *single = Item::None,
                _ => {}
            }
        }
        clear_active_provider(agent, |active| value_matches_name(active, name));
        Ok(())
    })
}

/// Sets the active provider of `project`. `None` selects the agent's own login.
pub fn set_active_provider(path: &Path, project: &str, name: Option<&str>) -> Result<(), EditError> {
    edit_agent(path, project, |agent| {
        let Some(name) = name else {
            clear_active_provider(agent, |_| true);
            return Ok(());
        };
        let options = get_or_insert(agent, "options", Table::new().into())?;
        let active =
            get_or_insert(options.as_table_like_mut().ok_or(EditError::Malformed)?, "provider", "".into())?;
        replace_keeping_comments(active.as_value_mut().ok_or(EditError::Malformed)?, name);
        Ok(())
    })
}

/// Unsets `options.provider`. A line with comments is kept with an empty string, which reads as unset.
fn clear_active_provider(agent: &mut dyn TableLike, should_clear: impl Fn(&Value) -> bool) {
    let Some(options) = get_mut(agent, "options").and_then(Item::as_table_like_mut) else { return };
    let name = find_key_spelling(options, "provider");
    let Some((key, Item::Value(active))) = options.get_key_value_mut(&name) else { return };
    let decorations = [key.leaf_decor().prefix(), active.decor().suffix()];
    let has_comment = decorations
        .iter()
        .flatten()
        .any(|decoration| decoration.as_str().is_some_and(|text| text.contains('#')));
    match (should_clear(active), has_comment) {
        (true, true) => replace_keeping_comments(active, ""),
        (true, false) => drop(options.remove(&name)),
        (false, _) => {}
    }
}

/// Blocks other writers of `path`. The file itself gets replaced, so its directory is locked.
pub fn lock_config_directory(path: &Path) -> io::Result<File> {
    let directory = File::open(create_parent_directory(path)?.1)?;
    directory.lock().map(|()| directory)
}

/// Replaces or creates a file in one step, readable by its owner alone. A link is followed.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let (path, directory) = create_parent_directory(path)?;
    let mut temporary_file = tempfile::NamedTempFile::new_in(directory)?;
    temporary_file.write_all(text.as_bytes())?;
    temporary_file.as_file().sync_all()?;
    temporary_file.persist(&path)?;
    Ok(())
}

/// Copies the config at `path` to an unused `.toml.old` name, and returns that path.
pub fn back_up_config(path: &Path) -> io::Result<PathBuf> {
    let names = (0..u16::MAX).map(|n| if n == 0 { "toml.old".into() } else { format!("toml.old{n}") });
    let backup_path = names.map(|name| path.with_extension(name)).find(|backup_path| !backup_path.exists());
    let backup_path = backup_path.ok_or_else(|| io::Error::other("delete some of the old configs first"))?;
    write_private(&backup_path, &fs::read_to_string(path)?).map(|()| backup_path)
}

/// Creates the parent directory of `path`. Returns the resolved path and that directory.
fn create_parent_directory(path: &Path) -> io::Result<(PathBuf, PathBuf)> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().unwrap_or(&path).to_owned();
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
    Ok((path, directory))
}

fn edit_agent(
    path: &Path,
    project: &str,
    change: impl FnOnce(&mut dyn TableLike) -> Result<(), EditError>,
) -> Result<(), EditError> {
    let _lock = lock_config_directory(path)?;
    let before = fs::read_to_string(path)?;
    let mut document: DocumentMut = before.parse().map_err(|_| EditError::Malformed)?;
    let mut projects: Vec<&mut dyn TableLike> = match get_mut(document.as_table_mut(), "projects") {
        Some(Item::ArrayOfTables(tables)) => tables.iter_mut().map(|table| table as _).collect(),
        Some(Item::Value(Value::Array(values))) => {
            values.iter_mut().filter_map(|value| Some(value.as_inline_table_mut()? as _)).collect()
        }
        single => single.and_then(Item::as_table_like_mut).into_iter().collect(),
    };
    let entry = projects.iter_mut().find(|entry| is_named(**entry, project));
    let entry = entry.ok_or_else(|| EditError::NoProject(project.to_owned()))?;
    change(get_mut(*entry, "agent").and_then(Item::as_table_like_mut).ok_or(EditError::Malformed)?)?;
    let mut after = document.to_string();
    if before.contains("\r\n") {
        after = after.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Ok(write_private(path, &after)?)
}

/// Returns `key` as the file spells it, matched the same way as in the loader.
fn find_key_spelling(table: &dyn TableLike, key: &str) -> String {
    let normalized_match =
        table.iter().map(|(written, _)| written).find(|written| normalize_key(written) == normalize_key(key));
    normalized_match.filter(|_| !table.contains_key(key)).unwrap_or(key).to_owned()
}

fn get_mut<'a>(table: &'a mut dyn TableLike, key: &str) -> Option<&'a mut Item> {
    table.get_mut(&find_key_spelling(table, key))
}

/// In an inline table, `empty` becomes inline too.
fn get_or_insert<'a>(
    table: &'a mut dyn TableLike,
    key: &str,
    empty: Item,
) -> Result<&'a mut Item, EditError> {
    if !table.contains_key(&find_key_spelling(table, key)) {
        table.insert(key, empty);
    }
    get_mut(table, key).ok_or(EditError::Malformed)
}

fn replace_keeping_comments(value: &mut Value, text: &str) {
    let comments = value.decor().clone();
    *value = text.into();
    *value.decor_mut() = comments;
}

fn has_provider(agent: &dyn TableLike, name: &str) -> bool {
    PROVIDER_LIST_KEYS
        .iter()
        .filter_map(|key| agent.get(&find_key_spelling(agent, key)))
        .any(|list| contains_name(list, name))
}

fn contains_name(list: &Item, name: &str) -> bool {
    match list {
        Item::ArrayOfTables(tables) => tables.iter().any(|table| is_named(table, name)),
        Item::Table(single) => is_named(single, name),
        Item::Value(Value::Array(values)) => values.iter().any(|value| value_matches_name(value, name)),
        Item::Value(Value::String(text)) => text.value().split(COMMAS).any(|item| is_same_name(item, name)),
        single => single.as_value().is_some_and(|value| value_matches_name(value, name)),
    }
}

fn is_named(table: &dyn TableLike, name: &str) -> bool {
    table
        .get(&find_key_spelling(table, "name"))
        .and_then(Item::as_value)
        .is_some_and(|value| value_matches_name(value, name))
}

fn value_matches_name(value: &Value, name: &str) -> bool {
    match value {
        Value::String(text) => is_same_name(text.value(), name),
        Value::Integer(number) => number.value().to_string() == name,
        Value::InlineTable(table) => is_named(table, name),
        _ => false,
    }
}

fn is_same_name(written: &str, name: &str) -> bool {
    normalize_text(written).eq_ignore_ascii_case(&normalize_text(name))
}

fn build_provider_table(provider: &Provider) -> Table {
    let mut table = Table::new();
    table["name"] = toml_edit::value(&provider.name);
    let texts =
        [("api_key", &provider.api_key), ("base_url", &provider.base_url), ("model", &provider.model)];
    for (key, text) in texts {
        if let Some(text) = text {
            table[key] = toml_edit::value(text);
        }
    }
    for (key, list) in [("models", &provider.models), ("agent_types", &provider.agent_types)] {
        if !list.is_empty() {
            table[key] = toml_edit::value(Array::from_iter(list));
        }
    }
    let maps = [
        ("env", &provider.env),
        ("headers", &provider.headers),
        ("endpoints", &provider.endpoints),
        ("agent_models", &provider.agent_models),
    ];
    for (key, map) in maps.into_iter().filter(|(_, map)| !map.is_empty()) {
        table[key] = toml_edit::value(InlineTable::from_iter(map));
    }
    table
}
