use std::fs;
use std::path::Path;

use anyhow::{Context as _, ensure};
use tetherline_store::{CURRENT_FORMAT, DATABASE_FILE, get_pre_migration_path};

use super::Run;
use super::restore::{DATABASE_SUFFIXES, REPLACED_PREFIX};
use crate::context::Context;
use crate::output::{confirm, format_table, is_interactive};

/// Only what is named here is deleted, since the data directory may also hold users' files.
const STATE_DIRECTORIES: &[(&str, &str)] = &[
    ("files", "received files"),
    ("outbox", "files that wait to be sent"),
    ("runs", "the output of agents"),
    ("wechat", "WeChat logins"),
    ("web", "files of the web app"),
    ("links", "files offered by link"),
];

/// Forget pairings, logins, sessions and schedules; the config and projects' files stay
#[derive(clap::Args)]
pub struct Args {
    /// Only list what would be deleted
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let config = context.load_valid_config()?;
        let database = DATABASE_SUFFIXES
            .map(|suffix| (format!("{DATABASE_FILE}{suffix}"), "pairings, devices, sessions and schedules"));
        let entries = database
            .into_iter()
            .chain(STATE_DIRECTORIES.iter().map(|(name, description)| ((*name).to_owned(), *description)));
        let mut targets: Vec<_> =
            entries.map(|(name, description)| (config.data_dir.join(name), description)).collect();
        let copies = (1..=CURRENT_FORMAT).map(|format| get_pre_migration_path(&config.data_dir, format));
        targets.extend(copies.map(|path| (path, "the database from before an upgrade")));
        let canonicalize = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let work_dirs: Vec<_> =
            config.projects.iter().map(|project| canonicalize(&project.program.work_dir)).collect();
        // A `web` or `files` directory may be the user's, if `data_dir` is a project or has no database.
        let is_dedicated = !work_dirs.contains(&canonicalize(&config.data_dir))
            && config.data_dir.join(DATABASE_FILE).exists();
        targets.retain(|(path, _)| {
            let may_hold_user_files = path.is_dir() && !is_dedicated;
            if may_hold_user_files {
                println!("{} stays, since it may hold your own files.", path.display());
            }
            path.exists()
                && !may_hold_user_files
                && !work_dirs.iter().any(|dir| dir.starts_with(canonicalize(path)))
        });
        for entry in fs::read_dir(&config.data_dir).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().strip_circumfix(REPLACED_PREFIX, ".db").is_some() {
                println!(
                    "{} stays; it holds the sessions and pairings from before a restore.",
                    entry.path().display()
                );
            }
        }
        if targets.is_empty() {
            println!("There is nothing to clear in {}.", config.data_dir.display());
            return Ok(());
        }
        let _lock =
            (!self.dry_run).then(|| tetherline_store::lock_data_directory(&config.data_dir)).transpose()?;
        println!("{}:", if self.dry_run { "This would delete" } else { "This deletes" });
        print!(
            "{}",
            format_table(
                targets
                    .iter()
                    .map(|(path, description)| [format!("  {}", path.display()), (*description).to_owned()])
            )
        );
        if self.dry_run {
            return Ok(());
        }
        ensure!(
            self.yes || (is_interactive() && confirm("Delete them?")?),
            "nothing was deleted; pass --yes to go ahead"
        );
        for (path, _) in targets {
            let removed = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
            removed.with_context(|| format!("cannot delete {}", path.display()))?;
        }
        println!("Done. `tetherline start` prints a new pairing code.");
        Ok(())
    }
}
