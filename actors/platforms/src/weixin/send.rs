//! Outbound calls: messages of one item each, typing indicators and encrypted files.

use std::fs::File;
use std::path::Path;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::chat::{Address, Attachment, MediaKind, OutgoingMessage, Receipt, Upload};
use tetherline_protocol::ids::{MessageId, UserId};
use tetherline_protocol::platform::{ActivityIndicator, Platform, PlatformError, PlatformResult};
use tetherline_protocol::{MINUTE, Millis};
use tetherline_runtime::clock;
use tetherline_runtime::net::{NetError, percent_encode};

use super::api::Api;
use super::cipher::{self, BLOCK_BYTES, Key};
use super::items::FileSource;
use super::rejections::SendContent;
use super::{CAPABILITIES, WeChat};
use crate::string_or_number::StringOrNumber;

const TYPING_TICKET_TTL: Millis = 10 * MINUTE;

/// The response to any outbound call.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ApiResponse {
    message_id: StringOrNumber,
    typing_ticket: StringOrNumber,
    upload_param: StringOrNumber,
    upload_full_url: StringOrNumber,
}

#[async_trait(?Send)]
impl Platform for WeChat {
    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        let text = message.markup.as_ref().unwrap_or(&message.plain);
        let item = json!({"type": 1, "text_item": {"text": text}});
        let send = async |token: Option<&str>| self.send_item(to, token, &message.key, item).await;
        self.send_and_classify_rejection(to, SendContent::Text(&message.plain), send).await
    }

    async fn set_activity_indicator(
        &self,
        to: &Address,
        _: Option<&MessageId>,
        indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        let api = self.get_api().await?;
        let ticket = self.get_typing_ticket(&api, to).await?;
        let status = if indicator == ActivityIndicator::Ended { 2 } else { 1 };
        let body = json!({"ilink_user_id": to.chat, "typing_ticket": ticket, "status": status});
        api.call("sendtyping", body).await.map(drop)
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        let send = async |token: Option<&str>| self.send_file(to, token, file).await;
        self.send_and_classify_rejection(to, SendContent::File(&file.path.to_string_lossy()), send).await
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        let api = self.get_api().await?;
        let source: FileSource = serde_json::from_str(&file.handle).unwrap_or_default();
        let key = source.decode_key().map_err(|problem| PlatformError::Permanent(problem.into()))?;
        let url =
            source.build_url(&api.cdn).ok_or(PlatformError::Permanent("the message names no file".into()))?;
        let padding = if key.is_some() { BLOCK_BYTES } else { 0 };
        api.http.get(url).download(path, max_bytes.saturating_add(padding)).await.map_err(
            |error| match error {
                NetError::TooLarge(_) => NetError::TooLarge(max_bytes),
                error => error,
            },
        )?;
        if let Some(key) = key {
            let path = path.to_owned();
            run_blocking(move || {
                let file = File::options().read(true).write(true).open(&path)?;
                cipher::decrypt_in_place(&key, &file).inspect_err(|_| drop(std::fs::remove_file(&path)))
            })
            .await?;
        }
        Ok(None)
    }
}

impl WeChat {
    async fn send_file(&self, to: &Address, token: Option<&str>, file: &Upload) -> PlatformResult<Receipt> {
        let api = self.get_api().await?;
        let key: Key = rand::random();
        let path = file.path.clone();
        let directory = self.context.data_dir.clone();
        let (ciphertext, plaintext_info) = run_blocking(move || {
            let ciphertext = tempfile::NamedTempFile::new_in(directory)?;
            let plaintext_info = cipher::encrypt(&key, File::open(path)?, ciphertext.as_file())?;
            Ok((ciphertext, plaintext_info))
        })
        .await?;
        // An upload and an item number their kinds differently.
        let (media_type, kind, field, mut detail) = match file.kind {
            MediaKind::Image => (1, 2, "image_item", json!({"mid_size": plaintext_info.ciphertext_size()})),
            _ if file.mime.starts_with("video/") => {
                (2, 5, "video_item", json!({"video_size": plaintext_info.ciphertext_size()}))
            }
            _ => (3, 4, "file_item", json!({"file_name": file.name, "len": plaintext_info.size.to_string()})),
        };
        let file_key = hex::encode(rand::random::<Key>());
        let key = hex::encode(key);
        let request_body = json!({
            "filekey": file_key, "media_type": media_type, "to_user_id": to.chat, "rawsize": plaintext_info.size,
            "rawfilemd5": plaintext_info.md5, "filesize": plaintext_info.ciphertext_size(), "no_need_thumb": true, "aeskey": key,
        });
        let upload_target: ApiResponse = api.call("getuploadurl", request_body).await?.json()?;
        let param = upload_ciphertext(&api, &upload_target, &file_key, ciphertext.path()).await?;
        detail["media"] =
            json!({"encrypt_query_param": param, "aes_key": BASE64_STANDARD.encode(key), "encrypt_type": 1});
        self.send_item(to, token, &file.key, json!({"type": kind, field: detail})).await
    }

