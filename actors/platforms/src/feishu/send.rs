//! Outbound calls: messages, edits, reactions and files.

use std::path::Path;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::chat::{
    Address, Attachment, MediaKind, OutgoingMessage, Purpose, Receipt, Timestamp, Upload,
};
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::platform::{ActivityIndicator, Platform, PlatformError, PlatformResult};
use tetherline_runtime::net::{Method, Multipart, percent_encode};

use super::Feishu;
use super::api::{self, ResponseStatus};
use super::card::build_card;
use super::download::download_resource;
use super::stream::CardStream;
use crate::opus;
use crate::string_or_number::StringOrNumber;

/// The message to reply to is gone, hidden, about to delete itself, or cannot have a topic.
const REPLY_TARGET_ERROR_CODES: [i64; 8] = [230011, 230019, 230050, 230054, 230071, 230072, 230111, 231003];

/// The `data` of the response to any outbound call.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SendResponse {
    message_id: StringOrNumber,
    create_time: StringOrNumber,
    reaction_id: StringOrNumber,
    image_key: StringOrNumber,
    file_key: StringOrNumber,
}

struct SendRequest<'a> {
    kind: &'a str,
    content: Value,
    uuid: &'a str,
    reply_to: Option<&'a MessageId>,
}

#[async_trait(?Send)]
impl Platform for Feishu {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        let stream = self.open_stream_if_supported(to, message).await?;
        let (kind, content) = match &stream {
            Some(stream) => ("interactive", json!({"type": "card", "data": {"card_id": stream.card_id}})),
            None => self.build_content(to, message),
        };
        let should_quote = self.context.options.get_bool("reply_to_trigger").unwrap_or(true);
        let reply_to = message.reply_to.as_ref().filter(|_| should_quote);
        let result = self.post_message(to, SendRequest { kind, content, uuid: &message.key, reply_to }).await;
        if matches!(&result, Err(PlatformError::Transient(reason)) if reason == api::QUOTA_EXHAUSTED) {
            self.context.ingress.alert_owners(api::QUOTA_EXHAUSTED.to_owned());
        }
        let mut receipt = result?;
        if let Some(stream) = stream {
            receipt.id = receipt.id.map(|id| stream.encode_message_id(&id));
        }
        Ok(receipt)
    }

    async fn edit(&self, to: &Address, id: &MessageId, message: &OutgoingMessage) -> PlatformResult<()> {
        self.pending_clicks.wait_until_acknowledged(CardStream::decode_message_id(id).0).await;
        if let (_, Some(stream)) = CardStream::decode_message_id(id) {
            return stream.update_card(&self.api, to, message).await;
        }
        self.api
            .call_without_data(
                Method::PATCH,
                &build_message_path(id),
                &json!({"content": build_card(to, message).to_string()}),
            )
            .await
    }

    async fn set_activity_indicator(
        &self,
        _: &Address,
        message_id: Option<&MessageId>,
        indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        let Some(message_id) = message_id else { return Ok(()) };
        // The reaction ID is stored, so that the reaction can be removed after a restart.
        let state_key = format!("reaction {message_id}");
        let ingress = &self.context.ingress;
        match (indicator, ingress.get_state(&state_key).await?) {
            (ActivityIndicator::Started, None) => {
                let reaction = self.add_reaction(message_id, "reaction_emoji", "OnIt").await?;
                ingress.set_state(&state_key, reaction).await?;
            }
            (ActivityIndicator::Ended, reaction) => {
                if let Some(reaction) = reaction {
                    match self
                        .delete_resource(&format!(
                            "{}/reactions/{}",
                            build_message_path(message_id),
                            percent_encode(&reaction)
                        ))
                        .await
                    {
                        Ok(()) | Err(PlatformError::Permanent(_)) => {
                            ingress.set_state(&state_key, None).await?
                        }
                        Err(error) => return Err(error),
                    }
                }
                self.add_reaction(message_id, "done_emoji", "none").await?;
            }
            (ActivityIndicator::Started | ActivityIndicator::StillWorking, _) => {}
        }
        Ok(())
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        if file.size == 0 {
            return Err(PlatformError::Permanent(format!(
                "{} is empty, and Feishu takes no empty file",
                file.name
            )));
        }
        let (kind, content) = if file.kind == MediaKind::Image {
            let form = Multipart::default().text("image_type", "message");
            let uploaded = self.upload_file("im/v1/images", form, "image", file).await?;
            ("image", json!({"image_key": uploaded.image_key.0}))
        } else {
            let duration = opus::read_duration_ms(file).await;
            let (file_type, kind) =
                if duration.is_some() { ("opus", "audio") } else { get_upload_types(&file.name) };
            let form = Multipart::default().text("file_type", file_type).text("file_name", &file.name);
            let form = duration.into_iter().fold(form, |form, duration| form.text("duration", duration));
            (kind, json!({"file_key": self.upload_file("im/v1/files", form, "file", file).await?.file_key.0}))
        };
        self.post_message(to, SendRequest { kind, content, uuid: &file.key, reply_to: None }).await
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        download_resource(&self.api, &format!("im/v1/messages/{}", file.handle), path, max_bytes).await
    }
}

