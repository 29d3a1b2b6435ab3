//! Verifies the signed token on a callback in full: algorithm, key, issuer, audience and time.

use std::cell::RefCell;
use std::rc::Rc;

use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use tetherline_protocol::platform::PlatformResult;
use tetherline_protocol::{MINUTE, Millis, SECOND};
use tetherline_runtime::clock;
use tetherline_runtime::net::Response;
use tokio::sync::Mutex;

use super::{HttpError, Request};

const LEEWAY: Millis = 5 * MINUTE;
/// Minimum interval between key fetches, since anyone can send a token with an unknown key ID.
const MIN_REFETCH_INTERVAL: Millis = 30 * SECOND;

pub struct JwtVerifier {
    validation: Validation,
    keys: RefCell<Vec<Rc<SigningKey>>>,
    /// The time of the last fetch that an unknown key ID caused, and whether it succeeded.
    last_refetch: Mutex<(Millis, bool)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SigningKey {
    kid: String,
    n: String,
    e: String,
    /// The channels that a Bot Framework key may sign for. Empty means any.
    pub endorsements: Vec<String>,
}

#[derive(Deserialize)]
pub struct Claims {
    exp: i64,
    nbf: Option<i64>,
    #[serde(rename = "serviceurl")]
    pub service_url: Option<String>,
}

impl JwtVerifier {
    pub fn new(issuer: &str, audience: &str) -> Self {
        let mut validation = Validation::new(Algorithm::RS256);
        validation.set_issuer(&[issuer]);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        // Times are checked against the daemon's own clock.
        validation.validate_exp = false;
        Self { validation, keys: RefCell::default(), last_refetch: Mutex::default() }
    }

    /// Replaces the keys with those of a JSON Web Key Set.
    pub fn set_keys(&self, response: Response) -> PlatformResult<()> {
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<SigningKey>,
        }
        let KeySet { keys } = response.error_for_status()?.json()?;
        self.keys.replace(keys.into_iter().map(Rc::new).collect());
        Ok(())
    }

    /// Verifies the bearer token. `refresh` runs for an unknown key ID, and must call [`Self::set_keys`].
    pub async fn verify(
        &self,
        request: &Request,
        refresh: impl AsyncFnOnce() -> PlatformResult<()>,
    ) -> Result<(Claims, Rc<SigningKey>), HttpError> {
        let token = request.bearer_token().ok_or(HttpError::Unauthorized)?;
        let id = jsonwebtoken::decode_header(token)
            .ok()
            .and_then(|header| header.kid)
            .ok_or(HttpError::Unauthorized)?;
        let key = match self.find_key(&id) {
            Some(key) => key,
            None => self
                .refetch_keys(refresh)
                .await
                .and_then(|()| self.find_key(&id).ok_or(HttpError::Unauthorized))?,
        };
        let decoded = DecodingKey::from_rsa_components(&key.n, &key.e)
            .and_then(|public| jsonwebtoken::decode::<Claims>(token, &public, &self.validation));
        let claims = decoded.map_err(|_| HttpError::Unauthorized)?.claims;
        let valid_from = claims.nbf.unwrap_or(0).saturating_mul(SECOND).saturating_sub(LEEWAY);
        let valid_until = claims.exp.saturating_mul(SECOND).saturating_add(LEEWAY);
        (valid_from..valid_until)
            .contains(&clock::now())
            .then_some((claims, key))
            .ok_or(HttpError::Unauthorized)
    }

    fn find_key(&self, id: &str) -> Option<Rc<SigningKey>> {
        self.keys.borrow().iter().find(|key| key.kid == id).cloned()
    }

    async fn refetch_keys(&self, refresh: impl AsyncFnOnce() -> PlatformResult<()>) -> Result<(), HttpError> {
        let mut last = self.last_refetch.lock().await;
        if !(0..MIN_REFETCH_INTERVAL).contains(&(clock::now() - last.0)) {
            let succeeded = refresh().await.is_ok();
            *last = (clock::now(), succeeded);
        }
        last.1.ok_or(HttpError::Unavailable)
    }
}
