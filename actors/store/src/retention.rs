//! Deletes old rows, so that the database does not grow without bound.

use rusqlite::{Connection, Result};
use tetherline_protocol::{DAY, Millis};

use crate::sql::{execute, query_optional};

/// Longer than any platform keeps a message for another delivery.
const DEDUPE_RETENTION: Millis = 14 * DAY;
const FAILED_SEND_RETENTION: Millis = 14 * DAY;
const CLOSED_INTERACTION_RETENTION: Millis = 7 * DAY;
const AUDIT_RETENTION: Millis = 400 * DAY;
const MARKER_RETENTION: Millis = 400 * DAY;
const QUARANTINE_RETENTION: Millis = 30 * DAY;
const MAX_DEAD_LETTERS: i64 = 100;
const HISTORY_BATCH_SIZE: i64 = 500;

/// Deletes the records whose retention period has expired at `now`.
pub fn prune_expired(db: &Connection, now: Millis) -> Result<()> {
    let steps = [
        ("DELETE FROM seen WHERE at < ?", now - DEDUPE_RETENTION),
        ("DELETE FROM sent WHERE at < ?", now - DEDUPE_RETENTION),
        ("DELETE FROM outbox WHERE failed AND created < ?", now - FAILED_SEND_RETENTION),
        ("DELETE FROM asks WHERE closed IS NOT NULL AND expires < ?", now - CLOSED_INTERACTION_RETENTION),
        ("DELETE FROM pairing_codes WHERE expires < ?", now),
        ("DELETE FROM quarantine WHERE at < ?", now - QUARANTINE_RETENTION),
        ("DELETE FROM imported_ids WHERE at < ?", now - MARKER_RETENTION),
        ("DELETE FROM deleted_agent_sessions WHERE at < ?", now - MARKER_RETENTION),
        ("DELETE FROM thread_candidates WHERE at < ?", now - MARKER_RETENTION),
        (
            "DELETE FROM dedupe_start_times WHERE since < ? AND bot NOT IN (SELECT bot FROM chats)",
            now - MARKER_RETENTION,
        ),
        ("DELETE FROM trusted_settings WHERE at < ?", now - MARKER_RETENTION),
        ("DELETE FROM unmetered_agents WHERE day < date(? / 1000, 'unixepoch')", now - DEDUPE_RETENTION),
        ("DELETE FROM audit WHERE at < ?", now - AUDIT_RETENTION),
        ("DELETE FROM usage WHERE day < date(? / 1000, 'unixepoch')", now - AUDIT_RETENTION),
        (
            "DELETE FROM inbox WHERE id IN
                (SELECT id FROM inbox WHERE stage = 'parked' ORDER BY id DESC LIMIT -1 OFFSET ?)",
            MAX_DEAD_LETTERS,
        ),
    ];
    steps.into_iter().try_for_each(|(sql, limit)| db.execute(sql, [limit]).map(drop))
}

/// Drops the sessions that were last used before `before`, but for those that hold a directory.
pub fn prune_conversations(db: &Connection, before: Millis) -> Result<()> {
    let sql = "DELETE FROM conversations WHERE updated < ? AND NOT active AND work_dir IS NULL
        AND id NOT IN (SELECT current FROM chats WHERE current IS NOT NULL)
        AND NOT EXISTS (SELECT 1 FROM history WHERE conversation = conversations.id)";
    execute(db, sql, [before]).map(drop)
}

/// Deletes the entries older than `before` from one batch of history, which starts after entry `after`.
/// Returns the start of the next batch, so that no commit blocks the store for long.
pub fn prune_history(db: &Connection, before: Millis, after: i64) -> Result<Option<i64>> {
    let sql = "SELECT max(id), min(at) FROM (SELECT id, at FROM history WHERE id > ? ORDER BY id LIMIT ?)";
    let batch = query_optional(db, sql, (after, HISTORY_BATCH_SIZE), |row| {
        Ok((row.get(0)?, row.get::<_, Option<Millis>>(1)?))
    })?;
    let Some((Some(last), Some(oldest))) = batch else { return Ok(None) };
    if oldest < before {
        let sql = "DELETE FROM history_search WHERE rowid IN
            (SELECT id FROM history WHERE id > ? AND id <= ? AND at < ?)";
        execute(db, sql, (after, last, before))?;
        execute(db, "DELETE FROM history WHERE id > ? AND id <= ? AND at < ?", (after, last, before))?;
    }
    Ok(Some(last))
}
