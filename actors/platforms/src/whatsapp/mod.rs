//! WhatsApp's Cloud API: signed webhooks in, the Graph API out.

mod event;
mod graph;
mod window;

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tetherline_markup::truncate;
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, Rate, TextLimit};
use tetherline_protocol::chat::{Address, Attachment, Button, OutgoingMessage, Receipt, Upload};
use tetherline_protocol::ids::{BotId, MessageId};
use tetherline_protocol::options::{OptionSpec, ValueType};
use tetherline_protocol::platform::{
    ActivityIndicator, Platform, PlatformError, PlatformKind, PlatformResult,
};
use tetherline_runtime::net::{self, Multipart, percent_encode};

use crate::adapter::{Adapter, Registration};
use crate::context::AdapterContext;
use crate::webhook::{self, Endpoint, HandlerResult, HttpError, Method, Request, Response, signature};
use crate::{hosts, labels};

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "whatsapp",
        title: "WhatsApp",
        option_specs: KEYS,
        groups: false,
        bot_id: |options| {
            BotId::from_parts("whatsapp", options.get_str("phone_number_id").unwrap_or_default().trim())
        },
    },
    build: WhatsApp::build,
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::required(
        "phone_number_id",
        ValueType::Text,
        "The id of the business number, not the number itself",
    ),
    OptionSpec::required("access_token", ValueType::Secret, "A system user's access token"),
    OptionSpec::required("app_secret", ValueType::Secret, "The app's secret, which signs webhooks"),
    OptionSpec::required(
        "verify_token",
        ValueType::Secret,
        "A word of your choice, also given with the webhook's URL",
    ),
    OptionSpec::optional(
        "business_account_id",
        ValueType::Text,
        "The WhatsApp Business Account ID, to subscribe the app to it",
    ),
    webhook::HOST,
    webhook::PORT,
    webhook::PATH,
];

const CAPABILITIES: Capabilities = Capabilities {
    dialect: Dialect::WhatsApp,
    text_limit: TextLimit { max: 4096, unit: LengthUnit::Utf16 },
    max_buttons: 10,
    max_text_with_buttons: 1024,
    typing: Some(Duration::from_secs(22)),
    max_file_bytes: 100_000_000,
    max_image_bytes: 5_000_000,
    max_voice_bytes: 16_000_000,
    // One message in six seconds to one recipient, with bursts.
    chat_rate: Rate::per(30, 180),
    bot_rate: Rate::per(80, 1),
    quotes: true,
    marks_forwards: true,
    ..Capabilities::PLAIN
};

const MEDIA_HOSTS: &[&str] = &[".fbsbx.com", ".facebook.com", ".fbcdn.net", ".whatsapp.net"];
const MAX_REPLY_BUTTONS: usize = 3;
const LABEL_CHARS: usize = 20;

struct WhatsApp {
    context: Rc<AdapterContext>,
    endpoint: Endpoint,
    api_base: String,
    phone_number_id: String,
    token: String,
    secret: String,
    verify_token: String,
}

