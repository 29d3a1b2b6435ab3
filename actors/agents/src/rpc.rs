//! JSON-RPC, one message to a line, as Codex and the ACP agents speak it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tetherline_protocol::agent::Failure;
use tetherline_protocol::ids::RequestId;

use crate::driver::DriverOutput;
use crate::probe::ProbeProcess;

const METHOD_NOT_FOUND: i64 = -32601;

pub enum Message {
    Request { id: RequestId, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: u64, result: Result<Value, RpcError> },
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    pub data: Value,
}

impl Message {
    /// Returns `None` for a `line` that is not JSON-RPC, since agents print other output too.
    pub fn parse(line: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct RawMessage {
            id: Option<Value>,
            method: Option<String>,
            #[serde(default)]
            params: Value,
            #[serde(default)]
            result: Value,
            error: Option<RpcError>,
        }
        let RawMessage { id, method, params, result, error } = serde_json::from_str(line).ok()?;
        Some(match (id, method) {
            (Some(id), Some(method)) => Self::Request { id: to_request_id(&id), method, params },
            (None, Some(method)) => Self::Notification { method, params },
            (id, None) => Self::Response { id: id?.as_u64()?, result: error.map_or(Ok(result), Err) },
        })
    }
}

/// The id as JSON text, so that a number and a string both go back as they came.
pub fn to_request_id(id: &Value) -> RequestId {
    RequestId::new(id)
}

/// Our requests that wait for a response, each with what it was for.
#[derive(Debug, Serialize, Deserialize)]
pub struct PendingRequests<Purpose> {
    #[serde(rename = "last")]
    last_id: u64,
    #[serde(rename = "waiting")]
    waiting: BTreeMap<u64, Purpose>,
}

impl<Purpose> Default for PendingRequests<Purpose> {
    fn default() -> Self {
        Self { last_id: 0, waiting: BTreeMap::new() }
    }
}

impl<Purpose: PartialEq> PendingRequests<Purpose> {
    pub fn send(
        &mut self,
        purpose: Purpose,
        method: &str,
        params: impl Serialize,
        output: &mut DriverOutput,
    ) {
        self.last_id += 1;
        self.waiting.insert(self.last_id, purpose);
        output.send(&build_request(self.last_id, method, params));
    }

    pub fn complete(&mut self, id: u64) -> Option<Purpose> {
        self.waiting.remove(&id)
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn contains(&self, purpose: &Purpose) -> bool {
        self.waiting.values().any(|waiting| waiting == purpose)
    }
}

pub fn build_request(id: u64, method: &str, params: impl Serialize) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn build_notification(method: &str, params: impl Serialize) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub fn build_response(id: &RequestId, result: impl Serialize) -> Value {
    json!({"jsonrpc": "2.0", "id": to_json_id(id), "result": result})
}

pub fn build_method_not_found(id: &RequestId, method: &str) -> Value {
    let error = json!({"code": METHOD_NOT_FOUND, "message": format!("{method} is not supported")});
    json!({"jsonrpc": "2.0", "id": to_json_id(id), "error": error})
}

fn to_json_id(id: &RequestId) -> Value {
    serde_json::from_str(id.as_str()).unwrap_or_default()
}

/// A JSON-RPC client over a probe process, making one call at a time.
pub struct RpcClient {
    process: ProbeProcess,
    last_id: u64,
}

impl RpcClient {
    pub fn new(process: ProbeProcess) -> Self {
        Self { process, last_id: 0 }
    }

    pub async fn notify(&mut self, method: &str) {
        self.process.send_line(&build_notification(method, json!({})).to_string()).await;
    }

    /// The outer error is the end of the process, and the inner one is the agent's answer.
    pub async fn call(
        &mut self,
        method: &str,
        params: impl Serialize,
    ) -> Result<Result<Value, RpcError>, Failure> {
        self.last_id += 1;
        self.process.send_line(&build_request(self.last_id, method, params).to_string()).await;
        loop {
            match Message::parse(&self.process.read_line().await.map_err(|exit| exit.to_crash_failure())?) {
                Some(Message::Response { id, result }) if id == self.last_id => return Ok(result),
                Some(Message::Request { id, method, .. }) => {
                    self.process.send_line(&build_method_not_found(&id, &method).to_string()).await;
                }
                _ => {}
            }
        }
    }
}

impl RpcError {
    /// The cause, which some agents leave under `data` behind a bare "Internal error".
    pub fn cause(&self) -> &str {
        let inner = [&self.data["details"], &self.data["message"], &self.data];
        inner.into_iter().find_map(Value::as_str).unwrap_or(&self.message)
    }
}

impl From<RpcError> for Failure {
    fn from(error: RpcError) -> Self {
        let status = error.data["statusCode"].as_u64().or(u64::try_from(error.code).ok());
        crate::failure::classify_provider_error(status, error.cause())
    }
}

/// Lenient access to agents' JSON, where a missing field reads as empty.
pub trait JsonFields {
    fn str_field(&self, key: &str) -> &str;
    fn array_field(&self, key: &str) -> &[Value];
}

impl JsonFields for Value {
    fn str_field(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn array_field(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }
}
