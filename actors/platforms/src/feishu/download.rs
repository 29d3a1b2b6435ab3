//! Downloads of message resources. A resource of 100 MB or more is served only in ranges.

use std::path::Path;

use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::{Method, NetError};
use tokio::io::AsyncWriteExt;

use super::api::{Api, map_download_error};

const RANGE_REQUIRED_CODE: &str = "234037";
const RANGE_BYTES: u64 = 8 << 20;

/// Writes the resource at the API path `resource` to `path`, and returns its file name.
pub async fn download_resource(
    api: &Api,
    resource: &str,
    path: &Path,
    max_bytes: u64,
) -> PlatformResult<Option<String>> {
    match api.build_request(Method::GET, resource).await?.download(path, max_bytes).await {
        Err(NetError::Status { excerpt, .. }) if excerpt.contains(RANGE_REQUIRED_CODE) => {
            let result = download_ranges(api, resource, path, max_bytes).await;
            if result.is_err() {
                drop(tokio::fs::remove_file(path).await);
            }
            result
        }
        result => Ok(result.map_err(map_download_error)?.head.file_name()),
    }
}

async fn download_ranges(
    api: &Api,
    resource: &str,
    path: &Path,
    max_bytes: u64,
) -> PlatformResult<Option<String>> {
    let convert_error = |error: std::io::Error| NetError::Disk(error.to_string());
    let mut file = tokio::fs::File::create(path).await.map_err(convert_error)?;
    let mut offset = 0;
    let mut total_bytes = u64::MAX;
    loop {
        let range = format!("bytes={offset}-{}", (offset + RANGE_BYTES).min(total_bytes) - 1);
        let request =
            api.build_request(Method::GET, resource).await?.header("range", &range).limit(RANGE_BYTES);
        let mut response = request.stream().await.map_err(map_download_error)?;
        let invalid_range =
            || PlatformError::Permanent(format!("the response does not match Range: {range}"));
        let content_range =
            response.header("content-range").filter(|value| value.starts_with(&format!("bytes {offset}-")));
        total_bytes = content_range
            .and_then(|value| value.rsplit_once('/')?.1.parse().ok())
            .ok_or_else(invalid_range)?;
        if total_bytes > max_bytes {
            return Err(PlatformError::TooLarge(max_bytes));
        }
        let start_offset = offset;
        while let Some(chunk) = response.next_chunk().await? {
            file.write_all(&chunk).await.map_err(convert_error)?;
            offset += chunk.len() as u64;
        }
        if offset == start_offset || offset > total_bytes {
            return Err(invalid_range());
        } else if offset == total_bytes {
            file.flush().await.map_err(convert_error)?;
            return Ok(response.file_name());
        }
    }
}
