//! The server that Codex's terminals share. It speaks the app server's protocol over a WebSocket
//! on a Unix socket, and is the one writer of their threads.

use std::io;
use std::path::{Path, PathBuf};

use actix_http::ws::{Codec, Frame, Message, ProtocolError};
use futures_util::{SinkExt, StreamExt};
use tetherline_protocol::agent::{Launch, Program};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio_util::codec::Framed;

use super::probe;
use crate::transcript::get_directory_variable;

/// The option that makes a launch join the server at this socket. No config can set it.
pub const JOIN_OPTION: &str = "shared_server";
const MAX_FRAME_BYTES: usize = 64 << 20;
const UPGRADE_REQUEST: &str = "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
    Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGV0aGVybGluZS1jbGllbg==\r\n\r\n";

pub fn get_home_directory(program: &Program) -> PathBuf {
    let variable = |name| get_directory_variable(&program.env, name);
    let configured =
        program.options.get_str("codex_home").map(PathBuf::from).or_else(|| variable("CODEX_HOME"));
    configured.unwrap_or_else(|| variable("HOME").unwrap_or_default().join(".codex"))
}

/// The socket is reached through a link, whose own path may be too long to connect to.
pub async fn resolve_socket_path(home: &Path) -> io::Result<PathBuf> {
    tokio::fs::canonicalize(home.join("app-server-control/app-server-control.sock")).await
}

/// The socket, if a server answers on it.
pub async fn find_running_server(home: &Path) -> Option<PathBuf> {
    let socket = resolve_socket_path(home).await.ok()?;
    UnixStream::connect(&socket).await.is_ok().then_some(socket)
}

/// The launch that joins the shared server, if that has the thread open.
pub async fn build_join_launch(launch: &Launch, thread: &str) -> Option<Launch> {
    let home = get_home_directory(&launch.program);
    if !probe::has_writer(&home, thread).await {
        return None;
    }
    let socket = find_running_server(&home).await?;
    let mut launch = launch.clone();
    launch.program.options.0.insert(JOIN_OPTION.into(), socket.to_str()?.into());
    Some(launch)
}

pub struct Connection(Framed<BufReader<UnixStream>, Codec>);

impl Connection {
    pub async fn open(socket: &Path) -> io::Result<Self> {
        let mut stream = BufReader::new(UnixStream::connect(socket).await?);
        stream.write_all(UPGRADE_REQUEST.as_bytes()).await?;
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
        if !head.starts_with("HTTP/1.1 101") {
            return Err(io::Error::other("Codex's shared server refused the connection"));
        }
        Ok(Self(Framed::new(stream, Codec::new().max_size(MAX_FRAME_BYTES).client_mode())))
    }

    pub async fn send(&mut self, line: String) -> io::Result<()> {
        self.0.send(Message::Text(line.into())).await.map_err(io::Error::other)
    }

    pub async fn receive(&mut self) -> io::Result<String> {
        loop {
            let frame = self.0.next().await.transpose().map_err(|error| match error {
                ProtocolError::Overflow => io::Error::other(format!(
                    "a message of Codex's shared server is over {} MiB",
                    MAX_FRAME_BYTES >> 20
                )),
                error => io::Error::other(error),
            });
            match frame? {
                Some(Frame::Text(text)) => return Ok(String::from_utf8_lossy(&text).into()),
                Some(Frame::Ping(data)) => {
                    self.0.send(Message::Pong(data)).await.map_err(io::Error::other)?
                }
                Some(Frame::Close(_)) | None => {
                    return Err(io::Error::other("Codex's shared server closed the connection"));
                }
                Some(_) => {}
            }
        }
    }
}

/// Runs under a keeper instead of `codex app-server`, and converts between lines and WebSocket frames.
pub fn run_bridge(socket: &Path) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let result = runtime.block_on(async {
        let mut server = Connection::open(socket).await?;
        let mut lines = BufReader::new(tokio::io::stdin()).lines();
        let mut stdout = tokio::io::stdout();
        loop {
            tokio::select! {
                line = lines.next_line() => match line? {
                    Some(line) => server.send(line).await?,
                    None => return Ok(()),
                },
                message = server.receive() => {
                    stdout.write_all(format!("{}\n", message?).as_bytes()).await?;
                    stdout.flush().await?;
                }
            }
        }
    });
    // Dropping it would wait for the read of standard input.
    runtime.shutdown_background();
    result
}
