//! Terminates an agent's whole process tree, including children in other sessions.

use std::path::Path;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use tetherline_runtime::os::{self, Pid};

/// Names the run in the environment of all that the agent starts.
pub const RUN_DIR_VARIABLE: &str = "TETHERLINE_RUN_DIR";
pub const TERM_TIMEOUT: Duration = Duration::from_secs(2);
/// After this timeout, a process that is stuck in the kernel or belongs to another user is abandoned.
const KILL_TIMEOUT: Duration = Duration::from_secs(8);

pub struct ProcessTree {
    /// Set where a process can leave the tree: on macOS, and once its own keeper has died.
    env_marker: Option<String>,
    terminating_since: Option<Instant>,
    has_children: bool,
}

impl ProcessTree {
    /// The tree that this process is about to start.
    pub fn for_new_run(dir: &Path) -> Self {
        let found = Self::for_previous_run(dir);
        Self { env_marker: found.env_marker.filter(|_| !os::become_subreaper()), has_children: true, ..found }
    }

    /// What is left of an earlier keeper's tree.
    pub fn for_previous_run(dir: &Path) -> Self {
        Self {
            env_marker: Some(format!("{RUN_DIR_VARIABLE}={}", dir.display())),
            terminating_since: None,
            has_children: false,
        }
    }

    /// Reaps exited children. Returns the exit status of `agent` if it is among them.
    pub fn reap(&mut self, agent: Option<Pid>) -> Option<String> {
        let mut status = None;
        loop {
            match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(pid, code)) if Some(pid) == agent => {
                    status = Some(format!("exit code {code}"))
                }
                Ok(WaitStatus::Signaled(pid, signal, _)) if Some(pid) == agent => {
                    status = Some(signal.to_string())
                }
                Ok(WaitStatus::StillAlive) => return status,
                Ok(_) | Err(Errno::EINTR) => {}
                Err(_) => {
                    self.has_children = false;
                    return status;
                }
            }
        }
    }

    pub fn is_terminating(&self) -> bool {
        self.terminating_since.is_some()
    }

    pub fn begin_termination(&mut self) {
        if self.terminating_since.is_none() {
            self.terminating_since = Some(Instant::now());
            signal_all(&self.list_members(), Signal::SIGTERM);
        }
    }

    /// Sends KILL once `TERM_TIMEOUT` has elapsed. Returns `true` when the termination is complete.
    pub fn poll_termination(&mut self) -> bool {
        let Some(elapsed) = self.terminating_since.map(|since| since.elapsed()) else { return false };
        if elapsed >= TERM_TIMEOUT {
            signal_all(&self.list_members(), Signal::SIGKILL);
        }
        elapsed >= TERM_TIMEOUT + KILL_TIMEOUT || self.is_empty()
    }

    /// As of the last [`Self::reap`].
    pub fn is_empty(&self) -> bool {
        !self.has_children && self.list_members().is_empty()
    }

    fn list_members(&self) -> Vec<Pid> {
        let mut members = if self.has_children { os::list_descendants(Pid::this()) } else { Vec::new() };
        members.extend(self.env_marker.iter().flat_map(|marker| os::find_by_env_entry(marker)));
        members
    }
}

pub fn signal_all(processes: &[Pid], signal: Signal) {
    for pid in processes {
        let _ = kill(*pid, signal);
    }
}
