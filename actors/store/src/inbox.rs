//! Accepted messages, from deduplication until they are processed.

use rusqlite::{Connection, Result};
use tetherline_protocol::Millis;
use tetherline_protocol::ids::BotId;

use crate::chats::ChatRef;
use crate::quarantine::{Table, decode_rows};
use crate::record::Persist;
use crate::sql::{Json, execute, get_json};

pub type InboxId = i64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InboxStatus {
    /// Its session has not looked at it yet.
    New,
    /// A prompt that waits for its turn.
    Queued,
    /// A slow command that has begun, and must not begin again.
    Running,
    /// It crashed its session twice, and is kept only for the operator.
    DeadLetter,
}

impl InboxStatus {
    fn as_str(self) -> &'static str {
        match self {
            Self::New => "fresh",
            Self::Queued => "queued",
            Self::Running => "running",
            Self::DeadLetter => "parked",
        }
    }
}

/// Records the ID of `event`. Returns `false` if it is a duplicate.
pub fn insert_dedupe_id(db: &Connection, bot: &BotId, event: &str, now: Millis) -> Result<bool> {
    Ok(execute(db, "INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", (bot.as_str(), event, now))? == 1)
}

pub fn has_dedupe_id(db: &Connection, bot: &BotId, event: &str) -> Result<bool> {
    db.prepare_cached("SELECT 1 FROM seen WHERE bot = ? AND event = ?")?.exists((bot.as_str(), event))
}

/// Inserts `item`. IDs increase and are never reused.
pub fn insert(db: &Connection, chat: ChatRef, status: InboxStatus, item: &impl Persist) -> Result<InboxId> {
    let row = (chat, status.as_str(), Json(item));
    execute(db, "INSERT INTO inbox (chat, stage, item) VALUES (?, ?, ?)", row).map(|_| db.last_insert_rowid())
}

pub fn update(db: &Connection, id: InboxId, status: InboxStatus, item: &impl Persist) -> Result<()> {
    execute(db, "UPDATE inbox SET stage = ?, item = ? WHERE id = ?", (status.as_str(), Json(item), id))
        .map(drop)
}

pub fn remove(db: &Connection, id: InboxId) -> Result<()> {
    execute(db, "DELETE FROM inbox WHERE id = ?", [id]).map(drop)
}

pub fn list_by_status<T: Persist>(
    db: &Connection,
    chat: ChatRef,
    status: InboxStatus,
) -> Result<Vec<(InboxId, T)>> {
    let sql = "SELECT item, id FROM inbox WHERE chat = ? AND stage = ? ORDER BY id";
    decode_rows(db, Table::INBOX, sql, (chat, status.as_str()), |row| Ok((row.get(1)?, get_json(row, 0)?)))
}
