//! A turn, and a stop that ends one early.

use tetherline_protocol::Millis;
use tetherline_protocol::hub::Role;

use super::ids;
use super::inbox::AutomatedPrompt;
use super::origin::Origin;
use super::turn_text::TextSegment;

#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    /// Identifies the turn in the log.
    pub id: String,
    pub origin: Origin,
    pub role: Role,
    pub started_at: Millis,
    /// Time spent waiting for a user or with the machine suspended, which no watchdog counts.
    pub excluded_time: Millis,
    /// The prompt waited behind another turn, so the answer quotes it.
    pub was_queued: bool,
    /// The prompt's text, kept while the agent may still fail to resume and so not run it.
    pub unconfirmed_prompt: Option<String>,
    /// `false` if the agent started the turn by itself.
    pub is_prompted: bool,
    pub is_compaction: bool,
    /// The prompt is one of the agent's slash commands, which may not call the model.
    pub is_agent_command: bool,
    pub has_used_tools: bool,
    pub text: TextSegment,
    pub task: Option<AutomatedPrompt>,
}

/// The final text of a completed turn.
#[derive(Clone, Debug, PartialEq)]
pub struct PendingAnswer {
    pub text: String,
    /// What the turn cost, in US dollars.
    pub cost: f64,
    /// The answer came with files, so an empty `text` needs no notice.
    pub has_files: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stop {
    pub reason: StopReason,
    pub requesters: Vec<StopRequester>,
    /// When the process tree is terminated if the agent has not ended the turn.
    pub deadline: Millis,
    /// The stopped turn, once it has ended.
    pub ended_turn: Option<Turn>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StopRequester {
    pub origin: Origin,
    /// Markdown that lists the prompts that this stop removed from the queue; may be empty.
    pub cleared_note: String,
}

/// When two stops overlap, the later variant takes precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StopReason {
    /// Ends only the turn, if the agent obeys.
    Interrupt,
    IdleTimeout {
        minutes: u64,
    },
    TurnTimeout {
        minutes: u64,
    },
    Shutdown,
    /// Also ends background commands and clears the queue.
    Stop,
}

impl Turn {
    /// Creates a turn that the agent started by itself.
    pub fn new(origin: Origin, role: Role, now: Millis) -> Self {
        Self {
            id: ids::generate_token(6),
            origin,
            role,
            started_at: now,
            excluded_time: 0,
            was_queued: false,
            unconfirmed_prompt: None,
            is_prompted: false,
            is_compaction: false,
            is_agent_command: false,
            has_used_tools: false,
            text: TextSegment::default(),
            task: None,
        }
    }

    /// Whether neither progress nor the answer is shown.
    pub fn is_muted(&self) -> bool {
        self.task.as_ref().is_some_and(|task| task.mute)
    }

    /// Returns the shorter of the task's timeout and `default_minutes`, where 0 means no limit.
    pub fn get_timeout_minutes(&self, default_minutes: u64) -> Option<u64> {
        let task_minutes = self.task.as_ref().map_or(0, |task| task.timeout_mins.into());
        [task_minutes, default_minutes].into_iter().filter(|minutes| *minutes > 0).min()
    }

    /// Notes that a tool ran, which also proves that the agent received the prompt.
    pub fn record_tool_use(&mut self) {
        self.has_used_tools = true;
        self.unconfirmed_prompt = None;
    }
}
