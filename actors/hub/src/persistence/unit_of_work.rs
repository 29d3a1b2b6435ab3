//! All that one decision changes, collected so that it is stored in one transaction or not at all.

use futures_util::future::join;
use tetherline_protocol::chat::Address;
use tetherline_protocol::hub::{Activity, Author};
use tetherline_protocol::ids::{BotId, ConversationId};
use tetherline_protocol::transcript::{TranscriptItem, TranscriptWrite};
use tetherline_runtime::clock;
use tetherline_store::inbox::{self, InboxStatus};
use tetherline_store::{Connection, Durability, StoreError, audit, interactions, outbox};

use super::Database;
use super::transcript::apply_transcript_write;
use crate::i18n;
use crate::model::{ChatRef, HookEvent, InboxItem, OutboundContent, OutboundMessage, StagedFile};
use crate::notification::Notification;

const MAX_AUDIT_DETAIL_CHARS: usize = 2000;

type Change = Box<dyn FnOnce(&Connection) -> tetherline_store::Result<()> + Send>;

#[derive(Default)]
pub struct UnitOfWork {
    durability: Durability,
    changes: Vec<Change>,
    outbound: Vec<(BotId, Address, OutboundMessage)>,
    notifications: Vec<Notification>,
    log_lines: Vec<Box<dyn FnOnce()>>,
    history_count: usize,
}

impl UnitOfWork {
    pub fn write(
        &mut self,
        change: impl FnOnce(&Connection) -> tetherline_store::Result<()> + Send + 'static,
    ) {
        self.changes.push(Box::new(change));
    }

    /// Syncs the commit to disk. Use it when something follows that must never happen twice.
    pub fn require_sync(&mut self) {
        self.durability = Durability::Synced;
    }

    pub fn enqueue_outbound(&mut self, bot: &BotId, address: &Address, content: impl Into<OutboundContent>) {
        let content = content.into();
        // The outbox keeps its order, so this message follows every card that is already there.
        if matches!(&content, OutboundContent::Text(text) if text.is_from_agent()) {
            let bot = bot.clone();
            let address = address.clone();
            self.write(move |db| interactions::supersede_cards(db, &bot, &address));
        }
        self.outbound.push((bot.clone(), address.clone(), OutboundMessage::new(content)));
    }

    pub fn add_inbox_item(&mut self, chat: ChatRef, item: InboxItem) {
        self.write(move |db| inbox::insert(db, chat, InboxStatus::New, &item).map(drop));
        self.notify(Notification::InboxChanged(chat));
    }

    pub fn append_history(&mut self, conversation: &ConversationId, author: Author, text: &str) {
        let item = TranscriptItem::from_speaker(author, text);
        self.write_transcript(conversation, TranscriptWrite::Append { item, text: text.to_owned() });
    }

    pub fn write_transcript(&mut self, conversation: &ConversationId, write: TranscriptWrite) {
        let conversation = conversation.clone();
        self.write(move |db| apply_transcript_write(db, &conversation, clock::now(), write));
        self.history_count += 1;
    }

    pub fn record_audit(&mut self, project: Option<&str>, actor: String, action: &str, detail: &str) {
        let record = audit::AuditRecord {
            at: clock::now(),
            project: project.map(str::to_owned),
            actor,
            action: action.to_owned(),
            detail: i18n::truncate_redacted(detail, MAX_AUDIT_DETAIL_CHARS),
        };
        self.write(move |db| audit::insert(db, &record));
    }

    /// Audits what became of `file`; `result` is a word such as `sent`.
    pub fn record_file_audit(&mut self, file: &StagedFile, result: &str) {
        let detail = format!("{} ({}): {result}", file.source.display(), i18n::format_size(file.upload.size));
        self.record_audit(Some(&file.project), file.sender.clone(), "attachment", &detail);
    }

    /// Sends `notification` once the commit has succeeded, and never otherwise.
    pub fn notify(&mut self, notification: Notification) {
        self.notifications.push(notification);
    }

    pub fn publish(&mut self, activity: Activity) {
        self.notify(Notification::Activity(activity));
    }

    /// `event` is `None` if no hook listens for it.
    pub fn emit_hook(&mut self, event: Option<HookEvent>) {
        self.notifications.extend(event.map(Notification::Hook));
    }

    /// Runs `write_line` while the store commits, so that a turn waits for only one of the two.
    pub fn log(&mut self, write_line: impl FnOnce() + 'static) {
        self.log_lines.push(Box::new(write_line));
    }

    pub async fn commit(self, database: &Database) -> Result<(), StoreError> {
        let Self { durability, changes, outbound, notifications, log_lines, history_count } = self;
        let write = async {
            if changes.is_empty() && outbound.is_empty() {
                return Ok(Vec::new());
            }
            let transaction = move |db: &Connection| {
                changes.into_iter().try_for_each(|change| change(db))?;
                let enqueue = |(bot, address, message)| {
                    Ok((outbox::enqueue(db, &bot, address, clock::now(), message)?, bot))
                };
                outbound.into_iter().map(enqueue).collect()
            };
            database.write(durability, transaction).await
        };
        let (rows, ()) =
            join(write, async { log_lines.into_iter().for_each(|write_line| write_line()) }).await;
        for (row, bot) in rows? {
            database.notify(Notification::OutboundEnqueued { bot, row: Box::new(row) });
        }
        for notification in notifications {
            database.notify(notification);
        }
        if history_count > 0 {
            database.notify(Notification::HistoryAppended(history_count));
        }
        Ok(())
    }
}
