//! The session router: it checks who is writing and whether to this bot, stores what it admits together
//! with its dedupe id, and hands it to the session of its chat. A crash loses only deliveries that were
//! not acknowledged, which the platform repeats.

mod classifier;
mod emergency_stop;
mod strangers;

use std::cell::Cell;
use std::rc::Rc;

use tetherline_protocol::chat::{Body, Inbound, Message, Target};
use tetherline_protocol::ids::BotId;
use tetherline_protocol::platform::Admission;
use tetherline_protocol::{Millis, SECOND};
use tetherline_runtime::actor::{Mailbox, Reply, SupervisedActor, supervise};
use tetherline_runtime::clock;
use tetherline_store::inbox::{self, InboxStatus};
use tetherline_store::{Connection, Durability, StoreError, chats, conversations, kv, outbox};

use self::classifier::{AdmittedEvent, ClassifiedEvent, Routing};
use self::emergency_stop::{EmergencyStops, StopRequest};
use crate::access::AccessControl;
use crate::agent_pool::AgentPool;
use crate::daemon_state::DaemonState;
use crate::i18n;
use crate::model::{ChatRef, InboxId, InboxItem, Origin};
use crate::outbox::BotRegistry;
use crate::persistence::Database;
use crate::rate_limiter::RateLimiter;
use crate::session::SessionRegistry;

/// In a group only the first photo of an album carries the mention.
const ALBUM_WINDOW: Millis = 3 * SECOND;

pub struct RouterDependencies {
    pub daemon: Rc<DaemonState>,
    pub database: Database,
    pub access: Rc<AccessControl>,
    pub agents: Rc<AgentPool>,
    pub bots: Rc<BotRegistry>,
    pub sessions: Rc<SessionRegistry>,
}

/// The address of the session router.
pub struct RouterHandle {
    mailbox: Mailbox<Delivery>,
    database: Database,
    /// The commit that must be synced before any event is acknowledged.
    last_accepted_commit: Cell<u64>,
}

struct SessionRouter {
    dependencies: Rc<RouterDependencies>,
    emergency_stops: EmergencyStops,
    album_mentions: RateLimiter,
    stranger_replies: RateLimiter,
}

struct Delivery {
    bot: BotId,
    events: Vec<Inbound>,
    cursor: Option<(String, String)>,
    reply: Reply<Result<Vec<Admission>, StoreError>>,
}

/// An event that was stored, or the response to its platform if it was not.
type StoreOutcome = Result<(ChatRef, InboxId, InboxItem), Admission>;

impl RouterHandle {
    pub fn start(dependencies: RouterDependencies) -> Self {
        let database = dependencies.database.clone();
        Self {
            last_accepted_commit: Cell::new(database.latest_commit()),
            database,
            mailbox: supervise::<SessionRouter>("router", Rc::new(dependencies)),
        }
    }

    /// Stores `events` together with the platform's `cursor`, and returns once they are synced to disk.
    pub async fn route_events(
        &self,
        bot: BotId,
        events: Vec<Inbound>,
        cursor: Option<(String, String)>,
    ) -> anyhow::Result<Vec<Admission>> {
        let admissions = self.mailbox.call(|reply| Delivery { bot, events, cursor, reply }).await??;
        if admissions.contains(&Admission::Accepted) {
            self.last_accepted_commit.set(self.database.latest_commit());
        }
        // A duplicate or an ignored event waits only if an earlier one is not yet synced.
        self.database.sync(self.last_accepted_commit.get()).await?;
        Ok(admissions)
    }
}

impl SupervisedActor for SessionRouter {
    type Args = Rc<RouterDependencies>;
    type Message = Delivery;

    async fn start(dependencies: &Rc<RouterDependencies>, _: &Mailbox<Delivery>) -> anyhow::Result<Self> {
        for chat in dependencies.database.read(chats::list_with_pending_work).await? {
            dependencies.sessions.reload_inbox(chat);
        }
        Ok(Self {
            dependencies: dependencies.clone(),
            emergency_stops: EmergencyStops::default(),
            album_mentions: RateLimiter::default(),
            stranger_replies: RateLimiter::default(),
        })
    }

    async fn handle(&mut self, Delivery { bot, events, cursor, reply }: Delivery) -> anyhow::Result<()> {
        drop(reply.send(self.route_events(bot, events, cursor).await));
        Ok(())
    }
}

