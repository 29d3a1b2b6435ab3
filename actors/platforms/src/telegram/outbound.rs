//! Sends messages, activity indicators and files to Telegram, and downloads files.

use std::path::Path;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tetherline_protocol::SECOND;
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::chat::{
    Address, Attachment, Button, MediaKind, OutgoingMessage, Purpose, Receipt, Timestamp, Upload,
};
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::platform::{ActivityIndicator, Platform, PlatformError, PlatformResult};
use tetherline_runtime::net::Multipart;

use super::{Telegram, api};

/// The largest file that a bot may fetch.
const MAX_DOWNLOAD_BYTES: u64 = 20 << 20;
/// Labels wider than this are cut short when two share a row on a phone.
const MAX_HALF_ROW_LABEL_BYTES: usize = 18;

#[derive(Serialize)]
struct TextRequest<'a> {
    #[serde(flatten)]
    at: MessageTarget<'a>,
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    parse_mode: Option<&'static str>,
    link_preview_options: NoPreview,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_parameters: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_markup: Option<Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    disable_notification: bool,
}

/// A chat, with a topic to write in or a message to act on.
#[derive(Serialize)]
struct MessageTarget<'a> {
    chat_id: Id<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_thread_id: Option<Id<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_id: Option<Id<'a>>,
}

/// A number, unless it is a channel's `@name`.
#[derive(Serialize)]
#[serde(untagged)]
enum Id<'a> {
    Number(i64),
    Name(&'a str),
}

#[derive(Serialize)]
struct NoPreview {
    is_disabled: bool,
}

#[derive(Deserialize)]
struct SentMessage {
    message_id: u64,
    date: i64,
}

#[derive(Deserialize)]
struct FileInfo {
    file_path: String,
}

#[async_trait(?Send)]
impl Platform for Telegram {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        let mut text = TextRequest::new(MessageTarget::for_chat(to), message);
        let reply = |id: &MessageId| json!({"message_id": Id::parse(id.as_str()), "allow_sending_without_reply": true});
        text.reply_parameters = message.reply_to.as_ref().map(reply);
        text.disable_notification = message.purpose == Purpose::Progress;
        self.api.call::<SentMessage>("sendMessage", &text).await.map(Receipt::from)
    }

    async fn edit(&self, chat: &Address, id: &MessageId, message: &OutgoingMessage) -> PlatformResult<()> {
        let mut text = TextRequest::new(MessageTarget::for_message(chat, id), message);
        text.reply_markup = Some(build_keyboard(&message.buttons));
        ignore_error_containing("not modified", self.api.call_without_result("editMessageText", &text).await)
    }

    async fn delete(&self, chat: &Address, id: &MessageId) -> PlatformResult<()> {
        ignore_error_containing(
            "to delete not found",
            self.api.call_without_result("deleteMessage", &MessageTarget::for_message(chat, id)).await,
        )
    }

    async fn set_activity_indicator(
        &self,
        chat: &Address,
        message_id: Option<&MessageId>,
        indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        if indicator != ActivityIndicator::Ended {
            self.api
                .call_without_result(
                    "sendChatAction",
                    &MessageTarget::for_chat(chat).into_json_with("action", "typing".into()),
                )
                .await?;
        }
        let Some(message_id) = message_id.filter(|_| self.capabilities.reactions) else { return Ok(()) };
        let reaction = match indicator {
            ActivityIndicator::Started => json!([{"type": "emoji", "emoji": "👀"}]),
            ActivityIndicator::StillWorking => return Ok(()),
            ActivityIndicator::Ended => json!([]),
        };
        self.api
            .call_without_result(
                "setMessageReaction",
                &MessageTarget::for_message(chat, message_id).into_json_with("reaction", reaction),
            )
            .await
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        let native_result = match file.kind {
            MediaKind::Image => self.upload_as("sendPhoto", "photo", to, file).await,
            MediaKind::Voice => self.upload_as("sendVoice", "voice", to, file).await,
            MediaKind::File => Err(PlatformError::Unsupported),
        };
        match native_result {
            // A photo of odd proportions, or a voice note to someone who forbids them, can still be a file.
            Err(PlatformError::Permanent(_) | PlatformError::Unsupported) => {
                self.upload_as("sendDocument", "document", to, file).await
            }
            result => result,
        }
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        let max_bytes = max_bytes.min(MAX_DOWNLOAD_BYTES);
        if file.size.is_some_and(|size| size > max_bytes) {
            return Err(PlatformError::TooLarge(max_bytes));
        }
        let file_info: FileInfo = match self.api.call("getFile", &json!({"file_id": file.handle})).await {
            Err(PlatformError::Permanent(reason)) if reason.contains("too big") => {
                return Err(PlatformError::TooLarge(max_bytes));
            }
            result => result?,
        };
        self.api.build_file_request(&file_info.file_path).download(path, max_bytes).await?;
        Ok(file_info.file_path.rsplit('/').next().filter(|_| file.name.is_none()).map(str::to_owned))
    }
}

