//! The state of a running turn, and its progress message.

use tetherline_config::{Config, DisplaySettings};
use tetherline_markup::{self as markup, RenderedPart, escape, format_inline_code};
use tetherline_protocol::Millis;
use tetherline_protocol::agent::{Progress, Todo, TodoState};
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::ids::{BotId, ConversationId};
use tetherline_protocol::lang::Lang;
use tetherline_runtime::{clock, redact};

use super::tools::ToolList;
use crate::i18n;

const MAX_VISIBLE_TODOS: usize = 10;
/// More of a stream than this is never shown, so it is not kept.
const MAX_STREAM_BYTES: usize = 16 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgressPhase {
    /// Files are being fetched, or a slot is awaited.
    Preparing,
    Working,
    AwaitingInput,
}

pub struct ProgressView {
    pub conversation: ConversationId,
    /// Empty until the turn has started.
    pub turn_id: String,
    pub lang: Lang,
    pub verbosity: u8,
    pub phase: ProgressPhase,
    pub started_at: Millis,
    /// When the phase last changed.
    pub resumed_at: Millis,
    /// The configured minimum time between edits.
    pub min_edit_interval: Millis,
    /// Incremented on each visible change.
    pub version: u64,
    /// Names the session, when it is not the chat's current one.
    pub label: Option<String>,
    limits: LengthLimits,
    tools: ToolList,
    tool_count: usize,
    todos: Vec<Todo>,
    status: Option<String>,
    thought: String,
    text: String,
    unrendered_chars: usize,
}

struct LengthLimits {
    tool: usize,
    thought: usize,
    /// 0 where streaming text is turned off.
    text: usize,
    min_delta_chars: usize,
}

impl ProgressView {
    pub fn new(
        config: &Config,
        display: &DisplaySettings,
        bot: &BotId,
        conversation: ConversationId,
        lang: Lang,
    ) -> Self {
        let preview = &config.stream_preview;
        let streams =
            preview.enabled && !preview.disabled_platforms.iter().any(|name| name == bot.platform());
        let default_if_zero = |length| if length == 0 { MAX_STREAM_BYTES } else { length };
        let now = clock::now();
        Self {
            conversation,
            turn_id: String::new(),
            lang,
            verbosity: display.verbosity,
            phase: ProgressPhase::Preparing,
            started_at: now,
            resumed_at: now,
            min_edit_interval: Millis::try_from(preview.interval_ms).unwrap_or(Millis::MAX / 2),
            version: 1,
            label: None,
            limits: LengthLimits {
                tool: default_if_zero(display.tool_max_len),
                thought: default_if_zero(display.thinking_max_len),
                text: if streams { default_if_zero(preview.max_chars) } else { 0 },
                min_delta_chars: preview.min_delta_chars,
            },
            tools: ToolList::default(),
            tool_count: 0,
            todos: Vec::new(),
            status: None,
            thought: String::new(),
            text: String::new(),
            unrendered_chars: 0,
        }
    }

    /// Returns `true` if `phase` differs from the current phase.
    pub fn set_phase(&mut self, phase: ProgressPhase) -> bool {
        let changed = std::mem::replace(&mut self.phase, phase) != phase;
        if changed {
            self.resumed_at = clock::now();
            self.version += 1;
        }
        changed
    }

