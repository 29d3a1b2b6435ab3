//! Claude Code's protocol as a state machine.
//!
//! Its results do not match prompts one to one: a background command that ends starts a turn of
//! its own. So each prompt has an id, and only a result for that id ends the prompted turn.

use std::collections::BTreeMap;
use std::mem::take;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tetherline_protocol::SECOND;
use tetherline_protocol::agent::{
    AgentCommand, AgentEvent, Answer, Failure, Launch, Notice, Outcome, Progress, Prompt, Request, Settings,
    Start, TurnEnd, Usage,
};
use tetherline_protocol::ids::RequestId;

use super::outcome::{self, PendingError};
use super::requests::{self, ResponseKind};
use super::tools::{self, TaskList};
use super::wire::{Envelope, Message, StreamEvent, TurnResult, decode, extract_text, sum_model_tokens};
use super::{KIND, diagnostics};
use crate::driver::{Driver, DriverOutput, ProcessExit};
use crate::elicitation::Elicitation;
use crate::notices::NoticeFilter;
use crate::rpc::JsonFields;
use crate::turn::Turn;
use crate::{text, version};

const INITIALIZE: &str = "initialize";
const GET_USAGE: &str = "get_usage";
const GET_VERSION: &str = "get_binary_version";
const SETTINGS_ID_PREFIX: &str = "settings-";
/// The model name on messages that Claude Code generates itself, such as errors.
const SYNTHETIC_MODEL: &str = "<synthetic>";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClaudeDriver {
    #[serde(rename = "session")]
    session: String,
    #[serde(rename = "mode")]
    mode: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "running")]
    running: Option<RunningTurn>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[serde(rename = "open")]
    open_requests: BTreeMap<RequestId, ResponseKind>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "background")]
    background_task_ids: Vec<String>,
    #[serde(skip_serializing_if = "TaskList::is_empty")]
    #[serde(rename = "tasks")]
    tasks: TaskList,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "cannot_resume")]
    resume_error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "allow_rules")]
    allow_rules: Vec<String>,
    /// The running cost total at the start of the next turn to end, if the hub may know another.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "baseline_cost")]
    baseline_cost: Option<f64>,
    /// A resumed process restores its total from the transcript, and has been asked for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "awaits_baseline_cost")]
    awaits_baseline_cost: bool,
    /// It honours `client_composed`. This is checked before the first prompt that depends on it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "supports_literal_prompts")]
    supports_literal_prompts: bool,
    /// Prompts and steers that wait for the response to [`GET_VERSION`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "held_commands")]
    held_commands: Vec<AgentCommand>,
    /// The number of control requests sent, from which their IDs are derived.
    #[serde(rename = "requests", skip_serializing_if = "is_zero")]
    request_count: u64,
    /// The result of [`sum_model_tokens`] at the end of the last turn, if it is known.
    #[serde(rename = "tokens", skip_serializing_if = "Option::is_none")]
    baseline_tokens: Option<[u64; 3]>,
    #[serde(rename = "model", skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    /// The provider's model, which applies when the settings name none.
    #[serde(rename = "default_model", skip_serializing_if = "Option::is_none")]
    default_model: Option<String>,
    #[serde(rename = "effort", skip_serializing_if = "Option::is_none")]
    effort: Option<String>,
    #[serde(rename = "reported_notices", skip_serializing_if = "NoticeFilter::is_empty")]
    reported_notices: NoticeFilter,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct RunningTurn {
    /// The id of the prompt, unless the agent began the turn itself.
    #[serde(rename = "prompt")]
    prompt_id: Option<String>,
    #[serde(rename = "turn")]
    turn: Turn,
    #[serde(rename = "trouble")]
    pending_error: PendingError,
    /// Each content block of a message repeats its usage, which is counted once.
    #[serde(rename = "counted_message_id")]
    counted_message_id: Option<String>,
}

