//! The prompts that wait in a conversation, and how they are merged into the prompt of one turn.

use std::collections::VecDeque;

use tetherline_protocol::agent::Prompt;
use tetherline_protocol::chat::MediaKind;
use tetherline_protocol::{Millis, SECOND};

use crate::model::{InboxId, PromptKind, QueuedPrompt, may_be_paste_fragment};

/// How long the next part of an album or of a long paste is awaited.
const DEBOUNCE_TIME: Millis = 800;
/// How long a file without text waits for the instruction that follows it.
const INSTRUCTION_TIMEOUT: Millis = 4 * SECOND;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct PromptQueue {
    entries: VecDeque<QueueEntry>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueueEntry {
    /// The inbox row that stores the prompt.
    pub id: InboxId,
    pub prompt: QueuedPrompt,
    not_before: Millis,
}

impl PromptQueue {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &QueueEntry> {
        self.entries.iter()
    }

    pub fn front(&self) -> Option<&QueueEntry> {
        self.entries.front()
    }

    pub fn back(&self) -> Option<&QueueEntry> {
        self.entries.back()
    }

    pub fn get_mut(&mut self, id: InboxId) -> Option<&mut QueuedPrompt> {
        self.entries.iter_mut().find(|entry| entry.id == id).map(|entry| &mut entry.prompt)
    }

    pub fn push(&mut self, id: InboxId, prompt: QueuedPrompt) {
        let not_before = prompt.origin.received + self.compute_delay(&prompt);
        self.entries.push_back(QueueEntry { id, prompt, not_before });
    }

    /// Returns how long `prompt` waits for a further message that belongs to it.
    fn compute_delay(&self, prompt: &QueuedPrompt) -> Millis {
        let has_file = prompt.attachments.iter().any(|attachment| attachment.kind != MediaKind::Voice);
        if prompt.origin.event.is_some() || !(has_file || may_be_paste_fragment(&prompt.text)) {
            return 0;
        }
        let follows_instruction = self.entries.back().is_some_and(|last| last.prompt.can_merge_with(prompt))
            && self.iter().any(|entry| !entry.prompt.text.is_empty());
        if !prompt.text.is_empty() || follows_instruction { DEBOUNCE_TIME } else { INSTRUCTION_TIMEOUT }
    }

    pub fn remove_where(&mut self, mut should_remove: impl FnMut(&QueueEntry) -> bool) -> Vec<QueueEntry> {
        let (removed, kept): (Vec<_>, Vec<_>) =
            self.entries.drain(..).partition(|entry| should_remove(entry));
        self.entries = kept.into();
        removed
    }

    pub fn take_front(&mut self, count: usize) -> Vec<QueueEntry> {
        self.entries.drain(..count.min(self.len())).collect()
    }

    /// Returns the number of prompts that form the next turn and the last of them, once they are complete.
    pub fn find_ready(&self, can_merge: bool, now: Millis) -> Option<(usize, &QueuedPrompt)> {
        let first = &self.entries.front()?.prompt;
        let merged = self.iter().skip(1).take_while(|next| can_merge && first.can_merge_with(&next.prompt));
        let count = 1 + merged.count();
        let is_downloaded = self.iter().take(count).all(|entry| entry.prompt.attachments.is_empty());
        let last = self.entries.get(count - 1)?;
        (is_downloaded && last.not_before <= now).then_some((count, &last.prompt))
    }

    /// Returns the earliest end of a delay that lies after `time`.
    pub fn find_next_deadline(&self, time: Millis) -> Option<Millis> {
        self.iter().map(|entry| entry.not_before).filter(|&deadline| deadline > time).min()
    }
}

/// Merges `entries` into one prompt. `preamble` comes first; `is_literal` forbids `@file` expansion.
pub(super) fn compose_prompt(
    entries: Vec<QueueEntry>,
    mut preamble: Vec<String>,
    is_literal: bool,
) -> Prompt {
    let mut merged = Prompt { literal: is_literal, ..Prompt::default() };
    let mut paragraphs = Vec::new();
    for QueueEntry { prompt, .. } in entries {
        let mut context = std::mem::take(&mut preamble);
        context.extend(prompt.format_quote());
        context.extend(prompt.files.iter().map(|file| format!("[Attached: {}]", file.path.display())));
        // Other users wrote part of the context, and their `@file` must not pull a file in.
        merged.literal |= context.iter().any(|text| text.contains('@'));
        merged.literal |= prompt.task.as_ref().is_some_and(|task| task.has_untrusted_text());
        merged.files.extend(prompt.files.iter().map(|file| file.path.clone()));
        let text_index = if is_agent_command(&prompt) { 0 } else { context.len() };
        merged.images.extend(prompt.files.into_iter().filter_map(|file| file.image));
        context.insert(text_index, prompt.text);
        paragraphs.extend(context.into_iter().filter(|paragraph| !paragraph.is_empty()));
    }
    Prompt { text: paragraphs.join("\n\n"), ..merged }
}

/// Whether `prompt` is a slash command of the agent, which it recognises only at the very start.
pub(super) fn is_agent_command(prompt: &QueuedPrompt) -> bool {
    prompt.text.starts_with('/') && prompt.kind != PromptKind::Message
}
