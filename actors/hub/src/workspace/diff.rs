//! The changes that `/diff` shows.

use std::path::{Path, PathBuf};

use tetherline_runtime::redact;

use super::git::{ChangedFile, SnapshotRange};
use super::{Workspace, WorkspaceError, WorkspaceResult};
use crate::model::{get_files_dir, ids};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffScope {
    /// The last turn that changed files or, if there is none, all uncommitted changes.
    LastTurn,
    Uncommitted,
    /// The commits and the uncommitted changes since the merge base with the base branch.
    Branch,
}

pub struct Diff {
    pub files: Vec<ChangedFile>,
    /// The changed files outside the requested path.
    pub other_files: Vec<ChangedFile>,
    /// The patch of `files`, with secrets masked.
    pub patch: String,
}

impl Diff {
    /// Runs `work` while the patch is in the file `path`, which is from [`Workspace::generate_patch_path`].
    pub async fn with_patch_file<T>(&self, path: &Path, work: impl Future<Output = T>) -> WorkspaceResult<T> {
        let directory = path.parent().unwrap_or(path);
        tokio::fs::create_dir_all(directory).await.map_err(WorkspaceError::Io)?;
        tokio::fs::write(path, &self.patch).await.map_err(WorkspaceError::Io)?;
        let output = work.await;
        drop(tokio::fs::remove_file(path).await);
        drop(tokio::fs::remove_dir(directory).await);
        Ok(output)
    }
}

impl Workspace {
    pub fn generate_patch_path(&self) -> PathBuf {
        get_files_dir(&self.config, &self.conversation).join(ids::generate_token(8)).join("changes.diff")
    }

    /// `path` is a file or a directory relative to the work directory. An empty one selects every file.
    pub async fn compute_diff(&self, scope: DiffScope, path: &str) -> WorkspaceResult<Diff> {
        let repository = self.open_repository().await?;
        let (snapshots, _guard) = self.lock_snapshots().await;
        let start = match scope {
            DiffScope::LastTurn => self.find_undo_point(&snapshots).await.unwrap_or("HEAD").to_owned(),
            DiffScope::Uncommitted => "HEAD".to_owned(),
            DiffScope::Branch => {
                let (_, base_commit) = self.find_base_branch(&repository).await?;
                repository.run(&["merge-base", &base_commit, "HEAD"]).await?
            }
        };
        let range = match SnapshotRange::parse(&start) {
            Some(range) => range,
            None => snapshots.take_range(&start).await?,
        };
        let (files, other_files): (Vec<_>, Vec<_>) =
            (snapshots.list_changed_files(&range).await?.into_iter())
                .partition(|file| file.list_paths().any(|changed| Path::new(changed).starts_with(path)));
        let patch = if files.is_empty() {
            String::new()
        } else {
            // git detects a rename only if both of its paths are selected.
            let outside = files
                .iter()
                .flat_map(ChangedFile::list_paths)
                .filter(|changed| !Path::new(changed).starts_with(path));
            let paths: Vec<_> = outside.chain((!path.is_empty()).then_some(path)).collect();
            snapshots.diff(&range, &paths).await?
        };
        Ok(Diff { files, other_files, patch: redact::scrub(&patch).into_owned() })
    }
}
