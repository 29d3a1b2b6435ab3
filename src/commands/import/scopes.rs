//! Who shares a session. Where cc-connect's default is not ours, the new config spells it out, so
//! that each chat finds the sessions that it had.

use toml_edit::{DocumentMut, Item, TableLike, Value};

/// Adds cc-connect's session scope defaults to `document`. Returns a description of each added key.
pub fn pin_session_scopes(document: &mut DocumentMut) -> Vec<String> {
    let projects = collect_tables_mut(document.get_mut("projects")).into_iter();
    projects
        .flat_map(|project| collect_tables_mut(project.get_mut("platforms")))
        .filter_map(pin_platform)
        .collect()
}

fn pin_platform(platform: &mut dyn TableLike) -> Option<String> {
    let kind = platform.get("type")?.as_str()?.to_lowercase();
    let options = platform.get_mut("options")?.as_table_like_mut()?;
    let is_shared = options.get("share_session_in_channel").and_then(Item::as_bool) == Some(true);
    let (key, value) = match kind.as_str() {
        "slack" => ("session_scope", Value::from(if is_shared { "channel" } else { "user" })),
        "line" => ("share_session_in_channel", Value::from(true)),
        _ => return None,
    };
    if options.contains_key(key) {
        return None;
    }
    let description = format!("how {kind} shares sessions, as {key} = {value}");
    options.insert(key, Item::Value(value));
    Some(description)
}

/// The tables of `[[name]]`, or of `name = [{…}]`.
fn collect_tables_mut(item: Option<&mut Item>) -> Vec<&mut dyn TableLike> {
    match item {
        Some(Item::ArrayOfTables(tables)) => tables.iter_mut().map(|table| table as _).collect(),
        Some(Item::Value(Value::Array(values))) => {
            values.iter_mut().filter_map(Value::as_inline_table_mut).map(|table| table as _).collect()
        }
        _ => Vec::new(),
    }
}
