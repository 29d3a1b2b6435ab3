//! The session's start-up, its main loop and its commit.

use std::collections::BTreeMap;
use std::rc::Rc;

use tetherline_protocol::Millis;
use tetherline_protocol::hub::{Activity, TurnState};
use tetherline_protocol::ids::ConversationId;
use tetherline_runtime::actor::{Mailbox, SupervisedActor, Task};
use tetherline_runtime::clock;
use tetherline_store::inbox::{self, InboxStatus};
use tetherline_store::{StoreError, chats};

use super::chat::ChatState;
use super::error::ignore_rejection;
use super::inbox::InboxQueue;
use super::loaded::LoadedConversation;
use super::registry::{CrashSource, SessionAddress, SessionLink};
use super::shells::RunningShell;
use super::tasks::TaskSet;
use super::{SessionDependencies, SessionMessage};
use crate::conversation::{Action, Event};
use crate::i18n;
use crate::model::{InboxId, Interaction, is_built_in};
use crate::persistence::{self, StoredSession, UnitOfWork};

pub struct ChatSession {
    pub(super) dependencies: Rc<SessionDependencies>,
    pub(super) address: SessionAddress,
    pub(super) chat: ChatState,
    /// The conversations that have work in progress, and those that the current input touched.
    pub(super) conversations: BTreeMap<ConversationId, LoadedConversation>,
    /// The open interactions of those and of the chat's other conversations, with their cards.
    pub(super) interactions: Vec<Interaction>,
    pub(super) inbox: InboxQueue,
    pub(super) tasks: TaskSet,
    pub(super) shells: Vec<RunningShell>,
    pub(super) uncommitted: Uncommitted,
    /// The inbox id of each conversation's latest `/stop`, which may have passed earlier prompts.
    pub(super) last_stops: BTreeMap<ConversationId, InboxId>,
    timer: Option<(Millis, Task)>,
    /// The last value of [`clock::get_suspended_time`] that the conversations received.
    suspended_time: Millis,
}

/// What the next commit stores, and what waits for it.
#[derive(Default)]
pub(super) struct Uncommitted {
    pub unit: UnitOfWork,
    /// Conversations whose history or interactions `unit` changes.
    pub changed: Vec<ConversationId>,
    pub actions: Vec<(ConversationId, Action)>,
    /// Run after the commit, such as the reply to a request.
    pub callbacks: Vec<Box<dyn FnOnce()>>,
}

impl SupervisedActor for ChatSession {
    type Args = (Rc<SessionDependencies>, Rc<SessionLink>);
    type Message = SessionMessage;

    async fn start(
        (dependencies, link): &Self::Args,
        mailbox: &Mailbox<SessionMessage>,
    ) -> anyhow::Result<Self> {
        let chat = link.chat;
        let stored = dependencies.database.read(move |db| persistence::load_session(db, chat)).await?;
        let StoredSession { row, settings, interactions, conversations, prompts, interrupted } =
            stored.ok_or_else(|| anyhow::anyhow!("chat {chat} is not in the store"))?;
        let address = SessionAddress { link: link.clone(), mailbox: mailbox.clone() };
        let mut session = Self {
            dependencies: dependencies.clone(),
            tasks: TaskSet::new(address.clone()),
            address,
            chat: ChatState::new(row, settings),
            conversations: BTreeMap::new(),
            interactions,
            inbox: InboxQueue::default(),
            shells: Vec::new(),
            uncommitted: Uncommitted::default(),
            last_stops: BTreeMap::new(),
            timer: None,
            suspended_time: clock::get_suspended_time(),
        };
        link.inbox.mark_stale();
        session.address.wake();
        if session.is_owned_by_other_daemon() {
            return Ok(session);
        }
        session.restore_conversations(conversations, prompts);
        for (id, origin) in interrupted {
            session.reply(&origin, i18n::command_interrupted(session.get_language()));
            session.complete(&origin, true);
            session.remove_inbox_item(id);
        }
        session.quarantine_repeated_crash().await?;
        for id in session.list_loaded_ids() {
            link.crashes.set_source(Some(CrashSource::Conversation(id.clone())));
            let restored = session.apply(&id, Event::Restored).await;
            link.crashes.set_source(None);
            restored?;
        }
        session.commit().await?;
        Ok(session)
    }

    async fn handle(&mut self, message: SessionMessage) -> anyhow::Result<()> {
        self.address.record_receipt(&message);
        if self.is_owned_by_other_daemon() {
            self.address.stop_if_idle();
            return Ok(());
        }
        let result = Box::pin(self.process(message)).await;
        // An error of the store is not the fault of the input that was being handled.
        self.address.link.crashes.set_source(None);
        result?;
        self.unload_idle_conversations();
        Ok(())
    }
}

impl ChatSession {
    fn is_owned_by_other_daemon(&self) -> bool {
        self.dependencies.daemon.is_terminal_only() && !is_built_in(&self.chat.row.key.bot)
    }

