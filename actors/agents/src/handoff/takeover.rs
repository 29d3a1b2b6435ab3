//! Closing a Claude Code terminal, so that its session never has two writers.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use tetherline_protocol::agent::{Failure, Launch};
use tetherline_protocol::ids::RunId;
use tetherline_runtime::os::Pid;

use super::POLL_INTERVAL;
use super::registration::{HandoffFlag, TerminalRegistration};
use crate::Launcher;
use crate::claude::process_status::{self, ProcessStatus};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(20);
const TAKEOVER_DISABLED_MESSAGE: &str =
    "this session is open in a terminal: close it there, or allow a takeover with `tetherline desk on`";

#[derive(Clone, Copy, PartialEq)]
pub enum CloseMode {
    WhenIdle,
    Immediately,
}

pub struct Takeover {
    pub launcher: Rc<Launcher>,
    pub data_dir: PathBuf,
    pub session: String,
    pub run: RunId,
    pub launch: Launch,
}

impl Takeover {
    pub async fn read_status(&self) -> Option<ProcessStatus> {
        process_status::find_terminal_process(
            &process_status::get_config_directory(&self.launch.program.env),
            &self.session,
        )
        .await
    }

    /// Returns when the terminal has closed.
    pub async fn close_terminal(&self, mode: CloseMode) -> Result<(), Failure> {
        while let Some(status) = self.read_status().await {
            let data_dir = self.data_dir.clone();
            let pid = status.pid;
            let registration =
                tokio::task::spawn_blocking(move || TerminalRegistration::find(&data_dir, pid))
                    .await
                    .ok()
                    .flatten();
            if registration.is_none() && HandoffFlag::read(&self.data_dir).await.is_none() {
                return Err(Failure::Other(TAKEOVER_DISABLED_MESSAGE.into()));
            }
            if mode == CloseMode::Immediately || status.is_idle() {
                self.terminate_process(&status, registration).await?;
            } else {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
        Ok(())
    }

    async fn terminate_process(
        &self,
        status: &ProcessStatus,
        registration: Option<PathBuf>,
    ) -> Result<(), Failure> {
        let close_error = || Failure::Other("this session is open in a terminal that does not close".into());
        if !status.is_claude_process().await {
            return Err(close_error());
        }
        if let Some(registration) = registration {
            let _ = tokio::fs::write(registration, &self.session).await;
        }
        let pid = Pid::from_raw(status.pid);
        let _ = kill(pid, Signal::SIGTERM);
        let exited = async {
            while kill(pid, None).is_ok() {
                tokio::time::sleep(POLL_INTERVAL / 10).await;
            }
        };
        tokio::time::timeout(CLOSE_TIMEOUT, exited).await.map_err(|_| close_error())
    }
}
