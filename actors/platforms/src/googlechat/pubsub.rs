//! Pulls events from a subscription. What is not acknowledged comes again, for seven days.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::chat::Inbound;
use tetherline_protocol::hub::ComponentState;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::Response;
use tokio::time::Instant;

use super::GoogleChat;
use super::event::Event;

/// Pub/Sub holds an empty pull for a minute and a half at most.
const PULL_TIMEOUT: Duration = Duration::from_secs(120);
/// It may also answer one at once, which must not become a busy loop.
const MIN_EMPTY_PULL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PullResponse {
    received_messages: Vec<ReceivedMessage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReceivedMessage {
    ack_id: String,
    message: Value,
}

pub fn validate_subscription(name: &str) -> anyhow::Result<String> {
    let is_name =
        matches!(name.trim().split('/').collect::<Vec<_>>()[..], ["projects", _, "subscriptions", _]);
    anyhow::ensure!(is_name, "`subscription` must have the form projects/PROJECT/subscriptions/NAME");
    Ok(name.trim().to_owned())
}

impl GoogleChat {
    pub(super) async fn run_pull_loop(&self, subscription: &str) -> PlatformResult<()> {
        let base = self.context.resolve_api_base("https://pubsub.googleapis.com");
        let call = async |verb: &str, body: Value| -> PlatformResult<Response> {
            let request =
                self.context.http.post(format!("{base}/v1/{subscription}:{verb}")).timeout(PULL_TIMEOUT);
            let response = request.bearer(self.account.get_token().await?).json(&body).send().await?;
            match response.status {
                // ABORTED and CANCELLED, which Google says to try again.
                409 | 499 => Err(PlatformError::Transient(response.to_error().to_string())),
                _ => Ok(response.error_for_status()?),
            }
        };
        // The first pull does not wait, so that the bot's state is known at once.
        let mut is_first = true;
        loop {
            let started_at = Instant::now();
            let pull = json!({"maxMessages": 100, "returnImmediately": is_first});
            let PullResponse { received_messages: received } = call("pull", pull).await?.json()?;
            self.context.report_alive(PULL_TIMEOUT);
            if !received.is_empty() {
                let mut events: Vec<_> =
                    received.iter().filter_map(|delivery| self.decode_event(&delivery.message)).collect();
                events.sort_by_key(|event| event.timestamp.at);
                self.context.accept(events, None).await?;
                let ids: Value = received.into_iter().map(|message| message.ack_id).collect();
                match call("acknowledge", json!({"ackIds": ids})).await {
                    // With exactly-once delivery a late acknowledgement is rejected, and the events are redelivered.
                    Err(PlatformError::Permanent(reason)) => return Err(PlatformError::Transient(reason)),
                    acknowledged => acknowledged?,
                };
            } else if !is_first {
                tokio::time::sleep_until(started_at + MIN_EMPTY_PULL_INTERVAL).await;
            }
            is_first = false;
        }
    }

    fn decode_event(&self, message: &Value) -> Option<Inbound> {
        let data = BASE64_STANDARD.decode(message["data"].as_str()?).unwrap_or_default();
        let event = Event::parse(&data)
            .inspect_err(|problem| self.context.report_problem(ComponentState::Down, problem));
        event.ok()?.into_inbound(self.scope)
    }
}