impl Feishu {
    /// Returns the simplest message type, with its content, that can show `message` and be edited if needed.
    fn build_content(&self, to: &Address, message: &OutgoingMessage) -> (&'static str, Value) {
        let is_editable =
            matches!(message.purpose, Purpose::Ask | Purpose::Progress) || !message.buttons.is_empty();
        let post = |tag, text| ("post", json!({"zh_cn": {"content": [[{"tag": tag, "text": text}]]}}));
        match &message.markup {
            _ if is_editable && self.cards_enabled => ("interactive", build_card(to, message)),
            Some(markup) if *markup == message.plain => ("text", json!({"text": markup})),
            Some(_) if self.cards_enabled => ("interactive", build_card(to, message)),
            Some(markup) => post("md", markup),
            // A `text` message would still read asterisks and tags.
            None => post("text", &message.plain),
        }
    }

    async fn open_stream_if_supported(
        &self,
        to: &Address,
        message: &OutgoingMessage,
    ) -> PlatformResult<Option<CardStream>> {
        if message.purpose != Purpose::Progress
            || message.markup.is_none()
            || !self.cards_enabled
            || !self.can_stream.get()
        {
            return Ok(None);
        }
        match CardStream::open(&self.api, to, message).await {
            Err(PlatformError::Permanent(reason)) => {
                tracing::warn!(
                    "{} edits cards, since streaming needs cardkit:card:write: {reason}",
                    self.context.bot
                );
                self.can_stream.set(false);
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    async fn post_message(&self, to: &Address, send_request: SendRequest<'_>) -> PlatformResult<Receipt> {
        let mut body = json!({"msg_type": send_request.kind, "content": send_request.content.to_string(), "uuid": send_request.uuid});
        let reply_target = to.thread.as_ref().map(|root| MessageId::from(root.as_str()));
        if let Some(reply_target) = reply_target.as_ref().or(send_request.reply_to) {
            let mut reply = body.clone();
            reply["reply_in_thread"] = to.thread.is_some().into();
            let request = self
                .api
                .build_request(Method::POST, &format!("{}/reply", build_message_path(reply_target)))
                .await?;
            let response = request.json(&reply).send().await?;
            if !REPLY_TARGET_ERROR_CODES.contains(&response.json::<ResponseStatus>()?.code) {
                return api::parse_data(response).map(build_receipt);
            }
        }
        body["receive_id"] = to.chat.as_str().into();
        let id_type = if to.chat.as_str().starts_with("ou_") { "open_id" } else { "chat_id" };
        self.api
            .call(Method::POST, &format!("im/v1/messages?receive_id_type={id_type}"), &body)
            .await
            .map(build_receipt)
    }

    /// Adds the reaction that the option `key` names, and returns its id.
    async fn add_reaction(
        &self,
        message_id: &MessageId,
        key: &str,
        default_emoji: &str,
    ) -> PlatformResult<Option<String>> {
        let emoji = self.context.options.get_str(key).unwrap_or(default_emoji).trim();
        if emoji.eq_ignore_ascii_case("none") {
            return Ok(None);
        }
        let body = json!({"reaction_type": {"emoji_type": emoji}});
        let created: SendResponse = self
            .api
            .call(Method::POST, &format!("{}/reactions", build_message_path(message_id)), &body)
            .await?;
        Ok(Some(created.reaction_id.0))
    }

    async fn delete_resource(&self, path: &str) -> PlatformResult<()> {
        api::check_response(self.api.build_request(Method::DELETE, path).await?.send().await?).map(drop)
    }

    async fn upload_file(
        &self,
        path: &str,
        form: Multipart,
        field: &str,
        file: &Upload,
    ) -> PlatformResult<SendResponse> {
        let form = form.file(field, &file.name, &file.mime, &file.path);
        api::parse_data(self.api.build_request(Method::POST, path).await?.multipart(form).send().await?)
    }
}

fn build_message_path(id: &MessageId) -> String {
    format!("im/v1/messages/{}", percent_encode(CardStream::decode_message_id(id).0))
}

fn build_receipt(response: SendResponse) -> Receipt {
    let timestamp = response.create_time.to_number().map(|at| Timestamp { at, sequence: None });
    Receipt { id: response.message_id.non_empty().map(MessageId::from), timestamp }
}

/// Returns the upload type and the message type for a file called `name`.
fn get_upload_types(name: &str) -> (&'static str, &'static str) {
    match name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).as_deref() {
        Some("mp4") => ("mp4", "media"),
        Some("pdf") => ("pdf", "file"),
        Some("doc" | "docx") => ("doc", "file"),
        Some("xls" | "xlsx") => ("xls", "file"),
        Some("ppt" | "pptx") => ("ppt", "file"),
        _ => ("stream", "file"),
    }
}
