//! A program that takes a prompt and prints an answer. It cannot ask before it acts.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tetherline_protocol::agent::{
    AgentCommand, AgentEvent, AgentKind, Failure, Launch, Mode, Outcome, Program, Progress, Start, TurnEnd,
    Usage,
};
use tetherline_protocol::options::{OptionSpec, ValueType};
use tetherline_runtime::redact;

use super::{BASE_CAPABILITIES, build_executor_spec, check_installed, send_request};
use crate::driver::{AgentProtocol, Driver, DriverOutput, SpawnSpec};
use crate::keeper::commands::{CommandRequest, CommandResponse, INPUT_FILE_PLACEHOLDER, Job};
use crate::{Launcher, text};

/// Replaced in the arguments by an ID that is constant for one session.
const SESSION_PLACEHOLDER: &str = "{session}";

const COMMAND: AgentKind = AgentKind {
    name: "command",
    aliases: &[],
    title: "Command",
    program: "",
    fallback_paths: &[],
    install: "name the program in `cmd`",
    modes: &[Mode {
        name: "default",
        aliases: &[],
        english: "Acts unasked: this agent cannot relay approvals",
        chinese: "不经询问直接执行：此智能体无法转发审批",
    }],
    efforts: &[],
    sandboxes: &[],
    option_specs: &[OptionSpec::optional(
        "args",
        ValueType::Words,
        "More arguments; {file} holds the prompt, {session} names the session",
    )],
    capabilities: BASE_CAPABILITIES,
};

struct Preset {
    kind: AgentKind,
    args: &'static [&'static str],
    /// The arguments that select the session's history, for a turn and for the terminal.
    history_args: &'static [&'static str],
    /// Added once the session has had a turn.
    resume_args: &'static [&'static str],
}

const PRESETS: &[Preset] = &[
    Preset {
        kind: AgentKind {
            name: "aider",
            title: "Aider",
            program: "aider",
            install: "pipx install aider-chat",
            ..COMMAND
        },
        args: &[
            "--message-file",
            INPUT_FILE_PLACEHOLDER,
            "--yes-always",
            "--no-pretty",
            "--no-fancy-input",
            "--no-check-update",
            "--no-show-release-notes",
            "--no-show-model-warnings",
            // `--yes-always` would otherwise agree to these for the user.
            "--no-analytics",
            "--no-detect-urls",
        ],
        history_args: &["--chat-history-file", ".aider.chat.{session}.md"],
        resume_args: &["--restore-chat-history"],
    },
    Preset {
        kind: AgentKind {
            name: "crush",
            title: "Crush",
            program: "crush",
            install: "npm install -g @charmland/crush",
            ..COMMAND
        },
        args: &["run", "--quiet"],
        // It does not print its session's id, so each of ours has a database of its own.
        history_args: &["--data-dir", ".crush/{session}"],
        resume_args: &["--continue"],
    },
    Preset { kind: COMMAND, args: &[], history_args: &[], resume_args: &[] },
];

pub struct Plain;

#[async_trait(?Send)]
impl AgentProtocol for Plain {
    fn kinds(&self) -> Vec<AgentKind> {
        PRESETS.iter().map(|preset| preset.kind.clone()).collect()
    }

    fn start(
        &self,
        kind: &'static AgentKind,
        launch: &Launch,
        _: &mut DriverOutput,
    ) -> Result<(Box<dyn Driver>, SpawnSpec), Failure> {
        let Launch { program, settings, .. } = launch;
        let (preset, mut command) = build_command(kind, program)?;
        command
            .args(preset.args.iter().chain(preset.history_args).copied())
            .args(program.options.get_list("args"));
        let model = settings
            .model
            .as_ref()
            .or(program.provider.as_ref().and_then(|provider| provider.model.as_ref()));
        match model {
            Some(model) if kind.name == COMMAND.name => command.env("TETHERLINE_MODEL", model),
            model => command.args(model.map(|model| format!("--model={model}"))),
        };
        let (session, has_history) = match &launch.start {
            Start::Resume(session) => (session.clone(), true),
            Start::Fresh | Start::Fork(_) => (uuid::Uuid::new_v4().to_string(), false),
        };
        let driver = PlainDriver {
            is_resumable: command.argv.iter().any(|arg| arg.contains(SESSION_PLACEHOLDER)),
            argv: command.argv.iter().map(|arg| arg.replace(SESSION_PLACEHOLDER, &session)).collect(),
            resume_args: preset.resume_args.iter().map(ToString::to_string).collect(),
            session,
            has_history,
            stopping: false,
        };
        Ok((Box::new(driver), build_executor_spec(&command)))
    }

