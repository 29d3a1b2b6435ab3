//! Makes a new worktree ready to run: copies the files that `.worktreeinclude` names, and runs
//! `worktree_setup`.

use std::collections::HashSet;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::git::{self, Repository};
use super::{Workspace, WorkspaceError, WorkspaceResult, register_secrets};
use crate::model::{PORT_VARIABLE, Worktree};
use crate::subprocess;

const INCLUDE_FILE: &str = ".worktreeinclude";
const SETUP_TIMEOUT: Duration = Duration::from_mins(10);
const MAX_SETUP_OUTPUT_BYTES: u64 = 8 * 1024 * 1024;

pub struct NewWorktree {
    pub worktree: Worktree,
    /// The directory in the worktree that corresponds to the work directory.
    pub work_dir: PathBuf,
    /// The worktree is kept if its setup fails.
    pub setup_error: Option<WorkspaceError>,
}

impl Workspace {
    pub async fn create_worktree(&self, branch: Option<&str>) -> WorkspaceResult<NewWorktree> {
        self.require_local()?;
        let source = Repository::open(&self.config, &self.work_dir).await?;
        let (mut worktree, work_dir) =
            git::add_worktree(&self.config, &self.work_dir, &self.conversation, branch).await?;
        worktree.base_branch = source.find_current_branch().await;
        worktree.port = find_free_port();
        let setup_error = match copy_included_files(&source, &worktree.path).await {
            Ok(()) => self.run_setup_command(&worktree, &work_dir).await.err(),
            Err(output) => Some(WorkspaceError::SetupFailed { step: INCLUDE_FILE, output }),
        };
        Ok(NewWorktree { worktree, work_dir, setup_error })
    }

    async fn run_setup_command(&self, worktree: &Worktree, work_dir: &Path) -> WorkspaceResult<()> {
        let project = self.config.find_project(&self.project);
        let Some(line) = project.and_then(|project| project.worktree_setup.as_deref()) else { return Ok(()) };
        let mut command = subprocess::build_shell_command(&self.config, line, work_dir);
        command.envs(worktree.port.map(|port| (PORT_VARIABLE, port.to_string())));
        let output = match subprocess::run_command(&mut command, SETUP_TIMEOUT, MAX_SETUP_OUTPUT_BYTES).await
        {
            Ok(output) => {
                let stdout = output.stdout.clone();
                let Err(reason) = output.into_result() else { return Ok(()) };
                format!("{}\n{reason}", stdout.trim_end())
            }
            Err(error) => error.to_string(),
        };
        register_secrets([self.list_secret_directories(), vec![work_dir.to_owned()]].concat()).await;
        Err(WorkspaceError::SetupFailed { step: "worktree_setup", output })
    }
}

fn find_free_port() -> Option<u16> {
    Some(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok()?.local_addr().ok()?.port())
}

/// Copies the files that match [`INCLUDE_FILE`] and that git ignores, so that none becomes part of a commit.
async fn copy_included_files(source: &Repository, destination: &Path) -> Result<(), String> {
    if !tokio::fs::try_exists(source.root().join(INCLUDE_FILE)).await.unwrap_or(false) {
        return Ok(());
    }
    let included =
        source.run(&["ls-files", "-z", "--others", "--ignored", "--exclude-from", INCLUDE_FILE]).await?;
    let ignored =
        source.run(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]).await?;
    let source = source.root().to_owned();
    let destination = destination.to_owned();
    let copy_files = move || {
        let ignored: HashSet<_> = ignored.split_terminator('\0').map(Path::new).collect();
        (included.split_terminator('\0').map(Path::new))
            .filter(|path| path.ancestors().any(|ancestor| ignored.contains(ancestor)))
            .try_for_each(|path| {
                copy_file(&source, &destination, path).map_err(|error| format!("{}: {error}", path.display()))
            })
    };
    tokio::task::spawn_blocking(copy_files).await.map_err(|error| error.to_string())?
}

/// Never replaces a file of the branch, or writes through one of its symlinks. Blocking.
fn copy_file(source: &Path, destination: &Path, path: &Path) -> std::io::Result<()> {
    let target = destination.join(path);
    let has_symlink = path.ancestors().any(|ancestor| destination.join(ancestor).is_symlink());
    if has_symlink || target.exists() || !source.join(path).is_file() {
        return Ok(());
    }
    std::fs::create_dir_all(target.parent().unwrap_or(destination))?;
    std::fs::copy(source.join(path), target).map(drop)
}
