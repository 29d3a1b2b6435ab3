use std::collections::BTreeMap;
use std::io::{Read, stdin};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use nix::sys::termios::{self, SetArg};
use serde_json::json;
use tempfile::NamedTempFile;
use tetherline_agents::handoff::{self, HandoffFlag, PresenceEvent, TerminalRegistration, hooks};
use tetherline_config::Project;
use tetherline_protocol::agent::{AgentKind, Agents, Program};
use tetherline_protocol::handoff::TerminalSession;
use tokio::signal::unix::{SignalKind, signal};

use super::desk::calls::{GetLatestSession, ReportPresence, RestartWatcher};
use super::desk::{AwayThreshold, add_hooks};
use super::{AlreadyReported, Run};
use crate::context::{Context, choose_project};
use crate::output;

const CONTROL_C: u8 = 3;

/// Start an agent's own terminal interface, within reach of the chat
#[derive(clap::Args)]
pub struct Args {
    /// Carry on the latest session of the chats
    #[arg(short, long = "continue")]
    continues: bool,
    /// Carry on this session of the chats
    #[arg(long, value_name = "ID", conflicts_with = "continues")]
    session: Option<String>,
    /// The project [default: the one that holds the current directory]
    #[arg(short, long)]
    project: Option<String>,
    #[command(flatten)]
    away: AwayThreshold,
    /// `claude` or `codex` [default: the project's agent], then its own arguments
    #[arg(value_name = "AGENT AND ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        ensure!(output::is_interactive(), "`run` needs a terminal; `tetherline ask` runs a turn without one");
        let config = context.load_valid_config()?;
        let current_dir = std::env::current_dir()?;
        let project = choose_project(&config, self.project.as_deref(), &current_dir)?;
        let launcher = crate::app::create_launcher(&config);
        let named_kind = self.words.first().and_then(|name| launcher.find_kind(name));
        let mut arguments = self.words.iter().skip(named_kind.iter().count()).cloned().collect::<Vec<_>>();
        let mut session = if self.continues || self.session.is_some() {
            Some(context.call(GetLatestSession(project.name.clone(), self.session)).await?)
        } else {
            None
        };
        if let (Some(session), Some(named_kind)) = (&session, named_kind) {
            let kind = &session.kind;
            ensure!(
                named_kind.matches_name(kind),
                "the latest session is one of {kind}; leave out the agent's name"
            );
        }
        let kind = session
            .as_ref()
            .map(|terminal_session| terminal_session.kind.as_str())
            .or(named_kind.map(|kind| kind.name));
        let kind = launcher
            .find_kind(kind.unwrap_or(&project.program.kind))
            .context("the project's agent is unknown")?;
        let program = resolve_program(project, kind);
        ensure!(program.runner.is_empty(), "this project's agent runs on another machine; start it there");
        if context.call_if_running(RestartWatcher).await?.is_none() {
            eprintln!("No daemon is running, so the chat hears nothing until you run `tetherline start`.");
        }
        loop {
            if let Some(session) = &session {
                reclaim_session(context, session).await;
            }
            let id = session.as_ref().map(|session| session.id.as_str());
            let resume_command = || build_command(launcher.build_resume_command(&program, id?)?);
            let Some(mut command) = handoff::build_terminal_command(&program, id).or_else(resume_command)
            else {
                bail!(
                    "only Claude Code and Codex can be followed in a terminal; name one, as in `tetherline run claude`"
                );
            };
            let work_dir = session.as_ref().map_or(&current_dir, |session| &session.work_dir).clone();
            command.current_dir(&work_dir);
            let registration = TerminalRegistration::register(&context.resolve_data_dir())?;
            let status = run_terminal_ui(context, &program, command, &arguments, self.away).await;
            let status = status
                .with_context(|| format!("cannot start {}; to get it: {}", kind.title, kind.install))?;
            let Some(id) = registration.read_taken_over_session() else {
                return if status.success() { Ok(()) } else { Err(AlreadyReported.into()) };
            };
            println!(
                "\nThe chat has taken this session over. Press a key to take it back, or Ctrl-C to leave it there."
            );
            if tokio::task::spawn_blocking(read_key).await??.is_none_or(|key| key == CONTROL_C) {
                return Ok(());
            }
            arguments = hooks::filter_resume_arguments(&arguments);
            session = Some(TerminalSession { kind: kind.name.into(), id, work_dir });
        }
    }
}

