//! Events and files to a room, and downloads from the homeserver.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::chat::{Address, Attachment, MediaKind, OutgoingMessage, Purpose, Receipt, Upload};
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::platform::{ActivityIndicator, Platform, PlatformError, PlatformResult};
use tetherline_runtime::net::{Method, percent_encode};
use uuid::Uuid;

use super::{CAPABILITIES, Matrix, send_request};

pub const TYPING_TIMEOUT: Duration = Duration::from_secs(30);
/// Length of the fallback text of an edit, for clients that do not support edits.
const FALLBACK_CHARS: usize = 500;

#[derive(Deserialize)]
struct SendResponse {
    event_id: MessageId,
}

#[derive(Deserialize)]
struct UploadResponse {
    content_uri: String,
}

#[async_trait(?Send)]
impl Platform for Matrix {
    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        self.send_event(
            to,
            &message.key,
            add_relation(build_text_content(message), to, message.reply_to.as_ref()),
        )
        .await
    }

    async fn edit(&self, room: &Address, id: &MessageId, message: &OutgoingMessage) -> PlatformResult<()> {
        let content = build_text_content(message);
        let edit = json!({
            "msgtype": content["msgtype"],
            "body": format!("* {}", tetherline_markup::truncate(&message.plain, FALLBACK_CHARS)),
            "m.mentions": {},
            "m.new_content": content,
            "m.relates_to": {"rel_type": "m.replace", "event_id": id},
        });
        // A transaction id that was used before would be answered with success and send nothing.
        self.send_event(room, &Uuid::new_v4().to_string(), edit).await.map(drop)
    }

    async fn delete(&self, room: &Address, id: &MessageId) -> PlatformResult<()> {
        let request =
            self.build_room_request(Method::PUT, room.chat.as_str(), &["redact", id.as_str(), "delete"]);
        send_request::<IgnoredAny>(request.json(&json!({}))).await.map(drop)
    }

    async fn set_activity_indicator(
        &self,
        room: &Address,
        _message_id: Option<&MessageId>,
        indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        let typing = json!({"typing": indicator != ActivityIndicator::Ended, "timeout": TYPING_TIMEOUT.as_secs() * 1000});
        let request = self.build_room_request(
            Method::PUT,
            room.chat.as_str(),
            &["typing", self.get_bot_user_id().await?],
        );
        send_request::<IgnoredAny>(request.json(&typing)).await.map(drop)
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        let request = self.build_request(Method::POST, "media/v3/upload").query(&[("filename", &file.name)]);
        let UploadResponse { content_uri } = match send_request(request.file(&file.mime, &file.path)).await {
            Err(PlatformError::TooLong) => Err(self.build_too_large_error().await),
            uploaded => uploaded,
        }?;
        let mut content = json!({
            "body": file.name,
            "filename": file.name,
            "url": content_uri,
            "info": {"mimetype": file.mime, "size": file.size},
            "m.mentions": {},
        });
        content["msgtype"] = match file.kind {
            MediaKind::Image => "m.image".into(),
            MediaKind::File => "m.file".into(),
            MediaKind::Voice => {
                content["org.matrix.msc3245.voice"] = json!({});
                "m.audio".into()
            }
        };
        self.send_event(to, &file.key, add_relation(content, to, None)).await
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        let parts = file.handle.strip_prefix("mxc://").and_then(|rest| rest.split_once('/'));
        let parts = parts.filter(|(server, id)| !server.starts_with('.') && !id.starts_with('.'));
        let (server, id) =
            parts.ok_or_else(|| PlatformError::Permanent("the file is on no homeserver".to_owned()))?;
        let route = format!("client/v1/media/download/{}/{}", percent_encode(server), percent_encode(id));
        self.build_request(Method::GET, &route).download(path, max_bytes).await?;
        Ok(None)
    }
}

impl Matrix {
    async fn send_event(&self, to: &Address, transaction: &str, content: Value) -> PlatformResult<Receipt> {
        let request =
            self.build_room_request(Method::PUT, to.chat.as_str(), &["send", "m.room.message", transaction]);
        let SendResponse { event_id } = send_request(request.json(&content)).await?;
        Ok(Receipt { id: Some(event_id), timestamp: None })
    }

    /// Builds the error for an oversized upload, with this homeserver's configured limit.
    async fn build_too_large_error(&self) -> PlatformError {
        let config = send_request::<Value>(self.build_request(Method::GET, "client/v1/media/config")).await;
        let limit = config.ok().and_then(|config| config["m.upload.size"].as_u64());
        PlatformError::TooLarge(limit.unwrap_or(CAPABILITIES.max_file_bytes))
    }
}

/// The empty `m.mentions` keeps a server from looking for names in the text.
fn build_text_content(message: &OutgoingMessage) -> Value {
    let is_progress = matches!(message.purpose, Purpose::Progress | Purpose::ProgressEnd);
    let kind = if is_progress { "m.notice" } else { "m.text" };
    let mut content = json!({"msgtype": kind, "body": message.plain, "m.mentions": {}});
    if let Some(html) = &message.markup {
        content["format"] = "org.matrix.custom.html".into();
        content["formatted_body"] = html.as_str().into();
    }
    content
}

/// Adds the thread of `to` and the `reply_to` relation to `content`.
fn add_relation(mut content: Value, to: &Address, reply_to: Option<&MessageId>) -> Value {
    content["m.relates_to"] = match (&to.thread, reply_to) {
        (Some(root), _) => json!({
            "rel_type": "m.thread",
            "event_id": root,
            "is_falling_back": reply_to.is_none(),
            "m.in_reply_to": {"event_id": reply_to.map_or(root.as_str(), MessageId::as_str)},
        }),
        (None, Some(id)) => json!({"m.in_reply_to": {"event_id": id}}),
        (None, None) => return content,
    };
    content
}
