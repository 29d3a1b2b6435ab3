//! Why an operation on a workspace failed.

use std::io;
use std::path::PathBuf;

use tetherline_markup::{escape, format_code_block, format_inline_code};
use tetherline_protocol::lang::Lang;

use crate::i18n;

#[derive(Debug)]
pub enum WorkspaceError {
    OnRunner,
    NotARepository,
    NoSuchDirectory(PathBuf),
    NothingToUndo,
    /// Database format 1 has no snapshot of a turn's end, so later changes look like the turn's.
    UndoPredatesUpgrade,
    /// The files differ from those of the plan that the user confirmed.
    UndoOutdated,
    /// Holds git's own message.
    Git(String),
    Io(io::Error),
    DetachedHead,
    NoBaseBranch,
    NotAWorktree,
    NoRemote,
    NothingToCommit,
    NothingToPush,
    /// Holds the base branch.
    OnBaseBranch(String),
    /// Holds the base branch.
    NoNewCommits(String),
    /// Holds the path of a file whose conflict is unresolved.
    ConflictMarkers(String),
    UncommittedFiles(usize),
    MissingProgram(String),
    MergeConflict {
        branch: String,
        base_branch: String,
        paths: Vec<String>,
    },
    /// The merge changes `paths`, which have uncommitted changes in `directory`.
    WouldOverwrite {
        directory: PathBuf,
        paths: Vec<String>,
    },
    /// The plan of a `/git` step differs from the one that the user confirmed.
    GitPlanOutdated,
    /// Holds the output of git, a hook, `gh` or `glab`.
    GitStepFailed(String),
    SetupFailed {
        step: &'static str,
        output: String,
    },
}

/// The functions in `git` return git's message as their error.
impl From<String> for WorkspaceError {
    fn from(message: String) -> Self {
        Self::Git(message)
    }
}

impl WorkspaceError {
    /// Returns the error as Markdown.
    pub fn localize(&self, language: Lang) -> String {
        let format_paths = |heading, paths: &[String]| {
            i18n::format_path_list(language, heading, paths.iter().map(String::as_str)).trim_end().to_owned()
        };
        match self {
            Self::OnRunner => i18n::not_through_runner(language),
            Self::NotARepository => i18n::not_a_repository(language),
            Self::NoSuchDirectory(path) => {
                i18n::no_such_directory(language, format_inline_code(&path.to_string_lossy()))
            }
            Self::NothingToUndo => i18n::nothing_to_undo(language),
            Self::UndoPredatesUpgrade => i18n::undo_predates_upgrade(language),
            Self::UndoOutdated => i18n::undo_outdated(language),
            Self::Git(message) => i18n::git_failed(language, escape(message)),
            Self::Io(error) => escape(&error.to_string()),
            Self::DetachedHead => i18n::detached_head(language),
            Self::NoBaseBranch => i18n::no_base_branch(language),
            Self::NotAWorktree => i18n::merge_needs_worktree(language),
            Self::NoRemote => i18n::no_remote(language),
            Self::NothingToCommit => i18n::nothing_to_commit(language),
            Self::NothingToPush => i18n::nothing_to_push(language),
            Self::OnBaseBranch(base) => i18n::on_base_branch(language, format_inline_code(base)),
            Self::NoNewCommits(base) => i18n::no_new_commits(language, format_inline_code(base)),
            Self::ConflictMarkers(path) => i18n::conflict_markers(language, format_inline_code(path)),
            Self::UncommittedFiles(count) => i18n::merge_needs_commit(language, count),
            Self::MissingProgram(program) => {
                i18n::missing_forge_program(language, format_inline_code(program))
            }
            Self::MergeConflict { branch, base_branch, paths } => format_paths(
                i18n::merge_conflict(language, format_inline_code(branch), format_inline_code(base_branch)),
                paths,
            ),
            Self::WouldOverwrite { directory, paths } => format_paths(
                i18n::merge_would_overwrite(language, format_inline_code(&directory.to_string_lossy())),
                paths,
            ),
            Self::GitPlanOutdated => i18n::git_plan_outdated(language),
            Self::GitStepFailed(output) => i18n::git_step_failed(language, format_code_block("", output)),
            Self::SetupFailed { step, output } => i18n::worktree_setup_failed(
                language,
                format_inline_code(step),
                format_code_block("", &i18n::format_last_lines(output)),
            ),
        }
    }
}
