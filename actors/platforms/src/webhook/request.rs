//! The request and response types of a webhook handler.

use std::time::Duration;

use actix_web::http::header::{AUTHORIZATION, CONTENT_LENGTH};
use actix_web::http::{Method, StatusCode};
use actix_web::{HttpRequest, web};
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use tetherline_protocol::platform::{IngressError, PlatformError};

use super::Socket;

pub const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub type Response = actix_web::HttpResponse;
pub type HandlerResult = Result<Response, HttpError>;

pub struct Request {
    head: HttpRequest,
    /// The path below the route's own, with no slash at either end.
    pub subpath: String,
    /// Exactly as it was sent.
    pub body: Bytes,
    /// The payload stream of a WebSocket upgrade request.
    frames: Option<web::Payload>,
}

impl Request {
    pub(super) async fn read(
        head: HttpRequest,
        payload: web::Payload,
        subpath: String,
    ) -> Result<Self, HttpError> {
        if head.head().upgrade() && head.method() == Method::GET {
            return Ok(Self { head, subpath, body: Bytes::new(), frames: Some(payload) });
        }
        let mut request = Self { head, subpath, body: Bytes::new(), frames: None };
        let content_length =
            request.header(CONTENT_LENGTH.as_str()).and_then(|length| length.parse::<u64>().ok());
        if content_length.is_some_and(|length| length > MAX_BODY_BYTES as u64) {
            return Err(HttpError::TooLarge);
        }
        request.body = tokio::time::timeout(BODY_TIMEOUT, payload.to_bytes_limited(MAX_BODY_BYTES))
            .await
            .map_err(|_| HttpError::malformed("the body did not arrive in time"))?
            .map_err(|_| HttpError::TooLarge)?
            .map_err(HttpError::malformed)?;
        Ok(request)
    }

    pub fn method(&self) -> &Method {
        self.head.method()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers().get(name)?.to_str().ok()
    }

    pub fn bearer_token(&self) -> Option<&str> {
        let (scheme, token) = self.header(AUTHORIZATION.as_str())?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
    }

    /// Percent-decoded once. A `+` stays, since platforms leave it unescaped in base64.
    pub fn query(&self, name: &str) -> Option<String> {
        let mut pairs = self.head.query_string().split('&').filter_map(|pair| pair.split_once('='));
        let (_, value) = pairs.find(|(key, _)| *key == name)?;
        Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, HttpError> {
        serde_json::from_slice(&self.body).map_err(HttpError::malformed)
    }

    /// Accepts a WebSocket upgrade. The socket works once the handler has returned the response.
    pub fn upgrade(self) -> Result<(Response, Socket), HttpError> {
        let frames = self.frames.ok_or_else(|| HttpError::malformed("a WebSocket is expected here"))?;
        let (response, session, frames) =
            actix_ws::handle(&self.head, frames).map_err(HttpError::malformed)?;
        Ok((response, Socket::new(session, frames)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HttpError {
    /// The signature or the token is missing or wrong.
    Unauthorized,
    Malformed(String),
    NotFound,
    TooLarge,
    /// Nothing was stored, and the platform should send it again.
    Unavailable,
}

impl HttpError {
    pub fn malformed(reason: impl ToString) -> Self {
        Self::Malformed(reason.to_string())
    }

    pub(super) fn into_response(self) -> Response {
        let (status, text) = match self {
            Self::Unauthorized => {
                (StatusCode::UNAUTHORIZED, "the signature or token is missing or wrong".into())
            }
            Self::Malformed(reason) => (StatusCode::BAD_REQUEST, reason),
            Self::NotFound => (StatusCode::NOT_FOUND, "nothing is here".into()),
            Self::TooLarge => {
                (StatusCode::PAYLOAD_TOO_LARGE, format!("a body may have {MAX_BODY_BYTES} bytes"))
            }
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "try again shortly".into()),
        };
        tracing::debug!("a webhook call was refused with {status}: {text}");
        Response::build(status).content_type("text/plain; charset=utf-8").body(text)
    }
}

impl From<IngressError> for HttpError {
    fn from(error: IngressError) -> Self {
        PlatformError::from(error).into()
    }
}

impl From<PlatformError> for HttpError {
    fn from(error: PlatformError) -> Self {
        tracing::warn!("a webhook call was not acknowledged: {error}");
        Self::Unavailable
    }
}
