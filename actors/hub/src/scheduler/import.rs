//! Jobs and timers from cc-connect's `jobs.json` files.

use jiff::Timestamp;
use serde::Deserialize;
use tetherline_protocol::lang::Lang;
use tetherline_runtime::clock;
use tetherline_store::chats::{self, ChatRef};
use tetherline_store::{Connection, jobs, kv};

use crate::access::get_last_sender;
use crate::i18n::to_plain_text;
use crate::model::{
    DEFAULT_TIMEOUT_MINS, Job, JobAction, JobContext, JobSchedule, JobSettings, JobState, ShellApproval,
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ImportedJob {
    pub id: String,
    pub project: String,
    pub session_key: String,
    pub cron_expr: String,
    pub scheduled_at: Option<Timestamp>,
    pub fired: bool,
    pub enabled: Option<bool>,
    pub prompt: String,
    pub exec: String,
    pub work_dir: String,
    pub description: String,
    pub silent: Option<bool>,
    pub mute: bool,
    pub session_mode: String,
    pub mode: String,
    pub timeout_mins: Option<u32>,
}

/// Stores `imported` for `chat`, which must have a last sender. Returns whether the job was new, or why it
/// cannot be imported.
pub fn import_job(
    db: &Connection,
    chat: ChatRef,
    imported: ImportedJob,
) -> tetherline_store::Result<Result<bool, String>> {
    let id = imported.id.to_lowercase();
    let now = clock::now();

    let Some(origin) = chats::get(db, chat)?.as_ref().and_then(get_last_sender) else {
        return Ok(Err("its chat names no person whose rights it could run with".into()));
    };
    let schedule = match imported.scheduled_at.map(Timestamp::as_millisecond) {
        Some(at) if imported.fired || at <= now => return Ok(Err("its time has passed".into())),
        Some(at) => JobSchedule::Once(at),
        None => JobSchedule::Cron(imported.cron_expr),
    };
    let action = match (imported.exec.is_empty(), imported.work_dir.is_empty()) {
        (true, _) => JobAction::Prompt(imported.prompt),
        (false, true) => JobAction::Shell { line: imported.exec, approval: ShellApproval::CommandLine },
        (false, false) => {
            let line = format!("cd {} || exit\n{}", shell_words::quote(&imported.work_dir), imported.exec);
            JobAction::Shell { line, approval: ShellApproval::CommandLine }
        }
    };
    let settings = JobSettings {
        description: imported.description,
        fresh_session: imported.session_mode.replace('-', "_") == "new_per_run",
        timeout_mins: imported.timeout_mins.unwrap_or(DEFAULT_TIMEOUT_MINS),
        silent: imported.silent == Some(true),
        mute: imported.mute,
        paused: imported.enabled == Some(false),
    };
    let project = imported.project;
    let lang = Lang::default();
    let state = JobState::default();
    let mut job = Job {
        id,
        chat,
        origin,
        project,
        context: JobContext::default(),
        lang,
        schedule,
        action,
        settings,
        state,
    };
    match job.compute_next_run(now) {
        Ok(()) if !kv::mark_imported(db, &job.id)? || jobs::get::<Job>(db, &job.id)?.is_some() => {
            Ok(Ok(false))
        }
        Ok(()) => job.save(db).map(|()| Ok(true)),
        Err(error) => Ok(Err(to_plain_text(&error.localize(Lang::En)))),
    }
}
