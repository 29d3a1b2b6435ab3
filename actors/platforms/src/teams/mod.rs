//! Microsoft Teams through the Bot Framework: activities with a signed token in, the connector out.

mod activity;
mod compose;
mod connector;
mod files;

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, ProgressStyle, Rate, TextLimit};
use tetherline_protocol::chat::{Address, Attachment, OutgoingMessage, Receipt, Upload};
use tetherline_protocol::ids::{BotId, MessageId};
use tetherline_protocol::options::{OptionSpec, ValueType};
use tetherline_protocol::platform::{ActivityIndicator, Admission, Platform, PlatformKind, PlatformResult};
use tetherline_runtime::net;

use self::activity::Activity;
use self::connector::Connector;
use crate::adapter::{Adapter, Registration};
use crate::context::AdapterContext;
use crate::webhook::{
    self, Endpoint, FileLinks, HandlerResult, HttpError, JwtVerifier, Method, Request, Response,
};

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "teams",
        title: "Microsoft Teams",
        option_specs: KEYS,
        groups: true,
        bot_id: |options| {
            BotId::from_parts("teams", options.get_str("app_id").unwrap_or_default().trim().to_lowercase())
        },
    },
    build: Teams::build,
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::required("app_id", ValueType::Text, "The bot's Microsoft App ID"),
    OptionSpec::required("app_password", ValueType::Secret, "The value of a client secret of the app"),
    OptionSpec::required(
        "tenant_id",
        ValueType::Text,
        "The directory (tenant) ID; other tenants are ignored",
    ),
    webhook::HOST,
    webhook::PORT,
    webhook::PATH,
    webhook::PUBLIC_URL,
];

const CAPABILITIES: Capabilities = Capabilities {
    dialect: Dialect::Teams,
    text_limit: TextLimit { max: 12_000, unit: LengthUnit::Utf16 },
    max_buttons: 6,
    edit: true,
    delete: true,
    progress: ProgressStyle::Edited(Duration::from_secs(3)),
    typing: Some(Duration::from_secs(10)),
    groups: true,
    threads: true,
    max_file_bytes: 50 << 20,
    max_image_bytes: 1_000_000,
    // Below the limits of 7 per second and 60 per 30 seconds, with capacity left for the typing indicator.
    chat_rate: Rate::per(6, 4),
    group_rate: Rate::per(6, 4),
    bot_rate: Rate::per(50, 1),
    quotes: true,
    marks_forwards: true,
    ..Capabilities::PLAIN
};

struct Teams {
    context: Rc<AdapterContext>,
    endpoint: Endpoint,
    connector: Connector,
    issuer: JwtVerifier,
    file_links: FileLinks,
}

impl Teams {
    fn build(context: Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>> {
        let connector = Connector::new(context.clone())?;
        let endpoint = Endpoint::from_options(&context.options, 3978, "/api/messages")?;
        let issuer = JwtVerifier::new("https://api.botframework.com", &connector.app_id);
        let file_links =
            FileLinks::from_context(&context, &endpoint, &context.require_option("app_password")?)?;
        Ok(Rc::new(Self { context, endpoint, connector, issuer, file_links }))
    }

    async fn refresh_issuer_keys(&self) -> PlatformResult<()> {
        self.issuer.set_keys(self.connector.fetch_signing_keys().await?)
    }

    async fn handle_webhook(&self, request: Request) -> HandlerResult {
        if request.method() != Method::POST {
            return self.file_links.serve_file(&request).await;
        }
        let activity = self.authenticate(&request).await?;
        if activity.name == "fileConsent/invoke" {
            return self.finish_upload(&activity).await;
        }
        let admissions = self.context.accept(activity.to_inbound().into_iter().collect(), None).await?;
        if activity.name != activity::CARD_ACTION_INVOKE {
            return Ok(Response::Ok().finish());
        }
        let toast = match admissions.first() {
            Some(Admission::Refused(reason)) => reason,
            _ => "✓",
        };
        let kind = "application/vnd.microsoft.activity.message";
        Ok(Response::Ok().json(json!({"statusCode": 200, "type": kind, "value": toast})))
    }

    /// The token does not sign the body, so the body's channel, service URL and tenant are checked too.
    async fn authenticate(&self, request: &Request) -> Result<Activity, HttpError> {
        let (claims, key) = self.issuer.verify(request, async || self.refresh_issuer_keys().await).await?;
        let activity: Activity = request.json()?;
        let signed_url = claims.service_url.as_deref().map(|url| url.trim_end_matches('/'));
        // On the framework's other channels, such as Web Chat, a caller chooses their own identity.
        let is_authentic = activity.channel_id == "msteams"
            && (key.endorsements.is_empty() || key.endorsements.contains(&activity.channel_id))
            && signed_url == Some(activity.service_url.trim_end_matches('/'))
            && activity.tenant().is_some_and(|tenant| tenant.eq_ignore_ascii_case(&self.connector.tenant_id));
        is_authentic.then_some(activity).ok_or(HttpError::Unauthorized)
    }
}

#[async_trait(?Send)]
impl Adapter for Teams {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        let probe = async || self.refresh_issuer_keys().await.and(self.check_credentials().await.map(drop));
        let handler = async |request| self.handle_webhook(request).await;
        self.file_links.run_with_cleanup(webhook::listen(&self.context, &self.endpoint, probe, handler)).await
    }

    async fn check_credentials(&self) -> PlatformResult<String> {
        self.connector.get_token().await.map(|_| self.connector.app_id.clone())
    }

    fn invalidate_token(&self) -> bool {
        self.connector.tokens.invalidate()
    }
}

#[async_trait(?Send)]
impl Platform for Teams {
    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        self.connector.post_activity(to, &compose::build_message_activity(message)).await
    }

    async fn edit(&self, chat: &Address, id: &MessageId, message: &OutgoingMessage) -> PlatformResult<()> {
        self.connector
            .call(net::Method::PUT, chat, Some(id), Some(&compose::build_message_activity(message)))
            .await
            .map(drop)
    }

    async fn delete(&self, chat: &Address, id: &MessageId) -> PlatformResult<()> {
        self.connector.call(net::Method::DELETE, chat, Some(id), None).await.map(drop)
    }

    async fn set_activity_indicator(
        &self,
        chat: &Address,
        _: Option<&MessageId>,
        indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        match indicator {
            ActivityIndicator::Ended => Ok(()),
            ActivityIndicator::Started | ActivityIndicator::StillWorking => {
                self.connector.post_activity(chat, &json!({"type": "typing"})).await.map(drop)
            }
        }
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        self.connector.post_activity(to, &self.build_file_activity(to, file).await?).await
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        self.build_download_request(file).await?.download(path, max_bytes).await?;
        Ok(None)
    }
}
