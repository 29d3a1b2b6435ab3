//! The markup syntax of each dialect, as data.

use tetherline_protocol::capabilities::Dialect;

#[derive(Clone, Copy)]
pub struct Syntax {
    pub escape: EscapeStyle,
    pub bold: Delimiters,
    pub italic: Delimiters,
    pub strike: Delimiters,
    pub code: CodeStyle,
    pub link: LinkStyle,
    pub line_break: &'static str,
    /// Whether leading spaces are dropped or start a code block, so that indents need no-break spaces.
    pub strips_indent: bool,
    /// Whether `&`, `<` and `>` are written as entities, in code too.
    pub entities: bool,
    /// Whether text alone can notify someone.
    pub has_text_mentions: bool,
    /// Whether mention tags work even inside code.
    pub tags_in_code: bool,
    /// Whether Telegram's limits on raw bytes and entities apply.
    pub counts_entities: bool,
}

pub type Delimiters = (&'static str, &'static str);

/// How a character that would be markup is kept literal.
#[derive(Clone, Copy, PartialEq)]
pub enum EscapeStyle {
    None,
    Backslash,
    /// Backslashes, in a dialect that knows no entities and has spoilers.
    Discord,
    /// `&#42;`
    Numeric,
    /// There is no escape, so an invisible character keeps marks from pairing up.
    Joiner,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CodeStyle {
    None,
    Html,
    /// Fences of any length, as in CommonMark.
    Fences,
    /// Exactly three backticks.
    Triple {
        language: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum LinkStyle {
    /// `label (url)`
    Parenthesized,
    Html,
    /// `[label](url)`
    Brackets,
    /// `<url|label>`
    Angles,
}

impl Syntax {
    const PLAIN: Self = Self {
        escape: EscapeStyle::None,
        bold: ("", ""),
        italic: ("", ""),
        strike: ("", ""),
        code: CodeStyle::None,
        link: LinkStyle::Parenthesized,
        line_break: "\n",
        strips_indent: false,
        entities: false,
        has_text_mentions: false,
        tags_in_code: false,
        counts_entities: false,
    };
    const HTML: Self = Self {
        bold: ("<b>", "</b>"),
        italic: ("<i>", "</i>"),
        strike: ("<s>", "</s>"),
        code: CodeStyle::Html,
        link: LinkStyle::Html,
        entities: true,
        has_text_mentions: true,
        ..Self::PLAIN
    };
    const COMMONMARK: Self = Self {
        escape: EscapeStyle::Backslash,
        bold: ("**", "**"),
        italic: ("*", "*"),
        strike: ("~~", "~~"),
        code: CodeStyle::Fences,
        link: LinkStyle::Brackets,
        strips_indent: true,
        has_text_mentions: true,
        ..Self::PLAIN
    };
    const SINGLE_MARKS: Self = Self {
        escape: EscapeStyle::Joiner,
        bold: ("*", "*"),
        italic: ("_", "_"),
        strike: ("~", "~"),
        code: CodeStyle::Triple { language: false },
        link: LinkStyle::Angles,
        has_text_mentions: true,
        ..Self::PLAIN
    };

    pub fn for_dialect(dialect: Dialect) -> Self {
        match dialect {
            Dialect::Plain => Self::PLAIN,
            Dialect::Source => Self { has_text_mentions: false, ..Self::COMMONMARK },
            Dialect::TelegramHtml => Self { counts_entities: true, ..Self::HTML },
            Dialect::MatrixHtml => Self { line_break: "<br>", strips_indent: true, ..Self::HTML },
            Dialect::Slack => Self { entities: true, ..Self::SINGLE_MARKS },
            Dialect::GoogleChat => Self { tags_in_code: true, ..Self::SINGLE_MARKS },
            Dialect::WhatsApp => Self { link: LinkStyle::Parenthesized, ..Self::SINGLE_MARKS },
            Dialect::Discord => Self {
                escape: EscapeStyle::Discord,
                code: CodeStyle::Triple { language: true },
                ..Self::COMMONMARK
            },
            Dialect::Mattermost => Self::COMMONMARK,
            Dialect::Teams | Dialect::DingTalk => Self { line_break: "  \n", ..Self::COMMONMARK },
            Dialect::Feishu => Self { escape: EscapeStyle::Numeric, tags_in_code: true, ..Self::COMMONMARK },
            // These two show a subset of Markdown, in which italics and backslashes are not known to work.
            Dialect::WeCom => {
                Self { escape: EscapeStyle::Joiner, italic: ("", ""), tags_in_code: true, ..Self::COMMONMARK }
            }
            Dialect::WeChat => Self {
                escape: EscapeStyle::Joiner,
                italic: ("", ""),
                link: LinkStyle::Parenthesized,
                ..Self::COMMONMARK
            },
        }
    }

    /// The form without markup, in which code no longer shields a mention.
    pub fn plain(&self) -> Self {
        Self { has_text_mentions: self.has_text_mentions, ..Self::PLAIN }
    }

    pub fn is_html(&self) -> bool {
        self.code == CodeStyle::Html
    }
}
