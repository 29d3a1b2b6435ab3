//! A conversation's files and git. Everything here may be slow, so a session runs it as a task.

mod diff;
mod env_files;
mod error;
mod git;
mod history;
mod media;
mod removal;
mod setup;
mod workflow;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use tetherline_config::{Config, home_dir};
use tetherline_protocol::ids::ConversationId;
use tokio::process::Command;

pub use self::diff::{Diff, DiffScope};
pub use self::env_files::{may_expose_files, register_secrets};
pub use self::error::WorkspaceError;
pub use self::git::{ChangeKind, ChangedFile, FileChange, UndoPlan, is_repository, remove_snapshots_before};
pub use self::history::SnapshotQueue;
pub use self::media::{Downloader, StagingOptions, scaler};
pub use self::removal::{PendingLoss, RemoveOutcome};
pub use self::setup::NewWorktree;
pub use self::workflow::{GitPlan, GitStatus, PushPlan};
use crate::model::{ConversationState, PORT_VARIABLE, Worktree};
use crate::subprocess;

type WorkspaceResult<T> = Result<T, WorkspaceError>;

/// The directories of one conversation, as they were when this was created.
#[derive(Clone)]
pub struct Workspace {
    config: Rc<Config>,
    conversation: ConversationId,
    project: String,
    work_dir: PathBuf,
    /// The agent runs on another machine.
    is_remote: bool,
    /// The project has runners, so the daemon may not see what its agents see.
    has_runners: bool,
    worktree: Option<Worktree>,
    undo: Option<String>,
    snapshots: SnapshotQueue,
}

impl Workspace {
    pub fn new(config: Rc<Config>, state: &ConversationState, snapshots: SnapshotQueue) -> Self {
        let project = config.find_project(&state.project);
        Self {
            conversation: state.id.clone(),
            project: state.project.clone(),
            work_dir: project.map(|project| state.get_work_dir(project)).unwrap_or_default(),
            // The paths of an agent that may be remote must never be read here.
            is_remote: project.is_none_or(|project| state.is_remote(project)),
            has_runners: project.is_none_or(|project| !project.runners.is_empty()),
            worktree: state.worktree.clone(),
            undo: state.undo.clone(),
            snapshots,
            config,
        }
    }

    pub fn conversation(&self) -> &ConversationId {
        &self.conversation
    }

    pub fn work_dir(&self) -> &Path {
        &self.work_dir
    }

    pub fn is_remote(&self) -> bool {
        self.is_remote
    }

    pub fn require_local(&self) -> WorkspaceResult<()> {
        if self.has_runners { Err(WorkspaceError::OnRunner) } else { Ok(()) }
    }

    /// Returns the directories whose `.env` values are masked in this conversation's messages.
    pub fn list_secret_directories(&self) -> Vec<PathBuf> {
        let project_directory =
            self.config.find_project(&self.project).map(|project| &project.program.work_dir);
        [&self.work_dir]
            .into_iter()
            .chain(project_directory)
            .filter(|directory| directory.is_absolute())
            .cloned()
            .collect()
    }

    pub fn build_shell_command(&self, line: &str) -> WorkspaceResult<Command> {
        self.require_local()?;
        let mut command = subprocess::build_shell_command(&self.config, line, &self.work_dir);
        let port = self.worktree.as_ref().and_then(|worktree| worktree.port);
        command.envs(port.map(|port| (PORT_VARIABLE, port.to_string())));
        Ok(command)
    }

    /// Returns `path` without a leading `~`, and made absolute from the work directory.
    fn expand_path(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| self.work_dir.join(path), |rest| home_dir().join(rest))
    }

    /// Returns the canonical form of the directory `path`.
    pub async fn resolve_directory(&self, path: &Path) -> WorkspaceResult<PathBuf> {
        self.require_local()?;
        let path = self.expand_path(path);
        tokio::fs::canonicalize(path.join(".")).await.map_err(|_| WorkspaceError::NoSuchDirectory(path))
    }

    pub async fn create_scratch_directory(&self) -> WorkspaceResult<PathBuf> {
        self.require_local()?;
        let directory = self.config.data_dir.join("scratch").join(self.conversation.as_str());
        tokio::fs::create_dir_all(&directory).await.map_err(WorkspaceError::Io)?;
        Ok(directory)
    }
}
