//! The state of the process actor, and the rules of the write-ahead contract. It does no I/O.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tetherline_protocol::agent::{
    AgentCommand, AgentEvent, Failure, Notice, Progress, Prompt, Request, Step,
};

use crate::driver::{Driver, DriverOutput, InputLine, ProcessExit};
use crate::edits::{EditRequest, add_file_changes};
use crate::keeper_client::KeeperClient;
use crate::lines::{LineSplitter, SplitItem};
use crate::registry;
use crate::runner::Runner;

/// After this much output a checkpoint is made even for progress, so that the spool stays short.
const CHECKPOINT_INTERVAL_BYTES: u64 = 1 << 20;
/// While this many events wait for the session, the keeper is not read.
const MAX_PENDING_EVENTS: usize = 256;
const MAX_EDIT_REQUESTS: usize = 32;

pub struct ProcessState {
    driver: Box<dyn Driver>,
    pub run: RunState,
    output: DriverOutput,
    /// A command came, or the run is new.
    changed: bool,
    exited: bool,
    /// The positions of the last checkpoint, and of the last one that is known to be stored.
    checkpointed: StreamPosition,
    pub committed: StreamPosition,
}

/// The part of a checkpoint that is not the driver's.
#[derive(Default, Serialize, Deserialize)]
pub struct RunState {
    #[serde(rename = "kind")]
    pub kind: String,
    #[serde(rename = "place")]
    pub client: KeeperClient,
    #[serde(rename = "lines")]
    pub lines: LineSplitter,
    /// The number of the last write that the keeper is known to have. `unconfirmed` follow it.
    #[serde(rename = "confirmed")]
    pub confirmed: u64,
    #[serde(rename = "unconfirmed")]
    pub unconfirmed: VecDeque<InputLine>,
    /// Requests whose files have not been inspected yet, oldest first.
    #[serde(default, skip_serializing_if = "VecDeque::is_empty")]
    #[serde(rename = "edit_requests")]
    pub edit_requests: VecDeque<EditRequest>,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint<K> {
    #[serde(rename = "run")]
    run: K,
    #[serde(rename = "driver")]
    driver: Box<RawValue>,
}

#[derive(Clone, Copy, Default)]
pub struct StreamPosition {
    pub offset: u64,
    pub write_number: u64,
}

impl ProcessState {
    pub fn new(run: RunState, driver: Box<dyn Driver>, output: DriverOutput) -> Self {
        let position = run.position();
        Self {
            driver,
            run,
            output,
            changed: true,
            exited: false,
            checkpointed: position,
            committed: position,
        }
    }

    pub fn restore(checkpoint: &str) -> Result<Self, Failure> {
        let parse_error = |error| Failure::Other(format!("its stored state cannot be read: {error}"));
        let Checkpoint::<RunState> { run, driver } = serde_json::from_str(checkpoint).map_err(parse_error)?;
        let driver = registry::find_kind(&run.kind)?.1.restore(driver.get()).map_err(parse_error)?;
        Ok(Self { changed: false, ..Self::new(run, driver, DriverOutput::default()) })
    }

    /// Takes the agent's next bytes, and the number of the last write that the keeper has.
    pub fn feed(&mut self, bytes: &[u8], last_write_number: u64) {
        while self.run.confirmed < last_write_number && self.run.unconfirmed.pop_front().is_some() {
            self.run.confirmed += 1;
        }
        self.run.lines.feed(bytes, |item| dispatch_item(&mut *self.driver, item, &mut self.output));
        self.update_edit_requests();
    }

    /// Queues the driver's new edit requests and drops the withdrawn ones. Beyond
    /// [`MAX_EDIT_REQUESTS`], a request is reported at once with its files unverified.
    fn update_edit_requests(&mut self) {
        let queue = &mut self.run.edit_requests;
        queue.extend(self.output.edit_requests.drain(..));
        queue.retain(|queued| {
            !self.output.events.contains(&AgentEvent::RequestWithdrawn(queued.request.id.clone()))
        });
        for EditRequest { mut request, edits } in queue.drain(queue.len().min(MAX_EDIT_REQUESTS)..) {
            add_file_changes(&mut request.subject, &edits, Vec::new());
            self.output.push_event(AgentEvent::InputRequested(request));
        }
    }

