//! One Codex thread: opening it, our commands, and the responses to them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tetherline_protocol::Millis;
use tetherline_protocol::agent::{
    AgentCommand, AgentEvent, Answer, Failure, Launch, Notice, Outcome, Prompt, Request, Settings, Start,
    Usage,
};
use tetherline_protocol::ids::RequestId;

use super::KIND;
use super::requests::ResponseKind;
use super::setup::{self, ApprovalPolicy, PROVIDER_ID, SandboxMode};
use crate::driver::{Driver, DriverOutput};
use crate::notices::NoticeFilter;
use crate::rpc::{self, JsonFields, Message, PendingRequests, RpcError};
use crate::turn::Turn;
use crate::{text, version};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CodexSession {
    #[serde(rename = "calls")]
    pending_requests: PendingRequests<RequestKind>,
    /// How to open the thread, until it is open.
    #[serde(rename = "opening")]
    pending_open: Option<OpenThreadParams>,
    /// Commands received before the thread is open.
    #[serde(rename = "held")]
    pending_commands: Vec<AgentCommand>,
    #[serde(rename = "thread")]
    pub(super) thread_id: String,
    /// A thread is stored, and so resumable, only after its first turn.
    #[serde(rename = "announced")]
    pub(super) session_id_reported: bool,
    /// A terminal has the thread open too.
    #[serde(rename = "joined")]
    pub(super) is_shared_with_terminal: bool,
    /// It uses Codex's own login rather than a key of ours or of the user's config.
    #[serde(rename = "logs_in")]
    pub(super) uses_own_login: bool,
    #[serde(rename = "settings")]
    pub(super) settings: Settings,
    /// The sandbox that the thread has now. Naming it again would drop the user's own additions.
    #[serde(rename = "sandbox")]
    sandbox: Value,
    /// What applies when the settings name no model or no effort.
    #[serde(rename = "usual_model")]
    default_model: Option<String>,
    #[serde(rename = "usual_effort")]
    default_effort: Option<String>,
    #[serde(rename = "work_dir")]
    pub(super) work_dir: PathBuf,
    #[serde(rename = "files_dir")]
    pub(super) files_dir: PathBuf,
    #[serde(rename = "turn")]
    pub(super) turn: Option<Turn>,
    #[serde(rename = "turn_id")]
    pub(super) turn_id: Option<String>,
    /// The current message was streamed as deltas, so its full text is not needed.
    #[serde(rename = "streamed")]
    pub(super) streamed: bool,
    #[serde(rename = "tokens_seen")]
    pub(super) last_total_tokens: u64,
    /// The last token total of each sub-agent's thread.
    #[serde(rename = "subagent_token_totals")]
    pub(super) subagent_token_totals: BTreeMap<String, u64>,
    /// The tokens of sub-agents, which are added to the next turn to end.
    #[serde(rename = "subagent_usage")]
    pub(super) subagent_usage: Usage,
    /// Codex starts turns by itself until its goal is reached.
    #[serde(rename = "has_active_goal")]
    pub(super) has_active_goal: bool,
    /// Set if the installed version is below the minimum. No thread is then opened.
    #[serde(rename = "version_failure")]
    version_failure: Option<Failure>,
    #[serde(rename = "limit_resets")]
    pub(super) limit_resets: Option<Millis>,
    #[serde(rename = "commands_running")]
    pub(super) commands_running: BTreeSet<String>,
    #[serde(rename = "background")]
    pub(super) background_count: usize,
    /// Edits that have begun, by item: the request to approve one does not repeat it.
    #[serde(rename = "edits")]
    pub(super) edits: BTreeMap<String, Value>,
    #[serde(rename = "asked")]
    pub(super) open_requests: BTreeMap<RequestId, ResponseKind>,
    /// The keys of `asked` that sub-agents raised. They stay open when the parent's turn ends.
    #[serde(rename = "subagent_requests")]
    subagent_requests: BTreeSet<RequestId>,
    /// For the thread id of each recent sub-agent, the id of the call that started it.
    #[serde(rename = "subagent_parents")]
    pub(super) subagent_parents: VecDeque<(String, String)>,
    /// For the thread id of each running sub-agent, the id of its turn.
    #[serde(rename = "subagent_turns")]
    pub(super) subagent_turns: BTreeMap<String, String>,
    /// The reset time of each exhausted rate limit window, by `LIMIT_ID/WINDOW`.
    #[serde(rename = "exhausted_windows")]
    pub(super) exhausted_windows: BTreeMap<String, Millis>,
    #[serde(rename = "reported_notices")]
    pub(super) reported_notices: NoticeFilter,
}

