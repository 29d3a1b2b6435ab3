//! Posts and files to a channel, and downloads from the server.

use std::borrow::Cow;
use std::path::Path;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tetherline_protocol::Millis;
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::chat::{Address, Attachment, OutgoingMessage, Receipt, Timestamp, Upload};
use tetherline_protocol::ids::{MessageId, ThreadId};
use tetherline_protocol::platform::{ActivityIndicator, Platform, PlatformError, PlatformResult};
use tetherline_runtime::net::{Method, Multipart, percent_encode};

use super::{CAPABILITIES, Mattermost, send_request};

#[derive(Deserialize)]
struct CreatePostResponse {
    id: MessageId,
    create_at: Millis,
}

#[derive(Deserialize)]
struct UploadResponse {
    file_infos: [FileInfo; 1],
}

#[derive(Deserialize)]
struct FileInfo {
    id: String,
}

#[async_trait(?Send)]
impl Platform for Mattermost {
    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        self.create_post(to, &message.key, json!({"message": render_markdown(message)})).await
    }

    async fn edit(
        &self,
        _channel: &Address,
        id: &MessageId,
        message: &OutgoingMessage,
    ) -> PlatformResult<()> {
        let request =
            self.build_request(Method::PUT, &format!("posts/{}/patch", percent_encode(id.as_str())));
        send_request::<IgnoredAny>(request.json(&json!({"message": render_markdown(message)})))
            .await
            .map(drop)
    }

    async fn delete(&self, _channel: &Address, id: &MessageId) -> PlatformResult<()> {
        send_request::<IgnoredAny>(
            self.build_request(Method::DELETE, &format!("posts/{}", percent_encode(id.as_str()))),
        )
        .await
        .map(drop)
    }

    async fn set_activity_indicator(
        &self,
        channel: &Address,
        _message_id: Option<&MessageId>,
        indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        if indicator == ActivityIndicator::Ended {
            return Ok(());
        }
        let typing = json!({"channel_id": channel.chat, "parent_id": get_thread_root(channel)});
        send_request::<IgnoredAny>(self.build_request(Method::POST, "users/me/typing").json(&typing))
            .await
            .map(drop)
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        let form = Multipart::default()
            .text("channel_id", &to.chat)
            .file("files", &file.name, &file.mime, &file.path);
        let UploadResponse { file_infos: [info] } =
            match send_request(self.build_request(Method::POST, "files").multipart(form)).await {
                Err(PlatformError::TooLong) => Err(PlatformError::Permanent(
                    "the file is larger than this Mattermost server allows".to_owned(),
                )),
                uploaded => uploaded,
            }?;
        self.create_post(to, &file.key, json!({"message": "", "file_ids": [info.id]})).await
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        let request = self.build_request(Method::GET, &format!("files/{}", percent_encode(&file.handle)));
        Ok(request.download(path, max_bytes).await?.head.file_name().filter(|_| file.name.is_none()))
    }
}

impl Mattermost {
    async fn create_post(&self, to: &Address, key: &str, mut post: Value) -> PlatformResult<Receipt> {
        post["channel_id"] = json!(to.chat);
        // The server drops a repeat of this id for half a minute, which covers a quick retry.
        post["pending_post_id"] = key.into();
        let mut create = async |root: &str| {
            post["root_id"] = root.into();
            send_request::<CreatePostResponse>(self.build_request(Method::POST, "posts").json(&post)).await
        };
        let CreatePostResponse { id, create_at } = match create(get_thread_root(to)).await {
            // The thread was deleted, but its channel can still have the message.
            Err(PlatformError::Permanent(reason)) if reason.contains("root_id") => create("").await,
            created => created,
        }?;
        Ok(Receipt { id: Some(id), timestamp: Some(Timestamp { at: create_at, sequence: None }) })
    }
}

fn get_thread_root(address: &Address) -> &str {
    address.thread.as_ref().map(ThreadId::as_str).or(address.context.as_deref()).unwrap_or_default()
}

/// Every post is Markdown, so plain text has to be escaped.
fn render_markdown(message: &OutgoingMessage) -> Cow<'_, str> {
    message.markup.as_deref().map_or_else(|| tetherline_markup::escape(&message.plain).into(), Cow::Borrowed)
}
