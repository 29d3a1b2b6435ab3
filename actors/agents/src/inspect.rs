//! Resolves and reads the files that an agent asks to change, on the machine that runs the agent.

use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use tetherline_protocol::agent::PathLocation;

/// The total file content read for one request.
const MAX_CONTENT_BYTES: u64 = 4 << 20;
const MAX_PATH_COUNT: usize = 1000;
const MAX_LINK_DEPTH: u8 = 40;
/// Path components under which an edit can run commands or widen permissions.
const PROTECTED_NAMES: &[&str] = &[
    ".git",
    ".agents",
    ".claude",
    ".claude.json",
    ".codebuddy",
    ".codex",
    ".copilot",
    ".cursor",
    ".gemini",
    ".mcp.json",
    ".opencode",
    ".qwen",
    ".ssh",
    ".tetherline",
    "opencode.json",
    "opencode.jsonc",
];

#[derive(Debug, Serialize, Deserialize)]
pub struct FileSnapshot {
    /// Relative to the work directory, or absolute if it is outside.
    #[serde(rename = "path")]
    pub path: String,
    #[serde(rename = "link_target")]
    pub link_target: Option<String>,
    #[serde(rename = "location")]
    pub location: PathLocation,
    #[serde(rename = "content")]
    pub content: FileContent,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum FileContent {
    #[serde(rename = "Missing")]
    Missing,
    #[serde(rename = "Text")]
    Text(String),
    /// Not a regular file, not UTF-8, too large, or not permitted.
    #[serde(rename = "Unreadable")]
    Unreadable,
}

impl FileSnapshot {
    pub fn unknown(path: &str) -> Self {
        let location = PathLocation::Unknown;
        let content = FileContent::Unreadable;
        Self { path: path.to_owned(), link_target: None, location, content }
    }
}

/// Returns a snapshot for each of the first [`MAX_PATH_COUNT`] `paths`. It blocks on the disk.
pub fn inspect_paths(work_dir: &Path, paths: &[String]) -> Vec<FileSnapshot> {
    let mut remaining_bytes = MAX_CONTENT_BYTES;
    let inspect = |path: &String| {
        inspect_path(work_dir, path, &mut remaining_bytes).unwrap_or_else(|| FileSnapshot::unknown(path))
    };
    paths.iter().take(MAX_PATH_COUNT).map(inspect).collect()
}

fn inspect_path(work_dir: &Path, path: &str, remaining_bytes: &mut u64) -> Option<FileSnapshot> {
    let root = resolve_links(work_dir, 0)?;
    let requested = match path.strip_prefix("~/") {
        Some(relative) => std::env::home_dir()?.join(relative),
        None => work_dir.join(path),
    };
    let resolved = resolve_links(&requested, 0)?;
    let requested = requested.strip_prefix(work_dir).or(requested.strip_prefix(&root)).unwrap_or(&requested);
    let target = resolved.strip_prefix(&root).unwrap_or(&resolved);
    Some(FileSnapshot {
        path: requested.to_string_lossy().into_owned(),
        link_target: (target != requested).then(|| target.to_string_lossy().into_owned()),
        location: classify_path(requested).max(classify_path(target)),
        content: match read_text(&resolved, remaining_bytes) {
            Ok(text) => FileContent::Text(text),
            Err(error) if error.kind() == io::ErrorKind::NotFound => FileContent::Missing,
            Err(_) => FileContent::Unreadable,
        },
    })
}

/// Like [`fs::canonicalize`], but the last components may be missing and a link may dangle.
fn resolve_links(path: &Path, link_depth: u8) -> Option<PathBuf> {
    match fs::canonicalize(path) {
        Ok(resolved) => Some(resolved),
        Err(error) if error.kind() != io::ErrorKind::NotFound || link_depth > MAX_LINK_DEPTH => None,
        Err(_) => {
            let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
            let missing = path.strip_prefix(existing).ok()?;
            let mut resolved = match fs::read_link(existing) {
                Ok(target) => resolve_links(&existing.parent()?.join(target), link_depth + 1)?,
                Err(_) => fs::canonicalize(existing).ok()?,
            };
            resolved.extend(missing);
            missing.components().all(|component| component != Component::ParentDir).then_some(resolved)
        }
    }
}

/// `path` is relative to the work directory, or absolute. Agents differ in whether they resolve
/// `..` before or after links, so a path that has one counts as outside.
fn classify_path(path: &Path) -> PathLocation {
    let classify_component = |component| match component {
        Component::Normal(name) if PROTECTED_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known)) => {
            PathLocation::Protected
        }
        Component::Normal(name) if name.as_encoded_bytes().starts_with(b".") => PathLocation::Hidden,
        Component::Normal(_) | Component::CurDir => PathLocation::Project,
        Component::ParentDir | Component::RootDir | Component::Prefix(_) => PathLocation::Outside,
    };
    path.components().map(classify_component).max().unwrap_or(PathLocation::Unknown)
}

fn read_text(path: &Path, remaining_bytes: &mut u64) -> io::Result<String> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    *remaining_bytes = remaining_bytes.checked_sub(metadata.len()).ok_or(io::ErrorKind::FileTooLarge)?;
    // `O_NONBLOCK` keeps a file that has just become a FIFO from blocking the open.
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    io::read_to_string(Read::take(file, metadata.len()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_path_is_classified_with_its_links_resolved() {
        let root = tempfile::tempdir().unwrap();
        let work_dir = root.path().join("work");
        fs::create_dir_all(work_dir.join(".git")).unwrap();
        for (name, target) in
            [("up", ".."), ("dangling", "../missing"), ("hooks", ".git"), ("cycle", "cycle")]
        {
            symlink(target, work_dir.join(name)).unwrap();
        }
        let cases = [
            ("new/deep/file", PathLocation::Project),
            (".gitignore", PathLocation::Hidden),
            (".GIT/config", PathLocation::Protected),
            ("vendor/.git/config", PathLocation::Protected),
            ("hooks/new", PathLocation::Protected),
            ("up/file", PathLocation::Outside),
            ("dangling", PathLocation::Outside),
            ("dangling/file", PathLocation::Outside),
            ("../work-other/file", PathLocation::Outside),
            ("new/../up/file", PathLocation::Unknown),
            ("cycle", PathLocation::Unknown),
        ];
        for (path, expected) in cases {
            assert_eq!(inspect_paths(&work_dir, &[path.to_owned()])[0].location, expected, "{path}");
        }
    }

    #[test]
    fn a_fifo_a_binary_file_and_an_oversized_file_are_unreadable() {
        let work_dir = tempfile::tempdir().unwrap();
        nix::unistd::mkfifo(&work_dir.path().join("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        fs::write(work_dir.path().join("binary"), [0xff, 0xfe]).unwrap();
        fs::File::create(work_dir.path().join("large")).unwrap().set_len(MAX_CONTENT_BYTES + 1).unwrap();
        let snapshots = inspect_paths(work_dir.path(), &["fifo", "binary", "large"].map(String::from));
        let contents: Vec<_> = snapshots.into_iter().map(|snapshot| snapshot.content).collect();
        assert_eq!(contents, [const { FileContent::Unreadable }; 3]);
    }
}