#[derive(Serialize, Deserialize)]
struct OpenThreadParams {
    #[serde(rename = "start")]
    start: Start,
    #[serde(rename = "params")]
    params: Value,
    #[serde(rename = "tools")]
    tools: Value,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum RequestKind {
    #[serde(rename = "Initialize")]
    Initialize,
    /// Precedes a resume, which would otherwise continue the goal of an earlier process.
    #[serde(rename = "ClearStaleGoal")]
    ClearStaleGoal,
    #[serde(rename = "ClearGoal")]
    ClearGoal,
    #[serde(rename = "Open")]
    Open,
    #[serde(rename = "Models")]
    Models,
    #[serde(rename = "TrySandbox")]
    CheckSandbox,
    #[serde(rename = "Begin")]
    StartTurn,
    #[serde(rename = "Steer")]
    Steer,
    #[serde(rename = "Interrupt")]
    Interrupt,
    /// Ends the commands of an interrupted turn, which would otherwise run on.
    #[serde(rename = "FinishStop")]
    FinishStop,
    #[serde(rename = "StopBackground")]
    StopBackground,
}

impl CodexSession {
    pub fn start(launch: &Launch, output: &mut DriverOutput) -> Self {
        let program = &launch.program;
        let opening = OpenThreadParams {
            start: launch.start.clone(),
            params: setup::build_thread_params(launch),
            tools: setup::build_dynamic_tools(launch),
        };
        let mut session = Self {
            pending_open: Some(opening),
            is_shared_with_terminal: setup::joins_shared_server(program),
            settings: launch.settings.clone(),
            sandbox: ApprovalPolicy::from_settings(&launch.settings).sandbox.to_policy_json(),
            default_model: program.provider.as_ref().and_then(|provider| provider.model.clone()),
            work_dir: program.work_dir.clone(),
            files_dir: launch.files_dir.clone(),
            ..Self::default()
        };
        session.pending_requests.send(
            RequestKind::Initialize,
            "initialize",
            setup::build_initialize_params(),
            output,
        );
        session
    }

    fn open_thread(&mut self, output: &mut DriverOutput) {
        if let Some(failure) = self.version_failure.clone() {
            return self.fail_turn(failure, output);
        }
        let Some(opening) = &self.pending_open else { return };
        let mut params = opening.params.clone();
        let method = match &opening.start {
            Start::Fresh => "thread/start",
            Start::Resume(_) => "thread/resume",
            Start::Fork(_) => "thread/fork",
        };
        if let Start::Resume(thread) | Start::Fork(thread) = &opening.start {
            params["threadId"] = thread.as_str().into();
            params["excludeTurns"] = true.into();
        } else {
            params["dynamicTools"] = opening.tools.clone();
        }
        self.pending_requests.send(RequestKind::Open, method, params, output);
    }

    fn handle_thread_opened(&mut self, result: Result<Value, RpcError>, output: &mut DriverOutput) {
        let Some(opening) = &mut self.pending_open else { return };
        let other_provider = match &result {
            Ok(opened) => {
                opening.params["modelProvider"] == PROVIDER_ID && opened["modelProvider"] != PROVIDER_ID
            }
            Err(error) => error.message.contains("provider"),
        };
        // A thread is tied to its provider's id. A fork carries the history over to another.
        if other_provider && let Start::Resume(thread) = &opening.start {
            opening.start = Start::Fork(thread.clone());
            return self.open_thread(output);
        }
        let fresh = opening.start == Start::Fresh;
        let opened = match result {
            Ok(opened) => opened,
            Err(error) if fresh => return self.fail_turn(error.into(), output),
            Err(error) => return self.fail_turn(Failure::CannotResume(error.message), output),
        };
        let model_was_chosen = !opening.params["model"].is_null();
        let own_provider = opened["modelProvider"] == "openai";
        self.pending_open = None;
        self.thread_id = opened["thread"].str_field("id").to_owned();
        self.uses_own_login = own_provider;
        if !model_was_chosen {
            self.default_model = opened["model"].as_str().map(str::to_owned);
        }
        self.default_effort = opened["reasoningEffort"].as_str().map(str::to_owned);
        if !fresh {
            self.report_session_id(output);
        }
        if opened["thread"]["status"]["type"] == "active" {
            self.handle_turn_started(None, output);
        }
        if own_provider {
            self.pending_requests.send(RequestKind::Models, "model/list", json!({}), output);
        }
        if !self.is_shared_with_terminal
            && ApprovalPolicy::from_settings(&self.settings).sandbox != SandboxMode::Off
        {
            let params =
                json!({"command": ["true"], "sandboxPolicy": SandboxMode::ReadOnly.to_policy_json()});
            self.pending_requests.send(RequestKind::CheckSandbox, "command/exec", params, output);
        }
        for command in std::mem::take(&mut self.pending_commands) {
            self.send_when_open(command, output);
        }
    }

