//! Paired users, and unredeemed pairing codes.

use rusqlite::{Connection, Result};
use tetherline_protocol::Millis;
use tetherline_protocol::hub::{Pairing, Role, WEB};
use tetherline_protocol::ids::UserId;

use crate::kv;
use crate::quarantine::{Table, decode_first_row, decode_rows};
use crate::sql::{Json, execute, get_id, get_json, query_all};

/// The prefix of a key in the web app's key-value scope; the device ID follows it.
const REVOKED_KEY_PREFIX: &str = "revoked ";

pub fn list(db: &Connection) -> Result<Vec<Pairing>> {
    let sql = "SELECT bot, user, nullif(project, ''), name, role, at, concat_ws(' ', bot, user, project)
        FROM pairings ORDER BY at";
    decode_rows(db, Table::PAIRINGS, sql, [], |row| {
        let platform = row.get(0)?;
        let user = get_id(row, 1)?;
        let project = row.get(2)?;
        Ok(Pairing { platform, user, project, name: row.get(3)?, role: get_json(row, 4)?, at: row.get(5)? })
    })
}

pub fn upsert(db: &Connection, pairing: &Pairing) -> Result<()> {
    let Pairing { platform, user, project, name, role, at } = pairing;
    let row = (platform, user.as_str(), project, name, Json(role), at);
    execute(db, "INSERT OR REPLACE INTO pairings VALUES (?, ?, coalesce(?, ''), ?, ?, ?)", row).map(drop)
}

pub fn remove(db: &Connection, pairing: &Pairing) -> Result<()> {
    let row = (&pairing.platform, pairing.user.as_str(), &pairing.project);
    execute(db, "DELETE FROM pairings WHERE bot = ? AND user = ? AND project = coalesce(?, '')", row)
        .map(drop)
}

pub fn add_code(
    db: &Connection,
    digest: &str,
    project: Option<&str>,
    role: Role,
    expires: Millis,
) -> Result<()> {
    execute(db, "INSERT INTO pairing_codes VALUES (?, ?, ?, ?)", (digest, project, Json(&role), expires))
        .map(drop)
}

/// Returns the role and project (`None` for all) that the unexpired code with `digest` grants.
pub fn find_code(db: &Connection, digest: &str, now: Millis) -> Result<Option<(Role, Option<String>)>> {
    let sql = "SELECT role, project, digest FROM pairing_codes WHERE digest = ? AND expires > ?";
    decode_first_row(db, Table::PAIRING_CODES, sql, (digest, now), |row| Ok((get_json(row, 0)?, row.get(1)?)))
}

pub fn delete_code(db: &Connection, digest: &str) -> Result<()> {
    execute(db, "DELETE FROM pairing_codes WHERE digest = ?", [digest]).map(drop)
}

pub fn delete_all_codes(db: &Connection) -> Result<()> {
    execute(db, "DELETE FROM pairing_codes", []).map(drop)
}

pub fn revoke_device(db: &Connection, device: &UserId) -> Result<()> {
    kv::set(db, WEB, &format!("{REVOKED_KEY_PREFIX}{device}"), Some(device.as_str()))
}

pub fn list_revoked_devices(db: &Connection) -> Result<Vec<UserId>> {
    query_all(
        db,
        "SELECT value FROM notes WHERE scope = ? AND key LIKE ? || '%'",
        (WEB, REVOKED_KEY_PREFIX),
        |row| get_id(row, 0),
    )
}
