//! The record of `jobs.job`.

use std::path::PathBuf;

use tetherline_protocol::Millis;
use tetherline_protocol::lang::Lang;
use tetherline_store::chats::ChatRef;
use tetherline_store::record;
use tetherline_store::record::Persist;

use crate::model::{Job, JobAction, JobContext, JobSchedule, JobSettings, JobState, Origin, ShellApproval};

record! {
    struct JobRecord for Job {
        required {
            "id" => id: String,
            "chat" => chat: ChatRef,
            "origin" => origin: Origin,
            "project" => project: String,
            "lang" => lang: Lang,
            "when" => schedule: JobSchedule,
            "action" => action: JobAction,
            "settings" => settings: JobSettings,
            "state" => state: JobState,
        }
        optional { "context" => context: JobContext }
    }

    struct JobContextRecord for JobContext {
        optional { "work_dir" => work_dir: Option<PathBuf>, "is_external" => is_external: bool }
    }

    enum JobScheduleRecord for JobSchedule {
        "Cron" => Cron(expression: String),
        "Once" => Once(time: Millis),
    }

    enum JobActionRecord for JobAction {
        "Prompt" => Prompt(prompt: String),
        "Shell" => Shell { "line" => line: String, "approval" => approval: ShellApproval },
    }

    enum JobApprovalRecord for ShellApproval {
        "Awaited" => Pending,
        "CommandLine" => CommandLine,
        "Owner" => Owner(owner: Box<Origin>),
    }

    struct JobSettingsRecord for JobSettings {
        optional {
            "description" => description: String,
            "fresh_session" => fresh_session: bool,
            "timeout_mins" => timeout_mins: u32,
            "silent" => silent: bool,
            "mute" => mute: bool,
            "paused" => paused: bool,
        }
    }

    struct JobStateRecord for JobState {
        optional {
            "next" => next: Option<Millis>,
            "last_run" => last_run: Option<Millis>,
            "last_error" => last_error: Option<String>,
            "failures" => consecutive_failures: u32,
            "skipping" => skip_notified: bool,
            "running" => running: bool,
        }
    }
}

impl Default for JobContextRecord {
    fn default() -> Self {
        JobContext::default().to_record()
    }
}