impl ClaudeDriver {
    pub fn start(launch: &Launch, mode: &str, output: &mut DriverOutput) -> Self {
        let options = &launch.program.options;
        let appended =
            [options.get_str("append_system_prompt").unwrap_or_default(), &launch.instructions].join("\n\n");
        // Without the last field, a session permanently keeps the instructions of its first turn.
        let mut request = json!({"subtype": INITIALIZE, "appendSystemPrompt": appended.trim(), "systemPromptSnapshot": false});
        if let Some(prompt) = options.get_str("system_prompt") {
            request["systemPrompt"] = json!([prompt]);
        }
        output.send(&json!({"type": "control_request", "request_id": INITIALIZE, "request": request}));
        let session = match &launch.start {
            Start::Resume(session) => session.clone(),
            Start::Fresh | Start::Fork(_) => String::new(),
        };
        let mut driver = Self {
            session,
            mode: mode.to_owned(),
            model: launch.settings.model.clone(),
            default_model: launch.program.provider.as_ref().and_then(|provider| provider.model.clone()),
            effort: launch.settings.effort.clone(),
            ..Self::default()
        };
        driver.request_baseline_cost(&launch.start, output);
        driver.set_allow_rules(launch.settings.allow_rules.clone(), output);
        driver
    }

    /// A change of mode needs a new process, so it never arrives in `settings`.
    fn apply_settings(&mut self, settings: Settings, output: &mut DriverOutput) {
        if self.model != settings.model {
            self.model = settings.model;
            let model = self.model.as_ref().or(self.default_model.as_ref());
            self.send_settings_request(json!({"subtype": "set_model", "model": model}), output);
        }
        if self.effort != settings.effort {
            self.effort = settings.effort;
            let request = json!({"subtype": "apply_flag_settings", "settings": {"effortLevel": self.effort}});
            self.send_settings_request(request, output);
        }
        self.set_allow_rules(settings.allow_rules, output);
    }

    fn send_settings_request(&mut self, request: Value, output: &mut DriverOutput) {
        self.request_count += 1;
        let id = format!("{SETTINGS_ID_PREFIX}{}", self.request_count);
        output.send(&json!({"type": "control_request", "request_id": id, "request": request}));
    }

    fn send_answer(&mut self, request: RequestId, answer: Answer, output: &mut DriverOutput) {
        let result = match self.open_requests.remove(&request) {
            None => return,
            Some(ResponseKind::Elicitation(form)) => match form.resolve_answer(&request, &answer, output) {
                Some(result) => result,
                None => return drop(self.open_requests.insert(request, ResponseKind::Elicitation(form))),
            },
            Some(response_kind) => requests::build_decision(response_kind, answer),
        };
        let response = json!({"subtype": "success", "request_id": request, "response": result});
        output.send(&json!({"type": "control_response", "response": response}));
    }

    /// The result's own `usage` excludes sub-agents and internal calls, which the running totals include.
    fn add_subagent_tokens(&mut self, result: &TurnResult, usage: &mut Usage) {
        if result.models.is_empty() {
            return;
        }
        let totals = sum_model_tokens(&result.models);
        let Some(baseline) = self.baseline_tokens.replace(totals) else { return };
        let counts = [&mut usage.input_tokens, &mut usage.cached_input_tokens, &mut usage.output_tokens];
        for (count, (total, previous_total)) in counts.into_iter().zip(totals.into_iter().zip(baseline)) {
            *count = total.saturating_sub(previous_total).max(*count);
        }
    }

    /// Every 429 on a subscription is `rejected`, as is a request paid by credits. Only an exhausted
    /// plan names its limit.
    fn handle_rate_limit(&mut self, info: &Value) {
        let Some(running) = &mut self.running else { return };
        let names_limit = !info["resetsAt"].is_null() || !info["rateLimitType"].is_null();
        if info["status"] == "rejected" && names_limit && info["isUsingOverage"] != true {
            let resets = info["resetsAt"].as_i64().map(|seconds| seconds.saturating_mul(SECOND));
            running.pending_error = PendingError::UsageLimit { resets };
        }
    }

    fn set_allow_rules(&mut self, allow_rules: Vec<String>, output: &mut DriverOutput) {
        if self.allow_rules != allow_rules {
            self.send_control_request(requests::build_rules_request(&allow_rules), output);
            self.allow_rules = allow_rules;
        }
    }

    fn request_baseline_cost(&mut self, start: &Start, output: &mut DriverOutput) {
        if *start == Start::Fresh {
            self.baseline_cost = Some(0.0);
            self.baseline_tokens = Some([0; 3]);
        } else {
            self.awaits_baseline_cost = true;
            let request = json!({"subtype": GET_USAGE, "skip_behaviors": true});
            output.send(&json!({"type": "control_request", "request_id": GET_USAGE, "request": request}));
        }
    }

    /// Returns whether `prompt` must wait until the version is known.
    fn needs_version_check(&self, prompt: &Prompt) -> bool {
        let is_expandable = prompt.text.contains('@') || prompt.text.trim_start().starts_with('/');
        !self.held_commands.is_empty() || (prompt.literal && is_expandable && !self.supports_literal_prompts)
    }

