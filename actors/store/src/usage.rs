//! Turn counts and cost, by day, project and user.

use rusqlite::{Connection, Result};
use tetherline_protocol::hub::DayUsage;

use crate::sql::{execute, get_count, query_all, query_optional};

pub fn add_turn(db: &Connection, day: &str, project: &str, user: &str, cost: f64) -> Result<()> {
    let sql = "INSERT INTO usage VALUES (?1, ?2, ?3, 1, ?4) ON CONFLICT DO UPDATE SET turns = turns + 1, cost = cost + ?4";
    execute(db, sql, (day, project, user, cost)).map(drop)
}

/// Returns the cost of `project` on `day`, and the share of it that `user` caused.
pub fn get_daily_cost(db: &Connection, day: &str, project: &str, user: &str) -> Result<(f64, f64)> {
    let sql =
        "SELECT total(cost), total(cost) FILTER (WHERE person = ?) FROM usage WHERE day = ? AND project = ?";
    query_optional(db, sql, (user, day, project), |row| Ok((row.get(0)?, row.get(1)?)))
        .map(Option::unwrap_or_default)
}

/// The last 30 days that had a turn, oldest first.
pub fn list_recent_days(db: &Connection) -> Result<Vec<DayUsage>> {
    let sql = "SELECT * FROM (SELECT day, sum(turns), total(cost) FROM usage GROUP BY day ORDER BY day DESC LIMIT 30)
        ORDER BY day";
    query_all(db, sql, [], |row| {
        Ok(DayUsage { day: row.get(0)?, turns: get_count(row, 1)? as u64, cost: row.get(2)? })
    })
}

/// Records that `agent` completed a turn on `day` and reported neither cost nor tokens.
pub fn record_unmetered_turn(db: &Connection, agent: &str, project: &str, day: &str) -> Result<()> {
    execute(db, "INSERT OR REPLACE INTO unmetered_agents VALUES (?, ?, ?)", (agent, project, day)).map(drop)
}

pub fn has_unmetered_turn(db: &Connection, agent: &str, project: &str, day: &str) -> Result<bool> {
    let sql = "SELECT 1 FROM unmetered_agents WHERE agent = ? AND project = ? AND day = ?";
    Ok(query_optional(db, sql, (agent, project, day), |_| Ok(()))?.is_some())
}
