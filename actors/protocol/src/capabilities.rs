//! What a platform can do, as data. The hub falls back from these, never from a platform's name.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq)]
pub struct Capabilities {
    pub dialect: Dialect,
    pub text_limit: TextLimit,
    /// Maximum buttons on one message. A choice with more options is answered by number.
    pub max_buttons: usize,
    /// Maximum UTF-16 units of text on a message with buttons. Longer text is sent first, as a separate
    /// message.
    pub max_text_with_buttons: usize,
    /// Whether sent messages can be changed. Without it progress is rare and merged.
    pub edit: bool,
    pub delete: bool,
    pub progress: ProgressStyle,
    /// How long a typing indicator lasts before it must be sent again.
    pub typing: Option<Duration>,
    /// Whether a reaction marks the message that is being worked on.
    pub reactions: bool,
    pub groups: bool,
    pub threads: bool,
    /// Whether a user can reply to one message of the bot, and the event says which.
    pub quotes: bool,
    /// Whether forwarded text is marked as such. Without it, a shell command is confirmed first.
    pub marks_forwards: bool,
    /// Whether messages sent while the daemon was away are fetched.
    pub catch_up: bool,
    /// Whether a message with a repeated [`crate::chat::OutgoingMessage::key`] is shown only once.
    pub idempotent: bool,
    /// Maximum upload size for each media kind; 0 if unsupported. An image or voice note over its limit is
    /// sent as a file.
    pub max_file_bytes: u64,
    pub max_image_bytes: u64,
    pub max_voice_bytes: u64,
    /// Sends and edits allowed in one private chat, in one group, and over the whole bot.
    pub chat_rate: Option<Rate>,
    pub group_rate: Option<Rate>,
    pub bot_rate: Option<Rate>,
    /// What starts a command in help texts, where the platform swallows a leading slash.
    pub command_prefix: &'static str,
}

impl Capabilities {
    /// Plain text and nothing else: the base that adapters extend.
    pub const PLAIN: Self = Self {
        dialect: Dialect::Plain,
        text_limit: TextLimit { max: 2000, unit: LengthUnit::Chars },
        max_buttons: 0,
        max_text_with_buttons: usize::MAX,
        edit: false,
        delete: false,
        progress: ProgressStyle::Sparse,
        typing: None,
        reactions: false,
        groups: false,
        threads: false,
        quotes: false,
        marks_forwards: false,
        catch_up: false,
        idempotent: false,
        max_file_bytes: 0,
        max_image_bytes: 0,
        max_voice_bytes: 0,
        chat_rate: None,
        group_rate: None,
        bot_rate: None,
        command_prefix: "/",
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Plain,
    /// The Markdown as it was written, for surfaces that render it themselves.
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextLimit {
    pub max: usize,
    pub unit: LengthUnit,
}

/// What a [`TextLimit`] counts in a rendered part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LengthUnit {
    Bytes,
    Chars,
    Utf16,
    /// UTF-16 units of the text that is shown once the markup is parsed.
    RenderedUtf16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgressStyle {
    /// One message, edited at most this often.
    Edited(Duration),
    /// A new message now and then during a long turn.
    Sparse,
    /// No progress messages, because each message consumes a scarce quota or the client displays progress
    /// itself.
    Off,
}

/// At most `count` in any `window`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub count: u32,
    pub window: Duration,
}

impl Rate {
    pub const fn per(count: u32, seconds: u64) -> Option<Self> {
        Some(Self { count, window: Duration::from_secs(seconds) })
    }
}
