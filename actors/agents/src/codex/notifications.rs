//! Handles Codex's notifications.

use serde_json::Value;
use tetherline_protocol::agent::{AgentEvent, Failure, Notice, Outcome, Progress, Todo, TodoState, Usage};

use super::LOGIN_COMMAND;
use super::session::CodexSession;
use crate::driver::DriverOutput;
use crate::rpc::{self, JsonFields};
use crate::{failure, text};

const MAX_TRACKED_SUBAGENTS: usize = 64;

impl CodexSession {
    pub(super) fn handle_notification(&mut self, method: &str, params: &Value, output: &mut DriverOutput) {
        let item = &params["item"];
        // A helper agent has a thread of its own. Its requests are relayed, as are its tool calls, and its text is not.
        let is_main_thread = params["threadId"] == self.thread_id;
        self.capture_turn_id(params, output);
        self.report_diagnostic(method, params, output);
        match method {
            "serverRequest/resolved" => {
                let request = rpc::to_request_id(&params["requestId"]);
                if self.open_requests.remove(&request).is_some() {
                    output.push_event(AgentEvent::RequestWithdrawn(request));
                }
            }
            "account/rateLimits/updated" => self.update_rate_limits(&params["rateLimits"]),
            "item/started" => {
                self.report_tool_start(params, output);
                if item["type"] == "fileChange" {
                    self.edits.insert(item.str_field("id").to_owned(), item["changes"].clone());
                }
                if is_main_thread {
                    self.handle_item_started(item, output);
                }
            }
            "item/completed" => {
                self.report_tool_end(params, output);
                self.edits.remove(item.str_field("id"));
                if is_main_thread {
                    self.handle_item_completed(item, output);
                }
            }
            "thread/tokenUsage/updated"
                if !is_main_thread && !self.is_shared_with_terminal && !self.thread_id.is_empty() =>
            {
                self.count_subagent_tokens(params.str_field("threadId"), &params["tokenUsage"]);
            }
            "turn/started" | "turn/completed" | "thread/closed" if !is_main_thread => {
                self.track_subagent_turn(method == "turn/started", params, output);
            }
            _ if !is_main_thread => {}
            "thread/goal/updated" | "thread/goal/cleared" => self.update_goal(&params["goal"], output),
            "turn/started" => self.handle_turn_started(params["turn"]["id"].as_str(), output),
            "turn/completed" => self.handle_turn_completed(self.classify_outcome(&params["turn"]), output),
            // Codex asks for no approval of input to a running command. Empty input is only a poll.
            "item/commandExecution/terminalInteraction" if !params.str_field("stdin").is_empty() => {
                if let Some(turn) = &mut self.turn {
                    let input = params.str_field("stdin").trim_end().replace(['\n', '\r'], " ⏎ ");
                    let call_id = format!("{}:stdin", params.str_field("itemId"));
                    turn.begin_tool(&call_id, None, "Stdin", &input, output);
                    output.push_progress(Progress::ToolOutput {
                        call_id,
                        parent_call_id: None,
                        text: String::new(),
                        failed: false,
                    });
                }
            }
            "item/agentMessage/delta" => {
                self.streamed = true;
                if let Some(turn) = &mut self.turn {
                    turn.append_text(params.str_field("delta"), output);
                }
            }
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                output.push_progress(Progress::Thought(params.str_field("delta").to_owned()));
            }
            "turn/plan/updated" => output
                .push_progress(Progress::Todos(params.array_field("plan").iter().map(parse_todo).collect())),
            "thread/tokenUsage/updated" => self.update_token_usage(&params["tokenUsage"]),
            "error" if params["willRetry"] == true => {
                let error = &params["error"];
                let reason = error["additionalDetails"].as_str().unwrap_or(error.str_field("message"));
                output.push_progress(Progress::Retrying { reason: text::summarize(reason) });
            }
            _ => {}
        }
    }

    pub(super) fn handle_turn_started(&mut self, id: Option<&str>, output: &mut DriverOutput) {
        self.report_session_id(output);
        self.turn_id = id.map(str::to_owned);
        if self.turn.is_none() {
            output.push_event(AgentEvent::TurnStarted);
        }
        if self.turn.get_or_insert_default().stopping {
            self.interrupt(output);
        }
    }

    /// A turn that was joined midway reveals its ID only in the `params` of later messages.
    pub(super) fn capture_turn_id(&mut self, params: &Value, output: &mut DriverOutput) {
        let is_unknown = self.is_shared_with_terminal && self.turn.is_some() && self.turn_id.is_none();
        if is_unknown && params["threadId"] == self.thread_id && params["turnId"].is_string() {
            self.handle_turn_started(params["turnId"].as_str(), output);
        }
    }

    fn handle_item_started(&mut self, item: &Value, output: &mut DriverOutput) {
        let Some(turn) = &mut self.turn else { return };
        match item.str_field("type") {
            "agentMessage" if item["delivery"] != "async" => {
                self.streamed = false;
                turn.begin_message(output);
            }
            "commandExecution" => drop(self.commands_running.insert(item.str_field("id").to_owned())),
            "contextCompaction" => output.push_progress(Progress::Compacting),
            _ => {}
        }
    }

    fn handle_item_completed(&mut self, item: &Value, output: &mut DriverOutput) {
        match (item.str_field("type"), &mut self.turn) {
            // A question that Codex does not wait on. The user's next message answers it.
            ("agentMessage", _) if item["delivery"] == "async" => {
                output.push_event(AgentEvent::Notice(Notice::Message(item.str_field("text").to_owned())));
            }
            ("agentMessage", Some(turn)) if !self.streamed => {
                turn.append_text(item.str_field("text"), output)
            }
            ("plan", Some(turn)) => {
                turn.begin_message(output);
                turn.append_text(item.str_field("text"), output);
            }
            ("commandExecution", _) => {
                self.commands_running.remove(item.str_field("id"));
                self.report_background_count(output);
            }
            ("imageGeneration", _) => {
                output.events.extend(item["savedPath"].as_str().map(|path| AgentEvent::Image(path.into())));
            }
            ("contextCompaction", _) => output.push_event(AgentEvent::Notice(Notice::Compacted)),
            _ => {}
        }
    }

    fn update_goal(&mut self, goal: &Value, output: &mut DriverOutput) {
        // An update that was sent before a stop cleared the goal must not announce it again.
        if self.turn.as_ref().is_some_and(|turn| turn.stopping) {
            return;
        }
        let was_active = std::mem::replace(&mut self.has_active_goal, goal["status"] == "active");
        if self.has_active_goal && !was_active && !self.is_shared_with_terminal {
            output.push_event(AgentEvent::Notice(Notice::GoalStarted(text::summarize(
                goal.str_field("objective"),
            ))));
        }
        self.report_background_count(output);
    }

    fn track_subagent_turn(&mut self, is_running: bool, params: &Value, output: &mut DriverOutput) {
        // The other threads of a shared server belong to terminals.
        if self.is_shared_with_terminal || self.thread_id.is_empty() {
            return;
        }
        let thread = params.str_field("threadId");
        if !is_running {
            self.subagent_turns.remove(thread);
        } else if self.subagent_turns.len() < MAX_TRACKED_SUBAGENTS {
            self.subagent_turns.insert(thread.to_owned(), params["turn"].str_field("id").to_owned());
        }
        if !is_running && self.turn.is_none() && self.subagent_usage != Usage::default() {
            output.push_event(AgentEvent::PartialUsage(self.complete_usage(Usage::default())));
        }
        self.report_background_count(output);
    }

    fn count_subagent_tokens(&mut self, thread: &str, report: &Value) {
        let total = report["total"]["totalTokens"].as_u64().unwrap_or(0);
        if self.subagent_token_totals.insert(thread.to_owned(), total) != Some(total) {
            add_tokens(&mut self.subagent_usage, &report["last"]);
        }
        if self.subagent_token_totals.len() > MAX_TRACKED_SUBAGENTS {
            // Thread ids are time-ordered, so this drops the oldest.
            self.subagent_token_totals.pop_first();
        }
    }

    fn update_token_usage(&mut self, report: &Value) {
        let last = &report["last"];
        let total = report["total"]["totalTokens"].as_u64().unwrap_or(0);
        // A report is repeated when a request fails, and after a resume.
        let is_new = std::mem::replace(&mut self.last_total_tokens, total) != total;
        let Some(turn) = &mut self.turn else { return };
        let usage = &mut turn.usage;
        if is_new {
            add_tokens(usage, last);
        }
        usage.context_used = last["totalTokens"].as_u64();
        usage.context_size = report["modelContextWindow"].as_u64();
    }

    fn classify_outcome(&self, turn: &Value) -> Outcome {
        match turn.str_field("status") {
            "completed" => Outcome::Completed,
            "interrupted" => Outcome::Interrupted,
            _ => Outcome::Failed(self.classify_error(&turn["error"])),
        }
    }

    fn classify_error(&self, error: &Value) -> Failure {
        let message = error.str_field("message");
        let info = &error["codexErrorInfo"];
        let status = match info.as_str() {
            Some(name) if name == "usageLimitExceeded" || name.ends_with("SpendLimitExceeded") => {
                return Failure::UsageLimit { resets: self.limit_resets };
            }
            Some("sandboxError") => return Failure::SandboxUnavailable(text::truncate_tool_output(message)),
            Some("unauthorized") => Some(401),
            Some("rateLimitExceeded") => Some(429),
            Some("serverOverloaded" | "internalServerError") => Some(500),
            _ => info
                .as_object()
                .and_then(|info| info.values().find_map(|cause| cause["httpStatusCode"].as_u64())),
        };
        if self.uses_own_login && status == Some(401) {
            return Failure::NotLoggedIn { login: LOGIN_COMMAND.into() };
        }
        failure::classify_provider_error(status, message)
    }
}

fn add_tokens(usage: &mut Usage, counts: &Value) {
    for (total, key) in [
        (&mut usage.input_tokens, "inputTokens"),
        (&mut usage.cached_input_tokens, "cachedInputTokens"),
        (&mut usage.output_tokens, "outputTokens"),
    ] {
        *total = total.saturating_add(counts[key].as_u64().unwrap_or(0));
    }
}

fn parse_todo(step: &Value) -> Todo {
    let state = match step.str_field("status") {
        "completed" => TodoState::Done,
        "inProgress" => TodoState::Active,
        _ => TodoState::Pending,
    };
    Todo { text: step.str_field("step").to_owned(), state }
}
