//! Renders any range of a block in a dialect, with its own opening and closing delimiters.

use std::ops::Range;

use crate::{
    document::{Block, BlockKind, Span, Style},
    escaping::{WORD_JOINER, wrap_code_span, wrap_in_fence, write_code, write_text},
    syntax::{CodeStyle, Delimiters, EscapeStyle, LinkStyle, Syntax},
};

const NO_BREAK_SPACE: &str = "\u{a0}";
/// Invisible, and lets a mark work in the middle of a word.
const WORD_BOUNDARY: char = '\u{200b}';

type Emphasis = (fn(&Style) -> bool, Delimiters);

pub fn render_block(block: &Block, range: Range<usize>, syntax: &Syntax) -> String {
    let mut out = String::with_capacity(range.len());
    match &block.kind {
        BlockKind::Code { language } => return render_code_block(language, &block.text[range], syntax),
        BlockKind::Text => write_lines(&mut out, block, range, "", syntax),
        BlockKind::Quote if syntax.is_html() => {
            out.push_str("<blockquote>");
            write_lines(&mut out, block, range, "", syntax);
            out.push_str("</blockquote>");
        }
        BlockKind::Quote => {
            write_lines(&mut out, block, range, if syntax.entities { "&gt; " } else { "> " }, syntax)
        }
    }
    out
}

/// What stands between two blocks of one part.
pub fn get_separator(before: &Block, after: &Block, syntax: &Syntax) -> &'static str {
    let both_text = before.kind == BlockKind::Text && after.kind == BlockKind::Text;
    match (syntax.line_break, after.has_blank_line_before) {
        ("<br>", _) if !both_text => "",
        ("<br>", true) => "<br><br>",
        (_, true) => "\n\n",
        (line_break, false) => line_break,
    }
}

fn render_code_block(language: &str, text: &str, syntax: &Syntax) -> String {
    let mut code = String::with_capacity(text.len());
    write_code(&mut code, text.trim_suffix('\n'), syntax);
    match syntax.code {
        CodeStyle::None => code,
        CodeStyle::Html if language.is_empty() => format!("<pre>{code}</pre>"),
        CodeStyle::Html => format!("<pre><code class=\"language-{language}\">{code}</code></pre>"),
        CodeStyle::Fences => wrap_in_fence(language, &code),
        CodeStyle::Triple { language: true } => format!("```{language}\n{code}\n```"),
        CodeStyle::Triple { language: false } => format!("```\n{code}\n```"),
    }
}

/// No style crosses a line, since most dialects would not follow it.
fn write_lines(out: &mut String, block: &Block, range: Range<usize>, prefix: &str, syntax: &Syntax) {
    let emphases: [Emphasis; 3] = [
        (|style| style.bold, syntax.bold),
        (|style| style.italic, syntax.italic),
        (|style| style.strike, syntax.strike),
    ];
    let mut start = range.start;
    for line in block.text[range.clone()].trim_end().split('\n') {
        if start > range.start {
            out.push_str(syntax.line_break);
        }
        out.push_str(prefix);
        let indent = line.len() - line.trim_start_matches([' ', '\t']).len();
        out.push_str(&if syntax.strips_indent { NO_BREAK_SPACE } else { " " }.repeat(indent));
        let spans: Vec<_> = block.spans(start + indent..start + line.len()).collect();
        for (index, group) in spans.chunk_by(|a, b| a.1.link == b.1.link).enumerate() {
            match group.first().and_then(|(_, style)| style.link.as_deref()) {
                Some(target) => write_link(out, target, group, &emphases, syntax),
                None => write_styled(out, group, &emphases, syntax, index == 0),
            }
        }
        start += line.len() + 1;
    }
}

