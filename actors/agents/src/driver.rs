//! The interface of an agent protocol: a [`Driver`], which is a state machine without I/O, and the
//! [`AgentProtocol`] that starts and restores it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tetherline_protocol::agent::{
    AgentCommand, AgentEvent, AgentKind, ExternalSession, Failure, Launch, Notice, Program, Progress,
    Request, TurnEnd, Usage,
};

use crate::Launcher;
use crate::edits::{EditRequest, FileEdit};
use crate::keeper::wire::SELF_PLACEHOLDER;

/// The placeholder for the run's private directory in a [`SpawnSpec`]'s arguments and variables. Only the
/// keeper knows the path, since it may be on another machine.
pub const RUN_DIR: &str = "{tetherline:run}";

/// An answer is copied, stored and rendered, so it must be far smaller than a line may be.
pub const MAX_ANSWER_BYTES: usize = 2 << 20;

/// The kinds of agent that share one protocol.
#[async_trait(?Send)]
pub trait AgentProtocol: Sync {
    fn kinds(&self) -> Vec<AgentKind>;

    /// Returns a new driver and how to spawn the agent, and writes the handshake lines to `output`.
    fn start(
        &self,
        kind: &'static AgentKind,
        launch: &Launch,
        output: &mut DriverOutput,
    ) -> Result<(Box<dyn Driver>, SpawnSpec), Failure>;

    /// Whether `start` tells the agent to trust its directory, which overrides the agent's own record.
    fn overrides_trust_record(&self) -> bool {
        false
    }

    /// Rebuilds a driver from the `state` that [`SerializeState::serialize_state`] returned, possibly in an
    /// older release.
    fn restore(&self, state: &str) -> serde_json::Result<Box<dyn Driver>>;

    /// Checks that the agent would start, without a prompt. The caller bounds the time.
    async fn preflight(
        &self,
        launcher: &Launcher,
        kind: &'static AgentKind,
        program: &Program,
    ) -> Result<(), Failure>;

    async fn list_external_sessions(
        &self,
        _launcher: &Launcher,
        _kind: &'static AgentKind,
        _program: &Program,
        _limit: usize,
    ) -> Result<Vec<ExternalSession>, Failure> {
        Ok(Vec::new())
    }

    fn build_resume_command(
        &self,
        _kind: &AgentKind,
        _program: &Program,
        _session: &str,
    ) -> Option<Vec<String>> {
        None
    }
}

/// One conversation with one agent process.
///
/// Its state and the lines that it sends are stored on every turn, so they stay small and hold no
/// secret. After a crash it is restored and given again the lines since its checkpoint, all of
/// which led to nothing but [`Progress`].
pub trait Driver: SerializeState {
    /// Handles `command`. Commands may arrive before the agent is ready; the driver queues them until then.
    fn handle_command(&mut self, command: AgentCommand, output: &mut DriverOutput);

    /// One line of the agent's output, without its line ending. It may be anything.
    fn handle_line(&mut self, line: &str, output: &mut DriverOutput);

    /// Receives a request of [`DriverOutput::push_request`] once its files have been inspected.
    fn handle_inspected_request(&mut self, request: Request, output: &mut DriverOutput) {
        output.push_event(AgentEvent::InputRequested(request));
    }

    /// Returns the usage that no [`AgentEvent::TurnEnded`] has reported yet.
    fn take_partial_usage(&mut self) -> Option<Usage> {
        None
    }

    /// The process has ended. The result becomes the last event.
    fn handle_exit(&mut self, exit: &ProcessExit) -> Failure {
        exit.to_crash_failure()
    }
}

pub trait SerializeState {
    fn serialize_state(&self) -> serde_json::Result<Box<RawValue>>;
}

impl<T: Serialize> SerializeState for T {
    fn serialize_state(&self) -> serde_json::Result<Box<RawValue>> {
        serde_json::value::to_raw_value(self)
    }
}

/// How an agent's process is started. It travels to the keeper on a pipe and is never stored.
#[derive(Clone, Default, PartialEq)]
pub struct SpawnSpec {
    /// The program and its arguments. No secret belongs here.
    pub argv: Vec<String>,
    /// Other paths to try if the program is not on `PATH`. `~/` is the home directory.
    pub fallbacks: Vec<String>,
    /// Other programs that it cannot work without.
    pub required_programs: Vec<String>,
    /// Set after the project's and the launch's variables, so these win.
    pub env: BTreeMap<String, String>,
    /// Inherited variables that the agent must not see.
    pub unset: Vec<String>,
    /// Files for the agent alone, by name. They are written in [`RUN_DIR`] and deleted with it.
    pub files: BTreeMap<String, String>,
}

