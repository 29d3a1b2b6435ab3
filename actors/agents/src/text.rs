//! Text formatting that every protocol needs for tools and their results.

use serde_json::Value;
use tetherline_protocol::agent::RequestDetail;

const SUMMARY_CHARS: usize = 200;
const OUTPUT_CHARS: usize = 500;
const STDERR_TAIL_CHARS: usize = 1000;

/// The first line, shortened.
pub fn summarize(text: &str) -> String {
    truncate_redacted(text.trim().lines().next().unwrap_or_default(), SUMMARY_CHARS)
}

/// The start of what a tool gave back.
pub fn truncate_tool_output(text: &str) -> String {
    truncate_redacted(text.trim(), OUTPUT_CHARS)
}

/// The end of what a program wrote to stderr.
pub fn truncate_stderr(text: &str) -> String {
    let text = text.trim();
    match text.char_indices().nth_back(STDERR_TAIL_CHARS) {
        Some((index, _)) => format!("…{}", text.split_at(index).1),
        None => text.to_owned(),
    }
}

/// One [`RequestDetail::Field`] for each scalar in `value`. `name` prefixes their names and may be empty.
pub fn flatten_fields(name: &str, value: &Value) -> Vec<RequestDetail> {
    let flatten_child = |key: &str, child| match name {
        "" => flatten_fields(key, child),
        _ => flatten_fields(&format!("{name}.{key}"), child),
    };
    let field = |value: String| vec![RequestDetail::Field { name: name.to_owned(), value }];
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => field(text.clone()),
        Value::Object(object) if !object.is_empty() || name.is_empty() => {
            object.iter().flat_map(|(key, child)| flatten_child(key, child)).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            (1..).zip(items).flat_map(|(number, item)| flatten_child(&number.to_string(), item)).collect()
        }
        _ => field(value.to_string()),
    }
}

/// Redacts first, since a truncated secret would no longer be recognized.
fn truncate_redacted(text: &str, max_chars: usize) -> String {
    let text = tetherline_runtime::redact::scrub(text);
    let mut chars = text.chars();
    let mut truncated: String = chars.by_ref().take(max_chars).collect();
    truncated.extend(chars.next().map(|_| '…'));
    truncated
}
