//! Messages and files to a space.

use serde_json::{Value, json};
use tetherline_protocol::chat::{Address, Button, OutgoingMessage, Receipt, Timestamp, Upload};
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::{Method, Multipart};

use super::GoogleChat;

impl GoogleChat {
    pub(super) async fn create_message(
        &self,
        to: &Address,
        key: &str,
        mut message: Value,
    ) -> PlatformResult<Receipt> {
        let mut query = vec![("requestId", key)];
        if let Some(thread) = &to.context {
            message["thread"] = json!({"name": thread});
            // Without this option the thread is ignored.
            query.push(("messageReplyOption", "REPLY_MESSAGE_FALLBACK_TO_NEW_THREAD"));
        }
        let request = self.build_request(Method::POST, &format!("v1/{}/messages", to.chat)).await?;
        let created: Value = request.query(&query).json(&message).send().await?.error_for_status()?.json()?;
        let at = created["createTime"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
        let timestamp = at.map(|at| Timestamp { at: at.as_millisecond(), sequence: None });
        Ok(Receipt { id: created["name"].as_str().map(Into::into), timestamp })
    }

    /// Uploads a file, and returns the reference that a message attaches.
    pub(super) async fn upload_attachment(&self, to: &Address, file: &Upload) -> PlatformResult<Value> {
        let path = format!("upload/v1/{}/attachments:upload?uploadType=multipart", to.chat);
        let metadata = json!({"filename": file.name}).to_string();
        let parts = Multipart::default().bytes("metadata", "metadata", "application/json", metadata);
        let parts = parts.file("media", &file.name, &file.mime, &file.path).related();
        let response = self.build_request(Method::POST, &path).await?.multipart(parts).send().await?;
        if response.status == 403 {
            return Err(PlatformError::Permanent(
                "Google Chat does not let this app upload files".to_owned(),
            ));
        }
        Ok(json!({"attachmentDataRef": response.error_for_status()?.json::<Value>()?["attachmentDataRef"]}))
    }
}

pub fn build_message_body(message: &OutgoingMessage) -> Value {
    let mut content = json!({"text": message.markup.as_ref().unwrap_or(&message.plain)});
    if !message.buttons.is_empty() {
        let widget =
            json!({"buttonList": {"buttons": message.buttons.iter().map(build_button).collect::<Value>()}});
        content["cardsV2"] = json!([{"cardId": "buttons", "card": {"sections": [{"widgets": [widget]}]}}]);
    }
    content
}

fn build_button(button: &Button) -> Value {
    let action = json!({"function": "press", "parameters": [{"key": "button", "value": button.data}]});
    json!({"text": button.label, "onClick": {"action": action}})
}

/// Maps a bad request with markup or buttons to `Format`, so that the hub retries without them.
pub fn map_format_error(error: PlatformError, message: &OutgoingMessage) -> PlatformError {
    let is_formatted = message.markup.is_some() || !message.buttons.is_empty();
    match error {
        PlatformError::Permanent(reason) if is_formatted && reason.contains("INVALID_ARGUMENT") => {
            PlatformError::Format(reason)
        }
        error => error,
    }
}
