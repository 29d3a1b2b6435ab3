//! QQ over OneBot v11. The peer is a program such as NapCat, signed in as an ordinary account;
//! either side may open the WebSocket.

mod calls;
mod events;
mod segments;
mod send;
mod socket;

use std::cell::{Cell, RefCell};
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use tetherline_protocol::capabilities::{Capabilities, LengthUnit, Rate, TextLimit};
use tetherline_protocol::ids::BotId;
use tetherline_protocol::options::{OptionSpec, Options, ValueType};
use tetherline_protocol::platform::{PlatformKind, PlatformResult};
use url::Url;

use crate::adapter::{Adapter, Registration};
use crate::context::AdapterContext;
use crate::webhook::{self, Endpoint};
use calls::RpcClient;

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "qq",
        title: "QQ (OneBot)",
        option_specs: KEYS,
        groups: true,
        bot_id: derive_bot_id,
    },
    build: Qq::build,
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::optional(
        "ws_url",
        ValueType::Text,
        "The peer's WebSocket server, ws://127.0.0.1:3001 unless set",
    ),
    OptionSpec::optional("token", ValueType::Secret, "The access token that is set in the peer"),
    webhook::HOST,
    OptionSpec::optional(
        "port",
        ValueType::Number,
        "Listens here for the peer's reverse WebSocket, in place of ws_url",
    ),
    webhook::PATH,
];

const LOGGED_OUT: &str = "QQ is logged out in the OneBot peer; sign in there again";

const CAPABILITIES: Capabilities = Capabilities {
    text_limit: TextLimit { max: 3000, unit: LengthUnit::Chars },
    typing: Some(Duration::from_secs(5)),
    reactions: true,
    groups: true,
    // A file travels as base64 in one frame, and so through memory.
    max_file_bytes: 20 << 20,
    max_image_bytes: 10 << 20,
    max_voice_bytes: 10 << 20,
    // An account that sends fast risks a ban.
    chat_rate: Rate::per(4, 2),
    group_rate: Rate::per(4, 2),
    bot_rate: Rate::per(10, 2),
    quotes: true,
    ..Capabilities::PLAIN
};

/// The account number is unknown until the peer responds, so the bot ID is derived from the peer's address.
fn derive_bot_id(options: &Options) -> BotId {
    if let Some(port) = options.get_u64("port") {
        return BotId::from_parts(
            "qq",
            format_args!("{port}{}", options.get_str("callback_path").unwrap_or_default()),
        );
    }
    let format_address =
        |url: Url| Some(format!("{}-{}{}", url.host_str()?, url.port_or_known_default()?, url.path()));
    let peer_address = Url::parse(get_forward_url(options)).ok().and_then(format_address).unwrap_or_default();
    BotId::from_parts("qq", peer_address.trim_end_matches('/'))
}

fn get_forward_url(options: &Options) -> &str {
    options.get_str("api_base").or(options.get_str("ws_url")).unwrap_or("ws://127.0.0.1:3001").trim()
}

enum ConnectionMode {
    Forward(String),
    Reverse(Endpoint),
}

struct Qq {
    context: Rc<AdapterContext>,
    mode: ConnectionMode,
    token: Option<String>,
    rpc: RpcClient,
    /// The number of the account whose peer is connected.
    account: RefCell<Option<String>>,
    logged_out: Cell<bool>,
    /// Cleared when the peer does not support NapCat's typing indicator and reactions.
    supports_indicators: Cell<bool>,
}

impl Qq {
    fn build(context: Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>> {
        let options = &context.options;
        let mode = if options.get_u64("port").is_some() {
            context
                .require_option("token")
                .context("whoever reaches a reverse WebSocket could pose as anyone")?;
            let mut endpoint = Endpoint::from_options(options, 0, "/onebot")?;
            if options.get_str("host").is_none() {
                endpoint.address.set_ip(Ipv4Addr::LOCALHOST.into());
            }
            ConnectionMode::Reverse(endpoint)
        } else {
            let url = Url::parse(get_forward_url(options)).ok().filter(Url::has_host);
            ConnectionMode::Forward(url.context("`ws_url` must look like ws://127.0.0.1:3001")?.into())
        };
        let token = context.require_option("token").ok();
        let (rpc, account) = Default::default();
        Ok(Rc::new(Self {
            context,
            mode,
            token,
            rpc,
            account,
            logged_out: Cell::new(false),
            supports_indicators: Cell::new(true),
        }))
    }
}

#[async_trait(?Send)]
impl Adapter for Qq {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        self.run_connections().await
    }

    async fn check_credentials(&self) -> PlatformResult<String> {
        match &self.mode {
            ConnectionMode::Forward(url) => self.check_peer(url).await,
            ConnectionMode::Reverse(endpoint) => {
                Ok(format!("a peer that connects to ws://{}{}", endpoint.address, endpoint.path()))
            }
        }
    }
}