    /// Hands `request` back to the driver, unless it was withdrawn during the inspection.
    pub fn finish_inspection(&mut self, request: Request) {
        if self.run.edit_requests.pop_front_if(|queued| queued.request.id == request.id).is_some() {
            self.driver.handle_inspected_request(request, &mut self.output);
        }
    }

    pub fn handle_exit(&mut self, exit: &ProcessExit) {
        self.run.lines.finish(|item| dispatch_item(&mut *self.driver, item, &mut self.output));
        let failure = self.driver.handle_exit(exit);
        self.fail(failure);
    }

    pub fn fail(&mut self, failure: Failure) {
        let usage = self.driver.take_partial_usage();
        let usage = usage.filter(|usage| usage.input_tokens > 0 || usage.total_cost.is_some());
        self.output.events.extend(usage.map(AgentEvent::PartialUsage));
        self.output.push_event(AgentEvent::Exited(failure));
        self.run.edit_requests.clear();
        self.exited = true;
    }

    pub fn report_problem(&mut self, failure: Failure) {
        self.output.push_event(AgentEvent::Notice(Notice::Problem(failure)));
    }

    pub fn has_events(&self) -> bool {
        !self.output.events.is_empty() || self.needs_checkpoint()
    }

    pub fn is_full(&self) -> bool {
        self.output.events.len() + self.output.lines.len() >= MAX_PENDING_EVENTS
            || self.is_checkpoint_overdue()
    }

    pub fn step(&mut self, commands: Vec<AgentCommand>) -> serde_json::Result<Step> {
        for mut command in commands.into_iter().filter(|_| !self.exited) {
            if let (AgentCommand::Prompt(prompt) | AgentCommand::Steer(prompt), Some(runner)) =
                (&mut command, &self.run.client.runner)
            {
                enqueue_file_uploads(prompt, runner, &mut self.output);
            }
            if matches!(command, AgentCommand::Prompt(_) | AgentCommand::Compact) {
                convert_unprompted_turns(&mut self.output.events);
            }
            self.driver.handle_command(command, &mut self.output);
            self.changed = true;
        }
        self.update_edit_requests();
        let is_replayable = self.output.events.iter().all(is_replayable_event);
        let checkpoint =
            (self.needs_checkpoint() || !is_replayable).then(|| self.create_checkpoint()).transpose()?;
        let mut events = std::mem::take(&mut self.output.events);
        if self.run.client.is_remote() {
            events.iter_mut().for_each(reject_remote_image);
        }
        Ok(Step { events, checkpoint })
    }

    pub fn confirm_commit(&mut self) {
        self.committed = self.checkpointed;
    }

    /// The first write after number `after` that may go to the keeper.
    pub fn next_write_after(&self, after: u64) -> Option<(u64, &InputLine)> {
        let mut writes = (self.run.confirmed + 1..=self.committed.write_number).zip(&self.run.unconfirmed);
        writes.find(|(number, _)| *number > after)
    }

    fn needs_checkpoint(&self) -> bool {
        self.changed || !self.output.lines.is_empty() || self.is_checkpoint_overdue()
    }

    fn is_checkpoint_overdue(&self) -> bool {
        self.run.lines.offset - self.checkpointed.offset >= CHECKPOINT_INTERVAL_BYTES
    }

