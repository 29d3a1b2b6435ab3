use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use rusqlite::Connection;
use tempfile::TempPath;

use super::Run;
use crate::context::Context;
use crate::output::format_file_timestamp;

/// Copy the database, also while the daemon runs
#[derive(clap::Args)]
pub struct Args {
    /// The new file, or a folder for it; one that ends in / is made
    #[arg(default_value = ".")]
    to: PathBuf,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let db = tetherline_store::open_unmigrated(&context.resolve_data_dir())?;
        if self.to.as_os_str().as_encoded_bytes().ends_with(b"/") {
            std::fs::create_dir_all(&self.to)
                .with_context(|| format!("cannot make {}", self.to.display()))?;
        }
        let path = if self.to.is_dir() {
            self.to.join(format!("tetherline-{}.db", format_file_timestamp()))
        } else {
            self.to
        };
        let path = std::path::absolute(path)?;
        ensure!(!path.exists(), "{} exists; choose another name", path.display());
        let write =
            || anyhow::Ok(create_snapshot(&db, path.parent().unwrap_or(&path))?.persist_noclobber(&path)?);
        write().with_context(|| format!("cannot write {}", path.display()))?;
        println!("{}", path.display());
        eprintln!("It holds conversations and logins, so keep it private. The config file is not in it.");
        Ok(())
    }
}

/// Writes a consistent, verified copy of `db` to a private temporary file in `directory`.
pub fn create_snapshot(db: &Connection, directory: &Path) -> anyhow::Result<TempPath> {
    let copy = tempfile::NamedTempFile::new_in(directory)?;
    db.execute("VACUUM INTO ?", [copy.path().to_string_lossy()])?;
    check_integrity(&Connection::open(copy.path())?)?;
    copy.as_file().sync_all()?;
    Ok(copy.into_temp_path())
}

pub fn check_integrity(db: &Connection) -> anyhow::Result<()> {
    let check_result: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    ensure!(check_result == "ok", "the database is damaged: {check_result}");
    Ok(())
}
