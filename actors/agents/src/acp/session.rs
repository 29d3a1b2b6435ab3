//! One ACP session: opens it, applies its settings and runs prompts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use agent_client_protocol_schema::v1::{
    AuthenticateRequest, CancelNotification, ContentBlock, ImageContent, NewSessionRequest, PromptRequest,
    PromptResponse, ResourceLink, StopReason,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tetherline_protocol::agent::{
    AgentCommand, AgentEvent, Answer, Failure, Launch, Notice, Outcome, Prompt, Settings, Start, Todo,
};
use tetherline_protocol::ids::RequestId;

use super::entry::{CatalogEntry, Quirk};
use super::permission::ResponseKind;
use super::selectors::{Selectors, Setting};
use super::setup;
use super::tool::ToolCallState;
use crate::driver::{Driver, DriverOutput};
use crate::failure;
use crate::rpc::{self, JsonFields, Message, PendingRequests, RpcError};
use crate::turn::Turn;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AcpSession {
    #[serde(rename = "kind")]
    kind: String,
    #[serde(rename = "calls")]
    pending_requests: PendingRequests<RequestKind>,
    #[serde(rename = "start")]
    start: Start,
    #[serde(rename = "work_dir")]
    work_dir: String,
    #[serde(rename = "files_dir")]
    files_dir: String,
    /// Cleared once `authenticate` succeeds.
    #[serde(rename = "auth_method")]
    auth_method: Option<String>,
    #[serde(rename = "has_key")]
    has_key: bool,
    /// The instructions to send before the next prompt; empty once sent.
    #[serde(rename = "preface")]
    pending_instructions: String,
    /// Known once the agent has answered `initialize`.
    #[serde(rename = "offers")]
    capabilities: Option<AcpCapabilities>,
    #[serde(rename = "id")]
    pub(super) id: Option<String>,
    #[serde(rename = "announced")]
    session_id_reported: bool,
    #[serde(rename = "settings")]
    pub(super) settings: Settings,
    /// The provider's model, for when the settings name none.
    #[serde(rename = "usual_model")]
    default_model: Option<String>,
    /// The model that the process was given in its environment.
    #[serde(rename = "started_model")]
    launch_model: Option<String>,
    #[serde(rename = "selectors")]
    pub(super) selectors: Selectors,
    /// The settings to check before `pending_prompt` is sent, in reverse order.
    #[serde(rename = "unchecked")]
    unchecked_settings: Vec<Setting>,
    #[serde(rename = "held")]
    pending_prompt: Option<Prompt>,
    /// The reason for a denial, which is sent once the cancelled prompt has ended.
    #[serde(rename = "denial_prompt")]
    denial_prompt: Option<Prompt>,
    /// The agent's own slash commands, once it has listed them.
    #[serde(rename = "commands")]
    pub(super) commands: Option<Vec<String>>,
    #[serde(rename = "turn")]
    pub(super) turn: Option<Turn>,
    #[serde(rename = "compacting")]
    compacting: bool,
    #[serde(rename = "tokens_counted")]
    tokens_counted: [u64; 2],
    #[serde(rename = "message_id")]
    pub(super) message_id: Option<String>,
    #[serde(rename = "tools")]
    pub(super) tools: BTreeMap<String, ToolCallState>,
    #[serde(rename = "todos")]
    pub(super) todos: Vec<(String, Todo)>,
    #[serde(rename = "asked")]
    pub(super) open_requests: BTreeMap<RequestId, ResponseKind>,
    /// Text that arrived between turns. `None` until a prompt has ended, since earlier text is replayed history.
    #[serde(rename = "unprompted_text")]
    pub(super) unprompted_text: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
struct AcpCapabilities {
    #[serde(rename = "load")]
    load: bool,
    #[serde(rename = "resume")]
    resume: bool,
    #[serde(rename = "fork")]
    fork: bool,
    #[serde(rename = "images")]
    images: bool,
    #[serde(rename = "folders")]
    additional_directories: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum RequestKind {
    #[serde(rename = "Initialize")]
    Initialize,
    #[serde(rename = "Authenticate")]
    Authenticate,
    #[serde(rename = "Open")]
    Open,
    #[serde(rename = "Set")]
    Set(Setting, String),
    #[serde(rename = "Prompt")]
    Prompt,
}

impl AcpSession {
    pub fn start(entry: &CatalogEntry, launch: &Launch, output: &mut DriverOutput) -> Self {
        let program = &launch.program;
        // Copilot goes back to the model that a session had, whatever its environment says.
        let keeps_old_model = entry.quirk == Quirk::Copilot && launch.start != Start::Fresh;
        let model_in_environment =
            program.provider.is_some() && entry.provider.model.is_some() && !keeps_old_model;
        let mut session = Self {
            kind: entry.name.to_owned(),
            start: launch.start.clone(),
            work_dir: program.work_dir.to_string_lossy().into(),
            files_dir: launch.files_dir.to_string_lossy().into(),
            auth_method: setup::resolve_auth_method(entry, program).map(str::to_owned),
            has_key: setup::has_api_key(program),
            pending_instructions: if entry.quirk == Quirk::OpenCode {
                String::new()
            } else {
                launch.instructions.clone()
            },
            settings: launch.settings.clone(),
            default_model: program.provider.as_ref().and_then(|provider| provider.model.clone()),
            launch_model: setup::resolve_model(launch).filter(|_| model_in_environment).map(str::to_owned),
            ..Self::default()
        };
        session.advance(output);
        session
    }

    pub(super) fn catalog_entry(&self) -> &'static CatalogEntry {
        CatalogEntry::find_or_generic(&self.kind)
    }

    pub(super) fn is_prompting(&self) -> bool {
        self.pending_requests.contains(&RequestKind::Prompt)
    }

    /// Takes the next step toward sending `pending_prompt`. A step that failed is repeated.
    fn advance(&mut self, output: &mut DriverOutput) {
        if !self.pending_requests.is_empty() {
            return;
        }
        let Some(capabilities) = self.capabilities else {
            return self.pending_requests.send(
                RequestKind::Initialize,
                "initialize",
                setup::build_initialize_request(),
                output,
            );
        };
        if let Some(method) = self.auth_method.clone() {
            return self.pending_requests.send(
                RequestKind::Authenticate,
                "authenticate",
                AuthenticateRequest::new(method),
                output,
            );
        }
        let Some(id) = self.id.clone() else { return self.open_session(capabilities, output) };
        while let Some(setting) = self.unchecked_settings.pop() {
            match self.resolve_setting(setting, output) {
                Ok(Some(value)) if self.selectors.get_mut(setting).current.as_ref() != Some(&value) => {
                    let (method, params) =
                        self.selectors.get_mut(setting).build_set_request(setting, &id, &value);
                    return self.pending_requests.send(
                        RequestKind::Set(setting, value),
                        method,
                        params,
                        output,
                    );
                }
                Ok(_) => {}
                Err(failure) => return self.end_turn(Outcome::Failed(failure), output),
            }
        }
        if let Some(prompt) = self.pending_prompt.take() {
            self.report_session_id(output);
            let blocks = self.build_content_blocks(prompt, capabilities, output);
            self.pending_requests.send(
                RequestKind::Prompt,
                "session/prompt",
                PromptRequest::new(id, blocks),
                output,
            );
        }
    }

    fn open_session(&mut self, capabilities: AcpCapabilities, output: &mut DriverOutput) {
        let directories = Some(PathBuf::from(&self.files_dir))
            .filter(|dir| capabilities.additional_directories && dir.is_absolute());
        let mut params =
            json!(NewSessionRequest::new(&self.work_dir).additional_directories(Vec::from_iter(directories)));
        let method = match &self.start {
            Start::Fresh => "session/new",
            Start::Resume(_) if capabilities.resume => "session/resume",
            Start::Resume(_) if capabilities.load => "session/load",
            Start::Fork(_) if capabilities.fork => "session/fork",
            _ => {
                let failure =
                    Failure::CannotResume(format!("{} does not offer that", self.catalog_entry().title));
                return self.end_turn(Outcome::Failed(failure), output);
            }
        };
        if let Start::Resume(id) | Start::Fork(id) = &self.start {
            params["sessionId"] = id.as_str().into();
        }
        self.pending_requests.send(RequestKind::Open, method, params, output);
    }

    fn handle_session_opened(&mut self, response: &Value, output: &mut DriverOutput) {
        self.id = Some(match &self.start {
            Start::Resume(id) => id.clone(),
            Start::Fresh | Start::Fork(_) => response.str_field("sessionId").to_owned(),
        });
        if self.start != Start::Fresh {
            self.report_session_id(output);
        }
        self.selectors.update_from_response(response);
        if !self.selectors.model.available.is_empty() && self.launch_model.is_none() {
            output.push_event(AgentEvent::Models(self.selectors.model.available.clone()));
        }
    }

    /// Some agents store a session only with its first prompt, so a new session's ID is not reported earlier.
    fn report_session_id(&mut self, output: &mut DriverOutput) {
        if let (Some(id), Some(capabilities), false) = (&self.id, self.capabilities, self.session_id_reported)
        {
            self.session_id_reported = true;
            output.push_event(AgentEvent::Session {
                id: id.clone(),
                resumable: capabilities.load || capabilities.resume,
            });
        }
    }

    fn selected_model(&self) -> Option<&String> {
        self.settings.model.as_ref().or(self.default_model.as_ref())
    }

    /// Returns the agent's value for the session's `setting`, or `None` if there is nothing to set.
    fn resolve_setting(
        &mut self,
        setting: Setting,
        output: &mut DriverOutput,
    ) -> Result<Option<String>, Failure> {
        let entry = self.catalog_entry();
        let unsupported = |setting_name: &str, name: &str| {
            Failure::Other(format!("{} offers no {setting_name} `{name}`", entry.title))
        };
        let Selectors { mode, model, effort } = &self.selectors;
        Ok(match setting {
            Setting::Mode => {
                let mapping = entry.find_mode_mapping(&self.settings);
                match mapping.ids.iter().find_map(|id| mode.find(id)) {
                    None if mapping.mode != "default" => return Err(unsupported("mode", mapping.mode)),
                    None if mode.initial.as_deref().is_some_and(CatalogEntry::is_permissive_mode_id) => {
                        Some(mode.find("ask").ok_or_else(|| unsupported("mode", "default"))?.clone())
                    }
                    found => found.or(mode.initial.as_ref()).cloned(),
                }
            }
            Setting::Model => match self.selected_model() {
                Some(name) if self.launch_model.as_ref() != Some(name) => {
                    model.find(name).or(Some(name)).cloned()
                }
                _ => model.initial.clone(),
            },
            Setting::Effort => match &self.settings.effort {
                Some(name) if effort.find(name).is_none() => {
                    output.push_event(AgentEvent::Notice(Notice::Problem(unsupported("effort", name))));
                    self.settings.effort = None;
                    None
                }
                Some(name) => effort.find(name).cloned(),
                None => effort.initial.as_deref().and_then(|first| effort.find(first)).cloned(),
            },
        })
    }

    fn build_content_blocks(
        &mut self,
        prompt: Prompt,
        capabilities: AcpCapabilities,
        output: &mut DriverOutput,
    ) -> Vec<ContentBlock> {
        const WORD_JOINER: char = '\u{2060}';
        let is_command = self.compacting || (!prompt.literal && self.is_command(&prompt.text));
        let mut text = prompt.text;
        if prompt.literal {
            text = text.replace('@', &format!("@{WORD_JOINER}"));
        }
        // An unknown command, such as a path, may be dropped without an answer.
        if !is_command && text.trim_start().starts_with(['/', '$', '!']) {
            text.insert(0, WORD_JOINER);
        }
        let mut blocks = Vec::new();
        if !is_command && !self.pending_instructions.is_empty() {
            blocks.push(
                format!("<tetherline>\n{}\n</tetherline>\n", std::mem::take(&mut self.pending_instructions))
                    .into(),
            );
        }
        blocks.push(text.into());
        blocks.extend(prompt.images.into_iter().map(|image| match capabilities.images {
            true => {
                ContentBlock::Image(ImageContent::new(output.add_base64_placeholder(&image.path), image.mime))
            }
            false => ContentBlock::ResourceLink(ResourceLink::new(
                "image",
                format!("file://{}", image.path.display()),
            )),
        }));
        blocks
    }

    fn is_command(&self, text: &str) -> bool {
        let Some(name) = text.split_whitespace().next().and_then(|word| word.strip_prefix('/')) else {
            return false;
        };
        self.commands
            .as_ref()
            .map_or(!name.contains('/'), |commands| commands.iter().any(|known| known == name))
    }

    fn begin_turn(&mut self, prompt: Prompt, output: &mut DriverOutput) {
        self.flush_unprompted_text(output);
        self.turn = Some(Turn::default());
        self.pending_prompt = Some(prompt);
        self.unchecked_settings = vec![Setting::Effort, Setting::Model, Setting::Mode];
        self.advance(output);
    }

    fn interrupt(&mut self, output: &mut DriverOutput) {
        let prompting = self.is_prompting();
        match (&mut self.turn, &self.id) {
            (Some(turn), Some(id)) if prompting => {
                turn.stopping = true;
                output.send(&rpc::build_notification("session/cancel", CancelNotification::new(id.clone())));
                // An agent does not end its turn while it waits for an answer.
                self.cancel_requests(output);
            }
            _ => self.end_turn(Outcome::Interrupted, output),
        }
    }

    /// A permission response has no field for a reason. The running prompt is therefore cancelled,
    /// and the reason continues the same turn as a new prompt.
    fn answer_with_reason(&mut self, request: &RequestId, answer: &Answer, output: &mut DriverOutput) {
        let is_permission = matches!(self.open_requests.get(request), Some(ResponseKind::Options { .. }));
        self.send_answer(request, answer, output);
        if let Some(prompt) = Prompt::from_denial_reason(answer).filter(|_| is_permission)
            && let Some(id) = self.id.clone().filter(|_| self.pending_requests.contains(&RequestKind::Prompt))
        {
            self.denial_prompt = Some(prompt);
            output.send(&rpc::build_notification("session/cancel", CancelNotification::new(id)));
            self.cancel_requests(output);
        }
    }

    fn handle_prompt_response(&mut self, result: Result<Value, RpcError>, output: &mut DriverOutput) {
        self.unprompted_text.get_or_insert_default();
        let entry = self.catalog_entry();
        let model = self.selected_model().or(self.selectors.model.current.as_ref()).cloned();
        let Some(turn) = &mut self.turn else { return };
        turn.usage.model = model;
        if let Ok(response) = &result {
            let tokens =
                ["inputTokens", "outputTokens"].map(|key| response["usage"][key].as_u64().unwrap_or(0));
            let [input, output_tokens] = self.tokens_counted;
            turn.usage.input_tokens = turn.usage.input_tokens.saturating_add(tokens[0].saturating_sub(input));
            turn.usage.output_tokens =
                turn.usage.output_tokens.saturating_add(tokens[1].saturating_sub(output_tokens));
            if entry.quirk == Quirk::Copilot && tokens != [0, 0] {
                self.tokens_counted = tokens;
            }
        }
        if let Some(prompt) = self.denial_prompt.take().filter(|_| !turn.stopping) {
            turn.begin_message(output);
            self.pending_prompt = Some(prompt);
            return self.advance(output);
        }
        let failed_with = |reason: &str| Outcome::Failed(Failure::Other(reason.to_owned()));
        let stop_reason = |response| PromptResponse::deserialize(response).ok().map(|end| end.stop_reason);
        let raw_stop_reason =
            result.as_ref().ok().and_then(|response| response["stopReason"].as_str()).map(str::to_owned);
        let outcome = match result.map(stop_reason) {
            _ if turn.stopping => Outcome::Interrupted,
            Err(error) => Outcome::Failed(setup::to_failure(entry, self.has_key, error)),
            Ok(Some(StopReason::Cancelled)) => Outcome::Interrupted,
            Ok(Some(StopReason::MaxTokens)) => failed_with("the answer reached the model's length limit"),
            Ok(Some(StopReason::MaxTurnRequests)) => {
                failed_with("the turn reached the agent's limit of steps")
            }
            Ok(Some(StopReason::Refusal)) => failed_with("the model refused to go on"),
            Ok(_) if entry.quirk == Quirk::Copilot && turn.text().starts_with("Error: ") => {
                Outcome::Failed(failure::classify_provider_error(None, std::mem::take(turn).text()))
            }
            Ok(_) => match raw_stop_reason.filter(|reason| reason != "end_turn") {
                Some(reason) => failed_with(&format!("the turn ended with the stop reason `{reason}`")),
                None => Outcome::Completed,
            },
        };
        if self.compacting && outcome == Outcome::Completed {
            output.push_event(AgentEvent::Notice(Notice::Compacted));
        }
        self.end_turn(outcome, output);
    }

    fn end_turn(&mut self, outcome: Outcome, output: &mut DriverOutput) {
        self.cancel_requests(output);
        self.pending_prompt = None;
        self.message_id = None;
        self.compacting = false;
        self.denial_prompt = None;
        self.unchecked_settings.clear();
        self.tools.clear();
        if let Some(turn) = self.turn.take() {
            turn.end(outcome, output);
        }
    }

    fn handle_response(
        &mut self,
        request_kind: RequestKind,
        result: Result<Value, RpcError>,
        output: &mut DriverOutput,
    ) {
        match (request_kind, result) {
            (RequestKind::Prompt, result) => return self.handle_prompt_response(result, output),
            (RequestKind::Initialize, Ok(initialize_response)) => {
                if let Some(version) =
                    initialize_response["protocolVersion"].as_u64().filter(|version| *version != 1)
                {
                    let reason = format!("it uses ACP version {version}, and only version 1 is supported");
                    return self.end_turn(Outcome::Failed(Failure::Other(reason)), output);
                }
                let reported_version =
                    initialize_response["agentInfo"]["version"].as_str().unwrap_or_default();
                if let Err(failure) =
                    crate::version::check_version(self.catalog_entry().name, reported_version)
                {
                    return self.end_turn(Outcome::Failed(failure), output);
                }
                let agent = &initialize_response["agentCapabilities"];
                let session = &initialize_response["agentCapabilities"]["sessionCapabilities"];
                self.capabilities = Some(AcpCapabilities {
                    load: agent["loadSession"] == true,
                    resume: session["resume"].is_object(),
                    fork: session["fork"].is_object(),
                    images: agent["promptCapabilities"]["image"] == true,
                    additional_directories: session["additionalDirectories"].is_object(),
                });
            }
            (RequestKind::Authenticate, Ok(_)) => self.auth_method = None,
            (RequestKind::Open, Ok(response)) => self.handle_session_opened(&response, output),
            (RequestKind::Set(setting, value), Ok(response)) => {
                self.selectors.get_mut(setting).current = Some(value);
                self.selectors.update_from_response(&response);
            }
            (request_kind, Err(error)) => {
                let failure = match request_kind {
                    RequestKind::Set(_, value) => {
                        Failure::Other(format!("`{value}` was refused: {}", error.cause()))
                    }
                    RequestKind::Open if self.start != Start::Fresh && !setup::is_auth_required(&error) => {
                        Failure::CannotResume(error.cause().to_owned())
                    }
                    _ => setup::to_failure(self.catalog_entry(), self.has_key, error),
                };
                return self.end_turn(Outcome::Failed(failure), output);
            }
        }
        self.advance(output);
    }
}

impl Driver for AcpSession {
    fn handle_command(&mut self, command: AgentCommand, output: &mut DriverOutput) {
        match command {
            AgentCommand::Prompt(prompt) => self.begin_turn(prompt, output),
            AgentCommand::Compact => {
                self.compacting = true;
                let text = self.catalog_entry().compact_command.unwrap_or("/compact").to_owned();
                self.begin_turn(Prompt { text, ..Prompt::default() }, output);
            }
            AgentCommand::Answer { request, answer } => self.answer_with_reason(&request, &answer, output),
            AgentCommand::Interrupt => self.interrupt(output),
            AgentCommand::Configure(settings) => self.settings = settings,
            // ACP supports none of these commands, and no ACP kind declares them.
            AgentCommand::Steer(_) | AgentCommand::StopBackground | AgentCommand::HostReply { .. } => {}
        }
    }

    fn take_partial_usage(&mut self) -> Option<tetherline_protocol::agent::Usage> {
        Some(std::mem::take(&mut self.turn.as_mut()?.usage))
    }

    fn handle_line(&mut self, line: &str, output: &mut DriverOutput) {
        match Message::parse(line) {
            Some(Message::Request { id, method, params }) => self.handle_request(id, method, params, output),
            Some(Message::Notification { method, params }) => {
                self.handle_notification(&method, params, output)
            }
            Some(Message::Response { id, result }) => {
                if let Some(request_kind) = self.pending_requests.complete(id) {
                    self.handle_response(request_kind, result, output);
                }
            }
            None => {}
        }
    }
}
