//! The long connection: one WebSocket on which events come and are acknowledged.

use std::time::Duration;

use prost::Message;
use serde::Deserialize;
use serde_json::json;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::{ResponseHead, Socket};
use tetherline_runtime::{clock, redact};
use url::Url;

use super::frame::{Frame, Reassembler};
use super::{Feishu, api};

const CONNECTION_LIMIT_CODE: &str = "1000040350";
const DEFAULT_PING_SECONDS: u64 = 120;
/// How long a ping may go unanswered.
const PONG_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
struct Endpoint {
    #[serde(rename = "URL")]
    url: String,
    #[serde(rename = "ClientConfig")]
    config: Option<ClientConfig>,
}

#[derive(Default, Deserialize)]
struct ClientConfig {
    #[serde(rename = "PingInterval")]
    ping_seconds: Option<u64>,
}

impl ClientConfig {
    fn get_ping_interval(&self) -> Duration {
        let seconds = self.ping_seconds.filter(|seconds| *seconds > 0).unwrap_or(DEFAULT_PING_SECONDS);
        Duration::from_secs(seconds.min(600))
    }
}

impl Feishu {
    pub(super) async fn run_connection(&self) -> PlatformResult<()> {
        let endpoint = self.fetch_endpoint().await?;
        let mut ping_interval = endpoint.config.unwrap_or_default().get_ping_interval();
        // Fetched in advance, so that the first mention is acknowledged in time.
        if let Err(error) = self.get_or_fetch_identity().await {
            tracing::warn!("{} cannot fetch its own open_id yet: {error}", self.context.bot);
        }
        let mut socket = self.open_socket(&endpoint.url, ping_interval + PONG_TIMEOUT).await?;
        let sender = socket.sender();
        let ping = Frame::ping(parse_service_id(&endpoint.url)).encode_to_vec();
        let mut reassembler = Reassembler::default();
        let mut ping_at = clock::now();
        loop {
            self.context.report_ready();
            let message = loop {
                tokio::select! {
                    biased;
                    () = clock::sleep_until(ping_at) => sender.send_binary(ping.clone()).await?,
                    message = socket.receive() => break message?,
                }
                ping_at = clock::now() + clock::to_millis(ping_interval);
            };
            let Ok(mut frame) = Frame::decode(message.bytes) else { continue };
            match frame.header("type") {
                Some("pong") => {
                    let config = serde_json::from_slice::<ClientConfig>(&frame.payload.unwrap_or_default());
                    ping_interval = config.map_or(ping_interval, |config| config.get_ping_interval());
                    ping_at = ping_at.min(clock::now() + clock::to_millis(ping_interval));
                    socket.set_idle_timeout(ping_interval + PONG_TIMEOUT);
                }
                Some("event") => {
                    let started_at = clock::now();
                    let Some(event) = reassembler.add_fragment(&mut frame, started_at) else { continue };
                    let (code, response) = match self.handle_event(&event).await {
                        Ok(response) => (200, response),
                        Err(error) => {
                            tracing::warn!(
                                "{} cannot handle an event and requests redelivery: {error}",
                                self.context.bot
                            );
                            (500, None)
                        }
                    };
                    sender
                        .send_binary(
                            frame.into_ack(code, response, clock::now() - started_at).encode_to_vec(),
                        )
                        .await?;
                }
                _ => {}
            }
        }
    }

    async fn fetch_endpoint(&self) -> PlatformResult<Endpoint> {
        let credentials = json!({"AppID": self.api.app_id, "AppSecret": self.api.app_secret});
        let request = self.context.http.post(format!("{}/callback/ws/endpoint", self.api.base));
        let response = request.header("locale", "zh").json(&credentials).send().await?;
        api::parse_data(response).map_err(api::map_credentials_error)
    }

    async fn open_socket(&self, url: &str, idle_timeout: Duration) -> PlatformResult<Socket> {
        redact::register_temporary(url);
        // Each attempt has its own URL, so a rejection is retried.
        let result = self.context.http.get(url).try_upgrade(idle_timeout).await?;
        result.map_err(|head| PlatformError::Transient(describe_rejection(&head)))
    }
}

fn describe_rejection(head: &ResponseHead) -> String {
    let mut reason = format!("the WebSocket upgrade was rejected with HTTP {}", head.status);
    for name in ["Handshake-Status", "Handshake-Msg", "Handshake-Autherrcode"] {
        reason.extend(head.header(name).map(|value| format!(", {name}: {value:.200}")));
    }
    if head.header("handshake-autherrcode") == Some(CONNECTION_LIMIT_CODE) {
        reason += "; an app may have 50 long connections at most";
    }
    reason
}

fn parse_service_id(url: &str) -> i32 {
    let service = |url: Url| url.query_pairs().find(|(key, _)| key == "service_id")?.1.parse().ok();
    Url::parse(url).ok().and_then(service).unwrap_or(0)
}
