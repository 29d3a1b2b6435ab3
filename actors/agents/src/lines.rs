//! Splits an agent's output into lines, and tracks the offset from which splitting can resume.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub const MAX_LINE_BYTES: usize = 32 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct LineSplitter {
    /// Where `partial` begins in the agent's output.
    #[serde(rename = "offset")]
    pub offset: u64,
    /// How many bytes of an oversized line have been skipped.
    #[serde(default)]
    #[serde(rename = "skipped")]
    skipped: u64,
    #[serde(skip)]
    partial: Vec<u8>,
}

#[derive(Debug, PartialEq)]
pub enum SplitItem<'a> {
    Line(Cow<'a, str>),
    /// A line of this many bytes was too long.
    Skipped(u64),
}

impl LineSplitter {
    /// The offset of the next byte to feed.
    pub fn next_offset(&self) -> u64 {
        self.offset + self.partial.len() as u64
    }

    pub fn feed(&mut self, mut bytes: &[u8], mut emit: impl FnMut(SplitItem<'_>)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let (line, rest) = bytes.split_at(end);
            if self.partial.is_empty() && self.skipped == 0 {
                emit(SplitItem::Line(decode_line(line)));
                self.offset += line.len() as u64;
            } else {
                self.buffer_partial(line);
                self.finish(&mut emit);
            }
            self.offset += 1;
            bytes = rest.get(1..).unwrap_or_default();
        }
        self.buffer_partial(bytes);
    }

    /// Emits the buffered partial line, at the end of the output.
    pub fn finish(&mut self, mut emit: impl FnMut(SplitItem<'_>)) {
        let line = std::mem::take(&mut self.partial);
        self.offset += line.len() as u64;
        match std::mem::take(&mut self.skipped) {
            0 if line.is_empty() => {}
            0 => emit(SplitItem::Line(decode_line(&line))),
            skipped => emit(SplitItem::Skipped(skipped)),
        }
    }

    fn buffer_partial(&mut self, bytes: &[u8]) {
        let length = self.partial.len() + bytes.len();
        if self.skipped == 0 && length <= MAX_LINE_BYTES {
            return self.partial.extend_from_slice(bytes);
        }
        self.partial = Vec::new();
        self.skipped += length as u64;
        self.offset += length as u64;
    }
}

fn decode_line(line: &[u8]) -> Cow<'_, str> {
    let line = line.trim_ascii_end();
    let text = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::Borrowed);
    if text.contains("\\ud") { Cow::Owned(replace_lone_surrogates(&text)) } else { text }
}

/// JavaScript that cuts a string inside an emoji writes half of a surrogate pair, which would make
/// the whole line unreadable as JSON.
fn replace_lone_surrogates(mut json: &str) -> String {
    fn parse_code_unit(text: &str) -> Option<u16> {
        u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()
    }
    let mut repaired = String::with_capacity(json.len());
    while let Some((before, escape)) = json.find('\\').map(|at| json.split_at(at)) {
        let (length, replacement) = match (parse_code_unit(escape), escape.get(6..).and_then(parse_code_unit))
        {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, None),
            (Some(0xD800..0xE000), _) => (6, Some("\u{FFFD}")),
            _ => (if escape.starts_with("\\\\") { 2 } else { 1 }, None),
        };
        let (escape, rest) = escape.split_at(length);
        repaired.extend([before, replacement.unwrap_or(escape)]);
        json = rest;
    }
    repaired + json
}

#[cfg(test)]
mod tests {
    use super::*;

    fn feed_and_collect(lines: &mut LineSplitter, bytes: &[u8]) -> Vec<Result<String, u64>> {
        let mut items = Vec::new();
        lines.feed(bytes, |item| {
            items.push(match item {
                SplitItem::Line(line) => Ok(line.into_owned()),
                SplitItem::Skipped(bytes) => Err(bytes),
            });
        });
        items
    }

    #[test]
    fn lines_are_identical_for_any_split_and_after_restore() {
        let output = "one\r\n构建\nthree\n".as_bytes();
        for at in 0..output.len() {
            let mut lines = LineSplitter::default();
            let mut items = feed_and_collect(&mut lines, &output[..at]);
            let mut restored: LineSplitter =
                serde_json::from_value(serde_json::to_value(&lines).unwrap()).unwrap();
            let remaining = &output[restored.next_offset() as usize..];
            items.extend(feed_and_collect(&mut restored, remaining));
            assert_eq!(items, ["one", "构建", "three"].map(|line| Ok(line.to_owned())));
        }
    }

    #[test]
    fn oversized_line_is_skipped_and_next_is_read() {
        let mut lines = LineSplitter::default();
        assert_eq!(feed_and_collect(&mut lines, &vec![b'x'; MAX_LINE_BYTES + 1]), []);
        assert_eq!(
            feed_and_collect(&mut lines, b"xx\nnext\n"),
            [Err(MAX_LINE_BYTES as u64 + 3), Ok("next".into())]
        );
        assert_eq!(lines.offset, MAX_LINE_BYTES as u64 + 9);
    }

    #[test]
    fn lone_surrogate_does_not_invalidate_line() {
        let line = decode_line(br#""\ud83d\ude80 \ud83d \\ud83d \ude80\n""#);
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), "🚀 \u{FFFD} \\ud83d \u{FFFD}\n");
    }
}
