//! WeCom, which is two products: an app with an encrypted callback, and an AI bot on a WebSocket.

mod app;
mod bot;
mod crypto;

use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;
use tetherline_protocol::capabilities::{Capabilities, Rate};
use tetherline_protocol::chat::{MediaKind, Upload};
use tetherline_protocol::ids::BotId;
use tetherline_protocol::options::{OptionSpec, Options, ValueType};
use tetherline_protocol::platform::{PlatformError, PlatformKind, PlatformResult};

use crate::adapter::{Adapter, Registration};
use crate::context::AdapterContext;
use crate::webhook;

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "wecom",
        title: "WeCom",
        option_specs: KEYS,
        groups: true,
        bot_id: derive_bot_id,
    },
    build: build_adapter,
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::optional(
        "mode",
        ValueType::Choice(&["websocket", "webhook"]),
        "`websocket` for an AI bot, `webhook` for an app",
    ),
    OptionSpec::optional("bot_id", ValueType::Text, "AI bot: its Bot ID"),
    OptionSpec::optional("bot_secret", ValueType::Secret, "AI bot: its Secret"),
    OptionSpec::optional("bot_name", ValueType::Text, "AI bot: its name in mentions, if that has spaces"),
    OptionSpec::optional("corp_id", ValueType::Text, "App: the company's ID"),
    OptionSpec::optional("corp_secret", ValueType::Secret, "App: its Secret"),
    OptionSpec::optional("agent_id", ValueType::Number, "App: its AgentId"),
    OptionSpec::optional("callback_token", ValueType::Secret, "App: the Token for receiving messages"),
    OptionSpec::optional("callback_aes_key", ValueType::Secret, "App: the EncodingAESKey, 43 characters"),
    OptionSpec::optional(
        "enable_markdown",
        ValueType::Flag,
        "App: send Markdown, which personal WeChat does not show",
    ),
    OptionSpec::optional("api_base_url", ValueType::Text, "App: another name for `api_base`"),
    webhook::HOST,
    webhook::PORT,
    webhook::PATH,
];

/// WeCom silently drops messages beyond 30 a minute or 1000 an hour. This rate is within both limits.
const CHAT_RATE: Option<Rate> = Rate::per(30, 112);

const COMMON_CAPABILITIES: Capabilities = Capabilities {
    max_file_bytes: 20 << 20,
    max_image_bytes: 10 << 20,
    max_voice_bytes: 2 << 20,
    chat_rate: CHAT_RATE,
    group_rate: CHAT_RATE,
    ..Capabilities::PLAIN
};

fn is_ai_bot(options: &Options) -> bool {
    options.get_str("mode").map_or(options.get_str("bot_id").is_some(), |mode| mode == "websocket")
}

fn derive_bot_id(options: &Options) -> BotId {
    let text = |key| options.get_str(key).unwrap_or_default().trim();
    if is_ai_bot(options) {
        return BotId::from_parts("wecom", text("bot_id"));
    }
    BotId::from_parts(
        "wecom",
        format_args!("{}.{}", text("corp_id"), options.get_u64("agent_id").unwrap_or_default()),
    )
}

fn build_adapter(context: Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>> {
    Ok(if is_ai_bot(&context.options) {
        Rc::new(bot::AiBot::new(context)?)
    } else {
        Rc::new(app::App::new(context)?)
    })
}

/// Maps the `errcode` that both products put in a response to a `PlatformError`.
fn check_response(response: Value) -> PlatformResult<Value> {
    let code = response["errcode"].as_i64().unwrap_or(0);
    let reason = || format!("{} (WeCom error {code})", response["errmsg"].as_str().unwrap_or_default());
    Err(match code {
        0 => return Ok(response),
        -1 | 6000 | 846609 => PlatformError::Transient(reason()),
        40001 | 40013 | 40014 | 42001 | 853000 => PlatformError::Unauthorized(reason()),
        45009 | 45033 | 846607 => PlatformError::RateLimited(Duration::from_secs(10)),
        45002 => PlatformError::TooLong,
        // A new token would not help.
        60020 => PlatformError::Transient(format!("add this host to the app's trusted IPs: {}", reason())),
        _ => PlatformError::Permanent(reason()),
    })
}

/// WeCom shows only JPEG and PNG as images, and plays only AMR.
fn get_media_type(file: &Upload) -> &'static str {
    match (file.kind, file.mime.as_str()) {
        (MediaKind::Image, "image/jpeg" | "image/png") => "image",
        (MediaKind::Voice, "audio/amr") => "voice",
        _ => "file",
    }
}
