//! Tracks which part of the agent's streamed text the chat has received.

use super::parse_directive;

/// A text of this size, or of [`MIN_SUBSTANTIAL_LINES`], is more than narration.
const MIN_SUBSTANTIAL_BYTES: usize = 200;
const MIN_SUBSTANTIAL_LINES: usize = 3;
const MAX_SEGMENT_BYTES: usize = 4 << 20;
const NO_REPLY_MARKER: &str = "NO_REPLY";

/// The latest run of text that no tool call of the main agent interrupts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TextSegment {
    /// The start of the segment, which the chat has received.
    pub sent: String,
    pub unsent: String,
    /// A tool call followed, so further text starts a new segment.
    pub is_closed: bool,
}

impl TextSegment {
    pub fn append_delta(&mut self, delta: &str) {
        if self.is_closed {
            if delta.trim().is_empty() {
                return;
            }
            *self = Self::default();
        }
        if self.sent.len() + self.unsent.len() < MAX_SEGMENT_BYTES {
            self.unsent.push_str(delta);
        }
    }

    /// Returns the unsent text and marks it as sent.
    pub fn take_unsent(&mut self) -> String {
        self.sent.push_str(&self.unsent);
        std::mem::take(&mut self.unsent)
    }

    /// Returns the part of `answer` that the chat has not received. An agent's answer is the whole segment
    /// or its last message.
    pub fn strip_sent<'a>(&self, answer: &'a str) -> &'a str {
        let unsent = self.unsent.trim();
        if self.sent.is_empty() || answer.trim() == unsent {
            return answer;
        }
        let sent = self.sent.trim();
        for sent in [sent, parse_directive(sent).0.trim()] {
            if unsent.is_empty() && sent.ends_with(answer.trim()) {
                return "";
            }
            if let Some(rest) = answer.trim_start().strip_prefix(sent) {
                return rest.trim_start();
            }
        }
        answer
    }

    /// Returns the unsent text that precedes `answer` in the segment and that `answer` does not repeat.
    pub fn find_text_before(&self, answer: &str) -> Option<&str> {
        let text = self.unsent.trim().strip_suffix(answer.trim())?.trim();
        (!answer.contains(text)).then_some(text)
    }
}

pub fn is_substantial_text(text: &str) -> bool {
    text.trim().len() >= MIN_SUBSTANTIAL_BYTES
        || text.lines().filter(|line| !line.trim().is_empty()).count() >= MIN_SUBSTANTIAL_LINES
}

/// Returns `text` without a final `NO_REPLY` that is a sentence of its own, or `None` if it has none.
pub fn strip_no_reply_marker(text: &str) -> Option<&str> {
    let is_decoration = |character: char| "*_`".contains(character);
    let text =
        text.trim_end().trim_end_matches(|character| is_decoration(character) || ".。!".contains(character));
    let (rest, marker) = text.split_at_checked(text.len().checked_sub(NO_REPLY_MARKER.len())?)?;
    let rest = rest.trim_end_matches(is_decoration).trim_end_matches(' ');
    let is_own_sentence = rest.is_empty() || rest.ends_with(['\n', '.', '!', '?', '。', '！', '？']);
    (is_own_sentence && marker.eq_ignore_ascii_case(NO_REPLY_MARKER)).then(|| rest.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_reply_marker_is_stripped_only_as_a_sentence_of_its_own() {
        for (text, expected) in [
            ("no_reply", Some("")),
            ("NO_REPLY.", Some("")),
            ("**NO_REPLY**\n", Some("")),
            ("All checks passed. NO_REPLY", Some("All checks passed.")),
            ("- one\n\n`NO_REPLY`", Some("- one")),
            ("To stay silent, answer NO_REPLY.", None),
            ("一切正常", None),
        ] {
            assert_eq!(strip_no_reply_marker(text), expected, "{text:?}");
        }
    }
}
