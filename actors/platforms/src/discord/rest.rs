//! Calls to the REST API, and what its errors mean.

use std::cell::RefCell;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::{Client, Method, Request, Response};

use super::buckets::{Buckets, Route, seconds_to_duration};

/// Discord blocks user agents that are not of this form.
const USER_AGENT: &str = concat!("DiscordBot (tetherline, ", env!("CARGO_PKG_VERSION"), ")");
/// An interaction is lost if it is not answered in this time.
const INTERACTION_TIMEOUT: Duration = Duration::from_secs(3);

pub struct RestClient {
    http: Client,
    base: String,
    pub token: String,
    buckets: RefCell<Buckets>,
}

/// An error with Discord's own code for it, or 0.
pub struct RestError {
    pub code: u32,
    pub error: PlatformError,
}

impl From<RestError> for PlatformError {
    fn from(failure: RestError) -> Self {
        failure.error
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorBody {
    code: u32,
    message: String,
    errors: Value,
    retry_after: Option<f64>,
    global: bool,
}

impl RestClient {
    pub fn new(http: Client, base: String, token: String) -> Self {
        Self { http, base, token, buckets: RefCell::default() }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> PlatformResult<T> {
        Ok(self.call(Method::GET, path, |request| request).await?.json()?)
    }

    pub async fn call(
        &self,
        method: Method,
        path: &str,
        configure_request: impl FnOnce(Request) -> Request,
    ) -> Result<Response, RestError> {
        let route = Route::new(method.as_str(), path);
        let delay = self.buckets.borrow().get_delay(&route);
        if !delay.is_zero() {
            return Err(RestError { code: 0, error: PlatformError::RateLimited(delay) });
        }
        let request =
            self.build_request(method, path).header("authorization", format_args!("Bot {}", self.token));
        let response = configure_request(request)
            .send()
            .await
            .map_err(|error| RestError { code: 0, error: error.into() })?;
        self.buckets.borrow_mut().update_from_headers(&route, &response);
        if response.is_success() {
            return Ok(response);
        }
        let error_body: ErrorBody = response.json().unwrap_or_default();
        match error_body.retry_after.map(seconds_to_duration) {
            Some(delay) if error_body.global => self.buckets.borrow_mut().block_all_routes(delay),
            Some(delay) => self.buckets.borrow_mut().block_route(&route, delay),
            None => {}
        }
        Err(RestError { code: error_body.code, error: classify_error(&error_body, &response) })
    }

    /// Interactions have a token of their own, and are outside the bot's limits.
    pub async fn respond_to_interaction(&self, path: &str, body: &Value) -> PlatformResult<()> {
        self.build_request(Method::POST, path)
            .json(body)
            .timeout(INTERACTION_TIMEOUT)
            .send()
            .await?
            .error_for_status()?;
        Ok(())
    }

    fn build_request(&self, method: Method, path: &str) -> Request {
        self.http.request(method, format!("{}{path}", self.base)).header("user-agent", USER_AGENT)
    }
}

fn classify_error(error_body: &ErrorBody, response: &Response) -> PlatformError {
    let description = format!("Discord answered {} ({})", error_body.message, error_body.code);
    if let Some(delay) = error_body.retry_after {
        return PlatformError::RateLimited(seconds_to_duration(delay));
    }
    match (response.status, error_body.code) {
        (401, _) => PlatformError::Unauthorized(
            "Discord does not know this `token`; reset it and copy it again".into(),
        ),
        (_, 50035) if error_body.errors["content"].to_string().contains("MAX_LENGTH") => {
            PlatformError::TooLong
        }
        (_, 50035) => PlatformError::Format(format!("{description}: {}", error_body.errors)),
        (_, 40005) => PlatformError::TooLarge(super::MAX_FILE_BYTES),
        (_, 50001 | 50013) => {
            PlatformError::Permanent(format!("{description}: check the bot's permissions in that channel"))
        }
        (400..500, 1..) => PlatformError::Permanent(description),
        // Without a code, the 403 comes from a proxy in front of Discord, whose blocks are temporary.
        (403, 0) => PlatformError::Transient(response.to_error().to_string()),
        _ => response.to_error().into(),
    }
}