    async fn send_item(
        &self,
        to: &Address,
        token: Option<&str>,
        key: &str,
        item: Value,
    ) -> PlatformResult<Receipt> {
        let api = self.get_api().await?;
        let send_message = async |token: Option<&str>| -> PlatformResult<ApiResponse> {
            let mut message = json!({
                "from_user_id": "", "to_user_id": to.chat, "client_id": key,
                "message_type": 2, "message_state": 2, "item_list": [item],
            });
            if let Some(token) = token {
                message["context_token"] = token.into();
            }
            Ok(api.call("sendmessage", json!({"msg": message})).await?.json()?)
        };
        let response = match send_message(token).await {
            // An expired `context_token` has the same code as an exhausted quota. The retry counts as
            // delivered only if it returns a `message_id`; otherwise the message stays in the outbox.
            Err(error @ PlatformError::AwaitUser(_)) if token.is_some() => send_message(None)
                .await
                .ok()
                .filter(|response| !response.message_id.is_empty())
                .ok_or(error)?,
            result => result?,
        };
        if response.message_id.is_empty() {
            tracing::info!(
                "WeChat returned no message_id for message {key}, so it may not have been delivered"
            );
        }
        Ok(Receipt { id: response.message_id.non_empty().map(MessageId::from), timestamp: None })
    }

    async fn get_typing_ticket(&self, api: &Api, to: &Address) -> PlatformResult<String> {
        let user = UserId::from(to.chat.as_str());
        if let Some((ticket_user, ticket, at)) = &*self.typing_ticket.borrow()
            && *ticket_user == user
            && clock::now() - at < TYPING_TICKET_TTL
        {
            return Ok(ticket.clone());
        }
        let context = self.load_context_token(&to.chat).await;
        let request_body =
            json!({"ilink_user_id": user, "context_token": select_context_token(context.as_ref(), to)});
        let ticket = api.call("getconfig", request_body).await?.json::<ApiResponse>()?.typing_ticket.0;
        self.typing_ticket.replace(Some((user, ticket.clone(), clock::now())));
        Ok(ticket)
    }
}

/// The stored token, or else that of the message which is being answered.
pub fn select_context_token<'a>(stored: Option<&'a (Millis, String)>, to: &'a Address) -> Option<&'a str> {
    stored.map(|(_, token)| token.as_str()).or(to.context.as_deref())
}

/// Uploads the file at `ciphertext_path`, and returns the CDN's `x-encrypted-param` for it.
async fn upload_ciphertext(
    api: &Api,
    upload_target: &ApiResponse,
    file_key: &str,
    ciphertext_path: &Path,
) -> PlatformResult<String> {
    let build_cdn_url = || {
        format!(
            "{}/upload?encrypted_query_param={}&filekey={file_key}",
            api.cdn,
            percent_encode(&upload_target.upload_param)
        )
    };
    let url = upload_target.upload_full_url.non_empty().map_or_else(build_cdn_url, str::to_owned);
    let response = api.http.post(url).file("application/octet-stream", ciphertext_path).send().await?;
    let reason = format!(
        "the upload failed with HTTP {} {}",
        response.status,
        response.header("x-error-message").unwrap_or_default()
    );
    match response.header("x-encrypted-param") {
        Some(param) if response.is_success() => Ok(param.to_owned()),
        _ if (400..500).contains(&response.status) => Err(PlatformError::Permanent(reason)),
        _ => Err(PlatformError::Transient(reason)),
    }
}

async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> PlatformResult<T> {
    let result = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into()));
    result.map_err(|error| PlatformError::Permanent(format!("the file cannot be used: {error}")))
}
