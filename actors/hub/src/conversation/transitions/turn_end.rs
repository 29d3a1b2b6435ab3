//! Ends a turn. Every way of ending one passes through [`Transition::end_turn`].

use tetherline_markup::escape;
use tetherline_protocol::agent::{Notice, Outcome, TurnEnd, Usage};
use tetherline_protocol::chat::Purpose;
use tetherline_protocol::hub::Author;

use super::Transition;
use crate::conversation::deadlines::FINISHING_TIMEOUT;
use crate::conversation::phase::{ChangesState, TurnPhase};
use crate::conversation::{Action, Write};
use crate::i18n;
use crate::model::{
    ChangeSummary, ClosedRequest, FileSource, Origin, OutboundText, PendingAnswer, Requester, TextSegment,
    Turn, TurnChanges, has_spend_cap, is_substantial_text, is_unmetered_turn, parse_directive,
    strip_no_reply_marker,
};

const STOPPED_REASON: &str = "it was stopped";

/// What the agent wrote last, with the changes for its footer.
pub(super) struct Answer {
    content: PendingAnswer,
    changes: Option<ChangeSummary>,
}

impl Transition<'_> {
    /// The agent reported the end of its turn. A completed turn waits in `Finishing` for git and file copies.
    pub(super) fn handle_turn_end(&mut self, end: TurnEnd) {
        self.start_unprompted_turn();
        let Some(turn) = self.conversation.get_turn().cloned() else { return };
        self.conversation.transcript.discard_text();
        let cost = self.record_usage(&turn.origin, &end.usage);
        // The agent has not received this turn's prompt, so what ended is a turn that it started by itself.
        if self.conversation.commands.holds_prompt() {
            self.reset_text_segment();
            if !end.text.trim().is_empty() {
                self.report_notice(Notice::Message(end.text));
            }
            return;
        }
        let is_model_turn = turn.is_prompted && !turn.is_agent_command;
        if is_model_turn && is_unmetered_turn(&end) && self.get_project().is_some_and(has_spend_cap) {
            self.emit(Write::RecordUnmeteredTurn);
        }
        if let Some(text) = turn.text.find_text_before(&end.text).filter(|text| is_substantial_text(text)) {
            if !turn.is_muted() {
                self.append_history(Author::Agent, text);
            }
            self.send_interim_text(&turn, text);
        }
        let (text, _) = parse_directive(&end.text);
        let (_, files) = parse_directive(turn.text.strip_sent(&end.text));
        let answer = PendingAnswer {
            text: text.to_owned(),
            cost,
            has_files: files.as_ref().is_ok_and(|files| !files.is_empty()),
        };
        let changes = self.compute_changes(&turn);
        let directive_error = match files {
            Ok(files) => {
                self.stage_files(&turn.origin, files, FileSource::Agent);
                None
            }
            Err(problem) => Some(i18n::bad_directive(self.context.language, escape(&problem))),
        };
        if end.outcome == Outcome::Completed && self.conversation.phase.get_stop().is_none() {
            let deadline = self.context.now + FINISHING_TIMEOUT;
            if let Some(notice) = directive_error {
                self.send_notice(&turn.origin, notice);
            }
            self.conversation.phase = TurnPhase::Finishing { turn, answer, changes, deadline };
            self.finish_if_ready();
        } else {
            self.end_turn(end.outcome, Some(Answer { content: answer, changes: None }));
        }
    }

    /// Returns the cost of `usage`.
    pub(super) fn record_usage(&mut self, payer: &Origin, usage: &Usage) -> f64 {
        let is_capped = self.get_project().is_some_and(has_spend_cap);
        let cost = self.conversation.state.totals.add_usage(usage, &self.context.config.prices, is_capped);
        self.emit(Write::RecordUsage { principal: payer.principal_id(), cost });
        cost
    }

    fn compute_changes(&mut self, turn: &Turn) -> ChangesState {
        if !turn.has_used_tools {
            return ChangesState::Known(None);
        }
        self.emit(Action::ComputeChanges { turn_id: turn.id.clone() });
        if turn.is_prompted && self.conversation.get_run().is_some_and(|run| run.takes_snapshots) {
            ChangesState::Computing
        } else {
            ChangesState::Known(None)
        }
    }

    pub(super) fn complete_snapshot(&mut self, turn_id: &str, has_succeeded: bool) {
        self.conversation.commands.finish_snapshot(turn_id);
        // Where one snapshot fails or times out, the next would too.
        if let Some(run) = self.conversation.process.get_run_mut() {
            run.takes_snapshots &= has_succeeded;
        }
    }

    pub(super) fn record_changes(&mut self, turn_id: &str, result: TurnChanges) {
        let summary = match result {
            // An earlier snapshot would undo this turn along with its own.
            TurnChanges::NoSnapshot => {
                self.conversation.state.undo = None;
                None
            }
            TurnChanges::Unchanged => None,
            TurnChanges::Changed { undo, summary } => {
                self.conversation.state.undo = Some(undo);
                Some(summary)
            }
        };
        if let TurnPhase::Finishing { turn, changes, .. } = &mut self.conversation.phase
            && turn.id == turn_id
        {
            *changes = ChangesState::Known(summary);
            self.finish_if_ready();
        }
    }

    /// Ends a `Finishing` turn if its changes are known and its files are staged.
    pub(super) fn finish_if_ready(&mut self) {
        let conversation = &*self.conversation;
        if matches!(conversation.phase, TurnPhase::Finishing { changes: ChangesState::Known(_), .. })
            && conversation.state.pending_files.len() == conversation.held_files.len()
        {
            self.finish_now();
        }
    }

    /// Ends a `Finishing` turn with what is known so far.
    pub(super) fn finish_now(&mut self) {
        if let Some(answer) = self.get_pending_answer() {
            self.end_turn(Outcome::Completed, Some(answer));
        }
    }

    fn get_pending_answer(&self) -> Option<Answer> {
        let TurnPhase::Finishing { answer, changes, .. } = &self.conversation.phase else { return None };
        let changes = match changes {
            ChangesState::Known(summary) => *summary,
            ChangesState::Computing => None,
        };
        Some(Answer { content: answer.clone(), changes })
    }

    /// Ends the current turn, if there is one. No other transition does.
    pub(super) fn end_turn(&mut self, outcome: Outcome, answer: Option<Answer>) {
        if answer.is_none() {
            self.store_replayable_text();
            self.send_unsent_text();
        }
        let Some(mut turn) = self.conversation.phase.take_turn() else { return };
        let is_stopping = self.conversation.phase.get_stop().is_some();
        let is_completed = outcome == Outcome::Completed;
        // A background sub-agent's request outlives a turn that ended normally.
        if !is_completed {
            self.decline_all_requests();
        }
        let writes = self
            .conversation
            .transcript
            .end_turn(turn.has_used_tools, is_stopping || outcome == Outcome::Interrupted);
        self.write_transcript(writes);
        let state = &mut self.conversation.state;
        // After the turn, a "yes" is more likely meant for its answer than for a request within it.
        state.last_closed_request.take_if(|closed| *closed == ClosedRequest::Answered);
        state.updated_at = self.context.now;
        state.last_requester = Some(Requester { origin: turn.origin.without_message(), role: turn.role });
        if let Some(answer) = &answer {
            self.send_answer(&turn, answer, is_completed);
        }
        self.send_held_files();
        let result = match &outcome {
            Outcome::Completed => Ok(answer.map(|answer| answer.content.text).unwrap_or_default()),
            Outcome::Failed(failure) => {
                if !is_stopping {
                    self.report_failure(&turn, failure);
                }
                Err(failure.to_string())
            }
            Outcome::Interrupted => {
                if !is_stopping {
                    self.send_notice(&turn.origin, i18n::turn_interrupted(self.context.language));
                }
                Err(STOPPED_REASON.to_owned())
            }
        };
        self.report_result(&turn, result);
        self.emit(Write::TurnEnded { turn_id: turn.id.clone(), outcome });
        if let TurnPhase::Stopping { stop, .. } = &mut self.conversation.phase {
            turn.text = TextSegment::default();
            // A second turn is one that the agent started by itself before it was terminated.
            stop.ended_turn.get_or_insert(turn);
            self.continue_stop();
        } else {
            self.complete(&turn.origin, !is_completed);
        }
    }

    fn report_result(&mut self, turn: &Turn, result: Result<String, String>) {
        if let Err(reason) = &result {
            self.emit_hook("error", &turn.origin, reason);
        }
        self.emit_hook("turn.ended", &turn.origin, result.as_deref().unwrap_or_default());
        if let Some(task) = &turn.task {
            self.emit(Action::ReportTaskResult { task: Box::new(task.clone()), result });
        }
    }

    fn send_answer(&mut self, turn: &Turn, answer: &Answer, is_completed: bool) {
        let unsent = turn.text.strip_sent(&answer.content.text);
        let before_marker = strip_no_reply_marker(unsent);
        let text = before_marker.unwrap_or(unsent);
        let language = self.context.language;
        if turn.is_muted() || before_marker.is_some_and(str::is_empty) {
            return;
        }
        if text.trim().is_empty() {
            if is_completed && turn.is_prompted && !answer.content.has_files {
                let notice = if turn.is_compaction {
                    i18n::compacted(language)
                } else if !turn.text.sent.trim().is_empty() {
                    i18n::finished_after_text(language)
                } else {
                    i18n::finished_without_text(language)
                };
                self.send_notice(&turn.origin, notice);
            }
            return;
        }
        let markdown = self.prepend_heading(turn, text);
        let quotes_prompt =
            turn.was_queued || turn.origin.address.group || !self.conversation.queue.is_empty();
        let message = OutboundText {
            footer: self.format_footer(answer),
            reply_to: turn.origin.message.clone().filter(|_| quotes_prompt),
            ..self.build_text(Purpose::Answer, markdown)
        };
        // The transcript received a closed segment with the tool call that closed it.
        if !(turn.text.is_closed && turn.text.unsent.trim() == text.trim()) {
            self.append_history(Author::Agent, text);
        }
        self.send(&turn.origin, message);
        // A number that is typed next is more likely meant for this answer.
        self.emit(Write::DisableMenuReplies);
        self.emit_hook("message.sent", &turn.origin, text);
    }

    fn format_footer(&self, answer: &Answer) -> Option<String> {
        let project = self
            .get_project()
            .filter(|project| self.context.shows_footer.unwrap_or(project.display.footer))?;
        let language = self.context.language;
        let state = &self.conversation.state;
        let context_percent = state.totals.context_percent.filter(|_| project.display.context_indicator);
        let fields = [
            state.totals.model.clone(),
            context_percent.map(|percent| i18n::context_used(language, percent)),
            (answer.content.cost > 0.0).then(|| i18n::format_dollars(answer.content.cost)),
            project.display.workdir_indicator.then(|| state.get_work_dir(project).display().to_string()),
            answer.changes.map(|changes| {
                i18n::files_changed(language, changes.file_count, changes.added_lines, changes.removed_lines)
            }),
        ];
        Some(fields.into_iter().flatten().collect::<Vec<_>>().join(" · ")).filter(|footer| !footer.is_empty())
    }
}
