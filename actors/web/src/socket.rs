//! A WebSocket of JSON messages that lasts only as long as its device is paired and answering.

use std::time::Duration;

use actix_web::web::{Data, Payload};
use actix_web::{HttpRequest, HttpResponse};
use actix_ws::{AggregatedMessage, AggregatedMessageStream, CloseCode, Closed, ProtocolError, Session};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use crate::{Device, State};

const PROTOCOL: &str = "tetherline";
/// A page cannot see a WebSocket's own pings, so it is sent a message too.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(20);

pub struct Socket {
    session: Session,
    stream: AggregatedMessageStream,
    last_received_at: Instant,
    next_heartbeat_at: Instant,
}

/// Upgrades `request` and runs `handler` until it ends or `device` is revoked.
pub fn upgrade_and_run(
    request: &HttpRequest,
    body: Payload,
    state: Data<State>,
    device: Device,
    handler: impl AsyncFnOnce(&State, Socket) -> Result<(), Closed> + 'static,
) -> actix_web::Result<HttpResponse> {
    let (response, session, stream) = actix_ws::handle_with_protocols(request, body, &[PROTOCOL])?;
    let stream = stream.aggregate_continuations();
    let now = Instant::now();
    let socket = Socket {
        session: session.clone(),
        stream,
        last_received_at: now,
        next_heartbeat_at: now + HEARTBEAT_INTERVAL,
    };
    actix::spawn(async move {
        let code = tokio::select! {
            biased;
            () = state.devices.wait_for_revocation(&device.id) => CloseCode::Policy,
            _ = handler(&state, socket) => CloseCode::Normal,
        };
        let _ = tokio::time::timeout(HEARTBEAT_INTERVAL, session.close(Some(code.into()))).await;
    });
    Ok(response)
}

impl Socket {
    pub async fn send(&mut self, message: &impl Serialize) -> Result<(), Closed> {
        let text = serde_json::to_string(message).map_err(|_| Closed)?;
        tokio::time::timeout(2 * HEARTBEAT_INTERVAL, self.session.text(text)).await.map_err(|_| Closed)?
    }

    /// The next message; one that is not a `T` closes the socket. Dropping the call loses none.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Closed> {
        loop {
            let Ok(frame) = timeout_at(self.next_heartbeat_at, self.stream.recv()).await else {
                self.send_heartbeat().await?;
                continue;
            };
            self.last_received_at = Instant::now();
            match frame {
                Some(Ok(AggregatedMessage::Text(text))) => {
                    return serde_json::from_str(&text).map_err(|_| Closed);
                }
                Some(Ok(AggregatedMessage::Ping(bytes))) => self.session.pong(&bytes).await?,
                Some(Ok(AggregatedMessage::Pong(_))) => {}
                Some(Err(ProtocolError::Overflow)) => {
                    let reason = (CloseCode::Size, "the message is too large").into();
                    return self.session.clone().close(Some(reason)).await.and(Err(Closed));
                }
                _ => return Err(Closed),
            }
        }
    }

    async fn send_heartbeat(&mut self) -> Result<(), Closed> {
        if self.last_received_at.elapsed() > 2 * HEARTBEAT_INTERVAL + HEARTBEAT_INTERVAL / 2 {
            return Err(Closed);
        }
        self.next_heartbeat_at = Instant::now() + HEARTBEAT_INTERVAL;
        self.send(&serde_json::json!({ "type": "heartbeat" })).await?;
        self.session.ping(b"").await
    }
}
