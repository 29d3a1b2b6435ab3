//! The audit log: who allowed, paired, changed or sent what. It is kept apart from transcripts.

use rusqlite::{Connection, Result};
use serde::Serialize;
use tetherline_protocol::Millis;

use crate::sql::{execute, query_all, to_sql_integer};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AuditRecord {
    pub at: Millis,
    pub project: Option<String>,
    pub actor: String,
    /// One word: `approval`, `pairing`, `mode`, `provider`, `command` or `attachment`.
    pub action: String,
    pub detail: String,
}

pub fn insert(db: &Connection, record: &AuditRecord) -> Result<()> {
    let row = (record.at, &record.project, &record.actor, &record.action, &record.detail);
    execute(db, "INSERT INTO audit (at, project, actor, action, detail) VALUES (?, ?, ?, ?, ?)", row)
        .map(drop)
}

/// The latest records, of one action or of all, oldest first.
pub fn list_recent(db: &Connection, action: Option<&str>, limit: usize) -> Result<Vec<AuditRecord>> {
    let sql = "SELECT * FROM (SELECT at, project, actor, action, detail, id FROM audit
        WHERE ?1 IS NULL OR action = ?1 ORDER BY id DESC LIMIT ?2) ORDER BY id";
    query_all(db, sql, (action, to_sql_integer(limit)), |row| {
        let at = row.get(0)?;
        let project = row.get(1)?;
        let actor = row.get(2)?;
        Ok(AuditRecord { at, project, actor, action: row.get(3)?, detail: row.get(4)? })
    })
}
