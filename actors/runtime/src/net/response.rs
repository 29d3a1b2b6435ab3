//! HTTP responses, buffered or streamed.

use std::ops::Deref;
use std::path::Path;
use std::time::{Duration, SystemTime};

use actix_web::http::header::{ContentDisposition, HeaderMap, HttpDate};
use awc::ClientResponse;
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use serde::Deserialize;
use tokio::io::AsyncWriteExt;

use super::{NetError, NetResult};
use crate::redact;

const EXCERPT_CHARS: usize = 300;
const MAX_ERROR_BODY_BYTES: u64 = 64 * 1024;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, Default)]
pub struct ResponseHead {
    pub status: u16,
    headers: HeaderMap,
}

impl ResponseHead {
    pub(super) fn new(status: u16, headers: HeaderMap) -> Self {
        Self { status, headers }
    }

    /// How far the system clock is ahead of the `Date` header. Zero if it is behind.
    pub(super) fn measure_clock_offset(&self) -> Option<Duration> {
        let date = self.header("date")?.parse::<HttpDate>().ok()?;
        Some(SystemTime::from(date).elapsed().unwrap_or_default())
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    /// `Retry-After`, given in seconds or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        let wait = match value.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
            Err(_) => {
                SystemTime::from(value.parse::<HttpDate>().ok()?).duration_since(SystemTime::now()).ok()?
            }
        };
        Some(wait.min(MAX_RETRY_AFTER))
    }

    /// The name in `Content-Disposition`. Not safe as a path.
    pub fn file_name(&self) -> Option<String> {
        let disposition = self.headers.get("content-disposition")?;
        let disposition = ContentDisposition::from_raw(disposition).ok()?;
        let extended = disposition.get_filename_ext().map(|name| String::from_utf8_lossy(&name.value).into());
        extended.or_else(|| disposition.get_filename().map(str::to_owned))
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    pub head: ResponseHead,
    pub body: Bytes,
}

impl Deref for Response {
    type Target = ResponseHead;

    fn deref(&self) -> &ResponseHead {
        &self.head
    }
}

impl Response {
    /// Turns a status other than success into [`NetError::Status`].
    pub fn error_for_status(self) -> NetResult<Self> {
        if self.is_success() { Ok(self) } else { Err(self.to_error()) }
    }

    pub fn to_error(&self) -> NetError {
        let excerpt = redact::scrub(self.text().trim()).chars().take(EXCERPT_CHARS).collect::<String>();
        let excerpt = excerpt.replace(char::is_control, " ");
        NetError::Status { status: self.status, retry_after: self.retry_after(), excerpt }
    }

    /// Parses the body, whatever its content type. If a failed call's body does not parse, as a
    /// gateway's error page will not, the error is the status.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> NetResult<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            if self.is_success() { NetError::Malformed(error.to_string()) } else { self.to_error() }
        })
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }
}

pub struct StreamingResponse {
    head: ResponseHead,
    body: ClientResponse,
    host: String,
    idle_timeout: Duration,
    limit: u64,
    content_length: Option<u64>,
    received_bytes: u64,
}

#[derive(Clone, Debug)]
pub struct Downloaded {
    pub head: ResponseHead,
    pub size: u64,
}

impl Deref for StreamingResponse {
    type Target = ResponseHead;

    fn deref(&self) -> &ResponseHead {
        &self.head
    }
}

impl StreamingResponse {
    pub(super) fn new(body: ClientResponse, host: String, idle_timeout: Duration, limit: u64) -> Self {
        let head = ResponseHead { status: body.status().as_u16(), headers: body.headers().clone() };
        let content_length = head.header("content-length").and_then(|length| length.parse().ok());
        Self { head, body, host, idle_timeout, limit, content_length, received_bytes: 0 }
    }

    /// The next piece of the body, or `None` once all of it has come.
    pub async fn next_chunk(&mut self) -> NetResult<Option<Bytes>> {
        let content_length = self.content_length.unwrap_or(0);
        if content_length > self.limit {
            return Err(NetError::TooLarge(self.limit));
        }
        let next = tokio::time::timeout(self.idle_timeout, self.body.next()).await;
        let next = next.map_err(|_| NetError::timeout(&self.host, self.idle_timeout))?;
        let chunk = next.transpose().map_err(|error| NetError::broken(&self.host, error))?;
        self.received_bytes += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        match chunk {
            Some(_) if self.received_bytes > self.limit => Err(NetError::TooLarge(self.limit)),
            None if self.received_bytes < content_length => {
                Err(NetError::broken(&self.host, "the response body is truncated"))
            }
            chunk => Ok(chunk),
        }
    }

    pub async fn read_to_end(mut self) -> NetResult<Response> {
        let mut body = BytesMut::new();
        while let Some(chunk) = self.next_chunk().await? {
            body.unsplit(chunk.into());
        }
        Ok(Response { head: self.head, body: body.freeze() })
    }

    /// Writes the body to `path`. A failure leaves no file.
    pub async fn save(mut self, path: &Path) -> NetResult<Downloaded> {
        if let Err(error) = self.write_to_file(path).await {
            let _ = tokio::fs::remove_file(path).await;
            return Err(error);
        }
        Ok(Downloaded { head: self.head, size: self.received_bytes })
    }

    async fn write_to_file(&mut self, path: &Path) -> NetResult<()> {
        let disk_error = |error: std::io::Error| NetError::Disk(error.to_string());
        let mut file = tokio::fs::File::create(path).await.map_err(disk_error)?;
        while let Some(chunk) = self.next_chunk().await? {
            file.write_all(&chunk).await.map_err(disk_error)?;
        }
        file.flush().await.map_err(disk_error)
    }

    pub(super) async fn error_for_status(self) -> NetResult<Self> {
        if self.is_success() {
            return Ok(self);
        }
        let empty_response = Response { head: self.head.clone(), body: Bytes::new() };
        Err(Self { limit: MAX_ERROR_BODY_BYTES, ..self }
            .read_to_end()
            .await
            .unwrap_or(empty_response)
            .to_error())
    }
}
