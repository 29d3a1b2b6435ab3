//! Escapes text: in the Markdown that callers compose, and in each dialect.

use std::{borrow::Cow, fmt::Write};

use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;
use unicode_segmentation::UnicodeSegmentation;

use crate::syntax::{CodeStyle, EscapeStyle, LinkStyle, Syntax};

/// Invisible, and enough to keep a mention or a pair of marks from being recognised.
pub const WORD_JOINER: char = '\u{2060}';
const MAX_LANGUAGE_BYTES: usize = 16;
/// A longer run of blanks or of line breaks in a command is replaced by its count.
const MAX_BLANK_COLUMNS: usize = 32;
const MAX_LINE_BREAKS: usize = 3;
const TAB_COLUMNS: usize = 4;

/// Markdown that shows `text` as it is.
pub fn escape(text: &str) -> String {
    let syntax = Syntax::for_dialect(tetherline_protocol::capabilities::Dialect::Source);
    let mut out = String::with_capacity(text.len());
    for line in text.replace("\r\n", "\n").split_inclusive(['\n', '\r']) {
        let content = line.trim_start_matches([' ', '\t']);
        // An indent would be dropped, or start a code block.
        let indent = if content.trim().is_empty() { 0 } else { line.len() - content.len() };
        line.chars().take(indent).for_each(|space| write_numeric_entity(&mut out, space));
        write_text(&mut out, content, &syntax, true);
    }
    out
}

/// An inline code span that shows exactly `text`, with line breaks and hidden characters spelled out.
pub fn format_inline_code(text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        wrap_code_span(&escape_hidden_chars(text).replace('\n', "\\n"))
    }
}

/// A code block that shows exactly `text`, with hidden characters spelled out. Start it on its own line.
pub fn format_code_block(language: &str, text: &str) -> String {
    let text = escape_hidden_chars(&text.replace("\r\n", "\n"));
    wrap_in_fence(parse_fence_language(language), text.trim_suffix('\n'))
}

/// A code block for a command that awaits approval. Unlike [`format_code_block`], it also spells out a carriage
/// return before a line feed and every non-ASCII blank, and replaces padding by its count.
pub fn fence_command(language: &str, command: &str) -> String {
    let characters: Vec<char> = escape_hidden_chars(command).chars().collect();
    let is_blank = |c: &char| matches!(c, ' ' | '\t' | '\n');
    let mut out = String::with_capacity(command.len());
    for run in characters.chunk_by(|left, right| is_blank(left) && is_blank(right)) {
        let count = |blank: char| run.iter().filter(|c| **c == blank).count();
        match run {
            // U+2800 is the braille pattern without dots.
            [c] if !c.is_ascii() && (c.is_whitespace() || *c == '\u{2800}') => out.extend(c.escape_default()),
            _ if count('\n') > MAX_LINE_BREAKS => out.push_str(&format!("\n[⏎ × {}]\n", count('\n'))),
            _ if count(' ') + TAB_COLUMNS * count('\t') > MAX_BLANK_COLUMNS => {
                let separator = if count('\n') > 0 { '\n' } else { ' ' };
                out.push_str(&format!("{separator}[␣ × {}] ", run.len() - count('\n')));
            }
            _ => out.extend(run),
        }
    }
    wrap_in_fence(parse_fence_language(language), out.trim_suffix('\n'))
}

/// At most `max_chars` characters, the ellipsis included, cut between graphemes.
pub fn truncate(text: &str, max_chars: usize) -> Cow<'_, str> {
    if text.chars().nth(max_chars).is_none() {
        return text.into();
    }
    let Some(mut remaining) = max_chars.checked_sub(1) else { return "".into() };
    let fits = |grapheme: &&str| {
        remaining
            .checked_sub(grapheme.chars().count())
            .map(|after_grapheme| remaining = after_grapheme)
            .is_some()
    };
    let kept: String = text.graphemes(true).take_while(fits).collect();
    format!("{}…", kept.trim_end()).into()
}

/// Spells out control, direction and invisible characters, which could make a command look like another.
pub fn escape_hidden_chars(text: &str) -> String {
    let ignorable = CodePointSetData::new::<DefaultIgnorableCodePoint>();
    let mut out = String::with_capacity(text.len());
    let mut follows_non_ascii = false;
    for c in text.chars() {
        let is_invisible = !c.is_ascii()
            && (ignorable.contains(c) || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fff9}'..='\u{fffb}'));
        // Emoji and several scripts need a joiner or a presentation selector after a character.
        let is_shaping = follows_non_ascii && matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe0e}' | '\u{fe0f}');
        if (is_invisible && !is_shaping) || (c.is_control() && c != '\n' && c != '\t') {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
        follows_non_ascii = !c.is_ascii() && (!is_invisible || (is_shaping && c == '\u{fe0f}'));
    }
    out
}

