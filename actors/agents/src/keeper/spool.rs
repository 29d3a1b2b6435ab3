//! The agent's output, from the daemon's last checkpoint on.
//!
//! The newest bytes stay in memory, so an ordinary turn touches no disk. Older ones are files,
//! each named after its offset.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const MAX_MEMORY_BYTES: usize = 96 << 10;
/// At this size the keeper stops reading the agent, which then blocks.
const MAX_SPOOL_BYTES: u64 = 128 << 20;
const FILE_PREFIX: &str = "spool.";

pub struct Spool {
    dir: PathBuf,
    files: VecDeque<Range<u64>>,
    tail_start: u64,
    tail: Vec<u8>,
}

impl Spool {
    /// Opens the spool files that an earlier keeper left in `dir`, up to the first gap.
    pub fn open(dir: &Path) -> Self {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let mut found: Vec<Range<u64>> = entries
            .filter_map(|entry| {
                let start: u64 = entry.file_name().to_str()?.strip_prefix(FILE_PREFIX)?.parse().ok()?;
                Some(start..start + entry.metadata().ok()?.len())
            })
            .collect();
        found.sort_by_key(|file| file.start);
        let mut files: VecDeque<Range<u64>> = VecDeque::new();
        for file in found {
            if files.back().is_none_or(|last| last.end == file.start) {
                files.push_back(file);
            }
        }
        Self {
            dir: dir.to_owned(),
            tail_start: files.back().map_or(0, |last| last.end),
            files,
            tail: Vec::new(),
        }
    }

    pub fn start_offset(&self) -> u64 {
        self.files.front().map_or(self.tail_start, |first| first.start)
    }

    pub fn end_offset(&self) -> u64 {
        self.tail_start + self.tail.len() as u64
    }

    /// After a flush attempt, `true` means that the disk is full.
    pub fn is_memory_full(&self) -> bool {
        self.tail.len() >= MAX_MEMORY_BYTES
    }

    pub fn has_capacity(&self) -> bool {
        !self.is_memory_full() && self.end_offset() - self.start_offset() < MAX_SPOOL_BYTES
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.tail.extend_from_slice(bytes);
        self.flush_if_full();
    }

    pub fn flush_if_full(&mut self) {
        if self.is_memory_full() {
            let _ = self.flush();
        }
    }

    /// Moves what is in memory to disk.
    pub fn flush(&mut self) -> io::Result<()> {
        if !self.tail.is_empty() {
            let path = self.file_path(self.tail_start);
            // Half a file would read as a gap.
            fs::write(&path, &self.tail).inspect_err(|_| drop(fs::remove_file(&path)))?;
            self.files.push_back(self.tail_start..self.end_offset());
            self.tail_start = self.end_offset();
            self.tail = Vec::new();
        }
        Ok(())
    }

    /// Reads some bytes from `offset`. Returns an empty slice at the end.
    pub fn read<'a>(&'a self, offset: u64, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        if let Some(skipped) = offset.checked_sub(self.tail_start) {
            return Ok(self.tail.get(skipped as usize..).unwrap_or_default());
        }
        let file = self.files.iter().find(|file| file.contains(&offset)).ok_or(io::ErrorKind::NotFound)?;
        match File::open(self.file_path(file.start))?.read_at(buffer, offset - file.start)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            count => Ok(&buffer[..count]),
        }
    }

    /// Discards the bytes before `offset`.
    pub fn release(&mut self, offset: u64) {
        while let Some(file) = self.files.pop_front_if(|file| file.end <= offset) {
            let _ = fs::remove_file(self.file_path(file.start));
        }
        let released = offset.min(self.end_offset()).saturating_sub(self.tail_start);
        self.tail.drain(..released as usize);
        self.tail_start += released;
    }

    fn file_path(&self, start: u64) -> PathBuf {
        self.dir.join(format!("{FILE_PREFIX}{start}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all_from(spool: &Spool, mut offset: u64) -> Vec<u8> {
        let mut all = Vec::new();
        let mut buffer = [0; 1000];
        while offset < spool.end_offset() {
            let bytes = spool.read(offset, &mut buffer).unwrap();
            all.extend_from_slice(bytes);
            offset += bytes.len() as u64;
        }
        all
    }

    #[test]
    fn capacity_returns_when_disk_becomes_writable() {
        let dir = tempfile::tempdir().unwrap();
        let mut spool = Spool::open(&dir.path().join("later"));
        spool.append(&[7; MAX_MEMORY_BYTES]);
        assert!(!spool.has_capacity());
        fs::create_dir(dir.path().join("later")).unwrap();
        spool.flush_if_full();
        assert!(spool.has_capacity() && read_all_from(&spool, 0) == [7; MAX_MEMORY_BYTES]);
    }

    #[test]
    fn unreleased_output_is_readable_by_current_and_next_keeper() {
        let dir = tempfile::tempdir().unwrap();
        let output: Vec<u8> = (0..500_000u32).map(|n| (n % 251) as u8).collect();
        let mut spool = Spool::open(dir.path());
        output.chunks(7001).for_each(|chunk| spool.append(chunk));
        spool.release(250_000);
        assert!((1..=250_000).contains(&spool.start_offset()));
        assert_eq!(read_all_from(&spool, 250_000), output[250_000..]);

        spool.flush().unwrap();
        assert_eq!(read_all_from(&Spool::open(dir.path()), 250_000), output[250_000..]);

        spool.release(500_000);
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
    }
}
