//! The typed items of a transcript, and the writes that produce them.

use serde::{Deserialize, Serialize};

use crate::Millis;
use crate::hub::Author;
use crate::ids::InteractionId;

/// The kind of an entry, with the fields that only this kind has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum TranscriptItem {
    #[serde(rename = "user_message")]
    UserMessage,
    #[serde(rename = "agent_text")]
    AgentText,
    #[serde(rename = "reasoning")]
    Reasoning,
    #[serde(rename = "tool_call")]
    ToolCall {
        #[serde(rename = "tool")]
        tool: ToolCall,
    },
    #[serde(rename = "request")]
    Request {
        #[serde(rename = "request_id")]
        request_id: InteractionId,
        #[serde(rename = "outcome")]
        outcome: RequestOutcome,
    },
    /// A file that was sent to the chat. The entry's text is its name.
    #[serde(rename = "file")]
    File {
        #[serde(rename = "size")]
        size: u64,
    },
    #[serde(rename = "notice")]
    Notice,
}

impl TranscriptItem {
    pub fn get_speaker(&self) -> Author {
        match self {
            Self::UserMessage => Author::User,
            Self::AgentText | Self::Reasoning => Author::Agent,
            Self::ToolCall { .. } => Author::Tool,
            Self::Request { .. } | Self::File { .. } | Self::Notice => Author::Bridge,
        }
    }

    /// The item for `text` when only its `speaker` is known.
    pub fn from_speaker(speaker: Author, text: &str) -> Self {
        match speaker {
            Author::User => Self::UserMessage,
            Author::Agent => Self::AgentText,
            Author::Tool => Self::ToolCall { tool: ToolCall::parse_text(text, None) },
            Author::Bridge => Self::Notice,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The agent's id of the call. Entries of database format 1 have none.
    #[serde(rename = "call_id")]
    pub call_id: Option<String>,
    /// The `call_id` of the call that started the sub-agent that made this call.
    #[serde(rename = "parent_call_id")]
    pub parent_call_id: Option<String>,
    #[serde(rename = "name")]
    pub name: String,
    /// One line, such as the command or the path.
    #[serde(rename = "summary")]
    pub summary: String,
    #[serde(rename = "status")]
    pub status: ToolStatus,
    /// The shortened output, if the agent reported the end of the call.
    #[serde(rename = "result")]
    pub result: Option<String>,
    #[serde(rename = "started_at")]
    pub started_at: Option<Millis>,
}

impl ToolCall {
    /// Parses an entry's text, which is `NAME: SUMMARY`, optionally followed by a newline and the
    /// result. Without `name`, the name ends at the first colon.
    pub fn parse_text(text: &str, name: Option<String>) -> Self {
        let name = name.unwrap_or_else(|| text.split([':', '\n']).next().unwrap_or_default().to_owned());
        let remainder = text.trim_prefix(name.as_str()).trim_prefix(':').trim_prefix(' ');
        let (summary, result) = match remainder.split_once('\n') {
            Some((summary, result)) => (summary, Some(result.to_owned())),
            None => (remainder, None),
        };
        Self { summary: summary.to_owned(), name, result, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ToolStatus {
    #[serde(rename = "running")]
    Running,
    #[serde(rename = "completed")]
    Completed,
    #[serde(rename = "failed")]
    Failed,
    /// It was running when its turn was stopped.
    #[serde(rename = "stopped")]
    Stopped,
    /// It was running when its turn ended for any other reason.
    #[serde(rename = "unfinished")]
    Unfinished,
    /// Database format 1 stored no status.
    #[default]
    #[serde(rename = "unknown")]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RequestOutcome {
    #[serde(rename = "allowed")]
    Allowed,
    #[serde(rename = "denied")]
    Denied,
    /// A question received its reply.
    #[serde(rename = "answered")]
    Answered,
    #[serde(rename = "withdrawn")]
    Withdrawn,
    #[serde(rename = "expired")]
    Expired,
}

/// One change to a transcript. Entries are immutable, so a tool call becomes an entry when it ends.
#[derive(Clone, Debug, PartialEq)]
pub enum TranscriptWrite {
    Append {
        item: TranscriptItem,
        text: String,
    },
    StartTool {
        call_id: String,
        parent_call_id: Option<String>,
        name: String,
        summary: String,
    },
    /// Has no effect unless `call_id` is running.
    FinishTool {
        call_id: String,
        status: ToolStatus,
        result: String,
    },
    /// Ends every running call with `status` and no result.
    CloseRunningTools {
        status: ToolStatus,
    },
}
