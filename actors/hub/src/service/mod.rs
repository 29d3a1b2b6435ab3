//! Builds the hub's actors, routes notifications between them, and stops them.

mod ingress;
mod shutdown;

use std::rc::Rc;

use futures_util::future::join_all;
use tetherline_config::Config;
use tetherline_protocol::agent::Agents;
use tetherline_protocol::ids::BotId;
use tetherline_protocol::platform::{Ingress, Platform};
use tetherline_runtime::{health, redact};
use tetherline_store::{Durability, Store, StoreError, conversations, outbox, pairings};

use self::ingress::BotIngress;
use crate::access::AccessControl;
use crate::agent_pool::{AgentPool, format_project_component};
use crate::api::{HostTools, HubApi};
use crate::approvals::Approvals;
use crate::commands::{Callback, ChatCommands};
use crate::daemon_state::DaemonState;
use crate::hooks::HookHandle;
use crate::i18n;
use crate::maintenance::{MaintenanceHandle, StorageDependencies, start_storage_monitor};
use crate::model::{OutboundContent, PromptSource};
use crate::notification::Notification;
use crate::outbox::BotRegistry;
use crate::persistence::{self, Database, UnitOfWork};
use crate::rate_limiter::RateLimiter;
use crate::router::{RouterDependencies, RouterHandle};
use crate::scheduler::{SchedulerDependencies, SchedulerHandle};
use crate::session::{MessageLimits, SessionDependencies, SessionMessage, SessionRegistry};
use crate::workspace::Downloader;

pub struct HubOptions {
    pub store: Store,
    pub config: Rc<Config>,
    pub agents: Rc<dyn Agents>,
    /// The daemon serves one terminal, as the one that `ask` runs does: no job fires and no other chat is served.
    pub is_terminal_only: bool,
    /// Reads the config again after the hub has written to it.
    pub reload_config: Callback<Result<(), String>>,
    /// Returns the report of `/doctor`, as plain text.
    pub run_doctor: Callback<String>,
}

pub struct HubService {
    daemon: Rc<DaemonState>,
    database: Database,
    access: Rc<AccessControl>,
    agents: Rc<AgentPool>,
    bots: Rc<BotRegistry>,
    sessions: Rc<SessionRegistry>,
    api: Rc<HubApi>,
    router: RouterHandle,
    approvals: Approvals,
    scheduler: SchedulerHandle,
    hooks: HookHandle,
    maintenance: MaintenanceHandle,
    owner_alerts: RateLimiter,
}

impl HubService {
    /// Resumes the agents, queues and outboxes that the store holds.
    pub async fn start(options: HubOptions) -> anyhow::Result<Rc<Self>> {
        let database = Database::new(options.store.clone());
        let access = Rc::new(AccessControl::default());
        recover_stored_state(&database, &access, &options).await?;
        // No actor runs before the next await, so none can miss the listener.
        let service = Rc::new(Self::build(options, database, access));
        let listener = Rc::downgrade(&service);
        service.database.set_listener(move |notification| {
            if let Some(service) = listener.upgrade() {
                service.route_notification(notification);
            }
        });
        service.reconfigure(service.daemon.config());
        Ok(service)
    }

    fn build(options: HubOptions, database: Database, access: Rc<AccessControl>) -> Self {
        let HubOptions { store, config, agents, is_terminal_only, reload_config, run_doctor } = options;
        let daemon = Rc::new(DaemonState::new(config, is_terminal_only));
        let agents = Rc::new(AgentPool::new(agents, store));
        let bots = Rc::new(BotRegistry::new(daemon.clone(), database.clone()));
        let approvals = Approvals::start(daemon.clone(), database.clone(), access.clone());
        let scheduler = SchedulerHandle::start(SchedulerDependencies {
            daemon: daemon.clone(),
            database: database.clone(),
            access: access.clone(),
            bots: bots.clone(),
        });
        // Agents' tools call the API, which calls the sessions.
        let api = Rc::new_cyclic(|api| {
            let sessions = SessionRegistry::new(SessionDependencies {
                daemon: daemon.clone(),
                database: database.clone(),
                access: access.clone(),
                approvals: approvals.clone(),
                agents: agents.clone(),
                bots: bots.clone(),
                downloader: Downloader::new(daemon.clone(), bots.clone()),
                limits: MessageLimits::default(),
                commands: Rc::new(ChatCommands { scheduler: scheduler.clone(), reload_config, run_doctor }),
                host_tools: Box::new(HostTools(api.clone())),
            });
            HubApi::new(
                daemon.clone(),
                database.clone(),
                access.clone(),
                agents.clone(),
                scheduler.clone(),
                Rc::new(sessions),
            )
        });
        let sessions = api.sessions().clone();
        let router = RouterHandle::start(RouterDependencies {
            daemon: daemon.clone(),
            database: database.clone(),
            access: access.clone(),
            agents: agents.clone(),
            bots: bots.clone(),
            sessions: sessions.clone(),
        });
        start_storage_monitor(StorageDependencies {
            daemon: daemon.clone(),
            database: database.clone(),
            access: access.clone(),
            bots: bots.clone(),
        });
        Self {
            hooks: HookHandle::start(daemon.clone()),
            maintenance: MaintenanceHandle::start(daemon.clone(), database.clone()),
            owner_alerts: RateLimiter::default(),
            daemon,
            database,
            access,
            agents,
            bots,
            sessions,
            api,
            router,
            approvals,
            scheduler,
        }
    }

