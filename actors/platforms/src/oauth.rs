//! Requests to an OAuth 2 token endpoint.

use std::time::Duration;

use serde::Deserialize;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::Request;

#[derive(Deserialize)]
struct TokenResponse {
    access_token: String,
    expires_in: u64,
}

/// Sends `request` and returns the token and its lifetime, for [`crate::token::TokenCache`].
pub async fn fetch_token(request: Request) -> PlatformResult<(String, Duration)> {
    let response = request.send().await?;
    if matches!(response.status, 400 | 403 | 404) {
        return Err(PlatformError::Unauthorized(response.to_error().to_string()));
    }
    let TokenResponse { access_token, expires_in } = response.error_for_status()?.json()?;
    Ok((access_token, Duration::from_secs(expires_in)))
}
