//! Google Chat: events from a Pub/Sub subscription or a webhook with a signed token, REST out.

mod account;
mod event;
mod pubsub;
mod send;

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, ProgressStyle, Rate, TextLimit};
use tetherline_protocol::chat::{Address, Attachment, OutgoingMessage, Receipt, Upload};
use tetherline_protocol::ids::{BotId, MessageId};
use tetherline_protocol::options::{OptionSpec, Options, ValueType};
use tetherline_protocol::platform::{Platform, PlatformError, PlatformKind, PlatformResult};
use tetherline_runtime::net::{self, Method};

use self::account::ServiceAccount;
use self::event::{Event, SessionScope};
use crate::adapter::{Adapter, Registration};
use crate::context::AdapterContext;
use crate::webhook::{self, Endpoint, HandlerResult, HttpError, JwtVerifier, Request, Response};

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "googlechat",
        title: "Google Chat",
        option_specs: KEYS,
        groups: true,
        bot_id: derive_bot_id,
    },
    build: GoogleChat::build,
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::required("credentials_file", ValueType::Text, "The path of the service account's JSON key"),
    OptionSpec::optional(
        "subscription",
        ValueType::Text,
        "The Pub/Sub subscription: projects/PROJECT/subscriptions/NAME",
    ),
    OptionSpec::optional(
        "project_number",
        ValueType::Text,
        "The Cloud project's number, for a webhook in place of Pub/Sub",
    ),
    OptionSpec::optional(
        "session_scope",
        ValueType::Choice(&["space", "thread", "user"]),
        "Who shares a session in a space",
    ),
    webhook::HOST,
    webhook::PORT,
    webhook::PATH,
];

const CAPABILITIES: Capabilities = Capabilities {
    dialect: Dialect::GoogleChat,
    // A message may have 32,000 bytes, with its card and the escapes of JSON.
    text_limit: TextLimit { max: 14_000, unit: LengthUnit::Bytes },
    max_buttons: 12,
    edit: true,
    delete: true,
    progress: ProgressStyle::Edited(Duration::from_secs(2)),
    groups: true,
    threads: true,
    idempotent: true,
    max_file_bytes: 200_000_000,
    max_image_bytes: 200_000_000,
    chat_rate: Rate::per(10, 10),
    group_rate: Rate::per(10, 10),
    bot_rate: Rate::per(50, 1),
    quotes: true,
    marks_forwards: true,
    ..Capabilities::PLAIN
};

const ISSUER: &str = "chat@system.gserviceaccount.com";

fn derive_bot_id(options: &Options) -> BotId {
    let name =
        options.get_str("subscription").or(options.get_str("project_number")).unwrap_or_default().trim();
    BotId::from_parts("googlechat", name.trim_start_matches("projects/").replace("/subscriptions/", "."))
}

struct GoogleChat {
    context: Rc<AdapterContext>,
    capabilities: Capabilities,
    account: ServiceAccount,
    source: EventSource,
    scope: SessionScope,
    api_base: String,
}

enum EventSource {
    Subscription(String),
    Webhook(Endpoint, Box<JwtVerifier>),
}

impl GoogleChat {
    fn build(context: Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>> {
        let source =
            match (context.options.get_str("subscription"), context.options.get_str("project_number")) {
                (Some(subscription), _) => {
                    EventSource::Subscription(pubsub::validate_subscription(subscription)?)
                }
                (None, Some(project)) => EventSource::Webhook(
                    Endpoint::from_options(&context.options, 8080, "/googlechat")?,
                    Box::new(JwtVerifier::new(ISSUER, project.trim())),
                ),
                (None, None) => {
                    anyhow::bail!("set `subscription` for Pub/Sub, or `project_number` for a webhook")
                }
            };
        let scope = match context.options.get_str("session_scope") {
            Some("thread") => SessionScope::Thread,
            Some("user") => SessionScope::User,
            _ => SessionScope::Space,
        };
        let capabilities =
            Capabilities { catch_up: matches!(source, EventSource::Subscription(_)), ..CAPABILITIES };
        let account = ServiceAccount::new(context.clone())?;
        let api_base = context.resolve_api_base("https://chat.googleapis.com");
        Ok(Rc::new(Self { context, capabilities, account, source, scope, api_base }))
    }

    async fn build_request(&self, method: Method, path: &str) -> PlatformResult<net::Request> {
        Ok(self
            .context
            .http
            .request(method, format!("{}/{path}", self.api_base))
            .bearer(self.account.get_token().await?))
    }

    async fn fetch_issuer_keys(&self, issuer: &JwtVerifier) -> PlatformResult<()> {
        let base = self.context.resolve_api_base("https://www.googleapis.com");
        issuer
            .set_keys(self.context.http.get(format!("{base}/service_accounts/v1/jwk/{ISSUER}")).send().await?)
    }

    async fn handle_webhook(&self, issuer: &JwtVerifier, request: Request) -> HandlerResult {
        issuer.verify(&request, async || self.fetch_issuer_keys(issuer).await).await?;
        let event = Event::parse(&request.body).map_err(HttpError::malformed)?;
        self.context.accept(event.into_inbound(self.scope).into_iter().collect(), None).await?;
        Ok(Response::Ok().json(json!({})))
    }
}

#[async_trait(?Send)]
impl Adapter for GoogleChat {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        match &self.source {
            EventSource::Subscription(name) => self.run_pull_loop(name).await,
            EventSource::Webhook(endpoint, issuer) => {
                let probe = async || {
                    self.fetch_issuer_keys(issuer).await.and(self.check_credentials().await.map(drop))
                };
                webhook::listen(&self.context, endpoint, probe, async |request| {
                    self.handle_webhook(issuer, request).await
                })
                .await
            }
        }
    }

    async fn check_credentials(&self) -> PlatformResult<String> {
        self.account.get_token().await?;
        Ok(self.account.read_key().await?.client_email)
    }

    fn invalidate_token(&self) -> bool {
        self.account.tokens.invalidate()
    }
}

#[async_trait(?Send)]
impl Platform for GoogleChat {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        self.create_message(to, &message.key, send::build_message_body(message))
            .await
            .map_err(|error| send::map_format_error(error, message))
    }

    async fn edit(&self, _: &Address, id: &MessageId, message: &OutgoingMessage) -> PlatformResult<()> {
        let request = self.build_request(Method::PATCH, &format!("v1/{id}?updateMask=text,cards_v2")).await?;
        let edited = request.json(&send::build_message_body(message)).send().await?.error_for_status();
        edited.map(drop).map_err(|error| send::map_format_error(error.into(), message))
    }

    async fn delete(&self, _: &Address, id: &MessageId) -> PlatformResult<()> {
        self.build_request(Method::DELETE, &format!("v1/{id}")).await?.send().await?.error_for_status()?;
        Ok(())
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        self.create_message(to, &file.key, json!({"attachment": [self.upload_attachment(to, file).await?]}))
            .await
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        if file.handle.is_empty() {
            return Err(PlatformError::Permanent("an app cannot read Drive; upload the file itself".into()));
        }
        let resource: Vec<_> =
            file.handle.split('/').map(|segment| net::percent_encode(segment).to_string()).collect();
        let request =
            self.build_request(Method::GET, &format!("v1/media/{}?alt=media", resource.join("/"))).await?;
        request.download(path, max_bytes).await?;
        Ok(None)
    }
}
