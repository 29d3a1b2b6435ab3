use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;

use super::Run;
use crate::context::Context;
use crate::logging;
use crate::output::escape_control_chars;

/// Show the daemon's log
#[derive(clap::Args)]
pub struct Args {
    /// Only lines that hold this text, in any letter case
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
    /// How many of the latest lines
    #[arg(short = 'n', long, default_value_t = 100, value_name = "N")]
    tail: usize,
    /// Keep showing new lines
    #[arg(short, long)]
    follow: bool,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let data_dir = context.resolve_data_dir();
        let mut reader = LogReader::new(&data_dir, self.grep.as_deref());
        ensure!(
            self.follow || !logging::list_log_files(&data_dir).is_empty(),
            "there is no log in {} yet; `tetherline start` begins one",
            data_dir.display()
        );
        let mut limit = self.tail;
        loop {
            reader.read_latest(limit)?.iter().for_each(|line| print!("{}", escape_control_chars(line)));
            if !self.follow {
                return Ok(());
            }
            limit = usize::MAX;
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

/// Reads on from where it stopped, across the daily files.
pub struct LogReader<'a> {
    data_dir: &'a Path,
    pattern: String,
    /// The current file and the byte offset in it.
    position: (PathBuf, u64),
}

impl<'a> LogReader<'a> {
    pub fn new(data_dir: &'a Path, pattern: Option<&str>) -> Self {
        Self { data_dir, pattern: pattern.unwrap_or_default().to_lowercase(), position: (PathBuf::new(), 0) }
    }

    /// The last `limit` whole lines that have not been read yet.
    pub fn read_latest(&mut self, limit: usize) -> std::io::Result<VecDeque<String>> {
        let mut lines = VecDeque::new();
        for path in logging::list_log_files(self.data_dir) {
            match path.cmp(&self.position.0) {
                std::cmp::Ordering::Less => continue,
                std::cmp::Ordering::Equal => {}
                std::cmp::Ordering::Greater => self.position = (path, 0),
            }
            let mut file = BufReader::new(File::open(&self.position.0)?);
            file.seek(SeekFrom::Start(self.position.1))?;
            let mut bytes = Vec::new();
            while file.read_until(b'\n', &mut bytes)? > 0 && bytes.ends_with(b"\n") {
                self.position.1 += bytes.len() as u64;
                let line = String::from_utf8_lossy(&bytes);
                if self.pattern.is_empty() || line.to_lowercase().contains(&self.pattern) {
                    lines.push_back(line.into_owned());
                }
                if lines.len() > limit {
                    lines.pop_front();
                }
                bytes.clear();
            }
        }
        Ok(lines)
    }
}