impl SessionRouter {
    async fn route_events(
        &self,
        bot: BotId,
        events: Vec<Inbound>,
        cursor: Option<(String, String)>,
    ) -> Result<Vec<Admission>, StoreError> {
        let RouterDependencies { database, bots, sessions, .. } = &*self.dependencies;
        let trusted_since = bots.get(&bot).get_trusted_since().await?;
        let mut routings = Vec::with_capacity(events.len());
        for event in events {
            routings.push(self.route_event(&bot, event, trusted_since).await?);
        }
        let stops =
            routings.iter().filter_map(|routing| StopRequest::parse(routing.as_ref().ok()?)).collect();
        let store_all = move |db: &Connection| {
            if let Some((key, value)) = &cursor {
                kv::set(db, bot.as_str(), key, Some(value))?;
            }
            let store_one = |routing: Routing| {
                routing.map_or_else(|admission| Ok(Err(admission)), |event| store_event(db, *event))
            };
            routings.into_iter().map(store_one).collect::<tetherline_store::Result<Vec<StoreOutcome>>>()
        };
        let outcomes = database.write(Durability::Committed, store_all).await;
        if outcomes.as_ref().is_err_and(StoreError::is_disk_full) {
            self.emergency_stops.spawn_all(&self.dependencies, stops);
        }
        let deliver = |(chat, id, item): (ChatRef, InboxId, InboxItem)| {
            bots.get(&item.origin.bot).retry_chat_now(&item.origin.address);
            sessions.deliver_item(chat, id, item);
            Admission::Accepted
        };
        Ok(outcomes?.into_iter().map(|outcome| outcome.map_or_else(|admission| admission, deliver)).collect())
    }

    async fn route_event(
        &self,
        bot: &BotId,
        event: Inbound,
        trusted_since: Millis,
    ) -> Result<Routing, StoreError> {
        let config = self.dependencies.daemon.config();
        let refusal = || Admission::Refused(i18n::not_authorized(config.language.unwrap_or_default()));
        let Some(mut event) =
            ClassifiedEvent::classify(&config, &*self.dependencies.access, bot, event, clock::now())
        else {
            return Ok(Err(refusal()));
        };
        if let Body::Message(message) | Body::Edit(message) = &event.body {
            if event.is_for_another_bot {
                return Ok(Err(Admission::Ignored));
            }
            event.is_addressed = event.is_addressed
                || (event.is_admitted
                    && (self.continues_album(&event.origin, message)
                        || self.quotes_own_message(&event.origin, message).await?));
        }
        if let Body::Message(message) = &event.body {
            let origin = &event.origin;
            if let Some(code) = event.find_pairing_code() {
                return self.redeem_pairing_code(origin, event.event_id.clone(), code).await.map(Err);
            }
            if event.is_addressed && !event.is_admitted && !origin.address.group {
                self.reply_to_stranger(origin, &message.text).await?;
            }
            if event.is_addressed
                && event.is_admitted
                && origin.address.group
                && !message.attachments.is_empty()
            {
                self.album_mentions.record(&format_album_key(origin), origin.received, ALBUM_WINDOW);
            }
        }
        Ok(event.into_routing(trusted_since, refusal))
    }

    /// Some platforms do not say whose message is quoted.
    async fn quotes_own_message(&self, origin: &Origin, message: &Message) -> Result<bool, StoreError> {
        let Some(id) = message.quote.as_ref().and_then(|quote| quote.id.clone()) else { return Ok(false) };
        let bot = origin.bot.clone();
        let chat = origin.address.chat.clone();
        self.dependencies
            .database
            .read(move |db| Ok(outbox::find_sent(db, &bot, &chat, &id)?.is_some()))
            .await
    }

    fn continues_album(&self, origin: &Origin, message: &Message) -> bool {
        !message.attachments.is_empty()
            && self
                .album_mentions
                .blocked_until(&format_album_key(origin), origin.received, 1, ALBUM_WINDOW)
                .is_some()
    }
}

fn format_album_key(origin: &Origin) -> String {
    format!("{} {}", origin.address.chat, origin.principal_id())
}

/// Ignores a duplicate, and talk in a thread that the bot has not joined.
fn store_event(db: &Connection, event: AdmittedEvent) -> tetherline_store::Result<StoreOutcome> {
    let AdmittedEvent { event_id, key, requires_existing_chat, item } = event;
    if (requires_existing_chat && chats::find_id(db, &key)?.is_none())
        || !inbox::insert_dedupe_id(db, &key.bot, &event_id, item.origin.received)?
    {
        return Ok(Err(Admission::Ignored));
    }
    let target_chat = match &item.origin.target {
        Some(Target::Conversation(id)) => {
            conversations::get(db, id)?.filter(|row| row.is_owner_only).map(|row| row.chat)
        }
        Some(Target::Project(_)) | None => None,
    };
    let chat = target_chat.map_or_else(|| chats::get_or_create(db, &key, &item.origin.address), Ok)?;
    Ok(Ok((chat, inbox::insert(db, chat, InboxStatus::New, &item)?, item)))
}
