//! Reverts the files that one turn changed, except those that have changed again since.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use sha2::{Digest, Sha256};

use super::Snapshots;
use crate::workspace::git::{CHECKOUT_TIMEOUT, COMMAND_TIMEOUT, run_git, run_git_trimmed};

/// The mode that `git diff-tree` reports for the side on which a path is absent.
const ABSENT_MODE: &str = "000000";

/// The snapshots from the start and the end of one turn. It is stored as `BEFORE..AFTER`.
#[derive(Clone, Debug, PartialEq)]
pub struct SnapshotRange {
    pub before: String,
    pub after: String,
}

impl SnapshotRange {
    pub fn parse(text: &str) -> Option<Self> {
        text.split_once("..").map(|(before, after)| Self { before: before.into(), after: after.into() })
    }
}

impl fmt::Display for SnapshotRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}..{}", self.before, self.after)
    }
}

/// One record of `git diff-tree --raw`.
pub struct FileChange {
    /// Relative to the repository root.
    pub path: String,
    old_mode: String,
    old_object_id: String,
    is_deletion: bool,
}

impl FileChange {
    /// Reverting it deletes the file.
    pub fn is_addition(&self) -> bool {
        self.old_mode == ABSENT_MODE
    }
}

pub struct UndoPlan {
    pub revertible: Vec<FileChange>,
    /// The turn's changes whose reversal would overwrite later work.
    pub conflicting: Vec<FileChange>,
    current_snapshot: String,
}

impl UndoPlan {
    /// The input of `git update-index -z --index-info`. Deletions come first, since a file may
    /// replace a directory.
    fn build_index_info(&self) -> String {
        let (additions, others): (Vec<_>, Vec<_>) =
            self.revertible.iter().partition(|change| change.is_addition());
        let format_entry =
            |change: &FileChange| format!("{} {}\t{}\0", change.old_mode, change.old_object_id, change.path);
        additions.into_iter().chain(others).map(format_entry).collect()
    }

    /// Equal for two plans that write the same content to the same paths.
    pub fn compute_digest(&self) -> String {
        hex::encode(Sha256::digest(self.build_index_info()))
    }
}

impl Snapshots {
    pub async fn plan_undo(&self, range: &SnapshotRange) -> Result<UndoPlan, String> {
        let current_snapshot = self.create_for_comparison(&range.before).await?;
        let turn_changes = self.list_changes(&range.before, &range.after).await?;
        let later_changes = self.list_changes(&range.after, &current_snapshot).await?;
        let root = PathBuf::from(
            run_git_trimmed(self.build_command().args(["rev-parse", "--show-toplevel"]), COMMAND_TIMEOUT)
                .await?,
        );
        let partition = move || {
            let later_paths: HashSet<_> = later_changes.into_iter().map(|change| change.path).collect();
            // A path that is not UTF-8 was decoded lossily, and cannot be passed back to git.
            let is_untouched = |change: &FileChange| {
                !later_paths.contains(&change.path) && !change.path.contains(char::REPLACEMENT_CHARACTER)
            };
            let additions = turn_changes.iter().filter(|change| change.is_addition() && is_untouched(change));
            let deleted_paths: HashSet<_> = additions.map(|change| root.join(&change.path)).collect();
            turn_changes.into_iter().partition(|change| {
                is_untouched(change)
                    && !(change.is_deletion && is_occupied(&root.join(&change.path), &root, &deleted_paths))
            })
        };
        let (revertible, conflicting) =
            tokio::task::spawn_blocking(partition).await.map_err(|error| error.to_string())?;
        Ok(UndoPlan { revertible, conflicting, current_snapshot })
    }

    /// Writes `plan` to the work directory, and returns the range that covers this change.
    pub async fn apply_undo(&self, plan: &UndoPlan) -> Result<SnapshotRange, String> {
        let build_command = || {
            let mut command = self.build_command();
            command.env("GIT_INDEX_FILE", self.directory.join("undo-index"));
            command
        };
        let before = plan.current_snapshot.clone();
        let index_info_path = self.directory.join("undo-entries");
        let index_info = async {
            tokio::fs::write(&index_info_path, plan.build_index_info()).await?;
            std::io::Result::Ok(tokio::fs::File::open(&index_info_path).await?.into_std().await)
        };
        let index_info = index_info.await.map_err(|error| error.to_string())?;
        drop(tokio::fs::remove_file(self.directory.join("undo-index.lock")).await);
        run_git(build_command().args(["read-tree", &before]), COMMAND_TIMEOUT).await?;
        run_git(
            build_command().args(["update-index", "-z", "--index-info"]).stdin(index_info),
            COMMAND_TIMEOUT,
        )
        .await?;
        let after = run_git_trimmed(build_command().arg("write-tree"), COMMAND_TIMEOUT).await?;
        // A two-tree merge fails rather than overwrite a file that changed after `plan` was made.
        run_git(self.build_command().args(["read-tree", "-m", "-u", &before, &after]), CHECKOUT_TIMEOUT)
            .await?;
        Ok(SnapshotRange { before, after })
    }

    async fn list_changes(&self, from: &str, to: &str) -> Result<Vec<FileChange>, String> {
        let listing =
            run_git(self.build_command().args(["diff-tree", "-r", "-z", from, to]), COMMAND_TIMEOUT).await?;
        let fields: Vec<_> = listing.split('\0').collect();
        let parse_record = |[header, path]: &[&str; 2]| {
            let columns: Vec<_> = header.strip_prefix(':')?.split(' ').collect();
            let [old_mode, new_mode, old_object_id, ..] = columns.as_slice() else { return None };
            Some(FileChange {
                path: (*path).to_owned(),
                old_mode: (*old_mode).to_owned(),
                old_object_id: (*old_object_id).to_owned(),
                is_deletion: *new_mode == ABSENT_MODE,
            })
        };
        Ok(fields.as_chunks().0.iter().filter_map(parse_record).collect())
    }
}

/// Whether creating the file `path` would destroy a file that is not in `deleted_paths`. It reads
/// the disk, because snapshots omit ignored files and git overwrites those without warning.
fn is_occupied(path: &Path, root: &Path, deleted_paths: &HashSet<PathBuf>) -> bool {
    let parents: Vec<_> = path.ancestors().skip(1).take_while(|parent| *parent != root).collect();
    let is_non_directory = |parent: &&Path| parent.symlink_metadata().is_ok_and(|entry| !entry.is_dir());
    match parents.into_iter().rfind(is_non_directory) {
        Some(parent) => !deleted_paths.contains(parent),
        None => contains_other_files(path, deleted_paths),
    }
}

fn contains_other_files(path: &Path, deleted_paths: &HashSet<PathBuf>) -> bool {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::read_dir(path).map_or(true, |mut entries| {
            entries
                .any(|entry| entry.map_or(true, |entry| contains_other_files(&entry.path(), deleted_paths)))
        }),
        Ok(_) => !deleted_paths.contains(path),
        Err(_) => false,
    }
}
