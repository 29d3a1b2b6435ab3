//! Signs in as a service account.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde::Deserialize;
use serde_json::json;
use tetherline_protocol::SECOND;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::{clock, redact};

use crate::context::AdapterContext;
use crate::oauth;
use crate::token::TokenCache;

const SCOPES: &str = "https://www.googleapis.com/auth/chat.bot https://www.googleapis.com/auth/pubsub";
const OAUTH_BASE_URL: &str = "https://oauth2.googleapis.com";

pub struct ServiceAccount {
    context: Rc<AdapterContext>,
    key_path: PathBuf,
    pub tokens: TokenCache,
}

#[derive(Deserialize)]
pub struct AccountKey {
    pub client_email: String,
    private_key: String,
    private_key_id: Option<String>,
    token_uri: Option<String>,
}

impl ServiceAccount {
    pub fn new(context: Rc<AdapterContext>) -> anyhow::Result<Self> {
        let file = context.require_option("credentials_file")?;
        let expanded =
            file.strip_prefix("~/").and_then(|relative| Some(std::env::home_dir()?.join(relative)));
        Ok(Self { context, key_path: expanded.unwrap_or_else(|| file.into()), tokens: TokenCache::default() })
    }

    pub async fn get_token(&self) -> PlatformResult<Rc<str>> {
        self.tokens.get_or_fetch(async || self.fetch_token().await).await
    }

    /// Reads the key file. It is read for each token request, so a rotated key needs no restart.
    pub async fn read_key(&self) -> PlatformResult<AccountKey> {
        let text =
            tokio::fs::read_to_string(&self.key_path).await.map_err(|error| self.build_key_error(error))?;
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| self.build_key_error(error))
    }

    async fn fetch_token(&self) -> PlatformResult<(String, Duration)> {
        let key = self.read_key().await?;
        key.private_key.lines().filter(|line| !line.starts_with('-')).for_each(redact::register);
        let now = clock::now() / SECOND;
        let audience = key.token_uri.unwrap_or_else(|| format!("{OAUTH_BASE_URL}/token"));
        let claims =
            json!({"iss": key.client_email, "scope": SCOPES, "aud": audience, "iat": now, "exp": now + 3600});
        let header = Header { kid: key.private_key_id, ..Header::new(Algorithm::RS256) };
        let assertion = EncodingKey::from_rsa_pem(key.private_key.as_bytes())
            .and_then(|private| jsonwebtoken::encode(&header, &claims, &private))
            .map_err(|error| self.build_key_error(error))?;
        let url =
            crate::hosts::validate_url(&self.context, &audience, &[".googleapis.com", "accounts.google.com"])
                .unwrap_or_else(|_| format!("{}/token", self.context.resolve_api_base(OAUTH_BASE_URL)));
        let form = [("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)];
        oauth::fetch_token(self.context.http.post(url).form(&form)).await
    }

    fn build_key_error(&self, cause: impl std::fmt::Display) -> PlatformError {
        let file = self.key_path.display();
        PlatformError::Unauthorized(format!(
            "`credentials_file` {file} is not a service account's key: {cause}"
        ))
    }
}
