//! The states of a conversation's agent process. The session holds the handle itself.
//!
//! ```text
//! NotRunning → WaitingForSlot → Launching → Live → Terminating → NotRunning
//!                                Detached ⇄ Live
//! ```

use tetherline_protocol::hub::Role;

use crate::model::Run;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum ProcessState {
    #[default]
    NotRunning,
    WaitingForSlot {
        /// The role that the process will be launched for.
        role: Role,
        /// The process will be launched for a prompt that holds text from outside the chat.
        is_external: bool,
        /// Every slot is in use, and the requester has been notified.
        is_blocked: bool,
    },
    Launching {
        run: Run,
        /// The process is terminated as soon as it has started.
        is_cancelled: bool,
    },
    /// The keeper may be running, but the session holds no handle.
    Detached {
        run: Run,
        /// Handles lost since the last checkpoint.
        failure_count: u8,
    },
    Live {
        run: Run,
        failure_count: u8,
    },
    Terminating(Run),
}

impl ProcessState {
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Live { .. })
    }

    /// Returns the run of a process that exists or is being launched.
    pub fn get_run(&self) -> Option<&Run> {
        match self {
            Self::NotRunning | Self::WaitingForSlot { .. } => None,
            Self::Launching { run, .. }
            | Self::Detached { run, .. }
            | Self::Live { run, .. }
            | Self::Terminating(run) => Some(run),
        }
    }

    pub fn get_run_mut(&mut self) -> Option<&mut Run> {
        match self {
            Self::NotRunning | Self::WaitingForSlot { .. } => None,
            Self::Launching { run, .. }
            | Self::Detached { run, .. }
            | Self::Live { run, .. }
            | Self::Terminating(run) => Some(run),
        }
    }

    /// Returns the run that a restart can attach to. A launch in progress has no checkpoint yet.
    pub fn get_stored_run(&self) -> Option<&Run> {
        self.get_run().filter(|_| !matches!(self, Self::Launching { .. }))
    }

    pub fn is_non_resumable(&self) -> bool {
        self.get_run().is_some_and(|run| run.is_non_resumable)
    }

    pub fn count_background_tasks(&self) -> usize {
        self.get_run().map_or(0, |run| run.background_count)
    }
}
