//! Bold text in scripts that have no spaces.
//!
//! To CommonMark `**注意：**中文` is not bold, since its closing mark stands between punctuation and a letter.
//! Agents write that all the time, so such marks get a neighbour that the parser takes for a letter.

use std::borrow::Cow;

use pulldown_cmark::{Event, Tag};

use crate::parse::new_parser;

/// A noncharacter, which is dropped again once the text is parsed.
pub const SHIM: char = '\u{fdd0}';

pub fn insert_bold_shims(markdown: &str) -> Cow<'_, str> {
    if markdown.is_ascii() || !markdown.contains("**") {
        return markdown.into();
    }
    let is_code = |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    let mut code = new_parser(markdown)
        .into_offset_iter()
        .filter(|(event, _)| is_code(event))
        .map(|(_, range)| range)
        .peekable();
    let mut shimmed = String::with_capacity(markdown.len());
    let mut copied = 0;
    let mut is_open = false;
    for (at, mark) in markdown.match_indices("**") {
        while code.next_if(|range| range.end <= at).is_some() {}
        if code.peek().is_some_and(|range| range.contains(&at)) {
            continue;
        }
        let preceding_text = &markdown[copied..at];
        copied = at + mark.len();
        is_open = !is_open || preceding_text.contains('\n');
        let before = markdown[..at].chars().next_back();
        let after = markdown[copied..].chars().next();
        let (outside, inside) = if is_open { (before, after) } else { (after, before) };
        let needs_shim = outside.zip(inside).is_some_and(|(outside, inside)| {
            let is_punctuation =
                !inside.is_alphanumeric() && !inside.is_whitespace() && !"*\\".contains(inside);
            outside.is_alphanumeric() && is_punctuation && !(outside.is_ascii() && inside.is_ascii())
        });
        shimmed.push_str(preceding_text);
        shimmed.extend((needs_shim && !is_open).then_some(SHIM));
        shimmed.push_str(mark);
        shimmed.extend((needs_shim && is_open).then_some(SHIM));
    }
    (shimmed + &markdown[copied..]).into()
}
