//! Plays a recording of a JSON-RPC agent to its driver, which is stored and restored at every line.
//!
//! In a recording `<` marks the agent's lines. `>` marks ours, of which it holds the parts that
//! must match.

use std::collections::VecDeque;

use serde_json::Value;
use tetherline_protocol::agent::{
    AgentCommand, AgentEvent, Answer, ChangeKind, FileChange, Launch, PathLocation, Program, Prompt, Request,
    RequestDetail, TurnEnd,
};

use crate::driver::{AgentProtocol, Driver, DriverOutput, SpawnSpec};
use crate::edits::{EditRequest, add_file_changes, list_paths};
use crate::inspect::inspect_paths;
use crate::registry;

pub struct Replay {
    protocol: &'static dyn AgentProtocol,
    driver: Box<dyn Driver>,
    script: VecDeque<String>,
    matched: usize,
    pub spawn: SpawnSpec,
    pub sent: Vec<Value>,
    pub events: Vec<AgentEvent>,
}

macro_rules! recording {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/recordings/", $name, ".txt"))
    };
}
pub(crate) use recording;

pub fn test_launch(kind: &str) -> Launch {
    let program = Program { kind: kind.into(), work_dir: "/project".into(), ..Program::default() };
    Launch { program, files_dir: "/data/files".into(), ..Launch::default() }
}

/// The detail of a request that creates the file `path` in the project.
pub fn build_creation_detail(path: &str, diff: &str) -> RequestDetail {
    RequestDetail::File(FileChange {
        path: path.into(),
        link_target: None,
        location: PathLocation::Project,
        kind: ChangeKind::Create,
        is_move_target: false,
        diff: diff.into(),
    })
}

impl Replay {
    pub fn start(launch: &Launch, recording: &str) -> Self {
        let (kind, protocol) = registry::find_kind(&launch.program.kind).unwrap();
        let mut output = DriverOutput::default();
        let (driver, spawn) = protocol.start(kind, launch, &mut output).unwrap();
        let script =
            recording.lines().map(str::trim).filter(|line| !line.is_empty()).map(Into::into).collect();
        let mut replay =
            Self { protocol, driver, script, matched: 0, spawn, sent: Vec::new(), events: Vec::new() };
        replay.record_output(output);
        replay
    }

    /// Gives a command, and plays on until the recording waits for the next one.
    pub fn send_command(&mut self, command: AgentCommand) -> &mut Self {
        self.events.clear();
        let mut output = DriverOutput::default();
        self.driver.handle_command(command, &mut output);
        self.record_output(output);
        while let Some(line) = self.script.pop_front() {
            match (line.strip_prefix("> "), self.sent.get(self.matched)) {
                (None, _) => self.receive_line(line.trim_start_matches("< ")),
                (Some(expected), Some(sent)) => {
                    let expected: Value = serde_json::from_str(expected).unwrap();
                    expected.as_object().unwrap().iter().for_each(|(key, value)| match key.as_str() {
                        "error" => assert_eq!(sent[key]["code"], value["code"]),
                        _ => assert_eq!(&sent[key], value, "in {sent}"),
                    });
                    self.matched += 1;
                }
                (Some(_), None) => {
                    self.script.push_front(line);
                    break;
                }
            }
        }
        self
    }

    /// Feeds the driver an agent line that is not in the recording.
    pub fn receive_line(&mut self, line: &str) {
        let mut output = DriverOutput::default();
        self.driver.handle_line(line, &mut output);
        self.record_output(output);
    }

    pub fn send_prompt(&mut self, text: &str) -> &mut Self {
        self.send_command(AgentCommand::Prompt(Prompt { text: text.into(), ..Prompt::default() }))
    }

    pub fn send_answer(&mut self, answer: Answer) -> &mut Self {
        self.send_command(AgentCommand::Answer { request: self.expect_request().id, answer })
    }

    pub fn send_choice(&mut self, choice: &str) -> &mut Self {
        self.send_answer(Answer::Chosen { choice: choice.into(), reason: None })
    }

    #[track_caller]
    pub fn expect_request(&self) -> Request {
        match self.events.last() {
            Some(AgentEvent::InputRequested(request)) => request.clone(),
            _ => panic!("nothing was asked: {:?}", self.events),
        }
    }

    #[track_caller]
    pub fn expect_turn_end(&self) -> TurnEnd {
        let mut ends = self.events.iter().filter(|event| matches!(event, AgentEvent::TurnEnded(_)));
        match (ends.next(), ends.next()) {
            (Some(AgentEvent::TurnEnded(end)), None) => end.clone(),
            _ => panic!("the turn did not end once: {:?}", self.events),
        }
    }

    /// The parameters of our last call of `method`.
    #[track_caller]
    pub fn expect_params(&self, method: &str) -> &Value {
        &self.sent.iter().rfind(|line| line["method"] == method).unwrap()["params"]
    }

    pub fn last_sent(&self) -> &Value {
        self.sent.last().unwrap()
    }

    pub fn serialize_state(&self) -> String {
        self.driver.serialize_state().unwrap().get().to_owned()
    }

    fn record_output(&mut self, mut output: DriverOutput) {
        for EditRequest { mut request, edits } in std::mem::take(&mut output.edit_requests) {
            let snapshots = inspect_paths("/project".as_ref(), &list_paths(&edits));
            add_file_changes(&mut request.subject, &edits, snapshots);
            self.driver.handle_inspected_request(request, &mut output);
        }
        self.sent.extend(output.lines.iter().map(|line| serde_json::from_str::<Value>(&line.text).unwrap()));
        self.events.extend(output.events);
        self.driver = self.protocol.restore(&self.serialize_state()).unwrap();
    }
}
