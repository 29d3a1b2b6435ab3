//! Keeps a conversation's progress message in line with its state.

use tetherline_protocol::agent::Progress;
use tetherline_protocol::hub::Activity;
use tetherline_protocol::ids::ConversationId;

use super::ChatSession;
use crate::model::ConversationStatus;
use crate::outbox::{ProgressPhase, ProgressView};

impl ChatSession {
    /// Starts, updates or ends the progress display of the conversation `id`.
    pub(super) fn update_progress(&mut self, id: &ConversationId) {
        let language = self.get_conversation_language(id);
        let Some(loaded) = self.conversations.get_mut(id) else { return };
        let machine = &loaded.machine;
        let (origin, phase) = match (machine.get_turn(), machine.get_queue().next()) {
            (Some(turn), _) if !turn.is_muted() => match machine.get_status() {
                ConversationStatus::AwaitingInput => (&turn.origin, ProgressPhase::AwaitingInput),
                _ => (&turn.origin, ProgressPhase::Working),
            },
            (None, Some(next))
                if next.prompt.task.is_none()
                    && machine.get_status() != ConversationStatus::AwaitingInput =>
            {
                (&next.prompt.origin, ProgressPhase::Preparing)
            }
            _ => return loaded.progress = None,
        };
        if loaded.progress.is_none() {
            let config = self.dependencies.daemon.config();
            let Some(project) = config.find_project(&machine.state().project) else { return };
            let mut view = ProgressView::new(&config, &project.display, &origin.bot, id.clone(), language);
            view.started_at = machine.get_turn().map_or(view.started_at, |turn| turn.started_at);
            view.verbosity = self.chat.settings.verbosity.unwrap_or(view.verbosity);
            view.label = Some(machine.format_label(self.chat.is_current(id), origin));
            loaded.progress = Some(self.dependencies.bots.spawn_reporter(origin, view));
        }
        if let Some(progress) = &loaded.progress {
            progress.send_if_modified(|view| {
                if let Some(turn) = machine.get_turn() {
                    view.turn_id.clone_from(&turn.id);
                }
                view.set_phase(phase)
            });
        }
    }

    /// Applies a change of the current conversation or of the chat's verbosity to running turns.
    pub(super) fn relabel_progress(&self) {
        for (id, loaded) in &self.conversations {
            if let Some((progress, turn)) = loaded.progress.as_ref().zip(loaded.machine.get_turn()) {
                progress.send_modify(|view| {
                    view.label = Some(loaded.machine.format_label(self.chat.is_current(id), &turn.origin));
                    view.verbosity = self.chat.settings.verbosity.unwrap_or(view.verbosity);
                });
            }
        }
    }

    pub(super) fn show_progress(&mut self, id: &ConversationId, progress: Progress) {
        let Some(loaded) = self.conversations.get(id) else { return };
        if let Some(view) = &loaded.progress {
            view.send_if_modified(|view| view.apply(&progress));
        }
        let Some(turn) = loaded.machine.get_turn() else { return };
        if let Progress::Tool { name, .. } = &progress {
            tracing::debug!(turn = turn.id, "tool {name}");
        }
        let bot = turn.origin.bot.clone();
        let chat = turn.origin.address.chat.clone();
        self.uncommitted.unit.publish(Activity::Progress { conversation: id.clone(), bot, chat, progress });
    }

    /// Returns the newest tool of the running turn, in Markdown.
    pub fn get_current_tool(&self, id: &ConversationId) -> Option<String> {
        self.conversations.get(id)?.progress.as_ref()?.borrow().current_tool().cloned()
    }
}
