//! The network layer over awc, with corrected defaults: proxies, TLS without HTTP/2, timeouts that cover the
//! body, opt-in redirects, and reassembled WebSocket messages.
//!
//! ```text
//! let client = Client::new(None)?;
//! let me: Me = client.post(url).bearer(token).json(&body).send().await?.error_for_status()?.json()?;
//! client.get(url).download(path, max_bytes).await?;
//! let mut socket = client.get(url).websocket(idle).await?;
//! ```

mod body;
mod client;
mod connect;
mod error;
mod handshake;
mod proxy;
mod request;
mod response;
mod socket;
#[cfg(test)]
mod tests;

pub use awc::http::Method;
pub use body::Multipart;
pub use client::Client;
pub use error::{NetError, NetResult};
pub use request::Request;
pub use response::{Downloaded, Response, ResponseHead, StreamingResponse};
pub use socket::{Frame, Sender, Socket};

/// Escapes `text` so that it stays one segment of a path, or one value of a query.
pub fn percent_encode(text: &str) -> impl std::fmt::Display + '_ {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED)
}
