//! The AI bot's files: encrypted downloads, and uploads in chunks over the socket.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tetherline_protocol::chat::{Address, Attachment, MediaKind, Receipt, Upload};
use tetherline_protocol::platform::{PlatformError, PlatformResult};

use super::connection::BotConnection;
use super::send;
use crate::context::AdapterContext;
use crate::wecom::crypto::Cipher;
use crate::wecom::get_media_type;

const CHUNK_BYTES: usize = 512 * 1024;
const MAX_PADDING_BYTES: u64 = 32;

pub fn build_attachment(kind: MediaKind, media: &Value) -> Option<Attachment> {
    let handle = format!("{} {}", media["aeskey"].as_str().unwrap_or_default(), media["url"].as_str()?);
    Some(Attachment { kind, name: None, size: None, handle, transcript: None })
}

pub async fn download_file(
    context: &AdapterContext,
    file: &Attachment,
    path: &Path,
    max_bytes: u64,
) -> PlatformResult<Option<String>> {
    let (key, url) = file.handle.split_once(' ').unwrap_or_default();
    let downloaded =
        context.http.get(url).download(path, max_bytes.saturating_add(MAX_PADDING_BYTES)).await?;
    if let Some(cipher) = Cipher::new(key) {
        let path = path.to_owned();
        let decrypt = move || std::fs::write(&path, cipher.decrypt(std::fs::read(&path).ok()?)?).ok();
        let decrypted = tokio::task::spawn_blocking(decrypt).await.ok().flatten();
        decrypted.ok_or_else(|| PlatformError::Permanent("the file cannot be decrypted".to_owned()))?;
    }
    Ok(downloaded.head.file_name().map(|name| percent_decode_str(&name).decode_utf8_lossy().into_owned()))
}

pub async fn upload_file(connection: &BotConnection, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
    let path = file.path.clone();
    let read = move || std::fs::read(path).map(|bytes| (hex::encode(Md5::digest(&bytes)), bytes));
    let read = tokio::task::spawn_blocking(read).await.unwrap_or_else(|panic| Err(panic.into()));
    let (md5, bytes) =
        read.map_err(|error| PlatformError::Permanent(format!("cannot read {}: {error}", file.name)))?;
    let kind = get_media_type(file);
    let chunks = bytes.chunks(CHUNK_BYTES);
    let init_request = json!({"type": kind, "filename": file.name, "total_size": bytes.len(), "total_chunks": chunks.len(), "md5": md5});
    let upload_id = &connection.call("aibot_upload_media_init", init_request).await?["upload_id"];
    for (index, chunk) in chunks.enumerate() {
        let chunk = json!({"upload_id": upload_id, "chunk_index": index, "base64_data": BASE64_STANDARD.encode(chunk)});
        connection.call("aibot_upload_media_chunk", chunk).await?;
    }
    let media = connection.call("aibot_upload_media_finish", json!({"upload_id": upload_id})).await?;
    send::send_proactive_message(connection, to, kind, json!({"media_id": media["media_id"]})).await
}
