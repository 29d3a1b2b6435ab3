//! Removes a conversation's worktree, snapshots and received files.

use sha2::{Digest, Sha256};

use super::git::{self, UnsavedWork};
use super::{Workspace, WorkspaceError, WorkspaceResult};
use crate::model::get_files_dir;

pub enum RemoveOutcome {
    Removed,
    /// Nothing was removed.
    WouldLose(PendingLoss),
}

/// What would be lost with a worktree.
pub struct PendingLoss {
    pub branch: String,
    /// The error is git's message, if it could not list the work.
    pub work: Result<UnsavedWork, String>,
}

impl PendingLoss {
    /// Equal for two losses of the same paths.
    pub fn compute_digest(&self) -> String {
        let Ok(work) = &self.work else { return String::new() };
        hex::encode(Sha256::digest([work.files.as_slice(), &work.ignored_paths].concat().join("\0")))
    }

    fn is_empty(&self) -> bool {
        self.work.as_ref().is_ok_and(|work| {
            work.files.is_empty() && work.ignored_paths.is_empty() && work.commit_count == 0
        })
    }
}

impl Workspace {
    /// Removes nothing if that would lose work, unless the loss has the `confirmed_digest`.
    pub async fn remove(&self, confirmed_digest: Option<&str>) -> WorkspaceResult<RemoveOutcome> {
        let (snapshots, _guard) = self.lock_snapshots().await;
        if let Some(worktree) = &self.worktree {
            let loss = PendingLoss {
                branch: worktree.branch.clone(),
                work: git::list_unsaved_work(&self.config, worktree).await,
            };
            if !loss.is_empty() && confirmed_digest != Some(&loss.compute_digest()) {
                return Ok(RemoveOutcome::WouldLose(loss));
            }
            git::remove_worktree(&self.config, worktree).await.map_err(WorkspaceError::Git)?;
        }
        snapshots.discard().await;
        drop(tokio::fs::remove_dir_all(get_files_dir(&self.config, &self.conversation)).await);
        Ok(RemoveOutcome::Removed)
    }
}