/// The project's `cmd`, options and provider are for its own agent only.
fn resolve_program(project: &Project, kind: &AgentKind) -> Program {
    match project.default_program() {
        program if program.kind == kind.name => program,
        Program { env, runner, .. } => Program { kind: kind.name.into(), env, runner, ..Program::default() },
    }
}

fn build_command(argv: Vec<String>) -> Option<Command> {
    let (name, arguments) = argv.split_first()?;
    let mut command = Command::new(name);
    command.args(arguments);
    Some(command)
}

/// Runs the agent's terminal UI with the hooks or watcher of `desk on`, unless that is already enabled.
async fn run_terminal_ui(
    context: &Context,
    program: &Program,
    mut command: Command,
    arguments: &[String],
    away: AwayThreshold,
) -> anyhow::Result<ExitStatus> {
    let data_dir: &Path = &context.resolve_data_dir();
    let is_relayed = HandoffFlag::read(data_dir).await.is_some();
    let _settings = match hooks::supports_program(program) {
        true => Some(attach_settings_file(&mut command, data_dir, away, is_relayed)?),
        false => None,
    };
    // The UI exits with its window. This process must outlive it, to delete the file that holds an API key.
    let _sighup = signal(SignalKind::hangup())?;
    let mut child = tokio::process::Command::from(command).args(arguments).spawn()?;
    let report = async |event| context.call(ReportPresence(event)).await.is_ok();
    tokio::select! {
        status = child.wait() => Ok(status?),
        () = handoff::watch_codex(program, away.secs, report), if !is_relayed && !hooks::supports_program(program) => {
            Ok(child.wait().await?)
        }
    }
}

/// Passes a temporary settings file to `command`. The `env` of the user's settings overrides the
/// environment and could send the project's API key to another URL; this file overrides both.
fn attach_settings_file(
    command: &mut Command,
    data_dir: &Path,
    away: AwayThreshold,
    has_hooks: bool,
) -> anyhow::Result<NamedTempFile> {
    let env: BTreeMap<_, _> =
        command.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?.to_str()?))).collect();
    let mut settings = json!({ "env": env });
    if !has_hooks {
        add_hooks(&mut settings, data_dir, away)?;
    }
    let file = tempfile::Builder::new().prefix("run-").suffix(".json").tempfile_in(data_dir)?;
    serde_json::to_writer(file.as_file(), &settings)?;
    command.arg(format!("--settings={}", file.path().display()));
    Ok(file)
}

/// Returns only when the chat's agent has released `session`.
async fn reclaim_session(context: &Context, session: &TerminalSession) {
    let mut last_error = String::new();
    while let Err(error) =
        context.call_if_running(ReportPresence(PresenceEvent::Attended(session.clone()))).await
    {
        if std::mem::replace(&mut last_error, error.to_string()) != last_error {
            println!("Waiting: {last_error}");
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Reads one key in raw mode. Earlier input is discarded, since it was meant for the agent's UI.
fn read_key() -> anyhow::Result<Option<u8>> {
    let original = termios::tcgetattr(stdin())?;
    let mut raw = original.clone();
    termios::cfmakeraw(&mut raw);
    termios::tcsetattr(stdin(), SetArg::TCSAFLUSH, &raw)?;
    let key = stdin().lock().bytes().next().and_then(Result::ok);
    termios::tcsetattr(stdin(), SetArg::TCSAFLUSH, &original)?;
    Ok(key)
}
