//! iLink has one error code for an exhausted quota, throttling and content that it never accepts. The
//! user's next message renews the quota, so content that is rejected even then is the likely cause.

use std::time::Duration;

use tetherline_protocol::chat::{Address, Receipt};
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_protocol::{HOUR, Millis};
use tetherline_runtime::clock;

use super::WeChat;
use super::send::select_context_token;
use crate::adapter::fingerprint_secret;

pub const REJECTION_TTL: Duration = Duration::from_secs(30 * 24 * 3600);
/// A throttle is reported to last about an hour, whatever the user sends.
const MAX_THROTTLE_DURATION: Millis = 2 * HOUR;
/// Well within the 24 hours for which a user's message allows replies.
const SAFE_REPLY_WINDOW: Millis = 12 * HOUR;
const REJECTION_REASON: &str = "WeChat refuses it even after a new message of yours";

pub enum SendContent<'a> {
    Text(&'a str),
    /// By its path, which stays the same as a picture and as a file.
    File(&'a str),
}

pub struct RejectedSend {
    /// The time and context token of the user's latest message at the first rejection.
    context: Option<(Millis, String)>,
    /// When the content was first rejected after a later user message.
    suspect_since: Option<Millis>,
}

impl WeChat {
    /// A suspect text goes as a file, which loses nothing. A file is given up only once neither
    /// the quota nor a throttle can be the cause. `send` is given the context token to use.
    pub(super) async fn send_and_classify_rejection(
        &self,
        to: &Address,
        content: SendContent<'_>,
        send: impl AsyncFnOnce(Option<&str>) -> PlatformResult<Receipt>,
    ) -> PlatformResult<Receipt> {
        let context = self.load_context_token(&to.chat).await;
        let result = send(select_context_token(context.as_ref(), to)).await;
        let (SendContent::Text(name) | SendContent::File(name)) = content;
        let key = format!("{} {}", to.chat, fingerprint_secret(name));
        if !matches!(result, Err(PlatformError::AwaitUser(_))) {
            if result.is_ok() {
                self.rejected_sends.take(&key);
            }
            return result;
        }
        let now = clock::now();
        let is_window_open =
            context.as_ref().is_some_and(|(at, _)| now.saturating_sub(*at) < SAFE_REPLY_WINDOW);
        let first_rejection = || RejectedSend { context: context.clone(), suspect_since: None };
        let mut rejected = self.rejected_sends.take(&key).unwrap_or_else(first_rejection);
        let since = (is_window_open && rejected.context != context)
            .then(|| *rejected.suspect_since.get_or_insert(now));
        self.rejected_sends.insert(&key, rejected);
        match (since, content) {
            (Some(_), SendContent::Text(_)) => Err(PlatformError::Format(REJECTION_REASON.into())),
            (Some(since), SendContent::File(_)) if now - since >= MAX_THROTTLE_DURATION => {
                Err(PlatformError::Permanent(REJECTION_REASON.into()))
            }
            _ => result,
        }
    }
}
