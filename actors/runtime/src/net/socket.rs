//! A WebSocket client that reassembles messages, answers pings and has an idle timeout.

use std::rc::Rc;
use std::time::Duration;

use actix_codec::Framed;
use actix_http::ws::{self, Codec, Item};
use awc::BoxedSocket;
use bytes::{Bytes, BytesMut};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use tetherline_protocol::Millis;
use tokio::sync::Mutex;

use super::{NetError, NetResult};
use crate::clock;

/// The maximum size of one reassembled message.
pub(super) const MAX_MESSAGE_BYTES: usize = 32 << 20;
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
const NO_CLOSE_CODE: u16 = 1005;

type Transport = Framed<BoxedSocket, Codec>;

/// The receiving half. Pings are answered only while [`Socket::receive`] is being awaited.
pub struct Socket {
    frames: SplitStream<Transport>,
    sender: Sender,
    idle_timeout: Duration,
    last_received_at: Millis,
    /// The ping interval, and the time of the next ping.
    ping_schedule: Option<(Millis, Millis)>,
    fragments: BytesMut,
    fragments_are_text: bool,
}

/// One whole message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub is_text: bool,
    pub bytes: Bytes,
}

impl Frame {
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> NetResult<T> {
        serde_json::from_slice(&self.bytes).map_err(|error| NetError::Malformed(error.to_string()))
    }
}

impl Socket {
    pub(super) fn new(transport: Transport, host: String, idle_timeout: Duration) -> Self {
        let (sink, frames) = transport.split();
        let sender = Sender { sink: Rc::new(Mutex::new(sink)), host: host.into() };
        let last_received_at = clock::now();
        let fragments = BytesMut::new();
        Self {
            frames,
            sender,
            idle_timeout,
            last_received_at,
            ping_schedule: None,
            fragments,
            fragments_are_text: false,
        }
    }

    /// Sends WebSocket pings, for a protocol that has no heartbeat of its own.
    pub fn ping_every(mut self, interval: Duration) -> Self {
        self.ping_schedule = Some((clock::to_millis(interval), clock::now() + clock::to_millis(interval)));
        self
    }

    pub fn set_idle_timeout(&mut self, idle_timeout: Duration) {
        self.idle_timeout = idle_timeout;
    }

    /// The sending half, which may be cloned and used while this one waits.
    pub fn sender(&self) -> Sender {
        self.sender.clone()
    }

    /// The next message. Any error ends the socket. Safe to cancel, as in `select!`.
    pub async fn receive(&mut self) -> NetResult<Frame> {
        loop {
            if let Some(frame) = self.receive_frame().await? {
                return Ok(frame);
            }
        }
    }

    /// Like [`Socket::receive`], but returns `None` for each ping, pong or fragment, which shows liveness.
    pub async fn receive_frame(&mut self) -> NetResult<Option<Frame>> {
        let frame = self.next_frame().await?;
        self.last_received_at = clock::now();
        match frame {
            ws::Frame::Text(bytes) => Ok(Some(Frame { is_text: true, bytes })),
            ws::Frame::Binary(bytes) => Ok(Some(Frame { is_text: false, bytes })),
            ws::Frame::Continuation(item) => self.append_fragment(item),
            ws::Frame::Ping(bytes) => self.sender.send(ws::Message::Pong(bytes)).await.map(|()| None),
            ws::Frame::Pong(_) => Ok(None),
            ws::Frame::Close(reason) => {
                let _ = self.sender.send(ws::Message::Close(reason.clone())).await;
                let code = reason.as_ref().map_or(NO_CLOSE_CODE, |reason| reason.code.into());
                let reason = reason.and_then(|reason| reason.description).unwrap_or_default();
                Err(NetError::Closed { code, reason })
            }
        }
    }

    async fn next_frame(&mut self) -> NetResult<ws::Frame> {
        loop {
            let idle_deadline = self.last_received_at.saturating_add(clock::to_millis(self.idle_timeout));
            let ping_at = self.ping_schedule.map_or(Millis::MAX, |(_, due)| due);
            let host = &self.sender.host;
            tokio::select! {
                biased;
                frame = self.frames.next() => {
                    let frame = frame.ok_or_else(|| NetError::broken(host, "closed by the peer"))?;
                    return frame.map_err(|error| match error {
                        ws::ProtocolError::Overflow => too_large_error(host),
                        error => NetError::broken(host, error),
                    });
                }
                () = clock::sleep_until(idle_deadline.min(ping_at)) => {}
            }
            if clock::now() >= idle_deadline {
                return Err(NetError::timeout(host, self.idle_timeout));
            }
            self.ping_schedule = self.ping_schedule.map(|(interval, _)| (interval, clock::now() + interval));
            self.sender.ping().await?;
        }
    }

    fn append_fragment(&mut self, item: Item) -> NetResult<Option<Frame>> {
        let (Item::FirstText(bytes) | Item::FirstBinary(bytes) | Item::Continue(bytes) | Item::Last(bytes)) =
            &item;
        if self.fragments.len() + bytes.len() > MAX_MESSAGE_BYTES {
            return Err(too_large_error(&self.sender.host));
        }
        self.fragments.extend_from_slice(bytes);
        match item {
            Item::FirstText(_) => self.fragments_are_text = true,
            Item::FirstBinary(_) => self.fragments_are_text = false,
            Item::Continue(_) => {}
            Item::Last(_) => {
                let bytes = std::mem::take(&mut self.fragments).freeze();
                return Ok(Some(Frame { is_text: self.fragments_are_text, bytes }));
            }
        }
        Ok(None)
    }
}

/// The connection stays open until the [`Socket`] and every sender are dropped.
#[derive(Clone)]
pub struct Sender {
    sink: Rc<Mutex<SplitSink<Transport, ws::Message>>>,
    host: Rc<str>,
}

impl Sender {
    pub async fn send_text(&self, text: impl Into<String>) -> NetResult<()> {
        self.send(ws::Message::Text(text.into().into())).await
    }

    pub async fn send_json(&self, value: &(impl Serialize + ?Sized)) -> NetResult<()> {
        self.send_text(serde_json::to_string(value).map_err(|error| NetError::Invalid(error.to_string()))?)
            .await
    }

    pub async fn send_binary(&self, bytes: impl Into<Bytes>) -> NetResult<()> {
        self.send(ws::Message::Binary(bytes.into())).await
    }

    pub async fn ping(&self) -> NetResult<()> {
        self.send(ws::Message::Ping(Bytes::new())).await
    }

    pub async fn close(&self, code: u16) -> NetResult<()> {
        self.send(ws::Message::Close(Some(ws::CloseCode::from(code).into()))).await
    }

    async fn send(&self, message: ws::Message) -> NetResult<()> {
        let sending = async { self.sink.lock().await.send(message).await };
        let sent = tokio::time::timeout(SEND_TIMEOUT, sending).await;
        let sent = sent.map_err(|_| NetError::timeout(&self.host, SEND_TIMEOUT))?;
        sent.map_err(|error| NetError::broken(&self.host, error))
    }
}

fn too_large_error(host: &str) -> NetError {
    NetError::broken(host, format!("a message is over {MAX_MESSAGE_BYTES} bytes"))
}
