//! A persistent key-value store with scopes (table `notes`).

use rusqlite::{Connection, Result};
use tetherline_protocol::Millis;
use tetherline_protocol::ids::BotId;
use tetherline_runtime::clock;

use crate::sql::{execute, query_optional};

/// The scope of the daemon's own values. A bot's scope is its ID.
pub const DAEMON_SCOPE: &str = "";

pub fn get(db: &Connection, scope: &str, key: &str) -> Result<Option<String>> {
    query_optional(db, "SELECT value FROM notes WHERE scope = ? AND key = ?", (scope, key), |row| row.get(0))
}

pub fn set(db: &Connection, scope: &str, key: &str, value: Option<&str>) -> Result<()> {
    match value {
        Some(value) => execute(
            db,
            "INSERT INTO notes VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
            (scope, key, value),
        ),
        None => execute(db, "DELETE FROM notes WHERE scope = ? AND key = ?", (scope, key)),
    }
    .map(drop)
}

/// Returns the time since which this store has recorded the processed messages of `bot`. The first call sets
/// it to `now`.
pub fn get_or_init_trusted_since(db: &Connection, bot: &BotId, now: Millis) -> Result<Millis> {
    execute(db, "INSERT OR IGNORE INTO dedupe_start_times VALUES (?, ?)", (bot.as_str(), now))?;
    let sql = "SELECT since FROM dedupe_start_times WHERE bot = ?";
    Ok(query_optional(db, sql, [bot.as_str()], |row| row.get(0))?.unwrap_or(now))
}

/// Marks `id` as imported. Returns `false` if it already was, so that a repeated import does not restore
/// deleted items.
pub fn mark_imported(db: &Connection, id: &str) -> Result<bool> {
    Ok(execute(db, "INSERT OR IGNORE INTO imported_ids VALUES (?, ?)", (id, clock::now()))? == 1)
}

/// After an import or a restore: whatever waits at the next start is confirmed with its sender.
pub fn clear_trusted_since(db: &Connection) -> Result<()> {
    execute(db, "DELETE FROM dedupe_start_times", []).map(drop)
}
