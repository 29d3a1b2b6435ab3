//! Files in the data directory that record which terminals the chat may take over.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tetherline_runtime::os::{Pid, list_descendants};

const REGISTRATIONS_DIRECTORY: &str = "seats";

/// The marker file that exists while `tetherline desk` is on.
#[derive(Serialize, Deserialize)]
pub struct HandoffFlag {
    #[serde(rename = "away_secs")]
    pub away_secs: u64,
    /// Claude Code's settings file, what it held before, and what we wrote.
    #[serde(rename = "settings")]
    pub settings_path: PathBuf,
    #[serde(rename = "before")]
    pub original_settings: Option<String>,
    #[serde(rename = "after")]
    pub written_settings: String,
}

impl HandoffFlag {
    pub fn path(data_dir: &Path) -> PathBuf {
        data_dir.join("desk.json")
    }

    pub async fn read(data_dir: &Path) -> Option<Self> {
        serde_json::from_slice(&tokio::fs::read(Self::path(data_dir)).await.ok()?).ok()
    }
}

/// One terminal under `tetherline run`. The daemon writes in it which session it took over.
pub struct TerminalRegistration(PathBuf);

impl TerminalRegistration {
    /// Registers the terminal UI that this process starts.
    pub fn register(data_dir: &Path) -> io::Result<Self> {
        let registration = Self(data_dir.join(REGISTRATIONS_DIRECTORY).join(std::process::id().to_string()));
        DirBuilder::new().recursive(true).mode(0o700).create(data_dir.join(REGISTRATIONS_DIRECTORY))?;
        fs::write(&registration.0, "")?;
        Ok(registration)
    }

    pub fn read_taken_over_session(&self) -> Option<String> {
        fs::read_to_string(&self.0).ok().filter(|session| !session.is_empty())
    }

    /// Finds the registration of the `tetherline run` that started the process `pid`.
    pub(super) fn find(data_dir: &Path, pid: i32) -> Option<PathBuf> {
        let registrations = fs::read_dir(data_dir.join(REGISTRATIONS_DIRECTORY)).ok()?.flatten();
        let mut launchers = registrations.filter_map(|registration| {
            Some((registration.file_name().to_str()?.parse().ok()?, registration.path()))
        });
        let found = launchers.find(|(launcher_pid, _)| {
            *launcher_pid > 1 && list_descendants(Pid::from_raw(*launcher_pid)).contains(&Pid::from_raw(pid))
        });
        found.map(|(_, path)| path)
    }
}

impl Drop for TerminalRegistration {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
