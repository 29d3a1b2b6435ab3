//! One conversation as a state machine: [`Conversation::handle`] takes an event and returns effects.
//!
//! Nothing here waits, reads the time, or touches the database or git. The session supplies a
//! [`Context`], carries out the [`Effect`]s, and returns their results as further [`Event`]s.

mod command_buffer;
mod deadlines;
mod effect;
mod event;
mod phase;
mod process;
mod queue;
#[cfg(test)]
mod tests;
mod transcript;
mod transitions;

use tetherline_markup::{escape, truncate};
use tetherline_protocol::Millis;
use tetherline_protocol::agent::AgentCommand;
use tetherline_protocol::ids::{InteractionId, RequestId};

use self::command_buffer::CommandBuffer;
pub use self::effect::{Action, Effect, Query, Write};
pub use self::event::{Context, Event, IdleReply, ProcessEvent, TaskEvent, Update, UserEvent};
use self::phase::{ChangesState, Preparation, TurnPhase};
use self::process::ProcessState;
use self::queue::PromptQueue;
pub use self::queue::QueueEntry;
use self::transcript::TranscriptRecorder;
use self::transitions::Transition;
use crate::model::{
    ConversationState, ConversationStatus, InboxId, Interaction, Origin, QueuedPrompt, Run, StagedBatch,
    StoredConversation, Turn,
};

const LABEL_NAME_CHARS: usize = 40;

#[derive(Debug)]
pub struct Conversation {
    state: ConversationState,
    phase: TurnPhase,
    process: ProcessState,
    queue: PromptQueue,
    /// The agent's open requests. They belong to the process, and may outlive a turn.
    requests: Vec<OpenRequest>,
    trust_confirmation: Option<TrustConfirmation>,
    commands: CommandBuffer,
    transcript: TranscriptRecorder,
    /// The text that the agent has streamed since its last checkpoint.
    replayable_text: String,
    /// The events of the agent's current step come with a checkpoint.
    is_step_checkpointed: bool,
    /// Staged files that follow the answer of a `Finishing` turn.
    held_files: Vec<StagedBatch>,
    terminate_when_idle: bool,
    /// The requester was notified, in this turn, that the agent has too many requests open.
    has_reported_request_limit: bool,
    /// When the agent last reported an event or received input.
    last_exchange_at: Millis,
    /// When [`Event::Advance`] last ran. A prompt's delay that ends after this still needs a timer.
    advanced_at: Millis,
}

/// Links a request of the agent to the interaction that shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
struct OpenRequest {
    interaction: InteractionId,
    request: RequestId,
}

/// An open confirmation of the directory's settings. It holds back the prompts that are not newer.
#[derive(Clone, Debug, PartialEq, Eq)]
struct TrustConfirmation {
    interaction: InteractionId,
    opened_at: Millis,
}

impl From<&Interaction> for TrustConfirmation {
    fn from(interaction: &Interaction) -> Self {
        Self { interaction: interaction.id.clone(), opened_at: interaction.opened_at }
    }
}

impl Conversation {
    /// Rebuilds a conversation from the store. Its first event must be [`Event::Restored`].
    pub fn restore(
        stored: StoredConversation,
        prompts: Vec<(InboxId, QueuedPrompt)>,
        interactions: &[Interaction],
        now: Millis,
    ) -> Self {
        let StoredConversation {
            state, turn, awaiting_input_since, pending_answer, stop, run, commands, ..
        } = stored;
        let phase = match (stop, turn, pending_answer, awaiting_input_since) {
            (Some(stop), turn, ..) => TurnPhase::Stopping { turn, stop },
            (None, None, ..) => TurnPhase::Idle,
            (None, Some(turn), Some(answer), _) => {
                let deadline = now + deadlines::FINISHING_TIMEOUT;
                TurnPhase::Finishing { turn, answer, changes: ChangesState::Known(None), deadline }
            }
            (None, Some(turn), None, Some(since)) => TurnPhase::AwaitingInput { turn, since },
            (None, Some(turn), None, None) => TurnPhase::Running(turn),
        };
        let mut queue = PromptQueue::default();
        for (id, prompt) in prompts {
            queue.push(id, prompt);
        }
        let mut own_interactions = interactions.iter().filter(|open| open.conversation == state.id);
        let to_request = |open: &Interaction| {
            Some(OpenRequest { interaction: open.id.clone(), request: open.get_request_id()?.clone() })
        };
        let requests = own_interactions.clone().filter_map(to_request).collect();
        let trust_confirmation =
            own_interactions.find(|open| open.get_trust_key().is_some()).map(TrustConfirmation::from);
        Self {
            state,
            phase,
            trust_confirmation,
            process: run
                .map_or(ProcessState::NotRunning, |run| ProcessState::Detached { run, failure_count: 0 }),
            queue,
            requests,
            commands: CommandBuffer::new(commands),
            transcript: TranscriptRecorder::default(),
            replayable_text: String::new(),
            is_step_checkpointed: false,
            held_files: Vec::new(),
            terminate_when_idle: false,
            has_reported_request_limit: false,
            last_exchange_at: now,
            advanced_at: 0,
        }
    }

    pub fn new(state: ConversationState, now: Millis) -> Self {
        Self::restore(state.into(), Vec::new(), &[], now)
    }

