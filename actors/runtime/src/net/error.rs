//! Network errors. An error names only the host, since a path or a query may contain a secret.

use std::time::Duration;

use tetherline_protocol::platform::PlatformError;

pub type NetResult<T> = Result<T, NetError>;

/// The delay after a 429 response without `Retry-After`.
const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NetError {
    /// A URL, header, proxy setting or file to send that can never work.
    #[error("{0}")]
    Invalid(String),
    /// Nothing was sent.
    #[error("cannot connect to {host}: {cause}")]
    Unreachable { host: String, cause: String },
    /// The other side may or may not have acted.
    #[error("the connection to {host} broke: {cause}")]
    Broken { host: String, cause: String },
    #[error("{host} was silent for {} s", .after.as_secs())]
    Timeout { host: String, after: Duration },
    #[error("HTTP {status} {excerpt}")]
    Status { status: u16, retry_after: Option<Duration>, excerpt: String },
    #[error("the response is malformed: {0}")]
    Malformed(String),
    #[error("the response is larger than {0} bytes")]
    TooLarge(u64),
    #[error("cannot write the download: {0}")]
    Disk(String),
    /// The other side closed a WebSocket. The code is 1005 when it gave none.
    #[error("the WebSocket was closed with code {code} {reason}")]
    Closed { code: u16, reason: String },
}

impl NetError {
    pub(super) fn broken(host: &str, cause: impl ToString) -> Self {
        Self::Broken { host: host.to_owned(), cause: cause.to_string() }
    }

    pub(super) fn timeout(host: &str, after: Duration) -> Self {
        Self::Timeout { host: host.to_owned(), after }
    }
}

impl From<NetError> for PlatformError {
    fn from(error: NetError) -> Self {
        match error {
            NetError::Status { status: 429, retry_after, .. } => {
                Self::RateLimited(retry_after.unwrap_or(DEFAULT_RETRY_AFTER))
            }
            NetError::Status { status: 401, .. } => Self::Unauthorized(error.to_string()),
            NetError::Status { status: 413, .. } => Self::TooLong,
            NetError::Status { status: 408 | 425, .. } => Self::Transient(error.to_string()),
            NetError::Status { status: 400..500, .. } | NetError::Invalid(_) => {
                Self::Permanent(error.to_string())
            }
            NetError::TooLarge(limit) => Self::TooLarge(limit),
            _ => Self::Transient(error.to_string()),
        }
    }
}
