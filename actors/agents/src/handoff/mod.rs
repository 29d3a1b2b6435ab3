//! Sessions that are open in an agent's own terminal interface.
//!
//! The hub treats such a session as an ordinary agent to resume. [`HandoffAgents`] wraps the launcher and
//! connects to the running process instead of starting a second writer.

mod hook_channel;
mod presence;
mod registration;
mod takeover;
mod terminal;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::{Rc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tetherline_protocol::agent::{
    AgentKind, AgentProcess, Agents, DirectorySettings, ExternalSession, Failure, Launch, Program, Start,
    Wake,
};
use tetherline_protocol::handoff::{TerminalHandoff, TerminalSession};
use tetherline_protocol::hub::HubResult;
use tetherline_protocol::ids::RunId;
use tetherline_runtime::clock;

use self::hook_channel::HookChannel;
pub use self::presence::Presence;
pub use self::registration::{HandoffFlag, TerminalRegistration};
use self::takeover::Takeover;
use self::terminal::TerminalProcess;
pub use crate::claude::hooks;
use crate::claude::process_status::{self, ProcessStatus};
pub use crate::codex::watch::{PresenceEvent, watch_terminals as watch_codex};
use crate::driver::SpawnSpec;
use crate::rpc::JsonFields;
use crate::{Launcher, claude, codex};

/// How often a waiting terminal is polled.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Claude Code calls a hook shortly before it updates its status file.
const MAX_STATUS_POLLS: usize = 20;

pub struct HandoffAgents {
    launcher: Rc<Launcher>,
    data_dir: PathBuf,
    channels: RefCell<HashMap<String, Weak<HookChannel>>>,
}

/// What one of Claude Code's hooks was called with.
#[derive(Serialize, Deserialize)]
pub struct HookInvocation {
    #[serde(rename = "input")]
    pub input: Value,
    /// Claude Code's config directory in that terminal.
    #[serde(rename = "home")]
    pub home: PathBuf,
    #[serde(rename = "away_secs")]
    pub away_secs: u64,
}

impl HandoffAgents {
    pub fn new(launcher: Rc<Launcher>, data_dir: impl Into<PathBuf>) -> Self {
        Self { launcher, data_dir: data_dir.into(), channels: RefCell::default() }
    }

