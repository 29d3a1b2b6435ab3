//! Calls to the open platform, and what their failures mean.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::{Client, Method, NetError, Request, Response};

use crate::context::AdapterContext;
use crate::string_or_number::StringOrNumber;
use crate::token::TokenCache;

pub const QUOTA_EXHAUSTED: &str = "the tenant's monthly quota of API calls is exhausted (code 99991403); \
    it resets on the first of the month, or with a plan upgrade";

pub struct Api {
    pub base: String,
    pub app_id: String,
    pub app_secret: String,
    pub token: TokenCache,
    http: Client,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub open_id: StringOrNumber,
    pub app_name: StringOrNumber,
}

/// The status fields of every response. Most failures use HTTP 400, so `code` determines the error.
#[derive(Deserialize)]
pub struct ResponseStatus {
    pub code: i64,
    #[serde(default)]
    pub msg: StringOrNumber,
}

#[derive(Deserialize)]
pub struct DataResponse<T> {
    pub data: T,
}

impl Api {
    pub fn new(context: &AdapterContext, default_url: &str) -> anyhow::Result<Self> {
        let base = context.resolve_api_base(context.options.get_str("domain").unwrap_or(default_url));
        Ok(Self {
            base: if base.contains("://") { base } else { format!("https://{base}") },
            app_id: context.require_option("app_id")?,
            app_secret: context.require_option("app_secret")?,
            token: TokenCache::default(),
            http: context.http.clone(),
        })
    }

    pub async fn build_request(&self, method: Method, path: &str) -> PlatformResult<Request> {
        let token = self.token.get_or_fetch(async || self.fetch_token().await).await?;
        Ok(self.http.request(method, format!("{}/open-apis/{path}", self.base)).bearer(token))
    }

    /// Sends `body` as JSON and returns the response's `data`.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> PlatformResult<T> {
        parse_data(self.build_request(method, path).await?.json(body).send().await?)
    }

    /// Sends `body` as JSON and checks only the response's status.
    pub async fn call_without_data(&self, method: Method, path: &str, body: &Value) -> PlatformResult<()> {
        check_response(self.build_request(method, path).await?.json(body).send().await?).map(drop)
    }

    /// A GET for inbound processing, where no caller retries after a rejected token.
    pub async fn get_with_token_refresh(&self, path: &str) -> PlatformResult<Response> {
        let get = async || check_response(self.build_request(Method::GET, path).await?.send().await?);
        match get().await {
            Err(PlatformError::Unauthorized(_)) if self.token.invalidate() => get().await,
            result => result,
        }
    }

    pub async fn fetch_identity(&self) -> PlatformResult<Identity> {
        #[derive(Deserialize)]
        struct BotInfoResponse {
            bot: Identity,
        }
        Ok(self.get_with_token_refresh("bot/v3/info").await?.json::<BotInfoResponse>()?.bot)
    }

    async fn fetch_token(&self) -> PlatformResult<(String, Duration)> {
        #[derive(Deserialize)]
        struct TokenResponse {
            tenant_access_token: String,
            expire: u64,
        }
        let url = format!("{}/open-apis/auth/v3/tenant_access_token/internal", self.base);
        let credentials = json!({"app_id": self.app_id, "app_secret": self.app_secret});
        let response = check_response(self.http.post(url).json(&credentials).send().await?);
        let token_response: TokenResponse = response.map_err(map_credentials_error)?.json()?;
        Ok((token_response.tenant_access_token, Duration::from_secs(token_response.expire)))
    }
}

/// Turns a permanent error into `Unauthorized`, since the operator must fix `app_id` or `app_secret`.
pub fn map_credentials_error(error: PlatformError) -> PlatformError {
    match error {
        PlatformError::Permanent(reason) => {
            PlatformError::Unauthorized(format!("{reason}; check `app_id` and `app_secret`"))
        }
        error => error,
    }
}

pub fn parse_data<T: DeserializeOwned>(response: Response) -> PlatformResult<T> {
    Ok(check_response(response)?.json::<DataResponse<T>>()?.data)
}

/// Returns `response` if it reports success, or else maps its error code to a `PlatformError`.
pub fn check_response(response: Response) -> PlatformResult<Response> {
    let ResponseStatus { code, msg } = response.json()?;
    let reason = || format!("{msg} (code {code})");
    Err(match code {
        0 => return Ok(response.error_for_status()?),
        230020 | 99991400 => {
            let seconds = response.header("x-ogw-ratelimit-reset").and_then(|seconds| seconds.parse().ok());
            PlatformError::RateLimited(Duration::from_secs(seconds.unwrap_or(1).clamp(1, 3600)))
        }
        99991661 | 99991663..=99991665 | 99991668 => PlatformError::Unauthorized(reason()),
        99991403 => PlatformError::Transient(QUOTA_EXHAUSTED.to_owned()),
        230025 | 200860 => PlatformError::TooLong,
        230001 | 230099 | 300305 => PlatformError::Format(reason()),
        // Busy, still sending, a card that is locked during a click, or an update out of order.
        1 | 1000040343 | 230049 | 200810 | 300317 => PlatformError::Transient(reason()),
        _ if response.status == 429 || response.status >= 500 => response.to_error().into(),
        _ => PlatformError::Permanent(reason()),
    })
}

/// A download is not parsed as JSON, so the error code is searched for in the body excerpt.
pub fn map_download_error(error: NetError) -> PlatformError {
    match error {
        NetError::Status { excerpt, .. } if excerpt.contains("99991663") => {
            PlatformError::Unauthorized(excerpt)
        }
        NetError::Status { excerpt, .. } if excerpt.contains("99991400") => PlatformError::Transient(excerpt),
        NetError::Status { excerpt, .. } if excerpt.contains("99991403") => {
            PlatformError::Permanent(QUOTA_EXHAUSTED.to_owned())
        }
        error => error.into(),
    }
}
