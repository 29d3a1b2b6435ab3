//! Requests and responses on one connection, matched by `req_id`.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::Sender;
use tokio::sync::{Notify, oneshot};

use crate::wecom::check_response;

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(15);
const NOT_SUBSCRIBED: i64 = 846609;

pub struct Frame(pub Value);

impl Frame {
    /// WeCom leaves raw control characters in its JSON.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let cleaned = || {
            let blank = |&byte: &u8| if byte < b' ' { b' ' } else { byte };
            serde_json::from_slice(&bytes.iter().map(blank).collect::<Vec<_>>())
        };
        serde_json::from_slice(bytes).or_else(|_| cleaned()).ok().map(Self)
    }

    pub fn is_response(&self) -> bool {
        self.0["cmd"].as_str().is_none_or(str::is_empty)
    }

    pub fn request_id(&self) -> &str {
        self.0["headers"]["req_id"].as_str().unwrap_or_default()
    }
}

pub fn generate_request_id(command: &str) -> String {
    format!("{command}_{:016x}", rand::random::<u64>())
}

pub struct BotConnection {
    /// Distinguishes this connection's callbacks from those of earlier ones.
    pub id: u32,
    sender: Sender,
    pending: RefCell<HashMap<String, oneshot::Sender<Value>>>,
    is_closed: Cell<bool>,
    failure: Notify,
}

pub struct CloseGuard<'a>(&'a BotConnection);

impl Drop for CloseGuard<'_> {
    fn drop(&mut self) {
        self.0.is_closed.set(true);
        self.0.pending.take();
    }
}

impl BotConnection {
    pub fn new(sender: Sender) -> Self {
        let (pending, is_closed) = Default::default();
        Self { id: rand::random(), sender, pending, is_closed, failure: Notify::new() }
    }

    /// Returns a guard that fails all pending and later calls when it is dropped with the read loop.
    pub fn close_on_drop(&self) -> CloseGuard<'_> {
        CloseGuard(self)
    }

    /// Returns when a call times out or the subscription is lost, although the socket is still open.
    pub async fn wait_for_failure(&self) {
        self.failure.notified().await;
    }

    pub async fn send_frame(&self, command: &str, id: &str, body: Value) -> PlatformResult<()> {
        let mut frame = json!({"cmd": command, "headers": {"req_id": id}});
        if !body.is_null() {
            frame["body"] = body;
        }
        Ok(self.sender.send_json(&frame).await?)
    }

    pub async fn call(&self, command: &str, body: Value) -> PlatformResult<Value> {
        self.call_with_id(command, &generate_request_id(command), body).await
    }

    /// All replies to a callback share its id, so only one may be under way.
    pub async fn call_with_id(&self, command: &str, id: &str, body: Value) -> PlatformResult<Value> {
        let transient = |reason: &str| PlatformError::Transient(reason.to_owned());
        let is_taken = self.pending.borrow().get(id).is_some_and(|waiter| !waiter.is_closed());
        if self.is_closed.get() || is_taken {
            return Err(transient("the connection to WeCom is closed or busy"));
        }
        let (waiter, response) = oneshot::channel();
        self.pending.borrow_mut().insert(id.to_owned(), waiter);
        self.send_frame(command, id, body).await?;
        let Ok(response) = tokio::time::timeout(RESPONSE_TIMEOUT, response).await else {
            self.failure.notify_one();
            return Err(transient("WeCom did not answer"));
        };
        let response = response.map_err(|_| transient("the connection to WeCom broke"))?;
        Ok(check_response(response)?["body"].clone())
    }

    pub fn dispatch_response(&self, response: Frame) {
        if response.0["errcode"] == NOT_SUBSCRIBED {
            self.failure.notify_one();
        }
        if let Some(waiter) = self.pending.borrow_mut().remove(response.request_id()) {
            let _ = waiter.send(response.0);
        }
    }
}
