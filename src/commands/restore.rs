use std::path::{Path, PathBuf};

use anyhow::Context as _;
use rusqlite::{Connection, OpenFlags};
use tetherline_hub::{delete_overdue_timers, scheduler};
use tetherline_protocol::hub::{Pairing, WEB};
use tetherline_runtime::clock;
use tetherline_store::{DATABASE_FILE, audit, kv, pairings};

use super::Run;
use super::backup::create_snapshot;
use crate::context::Context;
use crate::output::format_file_timestamp;

/// The database and its write-ahead files.
pub const DATABASE_SUFFIXES: [&str; 3] = ["", "-wal", "-shm"];

/// The file name prefix of the database that a restore replaced.
pub const REPLACED_PREFIX: &str = "before-restore-";

/// Put a backup in place of the database; the daemon must be stopped
#[derive(clap::Args)]
pub struct Args {
    /// A file that `tetherline backup` wrote
    backup: PathBuf,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        restore_backup(&context.load_valid_config()?.data_dir, &self.backup)
    }
}

/// Replaces the database in `data_dir` with `backup_path`, which may have any released format.
pub fn restore_backup(data_dir: &Path, backup_path: &Path) -> anyhow::Result<()> {
    let _lock = tetherline_store::lock_data_directory(data_dir)?;
    let staging = tempfile::tempdir_in(data_dir)?;
    let staged = staging.path().join(DATABASE_FILE);
    let prepare = || {
        let backup = Connection::open_with_flags(backup_path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        create_snapshot(&backup, staging.path())?.persist(&staged)?;
        // It refuses the database of a newer version.
        tetherline_store::open_unmigrated(staging.path())?;
        let mut db = Connection::open(&staged)?;
        tetherline_store::migrate_schema(&mut db)?;
        pairings::delete_all_codes(&db)?;
        // The database that is replaced may be gone or damaged.
        let present = tetherline_store::open_read_only(data_dir).ok();
        let is_checked = present.is_some_and(|present| apply_revocations(&db, &present).is_ok());
        anyhow::Ok((discard_pending_work(&db)?, is_checked))
    };
    let (dropped, is_checked) = prepare().with_context(|| {
        format!("{} is not a usable backup, so nothing was changed", backup_path.display())
    })?;
    let stamp = format_file_timestamp();
    let name = |tries| format!("{REPLACED_PREFIX}{stamp}{}.db", "-again".repeat(tries));
    let kept = (0..).map(name).find(|name| !data_dir.join(name).exists()).unwrap_or_default();
    for suffix in DATABASE_SUFFIXES {
        let old = data_dir.join(format!("{DATABASE_FILE}{suffix}"));
        if old.exists() {
            std::fs::rename(old, data_dir.join(format!("{kept}{suffix}")))?;
        }
    }
    std::fs::rename(staged, data_dir.join(DATABASE_FILE))?;
    println!("The backup is restored. `tetherline start` serves it.");
    if dropped > 0 {
        println!(
            "{dropped} messages or timers were waiting when it was made. They may have run since, so they are dropped."
        );
    }
    if !is_checked {
        println!(
            "It lets in whoever was paired then: check `tetherline pair --list` and `tetherline devices`."
        );
    }
    if data_dir.join(&kept).exists() {
        println!("The database that it replaced is {}.", data_dir.join(kept).display());
    }
    Ok(())
}

/// Deletes the work that was pending at backup time, since it has probably run. Returns the row count.
fn discard_pending_work(db: &Connection) -> rusqlite::Result<usize> {
    kv::clear_trusted_since(db)?;
    let now = clock::now();
    let dropped = db.execute("DELETE FROM inbox", [])?
        + db.execute("DELETE FROM outbox", [])?
        + delete_overdue_timers(db, now)?;
    scheduler::skip_missed_runs(db, now).map(|()| dropped)
}

/// Applies later revocations to `backup`, so that it does not restore a removed user's or device's access.
fn apply_revocations(backup: &Connection, current_db: &Connection) -> rusqlite::Result<()> {
    let records = audit::list_recent(current_db, Some("pairing"), usize::MAX)?;
    let paired = pairings::list(current_db)?;
    for old in pairings::list(backup)? {
        let unpair_prefix = format!("unpaired {} on {} ", old.user, old.platform);
        let is_revocation = |record: &audit::AuditRecord| {
            record.at >= old.at && record.project == old.project && record.detail.starts_with(&unpair_prefix)
        };
        if records.iter().any(is_revocation) {
            pairings::remove(backup, &old)?;
            let is_same_pairing = |pairing: &&Pairing| {
                (&pairing.user, &pairing.platform, &pairing.project)
                    == (&old.user, &old.platform, &old.project)
            };
            paired
                .iter()
                .filter(is_same_pairing)
                .try_for_each(|pairing| pairings::upsert(backup, pairing))?;
        }
    }
    if pairings::list_revoked_devices(current_db)?.is_empty() {
        return Ok(());
    }
    let mut device_query = current_db.prepare("SELECT key, value FROM notes WHERE scope = ?")?;
    for entry in
        device_query.query_map([WEB], |row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?)))?
    {
        let (key, value) = entry?;
        kv::set(backup, WEB, &key, Some(&value))?;
    }
    Ok(())
}
