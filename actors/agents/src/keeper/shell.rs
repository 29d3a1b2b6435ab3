//! The keeper of one shell command: `tetherline keeper shell PROGRAM [ARGUMENT…]`.
//!
//! Standard input is a socket to the daemon, and the command inherits standard output. When the
//! command exits, the keeper writes its raw wait status to the socket as one decimal line. The
//! keeper exits when no descendant is left. If the socket closes first, it terminates them all.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use tetherline_runtime::os;

use super::tree::{ProcessTree, RUN_DIR_VARIABLE};

const TERMINATION_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Where orphans are not reparented to the keeper, no `SIGCHLD` reports their exit.
const ORPHAN_POLL_INTERVAL_MS: u16 = 1000;

pub fn run_command(program: &OsStr, arguments: &[OsString]) -> io::Result<()> {
    let _ = nix::unistd::setsid();
    os::set_process_name(c"shell-keeper");
    let signals =
        os::create_signal_pipe(&[Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP])?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let marker = PathBuf::from(format!("shell-{}", uuid::Uuid::new_v4()));
    let mut tree = ProcessTree::for_new_run(&marker);
    let mut command = Command::new(program);
    // A process group of its own keeps `kill 0` from reaching the keeper.
    command.args(arguments).env(RUN_DIR_VARIABLE, &marker).stdin(Stdio::null()).process_group(0);
    let result = supervise_command(&mut command, &mut tree, socket, signals);
    tree.begin_termination();
    loop {
        tree.reap(None);
        if tree.poll_termination() {
            return result;
        }
        thread::sleep(TERMINATION_POLL_INTERVAL);
    }
}

/// Returns when `tree` is empty, `socket` is closed or a termination signal arrives.
fn supervise_command(
    command: &mut Command,
    tree: &mut ProcessTree,
    mut socket: UnixStream,
    mut signals: UnixStream,
) -> io::Result<()> {
    let mut running_child = Some(command.spawn()?);
    let timeout = if os::become_subreaper() { PollTimeout::NONE } else { ORPHAN_POLL_INTERVAL_MS.into() };
    loop {
        let mut descriptors =
            [&socket, &signals].map(|stream| PollFd::new(stream.as_fd(), PollFlags::POLLIN));
        match poll(&mut descriptors, timeout) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        // The daemon never writes, so a readable socket is a closed one.
        let is_disconnected = descriptors[0].any() != Some(false);
        let mut numbers = [0; 64];
        let signal_count = signals.read(&mut numbers).unwrap_or(0);
        let is_terminated =
            numbers.iter().take(signal_count).any(|number| i32::from(*number) != Signal::SIGCHLD as i32);
        if is_disconnected || is_terminated {
            return Ok(());
        }
        if let Some(child) = &mut running_child {
            let Some(status) = child.try_wait()? else { continue };
            writeln!(socket, "{}", status.into_raw())?;
            running_child = None;
        }
        tree.reap(None);
        if tree.is_empty() {
            return Ok(());
        }
    }
}
