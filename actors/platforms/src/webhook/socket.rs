//! A WebSocket that a platform opened to us.

use actix_ws::{AggregatedMessage, AggregatedMessageStream, Closed, MessageStream, ProtocolError, Session};
use bytes::Bytes;

const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub struct Socket {
    session: Session,
    messages: AggregatedMessageStream,
}

impl Socket {
    pub(super) fn new(session: Session, frames: MessageStream) -> Self {
        let messages = frames.max_frame_size(MAX_MESSAGE_BYTES).aggregate_continuations();
        Self { session, messages: messages.max_continuation_size(MAX_MESSAGE_BYTES) }
    }

    /// The next text or binary message, or `None` once the socket is closed. Pings are answered.
    pub async fn next_message(&mut self) -> Option<Bytes> {
        loop {
            let message = self.messages.recv().await?;
            if let Err(ProtocolError::Overflow) = message {
                tracing::warn!(
                    "a platform's socket is closed: a message is over {} MiB",
                    MAX_MESSAGE_BYTES >> 20
                );
            }
            match message.ok()? {
                AggregatedMessage::Text(text) => return Some(text.into_bytes()),
                AggregatedMessage::Binary(bytes) => return Some(bytes),
                AggregatedMessage::Ping(bytes) => self.session.pong(&bytes).await.ok()?,
                AggregatedMessage::Pong(_) => {}
                AggregatedMessage::Close(_) => return None,
            }
        }
    }

    pub async fn send_text(&mut self, text: String) -> Result<(), Closed> {
        self.session.text(text).await
    }
}
