//! The protobuf frames of the long connection, and the reassembly of fragmented events.

use std::collections::{BTreeMap, VecDeque};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tetherline_protocol::{Millis, SECOND};

const CONTROL_METHOD: i32 = 0;
const FRAGMENT_TTL: Millis = 10 * SECOND;
const MAX_FRAGMENTS: usize = 1024;
const MAX_PARTIAL_MESSAGES: usize = 16;
const MAX_EVENT_BYTES: usize = 4 << 20;

/// It is proto2: the first four fields are written even when they are zero.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Frame {
    #[prost(uint64, required, tag = 1)]
    sequence_id: u64,
    #[prost(uint64, required, tag = 2)]
    log_id: u64,
    #[prost(int32, required, tag = 3)]
    service: i32,
    #[prost(int32, required, tag = 4)]
    method: i32,
    #[prost(message, repeated, tag = 5)]
    headers: Vec<Header>,
    #[prost(string, optional, tag = 6)]
    payload_encoding: Option<String>,
    #[prost(string, optional, tag = 7)]
    payload_type: Option<String>,
    #[prost(bytes, optional, tag = 8)]
    pub payload: Option<Vec<u8>>,
    #[prost(string, optional, tag = 9)]
    log_id_new: Option<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Header {
    #[prost(string, required, tag = 1)]
    key: String,
    #[prost(string, required, tag = 2)]
    value: String,
}

impl Frame {
    pub fn ping(service: i32) -> Self {
        let headers = vec![Header { key: "type".into(), value: "ping".into() }];
        Self { service, method: CONTROL_METHOD, headers, ..Self::default() }
    }

    pub fn header(&self, key: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.key == key).map(|header| header.value.as_str())
    }

    /// Builds the acknowledgement of this frame, with the `response` to a click if there is one.
    pub fn into_ack(mut self, code: u16, response: Option<Value>, elapsed_ms: Millis) -> Self {
        let mut payload = json!({"code": code});
        if let Some(response) = response {
            payload["data"] = BASE64_STANDARD.encode(response.to_string()).into();
        }
        self.headers.push(Header { key: "biz_rt".into(), value: elapsed_ms.to_string() });
        Self { payload: Some(payload.to_string().into()), ..self }
    }
}

#[derive(Default)]
pub struct Reassembler(VecDeque<PartialMessage>);

struct PartialMessage {
    id: String,
    started_at: Millis,
    fragments: BTreeMap<usize, Vec<u8>>,
}

impl Reassembler {
    /// Takes the payload of `frame`, and returns the complete event once all its fragments have arrived.
    pub fn add_fragment(&mut self, frame: &mut Frame, now: Millis) -> Option<Vec<u8>> {
        let number = |key| frame.header(key).and_then(|value| value.parse::<usize>().ok());
        let count = number("sum").unwrap_or(1);
        let index = number("seq").unwrap_or(0);
        let fragment = frame.payload.take().unwrap_or_default();
        if count <= 1 {
            return Some(fragment);
        }
        if index >= count || count > MAX_FRAGMENTS {
            return None;
        }
        let id = frame.header("message_id")?;
        self.0.retain(|partial| now - partial.started_at < FRAGMENT_TTL);
        let existing =
            self.0.iter().position(|partial| partial.id == id).and_then(|position| self.0.remove(position));
        let mut partial = existing.unwrap_or_else(|| PartialMessage {
            id: id.into(),
            started_at: now,
            fragments: BTreeMap::new(),
        });
        partial.fragments.insert(index, fragment);
        if partial.fragments.len() == count {
            return Some(partial.fragments.into_values().flatten().collect());
        }
        if partial.fragments.values().map(Vec::len).sum::<usize>() <= MAX_EVENT_BYTES {
            self.0.truncate(MAX_PARTIAL_MESSAGES - 1);
            self.0.push_front(partial);
        }
        None
    }
}