    fn create_checkpoint(&mut self) -> serde_json::Result<String> {
        self.run.unconfirmed.extend(self.output.lines.drain(..));
        self.checkpointed = self.run.position();
        self.changed = false;
        serde_json::to_string(&Checkpoint { run: &self.run, driver: self.driver.serialize_state()? })
    }
}

impl RunState {
    fn position(&self) -> StreamPosition {
        StreamPosition {
            offset: self.lines.offset,
            write_number: self.confirmed + self.unconfirmed.len() as u64,
        }
    }
}

/// Whether processing `event` twice is harmless. Tool events are not: they write to the transcript.
fn is_replayable_event(event: &AgentEvent) -> bool {
    matches!(event, AgentEvent::Progress(progress) if !matches!(progress, Progress::Tool { .. } | Progress::ToolOutput { .. }))
}

fn dispatch_item(driver: &mut dyn Driver, item: SplitItem<'_>, output: &mut DriverOutput) {
    match item {
        SplitItem::Line(line) => driver.handle_line(&line, output),
        SplitItem::Skipped(bytes) => output.push_event(AgentEvent::Notice(Notice::SkippedLine(bytes))),
    }
}

/// A turn that the agent ran by itself just before a prompt must not be mistaken for the prompt's.
fn convert_unprompted_turns(events: &mut Vec<AgentEvent>) {
    let converted = events.drain(..).filter_map(|event| match event {
        AgentEvent::TurnStarted => None,
        AgentEvent::TurnEnded(end) => {
            (!end.text.is_empty()).then_some(AgentEvent::Notice(Notice::Message(end.text)))
        }
        event => Some(event),
    });
    *events = converted.collect();
}

fn enqueue_file_uploads(prompt: &mut Prompt, runner: &Runner, output: &mut DriverOutput) {
    for file in &prompt.files {
        if let Some(remote_path) = runner.to_remote_path(file) {
            prompt.text = prompt.text.replace(&*file.to_string_lossy(), &remote_path.to_string_lossy());
            output.lines.push(InputLine { file: Some(file.clone()), ..InputLine::default() });
        }
    }
}

/// A path from a runner must never be read here.
fn reject_remote_image(event: &mut AgentEvent) {
    if let AgentEvent::Image(path) = event {
        let reason = format!("the image {} is on its runner; ask it to send the file", path.display());
        *event = AgentEvent::Notice(Notice::Problem(Failure::Other(reason)));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::replay::test_launch;

    const INIT: &str = "{\"type\":\"system\",\"subtype\":\"init\"}\n";

    fn new_state() -> ProcessState {
        let ((kind, protocol), mut output) =
            (registry::find_kind("claudecode").unwrap(), DriverOutput::default());
        let (driver, _) = protocol.start(kind, &test_launch(kind.name), &mut output).unwrap();
        ProcessState::new(RunState { kind: kind.name.into(), ..RunState::default() }, driver, output)
    }

    fn prompt_commands() -> Vec<AgentCommand> {
        vec![AgentCommand::Prompt(Prompt { text: "the prompt".into(), ..Prompt::default() })]
    }

    fn text_delta_line(text: &str) -> String {
        format!("{}\n", json!({"type": "stream_event", "event": {"delta": {"text": text}}}))
    }

    #[test]
    fn write_waits_for_commit_and_repeats_until_confirmed() {
        let mut state = new_state();
        let checkpoint = state.step(prompt_commands()).unwrap().checkpoint.unwrap();
        assert_eq!(state.next_write_after(0), None);
        state.confirm_commit();
        let mut restored = ProcessState::restore(&checkpoint).unwrap();
        assert_eq!(restored.next_write_after(1), state.next_write_after(1));
        assert!(
            restored
                .next_write_after(1)
                .is_some_and(|(number, line)| number == 2 && line.text.contains("the prompt"))
        );
        restored.feed(b"", 2);
        assert_eq!(restored.next_write_after(0), None);
    }

    #[test]
    fn progress_is_merged_without_checkpoint_and_eventless_line_does_not_wake() {
        let mut state = new_state();
        state.step(prompt_commands()).unwrap();
        state.feed(INIT.as_bytes(), 2);
        assert!(!state.has_events());
        state.feed((text_delta_line("hel") + &text_delta_line("lo")).as_bytes(), 2);
        let merged = vec![AgentEvent::Progress(Progress::Text("hello".into()))];
        assert_eq!(state.step(Vec::new()).unwrap(), Step { events: merged, checkpoint: None });
    }

    #[test]
    fn unprompted_turn_is_not_attributed_to_next_prompt() {
        let mut state = new_state();
        state.feed(format!("{INIT}{}\n", json!({"type": "result", "result": "by itself"})).as_bytes(), 0);
        assert_eq!(
            state.step(prompt_commands()).unwrap().events,
            [AgentEvent::Notice(Notice::Message("by itself".into()))]
        );
    }
}
