//! Signals for a process that has no runtime.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, Ordering};

use nix::errno::Errno;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

static WRITER: AtomicI32 = AtomicI32::new(-1);

/// Returns a non-blocking stream that gives each of these signals' numbers as a byte.
/// A process calls it once.
pub fn create_signal_pipe(signals: &[Signal]) -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    writer.set_nonblocking(true)?;
    WRITER.store(writer.into_raw_fd(), Ordering::Relaxed);
    let action = SigAction::new(SigHandler::Handler(forward_signal), SaFlags::SA_RESTART, SigSet::empty());
    for signal in signals {
        // SAFETY: the handler only calls `write`, which is safe in one.
        unsafe { sigaction(*signal, &action) }?;
    }
    Ok(reader)
}

extern "C" fn forward_signal(signal: libc::c_int) {
    let errno = Errno::last_raw();
    // SAFETY: it writes one byte of the stack to a descriptor that is never closed.
    unsafe { libc::write(WRITER.load(Ordering::Relaxed), [signal as u8].as_ptr().cast(), 1) };
    Errno::set_raw(errno);
}
