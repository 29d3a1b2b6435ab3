//! The store actor: one thread that owns the connection and commits whatever has queued up as one
//! transaction. A job that fails or panics is rolled back alone. A crash loses nothing that was
//! confirmed.

use std::fs::File;
use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use rusqlite::{Connection, ffi};
use tetherline_runtime::actor::format_panic;
use tetherline_runtime::{clock, health};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot, watch};

use crate::sql::execute;
use crate::{database, kv, quarantine};

const QUEUE_CAPACITY: usize = 256;
/// How long [`Store::sync`] waits for another caller's synced commit before it makes its own.
const SYNC_WAIT_TIMEOUT: Duration = Duration::from_millis(5);
const COMMITS_PER_CHECKPOINT: usize = 128;
/// The typical size of the write-ahead log between two checkpoints.
const WAL_PREALLOCATED_BYTES: u64 = 2 << 20;
const CHECKPOINT_IDLE_DELAY: Duration = Duration::from_millis(30);

/// A job and its permit for the bounded queue.
type QueuedJob = (Box<dyn Job>, Option<OwnedSemaphorePermit>);

#[derive(Clone)]
pub struct Store {
    jobs: Arc<Sender<QueuedJob>>,
    capacity: Arc<Semaphore>,
    commits: Arc<CommitCounters>,
    initial_format: usize,
    /// Held here, not on the thread, so that the directory is free once the last handle is dropped.
    _lock: Arc<File>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// Survives a crash of the daemon.
    #[default]
    Committed,
    /// Survives a power cut, as does everything committed before it.
    Synced,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("the database failed: {message}")]
pub struct StoreError {
    message: String,
    is_disk_full: bool,
}

impl StoreError {
    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_disk_full: false }
    }

    /// Whether a write failed for lack of space, or because of a quota or a file size limit.
    pub fn is_disk_full(&self) -> bool {
        self.is_disk_full
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        let codes = [ffi::SQLITE_FULL, ffi::SQLITE_IOERR_WRITE, ffi::SQLITE_IOERR_SHMSIZE];
        let is_disk_full =
            error.sqlite_error().is_some_and(|error| codes.contains(&error.extended_code.get()));
        Self { message: error.to_string(), is_disk_full }
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        let is_disk_full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        Self { message: error.to_string(), is_disk_full }
    }
}

struct CommitCounters {
    latest: AtomicU64,
    synced: watch::Sender<u64>,
    rows_quarantined: Notify,
    /// The error of the latest transaction that failed on a full disk, until `probe_write` succeeds.
    disk_full: watch::Sender<Option<StoreError>>,
}

impl Store {
    /// Claims the data directory and brings its database up to date.
    pub fn open(data_dir: &Path) -> anyhow::Result<Self> {
        let lock = database::lock_data_directory(data_dir)?;
        let (db, wal, initial_format) = database::open(data_dir)?;
        let (jobs, queue) = mpsc::channel();
        let jobs = Arc::new(jobs);
        // What an earlier process committed may not have been synced.
        let commits = Arc::new(CommitCounters {
            latest: AtomicU64::new(1),
            synced: watch::Sender::new(0),
            rows_quarantined: Notify::new(),
            disk_full: watch::Sender::new(None),
        });
        let writer = Writer { db, wal, commits: commits.clone(), commits_since_checkpoint: 0 };
        std::thread::Builder::new().name("store".into()).spawn(move || writer.serve(queue))?;
        #[cfg(debug_assertions)]
        tetherline_runtime::fault_injection::register("store", {
            let jobs = Arc::downgrade(&jobs);
            move || {
                let (job, _) =
                    PendingJob::<_, ()>::boxed(None, |_: &Connection| panic!("sabotaged by a test"));
                jobs.upgrade().is_some_and(|jobs| jobs.send((job, None)).is_ok())
            }
        });
        Ok(Self {
            jobs,
            capacity: Arc::new(Semaphore::new(QUEUE_CAPACITY)),
            commits,
            initial_format,
            _lock: Arc::new(lock),
        })
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.submit(PendingJob::boxed(None, query)).await
    }

