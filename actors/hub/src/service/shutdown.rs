//! Stops the hub, with or without its agents.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::HubService;
use crate::session::SessionMessage;

const AGENT_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(8);
const OUTBOX_FLUSH_TIMEOUT: Duration = Duration::from_millis(1500);
/// How long a send that is already in flight gets to finish and be committed.
const IN_FLIGHT_SEND_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

impl HubService {
    /// Terminates every agent, and notifies the chats whose turns that interrupts.
    pub async fn shut_down(&self) {
        self.daemon.start_draining();
        let shut_down_session = async |chat| {
            while !matches!(
                self.sessions.call(chat, |reply| SessionMessage::ShutDown { reply }).await,
                Ok(false)
            ) {
                sleep(POLL_INTERVAL).await;
            }
        };
        let _ = timeout(
            AGENT_SHUTDOWN_TIMEOUT,
            join_all(self.sessions.list_running().into_iter().map(shut_down_session)),
        )
        .await;
        if !self.daemon.is_terminal_only() {
            self.agents.terminate_orphans(&[]).await;
        }
        self.suspend().await;
        if let Err(error) = self.database.close().await {
            tracing::warn!("the latest data is still in the write-ahead log: {error}");
        }
    }

    /// Prepares for another daemon to take over. Agents keep running under their keepers.
    pub async fn suspend(&self) {
        self.daemon.start_draining();
        self.daemon.shutdown_token().cancel();
        let flush_outboxes = async {
            sleep(POLL_INTERVAL).await;
            while self.bots.list().iter().any(|bot| bot.is_sending()) {
                sleep(POLL_INTERVAL).await;
            }
        };
        let _ = timeout(OUTBOX_FLUSH_TIMEOUT, flush_outboxes).await;
        // A send that is cut off between the platform and the store would be repeated.
        let bots = self.bots.list();
        let _ = timeout(IN_FLIGHT_SEND_TIMEOUT, join_all(bots.iter().map(|bot| bot.stop_sending()))).await;
        if let Err(error) = self.database.sync(self.database.latest_commit()).await {
            tracing::warn!("the last commits may not be synced: {error}");
        }
    }
}
