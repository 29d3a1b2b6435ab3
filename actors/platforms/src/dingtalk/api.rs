//! Calls to DingTalk's two API hosts. The current API reports errors with an HTTP status and a string
//! code; the legacy API and session webhooks report them with HTTP 200 and a numeric code.

use std::rc::Rc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::chat::Upload;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::{Client, Method, Multipart, Response};

use crate::context::AdapterContext;
use crate::string_or_number::StringOrNumber;
use crate::token::TokenCache;

pub struct Api {
    pub client_id: String,
    pub client_secret: String,
    pub tokens: TokenCache,
    base: String,
    legacy_base: String,
    http: Client,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseStatus {
    #[serde(alias = "errcode")]
    code: StringOrNumber,
    #[serde(alias = "errmsg")]
    message: StringOrNumber,
}

impl Api {
    pub fn new(context: &AdapterContext) -> anyhow::Result<Self> {
        Ok(Self {
            client_id: context.require_option("client_id")?,
            client_secret: context.require_option("client_secret")?,
            tokens: TokenCache::default(),
            base: context.resolve_api_base("https://api.dingtalk.com"),
            legacy_base: context.resolve_api_base("https://oapi.dingtalk.com"),
            http: context.http.clone(),
        })
    }

    pub async fn call(&self, method: Method, path: &str, body: &Value) -> PlatformResult<Response> {
        let request = self.http.request(method, format!("{}/v1.0/{path}", self.base));
        let request = request.header("x-acs-dingtalk-access-token", self.get_token().await?);
        check_response(request.header("accept", "application/json").json(body).send().await?)
    }

    /// Posts a `body` that contains the client ID and secret, so a permanent error means invalid credentials.
    pub async fn post_credentials(&self, path: &str, body: &Value) -> PlatformResult<Response> {
        let request =
            self.http.post(format!("{}/v1.0/{path}", self.base)).header("accept", "application/json");
        check_response(request.json(body).send().await?).map_err(|error| match error {
            PlatformError::Permanent(reason) | PlatformError::Unauthorized(reason) => {
                PlatformError::Unauthorized(format!("{reason}; check `client_id` and `client_secret`"))
            }
            error => error,
        })
    }

    /// Returns the file's media id.
    pub async fn upload_media(&self, kind: &str, file: &Upload) -> PlatformResult<String> {
        #[derive(Deserialize)]
        struct UploadResponse {
            media_id: String,
        }
        let form = Multipart::default().text("type", kind).file("media", &file.name, &file.mime, &file.path);
        let request = self.http.post(format!("{}/media/upload", self.legacy_base));
        let request = request.query(&[("access_token", &*self.get_token().await?)]).multipart(form);
        Ok(check_response(request.send().await?)?.json::<UploadResponse>()?.media_id)
    }

    pub async fn get_token(&self) -> PlatformResult<Rc<str>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct TokenResponse {
            access_token: String,
            expire_in: u64,
        }
        let fetch = async || {
            let credentials = json!({"appKey": self.client_id, "appSecret": self.client_secret});
            let token_response: TokenResponse =
                self.post_credentials("oauth2/accessToken", &credentials).await?.json()?;
            Ok((token_response.access_token, Duration::from_secs(token_response.expire_in)))
        };
        self.tokens.get_or_fetch(fetch).await
    }
}

/// Returns `response` if it reports success, or else maps its error code to a `PlatformError`.
pub fn check_response(response: Response) -> PlatformResult<Response> {
    let ResponseStatus { code, message } = response.json().unwrap_or_default();
    let reason = || format!("{message} ({code})");
    Err(match &*code {
        "" | "0" => return Ok(response.error_for_status()?),
        "InvalidAuthentication" | "40014" | "42001" => PlatformError::Unauthorized(reason()),
        "invalidParameter.msgParam.tooLong" | "460101" => PlatformError::TooLong,
        "send.too.fast" | "send.byToken.tooFast" | "130101" | "90018" => build_rate_limit_error(&response),
        _ if code.contains("QpsLimit") => build_rate_limit_error(&response),
        "-1" => PlatformError::Transient(reason()),
        _ if matches!(response.status, 401 | 429 | 500..) => response.to_error().into(),
        _ => PlatformError::Permanent(reason()),
    })
}

fn build_rate_limit_error(response: &Response) -> PlatformError {
    PlatformError::RateLimited(response.retry_after().unwrap_or(Duration::from_secs(2)))
}