    fn hold_for_version_check(&mut self, command: AgentCommand, output: &mut DriverOutput) {
        if self.held_commands.is_empty() {
            let request = json!({"subtype": GET_VERSION});
            output.send(&json!({"type": "control_request", "request_id": GET_VERSION, "request": request}));
        }
        self.held_commands.push(command);
    }

    /// `reported` is `None` if the agent is too old to know the request.
    fn handle_version(&mut self, reported: Option<&str>, output: &mut DriverOutput) {
        let result = match reported {
            Some(reported) => version::check_version(KIND.name, reported),
            None => Err(version::build_version_failure(KIND.name, "(unknown version)")),
        };
        self.supports_literal_prompts = result.is_ok();
        for command in take(&mut self.held_commands) {
            match (&result, command) {
                (Ok(()), command) => self.handle_command(command, output),
                (Err(failure), AgentCommand::Prompt(_)) => {
                    Turn::default().end(Outcome::Failed(failure.clone()), output);
                }
                (Err(failure), _) => output.push_event(AgentEvent::Notice(Notice::Problem(failure.clone()))),
            }
        }
    }

    fn start_turn(&mut self, prompt: &Prompt, output: &mut DriverOutput) {
        self.running = Some(RunningTurn {
            prompt_id: Some(send_user_message(prompt, output)),
            ..RunningTurn::default()
        });
    }

    fn send_control_request(&mut self, request: Value, output: &mut DriverOutput) {
        self.request_count += 1;
        output.send(&json!({"type": "control_request", "request_id": format!("r{}", self.request_count), "request": request}));
    }

