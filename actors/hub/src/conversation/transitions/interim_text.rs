//! Sends the text that an agent writes before its answer.
//!
//! Text deltas after the last checkpoint are replayed when the process is attached again, so they enter the
//! stored turn only with the next checkpoint. Every event that sends text comes with one.

use std::mem::take;

use tetherline_markup::{close_open_fence, escape};
use tetherline_protocol::agent::{AgentEvent, Progress};
use tetherline_protocol::chat::Purpose;

use super::Transition;
use crate::conversation::ProcessEvent;
use crate::conversation::phase::TurnPhase;
use crate::model::{
    FileSource, OutboundText, TextSegment, Turn, is_substantial_text, parse_directive, strip_no_reply_marker,
};

impl Transition<'_> {
    pub(super) fn track_checkpoint(&mut self, event: &ProcessEvent) {
        match event {
            ProcessEvent::Stepped { has_checkpoint, .. } => {
                self.conversation.is_step_checkpointed = *has_checkpoint;
                if *has_checkpoint {
                    self.store_replayable_text();
                }
            }
            ProcessEvent::HandleLost => self.conversation.replayable_text.clear(),
            _ => {}
        }
    }

    pub(super) fn track_text(&mut self, event: &AgentEvent) {
        match event {
            AgentEvent::Progress(Progress::Text(delta)) if self.get_open_segment().is_some() => {
                // The driver bounds this buffer, because it checkpoints at a fixed output interval.
                self.conversation.replayable_text.push_str(delta);
                if self.conversation.is_step_checkpointed {
                    self.store_replayable_text();
                }
            }
            AgentEvent::Progress(Progress::Tool { parent_call_id: None, .. }) => {
                let Some(segment) = self.get_open_segment() else { return };
                segment.is_closed = true;
                if is_substantial_text(&segment.unsent) {
                    self.send_unsent_text();
                }
            }
            _ => {}
        }
    }

    /// Returns the segment of the turn that the agent is still working on.
    fn get_open_segment(&mut self) -> Option<&mut TextSegment> {
        match &mut self.conversation.phase {
            TurnPhase::Finishing { .. } => None,
            phase => phase.get_turn_mut().map(|turn| &mut turn.text),
        }
    }

    pub(super) fn store_replayable_text(&mut self) {
        let text = take(&mut self.conversation.replayable_text);
        if let Some(segment) = self.get_open_segment() {
            segment.append_delta(&text);
        }
    }

    pub(super) fn reset_text_segment(&mut self) {
        if let Some(segment) = self.get_open_segment() {
            *segment = TextSegment::default();
        }
    }

    pub(super) fn send_unsent_text(&mut self) {
        let Some(text) = self.get_open_segment().map(TextSegment::take_unsent) else { return };
        if let Some(turn) = self.conversation.get_turn().cloned() {
            self.send_interim_text(&turn, &text);
        }
    }

    /// Sends `text` and the files of its directive. It writes no transcript item.
    pub(super) fn send_interim_text(&mut self, turn: &Turn, text: &str) {
        let (text, files) = parse_directive(text.trim());
        let text = strip_no_reply_marker(text).unwrap_or(text);
        if !turn.is_muted() && !text.trim().is_empty() {
            let markdown = self.prepend_heading(turn, &close_open_fence(text));
            // A built-in client uses `reply_to` to attribute the text to its prompt.
            let reply_to = turn.origin.message.clone().filter(|_| turn.origin.event.is_some());
            let message = OutboundText { reply_to, ..self.build_text(Purpose::Notice, markdown) };
            self.send(&turn.origin, message);
            self.emit_hook("message.sent", &turn.origin, text);
        }
        self.stage_files(&turn.origin, files.unwrap_or_default(), FileSource::Agent);
    }

    /// Returns `text` under the conversation's label and the project's `name_prefix`.
    pub(super) fn prepend_heading(&self, turn: &Turn, text: &str) -> String {
        let name_prefix = self.get_project().and_then(|project| project.display.name_prefix.as_ref());
        let name_prefix = name_prefix.map(|name| format!("**{}**\n", escape(name))).unwrap_or_default();
        let heading = self.format_label(&turn.origin) + &name_prefix;
        if heading.is_empty() { text.to_owned() } else { format!("{heading}\n{text}") }
    }
}
