//! WeCom's cipher: AES-256-CBC, with the key's first half as IV and padding to 32 bytes.

use aes::Aes256;
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use cbc::cipher::block_padding::NoPadding;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};

/// The console makes keys whose last character has spare bits set.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
const PADDING_BLOCK_BYTES: usize = 32;

#[derive(Clone, Copy)]
pub struct Cipher([u8; 32]);

impl Cipher {
    /// Takes the key in either alphabet of base64, padded or not.
    pub fn new(key: &str) -> Option<Self> {
        BASE64.decode(key.replace('-', "+").replace('_', "/")).ok()?.try_into().ok().map(Self)
    }

    pub fn decrypt(&self, mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        let decryptor = cbc::Decryptor::<Aes256>::new_from_slices(&self.0, &self.0[..16]).ok()?;
        let padding = *decryptor.decrypt_padded::<NoPadding>(&mut bytes).ok()?.last()?;
        let pad = bytes.split_off(bytes.len().checked_sub(padding.into())?);
        ((1..=PADDING_BLOCK_BYTES).contains(&pad.len()) && pad.iter().all(|&byte| byte == padding))
            .then_some(bytes)
    }

    /// Decrypts a callback: 16 random bytes, the message's length, the message, and the `receiver` ID.
    pub fn decrypt_callback(&self, ciphertext: &str, receiver: &str) -> Option<String> {
        let plain = self.decrypt(BASE64.decode(ciphertext).ok()?)?;
        let (length, rest) = plain.get(16..)?.split_first_chunk()?;
        let (message, actual_receiver) =
            rest.split_at_checked(u32::from_be_bytes(*length).try_into().ok()?)?;
        (actual_receiver == receiver.as_bytes()).then(|| String::from_utf8_lossy(message).into_owned())
    }
}

/// The signature over a callback's token, timestamp, nonce and ciphertext.
pub fn compute_signature(mut parts: [&str; 4]) -> String {
    use sha1::{Digest, Sha1};
    parts.sort_unstable();
    hex::encode(parts.iter().fold(Sha1::new(), Sha1::chain_update).finalize())
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn load_vectors(name: &str) -> Value {
        let directory = std::env::var("TETHERLINE_SHARED").unwrap();
        serde_json::from_slice(&std::fs::read(format!("{directory}/vectors/wecom/{name}.json")).unwrap())
            .unwrap()
    }

    fn iter_cases(list: &Value) -> impl Iterator<Item = impl Fn(&str) -> String> {
        assert!(!list.as_array().unwrap().is_empty());
        list.as_array().unwrap().iter().map(|case| |key: &str| case[key].as_str().unwrap().to_owned())
    }

    #[test]
    fn a_key_may_have_spare_bits_but_not_another_length() {
        assert!(Cipher::new(&format!("{}B", "A".repeat(42))).is_some());
        assert!(Cipher::new(&"A".repeat(42)).is_none());
    }

    #[test]
    #[ignore = "needs the shared folder"]
    fn shared_callbacks_decrypt_and_sign_like_the_vendor_code() {
        let vectors = load_vectors("callback");
        let text = |key: &str| vectors[key].as_str().unwrap();
        assert_eq!(hex::encode(Cipher::new(text("aes_key")).unwrap().0), text("aes_key_hex"));
        for case in iter_cases(&vectors["encrypt"]) {
            let decrypted =
                Cipher::new(&case("aes_key")).unwrap().decrypt_callback(&case("encrypt"), text("corp_id"));
            assert_eq!(decrypted, Some(case("message")), "{}", case("name"));
        }
        for case in iter_cases(&vectors["signatures"]) {
            let signature =
                compute_signature([text("token"), &case("timestamp"), &case("nonce"), &case("encrypt")]);
            assert_eq!(signature, case("msg_signature"));
        }
    }

    #[test]
    #[ignore = "needs the shared folder"]
    fn shared_media_decrypts_as_in_the_vendors_sdk() {
        for case in iter_cases(&load_vectors("bot-media")["cases"]) {
            let plain =
                Cipher::new(&case("aeskey")).unwrap().decrypt(hex::decode(case("ciphertext_hex")).unwrap());
            assert_eq!(plain.map(hex::encode), Some(case("plaintext_hex")), "{}", case("name"));
        }
    }
}
