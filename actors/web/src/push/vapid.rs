//! The key that identifies this server to push services (VAPID, RFC 8292).

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use jsonwebtoken::{Algorithm, EncodingKey, Header};

pub struct VapidKey {
    signing_key: EncodingKey,
    /// The uncompressed P-256 point in base64url, which browsers take as `applicationServerKey`.
    pub public_key: String,
}

impl VapidKey {
    /// Generates a P-256 private key and returns it as PKCS #8 DER.
    pub fn generate_pkcs8() -> anyhow::Result<Vec<u8>> {
        Ok(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?.to_pkcs8v1()?.as_ref().to_vec())
    }

    pub fn from_pkcs8(der: &[u8]) -> anyhow::Result<Self> {
        let key_pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, der)?;
        Ok(Self {
            signing_key: EncodingKey::from_ec_der(der),
            public_key: BASE64.encode(key_pair.public_key()),
        })
    }

    /// Signs `claims` as a JWT and returns the value of the `Authorization` header.
    pub fn build_authorization_header(&self, claims: &serde_json::Value) -> anyhow::Result<String> {
        let token = jsonwebtoken::encode(&Header::new(Algorithm::ES256), claims, &self.signing_key)?;
        Ok(format!("vapid t={token}, k={}", self.public_key))
    }
}

#[cfg(test)]
mod tests {
    use jsonwebtoken::{DecodingKey, Validation};
    use serde_json::{Value, json};

    use super::*;

    /// A test key in the stored format, PKCS #8 in base64url, generated with OpenSSL.
    const STORED_KEY: &str = "MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgoUkInElL84N2xU9EojC8HeBCXTi\
        VIajqhT1g9a7ueGihRANCAATl-_L_WNkMC2CO6ooKzq84j_4OLktu9ulA4rJ\
        4y7TEOrbZ_u2QY6l45qa3RCUpJjo99Ypi6EyeELszfNj80xwD";
    const PUBLIC_KEY: &str =
        "BOX78v9Y2QwLYI7qigrOrziP_g4uS2726UDisnjLtMQ6ttn-7ZBjqXjmprdEJSkmOj31imLoTJ4QuzN82PzTHAM";

    #[test]
    fn a_stored_key_signs_tokens_that_its_public_key_verifies() {
        let key = VapidKey::from_pkcs8(&BASE64.decode(STORED_KEY).unwrap()).unwrap();
        let claims = json!({"exp": u32::MAX, "sub": "mailto:owner@example.com"});
        let header = key.build_authorization_header(&claims).unwrap();
        let (token, public_key) = header.strip_prefix("vapid t=").unwrap().split_once(", k=").unwrap();
        assert_eq!(public_key, PUBLIC_KEY);
        let decoding_key = DecodingKey::from_ec_der(&BASE64.decode(PUBLIC_KEY).unwrap());
        let decoded = jsonwebtoken::decode::<Value>(token, &decoding_key, &Validation::new(Algorithm::ES256));
        assert_eq!(decoded.unwrap().claims, claims);
    }
}
