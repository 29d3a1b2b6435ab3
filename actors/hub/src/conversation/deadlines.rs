//! The timeouts of a conversation, derived from its state.

use tetherline_config::Config;
use tetherline_protocol::{MINUTE, Millis, SECOND};

use super::Conversation;
use super::phase::TurnPhase;
use crate::model::StopReason;

/// How long a finished answer waits for git and for file copies before it is sent without them.
pub(super) const FINISHING_TIMEOUT: Millis = 5 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Deadline {
    /// The agent has not obeyed an interrupt.
    StopEscalation,
    Watchdog(StopReason),
    Finishing,
    IdleProcess,
    Continuation,
}

fn minutes_to_millis(minutes: u64) -> Millis {
    (minutes.min(1 << 32) as Millis) * MINUTE
}

impl Conversation {
    /// Returns when [`super::Event::Advance`] is next needed, if nothing else happens first.
    pub fn find_next_deadline(&self, config: &Config) -> Option<Millis> {
        let deadlines = self.list_deadlines(config).into_iter().map(|(time, _)| time);
        deadlines.chain(self.queue.find_next_deadline(self.advanced_at)).min()
    }

    pub(super) fn list_deadlines(&self, config: &Config) -> Vec<(Millis, Deadline)> {
        let mut deadlines = Vec::new();
        match &self.phase {
            TurnPhase::Stopping { stop, .. } if self.is_live() => {
                deadlines.push((stop.deadline, Deadline::StopEscalation));
            }
            TurnPhase::Finishing { deadline, .. } => deadlines.push((*deadline, Deadline::Finishing)),
            TurnPhase::Running(turn) => {
                if let minutes @ 1.. = config.idle_timeout_mins {
                    let time = self.last_exchange_at + minutes_to_millis(minutes);
                    deadlines.push((time, Deadline::Watchdog(StopReason::IdleTimeout { minutes })));
                }
                if let Some(minutes) = turn.get_timeout_minutes(config.max_turn_time_mins) {
                    let time = turn.started_at + turn.excluded_time + minutes_to_millis(minutes);
                    deadlines.push((time, Deadline::Watchdog(StopReason::TurnTimeout { minutes })));
                }
            }
            TurnPhase::Idle if self.is_live() && self.is_idle() => {
                let project_minutes =
                    config.find_project(&self.state.project).and_then(|project| project.agent_idle_mins);
                if let minutes @ 1.. = project_minutes.unwrap_or(config.agents.idle_mins) {
                    deadlines
                        .push((self.last_exchange_at + minutes_to_millis(minutes), Deadline::IdleProcess));
                }
            }
            _ => {}
        }
        if let Some(continuation) = &self.state.continuation {
            deadlines.push((continuation.due_at, Deadline::Continuation));
        }
        deadlines
    }
}
