//! Merges a worktree's branch into its base branch. The base branch only ever moves by a fast-forward, so
//! its checkout never holds a partial merge.

use std::collections::HashSet;
use std::path::PathBuf;

use super::require_branch;
use crate::workspace::git::{ChangedFile, Repository, format_branch_ref};
use crate::workspace::{Workspace, WorkspaceError, WorkspaceResult};

#[derive(Hash)]
pub struct MergePlan {
    pub branch: String,
    pub base_branch: String,
    /// Where `base_branch` is checked out.
    pub checkout: Option<PathBuf>,
    pub commits: Vec<String>,
    pub files: Vec<ChangedFile>,
    /// Is `None` for a fast-forward.
    pub merge_message: Option<String>,
    head: String,
    base_commit: String,
}

impl Workspace {
    pub(super) async fn build_merge_plan(&self, repository: &Repository) -> WorkspaceResult<MergePlan> {
        if self.worktree.is_none() {
            return Err(WorkspaceError::NotAWorktree);
        }
        let branch = require_branch(repository).await?;
        let (base_branch, base_commit) = self.find_base_branch(repository).await?;
        if branch == base_branch {
            return Err(WorkspaceError::OnBaseBranch(base_branch));
        }
        let uncommitted_count = repository.list_uncommitted_files().await?.len();
        if uncommitted_count > 0 || repository.resolve_revision("MERGE_HEAD").await.is_some() {
            return Err(WorkspaceError::UncommittedFiles(uncommitted_count));
        }
        let head = repository.run(&["rev-parse", "HEAD"]).await?;
        let commits = repository.list_commit_subjects(&[&head, "--not", &base_commit]).await?;
        if commits.is_empty() {
            return Err(WorkspaceError::NoNewCommits(base_branch));
        }
        let (tree, paths) = repository.compute_merge(&base_commit, &head).await?;
        if !paths.is_empty() {
            return Err(WorkspaceError::MergeConflict { branch, base_branch, paths });
        }
        let files = repository.list_changes_between(&base_commit, &tree).await?;
        let checkout = repository.find_checkout(&base_branch).await?;
        if let Some(directory) = &checkout {
            let uncommitted =
                Repository::open(&self.config, directory).await?.list_uncommitted_files().await?;
            let uncommitted: HashSet<_> = uncommitted.iter().flat_map(ChangedFile::list_paths).collect();
            let overlapping =
                files.iter().flat_map(ChangedFile::list_paths).filter(|path| uncommitted.contains(path));
            let paths: Vec<_> = overlapping.map(str::to_owned).collect();
            if !paths.is_empty() {
                return Err(WorkspaceError::WouldOverwrite { directory: directory.clone(), paths });
            }
        }
        let is_fast_forward = repository.run(&["merge-base", &base_commit, &head]).await? == base_commit;
        let merge_message = (!is_fast_forward).then(|| format!("Merge branch '{branch}' into {base_branch}"));
        Ok(MergePlan { branch, base_branch, checkout, commits, files, merge_message, head, base_commit })
    }

    /// Returns the abbreviated ID of the base branch's new commit.
    pub(super) async fn apply_merge(
        &self,
        repository: &Repository,
        plan: &MergePlan,
    ) -> Result<String, String> {
        let commit = match &plan.merge_message {
            Some(message) => create_merge_commit(repository, plan, message).await?,
            None => plan.head.clone(),
        };
        // The user may have switched branches while the hooks ran.
        if let Some(directory) = repository.find_checkout(&plan.base_branch).await? {
            let arguments = [
                "merge",
                "--quiet",
                "--ff-only",
                "--no-squash",
                "--no-autostash",
                "--no-overwrite-ignore",
                &commit,
            ];
            Repository::open(&self.config, &directory).await?.run_with_hooks(&arguments).await?;
        } else {
            // Unlike `update-ref`, this refuses a branch that is being rebased.
            let refspec = format!("{commit}:{}", format_branch_ref(&plan.base_branch));
            let arguments = [
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
                ".",
                &refspec,
            ];
            repository.run_with_hooks(&arguments).await?;
        }
        repository.run(&["rev-parse", "--short", &commit]).await
    }
}

/// Merges on a detached `HEAD` in the session's worktree, which is clean, and then returns to its branch.
async fn create_merge_commit(
    repository: &Repository,
    plan: &MergePlan,
    message: &str,
) -> Result<String, String> {
    repository.run(&["switch", "--quiet", "--no-overwrite-ignore", "--detach", &plan.base_commit]).await?;
    let arguments =
        ["merge", "--quiet", "--no-ff", "--no-edit", "--no-log", "--message", message, &plan.head];
    let commit = match repository.run_with_hooks(&arguments).await {
        Ok(_) => repository.run(&["rev-parse", "HEAD"]).await,
        Err(error) => {
            // Fails if the merge did not start.
            drop(repository.run(&["merge", "--abort"]).await);
            Err(error)
        }
    };
    repository.run(&["switch", "--quiet", "--", &plan.branch]).await?;
    commit
}
