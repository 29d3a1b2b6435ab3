//! Rows that do not decode. A query moves such a row to the `quarantine` table and continues with
//! the next one. On a read-only connection it only skips the row.

use std::cell::Cell;

use rusqlite::{Connection, MAIN_DB, Params, Result, Row};
use tetherline_protocol::Millis;
use tetherline_protocol::hub::QuarantinedRow;
use tetherline_runtime::{clock, redact};

use crate::chats::ChatRef;
use crate::record::Persist;
use crate::sql::{execute, query_all};

const MAX_REASON_CHARS: usize = 200;
const MAX_LISTED_ROWS: i64 = 100;

thread_local! {
    /// Set when a query on this thread quarantines a row. The store actor clears it.
    static HAS_NEW_ROWS: Cell<bool> = const { Cell::new(false) };
}

/// A table whose rows can be quarantined.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    pub name: &'static str,
    /// An SQL expression that identifies a row. Queries select it as their last column.
    pub key_expression: &'static str,
    /// An SQL expression for the `chats.id` that a row belongs to.
    chat_expression: &'static str,
}

impl Table {
    pub const CHATS: Self = Self::new("chats", "id", "id");
    pub const CONVERSATIONS: Self = Self::new("conversations", "id", "chat");
    pub const INBOX: Self = Self::new("inbox", "id", "chat");
    pub const INTERACTIONS: Self = Self::new("asks", "id", "chat");
    pub const INTERACTION_MESSAGES: Self = Self::new("cards", "concat_ws(' ', ask, bot, lane)", "NULL");
    pub const JOBS: Self = Self::new("jobs", "id", "chat");
    pub const OUTBOX: Self = Self::new(
        "outbox",
        "id",
        "(SELECT min(id) FROM chats WHERE chats.bot = outbox.bot AND chats.chat_id = outbox.chat_id)",
    );
    pub const PAIRINGS: Self = Self::new("pairings", "concat_ws(' ', bot, user, project)", "NULL");
    pub const PAIRING_CODES: Self = Self::new("pairing_codes", "digest", "NULL");
    pub const PROGRESS: Self = Self::new("progress", "concat_ws(' ', bot, chat_id, message)", "NULL");

    const fn new(name: &'static str, key_expression: &'static str, chat_expression: &'static str) -> Self {
        Self { name, key_expression, chat_expression }
    }
}

/// A quarantined row about which no chat has been notified.
pub struct PendingNotice {
    pub id: i64,
    pub table: String,
    pub row_key: String,
    pub chat: Option<ChatRef>,
}

/// Returns up to `limit` values for which `decode` returns `Some`, and quarantines each row for which
/// it fails. The last column of `sql` is the table's key expression. `sql` needs no `LIMIT`.
pub fn filter_rows<T>(
    db: &Connection,
    table: Table,
    sql: &str,
    params: impl Params,
    limit: usize,
    mut decode: impl FnMut(&Row) -> Result<Option<T>>,
) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let mut failures = Vec::new();
    {
        let mut statement = db.prepare_cached(sql)?;
        let key_index = statement.column_count().saturating_sub(1);
        let mut rows = statement.query(params)?;
        while values.len() < limit
            && let Some(row) = rows.next()?
        {
            match decode(row) {
                Ok(value) => values.extend(value),
                Err(error) => failures.push((get_row_key(row, key_index)?, error.to_string())),
            }
        }
    }
    failures.iter().try_for_each(|(row_key, reason)| move_row(db, table, row_key, reason))?;
    Ok(values)
}

/// [`filter_rows`] with no filter and no limit.
pub fn decode_rows<T>(
    db: &Connection,
    table: Table,
    sql: &str,
    params: impl Params,
    mut decode: impl FnMut(&Row) -> Result<T>,
) -> Result<Vec<T>> {
    filter_rows(db, table, sql, params, usize::MAX, |row| decode(row).map(Some))
}

/// The first row that decodes.
pub fn decode_first_row<T>(
    db: &Connection,
    table: Table,
    sql: &str,
    params: impl Params,
    mut decode: impl FnMut(&Row) -> Result<T>,
) -> Result<Option<T>> {
    Ok(filter_rows(db, table, sql, params, 1, |row| decode(row).map(Some))?.pop())
}

