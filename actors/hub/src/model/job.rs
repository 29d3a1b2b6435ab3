//! A scheduled job.

use std::path::{Path, PathBuf};

use tetherline_config::Project;
use tetherline_protocol::Millis;
use tetherline_protocol::lang::Lang;

use super::{ChatRef, Origin};

pub const DEFAULT_TIMEOUT_MINS: u32 = 30;

#[derive(Clone, Debug)]
pub struct Job {
    pub id: String,
    pub chat: ChatRef,
    /// The creator, with whose rights the job runs, and the address of its chat.
    pub origin: Origin,
    pub project: String,
    pub context: JobContext,
    pub lang: Lang,
    pub schedule: JobSchedule,
    pub action: JobAction,
    pub settings: JobSettings,
    pub state: JobState,
}

#[derive(Clone, Debug)]
pub enum JobSchedule {
    Cron(String),
    Once(Millis),
}

#[derive(Clone, Debug)]
pub enum JobAction {
    Prompt(String),
    Shell { line: String, approval: ShellApproval },
}

#[derive(Clone, Debug, PartialEq)]
pub enum ShellApproval {
    Pending,
    CommandLine,
    /// Valid only while this user is an owner.
    Owner(Box<Origin>),
}

#[derive(Clone, Debug, Default)]
pub struct JobSettings {
    pub description: String,
    pub fresh_session: bool,
    /// 0 is no limit.
    pub timeout_mins: u32,
    /// No notice when it starts.
    pub silent: bool,
    /// No notice and no result; failures are still reported.
    pub mute: bool,
    pub paused: bool,
}

#[derive(Clone, Debug, Default)]
pub struct JobState {
    pub next: Option<Millis>,
    pub last_run: Option<Millis>,
    pub last_error: Option<String>,
    /// Reset by a successful run.
    pub consecutive_failures: u32,
    /// The chat has been notified that runs are being skipped.
    pub skip_notified: bool,
    /// Its shell command has started and not ended.
    pub running: bool,
}

/// What a job inherits from the session and the turn in which it was created.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobContext {
    /// Absent for the project's `work_dir`.
    pub work_dir: Option<PathBuf>,
    /// An agent created or edited it in a turn that a trigger or a relay started.
    pub is_external: bool,
}

impl JobContext {
    pub fn get_work_dir(&self, project: &Project) -> PathBuf {
        self.work_dir.clone().unwrap_or_else(|| project.program.work_dir.clone())
    }

    /// Returns a predicate that says whether a session with the given own directory may run the job.
    pub fn build_directory_filter(&self, project: &Project) -> impl Fn(Option<&Path>) -> bool + use<> {
        let expected = self.get_work_dir(project);
        let default = project.program.work_dir.clone();
        // No session of such a project stays in its `work_dir`, so each run would add a worktree.
        let accepts_any = project.worktree_per_thread && self.work_dir.is_none();
        move |work_dir| accepts_any || work_dir.unwrap_or(&default) == expected
    }
}