    fn route_notification(&self, notification: Notification) {
        match notification {
            Notification::OutboundEnqueued { bot, row } => self.bots.get(&bot).notify_enqueued(*row),
            Notification::InboxChanged(chat) => self.sessions.reload_inbox(chat),
            Notification::Activity(activity) => self.api.publish(&activity),
            Notification::HistoryAppended(count) => self.maintenance.record_new_history(count),
            Notification::InteractionOpened => self.approvals.check_expiry(),
            Notification::InteractionDelivered => self.approvals.notify_card_delivered(),
            Notification::InteractionExpired { chat, id } => {
                self.sessions.send(chat, SessionMessage::ExpireInteraction(id))
            }
            Notification::Hook(event) => self.hooks.enqueue(event),
            Notification::JobLeftProcesses { chat, processes } => {
                self.sessions.send(chat, SessionMessage::AdoptJobProcesses(processes))
            }
            Notification::TaskFinished { source: PromptSource::Job(job), result } => {
                self.scheduler.report_turn_end(job, result.err())
            }
            Notification::TaskFinished { source: PromptSource::Relay { ticket, .. }, result } => {
                self.api.complete_relay(ticket, result)
            }
            Notification::TaskFinished { source: PromptSource::Trigger(_), .. } => {}
        }
    }

    pub fn api(&self) -> &Rc<HubApi> {
        &self.api
    }

    pub fn create_ingress(self: &Rc<Self>, bot: &BotId) -> Rc<dyn Ingress> {
        self.bots.get(bot);
        Rc::new(BotIngress { service: self.clone(), bot: bot.clone() })
    }

    pub fn attach_bot(&self, bot: BotId, platform: Rc<dyn Platform>) {
        let bot = self.bots.get(&bot);
        bot.set_platform(Some(platform));
        // Stored now, or messages that arrive while a daemon that never got one is down would be backlog.
        actix::spawn(async move { drop(bot.get_trusted_since().await) });
    }

    /// The bot's messages wait until it is attached again.
    pub fn detach_bot(&self, bot: &BotId) {
        self.bots.get(bot).set_platform(None);
    }

    /// A running turn continues as it began. The next one gets a new agent process if it needs one.
    pub fn reconfigure(&self, config: Rc<Config>) {
        config.secrets().iter().for_each(|secret| redact::register(secret));
        for project in &self.daemon.config().projects {
            health::remove_component(&format_project_component(&project.name));
        }
        self.daemon.set_config(config.clone());
        self.agents.clear_caches();
        for chat in self.sessions.list_running() {
            self.sessions.send(chat, SessionMessage::Wake);
        }
        let agents = self.agents.clone();
        actix::spawn(async move {
            join_all(config.projects.iter().map(|project| agents.report_project_health(project))).await
        });
    }
}

/// Loads the pairings, terminates the agents that no conversation refers to, and ends the progress
/// messages that the previous daemon left.
async fn recover_stored_state(
    database: &Database,
    access: &AccessControl,
    options: &HubOptions,
) -> Result<(), StoreError> {
    let read = |db: &_| {
        let active = persistence::decode_conversations(db, conversations::list_active(db)?)?;
        Ok((
            pairings::list(db)?,
            pairings::list_revoked_devices(db)?,
            active,
            outbox::take_progress_messages(db)?,
        ))
    };
    let (pairings, revoked_devices, active, progress_messages) =
        database.write(Durability::default(), read).await?;
    access.load_pairings(pairings);
    access.revoke_devices(revoked_devices);
    let runs: Vec<_> = active.into_iter().filter_map(|stored| Some(stored.run?.id)).collect();
    options.agents.terminate_orphans(&runs).await;
    let line = i18n::progress_moved(options.config.language.unwrap_or_default());
    // Each bot's outbox reads these rows when it starts.
    let mut unit = UnitOfWork::default();
    for (bot, message, address) in progress_messages {
        unit.enqueue_outbound(&bot, &address, OutboundContent::EndProgress { message, line: line.clone() });
    }
    unit.commit(database).await
}
