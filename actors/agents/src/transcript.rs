//! Reading the JSON-lines files in which agents keep their sessions. These calls block.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tetherline_protocol::Millis;
use tetherline_runtime::clock;

/// A transcript may run to hundreds of megabytes, so only this much of its end is read.
const TAIL_BYTES: u64 = 256 << 10;

/// Lists the transcripts in `directory` with their modification times, newest first.
pub fn list_newest_first(directory: &Path) -> Vec<(Millis, PathBuf)> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let dated = entries.filter_map(|entry| {
        let path = Some(entry.path())
            .filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))?;
        let modified = entry.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some((clock::to_millis(modified), path))
    });
    let mut files: Vec<_> = dated.collect();
    files.sort_unstable_by(|a, b| b.cmp(a));
    files
}

pub fn read_first_row(path: &Path) -> Option<Value> {
    let start = std::io::BufReader::new(File::open(path).ok()?.take(TAIL_BYTES));
    serde_json::Deserializer::from_reader(start).into_iter().next()?.ok()
}

/// The rows at the end of a transcript, last first.
pub fn read_last_rows(path: &Path) -> std::io::Result<Vec<Value>> {
    Ok(parse_rows_reversed(&read_tail(path, TAIL_BYTES)?).collect())
}

pub fn read_tail(path: &Path, bytes: u64) -> std::io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
    let mut tail = Vec::new();
    file.take(bytes).read_to_end(&mut tail)?;
    Ok(tail)
}

pub fn parse_rows_reversed<T: DeserializeOwned>(tail: &[u8]) -> impl Iterator<Item = T> {
    tail.rsplit(|byte| *byte == b'\n').filter_map(|row| serde_json::from_slice(row).ok())
}

/// Reads the directory variable `name` as an agent sees it: from the project's `env`, or else the daemon's
/// environment.
pub fn get_directory_variable(env: &BTreeMap<String, String>, name: &str) -> Option<PathBuf> {
    let value = env.get(name).map(Into::into).or_else(|| std::env::var_os(name))?;
    (!value.is_empty()).then(|| value.into())
}