fn get_row_key(row: &Row, index: usize) -> Result<String> {
    row.get::<_, i64>(index).map(|id| id.to_string()).or_else(|_| row.get(index))
}

/// Copies the row to `quarantine` and deletes it from `table`.
pub fn move_row(db: &Connection, table: Table, row_key: &str, reason: &str) -> Result<()> {
    let delete = format!("DELETE FROM {} WHERE {} = ?", table.name, table.key_expression);
    copy_row(db, table, row_key, reason, || db.execute(&delete, [row_key]).map(drop))
}

/// Copies the row to `quarantine` and, in the same transaction, calls `repair`, which must delete the
/// row or make it decodable.
pub fn copy_row(
    db: &Connection,
    table: Table,
    row_key: &str,
    reason: &str,
    repair: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if db.is_readonly(MAIN_DB)? {
        return Ok(());
    }
    let Table { name, key_expression, chat_expression } = table;
    let columns: Vec<String> =
        query_all(db, "SELECT name FROM pragma_table_info(?)", [name], |row| row.get(0))?;
    let members: Vec<_> = columns
        .iter()
        .map(|column| format!("'{column}', iif(typeof({column}) = 'blob', hex({column}), {column})"))
        .collect();
    let insert = format!(
        "INSERT INTO quarantine (at, source_table, row_key, chat, reason, content)
        SELECT ?1, '{name}', ?2, CAST({chat_expression} AS INTEGER), ?3, json_object({})
        FROM {name} WHERE {key_expression} = ?2",
        members.join(", ")
    );
    let reason = format_reason(reason);
    db.execute_batch("SAVEPOINT quarantine")?;
    let result = db.execute(&insert, (clock::now(), row_key, &reason)).and_then(|_| repair());
    let end =
        if result.is_ok() { "RELEASE quarantine" } else { "ROLLBACK TO quarantine; RELEASE quarantine" };
    result.and(db.execute_batch(end))?;
    HAS_NEW_ROWS.set(true);
    Ok(())
}

pub(crate) fn take_has_new_rows() -> bool {
    HAS_NEW_ROWS.take()
}

/// The most recently quarantined rows, newest first.
pub fn list_rows(db: &Connection) -> Result<Vec<QuarantinedRow>> {
    let sql = "SELECT source_table, row_key, reason, at FROM quarantine ORDER BY id DESC LIMIT ?";
    query_all(db, sql, [MAX_LISTED_ROWS], |row| {
        let at: Millis = row.get(3)?;
        Ok(QuarantinedRow { table: row.get(0)?, key: row.get(1)?, reason: row.get(2)?, at })
    })
}

/// The rows of `table` that match the SQL `condition` and whose `column` does not decode as `T`.
pub fn find_undecodable<T: Persist>(
    db: &Connection,
    table: Table,
    column: &str,
    condition: &str,
) -> Result<Vec<QuarantinedRow>> {
    let sql = format!("SELECT {column}, {} FROM {} WHERE {condition}", table.key_expression, table.name);
    let check_row = |row: &Row| {
        let Err(error) = crate::sql::get_json::<T>(row, 0) else { return Ok(None) };
        let table = table.name.to_owned();
        let reason = format_reason(&error.to_string());
        Ok(Some(QuarantinedRow { table, key: get_row_key(row, 1)?, reason, at: clock::now() }))
    };
    db.prepare(&sql)?.query_map([], check_row)?.filter_map(Result::transpose).collect()
}

fn format_reason(reason: &str) -> String {
    redact::scrub(reason).chars().take(MAX_REASON_CHARS).collect()
}

pub fn list_pending_notices(db: &Connection) -> Result<Vec<PendingNotice>> {
    query_all(
        db,
        "SELECT id, source_table, row_key, chat FROM quarantine WHERE NOT notified ORDER BY id",
        [],
        |row| {
            Ok(PendingNotice { id: row.get(0)?, table: row.get(1)?, row_key: row.get(2)?, chat: row.get(3)? })
        },
    )
}

pub fn mark_notified(db: &Connection, id: i64) -> Result<()> {
    execute(db, "UPDATE quarantine SET notified = 1 WHERE id = ?", [id]).map(drop)
}
