//! The hub as one bot's platform calls it.

use std::rc::Rc;

use async_trait::async_trait;
use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::chat::{Inbound, Purpose};
use tetherline_protocol::hub::{Pairing, Role};
use tetherline_protocol::ids::{BotId, ChatId, UserId};
use tetherline_protocol::platform::{Admission, Ingress, IngressError};
use tetherline_protocol::{HOUR, Millis};
use tetherline_runtime::clock;
use tetherline_store::{Connection, Durability, StoreError, chats, kv};

use super::HubService;
use crate::access::{accepts_notices, find_owner_chats, is_chat_allowed, pairing};
use crate::model::OutboundText;
use crate::persistence::{self, UnitOfWork};
use crate::session::SessionMessage;
use crate::{commands, i18n, scheduler};

/// Owners are alerted about one bot at most this often.
const ALERT_INTERVAL: Millis = 6 * HOUR;

pub(super) struct BotIngress {
    pub service: Rc<HubService>,
    pub bot: BotId,
}

fn to_ingress_error(error: impl ToString) -> IngressError {
    IngressError(error.to_string())
}

#[async_trait(?Send)]
impl Ingress for BotIngress {
    async fn accept(
        &self,
        events: Vec<Inbound>,
        cursor: Option<(&str, String)>,
    ) -> Result<Vec<Admission>, IngressError> {
        let cursor = cursor.map(|(key, value)| (key.to_owned(), value));
        self.service.router.route_events(self.bot.clone(), events, cursor).await.map_err(to_ingress_error)
    }

    async fn is_authorized(&self, user: &UserId) -> bool {
        self.service.daemon.config().projects_for_bot(&self.bot).any(|(project, entry)| {
            self.service.access.get_role_on_platform(project, entry, user).is_some()
                || entry.group_allow_from.values().any(|rule| rule.is_open() || rule.contains(user.as_str()))
        })
    }

    async fn adopt_owner(&self, user: &UserId) -> Result<(), IngressError> {
        let HubService { daemon, database, access, .. } = &*self.service;
        let config = daemon.config();
        let unowned = config.projects_for_bot(&self.bot).filter(|(project, entry)| {
            access.get_role_on_platform(project, entry, user) != Some(Role::Owner)
        });
        let pairings = unowned.map(|(project, _)| Pairing {
            platform: self.bot.to_string(),
            user: user.clone(),
            name: String::new(),
            project: Some(project.name.clone()),
            role: Role::Owner,
            at: clock::now(),
        });
        pairing::update_pairings(database, access, "login".into(), pairings.collect(), Vec::new())
            .await
            .map_err(to_ingress_error)
    }

    async fn migrate_chat(&self, from: &ChatId, to: &ChatId) -> Result<(), IngressError> {
        self.service.migrate_chat(&self.bot, from, to).await.map_err(to_ingress_error)
    }

    async fn get_state(&self, key: &str) -> Result<Option<String>, IngressError> {
        let bot = self.bot.clone();
        let key = key.to_owned();
        self.service.database.read(move |db| kv::get(db, bot.as_str(), &key)).await.map_err(to_ingress_error)
    }

    async fn set_state(&self, key: &str, value: Option<String>) -> Result<(), IngressError> {
        let bot = self.bot.clone();
        let key = key.to_owned();
        let write = move |db: &_| kv::set(db, bot.as_str(), &key, value.as_deref());
        self.service.database.write(Durability::Synced, write).await.map_err(to_ingress_error)
    }

    fn notify_connected(&self) {
        self.service.bots.get(&self.bot).retry_now();
    }

    fn alert_owners(&self, problem: String) {
        if self.service.owner_alerts.try_acquire(self.bot.as_str(), clock::now(), 1, ALERT_INTERVAL).is_err()
        {
            return;
        }
        let service = self.service.clone();
        let bot = self.bot.clone();
        actix::spawn(async move {
            if let Err(error) = service.alert_owners(&bot, &problem).await {
                tracing::warn!("cannot alert the owners about {bot}: {error}");
            }
        });
    }

    fn get_command_menu(&self) -> Vec<(String, String)> {
        commands::build_command_menu(&self.service.daemon.config())
    }
}

impl HubService {
    /// Reports `problem` to the owners through their other bots.
    async fn alert_owners(&self, failing_bot: &BotId, problem: &str) -> Result<(), StoreError> {
        let config = self.daemon.config();
        let projects: Vec<_> = config.projects_for_bot(failing_bot).map(|(project, _)| project).collect();
        let mut unit = UnitOfWork::default();
        for (chat, owner) in find_owner_chats(&self.database, &self.access, &projects).await? {
            if owner.bot != *failing_bot && accepts_notices(&config, &owner.bot) {
                let language = persistence::get_chat_language(&config, &chat);
                let notice =
                    i18n::bot_needs_attention(language, escape(failing_bot.as_str()), escape(problem));
                unit.enqueue_outbound(
                    &owner.bot,
                    &owner.address,
                    OutboundText::new(Purpose::Notice, language, notice),
                );
            }
        }
        unit.commit(&self.database).await
    }

    /// A group that the platform has given a new id keeps its conversations and its jobs.
    async fn migrate_chat(&self, bot: &BotId, from: &ChatId, to: &ChatId) -> Result<(), StoreError> {
        let ids = (bot.clone(), from.clone(), to.clone());
        let migrate = move |db: &Connection| {
            let (bot, from, to) = &ids;
            scheduler::migrate_jobs(db, bot, from, to)?;
            chats::migrate_chat_id(db, bot, from, to)
        };
        let migrated = self.database.write(Durability::Synced, migrate).await?;
        for chat in &migrated {
            self.sessions.send(chat.id, SessionMessage::MigrateChatId(to.clone()));
        }
        let config = self.daemon.config();
        let mut unit = UnitOfWork::default();
        if let Some(chat) = migrated.first()
            && !config.projects_for_bot(bot).any(|(_, entry)| is_chat_allowed(entry, &chat.address))
            && config.projects_for_bot(bot).any(|(_, entry)| entry.allow_chat.contains(from.as_str()))
        {
            let language = persistence::get_chat_language(&config, chat);
            let notice = i18n::group_has_new_id(language, format_inline_code(to.as_str()));
            unit.enqueue_outbound(bot, &chat.address, OutboundText::new(Purpose::Reply, language, notice));
        }
        unit.commit(&self.database).await
    }
}
