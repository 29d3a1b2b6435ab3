//! Paired devices, stored in the bot's key-value state. Only a hash of each token is stored.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tetherline_protocol::hub::{HubError, HubResult};
use tetherline_protocol::platform::Ingress;
use tetherline_protocol::{HOUR, Millis};
use tetherline_runtime::{clock, redact};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard, Notify};

use crate::push::Subscription;

const STATE_KEY: &str = "devices";
const MAX_DEVICES: usize = 100;
const MAX_NAME_CHARS: usize = 60;
/// The device ID for `[web] token`, which only a config change revokes.
const CONFIG_TOKEN_DEVICE_ID: &str = "config";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    #[serde(rename = "id")]
    pub id: String,
    #[serde(rename = "name")]
    pub name: String,
    #[serde(rename = "paired")]
    pub paired: Millis,
    /// To the hour.
    #[serde(rename = "last_seen")]
    pub last_seen: Millis,
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.name, self.id)
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct DeviceRecord {
    #[serde(rename = "device")]
    device: Device,
    #[serde(rename = "token_hash")]
    token_hash: String,
    #[serde(rename = "push")]
    push: Option<Subscription>,
}

pub struct DeviceRegistry {
    ingress: Rc<dyn Ingress>,
    configured_hash: RefCell<Option<String>>,
    /// Read from the store on first use.
    records: Mutex<Option<Vec<DeviceRecord>>>,
    revocations: Notify,
}

impl DeviceRegistry {
    pub fn new(ingress: Rc<dyn Ingress>) -> Self {
        Self {
            ingress,
            configured_hash: RefCell::default(),
            records: Mutex::default(),
            revocations: Notify::new(),
        }
    }

    pub fn set_configured_token(&self, token: Option<&str>) {
        self.configured_hash.replace(token.filter(|token| !token.trim().is_empty()).map(hash_token));
    }

    pub async fn list(&self) -> HubResult<Vec<Device>> {
        Ok(self.lock_records().await?.iter().map(|record| record.device.clone()).collect())
    }

    /// Returns the device and its token, which cannot be retrieved later.
    pub async fn add(&self, name: &str) -> HubResult<(Device, String)> {
        let token = format!("tl_{}", BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()));
        let name: String = name.trim().chars().filter(|c| !c.is_control()).take(MAX_NAME_CHARS).collect();
        let device = Device {
            id: hex::encode(rand::random::<[u8; 4]>()),
            name: if name.is_empty() { "unnamed".into() } else { name },
            paired: clock::now(),
            last_seen: clock::now(),
        };
        self.update_records(|records| {
            if records.len() >= MAX_DEVICES {
                let reason = format!("{MAX_DEVICES} devices are paired already; revoke one first");
                return Err(HubError::Refused(reason));
            }
            records.push(DeviceRecord { device: device.clone(), token_hash: hash_token(&token), push: None });
            Ok(())
        })
        .await?;
        redact::register_temporary(&token);
        Ok((device, token))
    }

    pub async fn revoke(&self, id: &str) -> HubResult<Device> {
        let record = self.update_records(|records| Ok(records.remove(find_index(records, id)?))).await?;
        self.revocations.notify_waiters();
        Ok(record.device)
    }

    /// Returns once device `id` is revoked, so that its open requests and sockets can be closed.
    pub async fn wait_for_revocation(&self, id: &str) {
        loop {
            let revocation = self.revocations.notified();
            if id != CONFIG_TOKEN_DEVICE_ID
                && self.lock_records().await.and_then(|records| find_index(&records, id)).is_err()
            {
                return;
            }
            revocation.await;
        }
    }

    pub async fn authenticate(&self, token: &str) -> HubResult<Option<Device>> {
        let token_hash = hash_token(token);
        let matches = |stored_hash: &String| bool::from(stored_hash.as_bytes().ct_eq(token_hash.as_bytes()));
        let now = clock::now();
        if self.configured_hash.borrow().as_ref().is_some_and(matches) {
            let name = "[web] token".into();
            return Ok(Some(Device { id: CONFIG_TOKEN_DEVICE_ID.into(), name, paired: now, last_seen: now }));
        }
        let records = self.lock_records().await?;
        let found = records.iter().find(|record| matches(&record.token_hash));
        let Some(device) = found.map(|record| record.device.clone()) else { return Ok(None) };
        drop(records);
        // A full disk must not lock the owner out of the terminal that could clear it.
        if now - device.last_seen > HOUR
            && let Err(error) = self.update_record(&device.id, |record| record.device.last_seen = now).await
        {
            tracing::warn!("cannot update last_seen of {device}: {error}");
        }
        Ok(Some(device))
    }

    pub async fn set_subscription(&self, id: &str, subscription: Option<Subscription>) -> HubResult<()> {
        self.update_record(id, |record| record.push = subscription).await
    }

    /// Each device's id with where its notifications go.
    pub async fn list_subscriptions(&self) -> HubResult<Vec<(String, Subscription)>> {
        let records = self.lock_records().await?;
        Ok(records
            .iter()
            .filter_map(|record| Some((record.device.id.clone(), record.push.clone()?)))
            .collect())
    }

    async fn update_record(&self, id: &str, edit: impl FnOnce(&mut DeviceRecord)) -> HubResult<()> {
        self.update_records(|records| find_index(records, id).map(|index| edit(&mut records[index]))).await
    }

    /// The change takes effect only once it is stored.
    async fn update_records<T>(
        &self,
        change: impl FnOnce(&mut Vec<DeviceRecord>) -> HubResult<T>,
    ) -> HubResult<T> {
        let mut records = self.lock_records().await?;
        let mut changed = records.clone();
        let result = change(&mut changed)?;
        let json = serde_json::to_string(&changed).map_err(to_hub_error)?;
        self.ingress.set_state(STATE_KEY, Some(json)).await.map_err(to_hub_error)?;
        *records = changed;
        Ok(result)
    }

    async fn lock_records(&self) -> HubResult<MappedMutexGuard<'_, Vec<DeviceRecord>>> {
        let mut records = self.records.lock().await;
        if records.is_none()
            && let Some(json) = self.ingress.get_state(STATE_KEY).await.map_err(to_hub_error)?
        {
            *records = Some(serde_json::from_str(&json).map_err(to_hub_error)?);
        }
        Ok(MutexGuard::map(records, Option::get_or_insert_default))
    }
}

fn find_index(records: &[DeviceRecord], id: &str) -> HubResult<usize> {
    let found = records.iter().position(|record| record.device.id.eq_ignore_ascii_case(id));
    found.ok_or_else(|| HubError::NotFound(format!("no device has the id `{id}`; see `tetherline devices`")))
}

fn hash_token(token: &str) -> String {
    hex::encode(Sha256::digest(token.trim()))
}

fn to_hub_error(error: impl fmt::Display) -> HubError {
    HubError::Failed(format!("cannot read or write the list of devices: {error}"))
}

#[test]
fn stored_json_keeps_its_names() {
    crate::stored_json::assert_round_trip::<DeviceRecord>(
        r#"{"device": {"id": "i", "name": "n", "paired": 1, "last_seen": 2}, "token_hash": "h",
            "push": {"endpoint": "e", "keys": {"p256dh": "p", "auth": "a"}, "lang": "zh"}}"#,
    );
}
