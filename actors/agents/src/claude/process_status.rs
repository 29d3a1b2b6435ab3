//! The status file that each running Claude Code process keeps in its `sessions` directory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tetherline_runtime::os::Pid;
use tokio::net::UnixStream;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProcessStatus {
    pub pid: i32,
    pub session_id: String,
    pub cwd: PathBuf,
    /// When its status last changed.
    #[serde(rename = "statusUpdatedAt")]
    pub changed: i64,
    status: String,
    entrypoint: String,
    messaging_socket_path: PathBuf,
}

/// Returns Claude Code's config directory for a process that has `env` on top of the daemon's environment.
pub fn get_config_directory(env: &BTreeMap<String, String>) -> PathBuf {
    let variable = |name| crate::transcript::get_directory_variable(env, name);
    variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| variable("HOME").unwrap_or_default().join(".claude"))
}

/// Lists the status of each live Claude Code process. Blocking.
pub fn list_running(home: &Path) -> impl Iterator<Item = ProcessStatus> + use<> {
    let files = fs::read_dir(home.join("sessions")).into_iter().flatten().flatten();
    let statuses =
        files.filter_map(|file| serde_json::from_slice::<ProcessStatus>(&fs::read(file.path()).ok()?).ok());
    statuses
        .filter(|status| status.pid > 0 && nix::sys::signal::kill(Pid::from_raw(status.pid), None).is_ok())
}

pub async fn find_terminal_process(home: &Path, session: &str) -> Option<ProcessStatus> {
    let home = home.to_owned();
    let session = session.to_owned();
    let find =
        move || list_running(&home).find(|status| status.session_id == session && status.entrypoint == "cli");
    tokio::task::spawn_blocking(find).await.ok()?
}

impl ProcessStatus {
    pub fn is_awaiting_input(&self) -> bool {
        self.status == "waiting"
    }

    pub fn is_idle(&self) -> bool {
        !self.is_awaiting_input() && self.status != "busy"
    }

    /// Verifies that `pid` owns the messaging socket: a status file outlives a killed process, whose PID may
    /// have been reused.
    pub async fn is_claude_process(&self) -> bool {
        let socket = UnixStream::connect(&self.messaging_socket_path).await;
        socket.and_then(|socket| socket.peer_cred()).is_ok_and(|peer| peer.pid() == Some(self.pid))
    }
}
