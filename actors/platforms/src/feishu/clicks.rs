//! Defers updates of a clicked card until the click is acknowledged. Feishu rejects or reverts an
//! update that arrives earlier.

use std::time::Duration;

use tokio::sync::watch;

/// The acknowledgement and the update use different connections, so the update is delayed by this.
const ACKNOWLEDGEMENT_MARGIN: Duration = Duration::from_millis(300);
/// Feishu's timeout for an acknowledgement, plus a margin. Repeated clicks defer an update no longer.
const MAX_UPDATE_DELAY: Duration = Duration::from_secs(4);

/// The message id of each click that is not yet acknowledged.
#[derive(Clone, Default)]
pub struct PendingClicks(watch::Sender<Vec<String>>);

/// Drop it when the acknowledgement is sent.
pub struct ClickGuard {
    clicks: PendingClicks,
    message_id: String,
}

impl PendingClicks {
    pub fn register_click(&self, message_id: &str) -> ClickGuard {
        self.0.send_modify(|ids| ids.push(message_id.to_owned()));
        ClickGuard { clicks: self.clone(), message_id: message_id.to_owned() }
    }

    pub async fn wait_until_acknowledged(&self, message_id: &str) {
        let mut receiver = self.0.subscribe();
        let acknowledged = receiver.wait_for(|ids| ids.iter().all(|id| id != message_id));
        drop(tokio::time::timeout(MAX_UPDATE_DELAY, acknowledged).await);
    }
}

impl Drop for ClickGuard {
    fn drop(&mut self) {
        let clicks = self.clicks.clone();
        let message_id = std::mem::take(&mut self.message_id);
        // There is no runtime while the daemon exits.
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        runtime.spawn(async move {
            tokio::time::sleep(ACKNOWLEDGEMENT_MARGIN).await;
            clicks.0.send_modify(|ids| {
                if let Some(index) = ids.iter().position(|id| *id == message_id) {
                    ids.swap_remove(index);
                }
            });
        });
    }
}
