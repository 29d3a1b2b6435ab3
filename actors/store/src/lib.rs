//! The SQLite store: its schema, the actor that is its only writer, and a module of queries for
//! each table. Queries take a connection, so that a caller can put several in one commit.

// Lets `record!` name this crate from inside it.
extern crate self as tetherline_store;

mod actor;
pub mod audit;
pub mod chats;
pub mod conversations;
mod database;
pub mod history;
pub mod inbox;
pub mod interactions;
pub mod jobs;
pub mod kv;
mod migration;
pub mod outbox;
pub mod pairings;
pub mod quarantine;
pub mod record;
pub mod retention;
pub mod sql;
pub mod trusted_settings;
pub mod usage;

pub use rusqlite::{Connection, Error, Result};

pub use crate::actor::{Durability, Store, StoreError};
pub use crate::database::{DATABASE_FILE, LOCK_FILE, lock_data_directory, open_read_only, open_unmigrated};
pub use crate::migration::{
    CURRENT_FORMAT, MigrationGuard, get_format, get_pre_migration_path, migrate_schema,
};
