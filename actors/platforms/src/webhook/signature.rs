//! Signature and token checks that authenticate a webhook request.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::HttpError;

/// Compares in constant time. Nothing matches an empty secret.
pub fn verify(received: Option<impl AsRef<[u8]>>, expected: impl AsRef<[u8]>) -> Result<(), HttpError> {
    let expected = expected.as_ref();
    let matches = received.is_some_and(|received| received.as_ref().ct_eq(expected).into());
    if matches && !expected.is_empty() { Ok(()) } else { Err(HttpError::Unauthorized) }
}

pub fn hmac_sha256(secret: &str, message: &[u8]) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    mac.chain_update(message).finalize().into_bytes().into()
}