    pub(super) fn report_session_id(&mut self, output: &mut DriverOutput) {
        if !std::mem::replace(&mut self.session_id_reported, true) {
            output.push_event(AgentEvent::Session { id: self.thread_id.clone(), resumable: true });
        }
    }

    /// Sends `command`, or queues it until the thread is open. A failed open is retried.
    fn send_when_open(&mut self, command: AgentCommand, output: &mut DriverOutput) {
        if self.pending_open.is_some() {
            self.pending_commands.push(command);
            if ![RequestKind::Initialize, RequestKind::ClearStaleGoal, RequestKind::Open]
                .iter()
                .any(|call| self.pending_requests.contains(call))
            {
                self.open_thread(output);
            }
            return;
        }
        match command {
            AgentCommand::Prompt(prompt) => self.start_turn(RequestKind::StartTurn, &prompt, output),
            // While a turn runs this joins it, and unlike `turn/steer` it cannot come too late.
            AgentCommand::Steer(prompt) => self.start_turn(RequestKind::Steer, &prompt, output),
            _ => self.pending_requests.send(
                RequestKind::StartTurn,
                "thread/compact/start",
                json!({"threadId": self.thread_id}),
                output,
            ),
        }
    }

    fn start_turn(&mut self, request_kind: RequestKind, prompt: &Prompt, output: &mut DriverOutput) {
        // `$name` calls a skill. Files and slashes mean nothing to the server.
        let text = if prompt.literal { prompt.text.replace('$', "$\u{2060}") } else { prompt.text.clone() };
        let mut input = vec![json!({"type": "text", "text": text})];
        for image in &prompt.images {
            let url = format!("data:{};base64,{}", image.mime, output.add_base64_placeholder(&image.path));
            input.push(json!({"type": "image", "url": url}));
        }
        let policy = ApprovalPolicy::from_settings(&self.settings);
        let follows_terminal = self.is_shared_with_terminal
            && self.settings.mode.is_none()
            && !self.settings.no_grants
            && !self.settings.is_external;
        let mut params = json!({
            "threadId": self.thread_id,
            "input": input,
            "approvalPolicy": (!follows_terminal).then_some(policy.approval),
            "model": self.selected_model(),
            "effort": self.settings.effort.as_ref().or(self.default_effort.as_ref()),
        });
        if self.sandbox != policy.sandbox.to_policy_json() {
            self.sandbox = policy.sandbox.to_policy_json();
            params["sandboxPolicy"] = self.sandbox.clone();
        }
        self.pending_requests.send(request_kind, "turn/start", params, output);
    }

    fn selected_model(&self) -> Option<&String> {
        self.settings.model.as_ref().or(self.default_model.as_ref())
    }

    pub(super) fn interrupt(&mut self, output: &mut DriverOutput) {
        let Some(turn) = &mut self.turn else { return self.cancel_subagent_requests(output) };
        turn.stopping = true;
        if self.pending_open.is_some() {
            return self.end_turn(Outcome::Interrupted, output);
        }
        // Without the id this is called again when it is known.
        if let Some(turn_id) = &self.turn_id {
            let params = json!({"threadId": self.thread_id, "turnId": turn_id});
            self.pending_requests.send(RequestKind::Interrupt, "turn/interrupt", params, output);
        }
    }

    pub(super) fn handle_turn_completed(&mut self, outcome: Outcome, output: &mut DriverOutput) {
        self.turn_id = None;
        if self.pending_requests.contains(&RequestKind::StartTurn) {
            // That was an unprompted turn; the prompt's own turn has not started yet.
            return;
        }
        if outcome == Outcome::Interrupted {
            return self.terminate_background_commands(RequestKind::FinishStop, output);
        }
        self.end_turn(outcome, output);
    }

