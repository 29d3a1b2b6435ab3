//! Schema migrations, and the copy of the database that is made before them.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use crate::{DATABASE_FILE, Store};

/// Entry `n` migrates format `n` to format `n + 1`. A released entry never changes.
const MIGRATIONS: &[&str] =
    &[include_str!("migrations/001_initial.sql"), include_str!("migrations/002_typed_columns.sql")];

pub const CURRENT_FORMAT: usize = MIGRATIONS.len();
const COPY_RETENTION: Duration = Duration::from_hours(30 * 24);

/// The path of the copy that is made before a database of `format` is migrated.
pub fn get_pre_migration_path(data_dir: &Path, format: usize) -> PathBuf {
    data_dir.join(format!("before-upgrade-format-{format}.db"))
}

/// Returns 0 for an empty database. Fails for a format newer than [`CURRENT_FORMAT`].
pub fn get_format(db: &Connection) -> anyhow::Result<usize> {
    let format = usize::try_from(db.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0))?)?;
    if format > CURRENT_FORMAT {
        bail!(
            "it was written by a newer tetherline (format {format}; this version reads up to format \
             {CURRENT_FORMAT}): update, or restore a backup"
        );
    }
    Ok(format)
}

/// Applies all pending migrations in one transaction.
pub fn migrate_schema(db: &mut Connection) -> anyhow::Result<()> {
    let format = get_format(db)?;
    if format == CURRENT_FORMAT {
        return Ok(());
    }
    let mut apply_migrations = || {
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        MIGRATIONS.iter().skip(format).try_for_each(|sql| transaction.execute_batch(sql))?;
        transaction.pragma_update(None, "user_version", crate::sql::to_sql_integer(CURRENT_FORMAT))?;
        transaction.commit()
    };
    apply_migrations().with_context(|| {
        format!(
            "the migration from format {format} to format {CURRENT_FORMAT} failed, and nothing was changed"
        )
    })
}

pub(crate) fn migrate_with_copy(db: &mut Connection, data_dir: &Path) -> anyhow::Result<()> {
    delete_expired_copies(data_dir);
    let format = get_format(db)?;
    if (1..CURRENT_FORMAT).contains(&format) {
        let path = get_pre_migration_path(data_dir, format);
        let partial_path = path.with_extension("partial");
        let write_copy = || {
            let copy =
                File::options().create(true).write(true).truncate(true).mode(0o600).open(&partial_path)?;
            db.execute("VACUUM INTO ?", [partial_path.to_string_lossy()])?;
            copy.sync_all()?;
            fs::rename(&partial_path, &path)?;
            anyhow::Ok(File::open(data_dir)?.sync_all()?)
        };
        write_copy().inspect_err(|_| drop(fs::remove_file(&partial_path))).with_context(|| {
            format!("cannot copy it to {} before its migration, so nothing was changed", path.display())
        })?;
    }
    migrate_schema(db)
}

fn delete_expired_copies(data_dir: &Path) {
    for path in (1..CURRENT_FORMAT).map(|format| get_pre_migration_path(data_dir, format)) {
        let modified = fs::metadata(&path).and_then(|metadata| metadata.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > COPY_RETENTION)) {
            let _ = fs::remove_file(path);
        }
    }
}

/// Replaces the contents of `destination` with those of `source`, in one transaction.
pub(crate) fn copy_database(source: &Connection, destination: &mut Connection) -> anyhow::Result<()> {
    ensure!(Backup::new(source, destination)?.step(-1)? == StepResult::Done, "the database is locked");
    Ok(())
}

/// Reverts the migration that opened a store, unless [`Self::commit`] is called. If the daemon fails to
/// start after an update, the previous release therefore finds a format that it can open.
#[must_use = "dropping the guard reverts the migration"]
pub struct MigrationGuard {
    /// The store, which holds the data directory's lock, and the format to revert to.
    migration: Option<(Store, usize)>,
    data_dir: PathBuf,
}

impl MigrationGuard {
    pub fn new(store: &Store, data_dir: &Path) -> Self {
        let format = Some(store.get_initial_format()).filter(|format| (1..CURRENT_FORMAT).contains(format));
        Self { migration: format.map(|format| (store.clone(), format)), data_dir: data_dir.to_owned() }
    }

    pub fn commit(mut self) {
        self.migration = None;
    }
}

impl Drop for MigrationGuard {
    fn drop(&mut self) {
        let Some((_store, format)) = self.migration.take() else { return };
        let path = get_pre_migration_path(&self.data_dir, format);
        let revert = || {
            let copy = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            copy_database(&copy, &mut Connection::open(self.data_dir.join(DATABASE_FILE))?)
        };
        if let Err(error) = revert() {
            eprintln!("cannot revert the database to format {format} from {}: {error:#}", path.display());
        }
    }
}