/// The language that a fence's info string names, if it is safe to repeat.
pub fn parse_fence_language(info: &str) -> &str {
    let word = info.split([' ', ',', ':', '{']).next().unwrap_or_default();
    let is_name = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-#_.".contains(&byte));
    if is_name && word.len() <= MAX_LANGUAGE_BYTES { word } else { "" }
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

pub fn wrap_code_span(text: &str) -> String {
    let ticks = "`".repeat(longest_backtick_run(text) + 1);
    let loses_spaces = text.starts_with(' ') && text.ends_with(' ') && text.contains(|c| c != ' ');
    let pad = if loses_spaces || text.starts_with('`') || text.ends_with('`') { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

pub fn wrap_in_fence(language: &str, text: &str) -> String {
    let ticks = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{ticks}{language}\n{text}\n{ticks}")
}

/// Writes one line's worth of prose so that none of it is markup or a mention.
pub fn write_text(out: &mut String, text: &str, syntax: &Syntax, starts_line: bool) {
    let block_marker = if starts_line { find_block_marker(text) } else { None };
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        if !c.is_ascii_punctuation() {
            out.push(c);
            previous = c;
            continue;
        }
        let rest = &text[at + 1..];
        let is_markup = || block_marker == Some(at) || is_inline_marker(previous, c, rest, syntax);
        match syntax.escape {
            _ if syntax.entities && matches!(c, '&' | '<' | '>') => write_entity(out, c),
            EscapeStyle::None => out.push(c),
            _ if !is_markup() => out.push(c),
            EscapeStyle::Backslash if matches!(c, '&' | '<') => write_entity(out, c),
            EscapeStyle::Backslash | EscapeStyle::Discord => out.extend(['\\', c]),
            EscapeStyle::Numeric => write_numeric_entity(out, c),
            EscapeStyle::Joiner => out.extend([WORD_JOINER, c, WORD_JOINER]),
        }
        if syntax.has_text_mentions
            && starts_mention(previous, c, rest, syntax)
            && !out.ends_with(WORD_JOINER)
        {
            out.push(WORD_JOINER);
        }
        previous = c;
    }
}

/// Writes the inside of a code span or block.
pub fn write_code(out: &mut String, text: &str, syntax: &Syntax) {
    if syntax.code == CodeStyle::None {
        return write_text(out, text, syntax, false);
    }
    for (at, c) in text.char_indices() {
        match c {
            '&' | '<' | '>' if syntax.entities => write_entity(out, c),
            '<' if syntax.tags_in_code && is_mention_tag(&text[at + 1..]) => out.extend([c, WORD_JOINER]),
            '`' if matches!(syntax.code, CodeStyle::Triple { .. }) && out.ends_with("``") => {
                out.extend([WORD_JOINER, c])
            }
            _ => out.push(c),
        }
    }
}

/// Returns the index of the character that would make `line` a heading, list, quote or rule.
fn find_block_marker(line: &str) -> Option<usize> {
    let content = line.trim_start();
    let after_number = content.trim_start_matches(|c: char| c.is_ascii_digit());
    let ends_mark = |rest: &str| rest.chars().next().is_none_or(char::is_whitespace);
    let is_mark = if after_number.len() < content.len() {
        after_number.strip_prefix(['.', ')']).is_some_and(ends_mark)
    } else {
        content.starts_with(['>', '#', '=', '-', '*', '_'])
            || content.strip_prefix('+').is_some_and(ends_mark)
    };
    is_mark.then_some(line.len() - after_number.len())
}

fn is_inline_marker(previous: char, c: char, rest: &str, syntax: &Syntax) -> bool {
    let next = rest.chars().next();
    let before_space = next.is_some_and(char::is_whitespace);
    let is_escaped = syntax.escape != EscapeStyle::Joiner;
    match c {
        '`' => true,
        '_' if syntax.escape == EscapeStyle::Discord => true,
        '_' => !(previous.is_alphanumeric() && next.is_some_and(char::is_alphanumeric)),
        '*' | '~' => is_escaped || !(before_space && previous.is_whitespace()),
        '<' => !before_space,
        '\\' | '[' | ']' | '|' if is_escaped => true,
        ']' => syntax.link == LinkStyle::Brackets && next == Some('('),
        '&' => {
            let name = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '#');
            is_escaped && name.starts_with(';')
        }
        _ => false,
    }
}

fn starts_mention(previous: char, c: char, rest: &str, syntax: &Syntax) -> bool {
    match c {
        // After a letter it is an address such as git@host, but Discord finds these two anywhere.
        '@' if previous.is_ascii_alphanumeric() => rest.starts_with("everyone") || rest.starts_with("here"),
        '@' => !rest.starts_with(char::is_whitespace),
        '<' => syntax.code == CodeStyle::None && is_mention_tag(rest),
        _ => false,
    }
}

fn is_mention_tag(after_bracket: &str) -> bool {
    let starts =
        |name: &&str| after_bracket.get(..name.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(name));
    let tags = ["@", "!here", "!channel", "!everyone", "!subteam", "users/", "chat-user", "at ", "at>"];
    tags.iter().any(starts)
}

fn write_entity(out: &mut String, c: char) {
    out.push_str(match c {
        '&' => "&amp;",
        '<' => "&lt;",
        _ => "&gt;",
    });
}

fn write_numeric_entity(out: &mut String, c: char) {
    let _ = write!(out, "&#{};", u32::from(c));
}
