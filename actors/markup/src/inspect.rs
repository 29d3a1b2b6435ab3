//! Inspects and repairs the code blocks of a Markdown text.

use std::borrow::Cow;

use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};

use crate::parse::new_parser;

/// How much of the text, from 0 to 1, is in code blocks.
pub fn compute_code_ratio(markdown: &str) -> f32 {
    let blocks = new_parser(markdown)
        .into_offset_iter()
        .filter(|event| matches!(event.0, Event::Start(Tag::CodeBlock(_))));
    let code: usize = blocks.map(|(_, range)| range.len()).sum();
    (code as f32 / markdown.trim().len().max(1) as f32).min(1.0)
}

/// The text before, and the body of, a top-level fenced block that ends the text and has one of `tags`.
pub fn split_trailing_block<'a>(markdown: &'a str, tags: &[&str]) -> Option<(&'a str, String)> {
    if !has_fence(markdown) {
        return None;
    }
    let mut found = None;
    for (event, range) in new_parser(markdown).into_offset_iter() {
        match (event, &mut found) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                let is_tagged = tags.iter().any(|tag| tag.eq_ignore_ascii_case(info.trim()));
                found = is_tagged.then(|| (range.start, String::new()));
            }
            (Event::Text(text), Some((_, body))) => body.push_str(&text),
            (Event::End(TagEnd::CodeBlock), _) => {}
            // Also the end of a list or quote, which shows that the block was not at the top.
            _ => found = None,
        }
    }
    let (start, body) = found?;
    Some((markdown.get(..start)?.trim_end(), body))
}

/// Closes a top-level fence that `markdown` leaves open, so that more text can follow.
pub fn close_open_fence(markdown: &str) -> Cow<'_, str> {
    if !has_fence(markdown) {
        return markdown.into();
    }
    // Only an open fence takes in a further line.
    let probe = format!("{markdown}\n\nx");
    match new_parser(&probe).into_offset_iter().last() {
        Some((Event::End(TagEnd::CodeBlock), range)) => {
            let opening = probe.get(range).unwrap_or_default().trim_start();
            let marks = opening.chars().take_while(|mark| opening.starts_with(*mark));
            format!("{}\n{}", markdown.trim_end(), marks.collect::<String>()).into()
        }
        _ => markdown.into(),
    }
}

fn has_fence(markdown: &str) -> bool {
    markdown.contains("```") || markdown.contains("~~~")
}
