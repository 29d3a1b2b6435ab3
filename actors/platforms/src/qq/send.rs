//! Outbound calls. A message is always an array of segments: a string would be parsed for CQ codes,
//! with which an agent's text could mention everyone or attach a file from the peer's disk.

use std::path::Path;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::chat::{Address, Attachment, MediaKind, OutgoingMessage, Receipt, Upload};
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::platform::{ActivityIndicator, Platform, PlatformError, PlatformResult};

use super::events::{FileSource, id_to_json};
use super::{CAPABILITIES, LOGGED_OUT, Qq};
use crate::string_or_number::StringOrNumber;

/// The ID of the "OK hand" emoji.
const WORKING_EMOJI_ID: &str = "124";
/// As base64, a larger file would overflow a frame and so end the connection.
const MAX_INLINE_FILE_BYTES: u64 = 12_000_000;

/// The response to any outbound call. Paths in it are on the peer's machine and are never opened.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ApiResponse {
    message_id: StringOrNumber,
    url: StringOrNumber,
    base64: StringOrNumber,
}

#[async_trait(?Send)]
impl Platform for Qq {
    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        let text = json!({"type": "text", "data": {"text": message.plain}});
        if let Some(id) = message.reply_to.as_ref().filter(|_| to.group) {
            match self
                .send_segments(to, vec![json!({"type": "reply", "data": {"id": id}}), text.clone()])
                .await
            {
                // The peer has forgotten the message, or it was recalled.
                Err(PlatformError::Permanent(reason))
                    if !reason.starts_with(super::calls::UNCONFIRMED_PREFIX) => {}
                result => return result,
            }
        }
        self.send_segments(to, vec![text]).await
    }

    async fn set_activity_indicator(
        &self,
        to: &Address,
        message_id: Option<&MessageId>,
        indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        let (action, params) = match (to.group, message_id, indicator) {
            _ if !self.supports_indicators.get() => return Ok(()),
            (true, Some(id), ActivityIndicator::Started | ActivityIndicator::Ended) => (
                "set_msg_emoji_like",
                json!({"message_id": id_to_json(id.as_str()), "emoji_id": WORKING_EMOJI_ID, "set": indicator == ActivityIndicator::Started}),
            ),
            (false, _, ActivityIndicator::Started | ActivityIndicator::StillWorking) => {
                ("set_input_status", json!({"user_id": to.chat, "event_type": 1}))
            }
            _ => return Ok(()),
        };
        let result = self.call_action(action, params).await.map(drop);
        self.supports_indicators.set(result != Err(PlatformError::Unsupported));
        result
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        let path = file.path.clone();
        let encode =
            move || std::fs::read(path).map(|bytes| format!("base64://{}", BASE64_STANDARD.encode(bytes)));
        let content = tokio::task::spawn_blocking(encode).await.unwrap_or_else(|error| Err(error.into()));
        let content = content
            .map_err(|error| PlatformError::Permanent(format!("cannot read {}: {error}", file.name)))?;
        let kind = match file.kind {
            MediaKind::Image => "image",
            MediaKind::Voice => "record",
            MediaKind::File => {
                let action = if to.group { "upload_group_file" } else { "upload_private_file" };
                let mut params = build_recipient_params(to);
                params["name"] = file.name.as_str().into();
                params["file"] = content.into();
                return self.call_action(action, params).await.map(|_| Receipt::default());
            }
        };
        self.send_segments(to, vec![json!({"type": kind, "data": {"file": content}})]).await
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        let source: FileSource = serde_json::from_str(&file.handle).unwrap_or_default();
        let ApiResponse { url, base64, .. } = self.locate_file(file, &source).await?;
        if let Some(encoded) = base64.non_empty() {
            let bytes = BASE64_STANDARD
                .decode(encoded)
                .map_err(|error| PlatformError::Permanent(error.to_string()))?;
            if bytes.len() as u64 > max_bytes {
                return Err(PlatformError::TooLarge(max_bytes));
            }
            tokio::fs::write(path, bytes)
                .await
                .map_err(|error| PlatformError::Transient(error.to_string()))?;
        } else if is_http_url(&url) {
            self.context.http.get(url.0).download(path, max_bytes).await?;
        } else {
            let advice = "the OneBot peer gave only a path on its own disk; turn on its enableLocalFile2Url";
            return Err(PlatformError::Permanent(advice.to_owned()));
        }
        Ok((file.kind == MediaKind::Voice).then(|| "voice.mp3".to_owned()))
    }
}

impl Qq {
    async fn call_action(&self, action: &str, params: Value) -> PlatformResult<ApiResponse> {
        // The peer would fail the call permanently, although it can succeed once QQ is signed in again.
        let ensure_signed_in = || match self.logged_out.get() {
            true => Err(PlatformError::Transient(LOGGED_OUT.to_owned())),
            false => Ok(()),
        };
        ensure_signed_in()?;
        let result = self.rpc.call(action, params).await;
        // A logout shows in a failed call sooner than in a heartbeat.
        if matches!(result, Err(PlatformError::Permanent(_)))
            && let Ok(status) = self.rpc.call("get_status", json!({})).await
        {
            self.record_status(&status);
            ensure_signed_in()?;
        }
        Ok(ApiResponse::deserialize(result?).unwrap_or_default())
    }

    async fn send_segments(&self, to: &Address, segments: Vec<Value>) -> PlatformResult<Receipt> {
        let mut params = build_recipient_params(to);
        params["message"] = segments.into();
        let response =
            self.call_action(if to.group { "send_group_msg" } else { "send_private_msg" }, params).await?;
        Ok(Receipt { id: response.message_id.non_empty().map(MessageId::from), timestamp: None })
    }

    async fn locate_file(
        &self,
        file: &Attachment,
        FileSource { id, url, group }: &FileSource,
    ) -> PlatformResult<ApiResponse> {
        if file.kind == MediaKind::Voice {
            return self.call_action("get_record", json!({"file": id, "out_format": "mp3"})).await;
        }
        let linked = match (url, group) {
            (Some(url), _) if is_http_url(url) => {
                return Ok(ApiResponse { url: StringOrNumber(url.clone()), ..ApiResponse::default() });
            }
            (_, Some(group)) => {
                self.call_action("get_group_file_url", json!({"group_id": group, "file_id": id})).await
            }
            (_, None) => self.call_action("get_private_file_url", json!({"file_id": id})).await,
        };
        match linked {
            Ok(response) if is_http_url(&response.url) => Ok(response),
            Err(error @ PlatformError::Transient(_)) => Err(error),
            _ if file.size > Some(MAX_INLINE_FILE_BYTES) => Err(PlatformError::Permanent(
                "the OneBot peer has no link to it, and it is too large for the socket".to_owned(),
            )),
            _ => self.call_action("get_file", json!({"file_id": id})).await,
        }
    }
}

fn build_recipient_params(to: &Address) -> Value {
    match (to.group, &to.context) {
        (true, _) => json!({"group_id": id_to_json(to.chat.as_str())}),
        (false, Some(group)) => {
            json!({"user_id": id_to_json(to.chat.as_str()), "group_id": id_to_json(group)})
        }
        (false, None) => json!({"user_id": id_to_json(to.chat.as_str())}),
    }
}

fn is_http_url(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://")
}
