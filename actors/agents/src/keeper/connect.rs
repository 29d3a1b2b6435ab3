//! Connects to, or starts, the keeper of a run on this machine.

use std::io;
use std::os::fd::OwnedFd;

use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use tetherline_runtime::{os, socket};

pub const SOCKET_NAME: &str = "keeper.sock";

/// Connects to the keeper of `dir`, if it has one.
pub fn try_connect(dir: &Path) -> io::Result<Option<UnixStream>> {
    socket::try_connect(&dir.join(SOCKET_NAME))
}

/// Returns the command that starts a keeper for `dir`, and the connection to it. If an earlier keeper has
/// exited, the new one serves its spool.
pub fn build_keeper_command(dir: &Path) -> io::Result<(Command, UnixStream)> {
    let (daemon_end, keeper_end) = UnixStream::pair()?;
    let mut command = Command::new(os::current_executable()?);
    command.arg0("tetherline").args(["keeper", "hold"]).arg(dir);
    command.stdin(OwnedFd::from(keeper_end)).stdout(Stdio::null()).stderr(Stdio::null());
    Ok((command, daemon_end))
}