impl WhatsApp {
    fn build(context: Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>> {
        Ok(Rc::new(Self {
            endpoint: Endpoint::from_options(&context.options, 8080, "/whatsapp")?,
            api_base: context.resolve_api_base("https://graph.facebook.com/v23.0"),
            phone_number_id: context.require_option("phone_number_id")?,
            token: context.require_option("access_token")?,
            secret: context.require_option("app_secret")?,
            verify_token: context.require_option("verify_token")?,
            context,
        }))
    }

    async fn handle_webhook(&self, request: Request) -> HandlerResult {
        if request.method() == Method::GET {
            signature::verify(request.query("hub.verify_token"), &self.verify_token)?;
            let challenge = request.query("hub.challenge").ok_or(HttpError::malformed("no hub.challenge"))?;
            return Ok(Response::Ok().content_type("text/plain").body(challenge));
        }
        let expected = format!("sha256={}", hex::encode(signature::hmac_sha256(&self.secret, &request.body)));
        signature::verify(request.header("x-hub-signature-256"), expected)?;
        for change in request.json::<event::Callback>()?.into_changes_for(&self.phone_number_id) {
            // A send that was answered with success can still fail afterwards.
            change.describe_failures().for_each(|problem| self.context.ingress.alert_owners(problem));
            for event in change.to_inbound_events() {
                window::accept_and_record_time(&self.context, event).await?;
            }
        }
        Ok(Response::Ok().finish())
    }

    async fn send_request(&self, request: net::Request) -> PlatformResult<Value> {
        graph::parse_response(&request.bearer(&self.token).send().await?)
    }

    /// Meta delivers webhooks only to apps that are subscribed to the business account.
    async fn ensure_subscribed(&self) -> PlatformResult<()> {
        let Some(account_id) = self.context.options.get_str("business_account_id") else { return Ok(()) };
        let http = &self.context.http;
        let url = format!("{}/{}/subscribed_apps", self.api_base, percent_encode(account_id.trim()));
        let app = self.send_request(http.get(format!("{}/app", self.api_base))).await?;
        let subscriptions = self.send_request(http.get(&url)).await?;
        let mut subscriptions = subscriptions["data"].as_array().into_iter().flatten();
        // Subscribing again would remove the subscription's `override_callback_uri`.
        if !subscriptions.any(|subscription| subscription["whatsapp_business_api_data"]["id"] == app["id"]) {
            self.send_request(http.post(url)).await?;
        }
        Ok(())
    }

    fn build_post_request(&self, edge: &str) -> net::Request {
        self.context.http.post(format!("{}/{}/{edge}", self.api_base, percent_encode(&self.phone_number_id)))
    }

    async fn send_message(
        &self,
        to: &Address,
        kind: &str,
        content: Value,
        quote: Option<&MessageId>,
    ) -> PlatformResult<Receipt> {
        // Someone who hides their number has an id such as `US.123`.
        let is_number = to.chat.as_str().bytes().all(|byte| byte.is_ascii_digit());
        let recipient = if is_number { "to" } else { "recipient" };
        let mut body = json!({
            "messaging_product": "whatsapp", "recipient_type": "individual",
            recipient: to.chat, "type": kind, kind: content,
        });
        if let Some(id) = quote {
            body["context"] = json!({"message_id": id});
        }
        let response = self.build_post_request("messages").json(&body).bearer(&self.token).send().await?;
        let sent = match graph::parse_response(&response) {
            Err(PlatformError::Permanent(reason))
                if kind == "interactive" && graph::is_parameter_error(&response) =>
            {
                Err(PlatformError::Format(reason))
            }
            sent => sent,
        }?;
        Ok(Receipt { id: sent["messages"][0]["id"].as_str().map(Into::into), timestamp: None })
    }
}

/// Up to three choices are buttons. More are the rows of a list, which one button opens.
fn build_interactive_content(text: &str, buttons: &[Button]) -> Value {
    let titles = labels::truncate_labels(buttons, LABEL_CHARS);
    let choices =
        buttons.iter().zip(&titles).map(|(button, title)| json!({"id": button.data, "title": title}));
    if buttons.len() <= MAX_REPLY_BUTTONS {
        let buttons: Value = choices.map(|choice| json!({"type": "reply", "reply": choice})).collect();
        return json!({"type": "button", "body": {"text": text}, "action": {"buttons": buttons}});
    }
    let list_label = titles.join(" / ");
    let rows = choices.collect::<Value>();
    let action = json!({"button": truncate(&list_label, LABEL_CHARS), "sections": [{"rows": rows}]});
    json!({"type": "list", "body": {"text": text}, "action": action})
}

#[async_trait(?Send)]
impl Adapter for WhatsApp {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        let probe = async || {
            self.check_credentials().await?;
            self.ensure_subscribed().await
        };
        webhook::listen(&self.context, &self.endpoint, probe, async |request| {
            self.handle_webhook(request).await
        })
        .await
    }

    async fn check_credentials(&self) -> PlatformResult<String> {
        let number = self
            .send_request(self.context.http.get(format!(
                "{}/{}",
                self.api_base,
                percent_encode(&self.phone_number_id)
            )))
            .await?;
        Ok(number["display_phone_number"].as_str().unwrap_or(&self.phone_number_id).to_owned())
    }
}

#[async_trait(?Send)]
impl Platform for WhatsApp {
    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        window::ensure_open(&self.context, to).await?;
        let text = message.markup.as_ref().unwrap_or(&message.plain);
        let quote = message.reply_to.as_ref();
        match message.buttons.as_slice() {
            [] => self.send_message(to, "text", json!({"body": text, "preview_url": false}), quote).await,
            buttons => {
                self.send_message(to, "interactive", build_interactive_content(text, buttons), quote).await
            }
        }
    }

    async fn set_activity_indicator(
        &self,
        _: &Address,
        message_id: Option<&MessageId>,
        indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        let Some(id) = message_id.filter(|_| indicator != ActivityIndicator::Ended) else { return Ok(()) };
        let body = json!({
            "messaging_product": "whatsapp", "status": "read", "message_id": id,
            "typing_indicator": {"type": "text"},
        });
        self.send_request(self.build_post_request("messages").json(&body)).await.map(drop)
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        window::ensure_open(&self.context, to).await?;
        let (kind, mime) = graph::get_media_type(file);
        let form = Multipart::default().text("messaging_product", "whatsapp").text("type", mime);
        let media = match self
            .send_request(
                self.build_post_request("media").multipart(form.file("file", &file.name, mime, &file.path)),
            )
            .await
        {
            Err(PlatformError::TooLong) => {
                Err(PlatformError::Permanent("the file is larger than WhatsApp takes".into()))
            }
            uploaded => uploaded,
        }?;
        let mut content = json!({"id": media["id"]});
        if kind == "document" {
            content["filename"] = file.name.as_str().into();
        }
        self.send_message(to, kind, content, None).await
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        let media = self
            .send_request(self.context.http.get(format!(
                "{}/{}",
                self.api_base,
                percent_encode(&file.handle)
            )))
            .await?;
        let url = media["url"]
            .as_str()
            .ok_or(PlatformError::Permanent("WhatsApp no longer has the file".into()))?;
        let url = hosts::validate_url(&self.context, url, MEDIA_HOSTS)?;
        self.context.http.get(url).bearer(&self.token).download(path, max_bytes).await?;
        Ok(None)
    }
}
