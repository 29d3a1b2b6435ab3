//! Scheduled jobs and timers.

use rusqlite::{Connection, Result};
use tetherline_protocol::Millis;

use crate::chats::ChatRef;
use crate::quarantine::{Table, decode_first_row, decode_rows, filter_rows};
use crate::record::Persist;
use crate::sql::{Json, execute, get_json, query_optional};

pub fn upsert(
    db: &Connection,
    id: &str,
    chat: ChatRef,
    chat_key: &str,
    next: Option<Millis>,
    running: bool,
    job: &impl Persist,
) -> Result<()> {
    let sql = "INSERT INTO jobs (id, place, next, running, job, chat) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
        ON CONFLICT DO UPDATE SET place = ?2, next = ?3, running = ?4, job = ?5, chat = ?6";
    execute(db, sql, (id, chat_key, next, running, Json(job), chat)).map(drop)
}

pub fn remove(db: &Connection, id: &str) -> Result<()> {
    execute(db, "DELETE FROM jobs WHERE id = ?", [id]).map(drop)
}

pub fn get<T: Persist>(db: &Connection, id: &str) -> Result<Option<T>> {
    decode_first_row(db, Table::JOBS, "SELECT job, id FROM jobs WHERE id = ?", [id], |row| get_json(row, 0))
}

/// Lists the jobs of `chat_key`, or all jobs if it is `None`, oldest first.
pub fn list<T: Persist>(db: &Connection, chat_key: Option<&str>, limit: usize) -> Result<Vec<T>> {
    let sql = match chat_key {
        Some(_) => "SELECT job, id FROM jobs WHERE place = ? ORDER BY rowid",
        None => "SELECT job, id FROM jobs WHERE ? IS NULL ORDER BY rowid",
    };
    filter_rows(db, Table::JOBS, sql, [chat_key], limit, |row| get_json(row, 0).map(Some))
}

pub fn get_next_run_time(db: &Connection) -> Result<Option<Millis>> {
    query_optional(db, "SELECT next FROM jobs WHERE next IS NOT NULL ORDER BY next LIMIT 1", [], |row| {
        row.get(0)
    })
}

/// The job that has been due for longest.
pub fn find_next_due<T: Persist>(db: &Connection, now: Millis) -> Result<Option<T>> {
    decode_first_row(
        db,
        Table::JOBS,
        "SELECT job, id FROM jobs WHERE next <= ? ORDER BY next",
        [now],
        |row| get_json(row, 0),
    )
}

pub fn list_running<T: Persist>(db: &Connection) -> Result<Vec<T>> {
    decode_rows(db, Table::JOBS, "SELECT job, id FROM jobs WHERE running", [], |row| get_json(row, 0))
}
