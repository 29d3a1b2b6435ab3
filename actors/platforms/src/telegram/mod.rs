//! Telegram's Bot API, by long polling.

mod api;
mod inbound;
mod outbound;
mod poll;
mod rich;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, ProgressStyle, Rate, TextLimit};
use tetherline_protocol::ids::BotId;
use tetherline_protocol::options::{OptionSpec, Options, ValueType};
use tetherline_protocol::platform::{PlatformKind, PlatformResult};

use self::api::Api;
use self::poll::Conflict;
use crate::adapter::{Adapter, Registration};
use crate::context::AdapterContext;

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "telegram",
        title: "Telegram",
        option_specs: KEYS,
        groups: true,
        bot_id: derive_bot_id,
    },
    build: build_adapter,
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::required("token", ValueType::Secret, "The bot's token, from @BotFather"),
    OptionSpec::optional(
        "enable_reactions",
        ValueType::Flag,
        "Mark the message that is being worked on with 👀",
    ),
    OptionSpec::optional(
        "progress_style",
        ValueType::Choice(&["compact", "card", "legacy"]),
        "Progress as one edited message (compact, card) or as a new message now and then (legacy)",
    ),
];

const CAPABILITIES: Capabilities = Capabilities {
    dialect: Dialect::TelegramHtml,
    text_limit: TextLimit { max: 4096, unit: LengthUnit::RenderedUtf16 },
    max_buttons: 30,
    edit: true,
    delete: true,
    progress: ProgressStyle::Edited(Duration::from_millis(1500)),
    typing: Some(Duration::from_secs(5)),
    groups: true,
    threads: true,
    catch_up: true,
    max_file_bytes: 50_000_000,
    max_image_bytes: 10_000_000,
    max_voice_bytes: 50_000_000,
    // Telegram asks for one message a second in a chat, and lets short bursts through.
    chat_rate: Rate::per(20, 20),
    group_rate: Rate::per(20, 60),
    bot_rate: Rate::per(30, 1),
    quotes: true,
    marks_forwards: true,
    ..Capabilities::PLAIN
};

struct Telegram {
    context: Rc<AdapterContext>,
    api: Api,
    capabilities: Capabilities,
    conflict: Cell<Option<Conflict>>,
    menu_sent: Cell<bool>,
}

/// A token is the bot's number, a colon and a secret.
fn parse_bot_number(token: &str) -> Option<u64> {
    token.trim().split_once(':')?.0.parse().ok()
}

fn derive_bot_id(options: &Options) -> BotId {
    BotId::from_parts("telegram", options.get_str("token").and_then(parse_bot_number).unwrap_or(0))
}

fn build_adapter(context: Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>> {
    let token = context.require_option("token")?;
    anyhow::ensure!(
        parse_bot_number(&token).is_some()
            && token.chars().all(|c| c.is_ascii_alphanumeric() || ":_-".contains(c)),
        "`token` is not a bot token; copy the whole of it from @BotFather, as in 123456:ABC-def"
    );
    let mut capabilities = CAPABILITIES;
    capabilities.reactions = context.options.get_bool("enable_reactions").unwrap_or(false);
    if context.options.get_str("progress_style") == Some("legacy") {
        capabilities.progress = ProgressStyle::Sparse;
    }
    let api = Api::new(&context, &token);
    Ok(Rc::new(Telegram {
        context,
        api,
        capabilities,
        conflict: Cell::new(None),
        menu_sent: Cell::new(false),
    }))
}

#[async_trait(?Send)]
impl Adapter for Telegram {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        self.run_poll_loop().await
    }

    async fn check_credentials(&self) -> PlatformResult<String> {
        Ok(format!("@{}", self.api.get_me().await?.username))
    }
}
