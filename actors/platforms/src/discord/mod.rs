//! Discord: events by the Gateway, everything else by REST.

mod buckets;
mod events;
mod gateway;
mod inbound;
mod outbound;
mod rest;
mod wire;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use tetherline_protocol::Millis;
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, ProgressStyle, Rate, TextLimit};
use tetherline_protocol::ids::BotId;
use tetherline_protocol::options::{OptionSpec, Options, ValueType};
use tetherline_protocol::platform::{PlatformError, PlatformKind, PlatformResult};

use crate::adapter::{Adapter, Registration};
use crate::context::AdapterContext;

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "discord",
        title: "Discord",
        option_specs: KEYS,
        groups: true,
        bot_id: derive_bot_id,
    },
    build: build_adapter,
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::required(
        "token",
        ValueType::Secret,
        "The bot's token, from the Bot page of the developer portal",
    ),
    OptionSpec::optional("guild_id", ValueType::Text, "Registers the slash commands in this server only"),
    OptionSpec::optional(
        "thread_isolation",
        ValueType::Flag,
        "Answers each mention in a new thread with its own session",
    ),
    OptionSpec::optional("group_reply_all_guilds", ValueType::List, "Servers in which no mention is needed"),
    OptionSpec::optional(
        "respond_to_at_everyone_and_here",
        ValueType::Flag,
        "Takes @everyone and @here as mentions",
    ),
];

const MAX_FILE_BYTES: u64 = 20 << 20;
/// View channels, send messages, attach files, read history, create public threads, send in threads.
const PERMISSIONS: u64 = 1 << 10 | 1 << 11 | 1 << 15 | 1 << 16 | 1 << 35 | 1 << 38;
/// The application flags that say that the Message Content intent is on.
const MESSAGE_CONTENT_FLAGS: u64 = 1 << 18 | 1 << 19;

static CAPABILITIES: Capabilities = Capabilities {
    dialect: Dialect::Discord,
    text_limit: TextLimit { max: 2000, unit: LengthUnit::Utf16 },
    max_buttons: 25,
    edit: true,
    delete: true,
    progress: ProgressStyle::Edited(Duration::from_secs(2)),
    typing: Some(Duration::from_secs(10)),
    groups: true,
    threads: true,
    catch_up: true,
    idempotent: true,
    max_file_bytes: MAX_FILE_BYTES,
    max_image_bytes: MAX_FILE_BYTES,
    max_voice_bytes: MAX_FILE_BYTES,
    // Channel limits vary, so `buckets` tracks the ones that Discord reports.
    bot_rate: Rate::per(45, 1),
    quotes: true,
    marks_forwards: true,
    ..Capabilities::PLAIN
};

struct Discord {
    context: Rc<AdapterContext>,
    rest: rest::RestClient,
    channels: RefCell<HashMap<u64, wire::Channel>>,
    identified_at: Cell<Millis>,
    commands_registered: Cell<bool>,
}

/// A token starts with the bot's id in base64, so the identity outlives a reset of the token.
fn derive_bot_id(options: &Options) -> BotId {
    let token = normalize_token(options.get_str("token").unwrap_or_default());
    let decoded = token.split_once('.').and_then(|(id, _)| BASE64_STANDARD_NO_PAD.decode(id).ok());
    match decoded.and_then(|id| String::from_utf8(id).ok()?.parse::<u64>().ok()) {
        Some(id) => BotId::from_parts("discord", id),
        None => BotId::from_parts("discord", format_args!("{:.8}", hex::encode(Sha256::digest(token)))),
    }
}

fn normalize_token(token: &str) -> &str {
    token.trim().trim_start_matches("Bot ")
}

fn build_adapter(context: Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>> {
    let token = normalize_token(&context.require_option("token")?).to_owned();
    let rest = rest::RestClient::new(
        context.http.clone(),
        context.resolve_api_base("https://discord.com/api/v10"),
        token,
    );
    let (channels, identified_at, commands_registered) = Default::default();
    Ok(Rc::new(Discord { context, rest, channels, identified_at, commands_registered }))
}

#[async_trait(?Send)]
impl Adapter for Discord {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        gateway::run_connection(&self).await
    }

    async fn check_credentials(&self) -> PlatformResult<String> {
        let wire::Application { id, name, flags } = self.rest.get("/oauth2/applications/@me").await?;
        if flags & MESSAGE_CONTENT_FLAGS == 0 {
            return Err(PlatformError::Permanent(gateway::MISSING_INTENT.into()));
        }
        let invite = format!("client_id={id}&scope=bot+applications.commands&permissions={PERMISSIONS}");
        Ok(format!("{name} (invite: https://discord.com/oauth2/authorize?{invite})"))
    }
}
