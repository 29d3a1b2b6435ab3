//! Commands that wait for the agent's next step.

use tetherline_protocol::agent::{AgentCommand, Answer};

const STOPPED_REASON: &str = "The user stopped the turn.";

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct CommandBuffer {
    commands: Vec<AgentCommand>,
    /// The id of the turn whose snapshot for `/undo` is still being taken.
    pending_snapshot: Option<String>,
    /// The index of the first command that must wait for that snapshot. Later commands wait behind it.
    held_from: Option<usize>,
}

impl CommandBuffer {
    pub fn new(commands: Vec<AgentCommand>) -> Self {
        Self { commands, ..Self::default() }
    }

    pub fn push(&mut self, command: AgentCommand) {
        self.commands.push(command);
    }

    /// Adds a command after which the agent may write files without asking again.
    pub fn push_after_snapshot(&mut self, command: AgentCommand) {
        if self.pending_snapshot.is_some() {
            self.held_from.get_or_insert(self.commands.len());
        }
        self.push(command);
    }

    pub fn begin_snapshot(&mut self, turn_id: &str) {
        self.pending_snapshot = Some(turn_id.to_owned());
    }

    pub fn finish_snapshot(&mut self, turn_id: &str) {
        if self.pending_snapshot.take_if(|pending| pending == turn_id).is_some() {
            self.held_from = None;
        }
    }

    pub fn get_all(&self) -> &[AgentCommand] {
        &self.commands
    }

    /// Returns the commands that may be sent now.
    pub fn get_ready(&self) -> &[AgentCommand] {
        self.held_from.and_then(|index| self.commands.get(..index)).unwrap_or(&self.commands)
    }

    /// Removes the commands that [`Self::get_ready`] returned.
    pub fn remove_ready(&mut self) {
        self.commands.drain(..self.get_ready().len());
        self.held_from = self.held_from.map(|_| 0);
    }

    /// Whether the current turn's prompt still waits for the snapshot.
    pub fn holds_prompt(&self) -> bool {
        let mut held = self.commands.iter().skip(self.get_ready().len());
        held.any(|command| matches!(command, AgentCommand::Prompt(_) | AgentCommand::Compact))
    }

    /// Cancels the commands that wait for the snapshot. Returns `true` if one was a turn's prompt.
    pub fn cancel_held(&mut self) -> bool {
        let has_prompt = self.holds_prompt();
        let held = self.commands.split_off(self.get_ready().len());
        self.held_from = None;
        for command in held {
            match command {
                AgentCommand::Prompt(_) | AgentCommand::Compact | AgentCommand::Steer(_) => {}
                AgentCommand::Answer { request, .. } => {
                    let answer = Answer::Declined { reason: STOPPED_REASON.to_owned() };
                    self.push(AgentCommand::Answer { request, answer });
                }
                other => self.push(other),
            }
        }
        has_prompt
    }

    pub fn clear(&mut self) {
        self.commands.clear();
        self.held_from = None;
    }
}
