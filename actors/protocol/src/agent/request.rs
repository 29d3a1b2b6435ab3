//! Requests from an agent to a user, and the user's answers.

use serde::{Deserialize, Serialize};

use crate::ids::RequestId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    #[serde(rename = "id")]
    pub id: RequestId,
    #[serde(rename = "subject")]
    pub subject: RequestSubject,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RequestSubject {
    /// The hub lists the first `AllowOnce` and the first `Deny` as options 1 and 2, and adds its own
    /// session-wide grants, which it answers with `AllowOnce`.
    #[serde(rename = "Permission")]
    Permission {
        #[serde(rename = "tool")]
        tool: String,
        #[serde(rename = "details")]
        details: Vec<RequestDetail>,
        #[serde(rename = "choices")]
        choices: Vec<Choice>,
        #[serde(rename = "scope")]
        scope: GrantScope,
    },
    /// A plan in Markdown. No grant ever answers it.
    #[serde(rename = "Plan")]
    Plan {
        #[serde(rename = "plan")]
        plan: String,
        #[serde(rename = "choices")]
        choices: Vec<Choice>,
    },
    /// Asked one after another and answered together. No grant ever answers them.
    #[serde(rename = "Questions")]
    Questions(Vec<Question>),
}

/// Which stored grants may answer a permission request, as reported by the agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum GrantScope {
    /// The agent suggests no rule.
    #[default]
    #[serde(rename = "Unspecified")]
    Unspecified,
    /// Only a user may answer: an ask rule matched, a safety check fired, or the sandbox is left.
    #[serde(rename = "Reserved")]
    Reserved,
    /// Allow rules that the agent suggests, and evaluates itself once they are in
    /// [`super::Settings::allow_rules`].
    #[serde(rename = "Rules")]
    Rules(Vec<String>),
    /// The argument list of a request that is one simple command.
    #[serde(rename = "Argv")]
    Argv(Vec<String>),
}

/// What is being approved, never shortened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RequestDetail {
    #[serde(rename = "Command")]
    Command(String),
    /// The command's working directory, if it is not the session's.
    #[serde(rename = "Directory")]
    Directory(String),
    #[serde(rename = "File")]
    File(FileChange),
    /// One scalar of a tool's input. `name` is its path in the input, joined with dots.
    #[serde(rename = "Field")]
    Field {
        #[serde(rename = "name")]
        name: String,
        #[serde(rename = "value")]
        value: String,
    },
    /// A path that the agent's permission check stopped at.
    #[serde(rename = "BlockedPath")]
    BlockedPath(String),
    #[serde(rename = "RunsInBackground")]
    RunsInBackground,
    #[serde(rename = "LeavesSandbox")]
    LeavesSandbox,
    #[serde(rename = "FromSubagent")]
    FromSubagent,
    /// The result of the agent's own safety check, shown as plain text.
    #[serde(rename = "Warning")]
    Warning(String),
    /// The agent's reason or description, shown as plain text.
    #[serde(rename = "Note")]
    Note(String),
}

/// A change to one file, compared with the disk of the machine that runs the agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    /// Relative to the work directory, or absolute if it is outside.
    #[serde(rename = "path")]
    pub path: String,
    /// The path that is written, if a symbolic link makes it differ from `path`.
    #[serde(rename = "link_target")]
    pub link_target: Option<String>,
    #[serde(rename = "location")]
    pub location: PathLocation,
    #[serde(rename = "kind")]
    pub kind: ChangeKind,
    /// The file of the preceding change is moved to `path`.
    #[serde(rename = "is_move_target")]
    pub is_move_target: bool,
    /// Unified diff hunks. Empty if the content does not change or the agent does not report it.
    #[serde(rename = "diff")]
    pub diff: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChangeKind {
    #[serde(rename = "Create")]
    Create,
    #[serde(rename = "Modify")]
    Modify,
    /// Replaces all `line_count` lines of an existing file.
    #[serde(rename = "Overwrite")]
    Overwrite {
        #[serde(rename = "line_count")]
        line_count: usize,
    },
    #[serde(rename = "Delete")]
    Delete,
    /// The file could not be read or does not match the request, so the diff is the agent's claim.
    #[serde(rename = "Unverified")]
    Unverified,
}

/// Where a path lies once symbolic links are resolved, from least to most restricted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PathLocation {
    #[serde(rename = "Project")]
    Project,
    /// In the work directory, with a component that starts with a dot.
    #[serde(rename = "Hidden")]
    Hidden,
    /// In the work directory, under `.git` or an agent's settings, where an edit can run commands.
    #[serde(rename = "Protected")]
    Protected,
    #[serde(rename = "Outside")]
    Outside,
    #[serde(rename = "Unknown")]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// Returned unchanged in [`Answer::Chosen`].
    #[serde(rename = "id")]
    pub id: String,
    /// The agent's own label. If `None`, the hub derives one from `kind`.
    #[serde(rename = "label")]
    pub label: Option<String>,
    #[serde(rename = "kind")]
    pub kind: ChoiceKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChoiceKind {
    #[serde(rename = "AllowOnce")]
    AllowOnce,
    #[serde(rename = "Deny")]
    Deny,
    /// Allows this and more of its kind, in the agent's own memory.
    #[serde(rename = "AllowAlways")]
    AllowAlways,
    /// Accepts a plan and allows its edits without approval.
    #[serde(rename = "AllowEdits")]
    AllowEdits,
    /// Denies and ends the turn.
    #[serde(rename = "DenyAndStop")]
    DenyAndStop,
    #[serde(rename = "Other")]
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    #[serde(rename = "text")]
    pub text: String,
    #[serde(rename = "options")]
    pub options: Vec<QuestionOption>,
    #[serde(rename = "multiple")]
    pub multiple: bool,
    #[serde(rename = "free_text")]
    pub free_text: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuestionOption {
    #[serde(rename = "label")]
    pub label: String,
    #[serde(rename = "description")]
    pub description: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    #[serde(rename = "Chosen")]
    Chosen {
        #[serde(rename = "choice")]
        choice: String,
        #[serde(rename = "reason")]
        reason: Option<String>,
    },
    /// For each question, the labels that were picked or the text that was typed.
    #[serde(rename = "Replies")]
    Replies(Vec<Vec<String>>),
    /// Refuses a request of any kind in its own form, as when nobody answered.
    #[serde(rename = "Declined")]
    Declined {
        #[serde(rename = "reason")]
        reason: String,
    },
}
