//! The steps of `/git`. Each is planned first, and applied only if the plan is still the same.

mod commit;
mod merge;
mod push;

use std::hash::{DefaultHasher, Hash, Hasher};

pub use self::commit::CommitPlan;
pub use self::merge::MergePlan;
pub use self::push::{PullRequestPlan, PushPlan};
use super::git::{ChangedFile, Hook, Repository, format_branch_ref};
use super::{Workspace, WorkspaceError, WorkspaceResult, register_secrets};
use crate::model::GitStep;

/// All that a step will do.
#[derive(Hash)]
pub enum GitPlan {
    Commit(CommitPlan),
    Push(PushPlan),
    PullRequest(PullRequestPlan),
    Merge(MergePlan),
}

/// The content of a step's confirmation.
#[derive(Hash)]
pub struct GitPreview {
    pub plan: GitPlan,
    pub hooks: Vec<Hook>,
}

impl GitPreview {
    /// If the hash algorithm changes with an update, an open confirmation is refused as outdated.
    pub fn compute_digest(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        format!("{:x}", hasher.finish())
    }
}

pub struct GitStatus {
    pub branch: Option<String>,
    pub base: Option<BaseComparison>,
    pub files: Vec<ChangedFile>,
}

pub struct BaseComparison {
    pub branch: String,
    pub ahead_count: usize,
    pub behind_count: usize,
}

async fn require_branch(repository: &Repository) -> WorkspaceResult<String> {
    repository.find_current_branch().await.ok_or(WorkspaceError::DetachedHead)
}

impl Workspace {
    pub(super) async fn open_repository(&self) -> WorkspaceResult<Repository> {
        self.require_repository().await?;
        register_secrets(self.list_secret_directories()).await;
        Ok(Repository::open(&self.config, &self.work_dir).await?)
    }

    /// Returns the base branch and its commit. That is the branch recorded with the worktree or, for a
    /// worktree without one, the branch of its repository. Outside a worktree it is the default branch.
    pub(super) async fn find_base_branch(
        &self,
        repository: &Repository,
    ) -> WorkspaceResult<(String, String)> {
        let candidates: Vec<String> = match &self.worktree {
            Some(worktree) => match &worktree.base_branch {
                Some(branch) => vec![branch.clone()],
                None => {
                    let source = Repository::open(&self.config, &worktree.repository).await?;
                    source.find_current_branch().await.into_iter().collect()
                }
            },
            None => {
                let target =
                    repository.run(&["symbolic-ref", "refs/remotes/origin/HEAD"]).await.unwrap_or_default();
                let default_branch = target.strip_prefix("refs/remotes/origin/");
                default_branch.into_iter().chain(["main", "master"]).map(str::to_owned).collect()
            }
        };
        for branch in candidates {
            if let Some(commit) = repository.resolve_revision(&format_branch_ref(&branch)).await {
                return Ok((branch, commit));
            }
        }
        Err(WorkspaceError::NoBaseBranch)
    }

    pub async fn get_git_status(&self) -> WorkspaceResult<GitStatus> {
        let repository = self.open_repository().await?;
        let branch = repository.find_current_branch().await;
        let base = match self.find_base_branch(&repository).await {
            Ok((base_branch, commit)) if Some(&base_branch) != branch.as_ref() => Some(BaseComparison {
                branch: base_branch,
                ahead_count: repository.list_commit_subjects(&["HEAD", "--not", &commit]).await?.len(),
                behind_count: repository.list_commit_subjects(&[&commit, "--not", "HEAD"]).await?.len(),
            }),
            _ => None,
        };
        Ok(GitStatus { branch, base, files: repository.list_uncommitted_files().await? })
    }

    pub async fn plan_git_step(&self, step: &GitStep) -> WorkspaceResult<GitPreview> {
        self.build_git_preview(&self.open_repository().await?, step).await
    }

    async fn build_git_preview(
        &self,
        repository: &Repository,
        step: &GitStep,
    ) -> WorkspaceResult<GitPreview> {
        let plan = self.build_git_plan(repository, step).await?;
        Ok(GitPreview { plan, hooks: repository.list_hooks().await? })
    }

    async fn build_git_plan(&self, repository: &Repository, step: &GitStep) -> WorkspaceResult<GitPlan> {
        Ok(match step {
            GitStep::Commit(message) => {
                GitPlan::Commit(CommitPlan::build(repository, message.as_deref()).await?)
            }
            GitStep::Push => match PushPlan::build(repository).await? {
                plan if plan.is_up_to_date => return Err(WorkspaceError::NothingToPush),
                plan => GitPlan::Push(plan),
            },
            GitStep::PullRequest => {
                let (base_branch, base_commit) = self.find_base_branch(repository).await?;
                GitPlan::PullRequest(PullRequestPlan::build(repository, base_branch, &base_commit).await?)
            }
            GitStep::Merge => GitPlan::Merge(self.build_merge_plan(repository).await?),
        })
    }

    /// Applies `step` if its plan still has `confirmed_digest`. Returns the plan, and the ID of the new commit
    /// or the URL of the pull request.
    pub async fn apply_git_step(
        &self,
        step: &GitStep,
        confirmed_digest: &str,
    ) -> WorkspaceResult<(GitPlan, String)> {
        let repository = self.open_repository().await?;
        let (_, _guard) = self.lock_snapshots().await;
        let preview = self.build_git_preview(&repository, step).await?;
        if preview.compute_digest() != confirmed_digest {
            return Err(WorkspaceError::GitPlanOutdated);
        }
        let plan = preview.plan;
        let output = match &plan {
            GitPlan::Commit(plan) => plan.apply(&repository).await,
            GitPlan::Push(plan) => plan.apply(&repository).await,
            GitPlan::PullRequest(plan) => plan.apply(&repository).await,
            GitPlan::Merge(plan) => self.apply_merge(&repository, plan).await,
        };
        Ok((plan, output.map_err(WorkspaceError::GitStepFailed)?))
    }
}
