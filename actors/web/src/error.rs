//! An API error: an HTTP status and a message in each language.

use std::{fmt, io};

use actix_web::ResponseError;
use actix_web::error::BlockingError;
use actix_web::http::StatusCode;
use tetherline_protocol::hub::HubError;
use tetherline_protocol::lang::Lang;
use tetherline_protocol::platform::IngressError;

use crate::text;

pub type ApiResult<T> = Result<T, ApiError>;

#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    english: String,
    chinese: String,
}

impl ApiError {
    pub fn new(status: StatusCode, localize: impl Fn(Lang) -> String) -> Self {
        Self { status, english: localize(Lang::En), chinese: localize(Lang::Zh) }
    }

    pub fn bad_request(localize: impl Fn(Lang) -> String) -> Self {
        Self::new(StatusCode::BAD_REQUEST, localize)
    }

    pub fn not_found(localize: impl Fn(Lang) -> String) -> Self {
        Self::new(StatusCode::NOT_FOUND, localize)
    }

    pub fn unpaired() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, text::not_paired)
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, |lang| text::failed(lang, &cause))
    }

    pub fn message(&self, lang: Lang) -> &str {
        lang.select(&self.english, &self.chinese)
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.english)
    }
}

impl ResponseError for ApiError {
    fn status_code(&self) -> StatusCode {
        self.status
    }
}

impl From<HubError> for ApiError {
    fn from(error: HubError) -> Self {
        let status = match error {
            HubError::NotFound(_) => StatusCode::NOT_FOUND,
            HubError::Refused(_) => StatusCode::FORBIDDEN,
            HubError::Failed(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, |_| error.to_string())
    }
}

impl From<IngressError> for ApiError {
    fn from(error: IngressError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, |lang| text::failed(lang, &error))
    }
}

impl From<io::Error> for ApiError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::not_found(text::no_such_file),
            io::ErrorKind::InvalidInput | io::ErrorKind::InvalidFilename => Self::bad_request(text::bad_name),
            io::ErrorKind::PermissionDenied => Self::new(StatusCode::FORBIDDEN, text::no_permission),
            io::ErrorKind::AlreadyExists => Self::new(StatusCode::CONFLICT, text::file_exists),
            _ => Self::internal(error),
        }
    }
}

impl From<BlockingError> for ApiError {
    fn from(error: BlockingError) -> Self {
        Self::internal(error)
    }
}