    /// Runs `change` in a transaction, and returns once that is committed.
    pub async fn write<T: Send + 'static>(
        &self,
        durability: Durability,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.submit(PendingJob::boxed(Some(durability), change)).await
    }

    /// The number of the latest commit. All that an earlier process committed counts as the first.
    pub fn latest_commit(&self) -> u64 {
        self.commits.latest.load(Ordering::Acquire)
    }

    /// Returns once the commits up to `commit_number` are synced. A message that starts a turn is followed
    /// immediately by that turn's synced commit, so the two share one sync.
    pub async fn sync(&self, commit_number: u64) -> Result<(), StoreError> {
        let mut synced = self.commits.synced.subscribe();
        if tokio::time::timeout(SYNC_WAIT_TIMEOUT, synced.wait_for(|&synced| synced >= commit_number))
            .await
            .is_ok()
        {
            // The prompt goes to its agent before the acknowledgement goes to the platform.
            tokio::task::yield_now().await;
            return Ok(());
        }
        self.write(Durability::Synced, |_| Ok(())).await
    }

    /// Returns once a row has been quarantined since the previous call returned.
    pub async fn wait_for_quarantined_rows(&self) {
        self.commits.rows_quarantined.notified().await;
    }

    /// Returns the error once a transaction has failed because the disk is full.
    pub async fn wait_for_disk_full(&self) -> StoreError {
        let mut receiver = self.commits.disk_full.subscribe();
        let error = receiver.wait_for(Option::is_some).await.ok().and_then(|error| error.clone());
        error.unwrap_or_else(|| StoreError::new("its thread has stopped"))
    }

    /// Tests whether the database is writable again.
    pub async fn probe_write(&self) -> Result<(), StoreError> {
        self.write(Durability::Committed, write_timestamp).await?;
        self.commits.disk_full.send_replace(None);
        Ok(())
    }

    /// The format that the database had when it was opened, or 0 if it was created.
    pub(crate) fn get_initial_format(&self) -> usize {
        self.initial_format
    }

    /// Moves the write-ahead log into the database file, which then holds all data. Later writes fail.
    pub async fn close(&self) -> Result<(), StoreError> {
        let checkpoint = |db: &Connection| {
            let is_busy = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
            db.execute_batch("PRAGMA query_only = ON").and(is_busy)
        };
        match self.read(checkpoint).await? {
            true => Err(StoreError::new("another process is reading it")),
            false => Ok(()),
        }
    }

    async fn submit<T>(&self, (job, result): (Box<dyn Job>, ResultReceiver<T>)) -> Result<T, StoreError> {
        let stopped = || StoreError::new("its thread has stopped");
        let permit = self.capacity.clone().acquire_owned().await.ok();
        self.jobs.send((job, permit)).map_err(|_| stopped())?;
        result.await.map_err(|_| stopped())?
    }
}

type ResultReceiver<T> = oneshot::Receiver<Result<T, StoreError>>;

trait Job: Send {
    /// `None` for a read.
    fn durability(&self) -> Option<Durability>;

    /// Returns `true` on success.
    fn run(&mut self, db: &Connection) -> bool;

    /// Returns the error that the caller was given.
    fn finish(self: Box<Self>, commit: Result<(), StoreError>) -> Option<StoreError>;
}

struct PendingJob<F, T> {
    durability: Option<Durability>,
    work: Option<F>,
    result: Option<Result<T, StoreError>>,
    reply: oneshot::Sender<Result<T, StoreError>>,
}

impl<F: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static, T: Send + 'static> PendingJob<F, T> {
    fn boxed(durability: Option<Durability>, work: F) -> (Box<dyn Job>, ResultReceiver<T>) {
        let (reply, outcome) = oneshot::channel();
        (Box::new(Self { durability, work: Some(work), result: None, reply }), outcome)
    }
}

impl<F: FnOnce(&Connection) -> rusqlite::Result<T> + Send, T: Send> Job for PendingJob<F, T> {
    fn durability(&self) -> Option<Durability> {
        self.durability
    }

    fn run(&mut self, db: &Connection) -> bool {
        self.result = self.work.take().map(|work| match catch_unwind(AssertUnwindSafe(|| work(db))) {
            Ok(result) => result.map_err(StoreError::from),
            Err(panic) => {
                let reason = format_panic(&*panic);
                health::record_restart("store", &reason);
                Err(StoreError::new(reason))
            }
        });
        matches!(self.result, Some(Ok(_)))
    }

