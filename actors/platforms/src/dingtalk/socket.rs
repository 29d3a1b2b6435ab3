//! The Stream connection: JSON frames that are each acknowledged.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tetherline_protocol::platform::{PlatformError, PlatformResult};

use super::DingTalk;
use crate::retry;
use crate::string_or_number::StringOrNumber;

const MESSAGE_TOPIC: &str = "/v1.0/im/bot/messages/get";
const CARD_CALLBACK_TOPIC: &str = "/v1.0/card/instances/callback";
/// Messages sent while disconnected are lost, so a dead connection must be detected quickly.
const PING_INTERVAL: Duration = Duration::from_secs(20);
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);

#[derive(Deserialize)]
struct GatewayResponse {
    endpoint: String,
    ticket: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StreamFrame {
    #[serde(rename = "type")]
    kind: StringOrNumber,
    headers: Headers,
    /// JSON inside a string.
    data: StringOrNumber,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Headers {
    topic: StringOrNumber,
    message_id: StringOrNumber,
}

impl DingTalk {
    pub(super) async fn run_connection(&self) -> PlatformResult<()> {
        let open_request = json!({
            "clientId": self.api.client_id,
            "clientSecret": self.api.client_secret,
            "ua": concat!("tetherline/", env!("CARGO_PKG_VERSION")),
            "subscriptions": [{"type": "CALLBACK", "topic": MESSAGE_TOPIC}, {"type": "CALLBACK", "topic": CARD_CALLBACK_TOPIC}],
        });
        let gateway: GatewayResponse =
            self.api.post_credentials("gateway/connections/open", &open_request).await?.json()?;
        let request = self.context.http.get(gateway.endpoint).query(&[("ticket", gateway.ticket)]);
        // Each attempt has its own ticket, so a rejected ticket is only a transient error.
        let socket = request
            .websocket(IDLE_TIMEOUT)
            .await
            .map_err(|error| PlatformError::Transient(error.to_string()))?;
        let mut socket = socket.ping_every(PING_INTERVAL);
        let sender = socket.sender();
        loop {
            self.context.report_ready();
            let Some(Ok(stream_frame)) =
                socket.receive_frame().await?.map(|frame| frame.json::<StreamFrame>())
            else {
                continue;
            };
            let Headers { topic, message_id } = stream_frame.headers;
            let (code, data, event) = match (&*stream_frame.kind, &*topic) {
                // The server sends nothing after this frame.
                ("SYSTEM", "disconnect") => return Ok(()),
                ("SYSTEM", "ping") => (200, &*stream_frame.data, None),
                ("SYSTEM", _) => continue,
                ("EVENT", _) => (200, r#"{"status":"SUCCESS"}"#, None),
                (_, MESSAGE_TOPIC) => {
                    (200, r#"{"response":null}"#, self.parse_message(&stream_frame.data).await)
                }
                (_, CARD_CALLBACK_TOPIC) => (
                    200,
                    r#"{"response":{}}"#,
                    self.parse_card_callback(&message_id, &stream_frame.data).await,
                ),
                _ => (404, "{}", None),
            };
            if let Some(event) = event {
                retry::accept_with_retry(&self.context, vec![event], None).await;
            }
            let headers = json!({"messageId": &*message_id, "contentType": "application/json"});
            sender
                .send_json(&json!({"code": code, "headers": headers, "message": "OK", "data": data}))
                .await?;
        }
    }
}
