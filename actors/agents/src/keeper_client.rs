//! The client for a run's keeper, local or on a runner: start, attach and terminate.

use std::ffi::OsString;
use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use nix::sys::wait::{WaitPidFlag, waitpid};
use serde::{Deserialize, Serialize};
use tetherline_protocol::agent::{AgentKind, Failure};
use tetherline_runtime::os::Pid;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use crate::connection::KeeperConnection;
use crate::keeper::wire::{self, Frame, StartError, StartRequest, VERSION, to_daemon, to_keeper};
use crate::runner::Runner;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// How long an agent keeps running without a daemon. A network outage may last longer than a restart.
const LOCAL_GRACE_PERIOD: Duration = Duration::from_secs(60);
const REMOTE_GRACE_PERIOD: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KeeperClient {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "runner")]
    pub runner: Option<Runner>,
    /// The run's directory. On another machine only its name is used.
    #[serde(skip)]
    pub dir: PathBuf,
    #[serde(skip)]
    pub data_dir: PathBuf,
    /// The names of the daemon's variables that neither keeper nor runner may see.
    #[serde(skip)]
    pub excluded_variables: Vec<OsString>,
}

impl KeeperClient {
    pub fn is_remote(&self) -> bool {
        self.runner.is_some()
    }

    pub fn is_sandbox(&self) -> bool {
        self.runner.as_ref().is_some_and(|runner| runner.is_sandbox)
    }

    pub fn grace_period(&self) -> Duration {
        #[cfg(debug_assertions)]
        if let Some(millis) =
            std::env::var("TETHERLINE_TEST_GRACE_MS").ok().and_then(|millis| millis.parse().ok())
        {
            return Duration::from_millis(millis);
        }
        if self.is_remote() && !self.is_sandbox() { REMOTE_GRACE_PERIOD } else { LOCAL_GRACE_PERIOD }
    }

    /// Returns a connection on which nothing has been sent and, for a runner, its directory for received
    /// files.
    pub async fn connect(&self) -> Result<(KeeperConnection, Option<PathBuf>), Failure> {
        let Some(runner) = &self.runner else {
            return Ok((
                KeeperConnection::connect_local(&self.dir, &self.excluded_variables)
                    .map_err(|error| self.unreachable_error(error))?,
                None,
            ));
        };
        if runner.is_sandbox {
            let _ = tokio::fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.dir).await;
        }
        let connection = KeeperConnection::connect_via_runner(
            &runner.prefix,
            self.dir.file_name().unwrap_or_default(),
            &self.excluded_variables,
        );
        let connection = connection.map_err(|error| self.unreachable_error(error))?;
        let result = self
            .request_with_timeout(connection, async |connection| {
                connection.reader.read_greeting().await.map(Some)
            })
            .await;
        if result.is_err() && runner.is_sandbox {
            let _ = tokio::fs::remove_dir(&self.dir).await;
        }
        result
    }

    pub async fn start(
        &self,
        connection: KeeperConnection,
        kind: &AgentKind,
        start: &StartRequest,
    ) -> Result<KeeperConnection, Failure> {
        let json = serde_json::to_vec(start).map_err(|error| Failure::Other(error.to_string()))?;
        let (connection, response) = self.send_request(connection, to_keeper::START, VERSION, &json).await?;
        if response.kind == to_daemon::HELLO {
            return Ok(connection);
        }
        self.remove_sandbox_directory();
        let on_runner = self
            .runner
            .as_ref()
            .map(|runner| format!(" on the runner `{}`", runner.name))
            .unwrap_or_default();
        Err(match response.json().map_err(|error| self.unreachable_error(error))? {
            StartError::NotFound { program, search_path } => {
                let fix = match program == kind.program {
                    true => format!("Install it ({}), or set `cmd` to its path.", kind.install),
                    false => "Install it, or correct `cmd`.".into(),
                };
                Failure::NotInstalled { program, search_path: search_path + &on_runner, fix }
            }
            StartError::Other(reason) if self.is_remote() => {
                Failure::Other(format!("{}, {reason}", on_runner.trim()))
            }
            StartError::Other(reason) => Failure::Other(reason),
        })
    }

    pub async fn attach(&self, offset: u64) -> Result<KeeperConnection, Failure> {
        let (connection, hello) =
            self.send_request(self.connect().await?.0, to_keeper::ATTACH, offset, &[]).await?;
        if hello.number > VERSION {
            return Err(Failure::Other("its keeper is from a newer tetherline: update this one".into()));
        }
        Ok(connection)
    }

    /// Terminates the run's process tree and deletes its directory.
    pub async fn terminate(&self) {
        let send_end = async || self.send_request(self.connect().await?.0, to_keeper::END, 0, &[]).await;
        // A keeper that was just exiting does not answer; the next one does.
        let ended = match send_end().await {
            Err(_) if !self.is_remote() => send_end().await,
            ended => ended,
        };
        match ended {
            Ok((_, ended)) if !self.is_remote() => reap_keeper(ended.number),
            Ok(_) => self.remove_sandbox_directory(),
            Err(failure) => {
                tracing::warn!("the agent of {} could not be ended: {failure}", self.dir.display())
            }
        }
    }

    /// A keeper in a sandbox cannot delete its directory, which is a mount point there.
    pub fn remove_sandbox_directory(&self) {
        if self.is_sandbox() {
            let _ = std::fs::remove_dir(&self.dir);
        }
    }

    async fn send_request(
        &self,
        connection: KeeperConnection,
        kind: u8,
        number: u64,
        payload: &[u8],
    ) -> Result<(KeeperConnection, Frame), Failure> {
        self.request_with_timeout(connection, async |connection| {
            connection.writer.write_all(&wire::encode_frame(kind, number, payload)).await?;
            connection.reader.next_frame().await
        })
        .await
    }

    async fn request_with_timeout<T>(
        &self,
        mut connection: KeeperConnection,
        exchange: impl AsyncFnOnce(&mut KeeperConnection) -> io::Result<T>,
    ) -> Result<(KeeperConnection, T), Failure> {
        match timeout(REQUEST_TIMEOUT, exchange(&mut connection)).await {
            Ok(Ok(response)) => Ok((connection, response)),
            Ok(Err(error)) => Err(self.unreachable_error(
                connection.reader.read_runner_stderr().await.unwrap_or(error.to_string()),
            )),
            Err(_) => {
                Err(self.unreachable_error(format_args!("no answer in {} s", REQUEST_TIMEOUT.as_secs())))
            }
        }
    }

    fn unreachable_error(&self, reason: impl Display) -> Failure {
        match &self.runner {
            Some(runner) => Failure::RunnerDown { runner: runner.name.clone(), reason: reason.to_string() },
            None => Failure::Other(format!("its keeper cannot be reached: {reason}")),
        }
    }
}

/// A keeper is our child. If we have restarted in place since, the runtime no longer knows that.
fn reap_keeper(keeper: u64) {
    if let Ok(pid @ 2..) = i32::try_from(keeper) {
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let _ = waitpid(Pid::from_raw(pid), Some(WaitPidFlag::WNOHANG));
        });
    }
}
