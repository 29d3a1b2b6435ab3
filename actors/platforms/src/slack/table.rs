//! A pasted table, which Slack leaves out of the message's text.

use serde_json::Value;

use super::wire::Message;

/// Each table of the message, as a line for each row.
pub fn extract_tables(message: &Message) -> impl Iterator<Item = String> {
    // A preview of a link or of another message is not what the user wrote.
    let is_own = |attached: &&Value| {
        ["from_url", "is_app_unfurl", "is_share"].iter().all(|key| attached[key].is_null())
    };
    let attached =
        message.attachments.iter().filter(is_own).flat_map(|attached| iter_array(&attached["blocks"]));
    let tables = message.blocks.iter().chain(attached).filter(|block| block["type"] == "table");
    tables.map(|table| iter_array(&table["rows"]).map(format_row).collect::<Vec<_>>().join("\n"))
}

fn format_row(row: &Value) -> String {
    let cells = iter_array(row).map(|cell| extract_text(cell).replace('\n', " ").replace('|', "\\|"));
    format!("| {} |", cells.collect::<Vec<_>>().join(" | "))
}

fn extract_text(node: &Value) -> String {
    match (node["text"].as_str(), node["url"].as_str()) {
        (Some(label), Some(url)) if !url.ends_with(label) => format!("{label} ({url})"),
        (Some(text), _) | (None, Some(text)) => text.to_owned(),
        _ if node["value"].is_number() => node["value"].to_string(),
        _ => match (node["name"].as_str(), node["user_id"].as_str()) {
            (Some(emoji), _) => format!(":{emoji}:"),
            (_, Some(user)) => format!("@{user}"),
            _ => iter_array(&node["elements"]).map(extract_text).collect(),
        },
    }
}

fn iter_array(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
