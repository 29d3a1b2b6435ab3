//! Classifies a model provider's error by what the user can do about it.

use serde_json::Value;
use tetherline_protocol::agent::Failure;

use crate::text;

const AUTH_KEYWORDS: &[&str] = &["unauthorized", "unauthenticated", "authentication", "api key", "api_key"];
const QUOTA_KEYWORDS: &[&str] =
    &["usage limit", "insufficient_quota", "insufficient balance", "daily quota", "current quota"];
/// Claude Code's text for a transient 429, which would otherwise match [`QUOTA_KEYWORDS`].
const NEGATED_QUOTA_PHRASE: &str = "not your usage limit";
const REGION_KEYWORDS: &[&str] =
    &["unsupported_country", "your country", "your region", "territory", "location is not supported"];
/// A 403 concerns the key only if its message has one of these.
const INVALID_KEY_KEYWORDS: &[&str] =
    &["invalid api key", "invalid_api_key", "api key not valid", "invalid token", "revoked", "expired"];
const OVERLOAD_KEYWORDS: &[&str] = &["overloaded", "rate limit", "rate_limit", "too many requests"];

/// `status` is the HTTP status, if the agent reports it separately from `message`.
pub fn classify_provider_error(status: Option<u64>, message: &str) -> Failure {
    let body: Value = serde_json::from_str(message).unwrap_or_default();
    let reason = text::truncate_tool_output(body["error"]["message"].as_str().unwrap_or(message));
    let lower = message.to_lowercase().replace(NEGATED_QUOTA_PHRASE, "rate limit");
    let mentions = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    match status.filter(is_error_status).or_else(|| find_status_code(message)) {
        _ if mentions(QUOTA_KEYWORDS) => Failure::UsageLimit { resets: None },
        Some(402) => Failure::UsageLimit { resets: None },
        Some(429 | 500..=599) => Failure::Overloaded(reason),
        _ if mentions(REGION_KEYWORDS) => Failure::AccessDenied(reason),
        Some(403) if !mentions(INVALID_KEY_KEYWORDS) => Failure::AccessDenied(reason),
        Some(401 | 403) => Failure::InvalidApiKey(reason),
        _ if mentions(AUTH_KEYWORDS) => Failure::InvalidApiKey(reason),
        _ if mentions(OVERLOAD_KEYWORDS) => Failure::Overloaded(reason),
        _ => Failure::Other(reason),
    }
}

fn is_error_status(status: &u64) -> bool {
    (400..600).contains(status)
}

/// Only the statuses that mean something here, so that a count or a port is not taken for one.
fn find_status_code(message: &str) -> Option<u64> {
    let words = message.split_whitespace().map(|word| word.trim_matches(|c: char| c.is_ascii_punctuation()));
    words
        .filter_map(|word| word.parse().ok())
        .find(|status| matches!(status, 401 | 403 | 429 | 502 | 503 | 529))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn negated_usage_limit_is_transient() {
        let message = "API Error: Server is temporarily limiting requests (not your usage limit)";
        assert_eq!(classify_provider_error(Some(429), message), Failure::Overloaded(message.into()));
    }

    #[test]
    fn forbidden_request_is_distinguished_from_invalid_key() {
        for (status, message) in [
            (403, "This model is not available in your region."),
            (403, "Request not allowed"),
            (400, "User location is not supported for the API use."),
        ] {
            assert_eq!(classify_provider_error(Some(status), message), Failure::AccessDenied(message.into()));
        }
        let message = "Invalid API key";
        assert_eq!(classify_provider_error(Some(403), message), Failure::InvalidApiKey(message.into()));
    }

    #[test]
    fn provider_errors_are_classified() {
        let cases = [
            (
                Some(401),
                r#"{"error":{"message":"no such key"}}"#,
                Failure::InvalidApiKey("no such key".into()),
            ),
            (
                None,
                "Internal error: failure 401",
                Failure::InvalidApiKey("Internal error: failure 401".into()),
            ),
            (Some(400), "API key not valid", Failure::InvalidApiKey("API key not valid".into())),
            (Some(429), "You exceeded your current quota", Failure::UsageLimit { resets: None }),
            (None, "(429) slow down", Failure::Overloaded("(429) slow down".into())),
            (Some(500), "oops", Failure::Overloaded("oops".into())),
            (None, "cannot reach host:401x", Failure::Other("cannot reach host:401x".into())),
        ];
        for (status, message, expected) in cases {
            assert_eq!(classify_provider_error(status, message), expected);
        }
    }
}
