//! The daemon's side of the terminal. A message for a chat that no terminal shows stays in the
//! outbox until one attaches.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use async_trait::async_trait;
use tetherline_hub::HubService;
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, ProgressStyle, TextLimit};
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, MediaKind, Message, OutgoingMessage, Purpose, Receipt,
    Target, Timestamp, Upload,
};
use tetherline_protocol::hub::{Activity, Hub, TERMINAL};
use tetherline_protocol::ids::{BotId, ChatId, MessageId};
use tetherline_protocol::platform::{Ingress, Platform, PlatformError, PlatformResult};
use tetherline_runtime::clock;
use tokio::sync::{Notify, mpsc};

use super::{AttachResponse, ClientMessage, ServerMessage};
use crate::control::{Connection, MAX_LINE_BYTES};

const CLIENT_QUEUE_CAPACITY: usize = 1024;
/// Progress updates leave this much of a client's queue free for messages.
const RESERVED_CAPACITY: usize = 256;

const CAPABILITIES: Capabilities = Capabilities {
    dialect: Dialect::Source,
    // JSON may escape one byte as six.
    text_limit: TextLimit { max: MAX_LINE_BYTES / 8, unit: LengthUnit::Bytes },
    progress: ProgressStyle::Off,
    max_file_bytes: u64::MAX,
    ..Capabilities::PLAIN
};

pub struct TerminalPlatform {
    ingress: Rc<dyn Ingress>,
    received_dir: PathBuf,
    clients: RefCell<Vec<(ChatId, mpsc::Sender<ServerMessage>)>>,
    client_disconnected: Notify,
    sequence: Cell<u64>,
}

impl TerminalPlatform {
    pub fn start(service: &Rc<HubService>, data_dir: &Path) -> Rc<Self> {
        let bot = BotId::from(TERMINAL);
        let terminal = Rc::new(Self {
            ingress: service.create_ingress(&bot),
            received_dir: data_dir.join("files").join(TERMINAL),
            clients: RefCell::default(),
            client_disconnected: Notify::new(),
            sequence: Cell::new(0),
        });
        service.attach_bot(bot, terminal.clone());
        let watcher = Rc::downgrade(&terminal);
        service.api().subscribe(Box::new(move |activity| {
            watcher.upgrade().map(|terminal| terminal.forward_activity(activity)).is_some()
        }));
        terminal
    }

    /// Serves one terminal client until it disconnects.
    pub async fn serve_client(
        &self,
        attachment: AttachResponse,
        mut connection: Connection,
    ) -> anyhow::Result<()> {
        let (client, mut queue) = mpsc::channel(CLIENT_QUEUE_CAPACITY);
        self.clients.borrow_mut().push((attachment.chat.clone(), client.clone()));
        self.ingress.notify_connected();
        // Only the first line names the project, so that `/project` works after it.
        let mut target = Some(Target::Project(attachment.project));
        let relay = async {
            loop {
                tokio::select! {
                    Some(outbound) = queue.recv() => connection.send(&outbound).await?,
                    inbound = connection.receive::<ClientMessage>() => match inbound? {
                        Some(inbound) => self.accept_message(inbound, &attachment.chat, target.take(), &client).await,
                        None => return Ok(()),
                    },
                }
            }
        };
        let result = relay.await;
        self.clients.borrow_mut().retain(|(_, other)| !other.same_channel(&client));
        self.client_disconnected.notify_waiters();
        result
    }

    pub async fn wait_for_no_clients(&self) {
        while !self.clients.borrow().is_empty() {
            self.client_disconnected.notified().await;
        }
    }

