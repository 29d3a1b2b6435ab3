//! LINE's Messaging API: signed webhooks in, replies and pushes out.

mod event;
mod send;

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tetherline_protocol::capabilities::{Capabilities, LengthUnit, ProgressStyle, TextLimit};
use tetherline_protocol::chat::{Address, Attachment, OutgoingMessage, Receipt, Upload};
use tetherline_protocol::ids::{BotId, MessageId};
use tetherline_protocol::options::{OptionSpec, Options, ValueType};
use tetherline_protocol::platform::{
    ActivityIndicator, Platform, PlatformError, PlatformKind, PlatformResult,
};
use tetherline_runtime::net::{self, percent_encode};

use crate::adapter::{Adapter, Registration};
use crate::context::AdapterContext;
use crate::ttl_cache::TtlCache;
use crate::webhook::{self, Endpoint, FileLinks, HandlerResult, Method, Request, Response, signature};

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "line",
        title: "LINE",
        option_specs: KEYS,
        groups: true,
        bot_id: derive_bot_id,
    },
    build: Line::build,
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::required("channel_secret", ValueType::Secret, "The channel secret, under Basic settings"),
    OptionSpec::required(
        "channel_token",
        ValueType::Secret,
        "The long-lived channel access token, under Messaging API",
    ),
    webhook::HOST,
    webhook::PORT,
    webhook::PATH,
    webhook::PUBLIC_URL,
    OptionSpec::optional("data_base", ValueType::Text, "Where files are downloaded, if not from `api_base`"),
];

const REPLY_TOKEN_TTL: Duration = Duration::from_secs(55);
const RETRY_KEY_TTL: Duration = Duration::from_secs(24 * 3600);
const SENT_ID_TTL: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_LINKED_FILE_BYTES: u64 = 200_000_000;

/// The options contain no channel ID, so a digest of the channel secret is used instead.
fn derive_bot_id(options: &Options) -> BotId {
    let digest = hex::encode(Sha256::digest(options.get_str("channel_secret").unwrap_or_default().trim()));
    BotId::from_parts("line", format_args!("{digest:.8}"))
}

struct Line {
    context: Rc<AdapterContext>,
    capabilities: Capabilities,
    endpoint: Endpoint,
    secret: String,
    token: String,
    api_base: String,
    file_links: FileLinks,
    /// Keyed by chat ID. A reply is free, while a push counts against the monthly quota.
    reply_tokens: TtlCache<String>,
    /// The retry keys of pushes that may have been delivered. Only another push can repeat them safely.
    unconfirmed_pushes: TtlCache<()>,
    /// The ids of our messages in groups, since a quote does not say whose message it is.
    sent_ids: TtlCache<()>,
}

