//! The WebSocket opening handshake. Header names are spelled as in RFC 6455, which awc cannot do:
//! WeCom's gateway compares them case-sensitively.

use actix_codec::Framed;
use actix_http::h1::ClientCodec;
use actix_http::ws::{Codec, hash_key};
use awc::BoxedSocket;
use awc::http::Uri;
use awc::http::header::{HeaderName, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;

use super::client::USER_AGENT;
use super::{NetError, NetResult, ResponseHead, socket};

const SWITCHING_PROTOCOLS: u16 = 101;

/// Returns the response head, and the framed `stream` if the server accepted the upgrade.
pub(super) async fn upgrade_stream(
    mut stream: BoxedSocket,
    uri: &Uri,
    headers: &[(HeaderName, HeaderValue)],
) -> NetResult<(ResponseHead, Option<Framed<BoxedSocket, Codec>>)> {
    let host = uri.host().unwrap_or_default();
    let key = BASE64_STANDARD.encode(rand::random::<[u8; 16]>());
    let request = encode_request(uri, &key, headers);
    stream.write_all(&request).await.map_err(|error| NetError::broken(host, error))?;
    stream.flush().await.map_err(|error| NetError::broken(host, error))?;
    let mut framed = Framed::new(stream, ClientCodec::default());
    let response = framed.next().await.ok_or_else(|| NetError::broken(host, "it hung up"))?;
    let response = response.map_err(|error| NetError::broken(host, error))?;
    let head = ResponseHead::new(response.status.as_u16(), response.headers().clone());
    if head.status != SWITCHING_PROTOCOLS {
        return Ok((head, None));
    }
    if head.header("sec-websocket-accept").map(str::as_bytes) != Some(&hash_key(key.as_bytes())[..]) {
        return Err(NetError::broken(host, "Sec-WebSocket-Accept does not match Sec-WebSocket-Key"));
    }
    Ok((
        head,
        Some(framed.into_map_codec(|_| Codec::new().max_size(socket::MAX_MESSAGE_BYTES).client_mode())),
    ))
}

fn encode_request(uri: &Uri, key: &str, headers: &[(HeaderName, HeaderValue)]) -> Vec<u8> {
    let host = uri.host().unwrap_or_default();
    let path = uri.path();
    let port = uri.port_u16().map(|port| format!(":{port}")).unwrap_or_default();
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let mut request = format!(
        "GET {path}{query} HTTP/1.1\r\nHost: {host}{port}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Key: {key}\r\nSec-WebSocket-Version: 13\r\n"
    )
    .into_bytes();
    if !headers.iter().any(|(name, _)| name == "user-agent") {
        request.extend(format!("User-Agent: {USER_AGENT}\r\n").bytes());
    }
    for (name, value) in headers {
        let mut is_word_start = true;
        for byte in name.as_str().bytes() {
            request.push(if is_word_start { byte.to_ascii_uppercase() } else { byte });
            is_word_start = byte == b'-';
        }
        request.extend([b": ", value.as_bytes(), b"\r\n"].concat());
    }
    request.extend(b"\r\n");
    request
}
