//! Transcripts, and the search over them.

use rusqlite::{Connection, Result, Row};
use tetherline_protocol::Millis;
use tetherline_protocol::hub::{Author, HistoryEntry, HistoryPage};
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::transcript::{RequestOutcome, ToolCall, ToolStatus, TranscriptItem};

use crate::chats::ChatRef;
use crate::kv;
use crate::sql::{execute, get_id, get_optional_id, query_all, to_sql_integer};

const LAST_INDEXED_ID_KEY: &str = "history indexed up to";
/// The index holds trigrams, so a shorter phrase is found by scanning this many of the latest entries.
pub const SHORT_PHRASE_SCAN_LIMIT: i64 = 20_000;
/// A page ends with the entry that takes its text past this.
const MAX_PAGE_BYTES: usize = 512 << 10;
const MAX_RUNNING_TOOLS_READ: i64 = 100;

/// Prepends the selection of the columns that [`read_row`] expects. The last one is for [`search`].
macro_rules! select_entries {
    ($clauses:literal) => {
        concat!(
            "SELECT history.id, at, kind, text, status, call_id, parent_call_id, tool_name, started_at,
                request_id, file_size, conversation FROM history ",
            $clauses
        )
    };
}

const SELECT_AFTER_SQL: &str = select_entries!("WHERE conversation = ? AND id > ? ORDER BY id");

const TOOL_STATUS_NAMES: &[(ToolStatus, &str)] = &[
    (ToolStatus::Completed, "completed"),
    (ToolStatus::Failed, "failed"),
    (ToolStatus::Stopped, "stopped"),
    (ToolStatus::Unfinished, "unfinished"),
];
const REQUEST_OUTCOME_NAMES: &[(RequestOutcome, &str)] = &[
    (RequestOutcome::Allowed, "allowed"),
    (RequestOutcome::Denied, "denied"),
    (RequestOutcome::Answered, "answered"),
    (RequestOutcome::Withdrawn, "withdrawn"),
    (RequestOutcome::Expired, "expired"),
];

