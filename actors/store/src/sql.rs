//! Cached statements and column conversions, shared by the query modules.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Result, Row, ToSql};

use crate::record::{Persist, decode_json, encode_json};

/// Returns how many rows changed.
pub fn execute(db: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    db.prepare_cached(sql)?.execute(params)
}

pub fn query_optional<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read_row: impl FnOnce(&Row) -> Result<T>,
) -> Result<Option<T>> {
    db.prepare_cached(sql)?.query_row(params, read_row).optional()
}

pub fn query_all<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read_row: impl FnMut(&Row) -> Result<T>,
) -> Result<Vec<T>> {
    db.prepare_cached(sql)?.query_map(params, read_row)?.collect()
}

/// A value that is stored as the JSON of its record type.
pub struct Json<T>(pub T);

impl<T: Persist> ToSql for Json<&T> {
    fn to_sql(&self, column: Assign) -> Result<()> {
        encode_json(self.0)?.into_sql(column)
    }
}

impl<T: Persist> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        decode_json(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

pub fn get_json<T: Persist>(row: &Row, column: usize) -> Result<T> {
    row.get(column).map(|Json(value)| value)
}

pub fn get_optional_json<T: Persist>(row: &Row, column: usize) -> Result<Option<T>> {
    Ok(row.get::<_, Option<Json<T>>>(column)?.map(|Json(value)| value))
}

pub fn get_id<T: From<String>>(row: &Row, column: usize) -> Result<T> {
    row.get::<_, String>(column).map(T::from)
}

pub fn get_optional_id<T: From<String>>(row: &Row, column: usize) -> Result<Option<T>> {
    Ok(row.get::<_, Option<String>>(column)?.map(T::from))
}

pub fn get_count(row: &Row, column: usize) -> Result<usize> {
    Ok(usize::try_from(row.get::<_, i64>(column)?).unwrap_or(0))
}

/// A count as a parameter.
pub fn to_sql_integer(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}
