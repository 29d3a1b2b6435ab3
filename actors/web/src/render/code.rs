//! Single-pass syntax highlighting of comments, strings, numbers and keywords.
//!
//! The highlighting crates bring Unicode regex tables whose relocations every keeper process
//! would pay for, and change tabs, which an approval must show as they are.

use super::syntax::{self, Syntax};
use super::{Element, Node, push_text};

/// Returns one list of nodes per line. `language` is a code fence's tag or a file extension.
pub fn highlight_lines(source: &str, language: &str) -> Vec<Vec<Node>> {
    let language = language.to_ascii_lowercase();
    if matches!(language.as_str(), "diff" | "patch") {
        return source.lines().map(highlight_diff_line).collect();
    }
    let source = source.replace("\r\n", "\n");
    let mut rest = source.trim_suffix('\n');
    let syntax = syntax::find_by_language(&language);
    let mut lines = Vec::new();
    let mut line = Vec::new();
    let mut after_space = true;
    while !rest.is_empty() {
        let (class, length) =
            syntax.map_or((None, rest.len()), |syntax| scan_token(syntax, rest, after_space));
        let (text, following) = rest.split_at(length);
        for (index, segment) in text.split('\n').enumerate() {
            if index > 0 {
                lines.push(std::mem::take(&mut line));
            }
            push_token(&mut line, class, segment);
        }
        rest = following;
        after_space = text.ends_with(char::is_whitespace);
    }
    lines.push(line);
    lines
}

fn push_token(line: &mut Vec<Node>, class: Option<&'static str>, text: &str) {
    match class {
        Some(class) if !text.is_empty() => line.push(Element::span(class, vec![Node::Text(text.to_owned())])),
        _ => push_text(line, text),
    }
}

fn highlight_diff_line(text: &str) -> Vec<Node> {
    let class = match text.chars().next() {
        Some('+') => Some("added"),
        Some('-') => Some("removed"),
        Some('@') => Some("hunk"),
        _ => None,
    };
    let mut line = Vec::new();
    push_token(&mut line, class, text);
    line
}

/// The class and the length in bytes of what `text` starts with.
fn scan_token(syntax: &Syntax, text: &str, after_space: bool) -> (Option<&'static str>, usize) {
    let find_from =
        |end: &str, from: usize| text.get(from..).and_then(|rest| rest.find(end)).map(|index| from + index);
    // `$#` and `https://` start no comment.
    if after_space && syntax.line_comment.is_some_and(|start| text.starts_with(start)) {
        return (Some("comment"), find_from("\n", 0).unwrap_or(text.len()));
    }
    if let Some((start, end)) = syntax.block_comment.filter(|(start, _)| text.starts_with(start)) {
        return (Some("comment"), find_from(end, start.len()).map_or(text.len(), |index| index + end.len()));
    }
    if let Some(quote) = syntax.quotes.split(' ').find(|quote| !quote.is_empty() && text.starts_with(quote)) {
        return (Some("string"), scan_string_length(text, quote));
    }
    let length = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    let (word, following) = text.split_at(length);
    let class = match word.chars().next() {
        None => return (None, text.chars().next().map_or(0, char::len_utf8)),
        Some(first) if first.is_ascii_digit() => Some("number"),
        Some(_) if syntax.is_keyword(word) => Some("keyword"),
        Some(_) if following.starts_with('(') => Some("call"),
        Some(first) if first.is_ascii_uppercase() && syntax.capitalised_types => Some("type"),
        Some(_) => None,
    };
    (class, length)
}

/// A string with one-character quotes ends at its line's end, so that an unmatched quote affects little.
fn scan_string_length(text: &str, quote: &str) -> usize {
    let spans_lines = quote.len() > 1 || quote == "`";
    let mut characters = text.char_indices().skip(quote.len());
    while let Some((index, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if character == '\n' && !spans_lines {
            return index;
        } else if text.get(index..).is_some_and(|rest| rest.starts_with(quote)) {
            return index + quote.len();
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::super::format_compact;
    use super::*;

    fn format_highlighted(source: &str, language: &str) -> String {
        highlight_lines(source, language)
            .iter()
            .map(|line| format_compact(line))
            .collect::<Vec<_>>()
            .join("\n")
    }

    #[test]
    fn code_is_highlighted_by_language() {
        for (language, source, expected) in [
            ("RS", "fn go(a: &'a Vec) // 好", "keyword(fn) call(go)(a: &'a type(Vec)) comment(// 好)"),
            (
                "js",
                "x = \"a\\\"b\" /* c\r\nd */ 1",
                "x = string(\"a\\\"b\") comment(/* c)\ncomment(d */) number(1)",
            ),
            ("py", "'''a\nb''' # c", "string('''a)\nstring(b''') comment(# c)"),
            ("sh", "echo $# 'open\nfi", "echo $# string('open)\nkeyword(fi)"),
            ("sql", "Select 1", "keyword(Select) number(1)"),
            ("diff", "@@ -1 +1 @@\n-a\n+b\n c", "hunk(@@ -1 +1 @@)\nremoved(-a)\nadded(+b)\n c"),
            ("unheard-of", "if \"x\"\n\ny", "if \"x\"\n\ny"),
        ] {
            assert_eq!(format_highlighted(source, language), expected);
        }
    }

    #[test]
    fn highlighting_preserves_the_text() {
        let fragments = ["\"", "'", "`", "\\", "/*", "*/", "#", "//", "<!--", "字", "\t", "\n", "if", "("];
        let text_of = |node: &Node| match node {
            Node::Text(text) => text.clone(),
            Node::Element(element) => format_compact(&element.children),
        };
        for number in 0..fragments.len().pow(3) {
            let digit = |position| fragments[number / fragments.len().pow(position) % fragments.len()];
            let source = format!("{}{}{}.", digit(0), digit(1), digit(2));
            for language in ["js", "py", "html"] {
                let lines = highlight_lines(&source, language);
                let rendered: Vec<String> =
                    lines.iter().map(|line| line.iter().map(text_of).collect()).collect();
                assert_eq!(rendered.join("\n"), source);
            }
        }
    }
}
