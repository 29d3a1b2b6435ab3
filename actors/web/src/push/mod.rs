//! Web Push (RFC 8030) for "needs you" and "done". Notifications are best-effort: they are retried a
//! few times outside the outbox, and their content is in the history either way.

mod vapid;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix_web::web::Data;
use anyhow::Context;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tetherline_protocol::chat::{OutgoingMessage, Purpose};
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::lang::Lang;
use tetherline_protocol::platform::Ingress;
use tetherline_runtime::backoff::Backoff;
use tetherline_runtime::{clock, net};
use tokio::sync::{OnceCell, Semaphore};
use url::{Host, Url};
use web_push_native::Auth;
use web_push_native::p256::PublicKey;

use self::vapid::VapidKey;
use crate::{State, text};

const VAPID_STATE_KEY: &str = "push_key";
const MAX_ATTEMPTS: usize = 5;
const MAX_IN_FLIGHT: usize = 64;
const MAX_TITLE_CHARS: usize = 60;
const MAX_BODY_CHARS: usize = 200;
/// Push services require a contact, and Apple's rejects one on `localhost`.
const FALLBACK_CONTACT: &str = "mailto:tetherline@example.com";

/// The result of a browser's `PushSubscription.toJSON()`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Subscription {
    #[serde(rename = "endpoint")]
    endpoint: String,
    #[serde(rename = "keys")]
    keys: Keys,
    #[serde(default)]
    #[serde(rename = "lang")]
    pub lang: Lang,
}

#[derive(Clone, Serialize, Deserialize)]
struct Keys {
    #[serde(rename = "p256dh")]
    p256dh: String,
    #[serde(rename = "auth")]
    auth: String,
}

impl Subscription {
    pub fn is_usable(&self) -> bool {
        let is_secure = |url: Url| {
            url.scheme() == "https"
                || matches!(url.host(), Some(Host::Ipv4(address)) if address.is_loopback())
        };
        self.endpoint.len() <= 2048
            && Url::parse(&self.endpoint).is_ok_and(is_secure)
            && self.decode_keys().is_ok()
    }

    /// Returns the browser's public key (`p256dh`) and authentication secret (`auth`).
    fn decode_keys(&self) -> anyhow::Result<(PublicKey, Auth)> {
        let decode = |key: &str| BASE64.decode(key.trim_end_matches('='));
        let public_key = PublicKey::from_sec1_bytes(&decode(&self.keys.p256dh)?)
            .ok()
            .context("`keys.p256dh` is not a P-256 public key")?;
        let secret = decode(&self.keys.auth)?.try_into().ok().context("`keys.auth` is not 16 bytes long")?;
        Ok((public_key, secret))
    }

    /// Encrypts `payload` for the subscribed browser (RFC 8291).
    fn encrypt_payload(&self, payload: Vec<u8>) -> anyhow::Result<Vec<u8>> {
        let (public_key, secret) = self.decode_keys()?;
        web_push_native::encrypt(payload, &public_key, &secret)
            .map_err(|error| anyhow::anyhow!("cannot encrypt the push payload: {error}"))
    }
}

pub struct PushSender {
    ingress: Rc<dyn Ingress>,
    key: OnceCell<VapidKey>,
    permits: Arc<Semaphore>,
}

impl PushSender {
    pub fn new(ingress: Rc<dyn Ingress>) -> Self {
        Self { ingress, key: OnceCell::new(), permits: Arc::new(Semaphore::new(MAX_IN_FLIGHT)) }
    }

    pub async fn public_key(&self) -> anyhow::Result<String> {
        Ok(self.get_or_create_key().await?.public_key.clone())
    }

    /// The key is generated once and stored, since every subscription is bound to it.
    async fn get_or_create_key(&self) -> anyhow::Result<&VapidKey> {
        let load = async || {
            if let Some(stored) = self.ingress.get_state(VAPID_STATE_KEY).await? {
                return VapidKey::from_pkcs8(&BASE64.decode(stored)?);
            }
            let pkcs8 = VapidKey::generate_pkcs8()?;
            self.ingress.set_state(VAPID_STATE_KEY, Some(BASE64.encode(&pkcs8))).await?;
            VapidKey::from_pkcs8(&pkcs8)
        };
        self.key.get_or_try_init(load).await
    }
}

/// Notifies each subscribed device that is not displaying `session`.
pub async fn notify_devices(state: &Data<State>, session: Option<ConversationId>, message: &OutgoingMessage) {
    let heading = match message.purpose {
        Purpose::Ask => text::push_input_required,
        Purpose::Answer => text::push_done,
        Purpose::Notice => text::push_notice,
        Purpose::Reply | Purpose::Progress | Purpose::ProgressEnd => return,
    };
    let mut subscriptions = state.devices.list_subscriptions().await.unwrap_or_default();
    subscriptions.retain(|(device, _)| session.as_ref().is_none_or(|id| !state.live.is_viewing(device, id)));
    let title = match &session {
        Some(id) if !subscriptions.is_empty() => {
            state.hub.get_conversation(id).await.ok().map(|info| info.title)
        }
        _ => None,
    };
    let truncate = |text: &str, max_chars| text.chars().take(max_chars).collect::<String>();
    let title = truncate(title.as_deref().unwrap_or("tetherline"), MAX_TITLE_CHARS);
    for (device, subscription) in subscriptions {
        let Ok(permit) = state.push.permits.clone().try_acquire_owned() else {
            return tracing::warn!("dropped a push notification: too many are in flight");
        };
        let title = format!("{} · {title}", heading(subscription.lang));
        let payload =
            json!({ "title": title, "body": truncate(&message.plain, MAX_BODY_CHARS), "session": session });
        let state = state.clone();
        actix::spawn(async move {
            tokio::select! {
                biased;
                () = state.devices.wait_for_revocation(&device) => {}
                result = send_notification(&state, &device, &subscription, payload.to_string()) => if let Err(error) = result {
                    tracing::warn!("cannot notify device {device}: {error:#}");
                },
            }
            drop(permit);
        });
    }
}

async fn send_notification(
    state: &State,
    device: &str,
    subscription: &Subscription,
    payload: String,
) -> anyhow::Result<()> {
    let audience = Url::parse(&subscription.endpoint)?.origin().ascii_serialization();
    let site = state.site();
    let contact = site.settings.public_url.as_deref().filter(|url| url.starts_with("https:"));
    let claims = json!({ "aud": audience, "exp": clock::now() / 1000 + 3600, "sub": contact.unwrap_or(FALLBACK_CONTACT) });
    let authorization = state.push.get_or_create_key().await?.build_authorization_header(&claims)?;
    let client = net::Client::default();
    let body = subscription.encrypt_payload(payload.into_bytes())?;
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));
    let mut attempts = 0;
    loop {
        attempts += 1;
        let request = client.post(&subscription.endpoint).header("authorization", &authorization);
        let request =
            request.header("content-encoding", "aes128gcm").header("ttl", "3600").header("urgency", "high");
        let sent = request.bytes("application/octet-stream", body.clone()).send().await;
        match sent.as_ref().map(|response| response.status) {
            Ok(404 | 410) => {
                state.devices.set_subscription(device, None).await?;
                anyhow::bail!("the subscription has expired, so the device no longer takes notifications");
            }
            Ok(429 | 500..) | Err(_) if attempts < MAX_ATTEMPTS => backoff.wait().await,
            _ => return sent?.error_for_status().map(drop).context("the push service refused"),
        }
    }
}
