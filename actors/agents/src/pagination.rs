//! Cursor pagination, as used by Codex's `thread/list` and ACP's `session/list`.

use serde_json::Value;
use tetherline_protocol::agent::Failure;

use crate::rpc::JsonFields;

const MAX_PAGE_COUNT: usize = 50;

/// Follows `nextCursor` until `limit` entries of the array `key` satisfy `is_included`. The result includes
/// the whole last page, so it can exceed `limit`.
pub async fn collect_pages(
    mut fetch_page: impl AsyncFnMut(Value) -> Result<Value, Failure>,
    mut params: Value,
    key: &str,
    limit: usize,
    is_included: impl Fn(&Value) -> bool,
) -> Result<Vec<Value>, Failure> {
    let mut entries = Vec::new();
    for _ in 0..MAX_PAGE_COUNT {
        let page = fetch_page(params.clone()).await?;
        entries.extend(page.array_field(key).iter().filter(|entry| is_included(entry)).cloned());
        if entries.len() >= limit || !page["nextCursor"].is_string() || page["nextCursor"] == params["cursor"]
        {
            break;
        }
        params["cursor"] = page["nextCursor"].clone();
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use serde_json::json;

    use super::*;

    #[test]
    fn cursor_is_followed_past_a_page_of_excluded_entries() {
        let fetch_page = async |params: Value| {
            Ok(match params["cursor"].as_str() {
                None => json!({"data": ["excluded"], "nextCursor": "2"}),
                Some("2") => json!({"data": ["included"], "nextCursor": null}),
                Some(cursor) => panic!("unexpected cursor {cursor}"),
            })
        };
        let entries = collect_pages(fetch_page, json!({}), "data", 5, |entry| entry != "excluded");
        assert_eq!(entries.now_or_never(), Some(Ok(vec![json!("included")])));
    }
}
