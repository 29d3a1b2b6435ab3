//! Agent settings that a directory supplies, such as hooks and MCP servers.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub struct DirectorySettings {
    /// The canonical work directory. For a worktree, the same directory in its repository.
    pub directory: PathBuf,
    pub files: Vec<SettingsFile>,
    /// Changes when a file is added, removed or modified.
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SettingsFile {
    /// Relative to the work directory.
    pub path: String,
    pub content: SettingsContent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SettingsContent {
    Text(String),
    /// Prose instructions or a `.env` file.
    Omitted,
    /// The file is binary, unreadable or past the size limit.
    Unavailable,
    /// A symbolic link to this path outside the directory.
    ExternalLink(PathBuf),
}
