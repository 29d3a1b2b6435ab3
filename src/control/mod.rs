//! The control socket: lines of JSON between the command line and the daemon, in the private
//! data directory. A new call is a type that implements [`ControlCall`], and a line in `server.rs`.

mod server;

use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, anyhow, bail};
use futures_util::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tetherline_protocol::hub::Caller;
use tetherline_runtime::socket;
use tokio::net::UnixStream;
use tokio_util::codec::{Framed, LinesCodec, LinesCodecError};

pub use self::server::listen;
use crate::app::App;

pub const SOCKET_FILE: &str = "control.sock";
/// Given to each agent. It reaches only that agent's own chat.
pub const TOKEN_VARIABLE: &str = "TETHERLINE_TOKEN";
pub const MAX_LINE_BYTES: usize = 16 * 1024 * 1024;

pub trait ControlCall: Serialize + DeserializeOwned {
    const NAME: &str;
    /// Whether an agent may make it with its token. Otherwise the caller is always the owner.
    const FOR_AGENTS: bool = false;
    type Reply: Serialize + DeserializeOwned;

    /// Runs in the daemon. An error is shown to the caller.
    async fn handle(self, app: &Rc<App>, caller: Caller) -> anyhow::Result<Self::Reply>;
}

#[derive(Serialize, Deserialize)]
struct Request {
    #[serde(rename = "call")]
    call: String,
    #[serde(rename = "token")]
    token: Option<String>,
    #[serde(rename = "arguments")]
    arguments: Value,
}

#[derive(Debug, thiserror::Error)]
#[error("the text is longer than {} MiB; send it as a file", MAX_LINE_BYTES >> 20)]
pub struct LineTooLong;

pub struct Connection(Framed<UnixStream, LinesCodec>);

/// `None` when no daemon is running.
pub fn connect(data_dir: &Path) -> anyhow::Result<Option<Connection>> {
    let stream = socket::try_connect(&data_dir.join(SOCKET_FILE))
        .with_context(|| format!("cannot reach the daemon in {}", data_dir.display()))?;
    let Some(stream) = stream else { return Ok(None) };
    stream.set_nonblocking(true)?;
    Ok(Some(Connection::new(UnixStream::from_std(stream)?)))
}

impl Connection {
    fn new(stream: UnixStream) -> Self {
        Self(Framed::new(stream, LinesCodec::new_with_max_length(MAX_LINE_BYTES)))
    }

    pub async fn call<C: ControlCall>(&mut self, call: &C) -> anyhow::Result<C::Reply> {
        let token = std::env::var(TOKEN_VARIABLE).ok();
        self.send(&Request { call: C::NAME.to_owned(), token, arguments: serde_json::to_value(call)? })
            .await?;
        let reply: Result<_, String> = self.receive().await?.ok_or(DaemonStopped)?;
        reply.map_err(|reason| anyhow!(reason))
    }

    pub async fn send(&mut self, message: &impl Serialize) -> anyhow::Result<()> {
        let line = serde_json::to_string(message)?;
        if line.len() > MAX_LINE_BYTES {
            bail!(LineTooLong);
        }
        Ok(self.0.send(line).await?)
    }

    /// `None` once the other side has gone. It can be cancelled without losing a line.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> anyhow::Result<Option<T>> {
        let line = match self.0.next().await {
            None => return Ok(None),
            Some(Err(LinesCodecError::MaxLineLengthExceeded)) => bail!(LineTooLong),
            Some(line) => line?,
        };
        let message = serde_json::from_str(&line);
        message
            .map(Some)
            .context("the daemon and this command are different versions; run `tetherline restart`")
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the daemon stopped before it answered")]
pub struct DaemonStopped;
