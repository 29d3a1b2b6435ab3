//! Feishu and Lark: events by long connection or HTTP callback, answers as cards.

mod api;
mod callback;
mod card;
mod clicks;
mod content;
mod download;
mod events;
mod frame;
mod send;
mod socket;
mod stream;
#[cfg(test)]
mod vectors;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, ProgressStyle, Rate, TextLimit};
use tetherline_protocol::ids::BotId;
use tetherline_protocol::options::{OptionSpec, Options, ValueType};
use tetherline_protocol::platform::{PlatformKind, PlatformResult};
use tetherline_runtime::net;

use crate::adapter::{Adapter, Registration};
use crate::context::AdapterContext;
use crate::webhook;
use api::{Api, Identity};
use callback::Callback;

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "feishu",
        title: "Feishu",
        option_specs: KEYS,
        groups: true,
        bot_id: |options| BotId::from_parts("feishu", get_app_id(options)),
    },
    build: |link| Feishu::build(link, "https://open.feishu.cn"),
};

pub const LARK: Registration = Registration {
    kind: PlatformKind {
        name: "lark",
        title: "Lark",
        bot_id: |options| BotId::from_parts("lark", get_app_id(options)),
        ..PLATFORM.kind
    },
    build: |link| Feishu::build(link, "https://open.larksuite.com"),
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::required("app_id", ValueType::Text, "The App ID, from Credentials & Basic Info"),
    OptionSpec::required("app_secret", ValueType::Secret, "The App Secret, from the same page"),
    OptionSpec::optional(
        "domain",
        ValueType::Text,
        "The address of the open platform, for a private deployment",
    ),
    OptionSpec::optional(
        "encrypt_key",
        ValueType::Secret,
        "Takes events by HTTP callback, encrypted and signed",
    ),
    OptionSpec::optional(
        "verification_token",
        ValueType::Secret,
        "Takes events by HTTP callback, with this token",
    ),
    webhook::HOST,
    webhook::PORT,
    webhook::PATH,
    OptionSpec::optional(
        "thread_isolation",
        ValueType::Flag,
        "Each mention in a group starts a topic of its own",
    ),
    OptionSpec::optional("reply_to_trigger", ValueType::Flag, "Whether an answer quotes its prompt"),
    OptionSpec::optional(
        "enable_feishu_card",
        ValueType::Flag,
        "Whether cards, and so buttons and progress, are used",
    ),
    OptionSpec::optional(
        "reaction_emoji",
        ValueType::Text,
        "The reaction on a message while it is worked on, or none",
    ),
    OptionSpec::optional("done_emoji", ValueType::Text, "The reaction on a message once its turn has ended"),
    OptionSpec::optional(
        "respond_to_at_everyone_and_here",
        ValueType::Flag,
        "Whether @all counts as a mention",
    ),
];

/// The link that opens the bot's chat in the app. `None` for another type of platform.
pub fn build_chat_link(kind: &str, options: &Options) -> Option<String> {
    let app_id =
        options.get_str("app_id").filter(|_| kind == PLATFORM.kind.name || kind == LARK.kind.name)?;
    let is_lark = options.get_str("domain").map_or(kind == LARK.kind.name, |domain| domain.contains("lark"));
    let host = if is_lark { "applink.larksuite.com" } else { "applink.feishu.cn" };
    Some(format!("https://{host}/client/bot/open?appId={}", net::percent_encode(app_id.trim())))
}

fn get_app_id(options: &Options) -> &str {
    options.get_str("app_id").unwrap_or_default().trim()
}

struct Feishu {
    context: Rc<AdapterContext>,
    api: Api,
    capabilities: Capabilities,
    /// `None` on the long connection.
    callback: Option<Callback>,
    identity: OnceCell<Identity>,
    pending_clicks: clicks::PendingClicks,
    cards_enabled: bool,
    /// Cleared when the app turns out to lack the permission for streamed cards.
    can_stream: Cell<bool>,
}

impl Feishu {
    fn build(context: Rc<AdapterContext>, default_url: &str) -> anyhow::Result<Rc<dyn Adapter>> {
        let options = &context.options;
        let cards_enabled = options.get_bool("enable_feishu_card").unwrap_or(true);
        let capabilities = Capabilities {
            dialect: Dialect::Feishu,
            // A request may have 30 KB, in which the text is escaped twice.
            text_limit: TextLimit { max: 12_000, unit: LengthUnit::Bytes },
            max_buttons: if cards_enabled { 20 } else { 0 },
            edit: cards_enabled,
            // A recall leaves a notice in the chat, so progress is cut to a line instead.
            delete: false,
            progress: if cards_enabled {
                ProgressStyle::Edited(Duration::from_secs(1))
            } else {
                ProgressStyle::Sparse
            },
            reactions: true,
            groups: true,
            threads: true,
            idempotent: true,
            max_file_bytes: 30_000_000,
            max_image_bytes: 10_000_000,
            max_voice_bytes: 30_000_000,
            chat_rate: Rate::per(5, 1),
            group_rate: Rate::per(5, 1),
            bot_rate: Rate::per(50, 1),
            quotes: true,
            ..Capabilities::PLAIN
        };
        let api = Api::new(&context, default_url)?;
        let callback = Callback::from_options(options)?;
        let identity = OnceCell::new();
        let can_stream = Cell::new(true);
        Ok(Rc::new(Self {
            context,
            api,
            capabilities,
            callback,
            identity,
            pending_clicks: Default::default(),
            cards_enabled,
            can_stream,
        }))
    }

    async fn get_or_fetch_identity(&self) -> PlatformResult<&Identity> {
        if let Some(identity) = self.identity.get() {
            return Ok(identity);
        }
        let identity = self.api.fetch_identity().await?;
        Ok(self.identity.get_or_init(|| identity))
    }

    fn is_option_enabled(&self, key: &str) -> bool {
        self.context.options.get_bool(key) == Some(true)
    }
}

#[async_trait(?Send)]
impl Adapter for Feishu {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        match &self.callback {
            Some(callback) => self.serve_callbacks(callback).await,
            None => self.run_connection().await,
        }
    }

    async fn check_credentials(&self) -> PlatformResult<String> {
        Ok(self.get_or_fetch_identity().await?.app_name.to_string())
    }

    fn invalidate_token(&self) -> bool {
        self.api.token.invalidate()
    }
}
