//! The working tree against the last commit, read with git.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde::Serialize;
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::error::{ApiError, ApiResult};
use crate::text;

const MAX_FILES: usize = 1000;
const MAX_OUTPUT_BYTES: usize = 1 << 20;
const GIT_TIMEOUT: Duration = Duration::from_secs(20);
/// Plain patches, whatever diff programs the config names.
const DIFF_ARGUMENTS: [&str; 5] = ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-renames"];

#[derive(Serialize)]
pub struct Changes {
    #[serde(rename = "files")]
    files: Vec<Change>,
    #[serde(rename = "cut")]
    cut: bool,
}

#[derive(Serialize)]
struct Change {
    #[serde(rename = "path")]
    path: String,
    #[serde(rename = "untracked")]
    untracked: bool,
    /// Unknown for binary and untracked files.
    #[serde(rename = "added")]
    added: Option<u64>,
    #[serde(rename = "removed")]
    removed: Option<u64>,
}

pub async fn list_changes(root: &Path) -> ApiResult<Changes> {
    let numstat = diff_against_base(root, &["--numstat", "-z", "--", "."]).await?;
    let untracked_output = run_git(root, &["ls-files", "--others", "--exclude-standard", "-z"]).await?;
    let tracked = split_records(&numstat).filter_map(|record| {
        let (added, rest) = record.split_once('\t')?;
        let (removed, path) = rest.split_once('\t')?;
        Some(Change {
            path: path.into(),
            untracked: false,
            added: added.parse().ok(),
            removed: removed.parse().ok(),
        })
    });
    let untracked_files = split_records(&untracked_output).map(|path| Change {
        path: path.into(),
        untracked: true,
        added: None,
        removed: None,
    });
    let mut all = tracked.chain(untracked_files);
    let files = all.by_ref().take(MAX_FILES).collect();
    Ok(Changes {
        files,
        cut: all.next().is_some() || numstat.len().max(untracked_output.len()) >= MAX_OUTPUT_BYTES,
    })
}

/// The hunks of one changed file, and whether they were cut short. git shows a link as its
/// target's name, so nothing outside the project is read.
pub async fn diff_file(root: &Path, path: &str) -> ApiResult<(String, bool)> {
    let changes = list_changes(root).await?;
    let change = changes.files.iter().find(|change| change.path == path);
    let patch = if change.ok_or(ApiError::not_found(text::unchanged))?.untracked {
        run_git(
            root,
            &[&DIFF_ARGUMENTS[..], &["--no-index", "--", "/dev/null", &format!("./{path}")]].concat(),
        )
        .await?
    } else {
        diff_against_base(root, &["--", path]).await?
    };
    let hunks = patch.find("\n@@").and_then(|start| patch.get(start + 1..)).unwrap_or(&patch);
    let truncated = super::truncate_lines(hunks);
    Ok((truncated.to_owned(), patch.len() >= MAX_OUTPUT_BYTES || truncated.len() < hunks.len()))
}

async fn diff_against_base(root: &Path, arguments: &[&str]) -> ApiResult<String> {
    let output =
        run_git(root, &["rev-parse", "--is-inside-work-tree", "--verify", "--quiet", "HEAD"]).await?;
    let base = match output.lines().collect::<Vec<_>>()[..] {
        ["true", head] => head.to_owned(),
        // Before the first commit, the base is the empty tree.
        ["true"] => run_git(root, &["hash-object", "-t", "tree", "/dev/null"]).await?,
        _ => return Err(ApiError::not_found(text::not_a_repository)),
    };
    run_git(root, &[&DIFF_ARGUMENTS[..], &["--relative", base.trim()], arguments].concat()).await
}

/// Only whole records: output that was cut ends in part of one.
fn split_records(output: &str) -> impl Iterator<Item = &str> {
    output.split_inclusive('\0').filter_map(|record| record.strip_suffix('\0'))
}

async fn run_git(root: &Path, arguments: &[&str]) -> ApiResult<String> {
    let mut command = Command::new("git");
    command
        .args(["--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"])
        .args(arguments);
    command.current_dir(root).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.kill_on_drop(true).spawn().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => ApiError::not_found(text::no_git),
        _ => ApiError::internal(error),
    })?;
    let mut output = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        let mut stdout = stdout.take(MAX_OUTPUT_BYTES as u64);
        tokio::time::timeout(GIT_TIMEOUT, stdout.read_to_end(&mut output))
            .await
            .map_err(ApiError::internal)??;
    }
    Ok(String::from_utf8_lossy_owned(output))
}
