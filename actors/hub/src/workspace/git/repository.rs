//! Reads the state of one checkout, and runs the commands that a user has confirmed in it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use tetherline_config::Config;

use super::{CHECKOUT_TIMEOUT, MAX_OUTPUT_BYTES, build_git_command, run_git, run_git_trimmed};
use crate::subprocess;

/// Hooks may run a project's tests.
const CONFIRMED_COMMAND_TIMEOUT: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ChangedFile {
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
    Renamed { old_path: String },
    Unmerged,
}

impl ChangedFile {
    /// Returns the path and, for a rename, the old path.
    pub fn list_paths(&self) -> impl Iterator<Item = &str> {
        let old_path = match &self.kind {
            ChangeKind::Renamed { old_path } => Some(old_path.as_str()),
            _ => None,
        };
        [self.path.as_str()].into_iter().chain(old_path)
    }
}

/// Parses the output of `git diff-tree --name-status -z`.
pub fn parse_changed_files(listing: &str) -> Vec<ChangedFile> {
    let mut fields = listing.split_terminator('\0');
    let parse_next = || {
        let kind = match fields.next()?.chars().next()? {
            'A' => ChangeKind::Added,
            'D' => ChangeKind::Deleted,
            'R' => ChangeKind::Renamed { old_path: fields.next()?.to_owned() },
            _ => ChangeKind::Modified,
        };
        Some(ChangedFile { path: fields.next()?.to_owned(), kind })
    };
    std::iter::from_fn(parse_next).collect()
}

pub fn format_branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// An executable file in the repository's hooks directory.
#[derive(Hash)]
pub struct Hook {
    /// Relative to the checkout if the hook is inside it.
    pub path: String,
    version: String,
}

/// Formats the size, inode and change time, by which git too detects a modification.
fn format_file_version(file: &Metadata) -> String {
    format!("{} {} {}.{}", file.len(), file.ino(), file.ctime(), file.ctime_nsec())
}

pub struct Repository {
    config: Rc<Config>,
    root: PathBuf,
}

