//! Handles the `session/update` notifications of an ACP agent.

use agent_client_protocol_schema::v1::{
    ContentBlock, ContentChunk, PlanEntry, PlanEntryStatus, SessionNotification, SessionUpdate,
    ToolCallStatus, ToolCallUpdate,
};
use serde_json::{Value, json};
use tetherline_protocol::agent::{AgentEvent, Notice, Progress, Todo, TodoState};

use super::entry::Quirk;
use super::session::AcpSession;
use super::tool::{ToolCallState, get_block_text};
use crate::driver::DriverOutput;
use crate::rpc::{self, JsonFields};
use crate::text;

const MAX_UNPROMPTED_BYTES: usize = 16 << 10;

impl AcpSession {
    pub(super) fn handle_notification(&mut self, method: &str, params: Value, output: &mut DriverOutput) {
        if method == "$/cancel_request" {
            return self.cancel_request(rpc::to_request_id(&params["requestId"]), output);
        }
        if method != "session/update" {
            self.handle_cursor_notification(method, &params, output);
            return;
        }
        let Ok(SessionNotification { session_id, update, .. }) = serde_json::from_value(params) else {
            return;
        };
        if self.id.as_deref().is_some_and(|id| id != &*session_id.0) {
            return;
        }
        if !matches!(update, SessionUpdate::AgentMessageChunk(_)) {
            self.flush_unprompted_text(output);
        }
        match update {
            SessionUpdate::AgentMessageChunk(chunk) if self.turn.is_none() => {
                if let Some(buffer) = &mut self.unprompted_text {
                    buffer.push_str(&format_block(&chunk.content));
                    if buffer.len() > MAX_UNPROMPTED_BYTES {
                        self.flush_unprompted_text(output);
                    }
                }
            }
            SessionUpdate::AvailableCommandsUpdate(list) => {
                self.commands =
                    Some(list.available_commands.into_iter().map(|command| command.name).collect());
            }
            SessionUpdate::CurrentModeUpdate(mode) => {
                self.handle_mode_change(&mode.current_mode_id.0, output)
            }
            SessionUpdate::ConfigOptionUpdate(update) => {
                self.selectors.update_from_options(update.config_options);
                if let Some(mode) = self.selectors.mode.current.clone() {
                    self.handle_mode_change(&mode, output);
                }
            }
            // Loading a session replays its whole history.
            _ if !self.is_prompting() => {}
            SessionUpdate::AgentMessageChunk(chunk) => self.handle_message_chunk(&chunk, output),
            SessionUpdate::AgentThoughtChunk(chunk) => match get_block_text(&chunk.content) {
                Some(retry) if retry.trim_start().starts_with("[Retry ") => {
                    output.push_progress(Progress::Retrying { reason: text::summarize(retry) });
                }
                Some(thought) => output.push_progress(Progress::Thought(thought.to_owned())),
                None => {}
            },
            SessionUpdate::ToolCall(call) => self.handle_tool_update(call.into(), output),
            SessionUpdate::ToolCallUpdate(update) => self.handle_tool_update(update, output),
            SessionUpdate::Plan(plan) => output
                .push_progress(Progress::Todos(plan.entries.into_iter().map(convert_plan_entry).collect())),
            SessionUpdate::UsageUpdate(report) => {
                if let Some(turn) = &mut self.turn {
                    let dollars = report.cost.filter(|cost| cost.currency == "USD" && cost.amount > 0.0);
                    turn.usage.total_cost = dollars.map(|cost| cost.amount);
                    turn.usage.context_used = Some(report.used);
                    turn.usage.context_size = Some(report.size).filter(|size| *size > 0);
                }
            }
            _ => {}
        }
    }

    /// ACP marks no end of a message between turns, so the next update or prompt ends it.
    pub(super) fn flush_unprompted_text(&mut self, output: &mut DriverOutput) {
        let text = self.unprompted_text.as_mut().map(std::mem::take).unwrap_or_default();
        if !text.trim().is_empty() {
            output.push_event(AgentEvent::Notice(Notice::Message(text)));
        }
    }

