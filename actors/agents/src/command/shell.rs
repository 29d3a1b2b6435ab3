//! The built-in `shell` agent: each message is a command, which runs once it is allowed.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tetherline_protocol::agent::{
    AgentCapabilities, AgentCommand, AgentEvent, AgentKind, Answer, Choice, ChoiceKind, Failure, GrantScope,
    Launch, Mode, Outcome, Program, Progress, Request, RequestDetail, RequestSubject, TurnEnd, Usage,
};
use tetherline_protocol::ids::RequestId;

use super::{BASE_CAPABILITIES, build_executor_spec, check_installed, send_request};
use crate::driver::{AgentProtocol, Driver, DriverOutput, SpawnSpec};
use crate::keeper::commands::{CommandRequest, CommandResponse, Job};
use crate::{Launcher, text};

/// One command runs at a time, so one id suffices.
const CALL_ID: &str = "shell";
const ALLOW: &str = "allow";
const YOLO_MODE: &str = "yolo";

const KIND: AgentKind = AgentKind {
    name: "shell",
    aliases: &[],
    title: "Shell",
    program: "sh",
    fallback_paths: &[],
    install: "it comes with the system",
    modes: &[
        Mode {
            name: "default",
            aliases: &[],
            english: "Asks before each command",
            chinese: "每条命令先询问",
        },
        Mode {
            name: YOLO_MODE,
            aliases: &[],
            english: "Runs each message at once",
            chinese: "直接运行每条消息",
        },
    ],
    efforts: &[],
    sandboxes: &[],
    option_specs: &[],
    capabilities: AgentCapabilities {
        approvals: true,
        owner_only: true,
        is_conversational: false,
        usage_reporting: tetherline_protocol::agent::UsageReporting::NoModel,
        ..BASE_CAPABILITIES
    },
};

pub struct Shell;

#[async_trait(?Send)]
impl AgentProtocol for Shell {
    fn kinds(&self) -> Vec<AgentKind> {
        vec![KIND]
    }

    fn start(
        &self,
        kind: &'static AgentKind,
        launch: &Launch,
        _: &mut DriverOutput,
    ) -> Result<(Box<dyn Driver>, SpawnSpec), Failure> {
        let shell = SpawnSpec::for_program(kind, &launch.program);
        let mode = launch.settings.mode.as_deref().and_then(|mode| kind.find_mode(mode));
        let requires_approval = mode.is_none_or(|mode| mode.name != YOLO_MODE);
        Ok((
            Box::new(ShellDriver { shell: shell.argv.clone(), requires_approval, phase: Phase::Idle }),
            build_executor_spec(&shell),
        ))
    }

    fn restore(&self, state: &str) -> serde_json::Result<Box<dyn Driver>> {
        Ok(Box::new(serde_json::from_str::<ShellDriver>(state)?))
    }

    async fn preflight(
        &self,
        launcher: &Launcher,
        kind: &'static AgentKind,
        program: &Program,
    ) -> Result<(), Failure> {
        check_installed(launcher, kind, program, &SpawnSpec::for_program(kind, program)).await
    }
}

#[derive(Serialize, Deserialize)]
struct ShellDriver {
    #[serde(rename = "shell")]
    shell: Vec<String>,
    #[serde(rename = "asks")]
    requires_approval: bool,
    #[serde(rename = "phase")]
    phase: Phase,
}

#[derive(Serialize, Deserialize)]
enum Phase {
    #[serde(rename = "Idle")]
    Idle,
    #[serde(rename = "Asking")]
    AwaitingApproval {
        #[serde(rename = "id")]
        id: RequestId,
        #[serde(rename = "command")]
        command: String,
    },
    #[serde(rename = "Running")]
    Running,
    #[serde(rename = "Stopping")]
    Stopping,
}

