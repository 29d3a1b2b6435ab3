//! Runs one delivery task for each chat or thread that has pending messages.

use std::collections::HashMap;
use std::rc::Rc;

use tetherline_runtime::actor::{Mailbox, SupervisedActor, Task};
use tetherline_store::StoreError;
use tetherline_store::outbox::{self, OutboxRow};
use tokio::sync::Notify;

use super::{Bot, delivery};
use crate::model::OutboundMessage;

pub(super) enum OutboxEvent {
    Enqueued(Box<OutboxRow<OutboundMessage>>),
    /// A queue's task found no more messages, or had a store error.
    Drained(String, Result<(), StoreError>),
}

pub(super) struct Outbox {
    bot: Rc<Bot>,
    mailbox: Mailbox<OutboxEvent>,
    queues: HashMap<String, ChatQueue>,
}

struct ChatQueue {
    task: Task,
    /// A message was enqueued while the task ran, possibly after its last query.
    needs_rescan: bool,
}

impl SupervisedActor for Outbox {
    type Args = Rc<Bot>;
    type Message = OutboxEvent;

    async fn start(bot: &Rc<Bot>, mailbox: &Mailbox<OutboxEvent>) -> anyhow::Result<Self> {
        bot.retry_signals.take();
        let mut outbox = Self { bot: bot.clone(), mailbox: mailbox.clone(), queues: HashMap::new() };
        outbox.start_pending_queues().await?;
        Ok(outbox)
    }

    async fn handle(&mut self, event: OutboxEvent) -> anyhow::Result<()> {
        if self.bot.overflowed.take() {
            self.start_pending_queues().await?;
        }
        match event {
            OutboxEvent::Enqueued(row) => self.wake_queue(outbox::ordering_key(&row.address), Some(*row)),
            // An event from before the actor restarted does not describe the current task.
            OutboxEvent::Drained(ordering_key, _)
                if self.queues.get(&ordering_key).is_some_and(|queue| !queue.task.is_finished()) => {}
            OutboxEvent::Drained(ordering_key, result) => {
                result?;
                self.bot.retry_signals.borrow_mut().remove(&ordering_key);
                if self.queues.remove(&ordering_key).is_some_and(|queue| queue.needs_rescan) {
                    self.wake_queue(ordering_key, None);
                }
            }
        }
        Ok(())
    }
}

impl Outbox {
    async fn start_pending_queues(&mut self) -> Result<(), StoreError> {
        let bot = self.bot.id.clone();
        for ordering_key in self.bot.database.read(move |db| outbox::list_ordering_keys(db, &bot)).await? {
            self.wake_queue(ordering_key, None);
        }
        Ok(())
    }

    fn wake_queue(&mut self, ordering_key: String, first: Option<OutboxRow<OutboundMessage>>) {
        if let Some(queue) = self.queues.get_mut(&ordering_key) {
            queue.needs_rescan = true;
            return;
        }
        let signal = Rc::new(Notify::new());
        self.bot.retry_signals.borrow_mut().insert(ordering_key.clone(), signal.clone());
        let bot = self.bot.clone();
        let key = ordering_key.clone();
        let task = self.mailbox.spawn_and_send(async move {
            let result = delivery::drain_queue(&bot, &key, &signal, first).await;
            OutboxEvent::Drained(key, result)
        });
        self.queues.insert(ordering_key, ChatQueue { task, needs_rescan: false });
    }
}
