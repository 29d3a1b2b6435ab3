//! A company's own app: encrypted callbacks in, the message API out. It has private chats only.

mod callback;

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use serde_json::{Value, json};
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, TextLimit};
use tetherline_protocol::chat::{Address, Attachment, OutgoingMessage, Receipt, Upload};
use tetherline_protocol::platform::{Platform, PlatformError, PlatformResult};
use tetherline_protocol::{MINUTE, Millis};
use tetherline_runtime::clock;
use tetherline_runtime::net::{self, Method, Multipart};

use self::callback::CallbackVerifier;
use super::{COMMON_CAPABILITIES, check_response, get_media_type};
use crate::adapter::Adapter;
use crate::context::AdapterContext;
use crate::token::TokenCache;
use crate::webhook::{self, Endpoint, HandlerResult, HttpError, Request, Response};

/// WeCom silently truncates longer text.
const MAX_TEXT_BYTES: usize = 2048;
/// WeCom bans an IP address that keeps sending a wrong secret.
const AUTH_FAILURE_TTL: Millis = 5 * MINUTE;

pub struct App {
    context: Rc<AdapterContext>,
    capabilities: Capabilities,
    endpoint: Endpoint,
    api_base: String,
    verifier: CallbackVerifier,
    secret: String,
    agent_id: u64,
    tokens: TokenCache,
    /// When the secret was last refused, and why.
    last_auth_failure: RefCell<Option<(Millis, PlatformError)>>,
}

impl App {
    pub fn new(context: Rc<AdapterContext>) -> anyhow::Result<Self> {
        let markdown = context.options.get_bool("enable_markdown") == Some(true);
        let dialect = if markdown { Dialect::WeCom } else { Dialect::Plain };
        let text_limit = TextLimit { max: 2000, unit: LengthUnit::Bytes };
        Ok(Self {
            verifier: CallbackVerifier::new(&context)?,
            secret: context.require_option("corp_secret")?,
            agent_id: context
                .options
                .get_u64("agent_id")
                .context("set `agent_id` in the platform's options")?,
            capabilities: Capabilities { dialect, text_limit, ..COMMON_CAPABILITIES },
            endpoint: Endpoint::from_options(&context.options, 8081, "/wecom/callback")?,
            api_base: context.resolve_api_base(
                context.options.get_str("api_base_url").unwrap_or("https://qyapi.weixin.qq.com"),
            ),
            tokens: TokenCache::default(),
            last_auth_failure: RefCell::default(),
            context,
        })
    }

    async fn handle_webhook(&self, request: Request) -> HandlerResult {
        if request.method() == Method::GET {
            let echo = self
                .verifier
                .verify_and_decrypt(&request, &request.query("echostr").ok_or(HttpError::Unauthorized)?)?;
            return Ok(Response::Ok().content_type("text/plain").body(echo));
        }
        let event = self.verifier.verify_message(&request)?.into_inbound();
        self.context.accept(event.into_iter().collect(), None).await?;
        Ok(Response::Ok().finish())
    }

    async fn get_token(&self) -> PlatformResult<Rc<str>> {
        let fetch = async || {
            if let Some((at, error)) = self.last_auth_failure.borrow().clone()
                && clock::now() < at + AUTH_FAILURE_TTL
            {
                return Err(error);
            }
            let request = self.context.http.get(format!("{}/cgi-bin/gettoken", self.api_base));
            let response = send_request(
                request.query(&[("corpid", &self.verifier.corp_id), ("corpsecret", &self.secret)]),
            )
            .await;
            if let Err(error @ PlatformError::Unauthorized(_)) = &response {
                self.last_auth_failure.replace(Some((clock::now(), error.clone())));
            }
            let response = response?;
            let token = response["access_token"]
                .as_str()
                .ok_or(PlatformError::Transient("WeCom gave no token".into()))?;
            Ok((token.to_owned(), Duration::from_secs(response["expires_in"].as_u64().unwrap_or(7200))))
        };
        self.tokens.get_or_fetch(fetch).await
    }

    async fn build_request(&self, method: Method, path: &str) -> PlatformResult<net::Request> {
        let request = self.context.http.request(method, format!("{}/cgi-bin/{path}", self.api_base));
        Ok(request.query(&[("access_token", self.get_token().await?)]))
    }

    async fn send_message(&self, to: &Address, kind: &str, content: Value) -> PlatformResult<Receipt> {
        // To WeCom these would mean all users, or several users.
        if to.chat.as_str() == "@all" || to.chat.as_str().contains('|') {
            return Err(PlatformError::Permanent(format!("{} is not one person", to.chat)));
        }
        let body = json!({"touser": to.chat, "agentid": self.agent_id, "msgtype": kind, kind: content});
        let sent = send_request(self.build_request(Method::POST, "message/send").await?.json(&body)).await?;
        if sent["invaliduser"].as_str().is_some_and(|users| !users.is_empty()) {
            return Err(PlatformError::Permanent(format!("{} is outside the app's visible range", to.chat)));
        }
        Ok(Receipt { id: sent["msgid"].as_str().map(Into::into), timestamp: None })
    }
}

/// Even in plain text, WeCom turns an anchor into a link that hides its address.
fn neutralize_anchors(text: &str) -> String {
    let is_anchor =
        |tag: &str| tag.strip_prefix(['a', 'A']).is_some_and(|rest| rest.starts_with(char::is_whitespace));
    let mut segments = text.split('<');
    let first = segments.next().into_iter();
    first.chain(segments.flat_map(|tag| [if is_anchor(tag) { "<\u{2060}" } else { "<" }, tag])).collect()
}

async fn send_request(request: net::Request) -> PlatformResult<Value> {
    check_response(request.send().await?.error_for_status()?.json()?)
}

#[async_trait(?Send)]
impl Adapter for App {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        let probe = async || self.check_credentials().await.map(drop);
        webhook::listen(&self.context, &self.endpoint, probe, async |request| {
            self.handle_webhook(request).await
        })
        .await
    }

    async fn check_credentials(&self) -> PlatformResult<String> {
        self.get_token().await.map(|_| format!("app {} of {}", self.agent_id, self.verifier.corp_id))
    }

    fn invalidate_token(&self) -> bool {
        self.tokens.invalidate()
    }
}

#[async_trait(?Send)]
impl Platform for App {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        let (kind, content) = match &message.markup {
            Some(markup) if self.capabilities.dialect == Dialect::WeCom => ("markdown", markup.clone()),
            _ => ("text", neutralize_anchors(&message.plain)),
        };
        if content.len() > MAX_TEXT_BYTES {
            return Err(PlatformError::TooLong);
        }
        self.send_message(to, kind, json!({"content": content})).await
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        let kind = get_media_type(file);
        let form = Multipart::default().file("media", &file.name, &file.mime, &file.path);
        let request = self.build_request(Method::POST, "media/upload").await?.query(&[("type", kind)]);
        let media = send_request(request.multipart(form)).await?;
        self.send_message(to, kind, json!({"media_id": media["media_id"]})).await
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        let request =
            self.build_request(Method::GET, "media/get").await?.query(&[("media_id", &file.handle)]);
        let content = request.limit(max_bytes).stream().await?;
        // A failure comes as JSON with status 200. A file of JSON differs by having a name.
        let is_json = content.header("content-type").is_some_and(|kind| kind.contains("json"));
        if is_json && content.header("content-disposition").is_none() {
            check_response(content.read_to_end().await?.json()?)?;
            return Err(PlatformError::Permanent("WeCom sent no file".to_owned()));
        }
        Ok(content.save(path).await?.head.file_name())
    }
}