fn write_link(out: &mut String, target: &str, label: &[Span], emphases: &[Emphasis], syntax: &Syntax) {
    let text: String = label.iter().map(|(text, _)| *text).collect();
    let is_bare = text == target;
    let url = if syntax.entities { &target.replace('&', "&amp;") } else { target };
    let mut rendered_label = String::new();
    if syntax.is_html() && !is_bare {
        write_styled(&mut rendered_label, label, emphases, syntax, false);
    } else {
        write_text(&mut rendered_label, &text, syntax, false);
    }
    if syntax.link == LinkStyle::Brackets && out.ends_with('!') {
        out.push(WORD_JOINER); // Or it would be an image.
    }
    out.push_str(&match syntax.link {
        LinkStyle::Html if is_bare => format!("<a href=\"{url}\">{url}</a>"),
        LinkStyle::Html => format!("<a href=\"{url}\">{rendered_label}</a>"),
        LinkStyle::Angles if is_bare && syntax.entities => format!("<{url}>"),
        // Discord shows the syntax of a link whose label looks like an address.
        LinkStyle::Brackets if is_bare && syntax.escape == EscapeStyle::Discord => format!("<{url}>"),
        LinkStyle::Brackets if is_bare && !url.contains(['*', '_', '~', '[', ']']) => url.to_owned(),
        LinkStyle::Brackets => format!("[{rendered_label}]({url})"),
        _ if is_bare => url.to_owned(),
        LinkStyle::Angles => format!("<{url}|{}>", rendered_label.replace('>', "›")),
        LinkStyle::Parenthesized => format!("{rendered_label} ({url})"),
    });
}

/// Wraps the spans that have the first emphasis in its marks, and leaves the others to the next level.
fn write_styled(out: &mut String, spans: &[Span], emphases: &[Emphasis], syntax: &Syntax, starts_line: bool) {
    let Some(((applies, marks), inner_emphases)) = emphases.split_first() else {
        for (index, (text, style)) in spans.iter().enumerate() {
            let after_marker = index == 1 && spans[0].1.marker;
            write_unstyled(out, text, style, syntax, starts_line && (index == 0 || after_marker));
        }
        return;
    };
    let is_marked = |span: &Span| !marks.0.is_empty() && applies(span.1);
    let mut groups = spans.chunk_by(|a, b| is_marked(a) == is_marked(b)).enumerate().peekable();
    while let Some((index, group)) = groups.next() {
        if group.first().is_some_and(is_marked) {
            let mut inner = String::new();
            write_styled(&mut inner, group, inner_emphases, syntax, false);
            let next = groups.peek().and_then(|(_, group)| group.first()?.0.chars().next());
            write_emphasis(out, &inner, *marks, next, syntax);
        } else {
            write_styled(out, group, inner_emphases, syntax, starts_line && index == 0);
        }
    }
}

fn write_emphasis(
    out: &mut String,
    inner: &str,
    (open, close): Delimiters,
    next: Option<char>,
    syntax: &Syntax,
) {
    let content = inner.trim();
    if content.is_empty() {
        return out.push_str(inner);
    }
    let (leading, rest) = inner.split_at(inner.len() - inner.trim_start().len());
    let trailing = &rest[content.len()..];
    out.push_str(leading);
    // Single marks only work at a word's edge; CommonMark's do not work between a letter and punctuation.
    let single_marks = syntax.bold.0 == "*";
    let joins_before = !syntax.is_html() && out.ends_with(char::is_alphanumeric);
    let joins_after = !syntax.is_html() && trailing.is_empty() && next.is_some_and(char::is_alphanumeric);
    let boundary = |needed: bool| needed.then_some(WORD_BOUNDARY);
    out.extend(boundary(joins_before && single_marks));
    out.push_str(open);
    out.extend(boundary(joins_before && !single_marks && !content.starts_with(char::is_alphanumeric)));
    out.push_str(content);
    out.extend(boundary(joins_after && !single_marks && !content.ends_with(char::is_alphanumeric)));
    out.push_str(close);
    out.extend(boundary(joins_after && single_marks));
    out.push_str(trailing);
}

fn write_unstyled(out: &mut String, text: &str, style: &Style, syntax: &Syntax, starts_line: bool) {
    // Where a span cannot hold a backtick, escaped prose still shows every character.
    let cannot_hold = matches!(syntax.code, CodeStyle::Triple { .. }) && text.contains('`');
    if style.marker {
        return out.push_str(text);
    }
    if !style.code || cannot_hold || syntax.code == CodeStyle::None || text.is_empty() {
        return write_text(out, text, syntax, starts_line);
    }
    let mut code = String::with_capacity(text.len());
    write_code(&mut code, text, syntax);
    if syntax.is_html() {
        return out.extend(["<code>", &code, "</code>"]);
    }
    if out.ends_with('`') {
        out.push(WORD_JOINER);
    }
    out.push_str(&if syntax.code == CodeStyle::Fences { wrap_code_span(&code) } else { format!("`{code}`") });
}