    fn restore(&self, state: &str) -> serde_json::Result<Box<dyn Driver>> {
        Ok(Box::new(serde_json::from_str::<PlainDriver>(state)?))
    }

    async fn preflight(
        &self,
        launcher: &Launcher,
        kind: &'static AgentKind,
        program: &Program,
    ) -> Result<(), Failure> {
        check_installed(launcher, kind, program, &build_command(kind, program)?.1).await
    }

    fn build_resume_command(
        &self,
        kind: &AgentKind,
        program: &Program,
        session: &str,
    ) -> Option<Vec<String>> {
        let (preset, mut command) =
            build_command(kind, program).ok().filter(|(preset, _)| !preset.history_args.is_empty())?;
        command.args(
            preset
                .history_args
                .iter()
                .chain(preset.resume_args)
                .map(|arg| arg.replace(SESSION_PLACEHOLDER, session)),
        );
        Some(command.argv)
    }
}

fn build_command(kind: &AgentKind, program: &Program) -> Result<(&'static Preset, SpawnSpec), Failure> {
    let has_program = !(kind.program.is_empty() && program.cmd.is_empty());
    let preset = PRESETS.iter().find(|preset| has_program && preset.kind.name == kind.name);
    let preset = preset.ok_or_else(|| Failure::Other("it has no program: name one in `cmd`".into()))?;
    let mut command = SpawnSpec::for_program(kind, program);
    if let Some(provider) = &program.provider {
        let variables = [
            ("OPENAI_API_KEY", &provider.effective_api_key().map(str::to_owned)),
            ("OPENAI_BASE_URL", &provider.base_url),
            ("OPENAI_API_BASE", &provider.base_url),
        ];
        command.env.extend(
            variables.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.clone()?))),
        );
        command.env.extend(provider.env.clone());
    }
    command.env("NO_COLOR", "1");
    Ok((preset, command))
}

#[derive(Serialize, Deserialize)]
struct PlainDriver {
    #[serde(rename = "argv")]
    argv: Vec<String>,
    #[serde(rename = "resume_args")]
    resume_args: Vec<String>,
    #[serde(rename = "session")]
    session: String,
    /// The arguments include the session ID, so there is a context to resume.
    #[serde(rename = "remembers")]
    is_resumable: bool,
    #[serde(rename = "begun")]
    has_history: bool,
    #[serde(rename = "stopping")]
    stopping: bool,
}

impl Driver for PlainDriver {
    fn handle_command(&mut self, command: AgentCommand, output: &mut DriverOutput) {
        match command {
            AgentCommand::Prompt(prompt) => {
                let argv = self
                    .argv
                    .iter()
                    .chain(self.resume_args.iter().filter(|_| self.has_history))
                    .cloned()
                    .collect();
                // Aider runs a message that starts with one of these as a command.
                let needs_escape = prompt.literal && prompt.text.trim_start().starts_with(['/', '!']);
                let input = if needs_escape { format!("\u{200B}{}", prompt.text) } else { prompt.text };
                send_request(
                    &CommandRequest::Run(Job { argv, input: Some(input), merge_stderr: false }),
                    output,
                );
                self.stopping = false;
            }
            AgentCommand::Interrupt => {
                send_request(&CommandRequest::Interrupt, output);
                self.stopping = true;
            }
            _ => {}
        }
    }

    fn handle_line(&mut self, line: &str, output: &mut DriverOutput) {
        match serde_json::from_str(line) {
            Ok(CommandResponse::Output(text)) => output.push_progress(Progress::Text(text)),
            Ok(CommandResponse::Done { output: text, stderr, failure }) => {
                if failure.is_none() && !std::mem::replace(&mut self.has_history, true) && self.is_resumable {
                    output.push_event(AgentEvent::Session { id: self.session.clone(), resumable: true });
                }
                let outcome = match failure {
                    _ if self.stopping => Outcome::Interrupted,
                    Some(status) => Outcome::Failed(Failure::Crashed {
                        status,
                        stderr: text::truncate_stderr(&redact::scrub(&stderr)),
                    }),
                    None => Outcome::Completed,
                };
                output.push_event(AgentEvent::TurnEnded(TurnEnd {
                    outcome,
                    text: text.trim().into(),
                    usage: Usage::default(),
                }));
            }
            Err(_) => {}
        }
    }
}
