//! A tool call, assembled from partial updates.

use agent_client_protocol_schema::v1::{
    ContentBlock, ToolCallContent, ToolCallStatus, ToolCallUpdateFields, ToolKind,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tetherline_protocol::agent::RequestDetail;

use crate::edits::{FileEdit, Operation};
use crate::text;
use crate::turn::{EDIT_TOOL, SHELL_TOOL};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCallState {
    #[serde(rename = "announced")]
    pub is_reported: bool,
    #[serde(rename = "kind")]
    pub kind: ToolKind,
    #[serde(rename = "status")]
    pub status: ToolCallStatus,
    #[serde(rename = "title")]
    pub title: String,
    #[serde(rename = "input")]
    pub input: Value,
    #[serde(rename = "name")]
    name: Option<String>,
    #[serde(rename = "paths")]
    paths: Vec<String>,
    #[serde(rename = "content")]
    content: Vec<ToolCallContent>,
}

impl ToolCallState {
    pub fn update(&mut self, fields: ToolCallUpdateFields) {
        self.kind = fields.kind.unwrap_or(self.kind);
        self.status = fields.status.unwrap_or(self.status);
        self.name = fields.name.or(self.name.take());
        if let Some(title) = fields.title {
            self.title = title;
        }
        if let Some(input) = fields.raw_input {
            self.input = input;
        }
        if let Some(locations) = fields.locations {
            self.paths = locations.iter().map(|location| location.path.display().to_string()).collect();
        }
        if let Some(content) = fields.content {
            self.content = content;
        }
    }

    /// Agents report a call while its input is still being streamed.
    pub fn has_complete_input(&self) -> bool {
        let has_input = self.input.as_object().is_none_or(|input| !input.is_empty());
        self.command().is_some() || (self.status != ToolCallStatus::Pending && has_input)
    }

    pub fn name(&self) -> &str {
        match self.kind {
            ToolKind::Execute => SHELL_TOOL,
            ToolKind::Edit => EDIT_TOOL,
            ToolKind::Read => "Read",
            ToolKind::Delete => "Delete",
            ToolKind::Move => "Move",
            ToolKind::Search => "Search",
            ToolKind::Fetch => "Fetch",
            _ => self.name.as_deref().unwrap_or(&self.title),
        }
    }

    pub fn summary(&self) -> &str {
        let path = self.paths.first().filter(|_| matches!(self.kind, ToolKind::Read | ToolKind::Edit));
        let title = if self.title == self.name() { "" } else { &self.title };
        self.command().or(path.map(String::as_str)).unwrap_or(title)
    }

    fn command(&self) -> Option<&str> {
        self.input["command"].as_str().filter(|_| self.kind == ToolKind::Execute)
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.content.iter().filter_map(|part| match part {
            ToolCallContent::Content(part) => get_block_text(&part.content),
            _ => None,
        })
    }

    pub fn changes_files(&self) -> bool {
        matches!(self.kind, ToolKind::Edit | ToolKind::Delete | ToolKind::Move)
    }

    /// The call's diffs, followed by the other files that it names.
    pub fn list_edits(&self) -> Vec<FileEdit> {
        let replace_all = ["replace_all", "replaceAll"].iter().any(|key| self.input[key] == true);
        let diffs = self.content.iter().filter_map(|part| match part {
            ToolCallContent::Diff(change) => {
                let path = change.path.to_string_lossy();
                let old = change.old_text.as_deref();
                Some(FileEdit::from_replacement(
                    &path,
                    old.unwrap_or_default(),
                    &change.new_text,
                    replace_all,
                ))
            }
            _ => None,
        });
        let mut edits: Vec<_> = diffs.collect();
        for path in self.paths.iter().filter(|_| self.changes_files()) {
            if edits.iter().all(|edit| edit.path != *path) {
                edits.push(FileEdit::new(path, Operation::Unspecified));
            }
        }
        edits
    }

    /// All that a user needs to review the call, apart from [`Self::list_edits`].
    pub fn build_details(&self) -> Vec<RequestDetail> {
        let mut details = Vec::new();
        let has_input = self.input.as_object().is_some_and(|input| !input.is_empty());
        if let Some(command) = self.command() {
            details.push(RequestDetail::Command(command.to_owned()));
            let directory =
                ["workdir", "directory", "cwd"].into_iter().find_map(|key| self.input[key].as_str());
            details.extend(directory.map(|directory| RequestDetail::Directory(directory.to_owned())));
            details.extend(
                self.input["description"]
                    .as_str()
                    .map(|description| RequestDetail::Note(description.to_owned())),
            );
            return details;
        }
        if !self.content.iter().any(|part| matches!(part, ToolCallContent::Diff(_))) {
            if self.kind == ToolKind::Execute && !has_input {
                details.push(RequestDetail::Command(self.title.clone()));
            } else if self.title != self.name() {
                details.push(RequestDetail::Note(self.title.clone()));
            }
            details.extend(text::flatten_fields("", &self.input));
        }
        details.extend(self.texts().map(|note| RequestDetail::Note(note.to_owned())));
        details
    }
}

pub fn get_block_text(block: &ContentBlock) -> Option<&str> {
    match block {
        ContentBlock::Text(block) => Some(&block.text),
        _ => None,
    }
}