    fn terminate_background_commands(&mut self, request_kind: RequestKind, output: &mut DriverOutput) {
        self.pending_requests.send(
            request_kind,
            "thread/backgroundTerminals/clean",
            json!({"threadId": self.thread_id}),
            output,
        );
    }

    fn fail_turn(&mut self, failure: Failure, output: &mut DriverOutput) {
        self.end_turn(Outcome::Failed(failure), output);
    }

    fn end_turn(&mut self, outcome: Outcome, output: &mut DriverOutput) {
        self.pending_commands.clear();
        // A running sub-agent may have started an edit whose request is still to come.
        if outcome == Outcome::Interrupted || self.subagent_parents.is_empty() {
            self.edits.clear();
        }
        let Some(mut turn) = self.turn.take() else { return };
        if outcome == Outcome::Interrupted || turn.stopping {
            self.cancel_subagent_requests(output);
        }
        let own_requests =
            self.open_requests.extract_if(.., |request, _| !self.subagent_requests.contains(request));
        output.events.extend(own_requests.map(|(request, _)| AgentEvent::RequestWithdrawn(request)));
        self.report_background_count(output);
        turn.usage = self.complete_usage(turn.usage);
        let outcome = match turn.hook_stop_reason.take() {
            // Codex reports a blocked prompt as a completed turn without items.
            Some(reason) if outcome == Outcome::Completed && turn.text().is_empty() => {
                Outcome::Failed(Failure::StoppedByHook(reason))
            }
            reason => {
                turn.reported_notices.report_warning(&reason.unwrap_or_default(), output);
                outcome
            }
        };
        turn.end(outcome, output);
    }

    /// Adds the model and the sub-agents' tokens to `usage`.
    pub(super) fn complete_usage(&mut self, usage: Usage) -> Usage {
        let subagents = std::mem::take(&mut self.subagent_usage);
        Usage {
            model: usage.model.clone().or_else(|| self.selected_model().cloned()),
            input_tokens: usage.input_tokens.saturating_add(subagents.input_tokens),
            cached_input_tokens: usage.cached_input_tokens.saturating_add(subagents.cached_input_tokens),
            output_tokens: usage.output_tokens.saturating_add(subagents.output_tokens),
            ..usage
        }
    }

    fn handle_initialized(&mut self, greeting: &Value, output: &mut DriverOutput) {
        output.send(&rpc::build_notification("initialized", json!({})));
        // The user agent is `CLIENT/CODEX_VERSION (OS) …`.
        let product = greeting.str_field("userAgent").split(" (").next().unwrap_or_default();
        self.version_failure = version::check_version(KIND.name, product).err();
        match self.pending_open.as_ref().map(|opening| &opening.start) {
            Some(Start::Resume(thread))
                if !self.is_shared_with_terminal && self.version_failure.is_none() =>
            {
                self.pending_requests.send(
                    RequestKind::ClearStaleGoal,
                    "thread/goal/clear",
                    json!({"threadId": thread}),
                    output,
                );
            }
            _ => self.open_thread(output),
        }
    }

    /// A sub-agent's request gets a response, because no interrupt of the parent's thread resolves it.
    fn cancel_subagent_requests(&mut self, output: &mut DriverOutput) {
        for request in std::mem::take(&mut self.subagent_requests) {
            if self.open_requests.contains_key(&request) {
                self.send_answer(&request, &Answer::Chosen { choice: "cancel".into(), reason: None }, output);
                output.push_event(AgentEvent::RequestWithdrawn(request));
            }
        }
    }

    pub(super) fn report_background_count(&mut self, output: &mut DriverOutput) {
        let job_count = self.commands_running.len()
            + self.subagent_turns.len()
            + usize::from(self.has_active_goal && !self.is_shared_with_terminal);
        if self.turn.is_none() && self.background_count != job_count {
            self.background_count = job_count;
            output.push_event(AgentEvent::BackgroundTaskCount(self.background_count));
        }
    }

