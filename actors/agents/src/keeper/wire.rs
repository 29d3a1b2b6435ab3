//! The protocol between the daemon and a keeper.
//!
//! A frame is a kind (one byte), a number (eight), a length (four) and that many bytes. Either
//! side skips a kind or a JSON field that it does not know, so [`VERSION`] rises only when an old
//! keeper could misread a new daemon.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const VERSION: u64 = 1;
/// The longest payload, and so the longest line that an agent can be sent.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;
/// A relay prints this before its first frame, since a login shell may have printed anything.
pub const RELAY_GREETING: &[u8] = b"\ntetherline relay\n";
/// The placeholder for the keeper's own executable in [`StartRequest::argv`].
pub const SELF_PLACEHOLDER: &str = "{tetherline:self}";
pub const FILE_CHUNK_BYTES: usize = 256 << 10;
const HEADER_BYTES: usize = 13;

/// What the daemon sends. A link opens with `START`, `ATTACH` or `END`.
pub mod to_keeper {
    /// Carries a [`super::StartRequest`].
    pub const START: u8 = b'S';
    /// Asks for the output from this offset on.
    pub const ATTACH: u8 = b'A';
    /// Bytes for the agent. They are numbered from one, and a repeat is ignored.
    pub const WRITE: u8 = b'W';
    /// The output before this offset will not be asked for again.
    pub const RELEASE: u8 = b'R';
    /// Ends the tree and deletes the run.
    pub const END: u8 = b'E';
    pub const PING: u8 = b'P';
    /// Part of a file for the agent: its offset, and then a path, a zero byte and the bytes.
    pub const PUT: u8 = b'F';
    /// Asks for the file at this path from this offset on.
    pub const GET: u8 = b'G';
    /// Asks for snapshots of the paths in a JSON array.
    pub const INSPECT: u8 = b'I';
    /// Answers `CALL`.
    pub const REPLY: u8 = b'C';
}

/// What a keeper sends. It answers `START` and `ATTACH` with `HELLO`, whose number is its version.
pub mod to_daemon {
    pub const HELLO: u8 = b'h';
    /// Answers `START` instead of `HELLO`, with a [`super::StartError`].
    pub const REFUSED: u8 = b'r';
    /// The agent's next bytes, and the number of the last write that was taken.
    pub const OUTPUT: u8 = b'o';
    /// Follows the last output once the whole tree has exited, with an [`super::ExitInfo`].
    pub const EXITED: u8 = b'x';
    /// Answers `END` once the tree and the directory are gone. Its number is the keeper's process ID.
    pub const ENDED: u8 = b'e';
    pub const PONG: u8 = b'p';
    /// The only frame that a relay originates, with the directory for received files.
    pub const RELAY: u8 = b'l';
    /// These answer `GET`: with bytes, which are none at the end, or with a reason.
    pub const FILE: u8 = b'f';
    pub const GET_FAILED: u8 = b'n';
    /// Answers a `PUT` that failed, with the reason.
    pub const PUT_FAILED: u8 = b'u';
    /// Answers the `INSPECT` of the same number with a JSON array of snapshots.
    pub const INSPECTED: u8 = b'i';
    /// A line for the daemon's control socket.
    pub const CALL: u8 = b'c';
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StartRequest {
    #[serde(rename = "argv")]
    pub argv: Vec<String>,
    #[serde(rename = "fallbacks")]
    pub fallbacks: Vec<String>,
    /// Other programs that must be on `PATH`.
    #[serde(rename = "needs")]
    pub required_programs: Vec<String>,
    /// Whether the keeper proxies the daemon's control socket.
    #[serde(rename = "takes_calls")]
    pub proxies_control_socket: bool,
    #[serde(rename = "work_dir")]
    pub work_dir: PathBuf,
    #[serde(rename = "env")]
    pub env: BTreeMap<String, String>,
    #[serde(rename = "unset")]
    pub unset: Vec<String>,
    #[serde(rename = "files")]
    pub files: BTreeMap<String, String>,
    /// How long the agent keeps running without a daemon. With 0, the spool is not kept either.
    #[serde(rename = "grace_ms")]
    pub grace_ms: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum StartError {
    #[serde(rename = "NotFound")]
    NotFound {
        #[serde(rename = "program")]
        program: String,
        #[serde(rename = "sought")]
        search_path: String,
    },
    #[serde(rename = "Other")]
    Other(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ExitInfo {
    /// Absent unless the agent ended by itself.
    #[serde(rename = "status")]
    pub status: Option<String>,
    #[serde(rename = "stderr")]
    pub stderr: String,
}

#[derive(Debug, PartialEq)]
pub struct Frame {
    pub kind: u8,
    pub number: u64,
    pub payload: Bytes,
}

impl Frame {
    /// Takes the first frame out of `buffer`, if all of it is there.
    pub fn decode(buffer: &mut BytesMut) -> io::Result<Option<Self>> {
        let Some(mut header) = buffer.get(..HEADER_BYTES) else { return Ok(None) };
        let kind = header.get_u8();
        let number = header.get_u64();
        let length = header.get_u32() as usize;
        if length > MAX_PAYLOAD_BYTES {
            return Err(io::Error::other("the other side does not speak the keeper's protocol"));
        }
        if buffer.len() < HEADER_BYTES + length {
            return Ok(None);
        }
        buffer.advance(HEADER_BYTES);
        Ok(Some(Self { kind, number, payload: buffer.split_to(length).freeze() }))
    }

    pub fn json<T: DeserializeOwned>(&self) -> io::Result<T> {
        Ok(serde_json::from_slice(&self.payload)?)
    }
}

pub fn write_frame(buffer: &mut impl BufMut, kind: u8, number: u64, payload: &[u8]) {
    buffer.put_u8(kind);
    buffer.put_u64(number);
    buffer.put_u32(u32::try_from(payload.len()).unwrap_or(u32::MAX));
    buffer.put_slice(payload);
}

pub fn encode_frame(kind: u8, number: u64, payload: &[u8]) -> Vec<u8> {
    let mut buffer = Vec::with_capacity(HEADER_BYTES + payload.len());
    write_frame(&mut buffer, kind, number, payload);
    buffer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frame_layout_is_stable() {
        assert_eq!(encode_frame(to_keeper::WRITE, 258, b"hi"), b"W\0\0\0\0\0\0\x01\x02\0\0\0\x02hi");
    }

    #[test]
    fn frame_is_decoded_only_when_complete() {
        let mut buffer = BytesMut::new();
        for byte in encode_frame(to_daemon::OUTPUT, 7, b"text") {
            assert_eq!(Frame::decode(&mut buffer).unwrap(), None);
            buffer.put_u8(byte);
        }
        let expected = Frame { kind: to_daemon::OUTPUT, number: 7, payload: Bytes::from_static(b"text") };
        assert_eq!(Frame::decode(&mut buffer).unwrap(), Some(expected));
    }
}
