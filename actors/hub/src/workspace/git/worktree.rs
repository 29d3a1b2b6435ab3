//! Creates, inspects and removes worktrees.

use std::path::{Path, PathBuf};

use tetherline_config::Config;
use tetherline_protocol::ids::ConversationId;

use super::{CHECKOUT_TIMEOUT, COMMAND_TIMEOUT, build_git_command, run_git, run_git_trimmed};
use crate::model::Worktree;

/// What would be lost with a worktree.
pub struct UnsavedWork {
    pub files: Vec<String>,
    /// A directory that is ignored as a whole is one entry.
    pub ignored_paths: Vec<String>,
    /// The commits that no other branch has.
    pub commit_count: usize,
}

/// Returns the worktree, and the directory in it that corresponds to `work_dir`.
pub async fn add_worktree(
    config: &Config,
    work_dir: &Path,
    id: &ConversationId,
    branch: Option<&str>,
) -> Result<(Worktree, PathBuf), String> {
    let git = || build_git_command(config, work_dir);
    let prefix = run_git_trimmed(git().args(["rev-parse", "--show-prefix"]), COMMAND_TIMEOUT).await?;
    let branch = branch.map_or_else(|| format!("tetherline/{id}"), str::to_owned);
    let reference = format!("refs/heads/{branch}");
    if branch.starts_with('-')
        || run_git(git().args(["check-ref-format", &reference]), COMMAND_TIMEOUT).await.is_err()
    {
        return Err(format!("'{branch}' is not a valid branch name"));
    }
    let owns_branch =
        run_git(git().args(["show-ref", "--verify", &reference]), COMMAND_TIMEOUT).await.is_err();
    let path = config.data_dir.join("worktrees").join(id.as_str());
    let mut command = git();
    command.args(["worktree", "add", "--quiet"]);
    if owns_branch {
        command.args(["-b", &branch]).arg(&path);
    } else {
        command.arg(&path).arg(&branch);
    }
    run_git(&mut command, CHECKOUT_TIMEOUT).await?;
    let new_work_dir = if prefix.is_empty() { path.clone() } else { path.join(prefix) };
    Ok((
        Worktree {
            path,
            branch,
            repository: work_dir.to_owned(),
            owns_branch,
            base_branch: None,
            port: None,
        },
        new_work_dir,
    ))
}

pub async fn list_unsaved_work(config: &Config, worktree: &Worktree) -> Result<UnsavedWork, String> {
    let git = || build_git_command(config, &worktree.path);
    let arguments = ["status", "--porcelain", "--untracked-files=all", "--ignored=matching"];
    let status = run_git(git().args(arguments), CHECKOUT_TIMEOUT).await?;
    let mut files = Vec::new();
    let mut ignored_paths = Vec::new();
    for (status_code, path) in status.lines().filter_map(|entry| entry.split_at_checked(3)) {
        if status_code == "!! " { &mut ignored_paths } else { &mut files }.push(path.to_owned());
    }
    let other_branches = ["--not", &format!("--exclude={}", worktree.branch), "--branches", "--remotes"];
    let own_branch = format!("refs/heads/{}", worktree.branch);
    let commits =
        run_git(git().args(["rev-list", "HEAD", &own_branch]).args(other_branches), CHECKOUT_TIMEOUT).await?;
    Ok(UnsavedWork { files, ignored_paths, commit_count: commits.lines().count() })
}

/// A branch that holds commits which no other branch has is kept.
pub async fn remove_worktree(config: &Config, worktree: &Worktree) -> Result<(), String> {
    let git_in_worktree = || build_git_command(config, &worktree.path);
    let git_in_repository = || build_git_command(config, &worktree.repository);
    if tokio::fs::try_exists(&worktree.path).await.unwrap_or(true) {
        // Commits on a detached HEAD have no branch yet.
        let arguments = ["rev-list", "-1", "HEAD", "--not", "--branches", "--remotes"];
        let detached_commit = run_git_trimmed(git_in_worktree().args(arguments), CHECKOUT_TIMEOUT).await;
        if let Some(commit) = detached_commit.ok().filter(|commit| !commit.is_empty()) {
            run_git(
                git_in_worktree().args(["branch", &format!("{}-{commit:.7}", worktree.branch)]),
                COMMAND_TIMEOUT,
            )
            .await?;
        }
        run_git(
            git_in_repository().args(["worktree", "remove", "--force"]).arg(&worktree.path),
            CHECKOUT_TIMEOUT,
        )
        .await?;
    }
    if worktree.owns_branch {
        drop(
            run_git(git_in_repository().args(["branch", "--delete", &worktree.branch]), COMMAND_TIMEOUT)
                .await,
        );
    }
    Ok(())
}
