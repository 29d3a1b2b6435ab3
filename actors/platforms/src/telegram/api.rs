//! Calls to the Bot API, and what its errors mean. The token is in every URL, so no URL is shown.

use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use tetherline_protocol::ids::ChatId;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::{Client, NetError, Request, Response};

use crate::context::AdapterContext;

pub struct Api {
    http: Client,
    method_base_url: String,
    file_base_url: String,
}

#[derive(Deserialize)]
pub struct BotUser {
    pub id: i64,
    pub username: String,
}

#[derive(Deserialize)]
struct SuccessResponse<T> {
    result: T,
}

#[derive(Deserialize)]
struct ErrorResponse {
    description: String,
    #[serde(default)]
    parameters: ResponseParameters,
}

#[derive(Default, Deserialize)]
struct ResponseParameters {
    retry_after: Option<u32>,
    migrate_to_chat_id: Option<i64>,
}

impl Api {
    pub fn new(context: &AdapterContext, token: &str) -> Self {
        let base = context.resolve_api_base("https://api.telegram.org");
        let method_base_url = format!("{base}/bot{token}/");
        let file_base_url = format!("{base}/file/bot{token}/");
        Self { http: context.http.clone(), method_base_url, file_base_url }
    }

    pub fn build_request(&self, method: &str) -> Request {
        self.http.post([&self.method_base_url, method].concat())
    }

    pub fn build_file_request(&self, path: &str) -> Request {
        self.http.get([&self.file_base_url, path].concat())
    }

    pub async fn call<T: DeserializeOwned>(&self, method: &str, body: &impl Serialize) -> PlatformResult<T> {
        parse_result(&self.build_request(method).json(body).send().await?)
    }

    /// Calls `method` and ignores its result value.
    pub async fn call_without_result(&self, method: &str, body: &impl Serialize) -> PlatformResult<()> {
        self.call::<IgnoredAny>(method, body).await.map(drop)
    }

    pub async fn get_me(&self) -> PlatformResult<BotUser> {
        parse_result(&self.build_request("getMe").send().await?)
    }
}

pub fn parse_result<'a, T: Deserialize<'a>>(response: &'a Response) -> PlatformResult<T> {
    if response.is_success() {
        Ok(response.json::<SuccessResponse<T>>()?.result)
    } else {
        Err(classify_error(response))
    }
}

fn classify_error(response: &Response) -> PlatformError {
    let Ok(ErrorResponse { description, parameters }) = response.json() else {
        // A gateway or a proxy answered, so nothing is known about the chat or the token.
        return match response.to_error() {
            error @ NetError::Status { status: 413 | 429, .. } => error.into(),
            error => PlatformError::Transient(error.to_string()),
        };
    };
    if let Some(chat) = parameters.migrate_to_chat_id {
        return PlatformError::Moved(ChatId::new(chat));
    }
    if let Some(seconds) = parameters.retry_after {
        return PlatformError::RateLimited(Duration::from_secs(seconds.into()));
    }
    let contains_any = |patterns: &[&str]| patterns.iter().any(|pattern| description.contains(pattern));
    match response.status {
        401 | 404 => PlatformError::Unauthorized("get a new `token` from @BotFather".to_owned()),
        // The rest of this description mentions the reply markup, which is not the cause.
        400 if contains_any(&["message is not modified"]) => PlatformError::Permanent(description),
        400 if contains_any(&["can't parse entities", "ENTITIES_TOO_LONG", "ENTITY_"]) => {
            PlatformError::Format(description)
        }
        400 if contains_any(&["BUTTON_", "REPLY_MARKUP_", "reply markup", "keyboard", "Keyboard"]) => {
            PlatformError::Format(description)
        }
        400 if contains_any(&["too long", "MESSAGE_TOO_LONG"]) => PlatformError::TooLong,
        // The server says this of its own failures and rate limits while it fetches a file.
        400 if contains_any(&["temporarily unavailable"]) => PlatformError::Transient(description),
        400 | 403 => PlatformError::Permanent(description),
        413 => PlatformError::TooLong,
        _ => PlatformError::Transient(description),
    }
}
