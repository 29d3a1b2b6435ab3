//! The Graph API's errors and media types.

use std::time::Duration;

use serde_json::Value;
use tetherline_protocol::chat::{MediaKind, Upload};
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::Response;

use super::window;

const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(6);

/// Classifies failures by error code, since most of them use HTTP 400, including transient ones.
pub fn parse_response(response: &Response) -> PlatformResult<Value> {
    if response.is_success() {
        return Ok(response.json()?);
    }
    // A gateway's error is not JSON, and then only the status is available.
    let body: Value = response.json().unwrap_or_default();
    let error = &body["error"];
    let Some(code) = error["code"].as_u64() else { return Err(response.to_error().into()) };
    let details = error["error_data"]["details"].as_str().or(error["message"].as_str()).unwrap_or_default();
    let reason = format!("{details} (WhatsApp error {code})");
    Err(match code {
        4 | 80007 | 130429 | 131056 => {
            PlatformError::RateLimited(response.retry_after().unwrap_or(DEFAULT_RETRY_DELAY))
        }
        1 | 2 | 131000 | 131016 | 131057 | 133004 | 2494100 => PlatformError::Transient(reason),
        0 | 3 | 10 | 190 | 200..=299 | 131005 => PlatformError::Unauthorized(reason),
        131047 => window::build_closed_error(),
        _ if response.status >= 500 => PlatformError::Transient(reason),
        _ => PlatformError::Permanent(reason),
    })
}

/// Whether a parameter was refused, as opposed to the recipient or the account.
pub fn is_parameter_error(response: &Response) -> bool {
    let body: Value = response.json().unwrap_or_default();
    matches!(body["error"]["code"].as_u64(), Some(100 | 131008 | 131009))
}

/// The type of message and the MIME type to declare, from the few that WhatsApp lists.
pub fn get_media_type(file: &Upload) -> (&'static str, &str) {
    let mime = file.mime.as_str();
    match (file.kind, mime) {
        (MediaKind::Image, "image/jpeg" | "image/png") => ("image", mime),
        (MediaKind::Voice, "audio/ogg" | "audio/mpeg" | "audio/mp4" | "audio/aac" | "audio/amr") => {
            ("audio", mime)
        }
        (
            _,
            "application/pdf"
            | "application/msword"
            | "application/vnd.ms-excel"
            | "application/vnd.ms-powerpoint",
        ) => ("document", mime),
        _ if mime.starts_with("application/vnd.openxmlformats-officedocument.") => ("document", mime),
        // Source code, archives and the rest are not listed. The name keeps their real type.
        _ => ("document", "text/plain"),
    }
}
