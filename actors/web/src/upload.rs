//! Files into and out of HTTP bodies, streamed so that their size costs no memory.

use std::path::{Path, PathBuf};

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::http::header::{
    Charset, ContentDisposition, DispositionParam, DispositionType, ExtendedValue,
};
use actix_web::web::{self, Payload};
use futures_util::StreamExt;
use tempfile::TempPath;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::io::ReaderStream;

use crate::error::{ApiError, ApiResult};
use crate::text;

pub const MAX_FILE_BYTES: u64 = 100 << 20;

/// Writes `body` to a hidden temporary file in `directory`, which is deleted unless it is persisted.
pub async fn receive_to_temp_file(mut body: Payload, directory: PathBuf) -> ApiResult<TempPath> {
    let (file, path) = web::block(move || {
        // Opened as any new file is, so that its mode follows the umask.
        let create = |path: &Path| std::fs::File::create_new(path);
        tempfile::Builder::new().prefix(".upload-").make_in(directory, create)
    })
    .await??
    .into_parts();
    let mut file = File::from_std(file);
    let mut size = 0;
    while let Some(chunk) = body.next().await {
        let chunk = chunk.map_err(|error| ApiError::bad_request(|lang| text::failed(lang, &error)))?;
        size += chunk.len() as u64;
        if size > MAX_FILE_BYTES {
            let localize = |lang| text::too_large(lang, MAX_FILE_BYTES >> 20);
            return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, localize));
        }
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    file.sync_all().await?;
    Ok(path)
}

/// Always a download of unknown type, so that no browser runs what a file holds.
pub async fn build_download_response(path: &Path, name: &str) -> ApiResult<HttpResponse> {
    let size = get_regular_file_size(path).await?;
    let name =
        ExtendedValue { charset: Charset::Ext("UTF-8".into()), language_tag: None, value: name.into() };
    let parameters = vec![DispositionParam::FilenameExt(name)];
    Ok(HttpResponse::Ok()
        .content_type("application/octet-stream")
        .insert_header(ContentDisposition { disposition: DispositionType::Attachment, parameters })
        .no_chunking(size)
        .streaming(ReaderStream::with_capacity(File::open(path).await?.take(size), 64 * 1024)))
}

/// Fails unless `path` is a regular file: opening a pipe or a device could block forever.
pub async fn get_regular_file_size(path: &Path) -> ApiResult<u64> {
    let metadata = tokio::fs::metadata(path).await?;
    if metadata.is_file() { Ok(metadata.len()) } else { Err(ApiError::bad_request(text::not_a_file)) }
}

/// Whether `name` is an image format that a browser displays without running scripts.
pub fn is_safe_image(name: &str) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    ["png", "jpg", "jpeg", "gif", "webp"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}
