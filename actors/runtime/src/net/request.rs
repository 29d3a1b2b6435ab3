//! Builds and sends a request. An error in a builder method is returned when the request is sent.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use awc::error::{ConnectError, SendRequestError};
use awc::http::header::{self, HeaderName, HeaderValue};
use awc::http::{Method, Uri};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::Serialize;
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use super::body::{self, BodyPart, Multipart};
use super::proxy::is_secure;
use super::{
    Client, Downloaded, NetError, NetResult, Response, ResponseHead, Socket, StreamingResponse, handshake,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_MAX_RESPONSE_BYTES: u64 = 16 << 20;
/// An upload's timeout grows by one second for this many bytes.
const MIN_UPLOAD_BYTES_PER_SECOND: u64 = 32 * 1024;
const MAX_REDIRECTS: usize = 5;

#[must_use]
pub struct Request {
    client: Client,
    method: Method,
    url: String,
    headers: Vec<(HeaderName, HeaderValue)>,
    body: Vec<BodyPart>,
    timeout: Duration,
    max_response_bytes: u64,
    /// `None` if redirects are not followed.
    remaining_redirects: Option<usize>,
    builder_error: Option<String>,
}

impl Request {
    pub(super) fn new(client: Client, method: Method, url: String) -> Self {
        let headers = Vec::new();
        let body = Vec::new();
        let timeout = DEFAULT_TIMEOUT;
        let max_response_bytes = DEFAULT_MAX_RESPONSE_BYTES;
        Self {
            client,
            method,
            url,
            headers,
            body,
            timeout,
            max_response_bytes,
            remaining_redirects: None,
            builder_error: None,
        }
    }

    pub fn header(mut self, name: &str, value: impl Display) -> Self {
        match (HeaderName::try_from(name), HeaderValue::try_from(value.to_string())) {
            (Ok(name), Ok(value)) => self.headers.push((name, value)),
            _ => self.builder_error = Some(format!("the {name} header holds a character that HTTP forbids")),
        }
        self
    }

    pub fn bearer(self, token: impl Display) -> Self {
        self.header("authorization", format_args!("Bearer {token}"))
    }

    pub fn basic(self, user: &str, password: &str) -> Self {
        self.header(
            "authorization",
            format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))),
        )
    }

    /// Adds to the query, from a struct or from pairs: `&[("id", id)]`.
    pub fn query(mut self, pairs: &(impl Serialize + ?Sized)) -> Self {
        match serde_urlencoded::to_string(pairs) {
            Ok(query) if query.is_empty() => {}
            Ok(query) => self.url.extend([if self.url.contains('?') { "&" } else { "?" }, &query]),
            Err(error) => self.builder_error = Some(error.to_string()),
        }
        self
    }

    pub fn json(self, value: &(impl Serialize + ?Sized)) -> Self {
        self.with_encoded_body("application/json; charset=utf-8", serde_json::to_vec(value))
    }

    pub fn form(self, pairs: &(impl Serialize + ?Sized)) -> Self {
        self.with_encoded_body("application/x-www-form-urlencoded", serde_urlencoded::to_string(pairs))
    }

    pub fn bytes(self, content_type: &str, bytes: impl Into<Bytes>) -> Self {
        self.with_body(content_type, vec![BodyPart::Bytes(bytes.into())])
    }

    pub fn file(self, content_type: &str, path: &Path) -> Self {
        self.with_body(content_type, vec![BodyPart::File(path.to_owned())])
    }

    pub fn multipart(self, form: Multipart) -> Self {
        let (content_type, parts) = form.finish();
        self.with_body(&content_type, parts)
    }

    /// Sets the timeout of the whole request: 30 s by default, extended for a large upload. For a download or
    /// a stream it is the idle timeout.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets the maximum response size in bytes; 16 MiB by default.
    pub fn limit(self, max_response_bytes: u64) -> Self {
        Self { max_response_bytes, ..self }
    }

    /// Follows redirects of a GET. No header goes along to another origin, and https stays https.
    pub fn follow_redirects(self) -> Self {
        Self { remaining_redirects: Some(MAX_REDIRECTS), ..self }
    }

    /// Sends the request and reads the whole response, whatever its status: see
    /// [`Response::error_for_status`].
    pub async fn send(mut self) -> NetResult<Response> {
        let started_at = Instant::now();
        let streaming = self.start().await?;
        let read = timeout_at(started_at + self.timeout, streaming.read_to_end()).await;
        read.map_err(|_| self.timeout_error())?
    }

    /// Sends the request and streams the response. A non-success status is an error.
    pub async fn stream(mut self) -> NetResult<StreamingResponse> {
        self.start().await?.error_for_status().await
    }

    /// Streams the response into `path`, following redirects. A failure leaves no file.
    pub async fn download(self, path: &Path, max_bytes: u64) -> NetResult<Downloaded> {
        self.follow_redirects().limit(max_bytes).stream().await?.save(path).await
    }

    /// Opens a WebSocket that times out after `idle_timeout` without a frame of any kind.
    pub async fn websocket(self, idle_timeout: Duration) -> NetResult<Socket> {
        let excerpt =
            format!("from {} in place of a WebSocket", self.parse_uri()?.host().unwrap_or_default());
        let result = self.try_upgrade(idle_timeout).await?;
        result.map_err(|head| NetError::Status {
            status: head.status,
            retry_after: head.retry_after(),
            excerpt,
        })
    }

    /// As [`Request::websocket`], but returns the response head if the server rejects the upgrade.
    pub async fn try_upgrade(self, idle: Duration) -> NetResult<Result<Socket, ResponseHead>> {
        let uri = self.parse_uri()?;
        let upgrade = async {
            handshake::upgrade_stream(self.client.open_stream(&uri).await?, &uri, &self.headers).await
        };
        let (head, framed) = timeout(self.timeout, upgrade).await.map_err(|_| self.timeout_error())??;
        self.client.record_clock_offset(&head);
        let host = uri.host().unwrap_or_default().to_owned();
        Ok(framed.map(|framed| Socket::new(framed, host, idle)).ok_or(head))
    }

    async fn start(&mut self) -> NetResult<StreamingResponse> {
        let mut retried = false;
        loop {
            let dial_count = self.client.dial_count();
            let streaming = match self.send_once().await {
                // The server closed a pooled connection just as it was picked.
                Err(AttemptError::Disconnected(_)) if !retried && self.client.dial_count() == dial_count => {
                    retried = true;
                    continue;
                }
                Err(AttemptError::Disconnected(error) | AttemptError::Other(error)) => return Err(error),
                Ok(streaming) => streaming,
            };
            self.client.record_clock_offset(&streaming);
            let redirected = matches!(streaming.status, 301..=303 | 307 | 308) && self.method == Method::GET;
            match streaming.header("location") {
                Some(location) if redirected && self.remaining_redirects.is_some() => {
                    self.follow_redirect(location)?
                }
                _ => return Ok(streaming),
            }
        }
    }

    async fn send_once(&mut self) -> Result<StreamingResponse, AttemptError> {
        let uri = self.parse_uri()?;
        let host = uri.host().unwrap_or_default().to_owned();
        let mut request = self.client.get_pool(&uri).await?.request(self.method.clone(), uri).camel_case();
        for (name, value) in &self.headers {
            request.headers_mut().insert(name.clone(), value.clone());
        }
        let sending = if self.body.is_empty() && self.method == Method::GET {
            request.send_body(actix_http::body::None::new())
        } else {
            let (body, length) = body::open(&self.body).await?;
            self.timeout += Duration::from_secs(length / MIN_UPLOAD_BYTES_PER_SECOND);
            request.send_body(body)
        };
        match timeout(self.timeout, sending).await.map_err(|_| self.timeout_error())? {
            Ok(response) => Ok(StreamingResponse::new(response, host, self.timeout, self.max_response_bytes)),
            Err(error) if is_disconnect(&error) => {
                Err(AttemptError::Disconnected(convert_send_error(&host, error)))
            }
            Err(error) => Err(AttemptError::Other(convert_send_error(&host, error))),
        }
    }

    fn follow_redirect(&mut self, location: &str) -> NetResult<()> {
        let refused = || NetError::Malformed("the redirect target is invalid or insecure".into());
        let from = Url::parse(&self.url).map_err(|_| refused())?;
        let to = from.join(location).map_err(|_| refused())?;
        if to.scheme() != "https" && to.scheme() != from.scheme() {
            return Err(refused());
        }
        if to.origin() != from.origin() {
            self.headers.retain(|(name, _)| name == header::ACCEPT);
        }
        let too_many = || NetError::Invalid(format!("the address redirects more than {MAX_REDIRECTS} times"));
        self.remaining_redirects = Some(
            self.remaining_redirects.and_then(|remaining| remaining.checked_sub(1)).ok_or_else(too_many)?,
        );
        self.url = to.into();
        Ok(())
    }

    fn parse_uri(&self) -> NetResult<Uri> {
        if let Some(error) = &self.builder_error {
            return Err(NetError::Invalid(error.clone()));
        }
        let uri = Uri::try_from(self.url.as_str()).ok();
        uri.filter(|uri| is_secure(uri) || matches!(uri.scheme_str(), Some("http" | "ws"))).ok_or_else(|| {
            NetError::Invalid(
                "not a URL: it must start with http(s):// or ws(s):// and hold no spaces".into(),
            )
        })
    }

    fn timeout_error(&self) -> NetError {
        NetError::timeout(
            self.parse_uri().ok().as_ref().and_then(Uri::host).unwrap_or_default(),
            self.timeout,
        )
    }

    fn with_encoded_body(
        mut self,
        content_type: &str,
        encoded: Result<impl Into<Bytes>, impl Display>,
    ) -> Self {
        match encoded {
            Ok(bytes) => return self.bytes(content_type, bytes),
            Err(error) => self.builder_error = Some(error.to_string()),
        }
        self
    }

    fn with_body(self, content_type: &str, body: Vec<BodyPart>) -> Self {
        Self { body, ..self }.header("content-type", content_type)
    }
}

enum AttemptError {
    /// The connection ended before any answer.
    Disconnected(NetError),
    Other(NetError),
}

impl From<NetError> for AttemptError {
    fn from(error: NetError) -> Self {
        Self::Other(error)
    }
}

fn is_disconnect(error: &SendRequestError) -> bool {
    use SendRequestError::{Connect, Response, Send};
    matches!(
        error,
        Connect(ConnectError::Disconnected) | Send(_) | Response(actix_http::error::ParseError::Io(_))
    )
}

fn convert_send_error(host: &str, error: SendRequestError) -> NetError {
    match error {
        SendRequestError::Connect(ConnectError::Disconnected) => NetError::broken(host, "closed by the peer"),
        SendRequestError::Connect(cause) => {
            NetError::Unreachable { host: host.to_owned(), cause: cause.to_string() }
        }
        error => NetError::broken(host, error),
    }
}
