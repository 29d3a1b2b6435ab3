//! A session's view of its inbox rows. The store is the truth; copies in memory save a read.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use tetherline_store::inbox::{self, InboxStatus};
use tetherline_store::{Store, StoreError};

use crate::model::{ChatRef, InboxId, InboxItem, Origin};

/// Past this many copies, further items are read from the store instead.
const MAX_BUFFERED_ITEMS: usize = 256;

/// An inbox row that is being handled, and who sent it.
#[derive(Clone)]
pub struct Input {
    pub id: InboxId,
    pub origin: Origin,
}

/// Copies of rows that were just stored. The router fills it, and it survives the session's restarts.
#[derive(Default)]
pub(super) struct InboxBuffer {
    items: RefCell<VecDeque<(InboxId, InboxItem)>>,
    /// The store holds rows of which there is no copy.
    is_stale: Cell<bool>,
}

/// The rows that the session has not handled yet, in order.
#[derive(Default)]
pub(super) struct InboxQueue {
    items: VecDeque<(InboxId, InboxItem)>,
    /// The highest id that was read from the store. A copy with an id up to this is a duplicate.
    last_read_id: InboxId,
}

impl InboxBuffer {
    pub fn push(&self, id: InboxId, item: InboxItem) {
        let mut items = self.items.borrow_mut();
        if items.len() < MAX_BUFFERED_ITEMS { items.push_back((id, item)) } else { self.mark_stale() }
    }

    pub fn mark_stale(&self) {
        self.is_stale.set(true);
    }
}

impl InboxQueue {
    /// Takes in new rows. Every row that was taken before must have been committed as handled.
    pub async fn refill(
        &mut self,
        buffer: &InboxBuffer,
        store: &Store,
        chat: ChatRef,
    ) -> Result<(), StoreError> {
        if self.items.len() >= MAX_BUFFERED_ITEMS {
            return Ok(());
        }
        if buffer.is_stale.take() {
            let mut rows: Vec<(InboxId, InboxItem)> =
                store.read(move |db| inbox::list_by_status(db, chat, InboxStatus::New)).await?;
            // A secret is never stored, so only a copy has it.
            let copies = buffer.items.borrow();
            for (id, copy) in self.items.iter().chain(copies.iter()).filter(|(_, copy)| copy.secret.is_some())
            {
                if let Some((_, row)) = rows.iter_mut().find(|(row_id, _)| row_id == id) {
                    row.clone_from(copy);
                }
            }
            self.last_read_id = rows.last().map_or(0, |(id, _)| *id).max(self.last_read_id);
            self.items = rows.into();
        }
        if !buffer.is_stale.get() {
            self.items.extend(buffer.items.take().into_iter().filter(|(id, _)| *id > self.last_read_id));
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn find_index(&self, mut matches: impl FnMut(InboxId, &InboxItem) -> bool) -> Option<usize> {
        self.items.iter().position(|(id, item)| matches(*id, item))
    }

    pub fn remove(&mut self, index: usize) -> Option<(InboxId, InboxItem)> {
        self.items.remove(index)
    }

    pub fn pop_front_if(&mut self, matches: impl FnOnce(&InboxItem) -> bool) -> Option<(InboxId, InboxItem)> {
        self.items.pop_front_if(|(_, item)| matches(item))
    }
}