    async fn process(&mut self, message: SessionMessage) -> anyhow::Result<()> {
        self.exclude_suspended_time().await?;
        if !matches!(message, SessionMessage::Wake) {
            Box::pin(self.handle_request(message)).await?;
        }
        loop {
            let mut has_progressed = self.process_next_input().await?;
            for id in self.list_loaded_ids() {
                self.address.link.crashes.set_source(Some(CrashSource::Conversation(id.clone())));
                has_progressed |= self.advance(&id).await?;
            }
            self.commit().await?;
            if !has_progressed {
                return Ok(());
            }
            // An agent that never pauses must not keep the mailbox waiting.
            if self.address.has_pending_requests() {
                self.address.wake();
                return Ok(());
            }
        }
    }

    /// Handles one task result or inbox item. Returns `false` if there was none.
    async fn process_next_input(&mut self) -> anyhow::Result<bool> {
        let link = self.address.link.clone();
        link.crashes.set_source(None);
        if let Some(completion) = self.tasks.take_completion() {
            ignore_rejection(Box::pin(self.handle_completion(completion)).await)?;
            return Ok(true);
        }
        if self.dependencies.daemon.is_draining() {
            return Ok(false);
        }
        if self.inbox.is_empty() || self.tasks.has_exclusive_task() {
            self.inbox.refill(&link.inbox, &self.dependencies.database, link.chat).await?;
        }
        let next_index = self.inbox.find_index(|_, item| self.can_handle_now(item));
        let Some((id, item)) = next_index.and_then(|index| self.inbox.remove(index)) else {
            return Ok(false);
        };
        link.crashes.set_source(Some(CrashSource::InboxItem(id)));
        Box::pin(self.process_item(id, item)).await?;
        Ok(true)
    }

    async fn exclude_suspended_time(&mut self) -> anyhow::Result<()> {
        let total = clock::get_suspended_time();
        let duration = total - std::mem::replace(&mut self.suspended_time, total);
        if duration > 0 {
            for id in self.list_loaded_ids() {
                self.apply(&id, Event::Suspended(duration)).await?;
            }
        }
        Ok(())
    }

    /// Stores all changes, and only then lets them take effect.
    pub async fn commit(&mut self) -> Result<(), StoreError> {
        let Uncommitted { mut unit, mut changed, actions, callbacks } = std::mem::take(&mut self.uncommitted);
        for (id, conversation) in &mut self.conversations {
            let has_other_changes = changed.extract_if(.., |changed| changed == id).count() > 0;
            if conversation.save(&mut unit) || has_other_changes {
                unit.publish(Activity::Changed {
                    conversation: id.clone(),
                    state: conversation.machine.get_status().into(),
                });
            }
        }
        self.conversations.retain(|_, conversation| !conversation.is_removed());
        // The remaining conversations are not loaded, so they have no turn.
        changed.dedup();
        for conversation in changed {
            unit.publish(Activity::Changed { conversation, state: TurnState::Idle });
        }
        if let Some(row) = self.chat.take_changed_row() {
            unit.write(move |db| chats::save(db, &row));
        }
        unit.commit(&self.dependencies.database).await?;
        for conversation in self.conversations.values_mut() {
            conversation.confirm_commit();
        }
        for (id, action) in actions {
            self.start_action(&id, action);
        }
        self.tasks.start_pending();
        for callback in callbacks {
            callback();
        }
        Ok(())
    }

    /// Drops the conversations that need no attention, then stops the actor or sets its timer.
    fn unload_idle_conversations(&mut self) {
        self.conversations.retain(|_, conversation| conversation.must_stay_loaded());
        if self.inbox.is_empty() && !self.tasks.has_exclusive_task() {
            self.last_stops.clear();
        }
        if self.conversations.is_empty() && self.tasks.count_running() == 0 {
            return self.address.stop_if_idle();
        }
        let config = self.config();
        let deadlines =
            self.conversations.values().filter_map(|loaded| loaded.machine.find_next_deadline(&config));
        let Some(deadline) = deadlines.min() else { return };
        if self.timer.as_ref().is_none_or(|(set_for, task)| deadline < *set_for || task.is_finished()) {
            let address = self.address.clone();
            let timer = self.address.mailbox.spawn(async move {
                clock::sleep_until(deadline).await;
                address.wake();
            });
            self.timer = Some((deadline, timer));
        }
    }

    /// Quarantines the input that crashed the session twice in a row, so that other inputs are handled.
    async fn quarantine_repeated_crash(&mut self) -> anyhow::Result<()> {
        let link = self.address.link.clone();
        match link.crashes.take_repeated_source() {
            Some(CrashSource::InboxItem(id)) => {
                self.inbox.refill(&link.inbox, &self.dependencies.database, link.chat).await?;
                let index = self.inbox.find_index(|waiting_id, _| waiting_id == id);
                if let Some((id, item)) = index.and_then(|index| self.inbox.remove(index)) {
                    self.reply_quoting(&item.origin, i18n::parked(self.get_language()));
                    self.complete(&item.origin, true);
                    self.uncommitted
                        .unit
                        .write(move |db| inbox::update(db, id, InboxStatus::DeadLetter, &item));
                }
            }
            Some(CrashSource::Conversation(id)) => self.apply(&id, Event::Poisoned).await?,
            None => {}
        }
        Ok(())
    }

    pub(super) fn list_loaded_ids(&self) -> Vec<ConversationId> {
        self.conversations.keys().cloned().collect()
    }
}
