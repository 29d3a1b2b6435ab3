//! Events by HTTP callback: the signature, the encryption and the challenge.

use aes::Aes256;
use base64::prelude::{BASE64_STANDARD, Engine};
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use tetherline_protocol::options::Options;
use tetherline_protocol::platform::PlatformResult;

use super::Feishu;
use crate::webhook::{self, Endpoint, HandlerResult, HttpError, Request, Response, signature};

pub struct Callback {
    endpoint: Endpoint,
    encrypt_key: Option<String>,
    token: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum VerifiedPayload {
    Challenge(String),
    Event(Vec<u8>),
}

/// The fields that are read from a body before it is verified.
#[derive(Deserialize)]
struct UnverifiedEnvelope {
    encrypt: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    challenge: Option<String>,
    token: Option<String>,
    header: Option<Header>,
}

#[derive(Deserialize)]
struct Header {
    token: Option<String>,
}

impl Callback {
    pub fn from_options(options: &Options) -> anyhow::Result<Option<Self>> {
        let secret = |key| options.get_str(key).map(|secret| secret.trim().to_owned());
        let encrypt_key = secret("encrypt_key");
        let token = secret("verification_token");
        if encrypt_key.is_none() && token.is_none() {
            return Ok(None);
        }
        let endpoint = Endpoint::from_options(options, 8080, "/feishu/webhook")?;
        Ok(Some(Self { endpoint, encrypt_key, token }))
    }

    /// Verifies and decrypts `body`. Every failure returns the same error, to avoid a padding oracle.
    pub fn verify_and_decrypt<'a>(
        &self,
        header: impl Fn(&str) -> Option<&'a str>,
        body: &[u8],
    ) -> Result<VerifiedPayload, HttpError> {
        let parse_envelope = |body: &[u8]| {
            serde_json::from_slice::<UnverifiedEnvelope>(body).map_err(|_| HttpError::Unauthorized)
        };
        let received_signature = header("x-lark-signature");
        let plaintext = match &self.encrypt_key {
            None => body.to_vec(),
            Some(key) => {
                if received_signature.is_some() {
                    let salt = ["x-lark-request-timestamp", "x-lark-request-nonce"].map(&header);
                    let salt: String = salt.into_iter().flatten().chain([key.as_str()]).collect();
                    signature::verify(
                        received_signature,
                        hex::encode(Sha256::new_with_prefix(salt).chain_update(body).finalize()),
                    )?;
                }
                parse_envelope(body)?
                    .encrypt
                    .and_then(|ciphertext| decrypt(key, &ciphertext))
                    .ok_or(HttpError::Unauthorized)?
            }
        };
        let UnverifiedEnvelope { kind, challenge, token, header, .. } = parse_envelope(&plaintext)?;
        if let Some(expected) = &self.token {
            signature::verify(header.and_then(|header| header.token).or(token), expected)?;
        }
        match challenge.filter(|_| kind.as_deref() == Some("url_verification")) {
            // Only the challenge is sent unsigned.
            Some(challenge) => Ok(VerifiedPayload::Challenge(challenge)),
            None if self.encrypt_key.is_some() && received_signature.is_none() => {
                Err(HttpError::Unauthorized)
            }
            None => Ok(VerifiedPayload::Event(plaintext)),
        }
    }
}

pub fn decrypt(key: &str, ciphertext: &str) -> Option<Vec<u8>> {
    let ciphertext = BASE64_STANDARD.decode(ciphertext).ok()?;
    let (iv, blocks) = ciphertext.split_at_checked(16)?;
    let cipher = cbc::Decryptor::<Aes256>::new_from_slices(&Sha256::digest(key), iv).ok()?;
    cipher.decrypt_padded_vec::<Pkcs7>(blocks).ok()
}

impl Feishu {
    pub(super) async fn serve_callbacks(&self, callback: &Callback) -> PlatformResult<()> {
        let probe =
            async || self.api.fetch_identity().await.map(|identity| drop(self.identity.set(identity)));
        let handler = async |request| self.handle_callback(callback, request).await;
        webhook::listen(&self.context, &callback.endpoint, probe, handler).await
    }

    async fn handle_callback(&self, callback: &Callback, request: Request) -> HandlerResult {
        let response = match callback.verify_and_decrypt(|name| request.header(name), &request.body)? {
            VerifiedPayload::Challenge(challenge) => json!({"challenge": challenge}),
            VerifiedPayload::Event(event) => {
                let response = self.handle_event(&event).await.map_err(|_| HttpError::Unavailable)?;
                response.unwrap_or_else(|| json!({"msg": "success"}))
            }
        };
        Ok(Response::Ok().json(response))
    }
}
