//! Versions of a directory's agent settings that an owner has confirmed.

use rusqlite::{Connection, Result};
use tetherline_runtime::clock;

use crate::sql::{execute, query_optional};

pub fn insert_key(db: &Connection, key: &str) -> Result<()> {
    execute(db, "INSERT OR REPLACE INTO trusted_settings VALUES (?, ?)", (key, clock::now())).map(drop)
}

pub fn contains_key(db: &Connection, key: &str) -> Result<bool> {
    Ok(query_optional(db, "SELECT 1 FROM trusted_settings WHERE key = ?", [key], |_| Ok(()))?.is_some())
}
