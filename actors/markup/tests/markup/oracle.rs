//! Reads rendered parts back the way their platform would.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use tetherline_markup::{RenderedPart, render};
use tetherline_protocol::capabilities::{Dialect, Dialect::*, LengthUnit, TextLimit};

pub const DIALECTS: [Dialect; 14] = [
    Plain,
    Source,
    TelegramHtml,
    MatrixHtml,
    Slack,
    Discord,
    Mattermost,
    Teams,
    GoogleChat,
    WhatsApp,
    Feishu,
    DingTalk,
    WeCom,
    WeChat,
];
pub const TELEGRAM: TextLimit = TextLimit { max: 4096, unit: LengthUnit::RenderedUtf16 };

pub fn parse_events(markdown: &str) -> Parser<'_> {
    Parser::new_ext(
        markdown,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS,
    )
}

/// The text that a reader sees. Dialects that have no parser here keep their marks.
pub fn extract_visible_text(markup: &str, dialect: Dialect) -> String {
    let text = match dialect {
        TelegramHtml | MatrixHtml => decode_entities(&strip_tags(markup)),
        Slack => decode_entities(markup),
        Source | Mattermost | Teams | Feishu | DingTalk | Discord => parse_events(markup)
            .map(|event| match event {
                Event::Text(text) | Event::Code(text) => text.into_string(),
                Event::Html(html) | Event::InlineHtml(html) => {
                    assert_eq!(dialect, Source, "raw HTML in {markup:?}");
                    html.into_string()
                }
                Event::SoftBreak | Event::HardBreak => "\n".into(),
                _ => String::new(),
            })
            .collect(),
        _ => markup.to_owned(),
    };
    text.replace(['\u{2060}', '\u{200b}'], "").replace('\u{a0}', " ")
}

fn decode_entities(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

fn strip_tags(html: &str) -> String {
    let html = html.replace("<br>", "\n");
    let mut pieces = html.split('<');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let mut open = Vec::new();
    for piece in pieces {
        let (tag, after) = piece.split_once('>').expect("a bare <");
        match tag.strip_prefix('/') {
            Some(name) => assert_eq!(open.pop(), Some(name), "crossed tags in {html:?}"),
            None => open.push(tag.split(' ').next().unwrap_or_default()),
        }
        assert!(open.iter().all(|name| ["b", "i", "s", "a", "code", "pre", "blockquote"].contains(name)));
        assert!(!tag.starts_with("a ") || tag.to_lowercase().starts_with("a href=\"http"), "{tag}");
        text.push_str(after);
    }
    assert!(open.is_empty(), "unclosed tags in {html:?}");
    text
}

pub fn measure_length(text: &str, unit: LengthUnit) -> usize {
    match unit {
        LengthUnit::Bytes => text.len(),
        LengthUnit::Chars => text.chars().count(),
        LengthUnit::Utf16 | LengthUnit::RenderedUtf16 => text.encode_utf16().count(),
    }
}

/// What lies outside code, which is where a server that reads Markdown looks for mentions.
pub fn extract_prose(markup: &str) -> String {
    let mut in_code = false;
    let fragments = parse_events(markup).map(|event| match event {
        Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => {
            in_code = !in_code;
            " ".into()
        }
        Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) if !in_code => text.into_string(),
        _ => " ".into(),
    });
    fragments.collect()
}

/// Renders, and checks that the parts are valid and within the limit.
pub fn assert_valid_parts(markdown: &str, dialect: Dialect, limit: TextLimit) -> Vec<RenderedPart> {
    let parts = render(markdown, dialect, limit);
    assert_eq!(parts.is_empty(), markdown.trim().is_empty());
    for part in &parts {
        let is_parsed =
            limit.unit == LengthUnit::RenderedUtf16 && matches!(dialect, TelegramHtml | MatrixHtml);
        let counted = if is_parsed {
            &extract_visible_text(&part.markup.replace("<br>", ""), dialect)
        } else {
            &part.markup
        };
        assert!(measure_length(counted, limit.unit) <= limit.max, "{dialect:?} {part:?}");
        assert!(measure_length(&part.plain, limit.unit) <= limit.max, "{dialect:?} {part:?}");
        assert!(!part.markup.trim().is_empty() && !part.plain.trim().is_empty(), "{dialect:?} {part:?}");
        if dialect == TelegramHtml {
            assert!(part.markup.len() <= 32_768 && part.markup.matches("</").count() <= 100);
        }
        if matches!(dialect, Slack | Discord | GoogleChat | WhatsApp) {
            assert_eq!(part.markup.matches("```").count() % 2, 0, "{dialect:?} {part:?}");
        }
    }
    parts
}

/// Like [`assert_valid_parts`], and asserts that no text is lost.
pub fn assert_lossless_parts(markdown: &str, dialect: Dialect, limit: TextLimit) -> Vec<RenderedPart> {
    let parts = assert_valid_parts(markdown, dialect, limit);
    let markup: String = parts.iter().map(|part| extract_visible_text(&part.markup, dialect)).collect();
    let plain: String = parts.iter().map(|part| part.plain.as_str()).collect();
    // A table's records reorder its headings, so there only the presence of each character is checked.
    let ordered = !parse_events(markdown).any(|event| matches!(event, Event::Start(Tag::Table(_))));
    // Beside Chinese we take more asterisks for marks than CommonMark does.
    let source = extract_visible_text(markdown, Source).replace(|c| c == '*' && !markdown.is_ascii(), "");
    for form in [&markup, &plain] {
        let mut rest = form.chars();
        let mut kept = |c| if ordered { rest.any(|candidate| candidate == c) } else { form.contains(c) };
        let lost = source.chars().find(|c| !c.is_whitespace() && !kept(*c));
        assert_eq!(lost, None, "{dialect:?} shows {markdown:?} as {parts:?}");
    }
    parts
}