    fn handle_system(&mut self, line: &Envelope<'_>, raw_line: &str, output: &mut DriverOutput) {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct System {
            #[serde(rename = "permissionMode")]
            mode: Option<String>,
            status: Value,
            tasks: Vec<Value>,
            content: Value,
            error: Value,
            error_status: Option<u64>,
            compact_error: Option<String>,
            mcp_servers: Vec<Value>,
        }
        let system: System = serde_json::from_str(raw_line).unwrap_or_default();
        match &*line.subtype {
            "init" => {
                self.update_session_id(line, output);
                if self.running.is_none() {
                    self.running = Some(RunningTurn::default());
                    output.push_event(AgentEvent::TurnStarted);
                }
                diagnostics::report_failed_servers(&system.mcp_servers, &mut self.reported_notices, output);
            }
            "status" => {
                if let Some(mode) =
                    system.mode.and_then(|mode| KIND.find_mode(&mode)).filter(|mode| mode.name != self.mode)
                {
                    self.mode = mode.name.to_owned();
                    output.push_event(AgentEvent::Mode(self.mode.clone()));
                }
                if let Some(error) = system.compact_error {
                    self.reported_notices.report_warning(&format!("compaction failed: {error}"), output);
                }
                if system.status == "compacting" {
                    output.push_progress(Progress::Compacting);
                }
            }
            "compact_boundary" => output.push_event(AgentEvent::Notice(Notice::Compacted)),
            "api_retry" => {
                let error = extract_text(&system.error).replace('_', " ");
                let reason =
                    system.error_status.map_or(error.clone(), |status| format!("{error} ({status})"));
                output.push_progress(Progress::Retrying { reason });
            }
            "background_tasks_changed" => {
                let tasks = system.tasks.iter().filter(|task| task["ambient"] != true);
                self.background_task_ids = tasks.map(|task| task.str_field("task_id").to_owned()).collect();
                output.push_event(AgentEvent::BackgroundTaskCount(self.background_task_ids.len()));
            }
            "local_command_output" => {
                if let Some(running) = &mut self.running {
                    running.turn.append_text(&extract_text(&system.content), output);
                }
            }
            _ => diagnostics::report_diagnostic(
                &serde_json::from_str(raw_line).unwrap_or_default(),
                self.running.as_mut().map(|running| &mut running.turn),
                &mut self.reported_notices,
                output,
            ),
        }
    }

    /// Reports the session ID if it changed, as it does after `/clear`.
    fn update_session_id(&mut self, line: &Envelope<'_>, output: &mut DriverOutput) {
        if let Some(id) = line.session_id.filter(|id| !id.is_empty() && *id != self.session) {
            self.session = id.to_owned();
            output.push_event(AgentEvent::Session { id: id.to_owned(), resumable: true });
        }
    }

    fn handle_stream_event(&mut self, event: &StreamEvent<'_>, output: &mut DriverOutput) {
        let Some(RunningTurn { turn, .. }) = &mut self.running else { return };
        if event.kind == "message_start" {
            turn.begin_message(output);
        } else if let Some(tokens) = &event.usage {
            turn.usage.output_tokens = turn.usage.output_tokens.saturating_add(tokens.total_output());
        } else if let Some(text) = &event.delta.text {
            turn.append_text(text, output);
        } else if let Some(thought) = event.delta.thinking.clone().filter(|thought| !thought.is_empty()) {
            output.push_progress(Progress::Thought(thought));
        }
    }

    /// Handles an assistant message. Its text has already been streamed.
    fn handle_assistant(&mut self, line: &Envelope<'_>, output: &mut DriverOutput) {
        let (Some(running), Some(message)) = (&mut self.running, decode::<Message>(line.message)) else {
            return;
        };
        let is_main = line.parent_tool_use_id.is_none();
        if let (Some(error), PendingError::None, true) = (decode(line.error), &running.pending_error, is_main)
        {
            running.pending_error = PendingError::Code(error);
        }
        if let Some(tokens) = message.usage.as_ref().filter(|_| message.id != running.counted_message_id) {
            running.counted_message_id = message.id;
            let usage = &mut running.turn.usage;
            usage.input_tokens = usage.input_tokens.saturating_add(tokens.total_input());
            usage.cached_input_tokens = usage.cached_input_tokens.saturating_add(tokens.get_cached_input());
            // The main thread's final output count arrives in a stream event.
            if !is_main {
                usage.output_tokens = usage.output_tokens.saturating_add(tokens.total_output());
            }
        }
        if let Some(model) = message.model.filter(|model| is_main && model != SYNTHETIC_MODEL) {
            running.turn.usage.model = Some(model);
            running.turn.usage.context_used =
                message.usage.map(|tokens| tokens.total_input().saturating_add(tokens.total_output()));
        }
        for block in message.content.iter().filter(|block| block.kind == "tool_use") {
            match self.tasks.apply_tool_call(&block.name, &block.input) {
                Some(todos) if is_main => output.push_progress(Progress::Todos(todos)),
                _ => running.turn.begin_tool(
                    &block.id,
                    decode(line.parent_tool_use_id),
                    &block.name,
                    tools::summarize_input(&block.input),
                    output,
                ),
            }
        }
    }

    fn handle_tool_results(&mut self, line: &Envelope<'_>, output: &mut DriverOutput) {
        #[derive(Deserialize)]
        struct Created {
            task: Value,
        }
        if let Some(todos) =
            decode(line.tool_use_result).and_then(|Created { task }| self.tasks.add_created_task(&task))
        {
            output.push_progress(Progress::Todos(todos));
        }
        let blocks = decode::<Message>(line.message).unwrap_or_default().content;
        for block in blocks.iter().filter(|block| block.kind == "tool_result" && self.running.is_some()) {
            let text = text::truncate_tool_output(&extract_text(&block.content));
            output.push_progress(Progress::ToolOutput {
                call_id: block.tool_use_id.clone(),
                parent_call_id: decode(line.parent_tool_use_id),
                text,
                failed: block.is_error == Some(true),
            });
        }
    }

    fn handle_result(&mut self, line: &Envelope<'_>, raw_line: &str, output: &mut DriverOutput) {
        let parse_error = |error| TurnResult {
            is_error: true,
            errors: vec![format!("its result cannot be read: {error}")],
            ..TurnResult::default()
        };
        let result: TurnResult = serde_json::from_str(raw_line).unwrap_or_else(parse_error);
        if let Some(resume_error) = outcome::find_resume_error(&result) {
            self.resume_error = Some(resume_error.clone());
            return;
        }
        self.update_session_id(line, output);
        let is_attributed =
            !result.user_message_uuids.is_empty() || result.origin["kind"] == "task-notification";
        let is_ended = |running: &mut RunningTurn| {
            !is_attributed
                || running.prompt_id.as_ref().is_none_or(|prompt| result.user_message_uuids.contains(prompt))
        };
        let Some(RunningTurn { mut turn, pending_error, .. }) = self.running.take_if(is_ended) else {
            if let Some(message) = result.result.filter(|message| !message.is_empty()) {
                output.push_event(AgentEvent::Notice(Notice::Message(message)));
            }
            if let Some(running) = &mut self.running {
                running.turn.stopping = take(&mut running.turn).stopping;
            }
            return;
        };
        let mut outcome = outcome::classify_result(&result, pending_error, turn.stopping);
        match (turn.hook_stop_reason.take(), result.terminal_reason.as_deref()) {
            _ if outcome != Outcome::Completed => {}
            // A `Stop` hook runs after the answer is complete.
            (Some(reason), Some("stop_hook_prevented")) => {
                turn.reported_notices.report_warning(&reason, output)
            }
            (reason, Some("hook_stopped")) | (reason @ Some(_), _) => {
                outcome = Outcome::Failed(Failure::StoppedByHook(reason.unwrap_or_default()));
            }
            (None, _) => {}
        }
        let mut usage = take(&mut turn.usage);
        if let Some(tokens) = &result.usage {
            (usage.input_tokens, usage.output_tokens) = (tokens.total_input(), tokens.total_output());
            usage.cached_input_tokens = tokens.get_cached_input();
        }
        self.add_subagent_tokens(&result, &mut usage);
        usage.total_cost = result.total_cost_usd;
        usage.baseline_cost = self.baseline_cost.take();
        self.awaits_baseline_cost = false;
        let matches_model =
            |(name, _): &(&String, _)| usage.model.as_ref().is_some_and(|model| name.starts_with(model));
        usage.context_size =
            result.models.iter().find(matches_model).and_then(|(_, model)| model.context_window);
        let answer = result.result.filter(|answer| {
            !result.is_error && !matches!(outcome, Outcome::Failed(_)) && !answer.trim().is_empty()
        });
        let text = answer.unwrap_or_else(|| turn.text().to_owned());
        output.push_event(AgentEvent::TurnEnded(TurnEnd { outcome, text, usage }));
    }

    /// A prompt that was stopped before it began gets no result.
    fn handle_command_lifecycle(&mut self, line: &Envelope<'_>, output: &mut DriverOutput) {
        let is_dropped = |running: &mut RunningTurn| {
            running.prompt_id.as_deref() == line.command_uuid
                && running.turn.stopping
                && decode(line.state) == Some("cancelled")
        };
        if let Some(running) = self.running.take_if(is_dropped) {
            running.turn.end(Outcome::Interrupted, output);
        }
    }

    /// Handles the message types that are too rare to have their own structs.
    fn handle_control(&mut self, kind: &str, line: &Value, output: &mut DriverOutput) {
        let id = RequestId::from(line.str_field("request_id"));
        match kind {
            "control_request" if line["request"]["subtype"] == "can_use_tool" => {
                let (response_kind, subject, edits) = requests::parse_request(&line["request"]);
                self.open_requests.insert(id.clone(), response_kind);
                output.push_request(Request { id, subject }, edits);
            }
            "control_request" if line["request"]["subtype"] == "elicitation" => {
                let request = &line["request"];
                let form = Elicitation::new(
                    request.str_field("mcp_server_name"),
                    request,
                    &request["requested_schema"],
                );
                let subject = form.build_subject();
                self.open_requests.insert(id.clone(), ResponseKind::Elicitation(form));
                output.push_request(Request { id, subject }, Vec::new());
            }
            "control_request" => {
                let refusal = json!({"subtype": "error", "request_id": id, "error": "This client does not support that."});
                output.send(&json!({"type": "control_response", "response": refusal}));
                output.push_event(AgentEvent::Notice(Notice::RefusedRequest(
                    line["request"].str_field("subtype").to_owned(),
                )));
            }
            "control_cancel_request" if self.open_requests.remove(&id).is_some() => {
                output.push_event(AgentEvent::RequestWithdrawn(id))
            }
            "control_response" if line["response"]["request_id"] == INITIALIZE => {
                let models = line["response"]["response"].array_field("models").iter();
                output.push_event(AgentEvent::Models(
                    models.map(|model| model.str_field("value").to_owned()).collect(),
                ));
            }
            "control_response"
                if line["response"]["request_id"] == GET_USAGE && self.awaits_baseline_cost =>
            {
                let session = &line["response"]["response"]["session"];
                self.baseline_cost = session["total_cost_usd"].as_f64();
                self.baseline_tokens = BTreeMap::deserialize(&session["model_usage"])
                    .ok()
                    .map(|models| sum_model_tokens(&models));
            }
            "control_response" if line["response"]["request_id"] == GET_VERSION => {
                self.handle_version(line["response"]["response"]["version"].as_str(), output);
            }
            "control_response"
                if line["response"].str_field("request_id").starts_with(SETTINGS_ID_PREFIX) =>
            {
                if let Some(error) = line["response"]["error"].as_str() {
                    let message =
                        text::truncate_tool_output(&format!("the setting was not applied: {error}"));
                    output.push_event(AgentEvent::Notice(Notice::Warning(message)));
                }
            }
            "conversation_reset" => {
                (self.baseline_cost, self.awaits_baseline_cost) = (Some(0.0), false);
                self.baseline_tokens = Some([0; 3]);
            }
            "rate_limit_event" => self.handle_rate_limit(&line["rate_limit_info"]),
            _ => {}
        }
    }
}

