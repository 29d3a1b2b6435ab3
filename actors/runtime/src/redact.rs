//! Redacts secrets from logs, errors, chats and bundles.

mod chat_secrets;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::{PoisonError, RwLock};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::chat_secrets::register_env_values;

pub const MASK: &str = "[redacted]";
/// A shorter value would mask ordinary words.
const MIN_SECRET_BYTES: usize = 6;
const MAX_TEMPORARY_SECRETS: usize = 128;

struct SecretRegistry {
    configured: Vec<String>,
    temporary: VecDeque<String>,
}

static REGISTRY: RwLock<SecretRegistry> =
    RwLock::new(SecretRegistry { configured: Vec::new(), temporary: VecDeque::new() });

/// Masks a configured secret from now on.
pub fn register(secret: &str) {
    let mut registry = REGISTRY.write().unwrap_or_else(PoisonError::into_inner);
    for encoding in list_encodings(secret) {
        if !registry.configured.contains(&encoding) {
            registry.configured.push(encoding);
        }
    }
    // Longest first, so that a secret that contains another is masked whole.
    registry.configured.sort_by_key(|encoding| std::cmp::Reverse(encoding.len()));
}

/// Masks a token that will expire. Only the latest are remembered.
pub fn register_temporary(secret: &str) {
    let mut registry = REGISTRY.write().unwrap_or_else(PoisonError::into_inner);
    for encoding in list_encodings(secret) {
        if !registry.temporary.contains(&encoding) {
            registry.temporary.truncate(MAX_TEMPORARY_SECRETS - 1);
            registry.temporary.push_front(encoding);
        }
    }
}

pub fn scrub(text: &str) -> Cow<'_, str> {
    let registry = REGISTRY.read().unwrap_or_else(PoisonError::into_inner);
    let text =
        registry.configured.iter().chain(&registry.temporary).fold(Cow::Borrowed(text), |text, secret| {
            if text.contains(secret) { Cow::Owned(text.replace(secret, MASK)) } else { text }
        });
    match chat_secrets::mask_secrets(&text) {
        Cow::Owned(masked) => Cow::Owned(masked),
        Cow::Borrowed(_) => text,
    }
}

/// Returns `secret` verbatim and percent-encoded, or nothing if it is too short to redact.
fn list_encodings(secret: &str) -> Vec<String> {
    const IN_URLS: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    if secret.len() < MIN_SECRET_BYTES {
        return Vec::new();
    }
    vec![secret.to_owned(), utf8_percent_encode(secret, IN_URLS).to_string()]
}
