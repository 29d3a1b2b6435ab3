//! Ends a turn early: on request, by a watchdog, or because the daemon stops. The agent is interrupted
//! through its protocol, then its process tree is terminated, and only then is the chat notified.

use tetherline_protocol::agent::{AgentCommand, Outcome};
use tetherline_protocol::{Millis, SECOND};

use super::Transition;
use crate::conversation::IdleReply;
use crate::conversation::phase::TurnPhase;
use crate::conversation::process::ProcessState;
use crate::i18n;
use crate::model::{DailySpend, Origin, Stop, StopReason, StopRequester};

/// How long an agent has to obey an interrupt before its processes are terminated.
const INTERRUPT_TIMEOUT: Millis = 3 * SECOND;
const SHUTDOWN_TIMEOUT: Millis = SECOND;
/// How many requesters of one stop are notified when it has finished.
const MAX_STOP_REQUESTERS: usize = 5;

impl Transition<'_> {
    /// Handles `/stop` and `/interrupt`.
    pub(super) fn request_stop(&mut self, by: Origin, reason: StopReason, idle_reply: IdleReply) {
        self.finish_now();
        let language = self.context.language;
        let is_full_stop = reason == StopReason::Stop;
        let cleared = if is_full_stop || self.conversation.is_awaiting_trust() {
            self.cancel_prompts(|_| true)
        } else if matches!(self.conversation.phase, TurnPhase::Preparing(_)) {
            self.cancel_first_prompts(self.find_ready_prompts().map_or(0, |(count, _)| count))
        } else {
            Vec::new()
        };
        let had_continuation = self.conversation.state.continuation.take_if(|_| is_full_stop).is_some();
        let cleared_note = if cleared.is_empty() {
            String::new()
        } else {
            format!(" {}", i18n::format_cleared_queue(language, &cleared))
        };
        let conversation = &*self.conversation;
        let has_background_work =
            conversation.process.count_background_tasks() > 0 || !conversation.requests.is_empty();
        if conversation.get_turn().is_some()
            || conversation.phase.get_stop().is_some()
            || (is_full_stop && has_background_work)
        {
            return self.begin_stop(reason, Some(StopRequester { origin: by, cleared_note }));
        }
        // A tool may have left a process behind that the agent does not know of.
        if is_full_stop && conversation.get_run().is_some_and(|run| run.has_had_turn && !run.is_non_resumable)
        {
            self.terminate_process();
        }
        match idle_reply {
            _ if !cleared.is_empty() || had_continuation => {
                self.reply(&by, i18n::stopped(language) + &cleared_note)
            }
            IdleReply::Default => self.reply(&by, i18n::nothing_to_stop(language)),
            IdleReply::WithHint(hint) => {
                self.reply(&by, format!("{} {hint}", i18n::nothing_to_stop(language)))
            }
            IdleReply::Silent => {}
        }
        self.complete(&by, false);
    }

    /// Stops a turn that background work started, once a spend cap is reached.
    pub(super) fn enforce_spend_cap(&mut self, spend: Option<DailySpend>) {
        if let Some(payer) = self.conversation.find_next_payer().cloned()
            && let Some(reason) = self.format_spend_refusal(spend)
        {
            self.send_notice(&payer, format!("{reason} {}", i18n::stopped(self.context.language)));
            self.begin_stop(StopReason::Stop, None);
        }
    }

    pub(super) fn shut_down(&mut self) {
        self.finish_now();
        if self.conversation.get_turn().is_some() {
            self.begin_stop(StopReason::Shutdown, None);
        } else {
            self.terminate_process();
        }
    }

    pub(super) fn delete(&mut self) {
        self.conversation.state.is_deleted = true;
        self.conversation.state.continuation = None;
        self.cancel_prompts(|_| true);
        self.shut_down();
    }

    pub(super) fn begin_stop(&mut self, reason: StopReason, requester: Option<StopRequester>) {
        // No interrupt is sent for a prompt that is still held, so nothing else would end the requests.
        if self.conversation.commands.holds_prompt() {
            self.decline_all_requests();
        }
        self.withdraw_requests(None);
        let conversation = &mut *self.conversation;
        let is_prompt_unsent = conversation.commands.cancel_held();
        let turn = conversation.phase.take_turn();
        let mut stop = match std::mem::take(&mut conversation.phase) {
            TurnPhase::Stopping { stop, .. } => Stop { reason: stop.reason.max(reason), ..stop },
            _ => {
                if turn.is_some() && !is_prompt_unsent {
                    conversation.commands.push(AgentCommand::Interrupt);
                }
                let timeout =
                    if reason == StopReason::Shutdown { SHUTDOWN_TIMEOUT } else { INTERRUPT_TIMEOUT };
                Stop {
                    reason,
                    requesters: Vec::new(),
                    deadline: self.context.now + timeout,
                    ended_turn: None,
                }
            }
        };
        if reason == StopReason::Stop {
            conversation.commands.push(AgentCommand::StopBackground);
        }
        let unlisted = match requester {
            Some(requester) if stop.requesters.len() >= MAX_STOP_REQUESTERS => Some(requester.origin),
            requester => {
                stop.requesters.extend(requester);
                None
            }
        };
        conversation.phase = TurnPhase::Stopping { turn, stop };
        if is_prompt_unsent || !conversation.has_process() {
            self.end_turn(Outcome::Interrupted, None);
        }
        if let Some(origin) = unlisted {
            self.complete(&origin, false);
        }
        self.continue_stop();
    }

    /// Terminates an agent that has not obeyed an interrupt.
    pub(super) fn escalate_stop(&mut self) {
        let count = self.conversation.process.count_background_tasks();
        let is_interrupt =
            self.conversation.phase.get_stop().is_some_and(|stop| stop.reason == StopReason::Interrupt);
        if is_interrupt
            && count > 0
            && self.conversation.is_live()
            && let Some(recipient) = self.conversation.get_recipient().cloned()
        {
            let notice =
                i18n::termination_ends_background(self.context.language, self.format_agent_title(), count);
            self.send_notice(&recipient, notice);
        }
        self.terminate_process();
    }

    /// Once the turn has ended, terminates the process tree unless the agent's context would be lost with it.
    pub(super) fn continue_stop(&mut self) {
        let TurnPhase::Stopping { turn: None, stop } = &self.conversation.phase else { return };
        let process = &self.conversation.process;
        let keeps_process =
            stop.reason == StopReason::Interrupt || (process.is_non_resumable() && !self.context.is_draining);
        match process {
            ProcessState::Live { .. } if !keeps_process => self.terminate_process(),
            ProcessState::Terminating(_) | ProcessState::Detached { .. } => {}
            _ => self.finish_stop(),
        }
    }

    fn finish_stop(&mut self) {
        let TurnPhase::Stopping { stop, .. } = std::mem::take(&mut self.conversation.phase) else { return };
        if !self.conversation.is_live() {
            self.conversation.commands.clear();
        }
        let language = self.context.language;
        let confirmation = if stop.reason == StopReason::Interrupt {
            i18n::interrupted(language)
        } else {
            i18n::stopped(language)
        };
        for StopRequester { origin, cleared_note } in &stop.requesters {
            self.reply(origin, format!("{}{confirmation}{cleared_note}", self.format_label(origin)));
            self.complete(origin, false);
        }
        let Some(turn) = stop.ended_turn else { return };
        let unrequested_reason = match stop.reason {
            StopReason::IdleTimeout { minutes } => Some(i18n::stopped_for_idle_timeout(language, minutes)),
            StopReason::TurnTimeout { minutes } => Some(i18n::stopped_for_turn_timeout(language, minutes)),
            StopReason::Shutdown => Some(i18n::stopped_with_daemon(language)),
            StopReason::Interrupt | StopReason::Stop => None,
        };
        if let Some(reason) = unrequested_reason {
            self.offer_recovery(&turn, reason, self.build_continue_option());
        } else if let Some(first) = stop.requesters.first()
            && !stop.requesters.iter().any(|requester| requester.origin.is_same_chat(&turn.origin))
        {
            self.send_notice(&turn.origin, i18n::stopped_by(language, i18n::format_user(&first.origin)));
        }
        self.complete(&turn.origin, true);
    }
}
