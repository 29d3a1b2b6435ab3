//! Matrix, by the client-server API. Encrypted rooms are not read.

mod inbound;
mod invitations;
mod outbound;
mod sync;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, ProgressStyle, TextLimit};
use tetherline_protocol::ids::BotId;
use tetherline_protocol::options::{OptionSpec, Options, ValueType};
use tetherline_protocol::platform::{PlatformError, PlatformKind, PlatformResult};
use tetherline_runtime::net::{Method, Request, Response, percent_encode};
use tokio::sync::OnceCell;

use crate::adapter::{Adapter, Registration, fingerprint_secret};
use crate::context::AdapterContext;

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "matrix",
        title: "Matrix",
        option_specs: KEYS,
        groups: true,
        bot_id: derive_bot_id,
    },
    build: build_adapter,
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::required(
        "homeserver",
        ValueType::Text,
        "The homeserver's address, such as https://matrix.example.org",
    ),
    OptionSpec::required("access_token", ValueType::Secret, "An access token of the bot's account"),
    OptionSpec::optional(
        "user_id",
        ValueType::Text,
        "The bot's id, which keeps its sessions when the token changes",
    ),
    OptionSpec::optional(
        "auto_join",
        ValueType::Flag,
        "Accept invitations from people who are admitted (true)",
    ),
];

const CAPABILITIES: Capabilities = Capabilities {
    dialect: Dialect::MatrixHtml,
    // An event holds 64 KiB. The text is in it twice, and JSON's escapes can double it again.
    text_limit: TextLimit { max: 12_000, unit: LengthUnit::Bytes },
    edit: true,
    delete: true,
    // Synapse allows an account one event in five seconds, edits included.
    progress: ProgressStyle::Edited(Duration::from_secs(8)),
    typing: Some(outbound::TYPING_TIMEOUT),
    groups: true,
    threads: true,
    catch_up: true,
    idempotent: true,
    max_file_bytes: MAX_UPLOAD_BYTES,
    max_image_bytes: MAX_UPLOAD_BYTES,
    max_voice_bytes: MAX_UPLOAD_BYTES,
    quotes: true,
    ..Capabilities::PLAIN
};
const MAX_UPLOAD_BYTES: u64 = 50 << 20;

struct Matrix {
    context: Rc<AdapterContext>,
    base: String,
    token: String,
    bot_user_id: OnceCell<String>,
    /// Whether each room has more than two members. Rooms have no other indicator of being private.
    is_group_by_room: RefCell<HashMap<String, bool>>,
}

#[derive(Deserialize)]
struct WhoAmIResponse {
    user_id: String,
}

#[derive(Deserialize)]
struct RateLimitError {
    retry_after_ms: u32,
}

fn derive_bot_id(options: &Options) -> BotId {
    let token_fingerprint = || fingerprint_secret(options.get_str("access_token").unwrap_or_default());
    BotId::from_parts("matrix", options.get_str("user_id").map_or_else(token_fingerprint, str::to_owned))
}

fn build_adapter(context: Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>> {
    let base = context.resolve_server_url("homeserver")? + "/_matrix";
    let token = context.require_option("access_token")?;
    Ok(Rc::new(Matrix {
        context,
        base,
        token,
        bot_user_id: OnceCell::new(),
        is_group_by_room: RefCell::default(),
    }))
}

#[async_trait(?Send)]
impl Adapter for Matrix {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        self.run_sync_loop().await
    }

    async fn check_credentials(&self) -> PlatformResult<String> {
        self.get_bot_user_id().await.map(str::to_owned)
    }
}

impl Matrix {
    async fn get_bot_user_id(&self) -> PlatformResult<&str> {
        let fetch = async || {
            let WhoAmIResponse { user_id } =
                send_request(self.build_request(Method::GET, "client/v3/account/whoami")).await?;
            match self
                .context
                .options
                .get_str("user_id")
                .filter(|configured| !configured.eq_ignore_ascii_case(&user_id))
            {
                Some(configured) => Err(PlatformError::Permanent(format!(
                    "`access_token` belongs to {user_id}, but `user_id` is {configured}; correct one of them"
                ))),
                None => Ok(user_id),
            }
        };
        self.bot_user_id.get_or_try_init(fetch).await.map(String::as_str)
    }

    fn build_request(&self, method: Method, path: &str) -> Request {
        self.context.http.request(method, format!("{}/{path}", self.base)).bearer(&self.token)
    }

    /// A request below `/rooms/{room}`. Each segment is escaped.
    fn build_room_request(&self, method: Method, room: &str, segments: &[&str]) -> Request {
        let path: String =
            [room].iter().chain(segments).map(|segment| format!("/{}", percent_encode(segment))).collect();
        self.build_request(method, &format!("client/v3/rooms{path}"))
    }
}

async fn send_request<T: DeserializeOwned>(request: Request) -> PlatformResult<T> {
    parse_response(request.send().await?)
}

fn parse_response<T: DeserializeOwned>(response: Response) -> PlatformResult<T> {
    // Older servers report the retry delay only in the body.
    if response.status == 429
        && let Ok(RateLimitError { retry_after_ms }) = response.json()
    {
        return Err(PlatformError::RateLimited(Duration::from_millis(retry_after_ms.into())));
    }
    Ok(response.error_for_status()?.json()?)
}