    fn handle_message_chunk(&mut self, chunk: &ContentChunk, output: &mut DriverOutput) {
        let text = &*format_block(&chunk.content);
        if let Some(mode) =
            text.strip_prefix("[MODE_UPDATE] ").filter(|_| self.catalog_entry().quirk == Quirk::Gemini)
        {
            return self.handle_mode_change(mode.trim(), output);
        }
        if text.starts_with("Info: Request failed") && self.catalog_entry().quirk == Quirk::Copilot {
            return output.push_progress(Progress::Retrying { reason: text::summarize(text) });
        }
        let Some(turn) = &mut self.turn else { return };
        let id = chunk.message_id.as_ref().map(ToString::to_string);
        if id.is_some() && std::mem::replace(&mut self.message_id, id) != self.message_id {
            turn.begin_message(output);
        }
        turn.append_text(text, output);
    }

    /// Outside a turn the agent only echoes what we set, or restores a mode that we will replace.
    fn handle_mode_change(&mut self, id: &str, output: &mut DriverOutput) {
        self.selectors.mode.current = Some(id.to_owned());
        let entry = self.catalog_entry();
        if !self.is_prompting() || entry.find_mode_mapping(&self.settings).ids.contains(&id) {
            return;
        }
        let mapping = entry.mode_mappings.iter().find(|mapping| mapping.ids.contains(&id));
        if let Some(mode) = mapping.and_then(|mapping| entry.to_agent_kind().find_mode(mapping.mode)) {
            self.settings.mode = Some(mode.name.to_owned());
            output.push_event(AgentEvent::Mode(mode.name.to_owned()));
        }
    }

    fn handle_tool_update(&mut self, update: ToolCallUpdate, output: &mut DriverOutput) {
        let id = update.tool_call_id.to_string();
        let mut tool = self.tools.remove(&id).unwrap_or_default();
        tool.update(update.fields);
        let failed = tool.status == ToolCallStatus::Failed;
        let ended = failed || tool.status == ToolCallStatus::Completed;
        if ended || tool.has_complete_input() {
            self.report_tool_start(&id, &mut tool, output);
        }
        if ended {
            let text = text::truncate_tool_output(tool.texts().next().unwrap_or_default());
            output.push_progress(Progress::ToolOutput { call_id: id, parent_call_id: None, text, failed });
        } else {
            self.tools.insert(id, tool);
        }
    }

    pub(super) fn report_tool_start(
        &mut self,
        call_id: &str,
        tool: &mut ToolCallState,
        output: &mut DriverOutput,
    ) {
        if let (Some(turn), false) = (&mut self.turn, tool.is_reported || tool.name().is_empty()) {
            turn.begin_tool(call_id, None, tool.name(), tool.summary(), output);
            tool.is_reported = true;
        }
    }
}

/// Formats `block` as Markdown. Binary content is represented by its MIME type, since a driver writes no file.
fn format_block(block: &ContentBlock) -> String {
    if let Some(text) = get_block_text(block) {
        return text.to_owned();
    }
    let block = json!(block);
    let content = block.get("resource").unwrap_or(&block);
    let reference = content["uri"].as_str().filter(|uri| !uri.starts_with("data:"));
    match content["text"].as_str() {
        Some(text) => format!("\n\n{text}\n\n"),
        None => format!(" `{}` ", reference.unwrap_or(content.str_field("mimeType")).replace('`', "%60")),
    }
}

fn convert_plan_entry(entry: PlanEntry) -> Todo {
    let state = match entry.status {
        PlanEntryStatus::Completed => TodoState::Done,
        PlanEntryStatus::InProgress => TodoState::Active,
        _ => TodoState::Pending,
    };
    Todo { text: entry.content, state }
}