    /// Forwards `hook` to the chat once the user is away. Returns the hook's output if the chat decided.
    pub async fn handle_hook(
        &self,
        hub: &dyn TerminalHandoff,
        hook: HookInvocation,
    ) -> HubResult<Option<Value>> {
        let HookInvocation { input, home, away_secs } = hook;
        let id = input.str_field("session_id");
        let since = clock::now();
        let is_permission_request = input["hook_event_name"] == hooks::PERMISSION_EVENT;
        let channel = self.get_or_create_channel(id);
        let answer = input.str_field("last_assistant_message");
        if !is_permission_request && channel.is_followed.get() {
            channel.forward_turn_answer(answer);
            return Ok(None);
        }
        let Some(status) = wait_for_status(&home, id, is_permission_request).await else { return Ok(None) };
        let status_changed = async {
            while process_status::find_terminal_process(&home, id)
                .await
                .is_some_and(|current| current.changed == status.changed)
            {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        let relay = async {
            loop {
                match Presence::detect_since(since, away_secs).await {
                    Presence::Away => break,
                    Presence::Active if !is_permission_request => return Ok(None),
                    Presence::Active | Presence::Undetermined => tokio::time::sleep(POLL_INTERVAL).await,
                }
            }
            let session = TerminalSession {
                kind: claude::KIND.name.into(),
                id: id.into(),
                work_dir: status.cwd.clone(),
            };
            if is_permission_request {
                hub.adopt_session(&session, None).await?;
                let input = input.clone();
                let work_dir = status.cwd.clone();
                let parsing = tokio::task::spawn_blocking(move || hooks::parse_request(&input, &work_dir));
                let Ok((response_kind, subject)) = parsing.await else { return Ok(None) };
                return Ok(channel
                    .request_input(subject)
                    .await
                    .map(|answer| hooks::build_response(response_kind, answer)));
            }
            channel.forward_turn_answer(answer);
            hub.adopt_session(&session, Some(answer.to_owned())).await.map(|()| None)
        };
        tokio::select! {
            reply = relay => reply,
            () = status_changed => Ok(None),
        }
    }

    fn get_or_create_channel(&self, session: &str) -> Rc<HookChannel> {
        let mut channels = self.channels.borrow_mut();
        channels.retain(|_, channel| channel.strong_count() > 0);
        let channel = channels.get(session).and_then(Weak::upgrade).unwrap_or_default();
        channels.insert(session.to_owned(), Rc::downgrade(&channel));
        channel
    }
}

/// Waits until the terminal's status shows the dialog or the end of the turn that a hook reported.
async fn wait_for_status(home: &Path, session: &str, is_permission_request: bool) -> Option<ProcessStatus> {
    for _ in 0..MAX_STATUS_POLLS {
        let status = process_status::find_terminal_process(home, session).await?;
        if (is_permission_request && status.is_awaiting_input())
            || (!is_permission_request && status.is_idle())
        {
            return Some(status);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    None
}

/// The command that opens an agent's own interface, or `None` for an agent that cannot be followed there.
pub fn build_terminal_command(program: &Program, session: Option<&str>) -> Option<Command> {
    let spawn: SpawnSpec = match program.kind.as_str() {
        kind if kind == claude::KIND.name => hooks::build_terminal_command(program, session),
        kind if kind == codex::KIND.name => codex::watch::build_terminal_command(program, session),
        _ => return None,
    };
    let (name, args) = spawn.argv.split_first()?;
    let mut command = Command::new(name);
    command.args(args).envs(&program.env).envs(&spawn.env);
    Some(command)
}

#[async_trait(?Send)]
impl Agents for HandoffAgents {
    fn kinds(&self) -> &[AgentKind] {
        self.launcher.kinds()
    }

    async fn preflight(&self, program: &Program) -> Result<(), Failure> {
        self.launcher.preflight(program).await
    }

    async fn find_untrusted_settings(&self, program: &Program) -> Option<DirectorySettings> {
        self.launcher.find_untrusted_settings(program).await
    }

    async fn launch(
        &self,
        run: &RunId,
        launch: &Launch,
        wake: Wake,
    ) -> Result<Box<dyn AgentProcess>, Failure> {
        let program = &launch.program;
        let (Start::Resume(session), true) = (&launch.start, program.runner.is_empty()) else {
            return self.launcher.launch(run, launch, wake).await;
        };
        if program.kind == claude::KIND.name
            && process_status::find_terminal_process(
                &process_status::get_config_directory(&program.env),
                session,
            )
            .await
            .is_some()
        {
            let takeover = Takeover {
                launcher: self.launcher.clone(),
                data_dir: self.data_dir.clone(),
                session: session.clone(),
                run: run.clone(),
                launch: launch.clone(),
            };
            return Ok(Box::new(TerminalProcess::new(self.get_or_create_channel(session), takeover, wake)));
        }
        if program.kind == codex::KIND.name
            && let Some(join_launch) = codex::shared::build_join_launch(launch, session).await
        {
            return self.launcher.launch(run, &join_launch, wake).await;
        }
        self.launcher.launch(run, launch, wake).await
    }

    async fn attach(
        &self,
        run: &RunId,
        checkpoint: &str,
        wake: Wake,
    ) -> Result<Box<dyn AgentProcess>, Failure> {
        if checkpoint == terminal::CHECKPOINT {
            return Err(Failure::Other("tetherline lost sight of its terminal in a restart".into()));
        }
        self.launcher.attach(run, checkpoint, wake).await
    }

    async fn terminate_orphans(&self, keep: &[RunId]) {
        self.launcher.terminate_orphans(keep).await;
    }

    async fn list_external_sessions(
        &self,
        program: &Program,
        limit: usize,
    ) -> Result<Vec<ExternalSession>, Failure> {
        self.launcher.list_external_sessions(program, limit).await
    }

    fn build_resume_command(&self, program: &Program, session: &str) -> Option<Vec<String>> {
        self.launcher.build_resume_command(program, session)
    }
}