    /// Applies `progress`. Returns `true` if the change is visible.
    pub fn apply(&mut self, progress: &Progress) -> bool {
        let mut changed = self.status.take().is_some();
        match progress {
            Progress::Text(delta) => {
                append_bounded(&mut self.text, delta);
                self.unrendered_chars += delta.chars().count();
                changed |= self.limits.text > 0 && self.unrendered_chars >= self.limits.min_delta_chars;
            }
            Progress::Thought(delta) => {
                append_bounded(&mut self.thought, delta);
                changed |= self.verbosity > 1;
            }
            Progress::Tool { call_id, name, summary, parent_call_id } => {
                let summary = redact::scrub(summary);
                let summary = if summary.is_empty() {
                    String::new()
                } else {
                    format_inline_code(&i18n::truncate_redacted(&summary, self.limits.tool))
                };
                let markdown = format!("{} {summary}", escape(name));
                self.tools.add_call(call_id, parent_call_id.as_deref(), markdown, self.lang);
                self.tool_count += 1;
                self.thought.clear();
                if parent_call_id.is_none() && !self.text.is_empty() && !self.text.ends_with("\n\n") {
                    self.text.push_str("\n\n");
                }
                changed = true;
            }
            Progress::ToolOutput { call_id, parent_call_id, failed, .. } => {
                changed |= *failed && self.tools.mark_failed(call_id, parent_call_id.as_deref());
            }
            Progress::Todos(todos) => (self.todos, changed) = (todos.clone(), true),
            Progress::Retrying { reason } => {
                self.status = Some(i18n::retrying(self.lang, escape(&i18n::truncate_redacted(reason, 200))));
                changed = true;
            }
            Progress::Compacting => (self.status, changed) = (Some(i18n::compacting(self.lang)), true),
        }
        if changed {
            self.unrendered_chars = 0;
            self.version += 1;
        }
        changed
    }

    /// The newest tool, in Markdown.
    pub fn current_tool(&self) -> Option<&String> {
        self.tools.get_newest()
    }

    /// Renders the progress message. With `streams`, it includes the end of the streamed text, as much as
    /// fits.
    pub fn render(&self, now: Millis, streams: bool, capabilities: &Capabilities) -> Option<RenderedPart> {
        let elapsed = i18n::format_duration(self.lang, now - self.started_at);
        let heading = match self.phase {
            ProgressPhase::AwaitingInput => i18n::waiting_for_answer(self.lang),
            ProgressPhase::Preparing | ProgressPhase::Working => i18n::working(self.lang, elapsed),
        };
        let mut lines = vec![format!("{}{heading}", self.label.as_deref().unwrap_or_default())];
        lines.extend(self.status.clone());
        lines.extend(self.tools.format_lines());
        let done = self.todos.iter().take_while(|todo| todo.state == TodoState::Done).count();
        let skipped = done.min(self.todos.len().saturating_sub(MAX_VISIBLE_TODOS));
        lines.extend(self.todos.iter().skip(skipped).take(MAX_VISIBLE_TODOS).map(format_todo));
        if self.verbosity > 1 && !self.thought.trim().is_empty() {
            lines.push(format!(
                "💭 {}",
                escape(&truncate_start(&redact::scrub(self.thought.trim()), self.limits.thought))
            ));
        }
        let max_chars = self.limits.text.min(capabilities.text_limit.max / 4);
        if streams && max_chars > 0 {
            lines.push(format!("\n{}", truncate_start(&redact::scrub(self.text.trim()), max_chars)));
        }
        let markdown = redact::scrub(&lines.join("\n")).into_owned();
        markup::render(&markdown, capabilities.dialect, capabilities.text_limit).into_iter().next()
    }

    pub fn format_summary(&self, now: Millis) -> String {
        i18n::worked(self.lang, i18n::format_duration(self.lang, now - self.started_at), self.tool_count)
    }
}

fn format_todo(todo: &Todo) -> String {
    let mark = match todo.state {
        TodoState::Pending => "☐",
        TodoState::Active => "▶",
        TodoState::Done => "☑",
    };
    format!("{mark} {}", escape(&i18n::truncate_redacted(&todo.text, 100)))
}

fn append_bounded(stream: &mut String, delta: &str) {
    stream.push_str(delta);
    if stream.len() > 2 * MAX_STREAM_BYTES {
        stream.drain(..stream.ceil_char_boundary(stream.len() - MAX_STREAM_BYTES));
    }
}

/// Returns the last `max_chars` characters of `text`, after an ellipsis if it was truncated.
fn truncate_start(text: &str, max_chars: usize) -> String {
    let suffix =
        text.char_indices().rev().nth(max_chars).and_then(|(at, first)| text.get(at + first.len_utf8()..));
    suffix.map_or_else(|| text.to_owned(), |rest| format!("…{rest}"))
}
