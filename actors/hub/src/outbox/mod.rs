//! The outbox actor of one bot. Messages are stored before the actor is notified; it runs one task for each
//! chat with pending messages. A crash loses nothing, but may repeat the message in flight.

mod actor;
mod delivery;
mod delivery_log;
mod plan;
mod progress;
mod retrying_sender;
mod throttle;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use tetherline_protocol::Millis;
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::chat::Address;
use tetherline_protocol::ids::BotId;
use tetherline_protocol::platform::Platform;
use tetherline_runtime::actor::{Mailbox, supervise};
use tetherline_runtime::clock;
use tetherline_store::outbox::{self, OutboxRow};
use tetherline_store::{Durability, StoreError, kv};
use tokio::sync::{Notify, RwLock, Semaphore};

use self::actor::{Outbox, OutboxEvent};
use self::delivery_log::DeliveryLog;
pub use self::progress::{ProgressPhase, ProgressView};
use self::retrying_sender::RetryingSender;
use self::throttle::{Throttle, WriteLimits};
use crate::daemon_state::DaemonState;
use crate::model::{OutboundMessage, OutboundText};
use crate::persistence::Database;

/// Limits the concurrent sends of one bot, as when many chats catch up after an outage.
const MAX_IN_FLIGHT: usize = 32;

/// A bot is registered at its first use, so that its messages can wait until it is attached.
pub struct BotRegistry {
    daemon: Rc<DaemonState>,
    database: Database,
    bots: RefCell<HashMap<BotId, Rc<Bot>>>,
}

/// The shared sending state of one bot.
pub struct Bot {
    id: BotId,
    daemon: Rc<DaemonState>,
    database: Database,
    throttle: Throttle,
    platform: RefCell<Option<Rc<dyn Platform>>>,
    /// For each ordering key with pending messages, the signal that ends its retry delay early.
    retry_signals: RefCell<HashMap<String, Rc<Notify>>>,
    in_flight: Semaphore,
    delivery_log: DeliveryLog,
    /// Read-locked from the start of a send until its commit, and write-locked at shutdown.
    send_lock: RwLock<()>,
    /// A message was stored while the actor's mailbox was full.
    overflowed: Cell<bool>,
    trusted_since: Cell<Option<Millis>>,
    first_seen: Millis,
    outbox: OnceCell<Mailbox<OutboxEvent>>,
}

impl BotRegistry {
    pub fn new(daemon: Rc<DaemonState>, database: Database) -> Self {
        Self { daemon, database, bots: RefCell::default() }
    }

    pub fn get(&self, id: &BotId) -> Rc<Bot> {
        let start_bot = || Bot::start(id.clone(), self.daemon.clone(), self.database.clone());
        self.bots.borrow_mut().entry(id.clone()).or_insert_with(start_bot).clone()
    }

    pub fn list(&self) -> Vec<Rc<Bot>> {
        self.bots.borrow().values().cloned().collect()
    }
}

impl Bot {
    fn start(id: BotId, daemon: Rc<DaemonState>, database: Database) -> Rc<Self> {
        let bot = Rc::new(Self {
            id,
            daemon,
            database,
            throttle: Throttle::default(),
            platform: RefCell::default(),
            retry_signals: RefCell::default(),
            in_flight: Semaphore::new(MAX_IN_FLIGHT),
            delivery_log: DeliveryLog::default(),
            send_lock: RwLock::new(()),
            overflowed: Cell::new(false),
            trusted_since: Cell::new(None),
            first_seen: clock::now(),
            outbox: OnceCell::new(),
        });
        bot.outbox.get_or_init(|| supervise::<Outbox>(format!("outbox {}", bot.id), bot.clone()));
        bot
    }

    /// `None` while the bot is not running.
    pub fn platform(&self) -> Option<Rc<dyn Platform>> {
        self.platform.borrow().clone()
    }

    pub fn capabilities(&self) -> Capabilities {
        self.platform().map_or(Capabilities::PLAIN, |platform| platform.capabilities().clone())
    }

    pub fn set_platform(&self, platform: Option<Rc<dyn Platform>>) {
        self.platform.replace(platform);
        self.retry_now();
    }

    /// Returns the time before which messages may have been processed by another program or store.
    /// The result is on the platform's clock.
    pub async fn get_trusted_since(&self) -> Result<Millis, StoreError> {
        let offset = self.platform().map_or(0, |platform| clock::to_millis(platform.get_clock_offset()));
        if let Some(since) = self.trusted_since.get() {
            return Ok(since - offset);
        }
        let id = self.id.clone();
        let first_seen = self.first_seen;
        let since = self
            .database
            .write(Durability::Committed, move |db| kv::get_or_init_trusted_since(db, &id, first_seen))
            .await?;
        self.trusted_since.set(Some(since));
        Ok(since - offset)
    }

    /// Notifies the actor of a stored `row`. Call it directly after the commit, so that the row cannot have
    /// been sent already.
    pub fn notify_enqueued(&self, row: OutboxRow<OutboundMessage>) {
        if !self.outbox.get().is_some_and(|outbox| outbox.try_send(OutboxEvent::Enqueued(Box::new(row)))) {
            self.overflowed.set(true);
        }
    }

    /// Waits until every send in flight is committed. No send starts afterwards.
    pub async fn stop_sending(&self) {
        std::mem::forget(self.send_lock.write().await);
    }

    /// Sends a short `text` without the store, which may be unwritable. It is tried a few times.
    pub async fn send_unstored(&self, to: Address, text: &OutboundText) {
        let retry_signal = &Notify::new();
        let created = clock::now();
        let mut sender = RetryingSender {
            bot: self,
            retry_signal,
            outbox_id: 0,
            created,
            to,
            retry_until_deadline: false,
            last_attempt_at: 0,
            send_guard: None,
        };
        let Some(platform) = self.platform() else { return };
        for part in plan::render_full_text(text, platform.capabilities()) {
            let key = OutboundMessage::new(text.clone().into()).idempotency_key();
            if let Err(error) = sender.send_part(text, key, part, Vec::new()).await {
                tracing::warn!("an unstored message to {} on {} failed: {error}", sender.to.chat, self.id);
            }
        }
    }

    pub fn retry_now(&self) {
        self.retry_signals.borrow().values().for_each(|signal| signal.notify_one());
    }

    pub fn retry_chat_now(&self, address: &Address) {
        let retry_signals = self.retry_signals.borrow();
        if let Some(signal) = retry_signals.get(&outbox::ordering_key(address)) {
            signal.notify_one();
        }
    }

    /// Whether `address` has pending messages. Progress updates wait while it does.
    pub fn is_sending_to(&self, address: &Address) -> bool {
        self.retry_signals.borrow().contains_key(&outbox::ordering_key(address))
    }

    pub fn is_sending(&self) -> bool {
        self.platform.borrow().is_some() && !self.retry_signals.borrow().is_empty()
    }
}
