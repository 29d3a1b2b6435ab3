//! OneBot API calls over the socket. Responses arrive between events and in any order.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tokio::sync::{mpsc, oneshot};

use crate::string_or_number::StringOrNumber;

/// Long enough for the peer to hand a file to QQ.
const CALL_TIMEOUT: Duration = Duration::from_secs(120);
const OUTBOUND_QUEUE_CAPACITY: usize = 16;
pub const UNCONFIRMED_PREFIX: &str = "it may or may not have arrived, and was not repeated";

#[derive(Default)]
pub struct RpcClient {
    /// Sends frames to the newest connection that accepts calls.
    frame_sender: RefCell<Option<mpsc::Sender<String>>>,
    pending: RefCell<HashMap<u64, oneshot::Sender<RpcResponse>>>,
    last_echo: Cell<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RpcResponse {
    echo: StringOrNumber,
    retcode: i64,
    data: Value,
    /// A peer gives its reason under either name, or under both.
    message: StringOrNumber,
    msg: StringOrNumber,
}

impl RpcClient {
    /// Routes all later calls to a new connection. Returns the frames that the connection must write.
    pub fn attach(&self) -> mpsc::Receiver<String> {
        let (frame_sender, frames) = mpsc::channel(OUTBOUND_QUEUE_CAPACITY);
        self.frame_sender.replace(Some(frame_sender));
        self.pending.take();
        frames
    }

    pub fn is_attached(&self) -> bool {
        self.frame_sender.borrow().as_ref().is_some_and(|frame_sender| !frame_sender.is_closed())
    }

    pub async fn call(&self, action: &str, params: Value) -> PlatformResult<Value> {
        let disconnected = || PlatformError::Transient("the OneBot peer is not connected".to_owned());
        let frame_sender = self.frame_sender.borrow().clone().ok_or_else(disconnected)?;
        let echo = self.last_echo.replace(self.last_echo.get() + 1);
        let (reply_sender, reply) = oneshot::channel();
        self.pending.borrow_mut().retain(|_, caller| !caller.is_closed());
        self.pending.borrow_mut().insert(echo, reply_sender);
        let mut frame = json!({"action": action, "echo": echo.to_string()});
        frame["params"] = params;
        frame_sender.send(frame.to_string()).await.map_err(|_| disconnected())?;
        drop(frame);
        tokio::select! {
            biased;
            reply = reply => reply.map_err(|_| disconnected())?.into_result(),
            () = frame_sender.closed() => Err(disconnected()),
            () = tokio::time::sleep(CALL_TIMEOUT) => Err(build_unconfirmed_error("the peer never answered")),
        }
    }

    /// Passes `reply` to its caller. A token rejection has no caller and is returned as the error.
    pub fn dispatch_response(&self, reply: RpcResponse) -> PlatformResult<()> {
        match reply.echo.to_number().and_then(|echo| self.pending.borrow_mut().remove(&echo)) {
            Some(caller) => drop(caller.send(reply)),
            None if matches!(reply.retcode, 1401 | 1403) => return Err(build_token_error()),
            None => {}
        }
        Ok(())
    }
}

impl RpcResponse {
    fn into_result(self) -> PlatformResult<Value> {
        let reason = self.message.non_empty().unwrap_or(&self.msg);
        Err(match self.retcode {
            0 | 1 => return Ok(self.data),
            1401 | 1403 => build_token_error(),
            1404 => PlatformError::Unsupported,
            1200 if reason.contains("Timeout") => build_unconfirmed_error("QQ did not confirm it in time"),
            code => PlatformError::Permanent(format!("the OneBot peer answered {code} {reason}")),
        })
    }
}

pub fn build_token_error() -> PlatformError {
    PlatformError::Unauthorized("`token` is not the access token of the OneBot peer".to_owned())
}

/// A permanent error, because such a message has usually been delivered and a retry would duplicate it.
fn build_unconfirmed_error(reason: &str) -> PlatformError {
    PlatformError::Permanent(format!("{UNCONFIRMED_PREFIX}: {reason}"))
}
