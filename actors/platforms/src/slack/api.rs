//! Calls to the Web API, and what its errors mean.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::{Client, Request};
use tetherline_runtime::redact;

use super::wire::{Identity, Message};

/// The delay after a rate-limit error without `Retry-After`.
const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(5);
/// History comes newest first, so a longer gap loses its oldest messages.
const MAX_PAGES: usize = 20;

pub struct Api {
    pub http: Client,
    pub base: String,
    pub bot_token: String,
    pub app_token: String,
}

impl Api {
    /// For the `chat.*` methods; most others ignore a JSON body.
    pub async fn post_json<T: DeserializeOwned>(&self, method: &str, body: &Value) -> PlatformResult<T> {
        send_request(method, self.build_request(method, &self.bot_token).json(body)).await
    }

    pub async fn post_form<T: DeserializeOwned>(
        &self,
        method: &str,
        pairs: &[(&str, &str)],
    ) -> PlatformResult<T> {
        send_request(method, self.build_request(method, &self.bot_token).form(pairs)).await
    }

    pub async fn fetch_identity(&self) -> PlatformResult<Identity> {
        self.post_form("auth.test", &[]).await
    }

    pub async fn fetch_socket_url(&self) -> PlatformResult<String> {
        #[derive(Deserialize)]
        struct ConnectionsOpenResponse {
            url: String,
        }
        let method = "apps.connections.open";
        let ConnectionsOpenResponse { url } =
            send_request(method, self.build_request(method, &self.app_token)).await?;
        redact::register_temporary(&url);
        Ok(url)
    }

    /// The messages of a channel, or of one thread in it, that are later than `oldest`.
    pub async fn fetch_history(
        &self,
        channel: &str,
        thread: Option<&str>,
        oldest: &str,
    ) -> PlatformResult<Vec<Message>> {
        #[derive(Deserialize)]
        struct HistoryResponse {
            messages: Vec<Value>,
            #[serde(default)]
            response_metadata: Value,
        }
        let method = if thread.is_some() { "conversations.replies" } else { "conversations.history" };
        let mut messages = Vec::new();
        let mut cursor = None::<String>;
        for _ in 0..MAX_PAGES {
            let mut pairs = vec![
                ("channel", channel),
                ("oldest", oldest),
                ("limit", "200"),
                ("include_all_metadata", "true"),
            ];
            pairs.extend(thread.map(|thread| ("ts", thread)));
            pairs.extend(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            let page: HistoryResponse = self.post_form(method, &pairs).await?;
            messages
                .extend(page.messages.into_iter().filter_map(|message| serde_json::from_value(message).ok()));
            cursor = page.response_metadata["next_cursor"]
                .as_str()
                .filter(|next| !next.is_empty())
                .map(Into::into);
            if cursor.is_none() {
                break;
            }
        }
        Ok(messages)
    }

    fn build_request(&self, method: &str, token: &str) -> Request {
        self.http.post(format!("{}/{method}", self.base)).bearer(token)
    }
}

/// A failure is usually HTTP 200 with `ok: false`.
async fn send_request<T: DeserializeOwned>(method: &str, request: Request) -> PlatformResult<T> {
    #[derive(Deserialize)]
    struct ResponseStatus {
        ok: bool,
        #[serde(default)]
        error: String,
        #[serde(default)]
        needed: String,
    }
    let response = request.send().await?.error_for_status()?;
    let ResponseStatus { ok, error, needed } = response.json()?;
    if ok {
        return Ok(response.json()?);
    }
    let description = format!("Slack answered {method} with {error}");
    Err(match error.as_str() {
        "ratelimited" | "rate_limited" => {
            PlatformError::RateLimited(response.retry_after().unwrap_or(DEFAULT_RETRY_DELAY))
        }
        "internal_error"
        | "fatal_error"
        | "service_unavailable"
        | "request_timeout"
        | "update_failed"
        | "file_update_failed"
        | "message_limit_exceeded"
        | "external_channel_migrating"
        | "team_added_to_org"
        | "org_login_required" => PlatformError::Transient(description),
        "missing_scope" => {
            let advice = format!("{description}: add {needed}, then reinstall the app");
            // Text messages can still be sent, and must not wait behind a file.
            if method.starts_with("files.") {
                PlatformError::Permanent(advice)
            } else {
                PlatformError::Unauthorized(advice)
            }
        }
        "invalid_auth"
        | "not_authed"
        | "token_revoked"
        | "token_expired"
        | "account_inactive"
        | "not_allowed_token_type" => {
            let key = if method.starts_with("apps.") { "app_token" } else { "bot_token" };
            PlatformError::Unauthorized(format!("{description}: check `{key}`"))
        }
        "msg_too_long" | "msg_blocks_too_long" => PlatformError::TooLong,
        "invalid_blocks" | "invalid_blocks_format" => PlatformError::Format(description),
        "not_in_channel" => {
            PlatformError::Permanent(format!("{description}: /invite the bot to the channel"))
        }
        _ => PlatformError::Permanent(description),
    })
}
