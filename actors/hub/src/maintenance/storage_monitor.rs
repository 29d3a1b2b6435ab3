//! The actor that reports quarantined rows and a full disk.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use tetherline_protocol::chat::Purpose;
use tetherline_protocol::hub::ComponentState;
use tetherline_protocol::{HOUR, Millis};
use tetherline_runtime::actor::{Mailbox, SupervisedActor, Task, supervise};
use tetherline_runtime::{clock, health};
use tetherline_store::chats::{self, Chat};
use tetherline_store::quarantine::{self, PendingNotice};
use tetherline_store::{Connection, StoreError};

use crate::access::{self, AccessControl};
use crate::daemon_state::DaemonState;
use crate::i18n;
use crate::model::{OutboundText, is_built_in};
use crate::outbox::BotRegistry;
use crate::persistence::{Database, UnitOfWork, get_chat_language};

const DATABASE_COMPONENT: &str = "database";
/// Small commits can succeed between failing ones. Failures less than this far apart get one notice.
const DISK_FULL_NOTICE_INTERVAL: Millis = HOUR;
const WRITE_PROBE_INTERVAL: Duration = Duration::from_millis(500);
const MAX_DESCRIBED_ROWS: usize = 10;

pub struct StorageDependencies {
    pub daemon: Rc<DaemonState>,
    pub database: Database,
    pub access: Rc<AccessControl>,
    pub bots: Rc<BotRegistry>,
}

pub fn start_storage_monitor(dependencies: StorageDependencies) {
    supervise::<StorageMonitor>("storage monitor", Rc::new(dependencies));
}

struct StorageMonitor {
    dependencies: Rc<StorageDependencies>,
    _tasks: [Task; 2],
}

struct RowsQuarantined;

impl SupervisedActor for StorageMonitor {
    type Args = Rc<StorageDependencies>;
    type Message = RowsQuarantined;

    async fn start(
        dependencies: &Rc<StorageDependencies>,
        mailbox: &Mailbox<RowsQuarantined>,
    ) -> anyhow::Result<Self> {
        let store = dependencies.database.clone();
        let sender = mailbox.clone();
        let forward_quarantine_events = async move {
            loop {
                sender.send(RowsQuarantined).await;
                store.wait_for_quarantined_rows().await;
            }
        };
        let tasks =
            [mailbox.spawn(forward_quarantine_events), mailbox.spawn(monitor_disk(dependencies.clone()))];
        Ok(Self { dependencies: dependencies.clone(), _tasks: tasks })
    }

    async fn handle(&mut self, _: RowsQuarantined) -> anyhow::Result<()> {
        loop {
            match notify_quarantined_rows(&self.dependencies).await {
                // A restart would also restart `monitor_disk`, which would repeat its notice.
                Err(error) if error.is_disk_full() => tokio::time::sleep(WRITE_PROBE_INTERVAL).await,
                result => return Ok(result?),
            }
        }
    }
}

async fn find_owner_chats(dependencies: &StorageDependencies) -> Result<Vec<Chat>, StoreError> {
    let config = dependencies.daemon.config();
    let owners = access::find_owner_chats(
        &dependencies.database,
        &dependencies.access,
        &config.projects.iter().collect::<Vec<_>>(),
    )
    .await?;
    Ok(owners
        .into_iter()
        .map(|(chat, _)| chat)
        .filter(|chat| access::accepts_notices(&config, &chat.key.bot))
        .collect())
}

/// Notifies the chat of each row, or the owners if the row has no chat on a platform.
async fn notify_quarantined_rows(dependencies: &StorageDependencies) -> Result<(), StoreError> {
    let query = |db: &Connection| {
        let attach_chat = |notice: PendingNotice| {
            Ok((notice.chat.map(|id| chats::get(db, id)).transpose()?.flatten(), notice))
        };
        quarantine::list_pending_notices(db)?.into_iter().map(attach_chat).collect()
    };
    let notices: Vec<(Option<Chat>, PendingNotice)> = dependencies.database.read(query).await?;
    if notices.is_empty() {
        return Ok(());
    }
    let config = dependencies.daemon.config();
    let owner_chats = find_owner_chats(dependencies).await?;
    let mut unit = UnitOfWork::default();
    let mut descriptions_by_chat = BTreeMap::new();
    for (chat, PendingNotice { id, table, row_key, .. }) in notices {
        tracing::warn!("row {row_key} of table {table} did not decode and was quarantined");
        let own_chat = chat.filter(|chat| !is_built_in(&chat.key.bot));
        for chat in own_chat.map_or_else(|| owner_chats.clone(), |chat| vec![chat]) {
            let lang = get_chat_language(&config, &chat);
            let (.., descriptions) =
                descriptions_by_chat.entry(chat.id).or_insert((chat, lang, BTreeSet::new()));
            descriptions.insert(format!("- {}", i18n::describe_quarantined_row(lang, &table, &row_key)));
        }
        unit.write(move |db| quarantine::mark_notified(db, id));
    }
    for (chat, lang, descriptions) in descriptions_by_chat.into_values() {
        let list = descriptions.into_iter().take(MAX_DESCRIBED_ROWS).collect::<Vec<_>>().join("\n");
        let text = OutboundText::new(Purpose::Notice, lang, i18n::rows_quarantined(lang, list));
        unit.enqueue_outbound(&chat.key.bot, &chat.address, text);
    }
    unit.commit(&dependencies.database).await
}

async fn monitor_disk(dependencies: Rc<StorageDependencies>) {
    let mut last_failure: Option<Millis> = None;
    loop {
        let error = dependencies.database.wait_for_disk_full().await;
        health::report_state(
            DATABASE_COMPONENT,
            ComponentState::Down,
            Some(&format!("the disk is full: {error}")),
        );
        if last_failure.is_none_or(|time| clock::now() - time > DISK_FULL_NOTICE_INTERVAL) {
            actix::spawn(notify_disk_full(dependencies.clone()));
        }
        while dependencies.database.probe_write().await.is_err() {
            tokio::time::sleep(WRITE_PROBE_INTERVAL).await;
        }
        last_failure = Some(clock::now());
        health::remove_component(DATABASE_COMPONENT);
        dependencies.bots.list().iter().for_each(|bot| bot.retry_now());
    }
}

async fn notify_disk_full(dependencies: Rc<StorageDependencies>) {
    let config = dependencies.daemon.config();
    let owner_chats = find_owner_chats(&dependencies).await.unwrap_or_default();
    let send_notice = async |chat: Chat| {
        let lang = get_chat_language(&config, &chat);
        let text = OutboundText::new(Purpose::Notice, lang, i18n::disk_full(lang));
        dependencies.bots.get(&chat.key.bot).send_unstored(chat.address, &text).await;
    };
    join_all(owner_chats.into_iter().map(send_notice)).await;
}
