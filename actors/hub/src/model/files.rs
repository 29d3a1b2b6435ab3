//! Files that are received, sent or changed, and where the data directory keeps them.

use std::path::PathBuf;

use tetherline_config::Config;
use tetherline_protocol::agent::Image;
use tetherline_protocol::chat::{MediaKind, Upload};
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::lang::Lang;

use super::{Origin, ids};

/// The environment variable that holds [`Worktree::port`].
pub const PORT_VARIABLE: &str = "PORT";
pub const MAX_FILES_PER_BATCH: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub struct ReceivedFile {
    pub name: String,
    pub path: PathBuf,
    /// The copy that fits the agent's limits, if the file is an image.
    pub image: Option<Image>,
}

/// What came of the attachments of one message.
#[derive(Default)]
pub struct DownloadResult {
    pub files: Vec<ReceivedFile>,
    pub transcripts: Vec<String>,
    /// In Markdown, for the sender.
    pub errors: Vec<String>,
}

/// A request to send files. A relative path starts at the work directory.
#[derive(Clone, Debug, PartialEq)]
pub struct FileBatch {
    pub id: String,
    pub recipient: Origin,
    /// Without a kind, the extension decides.
    pub files: Vec<(PathBuf, Option<MediaKind>)>,
    pub source: FileSource,
}

/// Who asked for a file to be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSource {
    /// The agent or a member: a file from outside the work directory needs an owner's approval.
    Agent,
    /// The agent's program, not its model, named the file, as for an image that it generated.
    AgentGenerated,
    /// The agent, from a runner: the file is a copy that was fetched from there.
    FetchedFromRunner,
    Owner,
}

/// The outcome of the [`FileBatch`] with the same `id`.
#[derive(Debug)]
pub struct StagedBatch {
    pub id: String,
    pub recipient: Origin,
    pub source: FileSource,
    pub results: Vec<StagingResult>,
}

#[derive(Debug)]
pub enum StagingResult {
    Ready(StagedFile),
    NeedsOwner(StagedFile, Restriction),
    /// `reason` is plain text.
    Refused {
        path: PathBuf,
        reason: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restriction {
    OutsideWorkDir,
    ContainsSecrets,
}

/// A checked copy of a file, which waits in the outbox.
#[derive(Clone, Debug, PartialEq)]
pub struct StagedFile {
    pub upload: Upload,
    pub source: PathBuf,
    pub project: String,
    /// The principal id for the audit log.
    pub sender: String,
    pub lang: Lang,
    /// The conversation that a reply to the file addresses.
    pub conversation: Option<ConversationId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: String,
    /// The directory that the worktree was created from.
    pub repository: PathBuf,
    /// The branch was created with the worktree, so it is removed with it.
    pub owns_branch: bool,
    /// The branch that `repository` was on when the worktree was created.
    pub base_branch: Option<String>,
    /// A TCP port that was free when the worktree was created.
    pub port: Option<u16>,
}

/// A subcommand of `/git` that changes something.
#[derive(Clone, Debug, PartialEq)]
pub enum GitStep {
    /// Holds the message, if the user gave one.
    Commit(Option<String>),
    Push,
    PullRequest,
    Merge,
}

/// What one turn changed in the work directory.
pub enum TurnChanges {
    NoSnapshot,
    Unchanged,
    /// `undo` names the snapshots from before and after the turn.
    Changed {
        undo: String,
        summary: ChangeSummary,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChangeSummary {
    pub file_count: usize,
    pub added_lines: u64,
    pub removed_lines: u64,
}

/// An agent's call of one of the daemon's own tools.
pub struct HostToolCall {
    pub conversation: ConversationId,
    pub work_dir: PathBuf,
    pub is_remote: bool,
    pub tool: String,
    pub input: serde_json::Value,
}

impl FileBatch {
    /// Keeps one file past [`MAX_FILES_PER_BATCH`], so that staging reports the limit.
    pub fn new(recipient: Origin, mut files: Vec<(PathBuf, Option<MediaKind>)>, source: FileSource) -> Self {
        files.truncate(MAX_FILES_PER_BATCH + 1);
        Self { id: ids::generate_token(8), recipient, files, source }
    }
}

/// Returns the root of received files. It is outside every work directory, so `git status` never shows it.
pub fn get_received_dir(config: &Config) -> PathBuf {
    config.data_dir.join("files")
}

/// Returns where `conversation` keeps what it received, and what its agent puts there to send.
pub fn get_files_dir(config: &Config, conversation: &ConversationId) -> PathBuf {
    get_received_dir(config).join(conversation.as_str())
}

/// Returns where the copies of files wait while they are in the outbox.
pub fn get_staging_dir(config: &Config) -> PathBuf {
    config.data_dir.join("outbox")
}
