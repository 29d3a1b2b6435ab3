//! The flat form of a message: blocks of styled text, with no nesting that splitting could break.

use std::{ops::Range, rc::Rc};

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub kind: BlockKind,
    /// Whether a blank line comes before it.
    pub has_blank_line_before: bool,
    pub text: String,
    /// In order, and covering all of `text`.
    runs: Vec<(Range<usize>, Style)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum BlockKind {
    #[default]
    Text,
    Quote,
    Code {
        language: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Style {
    pub bold: bool,
    pub italic: bool,
    pub strike: bool,
    pub code: bool,
    /// A list's indent and bullet or number, which are ours and need no escaping.
    pub marker: bool,
    pub link: Option<Rc<str>>,
}

pub type Span<'a> = (&'a str, &'a Style);

impl Block {
    pub fn literal(text: &str) -> Self {
        let mut block = Self::default();
        block.push(text, &Style::default());
        block
    }

    pub fn code(language: &str, text: String) -> Self {
        Self { kind: BlockKind::Code { language: language.to_owned() }, text, ..Self::default() }
    }

    pub fn push(&mut self, text: &str, style: &Style) {
        if text.is_empty() {
            return;
        }
        let start = self.text.len();
        self.text.push_str(text);
        match self.runs.last_mut() {
            Some((range, last)) if last == style => range.end = self.text.len(),
            _ => self.runs.push((start..self.text.len(), style.clone())),
        }
    }

    /// The styled pieces of `range`, which must lie on character boundaries.
    pub fn spans(&self, range: Range<usize>) -> impl Iterator<Item = Span<'_>> {
        let first = self.runs.partition_point(|(run, _)| run.end <= range.start);
        self.runs[first..]
            .iter()
            .take_while(move |(run, _)| run.start < range.end)
            .map(move |(run, style)| (&self.text[run.start.max(range.start)..run.end.min(range.end)], style))
    }

    pub fn all_spans(&self) -> impl Iterator<Item = Span<'_>> {
        self.spans(0..self.text.len())
    }

    pub fn has_link(&self) -> bool {
        self.runs.iter().any(|(_, style)| style.link.is_some())
    }
}
