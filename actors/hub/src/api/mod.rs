//! The hub as the command line, the web app, triggers and agents' tools call it. It reads the store
//! itself, and sends every change to the session or the scheduler that owns it.

mod destination;
mod handoff;
mod host_tools;
mod hub;
mod relay;
mod schedules;
mod status;
mod trigger;

use std::cell::RefCell;
use std::rc::Rc;

use tetherline_protocol::hub::{Activity, HubError, HubResult};
use tetherline_protocol::ids::ConversationId;
use tetherline_store::Connection;
use tokio::sync::oneshot;

pub(crate) use self::host_tools::HostTools;
use self::relay::PendingRelays;
pub use self::trigger::{Trigger, TriggerResult};
use crate::access::AccessControl;
use crate::agent_pool::AgentPool;
use crate::daemon_state::DaemonState;
use crate::i18n::to_plain_text;
use crate::model::ChatRef;
use crate::persistence::Database;
use crate::scheduler::SchedulerHandle;
use crate::session::{SessionError, SessionMessage, SessionRegistry, SessionResult};

/// Returns `false` to unsubscribe.
type Subscriber = Box<dyn Fn(&Activity) -> bool>;

pub struct HubApi {
    daemon: Rc<DaemonState>,
    database: Database,
    access: Rc<AccessControl>,
    agents: Rc<AgentPool>,
    scheduler: SchedulerHandle,
    sessions: Rc<SessionRegistry>,
    subscribers: RefCell<Vec<Subscriber>>,
    pending_relays: PendingRelays,
}

fn to_hub_error(error: impl ToString) -> HubError {
    HubError::Failed(error.to_string())
}

fn build_session_not_found(id: &ConversationId) -> HubError {
    HubError::NotFound(format!("there is no session {id}"))
}

fn build_project_not_found(name: &str) -> HubError {
    HubError::NotFound(format!("there is no project `{name}`"))
}

impl HubApi {
    pub(crate) fn new(
        daemon: Rc<DaemonState>,
        database: Database,
        access: Rc<AccessControl>,
        agents: Rc<AgentPool>,
        scheduler: SchedulerHandle,
        sessions: Rc<SessionRegistry>,
    ) -> Self {
        Self {
            daemon,
            database,
            access,
            agents,
            scheduler,
            sessions,
            subscribers: RefCell::default(),
            pending_relays: PendingRelays::default(),
        }
    }

    pub(crate) fn publish(&self, activity: &Activity) {
        self.subscribers.borrow_mut().retain(|subscriber| subscriber(activity));
    }

    pub(crate) fn sessions(&self) -> &Rc<SessionRegistry> {
        &self.sessions
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> tetherline_store::Result<T> + Send + 'static,
    ) -> HubResult<T> {
        self.database.read(query).await.map_err(to_hub_error)
    }

    /// Sends a message to the session of `chat`, and returns its reply.
    async fn call_session<T>(
        &self,
        chat: ChatRef,
        build_message: impl FnOnce(oneshot::Sender<SessionResult<T>>) -> SessionMessage,
    ) -> HubResult<T> {
        self.sessions.call(chat, build_message).await.map_err(|error| match error {
            SessionError::Rejected(reason) => HubError::Refused(to_plain_text(&reason)),
            SessionError::Suppressed => HubError::Refused(String::new()),
            SessionError::Internal(error) => to_hub_error(error),
        })
    }
}
