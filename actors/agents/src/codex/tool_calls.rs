//! Reports the items that are tool calls, of the main thread and of sub-agents' threads.

use serde_json::Value;
use tetherline_protocol::agent::Progress;

use super::requests;
use super::session::CodexSession;
use crate::driver::DriverOutput;
use crate::rpc::JsonFields;
use crate::text;
use crate::turn::{EDIT_TOOL, SHELL_TOOL};

const MAX_TRACKED_SUBAGENTS: usize = 64;

impl CodexSession {
    pub(super) fn report_tool_start(&mut self, params: &Value, output: &mut DriverOutput) {
        let item = &params["item"];
        self.track_subagents(item);
        let parent_call_id = self.find_parent_call_id(params);
        if let (Some(turn), Some((name, summary))) = (&mut self.turn, describe_tool_call(params)) {
            turn.begin_tool(item.str_field("id"), parent_call_id.as_deref(), name, &summary, output);
        }
    }

    pub(super) fn report_tool_end(&mut self, params: &Value, output: &mut DriverOutput) {
        let item = &params["item"];
        self.track_subagents(item);
        if self.turn.is_some() && describe_tool_call(params).is_some() {
            output.push_progress(Progress::ToolOutput {
                call_id: item.str_field("id").to_owned(),
                parent_call_id: self.find_parent_call_id(params),
                text: text::truncate_tool_output(&extract_result(item)),
                failed: item["status"].as_str().is_some_and(|status| status != "completed")
                    || item["success"] == false,
            });
        }
    }

    /// `None` for the main thread. The thread id substitutes for a call that was not observed.
    fn find_parent_call_id(&self, params: &Value) -> Option<String> {
        let thread = params["threadId"].as_str().filter(|thread| *thread != self.thread_id)?;
        let parent = self.subagent_parents.iter().find(|(subagent_thread, _)| subagent_thread == thread);
        Some(parent.map_or(thread, |(_, call_id)| call_id).to_owned())
    }

    fn track_subagents(&mut self, item: &Value) {
        let threads = item.array_field("receiverThreadIds").iter().chain([&item["agentThreadId"]]);
        for thread in threads.filter_map(Value::as_str) {
            if self.subagent_parents.iter().all(|(subagent_thread, _)| subagent_thread != thread) {
                self.subagent_parents.truncate(MAX_TRACKED_SUBAGENTS - 1);
                self.subagent_parents.push_front((thread.to_owned(), item.str_field("id").to_owned()));
            }
        }
    }
}

/// The tool's name and summary, if `params` names a thread and its `item` is a tool call.
fn describe_tool_call(params: &Value) -> Option<(&str, String)> {
    let item = params.get("threadId").and(params.get("item"))?;
    Some(match item.str_field("type") {
        "commandExecution" => (SHELL_TOOL, requests::unwrap_shell_command(item.str_field("command"))),
        "fileChange" => {
            let paths: Vec<_> =
                item.array_field("changes").iter().map(|change| change.str_field("path")).collect();
            (EDIT_TOOL, paths.join(", "))
        }
        "mcpToolCall" | "dynamicToolCall" => (item.str_field("tool"), item["arguments"].to_string()),
        "webSearch" => ("WebSearch", item.str_field("query").to_owned()),
        "imageView" => ("Read", item.str_field("path").to_owned()),
        "collabAgentToolCall" => ("Agent", item.str_field("prompt").to_owned()),
        "subAgentActivity" if item["kind"] == "started" => ("Agent", item.str_field("agentPath").to_owned()),
        _ => return None,
    })
}

fn extract_result(item: &Value) -> String {
    let blocks = item["result"].array_field("content").iter().chain(item.array_field("contentItems"));
    let texts = [&item["aggregatedOutput"], &item["error"]["message"]]
        .into_iter()
        .chain(blocks.map(|block| &block["text"]));
    texts.filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
}
