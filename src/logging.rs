//! The daemon's log: one file of bounded size a day, with every line scrubbed of secrets.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::Context;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use tetherline_runtime::redact;
use tracing::level_filters::LevelFilter;
use tracing::{Level, Metadata};
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, reload};

const RETENTION_DAYS: usize = 14;
/// Beyond this size a daily file takes only warnings and errors, and beyond `MAX_DAILY_LOG_BYTES` nothing.
const MAX_DAILY_VERBOSE_BYTES: u64 = 48 << 20;
const MAX_DAILY_LOG_BYTES: u64 = 64 << 20;
const PREFIX: &str = "tetherline";

pub struct Log(reload::Handle<Targets, Registry>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StderrEcho {
    On,
    Off,
}

impl Log {
    pub fn start(data_dir: &Path, level: &str, echo: StderrEcho) -> anyhow::Result<Self> {
        let directory = get_log_directory(data_dir);
        std::fs::create_dir_all(&directory)?;
        let file = RollingFileAppender::builder()
            .rotation(Rotation::DAILY)
            .filename_prefix(PREFIX)
            .filename_suffix("log")
            .max_log_files(RETENTION_DAYS)
            .build(&directory)
            .with_context(|| format!("cannot write the log in {}", directory.display()))?;
        let (filter, handle) = reload::Layer::new(build_filter(level));
        let format_layer = tracing_subscriber::fmt::layer().with_target(false).log_internal_errors(false);
        tracing_subscriber::registry()
            .with(filter)
            .with(format_layer.with_writer(LogSink { file, echo, directory, current: Mutex::default() }))
            .try_init()?;
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        Ok(Self(handle))
    }

    pub fn set_level(&self, level: &str) {
        let _ = self.0.reload(build_filter(level));
    }
}

pub fn get_log_directory(data_dir: &Path) -> PathBuf {
    data_dir.join("logs")
}

/// Returns the log files, oldest first.
pub fn list_log_files(data_dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(get_log_directory(data_dir)).into_iter().flatten().flatten();
    let logs = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX));
    let mut files: Vec<_> = logs.map(|entry| entry.path()).collect();
    files.sort();
    files
}

/// Dependencies log only warnings and errors, since their debug output contains headers and bodies.
fn build_filter(level: &str) -> Targets {
    let level = level.parse().unwrap_or(LevelFilter::INFO);
    Targets::new().with_default(level.min(LevelFilter::WARN)).with_target(PREFIX, level)
}

struct LogSink {
    file: RollingFileAppender,
    echo: StderrEcho,
    directory: PathBuf,
    current: Mutex<CurrentLogFile>,
}

#[derive(Default)]
struct CurrentLogFile {
    date: Date,
    size: u64,
    /// The largest size limit for which a notice has been written to the file.
    reported_limit: u64,
}

impl LogSink {
    fn append(&self, line: &str, max_bytes: u64) -> io::Result<()> {
        // The appender's days are those of UTC.
        let now = Timestamp::now();
        let date = Offset::UTC.to_datetime(now).date();
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if current.date != date {
            let existing = self.directory.join(format!("{PREFIX}.{date}.log")).metadata();
            *current =
                CurrentLogFile { date, size: existing.map_or(0, |file| file.len()), reported_limit: 0 };
        }
        if current.size < max_bytes {
            current.size += line.len() as u64;
            self.file.make_writer().write_all(line.as_bytes())?;
        }
        if current.size >= max_bytes && current.reported_limit < max_bytes {
            current.reported_limit = max_bytes;
            let accepted =
                if max_bytes == MAX_DAILY_LOG_BYTES { "nothing more" } else { "only warnings and errors" };
            let notice =
                format!("{now:.6}  WARN this file has {} MiB, so it takes {accepted}\n", max_bytes >> 20);
            self.file.make_writer().write_all(notice.as_bytes())?;
        }
        Ok(())
    }
}

impl<'a> MakeWriter<'a> for LogSink {
    type Writer = EventWriter<'a>;

    fn make_writer(&'a self) -> EventWriter<'a> {
        EventWriter { sink: self, max_bytes: MAX_DAILY_LOG_BYTES }
    }

    fn make_writer_for(&'a self, event: &Metadata<'_>) -> EventWriter<'a> {
        EventWriter {
            sink: self,
            max_bytes: if *event.level() <= Level::WARN {
                MAX_DAILY_LOG_BYTES
            } else {
                MAX_DAILY_VERBOSE_BYTES
            },
        }
    }
}

struct EventWriter<'a> {
    sink: &'a LogSink,
    max_bytes: u64,
}

/// Each write is one whole event, so no secret is split between two.
impl Write for EventWriter<'_> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let scrubbed = redact::scrub(&text);
        if self.sink.echo == StderrEcho::On {
            let _ = io::stderr().write_all(scrubbed.as_bytes());
        }
        self.sink.append(&scrubbed, self.max_bytes).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
