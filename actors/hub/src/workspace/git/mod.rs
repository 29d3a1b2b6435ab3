//! Worktrees, and the snapshots behind `/diff` and `/undo`, implemented with the `git` program. Errors
//! contain git's own message.

mod repository;
mod snapshots;
mod worktree;

use std::path::Path;
use std::time::Duration;

use tetherline_config::Config;
use tokio::process::Command;

pub use self::repository::{ChangeKind, ChangedFile, Hook, Repository, format_branch_ref};
pub use self::snapshots::{FileChange, SnapshotRange, Snapshots, UndoPlan, remove_snapshots_before};
pub use self::worktree::{UnsavedWork, add_worktree, list_unsaved_work, remove_worktree};
use crate::subprocess;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(20);
const CHECKOUT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 8 * 1024 * 1024;

pub async fn is_repository(work_dir: &Path) -> bool {
    // Some sandboxes leave an empty `.git` directory behind, which git ignores too.
    let is_root = |dir: &Path| dir.join(".git/HEAD").exists() || dir.join(".git").is_file();
    let work_dir = work_dir.to_owned();
    tokio::task::spawn_blocking(move || work_dir.ancestors().any(is_root)).await.unwrap_or(false)
}

fn build_git_command(config: &Config, dir: &Path) -> Command {
    let mut git = subprocess::build_command(config, "git");
    // Disables fsmonitor and hooks: they would run a program named by a repository file, without approval.
    git.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "core.quotePath=false"]);
    git.current_dir(dir).env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0");
    git
}

async fn run_git(git: &mut Command, timeout: Duration) -> Result<String, String> {
    match subprocess::run_command(git, timeout, MAX_OUTPUT_BYTES)
        .await
        .map_err(|error| format!("git: {error}"))?
    {
        output if output.is_truncated => Err(format!("git output exceeds {} MiB", MAX_OUTPUT_BYTES >> 20)),
        output => output.into_result(),
    }
}

async fn run_git_trimmed(git: &mut Command, timeout: Duration) -> Result<String, String> {
    run_git(git, timeout).await.map(|output| output.trim_end().to_owned())
}