impl Driver for ClaudeDriver {
    fn handle_command(&mut self, command: AgentCommand, output: &mut DriverOutput) {
        match command {
            AgentCommand::Prompt(ref prompt) | AgentCommand::Steer(ref prompt)
                if self.needs_version_check(prompt) =>
            {
                self.hold_for_version_check(command, output);
            }
            AgentCommand::Prompt(prompt) => self.start_turn(&prompt, output),
            AgentCommand::Compact => {
                self.start_turn(&Prompt { text: "/compact".into(), ..Prompt::default() }, output)
            }
            AgentCommand::Steer(prompt) => drop(send_user_message(&prompt, output)),
            AgentCommand::Answer { request, answer } => self.send_answer(request, answer, output),
            AgentCommand::Interrupt => {
                if take(&mut self.held_commands).iter().any(|held| matches!(held, AgentCommand::Prompt(_))) {
                    Turn::default().end(Outcome::Interrupted, output);
                }
                if let Some(running) = &mut self.running {
                    running.turn.stopping = true;
                }
                self.send_control_request(json!({"subtype": "interrupt", "cancel_queued": true}), output);
                output
                    .events
                    .extend(take(&mut self.open_requests).into_keys().map(AgentEvent::RequestWithdrawn));
            }
            AgentCommand::StopBackground => {
                for task in self.background_task_ids.clone() {
                    self.send_control_request(json!({"subtype": "stop_task", "task_id": task}), output);
                }
            }
            AgentCommand::Configure(settings) => self.apply_settings(settings, output),
            AgentCommand::HostReply { .. } => {}
        }
    }

