//! The WebSocket, in either direction. Events are queued and handled separately from the read loop,
//! since handling one may need a call whose response arrives on the same socket.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::hub::ComponentState;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::clock;
use tetherline_runtime::net::{self, NetError};
use tokio::sync::{Notify, mpsc};

use super::calls::{RpcResponse, build_token_error};
use super::{ConnectionMode, LOGGED_OUT, Qq};
use crate::string_or_number::StringOrNumber;
use crate::webhook::{self, Endpoint, HandlerResult, HttpError, Request, Route, signature};

/// Heartbeats may be disabled in the peer, so its status is polled.
const STATUS_POLL_INTERVAL: Duration = Duration::from_secs(30);
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const EVENT_QUEUE_CAPACITY: usize = 1024;
const MAX_CONNECTIONS: usize = 8;

type EventSender = mpsc::Sender<Value>;

enum PeerSocket {
    Forward(net::Socket),
    Reverse(webhook::Socket),
}

impl PeerSocket {
    async fn receive(&mut self) -> PlatformResult<Bytes> {
        match self {
            Self::Forward(socket) => Ok(socket.receive().await?.bytes),
            Self::Reverse(socket) => socket.next_message().await.ok_or_else(build_disconnect_error),
        }
    }

    async fn send(&mut self, text: String) -> PlatformResult<()> {
        match self {
            Self::Forward(socket) => Ok(socket.sender().send_text(text).await?),
            Self::Reverse(socket) => socket.send_text(text).await.map_err(|_| build_disconnect_error()),
        }
    }
}

fn build_disconnect_error() -> PlatformError {
    PlatformError::Transient("the OneBot peer hung up".to_owned())
}

impl Qq {
    pub(super) async fn run_connections(&self) -> PlatformResult<()> {
        let (events, mut queue) = mpsc::channel(EVENT_QUEUE_CAPACITY);
        let read_events = async move {
            match &self.mode {
                ConnectionMode::Forward(url) => {
                    self.run_api_connection(self.connect_forward(url).await?, &events).await
                }
                ConnectionMode::Reverse(endpoint) => self.serve_reverse(endpoint, &events).await,
            }
        };
        // The peer never redelivers, so queued events are stored even after the socket has closed.
        let handle_events = async {
            while let Some(event) = queue.recv().await {
                self.handle_event(&event).await;
            }
        };
        tokio::join!(read_events, handle_events).0
    }

    /// Returns the name of the peer's account. Events go to every connection, so a running daemon loses none.
    pub(super) async fn check_peer(&self, url: &str) -> PlatformResult<String> {
        let (peer_socket, frames, (events, _)) =
            (self.connect_forward(url).await?, self.rpc.attach(), mpsc::channel(1));
        tokio::select! {
            biased;
            Err(error) = self.run_io_loop(peer_socket, frames, &events) => Err(error),
            login = self.fetch_login_info() => login.map(|login| format!("{} ({})", login.nickname, login.user_id)),
        }
    }

    async fn connect_forward(&self, url: &str) -> PlatformResult<PeerSocket> {
        let request = self.token.iter().fold(self.context.http.get(url), net::Request::bearer);
        match request.websocket(IDLE_TIMEOUT).await {
            Err(NetError::Status { status: 401 | 403, .. }) => Err(build_token_error()),
            Err(error) => {
                Err(PlatformError::Transient(format!("{error}; is the OneBot peer's WebSocket server on?")))
            }
            Ok(socket) => Ok(PeerSocket::Forward(socket)),
        }
    }

    async fn serve_reverse(&self, endpoint: &Endpoint, events: &EventSender) -> PlatformResult<()> {
        let route = Route::open(endpoint, &self.context.bot)?;
        let waiting_message =
            format!("waiting for the OneBot peer to connect to ws://{}{}", endpoint.address, endpoint.path());
        self.context.watchdog.set_timeout(None);
        self.context.report_problem(ComponentState::Retrying, &waiting_message);
        let (socket_sender, mut socket_receiver) = mpsc::channel(MAX_CONNECTIONS);
        let new_connection = Notify::new();
        let connections = stream::poll_fn(|context| socket_receiver.poll_recv(context));
        let connections =
            connections.for_each_concurrent(MAX_CONNECTIONS, async |(peer_socket, accepts_calls)| {
                let result = match accepts_calls {
                    true => self.run_api_connection(peer_socket, events).await,
                    false => self.run_event_connection(peer_socket, events, &new_connection).await,
                };
                if let (Err(error), false) = (result, self.rpc.is_attached()) {
                    self.context
                        .report_problem(ComponentState::Retrying, &format!("{error}; {waiting_message}"));
                }
            });
        tokio::join!(
            route.serve(async |request| self.accept_connection(request, &socket_sender)),
            connections
        );
        Ok(())
    }

