//! Messages, typing and files to Discord, and files from it.

use std::path::Path;

use async_trait::async_trait;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tetherline_markup::truncate;
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::chat::{Address, Attachment, Button, ButtonStyle, OutgoingMessage, Receipt, Upload};
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::platform::{ActivityIndicator, Platform, PlatformResult};
use tetherline_runtime::net::{self, Method, Multipart, Request, Response};

use super::rest::RestError;
use super::{CAPABILITIES, Discord, wire};

const BUTTONS_PER_ROW: usize = 5;
const MAX_LABEL_CHARS: usize = 80;
const SUPPRESS_EMBEDS_FLAG: u32 = 1 << 2;
const UNKNOWN_CHANNEL: u32 = 10003;
const CANNOT_REPLY_WITHOUT_HISTORY: u32 = 160_002;
const THREAD_EXISTS: u32 = 160_004;

#[async_trait(?Send)]
impl Platform for Discord {
    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        let body = add_nonce(build_message_body(message), &message.key);
        // The message that started a thread is not in the thread, so it cannot be quoted there.
        if let Some(id) = message.reply_to.as_ref().filter(|id| id.as_str() != get_channel_id(to)) {
            let mut reply = body.clone();
            reply["message_reference"] = json!({"message_id": id, "fail_if_not_exists": false});
            match self.post_to_channel(to, "messages", |request| request.json(&reply)).await {
                // A bot that may write but not read history can still answer without the quote.
                Err(RestError { code: CANNOT_REPLY_WITHOUT_HISTORY, .. }) => {}
                result => return parse_receipt(&result?),
            }
        }
        parse_receipt(&self.post_to_channel(to, "messages", |request| request.json(&body)).await?)
    }

    async fn edit(&self, to: &Address, id: &MessageId, message: &OutgoingMessage) -> PlatformResult<()> {
        self.modify_message(Method::PATCH, to, id, |request| request.json(&build_message_body(message))).await
    }

    async fn delete(&self, to: &Address, id: &MessageId) -> PlatformResult<()> {
        self.modify_message(Method::DELETE, to, id, |request| request).await
    }

    async fn set_activity_indicator(
        &self,
        to: &Address,
        _: Option<&MessageId>,
        indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        if indicator != ActivityIndicator::Ended {
            self.post_to_channel(to, "typing", |request| request).await?;
        }
        Ok(())
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        let payload = add_nonce(json!({"attachments": [{"id": "0", "filename": file.name}]}), &file.key);
        let form = || {
            let form = Multipart::default().text("payload_json", payload.to_string());
            form.file("files[0]", &file.name, &file.mime, &file.path)
        };
        parse_receipt(&self.post_to_channel(to, "messages", |request| request.multipart(form())).await?)
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        // The address is signed, and takes no token.
        self.context.http.get(&file.handle).download(path, max_bytes).await?;
        Ok(None)
    }
}

impl Discord {
    async fn modify_message(
        &self,
        method: Method,
        to: &Address,
        id: &MessageId,
        configure_request: impl Fn(Request) -> Request,
    ) -> PlatformResult<()> {
        let modify_in = async |channel: &str| {
            let path = format!(
                "/channels/{}/messages/{}",
                net::percent_encode(channel),
                net::percent_encode(id.as_str())
            );
            self.rest.call(method.clone(), &path, &configure_request).await
        };
        match modify_in(get_channel_id(to)).await {
            // The thread could not be created, so the message was posted in the channel.
            Err(RestError { code: UNKNOWN_CHANNEL, .. }) if to.context.is_some() => {
                modify_in(to.chat.as_str()).await?
            }
            result => result?,
        };
        Ok(())
    }

    /// Posts to `resource` of the channel of `to`, first creating its thread if that does not exist.
    async fn post_to_channel(
        &self,
        to: &Address,
        resource: &str,
        configure_request: impl Fn(Request) -> Request,
    ) -> Result<Response, RestError> {
        let post_in = async |channel: &str| {
            self.rest
                .call(
                    Method::POST,
                    &format!("/channels/{}/{resource}", net::percent_encode(channel)),
                    &configure_request,
                )
                .await
        };
        let name = match (post_in(get_channel_id(to)).await, &to.context) {
            (Err(RestError { code: UNKNOWN_CHANNEL, .. }), Some(name)) => name,
            (result, _) => return result,
        };
        let path = format!("/channels/{}/messages/{}/threads", to.chat, get_channel_id(to));
        match self.rest.call(Method::POST, &path, |request| request.json(&json!({"name": name}))).await {
            Ok(_) | Err(RestError { code: THREAD_EXISTS, .. }) => post_in(get_channel_id(to)).await,
            Err(failure @ RestError { code: 0, .. }) => Err(failure),
            // A thread cannot be created here, and the message must still be delivered.
            Err(_) => post_in(to.chat.as_str()).await,
        }
    }
}

/// Escapes Markdown characters in `text`, because Discord always parses markup.
pub fn escape_markdown(text: &str) -> String {
    let escape = |c| "\\*_~`|<>#[".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escape).collect()
}

/// A thread is a channel of its own.
fn get_channel_id(to: &Address) -> &str {
    to.thread.as_ref().map_or(to.chat.as_str(), |thread| thread.as_str())
}

fn parse_receipt(response: &Response) -> PlatformResult<Receipt> {
    let wire::Message { id, .. } = response.json()?;
    Ok(Receipt { id: Some(MessageId::new(id)), timestamp: Some(id.to_timestamp()) })
}

/// Builds the body of a send or an edit. An edit parses mentions again, so both disable them.
fn build_message_body(message: &OutgoingMessage) -> Value {
    let row = |buttons: &[Button]| json!({"type": 1, "components": buttons.iter().map(build_button).collect::<Vec<_>>()});
    json!({
        "content": message.markup.clone().unwrap_or_else(|| escape_markdown(&message.plain)),
        "components": message.buttons.chunks(BUTTONS_PER_ROW).map(row).collect::<Vec<_>>(),
        "allowed_mentions": {"parse": []},
        "flags": SUPPRESS_EMBEDS_FLAG,
    })
}

/// Makes a send idempotent. `key` is hashed because a nonce has at most 25 characters.
fn add_nonce(mut body: Value, key: &str) -> Value {
    body["nonce"] = format!("{:.25}", hex::encode(Sha256::digest(key))).into();
    body["enforce_nonce"] = true.into();
    body
}

fn build_button(button: &Button) -> Value {
    let style = match button.style {
        ButtonStyle::Primary => 1,
        ButtonStyle::Normal => 2,
        ButtonStyle::Danger => 4,
    };
    json!({"type": 2, "style": style, "label": truncate(&button.label, MAX_LABEL_CHARS), "custom_id": button.data})
}
