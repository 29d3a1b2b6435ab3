//! The keeper's non-blocking end of its connection to the daemon.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use bytes::{Buf, BytesMut};

use super::wire::{self, Frame};

/// An empty buffer that has grown past this size is freed.
const MAX_IDLE_BUFFER_BYTES: usize = 32 << 10;

pub struct Peer {
    pub stream: UnixStream,
    /// The offset of the next output to send; `None` until the daemon attaches.
    pub offset: Option<u64>,
    received: BytesMut,
    unsent: BytesMut,
}

impl Peer {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self { stream, offset: None, received: BytesMut::new(), unsent: BytesMut::new() })
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        match self.stream.read(buffer) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.received.extend_from_slice(&buffer[..count]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub fn next_frame(&mut self) -> io::Result<Option<Frame>> {
        let frame = Frame::decode(&mut self.received)?;
        if frame.as_ref().is_some_and(|frame| frame.payload.len() > MAX_IDLE_BUFFER_BYTES) {
            self.received = BytesMut::from(&*self.received);
        }
        Ok(frame)
    }

    pub fn enqueue_frame(&mut self, kind: u8, number: u64, payload: &[u8]) {
        wire::write_frame(&mut self.unsent, kind, number, payload);
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// Sends as much as the socket accepts. Returns `true` if nothing remains.
    pub fn flush(&mut self) -> io::Result<bool> {
        while self.has_unsent() {
            match self.stream.write(&self.unsent) {
                Ok(count) if count == self.unsent.len() && count > MAX_IDLE_BUFFER_BYTES => {
                    self.unsent = BytesMut::new()
                }
                Ok(count) => self.unsent.advance(count),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// Sends one last frame, blocking for up to 5 s.
    pub fn send_final_frame(mut self, kind: u8, number: u64, payload: &[u8]) -> io::Result<()> {
        self.enqueue_frame(kind, number, payload);
        self.stream.set_nonblocking(false)?;
        self.stream.set_write_timeout(Some(Duration::from_secs(5)))?;
        self.stream.write_all(&self.unsent)
    }
}
