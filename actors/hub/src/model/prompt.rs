//! A prompt that waits for its turn.

use tetherline_markup::truncate;
use tetherline_protocol::chat::{Attachment, Quote};
use tetherline_protocol::hub::{Author, HistoryEntry};
use tetherline_protocol::ids::ConversationId;

use super::{AutomatedPrompt, Origin, ReceivedFile, input_parser};

/// No platform splits a paste into shorter fragments.
const MIN_FRAGMENT_CHARS: usize = 1800;
const MAX_QUOTE_CHARS: usize = 4096;
const MAX_COPIED_ENTRY_CHARS: usize = 1500;
const CONTINUATION_PROMPT: &str =
    "Your last turn was cut short. Check what was already done, and carry on from there.";

#[derive(Clone, Debug, PartialEq)]
pub struct QueuedPrompt {
    /// Set when the prompt enters a queue.
    pub conversation: ConversationId,
    pub origin: Origin,
    pub text: String,
    pub kind: PromptKind,
    pub quote: Option<String>,
    /// Still to be downloaded.
    pub attachments: Vec<Attachment>,
    pub files: Vec<ReceivedFile>,
    pub task: Option<AutomatedPrompt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptKind {
    /// Merges with its sender's other queued messages.
    Message,
    /// A turn by itself.
    Standalone,
    Compact,
}

/// Whether `text` is long enough to be the first part of a paste that the platform split.
pub fn may_be_paste_fragment(text: &str) -> bool {
    text.chars().nth(MIN_FRAGMENT_CHARS).is_some()
}

/// Formats `entries`, up to the last answer, as context for a new agent session.
pub fn format_transcript_prefix(entries: &[HistoryEntry]) -> Option<String> {
    let answered_count = entries.iter().rposition(|entry| entry.speaker == Author::Agent)? + 1;
    let format_entry = |entry: &HistoryEntry| {
        format!("{:?}: {}", entry.speaker, truncate(&entry.text, MAX_COPIED_ENTRY_CHARS))
    };
    let paragraphs: Vec<_> = entries.iter().take(answered_count).map(format_entry).collect();
    let heading = "[For context only, the conversation so far. Do not act on it again.]";
    Some(format!("{heading}\n{}\n[End of the earlier conversation]", paragraphs.join("\n\n")))
}

impl QueuedPrompt {
    fn new(origin: &Origin, text: String, kind: PromptKind) -> Self {
        Self {
            conversation: ConversationId::default(),
            origin: origin.clone(),
            text,
            kind,
            quote: None,
            attachments: Vec::new(),
            files: Vec::new(),
            task: None,
        }
    }

    pub fn from_message(
        origin: &Origin,
        text: String,
        attachments: Vec<Attachment>,
        quote: Option<Quote>,
    ) -> Self {
        // The agent recognises a slash command only at the very start of a prompt.
        let is_command =
            text.starts_with('/') && !input_parser::split_first_word(&text).0.trim_prefix('/').contains('/');
        let kind =
            if is_command && attachments.is_empty() { PromptKind::Standalone } else { PromptKind::Message };
        Self { kind, ..Self::from_fragment(origin, text, attachments, quote) }
    }

    /// Creates a prompt that merges with its sender's other messages, whatever `text` starts with.
    pub fn from_fragment(
        origin: &Origin,
        text: String,
        mut attachments: Vec<Attachment>,
        quote: Option<Quote>,
    ) -> Self {
        let quote = quote.unwrap_or_default();
        attachments.extend(quote.attachments);
        let quote = (!quote.text.is_empty()).then(|| truncate(&quote.text, MAX_QUOTE_CHARS).into_owned());
        Self { quote, attachments, ..Self::new(origin, text, PromptKind::Message) }
    }

    pub fn standalone(origin: &Origin, text: String) -> Self {
        Self::new(origin, text, PromptKind::Standalone)
    }

    pub fn continuation(origin: &Origin) -> Self {
        Self::standalone(origin, CONTINUATION_PROMPT.to_owned())
    }

    pub fn compaction(origin: &Origin) -> Self {
        Self::new(origin, "/compact".to_owned(), PromptKind::Compact)
    }

    pub fn format_quote(&self) -> Option<String> {
        self.quote.as_ref().map(|quote| format!("[In reply to]\n> {}", quote.replace('\n', "\n> ")))
    }

    /// A forwarded message has no text but its quote.
    pub fn get_own_or_quoted_text(&self) -> &str {
        self.quote.as_deref().filter(|_| self.text.is_empty()).unwrap_or(&self.text)
    }

    /// Returns the text and the names of the files, one to a line.
    pub fn format_summary(&self) -> String {
        let text = Some(self.get_own_or_quoted_text().to_owned()).filter(|text| !text.is_empty());
        let downloaded = self.files.iter().map(|file| file.name.as_str());
        let pending =
            self.attachments.iter().map(|attachment| attachment.name.as_deref().unwrap_or_default());
        text.into_iter()
            .chain(downloaded.chain(pending).map(|name| format!("📎 {name}")))
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Whether this prompt says more about the conversation than its previous title.
    pub fn is_title_candidate(&self) -> bool {
        self.kind != PromptKind::Compact && self.text != CONTINUATION_PROMPT
    }

    pub fn can_merge_with(&self, next: &Self) -> bool {
        self.kind == PromptKind::Message
            && next.kind == PromptKind::Message
            && self.origin.is_same_user(&next.origin)
            && self.origin.is_same_chat(&next.origin)
            && self.origin.address.thread == next.origin.address.thread
            && self.origin.event.is_none()
    }
}
