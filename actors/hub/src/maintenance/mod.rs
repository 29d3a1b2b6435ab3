//! The maintenance actor: updates the search index and deletes expired data. It works in small commits, so
//! that turns do not wait for it.

mod storage_monitor;

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;
use std::time::UNIX_EPOCH;
use std::{fs, io};

use tetherline_config::Config;
use tetherline_protocol::{DAY, HOUR, MINUTE, Millis};
use tetherline_runtime::actor::{Mailbox, SupervisedActor, Task, supervise};
use tetherline_runtime::clock;
use tetherline_store::{Durability, history, retention};

pub use self::storage_monitor::{StorageDependencies, start_storage_monitor};
use crate::daemon_state::DaemonState;
use crate::model::{get_received_dir, get_staging_dir};
use crate::persistence::Database;
use crate::workspace::remove_snapshots_before;

/// New history is added to the search index after this many entries.
const MAX_UNINDEXED_ENTRIES: usize = 1024;
const INDEX_BATCH_SIZE: usize = 64;
const FIRST_RETENTION_DELAY: Millis = 10 * MINUTE;
const RETENTION_INTERVAL: Millis = 12 * HOUR;
/// Longer than a file can wait for approval and then for its platform.
const STAGED_FILE_RETENTION: Millis = 30 * DAY;
const SNAPSHOT_RETENTION: Millis = 30 * DAY;

/// The address of the maintenance actor.
pub struct MaintenanceHandle {
    mailbox: Mailbox<MaintenanceTask>,
    unindexed_count: Cell<usize>,
}

struct MaintenanceActor {
    daemon: Rc<DaemonState>,
    database: Database,
    mailbox: Mailbox<MaintenanceTask>,
    _timer: Task,
}

enum MaintenanceTask {
    IndexHistory,
    ApplyRetention,
}

impl MaintenanceHandle {
    pub fn start(daemon: Rc<DaemonState>, database: Database) -> Self {
        Self {
            mailbox: supervise::<MaintenanceActor>("janitor", (daemon, database)),
            unindexed_count: Cell::new(0),
        }
    }

    pub fn record_new_history(&self, entry_count: usize) {
        self.unindexed_count.update(|count| count + entry_count);
        if self.unindexed_count.get() >= MAX_UNINDEXED_ENTRIES
            && self.mailbox.try_send(MaintenanceTask::IndexHistory)
        {
            self.unindexed_count.set(0);
        }
    }
}

impl SupervisedActor for MaintenanceActor {
    type Args = (Rc<DaemonState>, Database);
    type Message = MaintenanceTask;

    async fn start(
        (daemon, database): &Self::Args,
        mailbox: &Mailbox<MaintenanceTask>,
    ) -> anyhow::Result<Self> {
        mailbox.send_unbounded(MaintenanceTask::IndexHistory);
        Ok(Self {
            daemon: daemon.clone(),
            database: database.clone(),
            mailbox: mailbox.clone(),
            _timer: schedule_retention(mailbox, FIRST_RETENTION_DELAY),
        })
    }

    async fn handle(&mut self, task: MaintenanceTask) -> anyhow::Result<()> {
        let store = &self.database;
        match task {
            MaintenanceTask::IndexHistory => {
                while store
                    .write(Durability::Committed, |db| history::index_batch(db, INDEX_BATCH_SIZE))
                    .await?
                {}
            }
            MaintenanceTask::ApplyRetention => {
                self._timer = schedule_retention(&self.mailbox, RETENTION_INTERVAL);
                self.apply_retention().await?;
            }
        }
        Ok(())
    }
}

impl MaintenanceActor {
    async fn apply_retention(&self) -> anyhow::Result<()> {
        let store = &self.database;
        let config = self.daemon.config();
        let now = clock::now();
        let cutoff = |days: u64| (days > 0).then(|| now.saturating_sub((days.min(100_000) as Millis) * DAY));
        store.write(Durability::Committed, move |db| retention::prune_expired(db, now)).await?;
        let mut batch_start = Some(0);
        while let Some((after, before)) = batch_start.zip(cutoff(config.retention.history_days)) {
            batch_start = store
                .write(Durability::Committed, move |db| retention::prune_history(db, before, after))
                .await?;
        }
        if let Some(before) = cutoff(config.retention.history_days) {
            store.write(Durability::Committed, move |db| retention::prune_conversations(db, before)).await?;
        }
        let (config, received_before) = (Config::clone(&config), cutoff(config.retention.files_days));
        let remove_files = move || {
            [
                received_before
                    .map_or(Ok(()), |before| remove_files_before(&get_received_dir(&config), before)),
                remove_files_before(&get_staging_dir(&config), now - STAGED_FILE_RETENTION),
                remove_snapshots_before(&config, UNIX_EPOCH + clock::to_duration(now - SNAPSHOT_RETENTION)),
            ]
        };
        let errors = tokio::task::spawn_blocking(remove_files).await?.into_iter().filter_map(Result::err);
        for error in errors.filter(|error| error.kind() != io::ErrorKind::NotFound) {
            tracing::warn!("cannot remove expired files: {error}");
        }
        Ok(())
    }
}

fn schedule_retention(mailbox: &Mailbox<MaintenanceTask>, delay: Millis) -> Task {
    let due = clock::now() + delay;
    mailbox.spawn_and_send(async move {
        clock::sleep_until(due).await;
        MaintenanceTask::ApplyRetention
    })
}

/// Removes the files in `directory` modified before `before`, and old directories left empty. Does not follow
/// symlinks.
fn remove_files_before(directory: &Path, before: Millis) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        // A file may have been sent and removed meanwhile.
        let Ok((path, metadata)) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))) else {
            continue;
        };
        let is_old =
            clock::to_millis(metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default()) < before;
        if metadata.is_dir()
            && let Err(error) = remove_files_before(&path, before)
        {
            tracing::warn!("cannot remove expired files in {}: {error}", path.display());
        }
        if is_old {
            // Removing a non-empty directory fails, which is intended.
            drop(if metadata.is_dir() { fs::remove_dir(&path) } else { fs::remove_file(&path) });
        }
    }
    Ok(())
}