    fn handle_line(&mut self, raw_line: &str, output: &mut DriverOutput) {
        let Ok(line) = serde_json::from_str::<Envelope<'_>>(raw_line) else { return };
        match (&*line.kind, &line.event) {
            ("stream_event", Some(event)) if line.parent_tool_use_id.is_none() => {
                self.handle_stream_event(event, output)
            }
            ("stream_event", _) => {}
            ("assistant", _) => self.handle_assistant(&line, output),
            ("user", _) => self.handle_tool_results(&line, output),
            ("system", _) => self.handle_system(&line, raw_line, output),
            ("result", _) => self.handle_result(&line, raw_line, output),
            ("command_lifecycle", _) => self.handle_command_lifecycle(&line, output),
            (kind, _) => {
                self.handle_control(kind, &serde_json::from_str(raw_line).unwrap_or_default(), output)
            }
        }
    }

    fn take_partial_usage(&mut self) -> Option<Usage> {
        Some(take(&mut self.running.as_mut()?.turn.usage))
    }

    fn handle_exit(&mut self, exit: &ProcessExit) -> Failure {
        self.resume_error.take().map_or_else(|| outcome::classify_exit(exit), Failure::CannotResume)
    }
}

/// Sends a user's message and returns its id.
fn send_user_message(prompt: &Prompt, output: &mut DriverOutput) -> String {
    let mut content = json!(prompt.text);
    if !prompt.images.is_empty() {
        let images = prompt.images.iter().map(|image| {
            let source =
                json!({"type": "base64", "media_type": image.mime, "data": output.add_base64_placeholder(&image.path)});
            json!({"type": "image", "source": source})
        });
        let text = (!prompt.text.is_empty()).then(|| json!({"type": "text", "text": prompt.text}));
        content = images.chain(text).collect();
    }
    let id = uuid::Uuid::new_v4().to_string();
    let mut message = json!({"type": "user", "uuid": id, "message": {"role": "user", "content": content}});
    if prompt.literal {
        message["client_composed"] = true.into();
    }
    output.send(&message);
    id
}