    fn handle_response(
        &mut self,
        request_kind: RequestKind,
        result: Result<Value, RpcError>,
        output: &mut DriverOutput,
    ) {
        match (request_kind, result) {
            (RequestKind::Initialize, Ok(greeting)) => self.handle_initialized(&greeting, output),
            (RequestKind::ClearStaleGoal, result) => {
                if result.is_ok_and(|response| response["cleared"] == true) {
                    output.push_event(AgentEvent::Notice(Notice::GoalCleared));
                }
                self.open_thread(output);
            }
            (RequestKind::Open, result) => self.handle_thread_opened(result, output),
            (RequestKind::Models, Ok(list)) => {
                let models = list.array_field("data").iter().map(|model| model.str_field("model").to_owned());
                output.push_event(AgentEvent::Models(models.collect()));
            }
            (RequestKind::CheckSandbox, Ok(tried)) if tried["exitCode"] != 0 => {
                let failure =
                    Failure::SandboxUnavailable(text::truncate_tool_output(tried.str_field("stderr")));
                output.push_event(AgentEvent::Notice(Notice::Problem(failure)));
            }
            (RequestKind::Initialize | RequestKind::StartTurn, Err(error)) => {
                self.fail_turn(error.into(), output)
            }
            (RequestKind::Steer, Err(error)) => {
                output.push_event(AgentEvent::Notice(Notice::Problem(error.into())))
            }
            (RequestKind::FinishStop, _) => {
                self.commands_running.clear();
                self.end_turn(Outcome::Interrupted, output);
            }
            (RequestKind::StopBackground, _) => {
                self.commands_running.clear();
                self.report_background_count(output);
            }
            (
                RequestKind::StartTurn
                | RequestKind::Steer
                | RequestKind::Interrupt
                | RequestKind::Models
                | RequestKind::CheckSandbox
                | RequestKind::ClearGoal,
                _,
            ) => {}
        }
    }
}

impl Driver for CodexSession {
    fn handle_command(&mut self, command: AgentCommand, output: &mut DriverOutput) {
        match command {
            AgentCommand::Prompt(_) | AgentCommand::Compact => {
                self.turn.get_or_insert_default();
                self.send_when_open(command, output);
            }
            AgentCommand::Steer(_) => self.send_when_open(command, output),
            AgentCommand::Answer { request, answer } => self.send_answer(&request, &answer, output),
            AgentCommand::Interrupt => self.interrupt(output),
            AgentCommand::StopBackground if self.pending_open.is_none() => {
                if std::mem::take(&mut self.has_active_goal) {
                    self.pending_requests.send(
                        RequestKind::ClearGoal,
                        "thread/goal/clear",
                        json!({"threadId": self.thread_id}),
                        output,
                    );
                }
                for (thread_id, turn_id) in &self.subagent_turns {
                    let params = json!({"threadId": thread_id, "turnId": turn_id});
                    self.pending_requests.send(RequestKind::Interrupt, "turn/interrupt", params, output);
                }
                self.terminate_background_commands(RequestKind::StopBackground, output)
            }
            AgentCommand::StopBackground => {}
            AgentCommand::Configure(settings) => self.settings = settings,
            AgentCommand::HostReply { call, result } => {
                let success = result.is_ok();
                let (Ok(text) | Err(text)) = result;
                let content = json!([{"type": "inputText", "text": text}]);
                output
                    .send(&rpc::build_response(&call, json!({"success": success, "contentItems": content})));
            }
        }
    }

    fn handle_inspected_request(&mut self, request: Request, output: &mut DriverOutput) {
        self.accept_or_report_edit(request, output);
    }

    fn take_partial_usage(&mut self) -> Option<Usage> {
        let usage = self.turn.as_mut().map(|turn| std::mem::take(&mut turn.usage));
        Some(self.complete_usage(usage.unwrap_or_default()))
    }

    fn handle_line(&mut self, line: &str, output: &mut DriverOutput) {
        match Message::parse(line) {
            Some(Message::Request { id, method, params }) => {
                if params["threadId"].as_str().is_some_and(|thread| thread != self.thread_id) {
                    self.subagent_requests.insert(id.clone());
                }
                self.handle_request(id, method, &params, output);
                self.subagent_requests.retain(|request| self.open_requests.contains_key(request));
            }
            Some(Message::Notification { method, params }) => {
                self.handle_notification(&method, &params, output)
            }
            Some(Message::Response { id, result }) => {
                if let Some(call) = self.pending_requests.complete(id) {
                    self.handle_response(call, result, output);
                }
            }
            None => {}
        }
    }
}