impl Telegram {
    async fn upload_as(
        &self,
        method: &str,
        field: &str,
        to: &Address,
        file: &Upload,
    ) -> PlatformResult<Receipt> {
        let mut form = Multipart::default().text("chat_id", &to.chat);
        if let Some(thread) = &to.thread {
            form = form.text("message_thread_id", thread);
        }
        let form = form.file(field, &file.name, &file.mime, &file.path);
        match api::parse_result::<SentMessage>(&self.api.build_request(method).multipart(form).send().await?)
        {
            Err(PlatformError::TooLong) => Err(PlatformError::TooLarge(self.capabilities.max_file_bytes)),
            result => result.map(Receipt::from),
        }
    }
}

impl<'a> TextRequest<'a> {
    fn new(at: MessageTarget<'a>, message: &'a OutgoingMessage) -> Self {
        Self {
            at,
            text: message.markup.as_ref().unwrap_or(&message.plain),
            parse_mode: message.markup.as_ref().map(|_| "HTML"),
            link_preview_options: NoPreview { is_disabled: true },
            reply_parameters: None,
            reply_markup: (!message.buttons.is_empty()).then(|| build_keyboard(&message.buttons)),
            disable_notification: false,
        }
    }
}

impl<'a> MessageTarget<'a> {
    fn for_chat(address: &'a Address) -> Self {
        let message_thread_id = address.thread.as_ref().map(|thread| Id::parse(thread.as_str()));
        Self { chat_id: Id::parse(address.chat.as_str()), message_thread_id, message_id: None }
    }

    fn for_message(address: &'a Address, id: &'a MessageId) -> Self {
        Self { message_thread_id: None, message_id: Some(Id::parse(id.as_str())), ..Self::for_chat(address) }
    }

    fn into_json_with(self, key: &str, value: Value) -> Value {
        let mut body = json!(self);
        body[key] = value;
        body
    }
}

impl<'a> Id<'a> {
    fn parse(id: &'a str) -> Self {
        id.parse().map_or(Self::Name(id), Self::Number)
    }
}

impl From<SentMessage> for Receipt {
    fn from(sent: SentMessage) -> Self {
        let timestamp = Timestamp { at: sent.date.saturating_mul(SECOND), sequence: Some(sent.message_id) };
        Self { id: Some(MessageId::new(sent.message_id)), timestamp: Some(timestamp) }
    }
}

/// Two short labels share a row; a long one has its own.
fn build_keyboard(buttons: &[Button]) -> Value {
    let is_short = |button: &Button| button.label.len() <= MAX_HALF_ROW_LABEL_BYTES;
    let key = |button: &Button| json!({"text": button.label, "callback_data": button.data});
    let rows =
        buttons.chunk_by(|left, right| is_short(left) && is_short(right)).flat_map(|run| run.chunks(2));
    json!({"inline_keyboard": rows.map(|row| row.iter().map(key).collect()).collect::<Vec<Value>>()})
}

/// Treats a permanent error containing `substring` as success: Telegram rejects calls that change nothing.
fn ignore_error_containing(substring: &str, result: PlatformResult<()>) -> PlatformResult<()> {
    match result {
        Err(PlatformError::Permanent(reason)) if reason.contains(substring) => Ok(()),
        result => result,
    }
}