    /// The only way to change a conversation.
    pub fn handle(&mut self, event: Event, context: &Context) -> Vec<Effect> {
        Transition::run(self, event, context)
    }

    pub fn to_stored(&self) -> StoredConversation {
        StoredConversation {
            state: self.state.clone(),
            status: self.get_status(),
            turn: self.get_turn().cloned(),
            awaiting_input_since: match self.phase {
                TurnPhase::AwaitingInput { since, .. } => Some(since),
                _ => None,
            },
            pending_answer: match &self.phase {
                TurnPhase::Finishing { answer, .. } => Some(answer.clone()),
                _ => None,
            },
            stop: self.phase.get_stop().cloned(),
            run: self.process.get_stored_run().cloned(),
            commands: self.commands.get_all().to_vec(),
        }
    }

    pub fn state(&self) -> &ConversationState {
        &self.state
    }

    pub fn get_turn(&self) -> Option<&Turn> {
        self.phase.get_turn()
    }

    /// Returns the turn if the agent is still working on it and it is not being stopped.
    pub fn get_steerable_turn(&self) -> Option<&Turn> {
        match &self.phase {
            TurnPhase::Running(turn) | TurnPhase::AwaitingInput { turn, .. } => Some(turn),
            _ => None,
        }
    }

    pub fn get_run(&self) -> Option<&Run> {
        self.process.get_run()
    }

    pub fn get_queue(&self) -> impl DoubleEndedIterator<Item = &QueueEntry> {
        self.queue.iter()
    }

    /// Returns the commands for the agent's next step.
    pub fn get_ready_commands(&self) -> &[AgentCommand] {
        self.commands.get_ready()
    }

    /// Returns the user whose spend cap [`Event::Advance`] checks: the sender of the prompt that can
    /// start next, or the recipient of a turn that background work, such as a goal, has started.
    pub fn find_next_payer(&self) -> Option<&Origin> {
        match &self.phase {
            TurnPhase::Idle | TurnPhase::Preparing(_) => self.queue.front().map(|entry| &entry.prompt.origin),
            TurnPhase::Running(turn) if !turn.is_prompted && self.process.count_background_tasks() > 0 => {
                Some(&turn.origin)
            }
            _ => None,
        }
    }

    /// Whether every queued prompt waits for the open trust confirmation. A newer one checks the directory again.
    fn is_awaiting_trust(&self) -> bool {
        self.trust_confirmation.as_ref().is_some_and(|confirmation| {
            self.queue.back().is_some_and(|newest| newest.prompt.origin.received <= confirmation.opened_at)
        })
    }

    /// Returns who receives the agent's output now.
    pub fn get_recipient(&self) -> Option<&Origin> {
        let last_requester = self.state.last_requester.as_ref().map(|requester| &requester.origin);
        self.get_turn().map(|turn| &turn.origin).or(last_requester)
    }

    pub fn get_status(&self) -> ConversationStatus {
        match (&self.process, self.get_turn()) {
            _ if !self.requests.is_empty() || self.is_awaiting_trust() => ConversationStatus::AwaitingInput,
            (_, None) if self.queue.is_empty() => ConversationStatus::Idle,
            (ProcessState::WaitingForSlot { is_blocked: true, .. }, None) => {
                ConversationStatus::WaitingForSlot
            }
            _ => ConversationStatus::Working,
        }
    }

    /// Returns a heading that names this conversation in a chat that has moved on to another.
    pub fn format_label(&self, is_current: bool, to: &Origin) -> String {
        if is_current || to.target.is_some() {
            return String::new();
        }
        let name =
            self.state.name.as_ref().map(|name| format!("{} · ", escape(&truncate(name, LABEL_NAME_CHARS))));
        format!("**\\[{}{}\\]**\n", name.unwrap_or_default(), self.state.id)
    }

    /// Whether no prompt was ever submitted.
    pub fn is_blank(&self) -> bool {
        self.state.last_prompt.is_empty() && self.state.agent_session.is_none() && self.queue.is_empty()
    }

    /// Whether a turn, a stop, a prompt or a request is in progress.
    pub fn is_busy(&self) -> bool {
        self.phase != TurnPhase::Idle || !self.queue.is_empty() || !self.requests.is_empty()
    }

    /// Whether terminating the process would interrupt nothing, background commands included.
    pub fn is_idle(&self) -> bool {
        !self.is_busy() && self.process.count_background_tasks() == 0
    }

    /// Whether the process remembers an "always" of its own that still applies.
    pub fn has_agent_grants(&self) -> bool {
        self.get_run()
            .is_some_and(|run| run.has_grants && (!run.needs_restart() || self.get_turn().is_some()))
    }

    pub fn is_live(&self) -> bool {
        self.process.is_live()
    }

    /// Whether a process is starting, running or terminating.
    pub fn has_process(&self) -> bool {
        self.process.get_run().is_some()
    }

    /// Whether the conversation holds an agent slot or waits for one.
    pub fn needs_slot(&self) -> bool {
        self.process != ProcessState::NotRunning || self.phase == TurnPhase::Preparing(Preparation::Process)
    }

    /// Whether the session must keep this conversation in memory.
    pub fn has_pending_work(&self) -> bool {
        self.is_busy()
            || self.process != ProcessState::NotRunning
            || self.state.continuation.is_some()
            || !self.state.pending_files.is_empty()
    }
}
