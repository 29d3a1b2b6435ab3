//! Commits all uncommitted files of a checkout.

use super::require_branch;
use crate::workspace::git::{ChangeKind, ChangedFile, Repository};
use crate::workspace::{WorkspaceError, WorkspaceResult};

/// A proposed message names at most this many files.
const MAX_NAMED_FILES: usize = 3;

#[derive(Hash)]
pub struct CommitPlan {
    pub branch: String,
    pub message: String,
    pub files: Vec<ChangedFile>,
    head: Option<String>,
    merge_head: Option<String>,
    file_versions: Vec<String>,
}

impl CommitPlan {
    /// Without a `message`, proposes one from the files.
    pub(super) async fn build(repository: &Repository, message: Option<&str>) -> WorkspaceResult<Self> {
        let branch = require_branch(repository).await?;
        let files = repository.list_uncommitted_files().await?;
        let merge_head = repository.resolve_revision("MERGE_HEAD").await;
        if files.is_empty() && merge_head.is_none() {
            return Err(WorkspaceError::NothingToCommit);
        }
        for file in files.iter().filter(|file| file.kind == ChangeKind::Unmerged) {
            let find_marker = ["--literal-pathspecs", "grep", "--quiet", "-e", "^<<<<<<< ", "--", &file.path];
            if repository.run(&find_marker).await.is_ok() {
                return Err(WorkspaceError::ConflictMarkers(file.path.clone()));
            }
        }
        let message = match (message, &merge_head) {
            (Some(message), _) => message.to_owned(),
            (None, Some(commit)) => format!("Merge commit '{commit:.7}' into {branch}"),
            (None, None) => propose_message(&files),
        };
        let file_versions = repository.read_file_versions(&files).await?;
        Ok(Self {
            branch,
            message,
            files,
            head: repository.resolve_revision("HEAD").await,
            merge_head,
            file_versions,
        })
    }

    /// Returns the abbreviated ID of the commit.
    pub(super) async fn apply(&self, repository: &Repository) -> Result<String, String> {
        repository.run(&["add", "--all"]).await?;
        repository
            .run_with_hooks(&["commit", "--quiet", "--cleanup=whitespace", "--message", &self.message])
            .await?;
        repository.run(&["rev-parse", "--short", "HEAD"]).await
    }
}

fn propose_message(files: &[ChangedFile]) -> String {
    let are_all = |kind: ChangeKind| files.iter().all(|file| file.kind == kind);
    let verb = if are_all(ChangeKind::Added) {
        "Add"
    } else if are_all(ChangeKind::Deleted) {
        "Remove"
    } else {
        "Update"
    };
    let names: Vec<_> = files.iter().take(MAX_NAMED_FILES).map(|file| file.path.as_str()).collect();
    match files.len() - names.len() {
        0 => format!("{verb} {}", names.join(", ")),
        omitted_count => format!("{verb} {} and {omitted_count} more", names.join(", ")),
    }
}
