//! Turns the edits that an agent asks for into diffs against the files on disk. It does no I/O.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tetherline_protocol::agent::{
    ChangeKind, FileChange, PathLocation, Request, RequestDetail, RequestSubject,
};

use crate::inspect::{FileContent, FileSnapshot};

/// After this time the diff is still correct, but may not be minimal.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);
/// Bounds the text that one replacement of every occurrence may insert.
const MAX_INSERTED_BYTES: usize = 8 << 20;

/// A change to one file as the agent describes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileEdit {
    #[serde(rename = "path")]
    pub path: String,
    #[serde(rename = "operation")]
    pub operation: Operation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operation {
    /// Sets the whole content.
    #[serde(rename = "Write")]
    Write(String),
    #[serde(rename = "Replace")]
    Replace {
        #[serde(rename = "old")]
        old: String,
        #[serde(rename = "new")]
        new: String,
        #[serde(rename = "replace_all")]
        replace_all: bool,
    },
    /// A unified diff that the agent computed against the disk.
    #[serde(rename = "Patch")]
    Patch(String),
    /// Holds the content that the agent reports for the file.
    #[serde(rename = "Delete")]
    Delete(String),
    /// The file of the preceding edit is moved here.
    #[serde(rename = "MoveTarget")]
    MoveTarget,
    /// The agent names the file and describes the change in other details.
    #[serde(rename = "Unspecified")]
    Unspecified,
}

/// A permission request that is withheld from the hub until its files have been inspected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EditRequest {
    #[serde(rename = "request")]
    pub request: Request,
    #[serde(rename = "edits")]
    pub edits: Vec<FileEdit>,
}

impl FileEdit {
    pub fn new(path: &str, operation: Operation) -> Self {
        Self { path: path.to_owned(), operation }
    }

    /// An empty `old` stands for the whole file.
    pub fn from_replacement(path: &str, old: &str, new: &str, replace_all: bool) -> Self {
        let operation = match old {
            "" => Operation::Write(new.to_owned()),
            _ => Operation::Replace { old: old.to_owned(), new: new.to_owned(), replace_all },
        };
        Self::new(path, operation)
    }
}

pub fn list_paths(edits: &[FileEdit]) -> Vec<String> {
    edits.iter().map(|edit| edit.path.clone()).collect()
}

/// Prepends a [`RequestDetail::File`] for each of `edits`. An edit without a snapshot is unverified.
pub fn add_file_changes(subject: &mut RequestSubject, edits: &[FileEdit], snapshots: Vec<FileSnapshot>) {
    let RequestSubject::Permission { details, .. } = subject else { return };
    let mut snapshots = snapshots.into_iter();
    let changes = edits.iter().map(|edit| {
        let snapshot = snapshots.next().unwrap_or_else(|| FileSnapshot::unknown(&edit.path));
        let (kind, diff) = compare_with_disk(&edit.operation, &snapshot)
            .unwrap_or_else(|| (ChangeKind::Unverified, build_claimed_diff(&edit.operation)));
        let FileSnapshot { path, link_target, location, .. } = snapshot;
        let is_move_target = edit.operation == Operation::MoveTarget;
        RequestDetail::File(FileChange { path, link_target, location, kind, is_move_target, diff })
    });
    details.splice(..0, changes);
}

fn compare_with_disk(operation: &Operation, snapshot: &FileSnapshot) -> Option<(ChangeKind, String)> {
    // Otherwise a request to write any file would post that file to the chat before anyone approves.
    let is_outside = snapshot.location == PathLocation::Outside;
    let overwrite = |current: &str, new: &str| {
        let kind = ChangeKind::Overwrite { line_count: current.lines().count() };
        (kind, build_diff(if is_outside { "" } else { current }, new))
    };
    Some(match (operation, &snapshot.content) {
        _ if snapshot.location == PathLocation::Unknown => return None,
        (Operation::Write(new), FileContent::Missing) => (ChangeKind::Create, build_diff("", new)),
        (Operation::Write(new), FileContent::Text(current)) => overwrite(current, new),
        (Operation::MoveTarget, FileContent::Text(current)) => overwrite(current, ""),
        (Operation::MoveTarget | Operation::Unspecified, FileContent::Missing) => {
            (ChangeKind::Create, String::new())
        }
        (Operation::Replace { old, new, replace_all }, FileContent::Text(current)) => {
            // Agents match a file with CRLF line endings against text with LF.
            let current = if current.contains(old) { current.clone() } else { current.replace("\r\n", "\n") };
            let count = current.matches(old).count();
            let is_applicable = count == 1 || (count > 1 && *replace_all);
            if !is_applicable || count.saturating_mul(new.len()) > MAX_INSERTED_BYTES {
                return None;
            }
            (ChangeKind::Modify, build_diff(&current, &current.replace(old, new)))
        }
        (Operation::Delete(_), FileContent::Text(current)) => {
            (ChangeKind::Delete, build_diff(if is_outside { "" } else { current }, ""))
        }
        (Operation::Patch(diff), _) => (ChangeKind::Modify, diff.clone()),
        (Operation::Unspecified, _) => (ChangeKind::Modify, String::new()),
        _ => return None,
    })
}

fn build_claimed_diff(operation: &Operation) -> String {
    match operation {
        Operation::Write(new) => build_diff("", new),
        Operation::Replace { old, new, .. } => build_diff(old, new),
        Operation::Patch(diff) => diff.clone(),
        Operation::Delete(old) => build_diff(old, ""),
        Operation::MoveTarget | Operation::Unspecified => String::new(),
    }
}

fn build_diff(old: &str, new: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
    diff.unified_diff().missing_newline_hint(false).to_string()
}