    async fn accept_message(
        &self,
        message: ClientMessage,
        chat: &ChatId,
        target: Option<Target>,
        client: &mpsc::Sender<ServerMessage>,
    ) {
        let attachments = message.files.iter().map(|path| build_attachment(path)).collect();
        let id = Some(MessageId::new(&message.id));
        let event = Inbound {
            event_id: message.id.clone(),
            address: Address::private(chat.clone()),
            sender: Some(ChatUser { id: "owner".into(), name: "owner".to_owned() }),
            timestamp: self.next_timestamp(),
            thread_is_task: false,
            target,
            body: Body::Message(Message {
                id,
                text: message.text,
                addressed: true,
                attachments,
                ..Message::default()
            }),
        };
        if let Err(error) = self.ingress.accept(vec![event], None).await {
            let text = format!("That was not sent: {error}");
            let _ =
                client.try_send(ServerMessage::Message { purpose: Purpose::Notice, text, reply_to: None });
            let _ = client.try_send(ServerMessage::Completed { id: message.id, failed: true });
        }
    }

    fn forward_activity(&self, activity: &Activity) {
        for (chat, client) in self.clients.borrow().iter() {
            let message = match activity {
                Activity::Progress { bot, chat: from, progress, .. }
                    if bot.as_str() == TERMINAL && from == chat && client.capacity() > RESERVED_CAPACITY =>
                {
                    ServerMessage::Progress(progress.clone())
                }
                Activity::Settled { bot, event_id, failed, .. } if bot.as_str() == TERMINAL => {
                    ServerMessage::Completed { id: event_id.clone(), failed: *failed }
                }
                _ => continue,
            };
            let _ = client.try_send(message);
        }
    }

    fn send_to_clients(&self, to: &Address, message: &ServerMessage) -> PlatformResult<Receipt> {
        let clients = self.clients.borrow();
        let chat_clients = clients.iter().filter(|(chat, _)| *chat == to.chat);
        match chat_clients.filter(|(_, client)| client.try_send(message.clone()).is_ok()).count() {
            0 => Err(PlatformError::AwaitUser("no terminal is open; run `tetherline chat`".to_owned())),
            _ => Ok(Receipt { id: None, timestamp: Some(self.next_timestamp()) }),
        }
    }

    /// The sequence starts from the clock, so that it also grows across restarts.
    fn next_timestamp(&self) -> Timestamp {
        let at = clock::now();
        self.sequence.set((self.sequence.get() + 1).max(at.unsigned_abs() * 1000));
        Timestamp { at, sequence: Some(self.sequence.get()) }
    }
}

#[async_trait(?Send)]
impl Platform for TerminalPlatform {
    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        let text = message.markup.as_ref().unwrap_or(&message.plain).clone();
        let reply_to = message.reply_to.as_ref().map(MessageId::to_string);
        self.send_to_clients(to, &ServerMessage::Message { purpose: message.purpose, text, reply_to })
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        let directory = self.received_dir.join(&file.key);
        let path = directory.join(Path::new(&file.name).file_name().unwrap_or("file".as_ref()));
        tokio::fs::create_dir_all(&directory).await.map_err(to_permanent_error)?;
        tokio::fs::copy(&file.path, &path).await.map_err(to_permanent_error)?;
        self.send_to_clients(to, &ServerMessage::File(path))
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        if tokio::fs::metadata(&file.handle).await.map_err(to_permanent_error)?.len() > max_bytes {
            return Err(PlatformError::TooLarge(max_bytes));
        }
        tokio::fs::copy(&file.handle, path).await.map(|_| None).map_err(to_permanent_error)
    }
}

fn build_attachment(path: &Path) -> Attachment {
    let kind = match mime_guess::from_path(path).first_or_octet_stream().type_().as_str() {
        "image" => MediaKind::Image,
        "audio" => MediaKind::Voice,
        _ => MediaKind::File,
    };
    let name = path.file_name().map(|name| name.to_string_lossy().into_owned());
    Attachment { kind, name, size: None, handle: path.to_string_lossy().into_owned(), transcript: None }
}

fn to_permanent_error(error: std::io::Error) -> PlatformError {
    PlatformError::Permanent(error.to_string())
}
