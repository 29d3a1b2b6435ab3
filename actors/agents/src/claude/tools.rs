//! Formats Claude Code's tool calls: the summary line, the approval details and the to-do list.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tetherline_protocol::agent::{RequestDetail, Todo, TodoState};

use crate::edits::{FileEdit, Operation};
use crate::rpc::JsonFields;
use crate::text;

const SUMMARY_KEYS: &[&str] =
    &["command", "pattern", "file_path", "notebook_path", "url", "query", "skill", "description", "subject"];

pub fn summarize_input(input: &Value) -> &str {
    SUMMARY_KEYS.iter().find_map(|key| input[key].as_str()).unwrap_or_default()
}

/// Input that has no better form is shown field by field, so nothing is approved unseen.
pub fn build_details(tool: &str, input: &Value) -> (Vec<RequestDetail>, Vec<FileEdit>) {
    let mut details = Vec::new();
    let mut edits = Vec::new();
    let path = input["file_path"].as_str().or(input["notebook_path"].as_str());
    let rendered_keys: &[&str] = match (tool, input["command"].as_str(), path) {
        ("Bash" | "PowerShell" | "Monitor", Some(command), _) => {
            details.push(RequestDetail::Command(command.into()));
            details
                .extend((input["dangerouslyDisableSandbox"] == true).then_some(RequestDetail::LeavesSandbox));
            details.extend((input["run_in_background"] == true).then_some(RequestDetail::RunsInBackground));
            details.extend(input["description"].as_str().map(|note| RequestDetail::Note(note.into())));
            &["command", "description", "timeout", "dangerouslyDisableSandbox", "run_in_background"]
        }
        ("Write", _, Some(path)) => {
            edits.push(FileEdit::new(path, Operation::Write(input.str_field("content").into())));
            &["file_path", "content"]
        }
        ("Edit", _, Some(path)) => {
            let old = input.str_field("old_string");
            let new = input.str_field("new_string");
            edits.push(FileEdit::from_replacement(path, old, new, input["replace_all"] == true));
            &["file_path", "old_string", "new_string", "replace_all"]
        }
        ("NotebookEdit" | "MultiEdit", _, Some(path)) => {
            edits.push(FileEdit::new(path, Operation::Unspecified));
            &["file_path", "notebook_path"]
        }
        _ => &[],
    };
    let other_fields = input.as_object().into_iter().flatten();
    let other_fields = other_fields.filter(|(key, _)| !rendered_keys.contains(&key.as_str()));
    details.extend(other_fields.flat_map(|(key, value)| text::flatten_fields(key, value)));
    (details, edits)
}

/// The list that `TodoWrite` replaces whole, or `TaskCreate` and `TaskUpdate` change by id.
#[derive(Default, Serialize, Deserialize)]
pub struct TaskList(Vec<(String, Todo)>);

impl TaskList {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the new list if this call changed it.
    pub fn apply_tool_call(&mut self, tool: &str, input: &Value) -> Option<Vec<Todo>> {
        match tool {
            "TodoWrite" => Some(
                input["todos"].as_array()?.iter().filter_map(|item| parse_todo(item, "content")).collect(),
            ),
            "TaskUpdate" => {
                let index = self.0.iter().position(|(id, _)| input["taskId"] == **id)?;
                if input["status"].as_str()? == "deleted" {
                    self.0.remove(index);
                } else {
                    self.0.get_mut(index)?.1.state = parse_todo_state(input);
                }
                Some(self.snapshot_and_prune())
            }
            _ => None,
        }
    }

    /// A new task's id is only in the tool's result.
    pub fn add_created_task(&mut self, task: &Value) -> Option<Vec<Todo>> {
        let id = task["id"].as_str().filter(|id| self.0.iter().all(|(existing_id, _)| existing_id != id))?;
        self.0.push((id.to_owned(), parse_todo(task, "subject")?));
        Some(self.snapshot_and_prune())
    }

    fn snapshot_and_prune(&mut self) -> Vec<Todo> {
        let list: Vec<_> = self.0.iter().map(|(_, todo)| todo.clone()).collect();
        if list.iter().all(|todo| todo.state == TodoState::Done) {
            self.0.clear();
        }
        list
    }
}

fn parse_todo(item: &Value, text_key: &str) -> Option<Todo> {
    Some(Todo { text: text::summarize(item[text_key].as_str()?), state: parse_todo_state(item) })
}

fn parse_todo_state(item: &Value) -> TodoState {
    match item["status"].as_str() {
        Some("completed") => TodoState::Done,
        Some("in_progress") => TodoState::Active,
        _ => TodoState::Pending,
    }
}
