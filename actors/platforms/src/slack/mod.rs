//! Slack: events by Socket Mode, everything else by the Web API.

mod api;
mod inbound;
mod listen;
mod outbound;
mod table;
mod wire;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::ensure;
use async_trait::async_trait;
use sha2::{Digest, Sha256};
use tetherline_protocol::Millis;
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, ProgressStyle, Rate, TextLimit};
use tetherline_protocol::ids::BotId;
use tetherline_protocol::options::{OptionSpec, Options, ValueType};
use tetherline_protocol::platform::{PlatformKind, PlatformResult};

use crate::adapter::{Adapter, Registration};
use crate::context::AdapterContext;
use crate::ttl_cache::TtlCache;

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "slack",
        title: "Slack",
        option_specs: KEYS,
        groups: true,
        bot_id: derive_bot_id,
    },
    build: build_adapter,
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::required("bot_token", ValueType::Secret, "The Bot User OAuth Token, which starts with xoxb-"),
    OptionSpec::required("app_token", ValueType::Secret, "An app-level token with connections:write (xapp-)"),
    OptionSpec::optional(
        "session_scope",
        ValueType::Choice(&["thread", "user", "channel"]),
        "What has a session of its own in a channel; thread unless set",
    ),
];

const MAX_FILE_BYTES: u64 = 1 << 30;

static CAPABILITIES: Capabilities = Capabilities {
    dialect: Dialect::Slack,
    // A section holds 3,000 characters, and an edit 4,000 bytes.
    text_limit: TextLimit { max: outbound::MAX_SECTION_CHARS, unit: LengthUnit::Bytes },
    max_buttons: 25,
    edit: true,
    delete: true,
    // Edits are limited to about 50 a minute in a whole workspace.
    progress: ProgressStyle::Edited(Duration::from_secs(3)),
    reactions: true,
    groups: true,
    threads: true,
    catch_up: true,
    max_file_bytes: MAX_FILE_BYTES,
    max_image_bytes: MAX_FILE_BYTES,
    max_voice_bytes: MAX_FILE_BYTES,
    chat_rate: Rate::per(10, 10),
    group_rate: Rate::per(10, 10),
    command_prefix: ".",
    marks_forwards: true,
    ..Capabilities::PLAIN
};

struct Slack {
    context: Rc<AdapterContext>,
    api: api::Api,
    /// Whether each thread of a channel is a session.
    session_per_thread: bool,
    /// User names by id.
    user_names: RefCell<HashMap<String, String>>,
    /// The keys of sends that failed but may have been posted, and when each was tried.
    unconfirmed_sends: TtlCache<Millis>,
}

/// An app-level token is `xapp-1-APP-…`, so the identity outlives a change of tokens.
fn derive_bot_id(options: &Options) -> BotId {
    let token = options.get_str("app_token").unwrap_or_default();
    match token.split('-').collect::<Vec<_>>()[..] {
        [_, _, app, _, ..] if app.starts_with('A') => BotId::from_parts("slack", app),
        _ => BotId::from_parts("slack", format_args!("{:.8}", hex::encode(Sha256::digest(token)))),
    }
}

fn build_adapter(context: Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>> {
    let bot_token = context.require_option("bot_token")?;
    let app_token = context.require_option("app_token")?;
    ensure!(
        !bot_token.starts_with("xapp-"),
        "`bot_token` holds the app-level token: swap it with `app_token`"
    );
    ensure!(!app_token.starts_with("xox"), "`app_token` must be an app-level token, which starts with xapp-");
    let base = context.resolve_api_base("https://slack.com/api");
    let api = api::Api { http: context.http.clone(), base, bot_token, app_token };
    let session_per_thread = context.options.get_str("session_scope").is_none_or(|scope| scope == "thread");
    Ok(Rc::new(Slack {
        context,
        api,
        session_per_thread,
        user_names: RefCell::default(),
        unconfirmed_sends: TtlCache::new(Duration::from_secs(86_400)),
    }))
}

#[async_trait(?Send)]
impl Adapter for Slack {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        listen::run_connection(&self).await
    }

    async fn check_credentials(&self) -> PlatformResult<String> {
        let identity = self.api.fetch_identity().await?;
        // The address is not opened, so no event is taken from a running daemon.
        self.api.fetch_socket_url().await?;
        Ok(format!("{} in {}", identity.user, identity.team))
    }
}
