//! The phases of a turn.
//!
//! ```text
//! Idle → Preparing → Running ⇄ AwaitingInput
//!                       ├→ Finishing → Idle
//!                       └→ Stopping  → Idle
//! ```

use tetherline_protocol::Millis;

use crate::model::{PendingAnswer, Stop, Turn};

#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "each loaded conversation has one, and it is never copied")]
pub(super) enum TurnPhase {
    #[default]
    Idle,
    /// The prompts at the head of the queue are complete, and wait for something else.
    Preparing(Preparation),
    Running(Turn),
    /// The agent has an open request.
    AwaitingInput {
        turn: Turn,
        since: Millis,
    },
    /// The agent has answered. The answer waits for git and for file copies, until `deadline`.
    Finishing {
        turn: Turn,
        answer: PendingAnswer,
        changes: ChangesState,
        deadline: Millis,
    },
    /// `turn` is `None` once the agent has ended it, or if only background work is being stopped.
    Stopping {
        turn: Option<Turn>,
        stop: Stop,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Preparation {
    /// `git worktree add` is running.
    Worktree,
    /// No suitable process is live yet: see `ProcessState`.
    Process,
}

/// The summary of changed files for an answer's footer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ChangesState {
    Computing,
    Known(Option<crate::model::ChangeSummary>),
}

impl TurnPhase {
    /// Returns the turn that has started and not yet ended.
    pub fn get_turn(&self) -> Option<&Turn> {
        match self {
            Self::Idle | Self::Preparing(_) => None,
            Self::Running(turn) | Self::AwaitingInput { turn, .. } | Self::Finishing { turn, .. } => {
                Some(turn)
            }
            Self::Stopping { turn, .. } => turn.as_ref(),
        }
    }

    pub fn get_turn_mut(&mut self) -> Option<&mut Turn> {
        match self {
            Self::Idle | Self::Preparing(_) => None,
            Self::Running(turn) | Self::AwaitingInput { turn, .. } | Self::Finishing { turn, .. } => {
                Some(turn)
            }
            Self::Stopping { turn, .. } => turn.as_mut(),
        }
    }

    pub fn get_stop(&self) -> Option<&Stop> {
        match self {
            Self::Stopping { stop, .. } => Some(stop),
            _ => None,
        }
    }

    /// Removes the turn. A stop in progress remains; any other phase with a turn becomes `Idle`.
    pub fn take_turn(&mut self) -> Option<Turn> {
        match std::mem::take(self) {
            Self::Running(turn) | Self::AwaitingInput { turn, .. } | Self::Finishing { turn, .. } => {
                Some(turn)
            }
            Self::Stopping { turn, stop } => {
                *self = Self::Stopping { turn: None, stop };
                turn
            }
            unchanged @ (Self::Idle | Self::Preparing(_)) => {
                *self = unchanged;
                None
            }
        }
    }

    /// Moves between `Running` and `AwaitingInput`. Returns `true` if a wait ended.
    pub fn set_awaiting_input(&mut self, is_awaiting: bool, now: Millis) -> bool {
        let mut has_resumed = false;
        *self = match std::mem::take(self) {
            Self::Running(turn) if is_awaiting => Self::AwaitingInput { turn, since: now },
            Self::AwaitingInput { mut turn, since } if !is_awaiting => {
                turn.excluded_time += now - since;
                has_resumed = true;
                Self::Running(turn)
            }
            unchanged => unchanged,
        };
        has_resumed
    }
}