impl Line {
    fn build(context: Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>> {
        let secret = context.require_option("channel_secret")?;
        let token = context.require_option("channel_token")?;
        let endpoint = Endpoint::from_options(&context.options, 8080, "/callback")?;
        let file_links = FileLinks::from_context(&context, &endpoint, &secret)?;
        let max_file_bytes = if file_links.has_public_url() { MAX_LINKED_FILE_BYTES } else { 0 };
        let capabilities = Capabilities {
            // Several bubbles go in one request, which costs the same as one.
            text_limit: TextLimit { max: 2 * send::BUBBLE_TEXT_LIMIT.max, unit: LengthUnit::Utf16 },
            max_buttons: 4,
            progress: ProgressStyle::Off,
            typing: Some(Duration::from_secs(55)),
            groups: true,
            max_file_bytes,
            // An image is its own preview, and a preview may have 1 MB.
            max_image_bytes: max_file_bytes.min(1_000_000),
            max_voice_bytes: max_file_bytes,
            quotes: true,
            ..Capabilities::PLAIN
        };
        let reply_tokens = TtlCache::new(REPLY_TOKEN_TTL);
        let unconfirmed_pushes = TtlCache::new(RETRY_KEY_TTL);
        let sent_ids = TtlCache::new(SENT_ID_TTL);
        let api_base = context.resolve_api_base("https://api.line.me");
        Ok(Rc::new(Self {
            context,
            capabilities,
            endpoint,
            secret,
            token,
            api_base,
            file_links,
            reply_tokens,
            unconfirmed_pushes,
            sent_ids,
        }))
    }

    async fn handle_webhook(&self, request: Request) -> HandlerResult {
        if request.method() != Method::POST {
            return self.file_links.serve_file(&request).await;
        }
        let expected = BASE64_STANDARD.encode(signature::hmac_sha256(&self.secret, &request.body));
        signature::verify(request.header("x-line-signature"), expected)?;
        let mut events = request.json::<event::Callback>()?.events;
        events.sort_by_key(event::Event::sort_key);
        let mut inbound = Vec::new();
        for mut event in events {
            let reply_token = event.reply_token.take();
            let Some(event) = event.into_inbound(&self.sent_ids) else { continue };
            if let Some(token) = reply_token {
                self.reply_tokens.insert(event.address.chat.as_str(), token);
            }
            inbound.push(event);
        }
        self.context.accept(inbound, None).await?;
        Ok(Response::Ok().finish())
    }

    /// Asks LINE to call the webhook, which is the only way to detect that it is unreachable.
    async fn probe_webhook(&self) -> PlatformResult<()> {
        self.check_credentials().await?;
        let fetch_json = async |request: net::Request| {
            request.send().await.ok()?.error_for_status().ok()?.json::<Value>().ok()
        };
        if fetch_json(self.build_get_request("channel/webhook/endpoint"))
            .await
            .is_some_and(|webhook| webhook["active"] == false)
        {
            return Err(PlatformError::Transient(
                "turn on \"Use webhook\" in the LINE Developers console".into(),
            ));
        }
        match fetch_json(self.build_post_request("channel/webhook/test", &json!({}))).await {
            Some(test) if test["success"] == false => Err(PlatformError::Transient(format!(
                "LINE cannot call the webhook ({} {}); check its URL and `channel_secret`",
                test["reason"], test["detail"]
            ))),
            _ => Ok(()),
        }
    }

    fn build_get_request(&self, path: &str) -> net::Request {
        self.context.http.get(format!("{}/v2/bot/{path}", self.api_base)).bearer(&self.token)
    }

    fn build_post_request(&self, path: &str, body: &Value) -> net::Request {
        self.context.http.post(format!("{}/v2/bot/{path}", self.api_base)).bearer(&self.token).json(body)
    }
}

#[async_trait(?Send)]
impl Adapter for Line {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        let probe = async || self.probe_webhook().await;
        let handler = async |request| self.handle_webhook(request).await;
        self.file_links.run_with_cleanup(webhook::listen(&self.context, &self.endpoint, probe, handler)).await
    }

    async fn check_credentials(&self) -> PlatformResult<String> {
        let bot: Value = self.build_get_request("info").send().await?.error_for_status()?.json()?;
        Ok(bot["displayName"].as_str().unwrap_or_default().to_owned())
    }
}

#[async_trait(?Send)]
impl Platform for Line {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        match self.reply_or_push(to, &message.key, send::build_bubbles(to, message)?).await {
            // LINE's error text for an invalid field. The message may still be accepted without its buttons.
            Err(PlatformError::Permanent(why))
                if !message.buttons.is_empty() && why.contains("request body") =>
            {
                Err(PlatformError::Format(why))
            }
            delivered => delivered,
        }
    }

    async fn set_activity_indicator(
        &self,
        chat: &Address,
        _: Option<&MessageId>,
        indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        // The loading indicator exists only in private chats, and the next message clears it.
        if !chat.group && indicator != ActivityIndicator::Ended {
            let body = json!({"chatId": chat.chat, "loadingSeconds": 60});
            self.build_post_request("chat/loading/start", &body).send().await?.error_for_status()?;
        }
        Ok(())
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        let url = self.file_links.publish(file).await?;
        self.reply_or_push(to, &file.key, vec![send::build_file_message(file, &url)]).await
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        let configured_base =
            self.context.options.get_str("data_base").map(|base| base.trim_end_matches('/').to_owned());
        let base =
            configured_base.unwrap_or_else(|| self.context.resolve_api_base("https://api-data.line.me"));
        let url = format!("{base}/v2/bot/message/{}/content", percent_encode(&file.handle));
        let content = self.context.http.get(url).bearer(&self.token).limit(max_bytes).stream().await?;
        if content.status == 202 {
            return Err(PlatformError::Transient("LINE is still converting the file".to_owned()));
        }
        content.save(path).await?;
        Ok(None)
    }
}
