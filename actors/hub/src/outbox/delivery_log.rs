//! What was sent but is not yet recorded in the store, as on a full disk. The log belongs to the bot,
//! so it survives a restart of the outbox actor, and a sent message is not sent again.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use tetherline_store::{Connection, Durability, Result, Store, StoreError};

/// It may run more than once, because the transaction that it is part of may be rolled back.
type DeferredWrite = Arc<dyn Fn(&Connection) -> Result<()> + Send + Sync>;

/// The position of the last send in one queue.
#[derive(Clone, Copy, Default)]
pub struct SendPosition {
    /// Every message up to this outbox id has been processed.
    pub completed_id: i64,
    /// The outbox id of a partly sent message, and how many of its parts were sent.
    pub partial: (i64, usize),
}

#[derive(Default)]
struct QueueLog {
    position: SendPosition,
    writes: Vec<DeferredWrite>,
}

/// Keyed by a queue's ordering key. It holds a bounded number of writes for each stored message.
#[derive(Default)]
pub struct DeliveryLog(RefCell<HashMap<String, QueueLog>>);

impl DeliveryLog {
    pub fn get_position(&self, queue: &str) -> SendPosition {
        self.0.borrow().get(queue).map(|log| log.position).unwrap_or_default()
    }

    pub fn has_pending_writes(&self, queue: &str) -> bool {
        self.0.borrow().contains_key(queue)
    }

    /// Records that a send has happened, with the `write` that stores this fact.
    pub fn append(
        &self,
        queue: &str,
        advance: impl FnOnce(&mut SendPosition),
        write: impl Fn(&Connection) -> Result<()> + Send + Sync + 'static,
    ) {
        let mut logs = self.0.borrow_mut();
        let log = logs.entry(queue.to_owned()).or_default();
        advance(&mut log.position);
        log.writes.push(Arc::new(write));
    }

    /// Commits the pending writes of `queue`, and runs `query` in the same transaction.
    pub async fn flush<T: Send + 'static>(
        &self,
        store: &Store,
        queue: &str,
        query: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> std::result::Result<T, StoreError> {
        let writes = self.0.borrow().get(queue).map(|log| log.writes.clone()).unwrap_or_default();
        let commit = move |db: &Connection| {
            writes.iter().try_for_each(|write| write(db))?;
            query(db)
        };
        let value = store.write(Durability::Committed, commit).await?;
        self.0.borrow_mut().remove(queue);
        Ok(value)
    }
}