    fn accept_connection(
        &self,
        request: Request,
        socket_sender: &mpsc::Sender<(PeerSocket, bool)>,
    ) -> HandlerResult {
        let token = request.bearer_token().map(str::to_owned).or_else(|| request.query("access_token"));
        signature::verify(token, self.token.as_deref().unwrap_or_default())?;
        // Answers to one account's chats must never go out through another.
        if let (Some(new_account), Some(account)) = (request.header("x-self-id"), &*self.account.borrow())
            && new_account != account
            && self.rpc.is_attached()
        {
            return Err(HttpError::malformed("another QQ account is connected here; give each its own path"));
        }
        let accepts_calls =
            !request.header("x-client-role").is_some_and(|role| role.eq_ignore_ascii_case("event"));
        let (response, socket) = request.upgrade()?;
        socket_sender
            .try_send((PeerSocket::Reverse(socket), accepts_calls))
            .map_err(|_| HttpError::Unavailable)?;
        Ok(response)
    }

    async fn run_api_connection(&self, peer_socket: PeerSocket, events: &EventSender) -> PlatformResult<()> {
        let frames = self.rpc.attach();
        tokio::select! {
            biased;
            result = self.run_io_loop(peer_socket, frames, events) => result,
            result = self.poll_status() => result,
        }
    }

    /// Reads an event-only connection. It accepts no calls, so an idle timeout cannot be applied.
    /// The next such connection replaces it, or those left open by network faults would accumulate.
    async fn run_event_connection(
        &self,
        mut peer_socket: PeerSocket,
        events: &EventSender,
        new_connection: &Notify,
    ) -> PlatformResult<()> {
        new_connection.notify_waiters();
        let mut replaced = pin!(new_connection.notified());
        loop {
            tokio::select! {
                biased;
                frame = peer_socket.receive() => self.dispatch_frame(&frame?, events).await?,
                () = &mut replaced => return Ok(()),
            }
        }
    }

    async fn run_io_loop(
        &self,
        mut peer_socket: PeerSocket,
        mut frames: mpsc::Receiver<String>,
        events: &EventSender,
    ) -> PlatformResult<()> {
        let mut last_received_at = clock::now();
        loop {
            tokio::select! {
                biased;
                frame = peer_socket.receive() => {
                    last_received_at = clock::now();
                    self.dispatch_frame(&frame?, events).await?;
                }
                frame = frames.recv() => match frame {
                    Some(frame) => peer_socket.send(frame).await?,
                    // A newer connection has taken over.
                    None => return Ok(()),
                },
                () = clock::sleep_until(last_received_at + clock::to_millis(IDLE_TIMEOUT)) => {
                    return Err(PlatformError::Transient("the OneBot peer fell silent".to_owned()));
                }
            }
        }
    }

    async fn dispatch_frame(&self, frame: &[u8], events: &EventSender) -> PlatformResult<()> {
        let Ok(frame) = serde_json::from_slice::<Value>(frame) else { return Ok(()) };
        match frame["post_type"].as_str() {
            None => self.rpc.dispatch_response(RpcResponse::deserialize(frame).unwrap_or_default())?,
            Some("message") => drop(events.send(frame).await),
            Some(_) if frame["meta_event_type"] == "heartbeat" => self.record_status(&frame["status"]),
            Some(_) => {}
        }
        Ok(())
    }

    /// A peer may accept the socket and then reject the token, so the bot is up only after a response.
    async fn poll_status(&self) -> PlatformResult<()> {
        self.account.replace(Some(self.fetch_login_info().await?.user_id.0));
        loop {
            self.record_status(&self.rpc.call("get_status", json!({})).await.unwrap_or_default());
            clock::sleep(STATUS_POLL_INTERVAL).await;
        }
    }

    async fn fetch_login_info(&self) -> PlatformResult<LoginInfo> {
        let login = self.rpc.call("get_login_info", json!({})).await.map_err(|error| match error {
            PlatformError::Unauthorized(_) => error,
            error => PlatformError::Transient(error.to_string()),
        })?;
        Ok(LoginInfo::deserialize(login).unwrap_or_default())
    }

    pub(super) fn record_status(&self, status: &Value) {
        let logged_out = status["online"] == false;
        if logged_out {
            self.context.watchdog.set_timeout(None);
            self.context.report_problem(ComponentState::Down, LOGGED_OUT);
        } else if self.rpc.is_attached() {
            self.context.report_ready();
        }
        if !self.logged_out.replace(logged_out) && logged_out {
            self.context.ingress.alert_owners(LOGGED_OUT.to_owned());
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LoginInfo {
    user_id: StringOrNumber,
    nickname: StringOrNumber,
}
