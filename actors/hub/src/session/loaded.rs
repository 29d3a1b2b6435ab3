//! A conversation in memory, with the resources that its state machine may not hold.

use tetherline_store::conversations;
use tokio::sync::watch;

use super::process::ProcessHandle;
use crate::agent_pool::SlotPermit;
use crate::conversation::Conversation;
use crate::model::StoredConversation;
use crate::outbox::ProgressView;
use crate::persistence::{self, UnitOfWork};
use crate::workspace::SnapshotQueue;

pub(super) struct LoadedConversation {
    pub machine: Conversation,
    pub process: Option<ProcessHandle>,
    pub permit: Option<SlotPermit>,
    /// Dropping it ends the progress message.
    pub progress: Option<watch::Sender<ProgressView>>,
    pub snapshots: SnapshotQueue,
    /// The checkpoint of the agent's step that the next commit stores.
    pub checkpoint: Option<String>,
    /// An event since the last commit may have changed `machine`.
    pub may_have_changed: bool,
    /// What the store holds; `None` for a new conversation.
    saved: Option<StoredConversation>,
}

impl LoadedConversation {
    pub fn new(machine: Conversation, saved: Option<StoredConversation>) -> Self {
        Self {
            machine,
            process: None,
            permit: None,
            progress: None,
            snapshots: SnapshotQueue::default(),
            checkpoint: None,
            may_have_changed: saved.is_none(),
            saved,
        }
    }

    /// Adds the conversation's changes to `unit`. Returns `true` if its state changed.
    pub fn save(&mut self, unit: &mut UnitOfWork) -> bool {
        if !std::mem::take(&mut self.may_have_changed) {
            return false;
        }
        if self.is_removed() {
            let id = self.machine.state().id.clone();
            unit.write(move |db| conversations::delete(db, &id));
            return true;
        }
        let stored = self.machine.to_stored();
        let has_changed = self.saved.as_ref() != Some(&stored);
        if has_changed || self.checkpoint.is_some() {
            let checkpoint = self.checkpoint.take();
            self.saved = Some(stored.clone());
            unit.write(move |db| {
                conversations::save(db, &persistence::encode_conversation(stored)?, checkpoint.as_deref())
            });
        }
        has_changed
    }

    /// Lets the writes of the step that was just stored go to the agent.
    pub fn confirm_commit(&mut self) {
        if let Some(process) = self.process.as_mut().filter(|_| self.machine.is_live()) {
            process.confirm_commit();
        }
    }

    pub fn is_removed(&self) -> bool {
        self.machine.state().is_deleted && !self.machine.has_process()
    }

    pub fn must_stay_loaded(&self) -> bool {
        self.machine.has_pending_work() || self.snapshots.is_in_use()
    }
}
