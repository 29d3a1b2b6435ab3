//! Controls the automatic linking of chat apps, which is right for URLs and wrong for file names.

use std::rc::Rc;

use crate::document::{Block, Style};

/// File extensions that are also top-level domains.
const TLD_EXTENSIONS: &[&str] = &[
    "ac",
    "am",
    "bz",
    "cc",
    "cr",
    "gd",
    "gs",
    "in",
    "java",
    "la",
    "md",
    "mk",
    "ml",
    "mm",
    "mo",
    "mov",
    "nu",
    "pl",
    "pm",
    "properties",
    "ps",
    "pub",
    "py",
    "rs",
    "sc",
    "sh",
    "so",
    "st",
    "sv",
    "tf",
    "zip",
];

/// Percent-encodes an http(s) `url` so that it is safe in every dialect's link syntax. Returns `None` if it
/// cannot be a link or exceeds `max_bytes`.
pub fn sanitize_link_target(url: &str, max_bytes: usize) -> Option<Rc<str>> {
    let (scheme, rest) = url.split_once("://")?;
    if !(scheme.eq_ignore_ascii_case("https") || scheme.eq_ignore_ascii_case("http")) {
        return None;
    }
    // Telegram silently drops a link to a host with no dot, such as localhost.
    if !rest.split(['/', '?', '#']).next()?.trim_matches('.').contains('.') {
        return None;
    }
    let mut target = String::with_capacity(url.len());
    for c in url.chars() {
        match c {
            '\0'..=' ' | '"' | '(' | ')' | '<' | '>' | '\\' | '`' | '|' => {
                target.push_str(&format!("%{:02X}", u32::from(c)));
            }
            _ => target.push(c),
        }
    }
    (target.len() + target.matches('&').count() * "amp;".len() <= max_bytes).then(|| target.into())
}

/// Marks bare URLs as links, so that they are not escaped, and file names as code, so that they are not
/// linked.
pub fn mark_urls_and_file_names(block: Block, max_link_bytes: usize) -> Block {
    if !block.text.as_bytes().windows(2).any(|pair| pair[0] == b'.' && pair[1].is_ascii_alphanumeric()) {
        return block;
    }
    let mut marked = Block::default();
    for (text, style) in block.all_spans() {
        if style.code || style.link.is_some() {
            marked.push(text, style);
            continue;
        }
        let mut rest = text;
        while let Some((before, url, after)) = find_next_url(rest) {
            mark_file_names(&mut marked, before, style);
            marked.push(url, &Style { link: sanitize_link_target(url, max_link_bytes), ..style.clone() });
            rest = after;
        }
        mark_file_names(&mut marked, rest, style);
    }
    marked
}

fn find_next_url(text: &str) -> Option<(&str, &str, &str)> {
    let (start, _) = text
        .match_indices("http")
        .find(|(at, _)| text[*at..].starts_with("https://") || text[*at..].starts_with("http://"))?;
    let (before, rest) = text.split_at(start);
    let is_terminator =
        |c: char| !(c.is_ascii_graphic() || c.is_alphanumeric()) || "\"<>`|\\()[]*".contains(c);
    let url = rest.split(is_terminator).next()?.trim_end_matches(['.', ',', ';', ':', '!', '?', '\'']);
    Some((before, url, &rest[url.len()..]))
}

fn mark_file_names(block: &mut Block, text: &str, style: &Style) {
    let in_name = |c: char| c.is_ascii_alphanumeric() || "._-/~@".contains(c);
    for segment in text.split_inclusive(|c| !in_name(c)) {
        let name = segment.trim_end_matches(|c| !in_name(c)).trim_end_matches('.');
        let is_file = name
            .rsplit_once('.')
            .is_some_and(|(stem, extension)| !stem.is_empty() && TLD_EXTENSIONS.contains(&extension));
        if is_file && !name.contains('@') {
            block.push(name, &Style { code: true, ..style.clone() });
            block.push(&segment[name.len()..], style);
        } else {
            block.push(segment, style);
        }
    }
}
