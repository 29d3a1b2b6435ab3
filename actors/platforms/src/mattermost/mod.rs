//! Mattermost: events over a WebSocket, and everything else by REST.

mod inbound;
mod outbound;
mod socket;

use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, ProgressStyle, Rate, TextLimit};
use tetherline_protocol::ids::BotId;
use tetherline_protocol::options::{OptionSpec, Options, ValueType};
use tetherline_protocol::platform::{PlatformError, PlatformKind, PlatformResult};
use tetherline_runtime::net::{Method, Request};

use crate::adapter::{Adapter, Registration, fingerprint_secret};
use crate::context::AdapterContext;

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "mattermost",
        title: "Mattermost",
        option_specs: KEYS,
        groups: true,
        bot_id: derive_bot_id,
    },
    build: build_adapter,
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::required("url", ValueType::Text, "The server's address, such as https://chat.example.com"),
    OptionSpec::required("token", ValueType::Secret, "The access token of a bot account"),
    OptionSpec::optional(
        "bot_name",
        ValueType::Text,
        "A name for this bot, which keeps its sessions when the token changes",
    ),
    OptionSpec::optional(
        "thread_isolation",
        ValueType::Flag,
        "Give each thread of a channel a session of its own (true)",
    ),
];

/// Buttons need the server to call a public address without a signature, so answers are typed.
const CAPABILITIES: Capabilities = Capabilities {
    dialect: Dialect::Mattermost,
    text_limit: TextLimit { max: 16_000, unit: LengthUnit::Chars },
    edit: true,
    delete: true,
    progress: ProgressStyle::Edited(Duration::from_millis(1500)),
    typing: Some(Duration::from_secs(5)),
    groups: true,
    threads: true,
    catch_up: true,
    max_file_bytes: 100 << 20,
    max_image_bytes: 100 << 20,
    bot_rate: Rate::per(100, 10),
    quotes: true,
    ..Capabilities::PLAIN
};

struct Mattermost {
    context: Rc<AdapterContext>,
    base: String,
    token: String,
}

#[derive(Deserialize)]
struct BotUser {
    id: String,
    username: String,
}

fn derive_bot_id(options: &Options) -> BotId {
    let token_fingerprint = || fingerprint_secret(options.get_str("token").unwrap_or_default());
    BotId::from_parts("mattermost", options.get_str("bot_name").map_or_else(token_fingerprint, str::to_owned))
}

fn build_adapter(context: Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>> {
    let base = context.resolve_server_url("url")? + "/api/v4";
    let token = context.require_option("token")?;
    Ok(Rc::new(Mattermost { context, base, token }))
}

#[async_trait(?Send)]
impl Adapter for Mattermost {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        socket::run_connection(&self).await
    }

    async fn check_credentials(&self) -> PlatformResult<String> {
        Ok(format!("@{}", self.get_json::<BotUser>("users/me").await?.username))
    }
}

impl Mattermost {
    fn build_request(&self, method: Method, path: &str) -> Request {
        self.context.http.request(method, format!("{}/{path}", self.base)).bearer(&self.token)
    }

    async fn get_json<T: DeserializeOwned>(&self, path: &str) -> PlatformResult<T> {
        send_request(self.build_request(Method::GET, path)).await
    }
}

async fn send_request<T: DeserializeOwned>(request: Request) -> PlatformResult<T> {
    let response = request.send().await?;
    let is_length_error = || ["message_length", "is_valid.msg"].iter().any(|id| response.text().contains(id));
    if response.status == 400 && is_length_error() {
        return Err(PlatformError::TooLong);
    }
    // The server returns 501 for a disabled feature, such as files. Retrying does not help.
    if response.status == 501 {
        return Err(PlatformError::Permanent(response.to_error().to_string()));
    }
    Ok(response.error_for_status()?.json()?)
}
