//! The results of handling one input.

use tetherline_runtime::actor::ActorStopped;
use tetherline_store::StoreError;

pub type SessionResult<T = ()> = Result<T, SessionError>;
pub type CommandResult = SessionResult<Reply>;

pub enum Reply {
    /// The input is finished, and needs no reply.
    None,
    /// The input is finished, and its sender gets this Markdown.
    Text(String),
    /// A conversation, a task or another chat has taken the input over, and will finish it.
    Deferred,
}

#[derive(Debug)]
pub enum SessionError {
    /// The sender gets this Markdown.
    Rejected(String),
    /// The input is rejected, and its sender has already received the reason.
    Suppressed,
    /// The session restarts.
    Internal(anyhow::Error),
}

impl From<String> for Reply {
    fn from(markdown: String) -> Self {
        Self::Text(markdown)
    }
}

impl From<String> for SessionError {
    fn from(markdown: String) -> Self {
        Self::Rejected(markdown)
    }
}

impl From<StoreError> for SessionError {
    fn from(error: StoreError) -> Self {
        Self::Internal(error.into())
    }
}

impl From<ActorStopped> for SessionError {
    fn from(error: ActorStopped) -> Self {
        Self::Internal(error.into())
    }
}

impl From<anyhow::Error> for SessionError {
    fn from(error: anyhow::Error) -> Self {
        Self::Internal(error)
    }
}

/// Turns a rejection into `None`, and keeps an internal error.
pub(super) fn ignore_rejection<T>(result: SessionResult<T>) -> anyhow::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(SessionError::Rejected(_) | SessionError::Suppressed) => Ok(None),
        Err(SessionError::Internal(error)) => Err(error),
    }
}
