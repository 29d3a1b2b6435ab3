//! Messages, reactions and files to Slack, and files from it.

use std::path::Path;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_markup::truncate;
use tetherline_protocol::Millis;
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::chat::{Address, Attachment, Button, ButtonStyle, OutgoingMessage, Receipt, Upload};
use tetherline_protocol::ids::{MessageId, ThreadId};
use tetherline_protocol::platform::{ActivityIndicator, Platform, PlatformError, PlatformResult};
use tetherline_runtime::clock;

use super::{CAPABILITIES, Slack, wire};

pub const MAX_SECTION_CHARS: usize = 3000;
const MAX_LABEL_CHARS: usize = 75;
/// How far our clock may be ahead of Slack's.
const MAX_CLOCK_SKEW: Millis = 300_000;

#[async_trait(?Send)]
impl Platform for Slack {
    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        #[derive(Deserialize)]
        struct PostMessageResponse {
            ts: String,
        }
        if let Some(ts) = self.find_previous_post(to, &message.key).await? {
            return Ok(build_receipt(&ts));
        }
        let mut body = add_content(build_destination(to), message)?;
        body["unfurl_links"] = false.into();
        body["unfurl_media"] = false.into();
        body["metadata"] = json!({"event_type": "tetherline_message", "event_payload": {"key": message.key}});
        let started_at = clock::now();
        let posted = self.api.post_json::<PostMessageResponse>("chat.postMessage", &body).await;
        if matches!(posted, Err(PlatformError::Transient(_))) {
            self.unconfirmed_sends.insert(&message.key, started_at);
        }
        Ok(build_receipt(&posted?.ts))
    }

    async fn edit(&self, to: &Address, id: &MessageId, message: &OutgoingMessage) -> PlatformResult<()> {
        // Blocks that are not mentioned would stay, and `parse` would default to making links.
        let body = json!({"channel": to.chat, "ts": id, "blocks": [], "parse": "none"});
        self.api.post_json::<Value>("chat.update", &add_content(body, message)?).await.map(drop)
    }

    async fn delete(&self, to: &Address, id: &MessageId) -> PlatformResult<()> {
        self.api.post_json::<Value>("chat.delete", &json!({"channel": to.chat, "ts": id})).await.map(drop)
    }

    async fn set_activity_indicator(
        &self,
        to: &Address,
        message_id: Option<&MessageId>,
        indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        let (method, message_id) = match (indicator, message_id) {
            (ActivityIndicator::Started, Some(message_id)) => ("reactions.add", message_id),
            (ActivityIndicator::Ended, Some(message_id)) => ("reactions.remove", message_id),
            _ => return Ok(()),
        };
        let pairs = [("channel", to.chat.as_str()), ("timestamp", message_id.as_str()), ("name", "eyes")];
        self.api.post_form::<Value>(method, &pairs).await.map(drop)
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        #[derive(Deserialize)]
        struct UploadUrlResponse {
            upload_url: String,
            file_id: String,
        }
        let size = file.size.to_string();
        let target: UploadUrlResponse = self
            .api
            .post_form("files.getUploadURLExternal", &[("filename", &file.name), ("length", &size)])
            .await?;
        self.context
            .http
            .post(target.upload_url)
            .file("application/octet-stream", &file.path)
            .send()
            .await?
            .error_for_status()?;
        let files = json!([{"id": target.file_id, "title": file.name}]).to_string();
        let mut pairs = vec![("files", files.as_str()), ("channel_id", to.chat.as_str())];
        pairs.extend(get_thread_root(to).map(|root| ("thread_ts", root)));
        self.api.post_form::<Value>("files.completeUploadExternal", &pairs).await?;
        Ok(Receipt::default())
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        let info = self.get_file_info(file).await?;
        let address =
            info.download_url().ok_or(PlatformError::Permanent("Slack withholds the file".into()))?;
        let address = crate::hosts::validate_url(&self.context, address, &[".slack.com"])?;
        let request = self.context.http.get(address).bearer(&self.api.bot_token);
        let downloaded = request.download(path, max_bytes).await?;
        let is_html =
            downloaded.head.header("content-type").is_some_and(|kind| kind.starts_with("text/html"));
        if is_html && info.size != Some(downloaded.size) {
            let _ = tokio::fs::remove_file(path).await;
            let problem = "Slack sent its sign-in page: add the files:read scope, then reinstall the app";
            return Err(PlatformError::Permanent(problem.into()));
        }
        Ok(info.name.filter(|_| file.name.is_none()))
    }
}