impl ShellDriver {
    fn request_approval(&mut self, command: String, output: &mut DriverOutput) {
        let id = RequestId::new(uuid::Uuid::new_v4());
        let choices = [(ALLOW, ChoiceKind::AllowOnce), ("deny", ChoiceKind::Deny)];
        let subject = RequestSubject::Permission {
            tool: KIND.name.into(),
            details: vec![RequestDetail::Command(command.clone())],
            choices: choices.map(|(id, kind)| Choice { id: id.into(), label: None, kind }).into(),
            scope: GrantScope::Unspecified,
        };
        output.push_event(AgentEvent::InputRequested(Request { id: id.clone(), subject }));
        self.phase = Phase::AwaitingApproval { id, command };
    }

    fn run_command(&mut self, command: String, output: &mut DriverOutput) {
        output.push_progress(Progress::Tool {
            call_id: CALL_ID.into(),
            parent_call_id: None,
            name: KIND.name.into(),
            summary: text::summarize(&command),
        });
        let argv = self.shell.iter().cloned().chain(["-c".into(), command]).collect();
        send_request(&CommandRequest::Run(Job { argv, input: None, merge_stderr: true }), output);
        self.phase = Phase::Running;
    }

    fn end_turn(&mut self, outcome: Outcome, text: String, output: &mut DriverOutput) {
        output.push_event(AgentEvent::TurnEnded(TurnEnd { outcome, text, usage: Usage::default() }));
        self.phase = Phase::Idle;
    }
}

impl Driver for ShellDriver {
    fn handle_command(&mut self, command: AgentCommand, output: &mut DriverOutput) {
        match (command, &self.phase) {
            // A literal prompt holds what others wrote, such as the body of a trigger.
            (AgentCommand::Prompt(prompt), _) if self.requires_approval || prompt.literal => {
                self.request_approval(prompt.text, output)
            }
            (AgentCommand::Prompt(prompt), _) => self.run_command(prompt.text, output),
            (AgentCommand::Answer { request, answer }, Phase::AwaitingApproval { id, command })
                if request == *id =>
            {
                match answer {
                    Answer::Chosen { choice, .. } if choice == ALLOW => {
                        self.run_command(command.clone(), output)
                    }
                    _ => self.end_turn(Outcome::Completed, "✗".into(), output),
                }
            }
            (AgentCommand::Interrupt, Phase::AwaitingApproval { id, .. }) => {
                output.push_event(AgentEvent::RequestWithdrawn(id.clone()));
                self.end_turn(Outcome::Interrupted, String::new(), output);
            }
            (AgentCommand::Interrupt, Phase::Running) => {
                send_request(&CommandRequest::Interrupt, output);
                self.phase = Phase::Stopping;
            }
            _ => {}
        }
    }

    fn handle_line(&mut self, line: &str, output: &mut DriverOutput) {
        match (serde_json::from_str(line), &self.phase) {
            // Partial output only resets the idle timeout.
            (Ok(CommandResponse::Output(_)), _) => output.push_progress(Progress::Text(String::new())),
            (Ok(CommandResponse::Done { output: command_output, .. }), Phase::Stopping) => {
                self.end_turn(Outcome::Interrupted, format_code_block(&command_output), output);
            }
            (Ok(CommandResponse::Done { output: command_output, stderr, failure }), Phase::Running) => {
                let command_output = command_output + &stderr;
                output.push_progress(Progress::ToolOutput {
                    call_id: CALL_ID.into(),
                    parent_call_id: None,
                    text: text::truncate_tool_output(&command_output),
                    failed: failure.is_some(),
                });
                let command_output = format_code_block(&command_output);
                let text = match failure {
                    Some(failure) => format!("{command_output}✗ {failure}"),
                    None if command_output.is_empty() => "✓".into(),
                    None => command_output,
                };
                self.end_turn(Outcome::Completed, text, output);
            }
            _ => {}
        }
    }
}

/// A code block whose fence is longer than any in the text; nothing for no text.
fn format_code_block(text: &str) -> String {
    if text.trim().is_empty() {
        return String::new();
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}\n{}\n{fence}\n", text.trim_end())
}
