//! The AI bot: one WebSocket both ways. It needs no public address, and works in groups.

mod connection;
mod event;
mod media;
mod send;

use std::cell::RefCell;
use std::path::Path;
use std::rc::{Rc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, ProgressStyle, TextLimit};
use tetherline_protocol::chat::{Address, Attachment, OutgoingMessage, Purpose, Receipt, Upload};
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::platform::{Admission, Platform, PlatformError, PlatformResult};
use tetherline_runtime::backoff::Backoff;
use tetherline_runtime::net::Socket;
use tetherline_runtime::{clock, health};

use self::connection::{BotConnection, Frame};
use self::event::Callback;
use super::COMMON_CAPABILITIES;
use crate::adapter::Adapter;
use crate::context::AdapterContext;

const CAPABILITIES: Capabilities = Capabilities {
    dialect: Dialect::WeCom,
    text_limit: TextLimit { max: 4000, unit: LengthUnit::Bytes },
    max_buttons: 6,
    // A card has room for a title only.
    max_text_with_buttons: 0,
    edit: true,
    // Edits count towards the chat's rate, of which this leaves half.
    progress: ProgressStyle::Edited(Duration::from_secs(8)),
    groups: true,
    quotes: true,
    ..COMMON_CAPABILITIES
};

const PING_INTERVAL: Duration = Duration::from_secs(30);
/// Two pings in a row went unanswered.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);

pub struct AiBot {
    context: Rc<AdapterContext>,
    id: String,
    secret: String,
    url: String,
    connection: RefCell<Weak<BotConnection>>,
}

impl AiBot {
    pub fn new(context: Rc<AdapterContext>) -> anyhow::Result<Self> {
        Ok(Self {
            id: context.require_option("bot_id")?,
            secret: context.require_option("bot_secret")?,
            url: context.resolve_api_base("wss://openws.work.weixin.qq.com"),
            connection: RefCell::default(),
            context,
        })
    }

    fn get_connection(&self) -> PlatformResult<Rc<BotConnection>> {
        self.connection
            .borrow()
            .upgrade()
            .ok_or_else(|| PlatformError::Transient("not connected to WeCom".to_owned()))
    }

    async fn subscribe_and_ping(&self, connection: &Rc<BotConnection>) -> PlatformResult<()> {
        connection.call("aibot_subscribe", json!({"bot_id": self.id, "secret": self.secret})).await?;
        self.connection.replace(Rc::downgrade(connection));
        self.context.report_ready();
        loop {
            clock::sleep(PING_INTERVAL).await;
            connection.send_frame("ping", &connection::generate_request_id("ping"), Value::Null).await?;
        }
    }

    async fn run_read_loop(&self, socket: &mut Socket, connection: &BotConnection) -> PlatformResult<()> {
        loop {
            let Some(frame) = Frame::parse(&socket.receive().await?.bytes) else { continue };
            health::record_traffic(self.context.bot.as_str());
            if frame.is_response() {
                connection.dispatch_response(frame);
            } else {
                self.handle_callback(connection, Callback(frame)).await?;
            }
        }
    }

    async fn handle_callback(&self, connection: &BotConnection, callback: Callback) -> PlatformResult<()> {
        if callback.is_eviction() {
            let reason = "another program has connected as this bot, and WeCom allows one; stop that one";
            return Err(PlatformError::Permanent(reason.to_owned()));
        }
        let Some(event) = callback.to_inbound(connection, self.context.options.get_str("bot_name")) else {
            return Ok(());
        };
        // WeCom expects no acknowledgement and never redelivers, so retry until the event is stored.
        let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));
        let admissions = loop {
            match self.context.accept(vec![event.clone()], None).await {
                Ok(admissions) => break admissions,
                Err(_) => backoff.wait().await,
            }
        };
        let rejection = match admissions.first() {
            Some(Admission::Ignored) | None => return Ok(()),
            Some(Admission::Refused(reason)) => Some(reason.as_str()),
            Some(Admission::Accepted) => None,
        };
        match callback.build_card_update(rejection) {
            Some(update) => {
                connection.send_frame("aibot_respond_update_msg", callback.0.request_id(), update).await
            }
            None => Ok(()),
        }
    }
}

#[async_trait(?Send)]
impl Adapter for AiBot {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        let mut socket = self.context.http.get(&self.url).websocket(IDLE_TIMEOUT).await?;
        let connection = Rc::new(BotConnection::new(socket.sender()));
        let _close_guard = connection.close_on_drop();
        tokio::select! {
            result = self.run_read_loop(&mut socket, &connection) => result,
            result = self.subscribe_and_ping(&connection) => result,
            () = connection.wait_for_failure() => Err(PlatformError::Transient("WeCom stopped answering on the connection".into())),
        }
    }

    /// Subscribing would evict a running daemon, so the secret is first tried when the bot starts.
    async fn check_credentials(&self) -> PlatformResult<String> {
        self.context.http.get(&self.url).websocket(IDLE_TIMEOUT).await?;
        Ok(self.id.clone())
    }
}

#[async_trait(?Send)]
impl Platform for AiBot {
    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        let connection = self.get_connection()?;
        // A card cannot be taken back, so one that would stop a turn is left out.
        if message.buttons.is_empty() || message.purpose == Purpose::Progress {
            return send::send_text(&connection, to, message).await;
        }
        match send::send_card(&connection, to, message).await {
            // `Format` makes the hub resend the choices as numbered text.
            Err(PlatformError::Permanent(reason)) => Err(PlatformError::Format(reason)),
            result => result,
        }
    }

    async fn edit(&self, _: &Address, id: &MessageId, message: &OutgoingMessage) -> PlatformResult<()> {
        send::continue_stream(&*self.get_connection()?, id, message).await
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        media::upload_file(&*self.get_connection()?, to, file).await
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        media::download_file(&self.context, file, path, max_bytes).await
    }
}