impl Slack {
    /// A handle is the file's address, or its id where the event gave none.
    async fn get_file_info(&self, file: &Attachment) -> PlatformResult<wire::File> {
        #[derive(Deserialize)]
        struct FileInfoResponse {
            file: wire::File,
        }
        if file.handle.contains("://") {
            let url_private = Some(file.handle.clone());
            return Ok(wire::File { url_private, size: file.size, ..wire::File::default() });
        }
        Ok(self.api.post_form::<FileInfoResponse>("files.info", &[("file", &file.handle)]).await?.file)
    }

    /// Slack has no idempotency key, so after an unconfirmed send the history is searched for `key`.
    async fn find_previous_post(&self, to: &Address, key: &str) -> PlatformResult<Option<String>> {
        let Some(started_at) = self.unconfirmed_sends.take(key) else { return Ok(None) };
        let oldest = wire::format_ts(u64::try_from(started_at - MAX_CLOCK_SKEW).unwrap_or(0) * 1000);
        let found = match self.api.fetch_history(to.chat.as_str(), get_thread_root(to), &oldest).await {
            Err(error @ PlatformError::Transient(_)) => {
                self.unconfirmed_sends.insert(key, started_at);
                return Err(error);
            }
            // A duplicate is better than a late or lost message.
            found => found.unwrap_or_default(),
        };
        Ok(found
            .into_iter()
            .find(|message| message.metadata["event_payload"]["key"] == key)
            .map(|message| message.ts))
    }
}

pub fn escape_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn build_destination(to: &Address) -> Value {
    match get_thread_root(to) {
        Some(root) => json!({"channel": to.chat, "thread_ts": root}),
        None => json!({"channel": to.chat}),
    }
}

fn get_thread_root(to: &Address) -> Option<&str> {
    to.thread.as_ref().map(ThreadId::as_str).or(to.context.as_deref())
}

fn build_receipt(ts: &str) -> Receipt {
    Receipt { id: Some(ts.into()), timestamp: wire::parse_timestamp(ts) }
}

/// Markup alone goes as `text`. Buttons need blocks, and so does text that an edit must keep literal.
fn add_content(mut body: Value, message: &OutgoingMessage) -> PlatformResult<Value> {
    let text = message.markup.clone().unwrap_or_else(|| escape_text(&message.plain));
    if message.markup.is_none() || !message.buttons.is_empty() {
        if text.chars().count() > MAX_SECTION_CHARS {
            return Err(PlatformError::TooLong);
        }
        let text_object = match message.markup {
            Some(_) => json!({"type": "mrkdwn", "text": text, "verbatim": true}),
            None => json!({"type": "plain_text", "text": text, "emoji": false}),
        };
        let mut blocks = vec![json!({"type": "section", "text": text_object, "expand": true})];
        if !message.buttons.is_empty() {
            let buttons: Vec<_> = message.buttons.iter().enumerate().map(build_button).collect();
            blocks.push(json!({"type": "actions", "elements": buttons}));
        }
        body["blocks"] = blocks.into();
    }
    body["text"] = text.into();
    Ok(body)
}

fn build_button((index, button): (usize, &Button)) -> Value {
    let label =
        json!({"type": "plain_text", "text": truncate(&button.label, MAX_LABEL_CHARS), "emoji": false});
    let mut element =
        json!({"type": "button", "text": label, "action_id": index.to_string(), "value": button.data});
    match button.style {
        ButtonStyle::Normal => {}
        ButtonStyle::Primary => element["style"] = "primary".into(),
        ButtonStyle::Danger => element["style"] = "danger".into(),
    }
    element
}
