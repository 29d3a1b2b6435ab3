//! The additional duties of a keeper on a runner: proxying the daemon's control socket and transferring
//! files.

use std::ffi::OsStr;
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use super::wire::{FILE_CHUNK_BYTES, MAX_PAYLOAD_BYTES};

/// The name that the command line looks for in its data directory.
pub const CONTROL_SOCKET: &str = "control.sock";

/// It serves one caller at a time: a line to the daemon, and a line back.
pub struct ControlProxy {
    listener: UnixListener,
    caller: Option<CallerState>,
}

enum CallerState {
    Writing(UnixStream, Vec<u8>),
    Waiting(UnixStream),
}

impl ControlProxy {
    /// Listens in the current directory.
    pub fn open() -> io::Result<Self> {
        let listener = UnixListener::bind(CONTROL_SOCKET)?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener, caller: None })
    }

    /// Returns the descriptor that must be readable for [`Self::read_call`] to make progress.
    pub fn poll_fd(&self) -> Option<BorrowedFd<'_>> {
        match &self.caller {
            None => Some(self.listener.as_fd()),
            Some(CallerState::Writing(stream, _)) => Some(stream.as_fd()),
            Some(CallerState::Waiting(_)) => None,
        }
    }

    /// Returns a caller's line once it is whole.
    pub fn read_call(&mut self, buffer: &mut [u8]) -> Option<Vec<u8>> {
        let Some(CallerState::Writing(mut stream, mut line)) = self.caller.take() else {
            let (stream, _) = self.listener.accept().ok()?;
            stream.set_nonblocking(false).and(stream.set_write_timeout(Some(Duration::from_secs(5)))).ok()?;
            self.caller = Some(CallerState::Writing(stream, Vec::new()));
            return None;
        };
        let count =
            stream.read(buffer).ok().filter(|count| (1..MAX_PAYLOAD_BYTES - line.len()).contains(count))?;
        line.extend_from_slice(&buffer[..count]);
        if line.ends_with(b"\n") {
            self.caller = Some(CallerState::Waiting(stream));
            return Some(line);
        }
        self.caller = Some(CallerState::Writing(stream, line));
        None
    }

    /// With no `reply`, the caller learns that the daemon went away.
    pub fn send_reply(&mut self, reply: &[u8]) {
        if let Some(CallerState::Waiting(mut stream)) =
            self.caller.take_if(|caller| matches!(caller, CallerState::Waiting(_)))
        {
            let _ = stream.write_all(reply);
        }
    }
}

/// `payload` is a path, a zero byte, and the bytes that belong at `offset`.
pub fn write_file_chunk(offset: u64, payload: &[u8]) -> io::Result<()> {
    let mut parts = payload.splitn(2, |byte| *byte == 0);
    let path = Path::new(OsStr::from_bytes(parts.next().unwrap_or_default()));
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().ok_or(ErrorKind::InvalidInput)?)?;
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    file.write_all_at(parts.next().unwrap_or_default(), offset)
}

/// Reads one chunk of the file at `path` from `offset`. Returns an empty chunk at the end of the file.
pub fn read_file_chunk(offset: u64, path: &[u8]) -> io::Result<Vec<u8>> {
    // Opening a named pipe would otherwise wait for a writer.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(OsStr::from_bytes(path))?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut chunk = vec![0; FILE_CHUNK_BYTES];
    let count = file.read_at(&mut chunk, offset)?;
    chunk.truncate(count);
    Ok(chunk)
}
