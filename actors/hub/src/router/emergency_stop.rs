//! `/stop` on a full disk. The command cannot be stored, so the agent process is terminated directly.
//! The command is stored as soon as a commit succeeds, and the session then clears its queue.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tetherline_protocol::chat::{Body, Purpose};
use tetherline_protocol::hub::Role;
use tetherline_protocol::ids::{BotId, ChatKey, MessageId};
use tetherline_store::chats::{self, Chat};
use tetherline_store::inbox::{self, InboxStatus};
use tetherline_store::{Connection, Durability, Result, StoreError, conversations, outbox};

use super::RouterDependencies;
use super::classifier::AdmittedEvent;
use crate::model::{
    ButtonAction, ChatRef, InboxItem, InboxPayload, OutboundText, RoleSource, StoredConversation,
    input_parser,
};
use crate::{i18n, persistence};

/// How many stops may wait for a commit at once, and how many event ids are remembered.
const MAX_STOPS: usize = 256;
const COMMIT_RETRY_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(super) struct StopRequest {
    event_id: String,
    key: ChatKey,
    item: InboxItem,
    /// The conversation's name or id prefix, or empty.
    argument: String,
    quoted_message: Option<MessageId>,
}

/// The event ids of the stops that were executed. A platform redelivers an unacknowledged event.
#[derive(Default)]
pub(super) struct EmergencyStops {
    event_ids: RefCell<VecDeque<(BotId, String)>>,
    tasks: RefCell<Vec<tokio::task::JoinHandle<()>>>,
}

impl StopRequest {
    /// Returns `None` unless `event` is a `/stop` message or a Stop button.
    pub fn parse(event: &AdmittedEvent) -> Option<Self> {
        let parse_argument = |text: &str| {
            let (name, argument) = input_parser::parse_command(text)?;
            ["stop", "cancel"].contains(&name.as_str()).then(|| argument.to_owned())
        };
        let (argument, quoted_message) = match &event.item.payload {
            InboxPayload::Inbound(Body::Message(message)) => {
                (parse_argument(&message.text)?, message.quote.as_ref().and_then(|quote| quote.id.clone()))
            }
            InboxPayload::Inbound(Body::Button { data }) => match ButtonAction::parse(data)? {
                ButtonAction::Command(command) => (parse_argument(&command)?, None),
                ButtonAction::Respond(..) => return None,
            },
            _ => return None,
        };
        Some(Self {
            event_id: event.event_id.clone(),
            key: event.key.clone(),
            item: event.item.clone(),
            argument,
            quoted_message,
        })
    }

    /// Returns `None` for an event that was stored before, since its session has processed it.
    fn find_target(&self, db: &Connection) -> Result<Option<(Chat, StoredConversation)>> {
        if inbox::has_dedupe_id(db, &self.key.bot, &self.event_id)? {
            return Ok(None);
        }
        let chat_id = chats::find_id(db, &self.key)?;
        let origin = &self.item.origin;
        let quoted = self
            .quoted_message
            .as_ref()
            .map(|id| outbox::find_sent(db, &origin.bot, &origin.address.chat, id));
        let id = if let Some(id) = origin.target_conversation() {
            Some(id.clone())
        } else if !self.argument.is_empty() {
            <[_; 1]>::try_from(conversations::find_by_name_or_id(db, chat_id, &self.argument)?)
                .ok()
                .map(|[row]| row.id)
        } else if let Some(sent) = quoted.transpose()?.flatten() {
            Some(sent.conversation)
        } else {
            chat_id
                .map(|id| chats::get(db, id))
                .transpose()?
                .flatten()
                .and_then(|chat| chat.current_conversation)
        };
        let target = id.map(|id| persistence::load_conversation(db, &id)).transpose()?.flatten();
        let is_reachable = |stored: &StoredConversation| {
            Some(stored.state.chat) == chat_id
                || (origin.target_conversation().is_some() && stored.state.is_owner_only)
        };
        let Some(stored) = target.filter(is_reachable) else { return Ok(None) };
        Ok(chats::get(db, stored.state.chat)?.map(|chat| (chat, stored)))
    }
}

impl EmergencyStops {
    pub fn spawn_all(&self, dependencies: &Rc<RouterDependencies>, requests: Vec<StopRequest>) {
        let mut event_ids = self.event_ids.borrow_mut();
        let mut tasks = self.tasks.borrow_mut();
        tasks.retain(|task| !task.is_finished());
        for request in requests {
            let event_id = (request.key.bot.clone(), request.event_id.clone());
            if tasks.len() < MAX_STOPS && !event_ids.contains(&event_id) {
                event_ids.truncate(MAX_STOPS - 1);
                event_ids.push_front(event_id);
                let dependencies = dependencies.clone();
                tasks.push(actix::spawn(async move {
                    if let Err(error) = execute_stop(&dependencies, request).await {
                        tracing::warn!("cannot stop a turn on a full disk: {error}");
                    }
                }));
            }
        }
    }
}

async fn execute_stop(dependencies: &RouterDependencies, request: StopRequest) -> Result<(), StoreError> {
    let RouterDependencies { daemon, database, access, agents, bots, sessions } = dependencies;
    let query = request.clone();
    let Some((chat, stored)) = database.read(move |db| query.find_target(db)).await? else { return Ok(()) };
    let config = daemon.config();
    let origin = &request.item.origin;
    let is_own_turn = stored.turn.as_ref().is_some_and(|turn| turn.origin.is_same_user(origin));
    let role =
        config.find_project(&stored.state.project).and_then(|project| access.get_role(project, origin));
    if !role.is_some_and(|role| role > Role::Guest || is_own_turn) {
        return Ok(());
    }
    let id = stored.state.id.clone();
    let checkpoint = database.read(move |db| conversations::get_checkpoint(db, &id)).await?;
    let Some((run, checkpoint)) = stored.run.zip(checkpoint) else { return Ok(()) };
    sessions.hold_until_stop(chat.id, stored.state.id, origin.clone());
    let terminate = async {
        match agents.attach(&run.id, &checkpoint, Arc::new(|| ())).await {
            Ok(process) => process.terminate().await,
            Err(failure) => return tracing::warn!("cannot stop run {} on a full disk: {failure}", run.id),
        }
        let language = persistence::get_chat_language(&config, &chat);
        let text = OutboundText::new(Purpose::Reply, language, i18n::stopped_on_full_disk(language));
        bots.get(&origin.bot).send_unstored(origin.address.clone(), &text).await;
    };
    tokio::join!(terminate, store_with_retry(dependencies, &request, chat.id));
    Ok(())
}

async fn store_with_retry(dependencies: &RouterDependencies, request: &StopRequest, chat: ChatRef) {
    loop {
        let StopRequest { event_id, key, item, .. } = request.clone();
        let insert = move |db: &Connection| {
            let is_new = inbox::insert_dedupe_id(db, &key.bot, &event_id, item.origin.received)?;
            is_new.then(|| inbox::insert(db, chat, InboxStatus::New, &item)).transpose()
        };
        if dependencies.database.write(Durability::Synced, insert).await.is_ok() {
            return dependencies.sessions.reload_inbox(chat);
        }
        tokio::time::sleep(COMMIT_RETRY_INTERVAL).await;
    }
}