impl SpawnSpec {
    /// The project's `cmd`, or else the kind's own program.
    pub fn for_program(kind: &AgentKind, program: &Program) -> Self {
        if !program.cmd.is_empty() {
            return Self { argv: program.cmd.clone(), ..Self::default() };
        }
        let fallbacks = kind.fallback_paths.iter().map(ToString::to_string).collect();
        Self { argv: vec![kind.program.to_owned()], fallbacks, ..Self::default() }
    }

    /// A mode of `tetherline keeper`, on whichever machine the agent is.
    pub(crate) fn for_keeper_mode<const N: usize>(args: [&str; N]) -> Self {
        let argv = [SELF_PLACEHOLDER, "keeper"].into_iter().chain(args).map(str::to_owned).collect();
        Self { argv, ..Self::default() }
    }

    pub fn args(&mut self, args: impl IntoIterator<Item = impl Into<String>>) -> &mut Self {
        self.argv.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(&mut self, name: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Adds a private file and returns its path, for use in an argument or a variable.
    pub fn add_file(&mut self, name: &str, content: impl Into<String>) -> String {
        self.files.insert(name.to_owned(), content.into());
        format!("{RUN_DIR}/{name}")
    }
}

/// How an agent's process ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProcessExit {
    /// Such as `exit code 1` or `signal 9`.
    pub status: String,
    /// The end of what it wrote to stderr, redacted.
    pub stderr: String,
}

impl ProcessExit {
    pub fn to_crash_failure(&self) -> Failure {
        Failure::Crashed { status: self.status.clone(), stderr: self.stderr.clone() }
    }
}

/// What a driver wants done: events for the session, and lines for the agent.
#[derive(Debug, Default, PartialEq)]
pub struct DriverOutput {
    pub events: Vec<AgentEvent>,
    pub lines: Vec<InputLine>,
    pub(crate) edit_requests: Vec<EditRequest>,
    inserts: Vec<FileInsert>,
}

/// A line for the agent, without its line ending.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InputLine {
    #[serde(rename = "text")]
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "inserts")]
    pub inserts: Vec<FileInsert>,
    /// Instead of a line, a received file to copy to the agent's runner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "file")]
    pub file: Option<PathBuf>,
}

/// A file whose content, in base64, replaces `placeholder` when the line is written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileInsert {
    #[serde(rename = "mark")]
    pub placeholder: String,
    #[serde(rename = "path")]
    pub path: PathBuf,
}

impl DriverOutput {
    pub fn push_event(&mut self, mut event: AgentEvent) {
        if let AgentEvent::TurnEnded(TurnEnd { text, .. }) | AgentEvent::Notice(Notice::Message(text)) =
            &mut event
            && text.len() > MAX_ANSWER_BYTES
        {
            text.truncate(text.floor_char_boundary(MAX_ANSWER_BYTES));
            text.shrink_to_fit();
            let reason =
                format!("its answer is over {} MiB, and the rest is left out", MAX_ANSWER_BYTES >> 20);
            self.events.push(AgentEvent::Notice(Notice::Problem(Failure::Other(reason))));
        }
        self.events.push(event);
    }

    /// Reports `request`: at once, or after the files of `edits` have been inspected.
    pub(crate) fn push_request(&mut self, request: Request, edits: Vec<FileEdit>) {
        if edits.is_empty() {
            self.push_event(AgentEvent::InputRequested(request));
        } else {
            self.edit_requests.push(EditRequest { request, edits });
        }
    }

    /// Adds progress, joining text to the text before it.
    pub fn push_progress(&mut self, progress: Progress) {
        match (self.events.last_mut(), progress) {
            (Some(AgentEvent::Progress(Progress::Text(previous))), Progress::Text(delta))
            | (Some(AgentEvent::Progress(Progress::Thought(previous))), Progress::Thought(delta)) => {
                previous.push_str(&delta);
            }
            (_, progress) => self.events.push(AgentEvent::Progress(progress)),
        }
    }

    /// Sends one line of JSON.
    pub fn send(&mut self, message: &serde_json::Value) {
        self.lines.push(InputLine {
            text: message.to_string(),
            inserts: std::mem::take(&mut self.inserts),
            file: None,
        });
    }

    /// Returns a placeholder for the base64 content of `path`, to use in the next line that is sent. So the
    /// driver reads no file, and no image enters a checkpoint.
    pub fn add_base64_placeholder(&mut self, path: &Path) -> String {
        let placeholder = format!("base64-{}", uuid::Uuid::new_v4());
        self.inserts.push(FileInsert { placeholder: placeholder.clone(), path: path.to_owned() });
        placeholder
    }
}