    fn finish(self: Box<Self>, commit: Result<(), StoreError>) -> Option<StoreError> {
        let result = match self.result {
            Some(Err(job_error)) => Err(job_error),
            Some(Ok(value)) => commit.map(|()| value),
            None => Err(commit.err().unwrap_or_else(|| StoreError::new("the job did not run"))),
        };
        let error = result.as_ref().err().cloned();
        let _ = self.reply.send(result);
        error
    }
}

fn write_timestamp(db: &Connection) -> rusqlite::Result<()> {
    kv::set(db, kv::DAEMON_SCOPE, "checkpoint", Some(&clock::now().to_string()))
}

struct Writer {
    db: Connection,
    /// SQLite's write-ahead log. Syncing it after a commit does what `synchronous = FULL` would,
    /// but only for the commits that need it, and without the file's times, which cost a second write.
    wal: File,
    commits: Arc<CommitCounters>,
    commits_since_checkpoint: usize,
}

impl Writer {
    fn serve(mut self, queue: Receiver<QueuedJob>) {
        let _ = self.preallocate_wal();
        let mut jobs = Vec::new();
        while let Some(first) = self.next_job(&queue) {
            jobs.extend(
                [first].into_iter().chain(queue.try_iter()).take(QUEUE_CAPACITY).map(|(job, _permit)| job),
            );
            // Reads run after the transaction, so that they succeed even if it fails.
            let reads: Vec<_> = jobs.extract_if(.., |job| job.durability().is_none()).collect();
            if let Some(durability) = jobs.iter().filter_map(|job| job.durability()).max() {
                let outcome = self.commit(&mut jobs, durability);
                if outcome.is_err() {
                    let _ = self.db.execute_batch("ROLLBACK");
                }
                jobs.drain(..).for_each(|job| self.finish_job(job, outcome.clone()));
            }
            for mut job in reads {
                job.run(&self.db);
                self.finish_job(job, Ok(()));
            }
            if quarantine::take_has_new_rows() {
                self.commits.rows_quarantined.notify_one();
            }
        }
    }

    fn finish_job(&self, job: Box<dyn Job>, commit: Result<(), StoreError>) {
        if let Some(error) = job.finish(commit).filter(StoreError::is_disk_full) {
            self.commits.disk_full.send_replace(Some(error));
        }
    }

    /// A sync costs more while the file grows. SQLite ignores zeros after the last frame.
    fn preallocate_wal(&mut self) -> io::Result<u64> {
        let missing = WAL_PREALLOCATED_BYTES.saturating_sub(self.wal.metadata()?.len());
        io::copy(&mut io::repeat(0).take(missing), &mut self.wal)
    }

    /// Waits for the next job. Checkpoints when idle, so that no turn waits for a checkpoint; under constant
    /// load SQLite checkpoints automatically.
    fn next_job(&mut self, queue: &Receiver<QueuedJob>) -> Option<QueuedJob> {
        if self.commits_since_checkpoint >= COMMITS_PER_CHECKPOINT {
            if let Ok(job) = queue.recv_timeout(CHECKPOINT_IDLE_DELAY) {
                return Some(job);
            }
            self.commits_since_checkpoint = 0;
            // The first write after a checkpoint syncs the log's new header, so that is made here too.
            let checkpoint = self.db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
            let _ = checkpoint.and_then(|()| write_timestamp(&self.db));
        }
        queue.recv().ok()
    }

    fn commit(&mut self, jobs: &mut [Box<dyn Job>], durability: Durability) -> Result<(), StoreError> {
        let db = &self.db;
        execute(db, "BEGIN IMMEDIATE", [])?;
        if let [only] = jobs {
            if !only.run(db) {
                // SQLite has already rolled back after some errors.
                return Ok(if db.is_autocommit() { Ok(()) } else { db.execute_batch("ROLLBACK") }?);
            }
        } else {
            for job in jobs {
                execute(db, "SAVEPOINT job", [])?;
                if !job.run(db) {
                    execute(db, "ROLLBACK TO job", [])?;
                }
                execute(db, "RELEASE job", [])?;
            }
        }
        execute(db, "COMMIT", [])?;
        self.commits_since_checkpoint += 1;
        let number = self.commits.latest.fetch_add(1, Ordering::AcqRel) + 1;
        if durability == Durability::Synced {
            self.wal.sync_data()?;
            self.commits.synced.send_replace(number);
        }
        Ok(())
    }
}
