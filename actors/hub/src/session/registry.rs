//! Starts the session of a chat on demand, and forgets it when it is idle.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use tetherline_protocol::ids::ConversationId;
use tetherline_runtime::actor::{ActorStopped, Mailbox, supervise};
use tokio::sync::oneshot;

use super::inbox::InboxBuffer;
use super::message::ReplySender;
use super::{ChatSession, SessionDependencies, SessionMessage, SessionResult};
use crate::model::{ChatRef, InboxId, InboxItem, Origin};

type SessionMap = RefCell<HashMap<ChatRef, SessionAddress>>;

pub struct SessionRegistry {
    dependencies: Rc<SessionDependencies>,
    sessions: Rc<SessionMap>,
}

/// The state of a session that survives its restarts.
pub struct SessionLink {
    pub(super) chat: ChatRef,
    pub(super) inbox: InboxBuffer,
    pub(super) crashes: CrashTracker,
    /// The `/stop` commands that could not be stored yet. No turn starts in their conversations.
    pub(super) unstored_stops: RefCell<Vec<(ConversationId, Origin)>>,
    is_wake_pending: Cell<bool>,
    /// Messages other than `Wake` that are in the mailbox.
    pending_request_count: Cell<usize>,
    sessions: Weak<SessionMap>,
}

#[derive(Clone)]
pub(super) struct SessionAddress {
    pub link: Rc<SessionLink>,
    pub mailbox: Mailbox<SessionMessage>,
}

/// What a session was working on when it panicked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum CrashSource {
    InboxItem(InboxId),
    Conversation(ConversationId),
}

#[derive(Default)]
pub(super) struct CrashTracker {
    current: RefCell<Option<CrashSource>>,
    last_crash: RefCell<Option<CrashSource>>,
}

impl SessionRegistry {
    pub fn new(dependencies: SessionDependencies) -> Self {
        Self { dependencies: Rc::new(dependencies), sessions: Rc::default() }
    }

    /// Hands over a copy of the inbox row `id`, which was just committed.
    pub fn deliver_item(&self, chat: ChatRef, id: InboxId, item: InboxItem) {
        let session = self.get_or_start(chat);
        session.link.inbox.push(id, item);
        session.wake();
    }

    /// Makes the session read its inbox from the store.
    pub fn reload_inbox(&self, chat: ChatRef) {
        let session = self.get_or_start(chat);
        session.link.inbox.mark_stale();
        session.wake();
    }

    /// Starts no turn in `conversation` until the session has handled the `/stop` from `origin`.
    pub fn hold_until_stop(&self, chat: ChatRef, conversation: ConversationId, origin: Origin) {
        self.get_or_start(chat).link.unstored_stops.borrow_mut().push((conversation, origin));
    }

    /// Drops `message` if the mailbox is full, which a caller that awaits a reply sees as an error.
    pub fn send(&self, chat: ChatRef, message: SessionMessage) {
        let session = self.get_or_start(chat);
        if matches!(message, SessionMessage::Wake) {
            session.wake();
        } else if session.mailbox.try_send(message) {
            session.link.pending_request_count.update(|count| count + 1);
        }
    }

    /// Sends a request to the session of `chat`, and returns its reply.
    pub async fn call<T>(
        &self,
        chat: ChatRef,
        build_message: impl FnOnce(ReplySender<T>) -> SessionMessage,
    ) -> SessionResult<T> {
        let (reply, result) = oneshot::channel();
        self.send(chat, build_message(reply));
        result.await.map_err(|_| ActorStopped)?
    }

    pub fn list_running(&self) -> Vec<ChatRef> {
        self.sessions.borrow().keys().copied().collect()
    }

    fn get_or_start(&self, chat: ChatRef) -> SessionAddress {
        let start = || {
            let link = Rc::new(SessionLink {
                chat,
                inbox: InboxBuffer::default(),
                crashes: CrashTracker::default(),
                unstored_stops: RefCell::default(),
                is_wake_pending: Cell::new(false),
                pending_request_count: Cell::new(0),
                sessions: Rc::downgrade(&self.sessions),
            });
            let mailbox = supervise::<ChatSession>(
                format!("session {chat}"),
                (self.dependencies.clone(), link.clone()),
            );
            SessionAddress { link, mailbox }
        };
        self.sessions.borrow_mut().entry(chat).or_insert_with(start).clone()
    }
}

impl SessionAddress {
    /// Queues a `Wake` unless one is already in the mailbox.
    pub fn wake(&self) {
        if !self.link.is_wake_pending.replace(true) {
            self.mailbox.send_unbounded(SessionMessage::Wake);
        }
    }

    /// Must be called for each message as it is taken from the mailbox.
    pub fn record_receipt(&self, message: &SessionMessage) {
        match message {
            SessionMessage::Wake => self.link.is_wake_pending.set(false),
            _ => self.link.pending_request_count.update(|count| count.saturating_sub(1)),
        }
    }

    pub fn has_pending_requests(&self) -> bool {
        self.link.pending_request_count.get() > 0
    }

    /// Stops the actor unless a message waits for it.
    pub fn stop_if_idle(&self) {
        if self.link.is_wake_pending.get() || self.has_pending_requests() {
            return;
        }
        let Some(sessions) = self.link.sessions.upgrade() else { return };
        let mut sessions = sessions.borrow_mut();
        // An actor that is already stopping must not remove its successor.
        if sessions.get(&self.link.chat).is_some_and(|registered| Rc::ptr_eq(&registered.link, &self.link)) {
            sessions.remove(&self.link.chat);
            self.mailbox.stop();
        }
    }
}

impl CrashTracker {
    /// Records what a panic from now on would be blamed on.
    pub fn set_source(&self, source: Option<CrashSource>) {
        self.current.replace(source);
    }

    /// Called on a restart. Returns the source of the crash if it also caused the previous one.
    pub fn take_repeated_source(&self) -> Option<CrashSource> {
        let source = self.current.take()?;
        if self.last_crash.take().as_ref() == Some(&source) {
            return Some(source);
        }
        self.last_crash.replace(Some(source));
        None
    }
}
