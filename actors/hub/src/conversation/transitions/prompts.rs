//! Prompts that enter or leave the queue, or join the running turn.

use tetherline_markup::escape;
use tetherline_protocol::agent::{AgentCommand, Prompt};
use tetherline_protocol::chat::Timestamp;
use tetherline_protocol::hub::{Author, Role};

use super::Transition;
use crate::conversation::phase::{Preparation, TurnPhase};
use crate::conversation::{Action, QueueEntry, Write};
use crate::i18n;
use crate::model::{DownloadResult, InboxId, QueuedPrompt};

const QUEUE_FULL_REASON: &str = "the queue is full";
const CANCELLED_REASON: &str = "it was not run";

impl Transition<'_> {
    pub(super) fn submit_prompt(
        &mut self,
        id: InboxId,
        mut prompt: QueuedPrompt,
        queued_notice: Option<String>,
    ) {
        let language = self.context.language;
        let max_depth = self.context.config.queue_depth;
        if self.conversation.queue.len() >= max_depth.max(1) {
            self.reply_quoting(&prompt.origin, i18n::queue_full(language, max_depth));
            return self.discard_prompt(id, &prompt, QUEUE_FULL_REASON);
        }
        let is_first = self.conversation.queue.is_empty();
        match (&self.conversation.phase, queued_notice) {
            (_, Some(notice)) => self.reply(&prompt.origin, notice),
            (_, None) if is_first && !self.conversation.requests.is_empty() => {
                self.reply_quoting(&prompt.origin, i18n::queued_behind_request(language));
            }
            (TurnPhase::Running(_), None) if is_first && prompt.task.is_none() => {
                self.reply(&prompt.origin, i18n::queued(language));
            }
            _ => {}
        }
        prompt.conversation = self.conversation.state.id.clone();
        if prompt.attachments.is_empty() {
            self.append_history(Author::User, prompt.get_own_or_quoted_text());
        } else {
            self.emit(Action::DownloadAttachments { id, prompt: Box::new(prompt.clone()) });
        }
        if prompt.task.is_none() {
            self.conversation.state.continuation = None;
        }
        self.emit(Write::SavePrompt { id, prompt: Box::new(prompt.clone()) });
        self.conversation.queue.push(id, prompt);
    }

    pub(super) fn complete_download(&mut self, id: InboxId, result: DownloadResult) {
        let Some(prompt) = self.conversation.queue.get_mut(id) else { return };
        let language = self.context.language;
        let transcripts =
            result.transcripts.iter().map(|transcript| i18n::voice_transcript(language, escape(transcript)));
        let notices: Vec<_> = transcripts.chain(result.errors).collect();
        let texts = [std::mem::take(&mut prompt.text)].into_iter().chain(result.transcripts);
        prompt.text = texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n");
        prompt.attachments.clear();
        prompt.files = result.files;
        let prompt = prompt.clone();
        if !notices.is_empty() {
            self.reply_quoting(&prompt.origin, notices.join("\n"));
        }
        let summary = prompt.format_summary();
        if summary.is_empty() {
            self.cancel_prompts(|entry| entry.id == id);
        } else {
            self.append_history(Author::User, summary);
            self.emit(Write::SavePrompt { id, prompt: Box::new(prompt) });
        }
    }

    pub(super) fn edit_prompt(&mut self, id: InboxId, text: String, timestamp: Timestamp) {
        let Some(prompt) = self.conversation.queue.get_mut(id) else { return };
        prompt.text = text;
        prompt.origin.timestamp = timestamp;
        let prompt = Box::new(prompt.clone());
        self.append_history(Author::User, prompt.format_summary());
        self.emit(Write::SavePrompt { id, prompt });
    }

    /// Removes prompts from the queue without running them, and returns them.
    pub(super) fn cancel_prompts(
        &mut self,
        should_cancel: impl FnMut(&QueueEntry) -> bool,
    ) -> Vec<QueuedPrompt> {
        let cancelled = self.conversation.queue.remove_where(should_cancel);
        for entry in &cancelled {
            self.discard_prompt(entry.id, &entry.prompt, CANCELLED_REASON);
        }
        if self.conversation.queue.is_empty()
            && self.conversation.phase == TurnPhase::Preparing(Preparation::Process)
        {
            self.conversation.phase = TurnPhase::Idle;
        }
        cancelled.into_iter().map(|entry| entry.prompt).collect()
    }

    pub(super) fn cancel_first_prompts(&mut self, count: usize) -> Vec<QueuedPrompt> {
        let mut indexes = 0..;
        self.cancel_prompts(|_| indexes.next().is_some_and(|index| index < count))
    }

    fn discard_prompt(&mut self, id: InboxId, prompt: &QueuedPrompt, reason: &str) {
        self.emit(Write::RemoveInboxItem(id));
        self.complete(&prompt.origin, true);
        if let Some(task) = &prompt.task {
            self.emit(Action::ReportTaskResult {
                task: Box::new(task.clone()),
                result: Err(reason.to_owned()),
            });
        }
    }

    pub(super) fn steer(&mut self, prompt: QueuedPrompt, role: Role) {
        if self.conversation.get_steerable_turn().is_none() {
            return;
        }
        let quote = prompt.format_quote();
        let literal = role == Role::Guest || quote.as_ref().is_some_and(|quote| quote.contains('@'));
        let text = quote.map_or_else(|| prompt.text.clone(), |quote| format!("{quote}\n\n{}", prompt.text));
        self.append_history(Author::User, prompt.text);
        self.conversation.commands.push(AgentCommand::Steer(Prompt { text, literal, ..Prompt::default() }));
    }
}