impl Repository {
    /// Opens the checkout that contains `directory`.
    pub async fn open(config: &Rc<Config>, directory: &Path) -> Result<Self, String> {
        let mut git = build_git_command(config, directory);
        let root = run_git_trimmed(git.args(["rev-parse", "--show-toplevel"]), CHECKOUT_TIMEOUT).await?;
        Ok(Self { config: config.clone(), root: root.into() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Runs git with hooks disabled, and returns its trimmed output.
    pub async fn run(&self, arguments: &[&str]) -> Result<String, String> {
        run_git_trimmed(build_git_command(&self.config, &self.root).args(arguments), CHECKOUT_TIMEOUT).await
    }

    /// Runs git with the user's hooks. Only for a step that the user has confirmed.
    pub async fn run_with_hooks(&self, arguments: &[&str]) -> Result<String, String> {
        self.run_program("git", arguments).await
    }

    /// Runs `program` in the root without a terminal. A command that can run hooks needs the user's confirmation.
    pub async fn run_program(&self, program: &str, arguments: &[&str]) -> Result<String, String> {
        let mut command = subprocess::build_command(&self.config, program);
        command.args(arguments).current_dir(&self.root).env("GIT_TERMINAL_PROMPT", "0");
        subprocess::run_command(&mut command, CONFIRMED_COMMAND_TIMEOUT, MAX_OUTPUT_BYTES)
            .await
            .map_err(|error| format!("{program}: {error}"))?
            .into_result()
    }

    /// Returns `None` if `HEAD` is detached.
    pub async fn find_current_branch(&self) -> Option<String> {
        self.run(&["branch", "--show-current"]).await.ok().filter(|branch| !branch.is_empty())
    }

    /// Returns the object ID of `revision`, or `None` if it does not exist.
    pub async fn resolve_revision(&self, revision: &str) -> Option<String> {
        self.run(&["rev-parse", "--verify", "--quiet", "--end-of-options", revision]).await.ok()
    }

    pub async fn find_config_value(&self, key: &str) -> Option<String> {
        self.run(&["config", "--get", key]).await.ok()
    }

    /// Returns the directory in which `branch` is checked out.
    pub async fn find_checkout(&self, branch: &str) -> Result<Option<PathBuf>, String> {
        let path =
            self.run(&["for-each-ref", "--format=%(worktreepath)", &format_branch_ref(branch)]).await?;
        Ok((!path.is_empty()).then(|| path.into()))
    }

    /// Returns the subjects of the commits that `revisions` select, oldest first.
    pub async fn list_commit_subjects(&self, revisions: &[&str]) -> Result<Vec<String>, String> {
        let arguments =
            [["log", "--reverse", "--no-show-signature", "--format=%s"].as_slice(), revisions, &["--"]]
                .concat();
        Ok(self.run(&arguments).await?.lines().map(str::to_owned).collect())
    }

    pub async fn list_changes_between(&self, before: &str, after: &str) -> Result<Vec<ChangedFile>, String> {
        let arguments = ["diff-tree", "-r", "-z", "--find-renames", "--name-status", before, after];
        Ok(parse_changed_files(&self.run(&arguments).await?))
    }

    /// Returns the staged, unstaged and untracked changes.
    pub async fn list_uncommitted_files(&self) -> Result<Vec<ChangedFile>, String> {
        let arguments = [
            "status",
            "--porcelain",
            "-z",
            "--untracked-files=all",
            "--ignore-submodules=dirty",
            "--renames",
        ];
        let listing =
            run_git(build_git_command(&self.config, &self.root).args(arguments), CHECKOUT_TIMEOUT).await?;
        let mut fields = listing.split_terminator('\0');
        let mut files = Vec::new();
        while let Some((status, path)) = fields.next().and_then(|entry| entry.split_at_checked(3)) {
            let kind = match status.trim() {
                // Staged and then deleted, so it is in neither `HEAD` nor the working tree.
                "AD" => continue,
                code if code.contains('U') || code == "AA" || code == "DD" => ChangeKind::Unmerged,
                code if code.contains('R') => {
                    ChangeKind::Renamed { old_path: fields.next().unwrap_or_default().to_owned() }
                }
                code if code.contains('D') => ChangeKind::Deleted,
                code if code.contains(['A', '?']) => ChangeKind::Added,
                _ => ChangeKind::Modified,
            };
            files.push(ChangedFile { path: path.to_owned(), kind });
        }
        Ok(files)
    }

    /// Returns the installed hooks, sorted by path.
    pub async fn list_hooks(&self) -> Result<Vec<Hook>, String> {
        // `run` overrides `core.hooksPath`. `rev-parse` runs no hook.
        let directory = self.run_program("git", &["rev-parse", "--git-path", "hooks"]).await?;
        let directory = self.root.join(directory.trim_end_matches('\n'));
        let root = self.root.clone();
        let read_hook = move |path: PathBuf| {
            let file = path.metadata().ok()?;
            // Hook names have no extension, unlike the `*.sample` files.
            let is_hook = file.is_file() && file.mode() & 0o111 != 0 && path.extension().is_none();
            is_hook.then(|| Hook {
                path: path.strip_prefix(&root).unwrap_or(&path).to_string_lossy().into_owned(),
                version: format_file_version(&file),
            })
        };
        let read_hooks = move || {
            let entries = directory.read_dir().into_iter().flatten().flatten();
            let mut hooks: Vec<_> = entries.map(|entry| entry.path()).filter_map(read_hook).collect();
            hooks.sort_by(|left, right| left.path.cmp(&right.path));
            hooks
        };
        tokio::task::spawn_blocking(read_hooks).await.map_err(|error| error.to_string())
    }

    /// Returns a value for each of `files` that changes when the file is modified.
    pub async fn read_file_versions(&self, files: &[ChangedFile]) -> Result<Vec<String>, String> {
        let paths: Vec<_> = files.iter().map(|file| self.root.join(&file.path)).collect();
        let read_version = |path: PathBuf| {
            path.symlink_metadata().map(|file| format_file_version(&file)).unwrap_or_default()
        };
        tokio::task::spawn_blocking(move || paths.into_iter().map(read_version).collect())
            .await
            .map_err(|error| error.to_string())
    }

    /// Merges two commits in memory. Returns the merged tree and the paths that conflict.
    pub async fn compute_merge(&self, base: &str, head: &str) -> Result<(String, Vec<String>), String> {
        let mut git = build_git_command(&self.config, &self.root);
        git.args(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", base, head]);
        let output = subprocess::run_command(&mut git, CHECKOUT_TIMEOUT, MAX_OUTPUT_BYTES)
            .await
            .map_err(|error| format!("git: {error}"))?;
        let has_conflicts =
            output.status.and_then(|status| status.code()) == Some(1) && !output.stdout.is_empty();
        let listing = if has_conflicts { output.stdout } else { output.into_result()? };
        let mut fields = listing.split('\0').filter(|field| !field.is_empty()).map(str::to_owned);
        Ok((fields.next().unwrap_or_default(), fields.collect()))
    }
}