fn find_name<T: PartialEq>(names: &[(T, &'static str)], value: T) -> Option<&'static str> {
    names.iter().find(|(candidate, _)| *candidate == value).map(|(_, name)| *name)
}

fn find_value<T: Copy>(names: &[(T, &str)], name: &str) -> Option<T> {
    names.iter().find(|(_, candidate)| *candidate == name).map(|(value, _)| *value)
}

fn read_row(row: &Row) -> Result<HistoryEntry> {
    let text: String = row.get(3)?;
    let status = row.get_ref(4)?.as_str().unwrap_or_default();
    let item = match row.get_ref(2)?.as_str().unwrap_or_default() {
        "user_message" => TranscriptItem::UserMessage,
        "agent_text" => TranscriptItem::AgentText,
        "reasoning" => TranscriptItem::Reasoning,
        "tool_call" => TranscriptItem::ToolCall {
            tool: ToolCall {
                call_id: row.get(5)?,
                parent_call_id: row.get(6)?,
                status: find_value(TOOL_STATUS_NAMES, status).unwrap_or_default(),
                started_at: row.get(8)?,
                ..ToolCall::parse_text(&text, row.get(7)?)
            },
        },
        "request" => match get_optional_id(row, 9)?.zip(find_value(REQUEST_OUTCOME_NAMES, status)) {
            Some((request_id, outcome)) => TranscriptItem::Request { request_id, outcome },
            None => TranscriptItem::Notice,
        },
        "file" => TranscriptItem::File { size: row.get::<_, Option<i64>>(10)?.map_or(0, i64::unsigned_abs) },
        // An unknown kind is read as a notice, so that the entry's text is still shown.
        _ => TranscriptItem::Notice,
    };
    Ok(HistoryEntry { id: row.get(0)?, at: row.get(1)?, speaker: item.get_speaker(), text, item })
}

/// Returns the entry's id.
pub fn append(
    db: &Connection,
    conversation: &ConversationId,
    at: Millis,
    author: Author,
    text: &str,
) -> Result<i64> {
    append_item(db, conversation, at, &TranscriptItem::from_speaker(author, text), text)
}

/// Returns the entry's id. Only [`finish_tools`] stores the id and the status of a tool call.
pub fn append_item(
    db: &Connection,
    conversation: &ConversationId,
    at: Millis,
    item: &TranscriptItem,
    text: &str,
) -> Result<i64> {
    let (kind, status, request_id, file_size) = match item {
        TranscriptItem::UserMessage => ("user_message", None, None, None),
        TranscriptItem::AgentText => ("agent_text", None, None, None),
        TranscriptItem::Reasoning => ("reasoning", None, None, None),
        TranscriptItem::ToolCall { .. } => ("tool_call", None, None, None),
        TranscriptItem::Request { request_id, outcome } => {
            ("request", find_name(REQUEST_OUTCOME_NAMES, *outcome), Some(request_id.as_str()), None)
        }
        TranscriptItem::File { size } => ("file", None, None, i64::try_from(*size).ok()),
        TranscriptItem::Notice => ("notice", None, None, None),
    };
    let sql = "INSERT INTO history (conversation, at, kind, text, status, request_id, file_size)
        VALUES (?, ?, ?, ?, ?, ?, ?)";
    execute(db, sql, (conversation.as_str(), at, kind, text, status, request_id, file_size))?;
    Ok(db.last_insert_rowid())
}

/// Has no effect if `tool.call_id` is already running.
pub fn start_tool(db: &Connection, conversation: &ConversationId, tool: &ToolCall) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO running_tools (conversation, call_id, parent_call_id, name, summary, started_at)
        VALUES (?, ?, ?, ?, ?, ?)";
    let ToolCall { call_id, parent_call_id, name, summary, started_at, .. } = tool;
    execute(db, sql, (conversation.as_str(), call_id, parent_call_id, name, summary, started_at)).map(drop)
}

/// Converts the running call `call_id` into an entry, or every running call if it is `None`.
pub fn finish_tools(
    db: &Connection,
    conversation: &ConversationId,
    at: Millis,
    call_id: Option<&str>,
    status: ToolStatus,
    result: Option<&str>,
) -> Result<()> {
    let sql = "INSERT INTO history (conversation, at, kind, text, status, call_id, parent_call_id, tool_name, started_at)
        SELECT conversation, ?3, 'tool_call', name || ': ' || summary || coalesce(char(10) || ?5, ''), ?4,
            call_id, parent_call_id, name, started_at
        FROM running_tools WHERE conversation = ?1 AND (?2 IS NULL OR call_id = ?2) ORDER BY started_at";
    if execute(db, sql, (conversation.as_str(), call_id, at, find_name(TOOL_STATUS_NAMES, status), result))?
        > 0
    {
        let sql = "DELETE FROM running_tools WHERE conversation = ?1 AND (?2 IS NULL OR call_id = ?2)";
        execute(db, sql, (conversation.as_str(), call_id))?;
    }
    Ok(())
}

/// The oldest running calls.
pub fn list_running_tools(db: &Connection, conversation: &ConversationId) -> Result<Vec<ToolCall>> {
    let sql = "SELECT call_id, parent_call_id, name, summary, started_at FROM running_tools
        WHERE conversation = ? ORDER BY started_at LIMIT ?";
    query_all(db, sql, (conversation.as_str(), MAX_RUNNING_TOOLS_READ), |row| {
        Ok(ToolCall {
            call_id: row.get(0)?,
            parent_call_id: row.get(1)?,
            name: row.get(2)?,
            summary: row.get(3)?,
            status: ToolStatus::Running,
            result: None,
            started_at: row.get(4)?,
        })
    })
}

/// The latest `limit` tool calls, requests and files that follow the entry `after`, oldest first.
pub fn list_activity(
    db: &Connection,
    conversation: &ConversationId,
    after: i64,
    limit: usize,
) -> Result<Vec<HistoryEntry>> {
    let sql = select_entries!(
        "WHERE conversation = ? AND id > ? AND kind IN ('tool_call', 'request', 'file') ORDER BY id DESC LIMIT ?"
    );
    let mut entries = query_all(db, sql, (conversation.as_str(), after, to_sql_integer(limit)), read_row)?;
    entries.reverse();
    Ok(entries)
}

/// The entries just before `before`, or the latest, oldest first.
pub fn get_page_before(
    db: &Connection,
    conversation: &ConversationId,
    before: Option<i64>,
    limit: usize,
) -> Result<HistoryPage> {
    let sql = select_entries!("WHERE conversation = ? AND id < ? ORDER BY id DESC");
    let mut page = query_page(db, sql, conversation, before.unwrap_or(i64::MAX), limit)?;
    page.entries.reverse();
    Ok(page)
}

pub fn get_page_after(
    db: &Connection,
    conversation: &ConversationId,
    after: i64,
    limit: usize,
) -> Result<HistoryPage> {
    query_page(db, SELECT_AFTER_SQL, conversation, after, limit)
}

pub fn list_all(db: &Connection, conversation: &ConversationId) -> Result<Vec<HistoryEntry>> {
    query_all(db, SELECT_AFTER_SQL, (conversation.as_str(), 0), read_row)
}

fn query_page(
    db: &Connection,
    sql: &str,
    conversation: &ConversationId,
    cursor: i64,
    limit: usize,
) -> Result<HistoryPage> {
    let mut statement = db.prepare_cached(sql)?;
    let mut entries = Vec::new();
    let mut bytes = 0;
    let mut rows = statement.query_map((conversation.as_str(), cursor), read_row)?;
    while entries.len() < limit
        && bytes < MAX_PAGE_BYTES
        && let Some(entry) = rows.next().transpose()?
    {
        bytes += entry.text.len();
        entries.push(entry);
    }
    Ok(HistoryPage {
        entries,
        has_more: rows.next().is_some(),
        running_tools: list_running_tools(db, conversation)?,
    })
}

/// The latest prompts and answers, oldest first.
pub fn list_recent_dialogue(
    db: &Connection,
    conversation: &ConversationId,
    limit: usize,
) -> Result<Vec<HistoryEntry>> {
    let sql = select_entries!(
        "WHERE conversation = ? AND kind IN ('user_message', 'agent_text') ORDER BY id DESC LIMIT ?"
    );
    let mut entries = query_all(db, sql, (conversation.as_str(), to_sql_integer(limit)), read_row)?;
    entries.reverse();
    Ok(entries)
}

pub(crate) fn delete(db: &Connection, conversation: &ConversationId) -> Result<()> {
    let sql = "DELETE FROM history_search WHERE rowid IN (SELECT id FROM history WHERE conversation = ?)";
    execute(db, sql, [conversation.as_str()])?;
    execute(db, "DELETE FROM running_tools WHERE conversation = ?", [conversation.as_str()])?;
    execute(db, "DELETE FROM history WHERE conversation = ?", [conversation.as_str()]).map(drop)
}

/// Adds up to `limit` entries to the search index. Returns `true` if more may remain.
pub fn index_batch(db: &Connection, limit: usize) -> Result<bool> {
    let sql = "SELECT history.id, chat, CASE WHEN kind IN ('user_message', 'agent_text') THEN text END
        FROM history CROSS JOIN conversations ON conversations.id = conversation
        WHERE history.id > ? ORDER BY history.id LIMIT ?";
    let read = |row: &Row| Ok((row.get::<_, i64>(0)?, row.get(1)?, row.get::<_, Option<String>>(2)?));
    let entries = query_all(db, sql, (get_last_indexed_id(db)?, to_sql_integer(limit)), read)?;
    for (id, chat, text) in &entries {
        if let Some(text) = text {
            execute(
                db,
                "INSERT INTO history_search (rowid, chat, text) VALUES (?, ?, ?)",
                (id, encode_chat_trigram(*chat), text),
            )?;
        }
    }
    if let Some((last, ..)) = entries.last() {
        kv::set(db, kv::DAEMON_SCOPE, LAST_INDEXED_ID_KEY, Some(&last.to_string()))?;
    }
    Ok(entries.len() == limit)
}

/// The latest prompts and answers of a chat that hold `phrase`, the newest first.
pub fn search(
    db: &Connection,
    chat: ChatRef,
    phrase: &str,
    limit: usize,
) -> Result<Vec<(ConversationId, HistoryEntry)>> {
    let read_hit = |row: &Row| Ok((get_id(row, 11)?, read_row(row)?));
    if phrase.chars().count() < 3 {
        let sql = select_entries!("WHERE id IN (
                SELECT history.id FROM (SELECT id FROM conversations WHERE chat = ?1 ORDER BY updated DESC) AS latest
                CROSS JOIN history ON conversation = latest.id LIMIT ?4)
            AND kind IN ('user_message', 'agent_text') AND instr(lower(text), lower(?2)) ORDER BY id DESC LIMIT ?3");
        return query_all(db, sql, (chat, phrase, to_sql_integer(limit), SHORT_PHRASE_SCAN_LIMIT), read_hit);
    }
    let unindexed = select_entries!("CROSS JOIN conversations ON conversations.id = conversation
        WHERE history.id > ?4 AND chat = ?1 AND kind IN ('user_message', 'agent_text') AND instr(lower(text), lower(?2))
        ORDER BY history.id DESC LIMIT ?3");
    let mut hits =
        query_all(db, unindexed, (chat, phrase, to_sql_integer(limit), get_last_indexed_id(db)?), read_hit)?;
    let indexed = select_entries!("WHERE id IN (
        SELECT rowid FROM history_search WHERE history_search MATCH ? ORDER BY rowid DESC LIMIT ?) ORDER BY id DESC");
    let quoted = phrase.replace('"', "\"\"").replace('\0', " ");
    let query = format!("chat:\"{}\" AND text:\"{quoted}\"", encode_chat_trigram(chat));
    hits.extend(query_all(db, indexed, (query, to_sql_integer(limit.saturating_sub(hits.len()))), read_hit)?);
    Ok(hits)
}

fn get_last_indexed_id(db: &Connection) -> Result<i64> {
    Ok(kv::get(db, kv::DAEMON_SCOPE, LAST_INDEXED_ID_KEY)?.and_then(|id| id.parse().ok()).unwrap_or(0))
}

/// Spells a chat as three private-use characters, which the index keeps as a single term.
fn encode_chat_trigram(chat: ChatRef) -> String {
    let digit = |shift: u32| char::from_u32(0xE000 + ((chat >> shift) & 0xFFF) as u32);
    [24, 12, 0].into_iter().filter_map(digit).collect()
}
