//! Opening the database: the data directory, its lock and the migrations.

use std::fs::{self, File, Permissions, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use rusqlite::{Connection, OpenFlags};

use crate::migration;

pub const DATABASE_FILE: &str = "tetherline.db";
pub const LOCK_FILE: &str = "daemon.lock";

const EMPTY_DATABASE_ERROR: &str = "the file is empty: it was truncated, or copied without its -wal file. \
    `tetherline restore BACKUP` restores a backup, and `tetherline reset` starts with no data";

/// Restricts `data_dir` to its owner and locks it. The lock is released when the file is closed or the
/// process exits.
pub fn lock_data_directory(data_dir: &Path) -> anyhow::Result<File> {
    let open_lock_file = || {
        fs::create_dir_all(data_dir)?;
        fs::set_permissions(data_dir, Permissions::from_mode(0o700))?;
        File::options().create(true).append(true).open(data_dir.join(LOCK_FILE))
    };
    let file = open_lock_file()
        .with_context(|| format!("cannot use {} as the data directory", data_dir.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => bail!(
            "another tetherline is using {}: stop it with `tetherline stop`, or set another `data_dir`",
            data_dir.display()
        ),
        Err(TryLockError::Error(error)) => Err(error).context("cannot lock the data directory"),
    }
}

/// Returns the database, its write-ahead log, which exists for as long as the connection, and the
/// format that the database had before it was migrated (0 if it is new).
pub(crate) fn open(data_dir: &Path) -> anyhow::Result<(Connection, File, usize)> {
    let path = data_dir.join(DATABASE_FILE);
    let is_new = !path.try_exists()?;
    let open = || -> anyhow::Result<_> {
        if !is_new {
            check_not_empty(&path)?;
        }
        let mut db = Connection::open(&path)?;
        let format = if is_new { 0 } else { check_format(&db)? };
        // A turn changes a little of many pages, so they are small.
        // The OS caches pages too, so a small cache here costs little and keeps memory flat.
        db.execute_batch(
            "PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
             PRAGMA cache_size = -512; PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 8388608;
             PRAGMA checkpoint_fullfsync = ON;",
        )?;
        db.set_prepared_statement_cache_capacity(64);
        migration::migrate_with_copy(&mut db, data_dir)?;
        // SQLite puts the log beside the file that a link leads to.
        let log =
            File::options().append(true).open(format!("{}-wal", db.path().context("it has no path")?))?;
        Ok((db, log, format))
    };
    let result = open();
    // A partly created database would be reported as truncated at the next start.
    if is_new && result.is_err() && !path.is_symlink() {
        let _ = fs::remove_file(&path);
    }
    result.with_context(|| format!("cannot open {}", path.display()))
}

/// SQLite treats a file of zero bytes as a new database, and deletes its write-ahead log.
fn check_not_empty(path: &Path) -> anyhow::Result<()> {
    ensure!(fs::metadata(path)?.len() > 0, EMPTY_DATABASE_ERROR);
    Ok(())
}

fn check_format(db: &Connection) -> anyhow::Result<usize> {
    let format = migration::get_format(db)?;
    ensure!(format > 0, EMPTY_DATABASE_ERROR);
    Ok(format)
}

/// A view for commands that only read. It works beside a running daemon. A database of an older
/// format is left unchanged, and a migrated temporary copy is returned.
pub fn open_read_only(data_dir: &Path) -> anyhow::Result<Connection> {
    let db = open_unmigrated(data_dir)?;
    if migration::get_format(&db)? == migration::CURRENT_FORMAT {
        return Ok(db);
    }
    let mut copy = Connection::open("")?;
    migration::copy_database(&db, &mut copy)?;
    migration::migrate_schema(&mut copy)?;
    Ok(copy)
}

/// A read-only connection to the database in its stored format, which may be an older one.
pub fn open_unmigrated(data_dir: &Path) -> anyhow::Result<Connection> {
    let path = data_dir.join(DATABASE_FILE);
    if matches!(path.try_exists(), Ok(false)) {
        bail!(
            "nothing is stored in {} yet; `tetherline start` or `tetherline ask` makes the database",
            data_dir.display()
        );
    }
    let open = || {
        check_not_empty(&path)?;
        let db = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        check_format(&db).map(|_| db)
    };
    open().with_context(|| format!("cannot read {}", path.display()))
}
