//! The scheduler's requests, shared by chat commands, the command line and agent tools.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tetherline_markup::format_inline_code;
use tetherline_protocol::Millis;
use tetherline_protocol::hub::Destination;
use tetherline_protocol::lang::Lang;

use super::messages;
use super::time::parse_future_time;
use crate::model::{Job, JobAction, JobSchedule};

const EDITABLE_FIELDS: &str =
    "cron_expr, scheduled_at, prompt, exec, description, enabled, silent, mute, session_mode, timeout_mins";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ScheduleRequest {
    #[serde(rename = "Add")]
    Add(Box<NewJob>),
    #[serde(rename = "List")]
    List {
        #[serde(rename = "timers")]
        timers: bool,
        #[serde(rename = "project")]
        project: Option<String>,
    },
    #[serde(rename = "Info")]
    Info {
        #[serde(rename = "id")]
        id: String,
    },
    #[serde(rename = "Edit")]
    Edit {
        #[serde(rename = "id")]
        id: String,
        #[serde(rename = "field")]
        field: String,
        #[serde(rename = "value")]
        value: String,
    },
    #[serde(rename = "Run")]
    Run {
        #[serde(rename = "id")]
        id: String,
    },
    #[serde(rename = "Delete")]
    Delete {
        #[serde(rename = "id")]
        id: String,
    },
    #[serde(rename = "Approve")]
    Approve {
        #[serde(rename = "id")]
        id: String,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NewJob {
    /// Ignored unless the owner asks on the command line: others reach only their own chat.
    #[serde(rename = "to")]
    pub to: Destination,
    #[serde(rename = "cron")]
    pub cron: Option<String>,
    /// For a timer: a delay or a time.
    #[serde(rename = "at")]
    pub at: Option<String>,
    #[serde(rename = "prompt")]
    pub prompt: Option<String>,
    #[serde(rename = "exec")]
    pub exec: Option<String>,
    #[serde(rename = "description")]
    pub description: String,
    #[serde(rename = "session_mode")]
    pub session_mode: Option<String>,
    #[serde(rename = "timeout_mins")]
    pub timeout_mins: Option<u32>,
    #[serde(rename = "silent")]
    pub silent: bool,
    #[serde(rename = "mute")]
    pub mute: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ScheduleResponse {
    #[serde(rename = "text")]
    pub text: String,
    /// The fields of the jobs that it is about.
    #[serde(rename = "jobs")]
    pub jobs: Vec<Value>,
}

impl ScheduleRequest {
    pub fn edit(id: &str, field: &str, value: impl ToString) -> Self {
        Self::Edit { id: id.to_owned(), field: field.to_owned(), value: value.to_string() }
    }
}

/// Sets `field` of `job` to `value`. The error is Markdown.
pub fn edit_field(job: &mut Job, field: &str, value: &str, now: Millis, lang: Lang) -> Result<(), String> {
    let invalid_value = || {
        messages::bad_setting(lang, format_inline_code(field), format_inline_code(&format!("\"{value}\"")))
    };
    let normalized = value.trim().to_lowercase().replace('-', "_");
    let parse_bool = || match normalized.as_str() {
        "true" | "on" | "yes" | "1" => Ok(true),
        "false" | "off" | "no" | "0" => Ok(false),
        _ => Err(invalid_value()),
    };
    let settings = &mut job.settings;
    let field = field.to_lowercase().replace('-', "_");
    match (field.as_str(), &mut job.schedule, &mut job.action) {
        ("cron_expr" | "cron", JobSchedule::Cron(text), _) => *text = value.trim().to_owned(),
        ("scheduled_at" | "at", JobSchedule::Once(at), _) => {
            *at = parse_future_time(value, now, &TimeZone::system()).map_err(|error| error.localize(lang))?;
        }
        ("prompt", _, JobAction::Prompt(text)) | ("exec", _, JobAction::Shell { line: text, .. })
            if !normalized.is_empty() =>
        {
            *text = value.trim().to_owned();
        }
        ("cron_expr" | "cron" | "scheduled_at" | "at" | "prompt" | "exec", ..) => return Err(invalid_value()),
        ("description" | "desc", ..) => settings.description = value.trim().to_owned(),
        ("enabled", ..) => (settings.paused, job.state.consecutive_failures) = (!parse_bool()?, 0),
        ("silent", ..) => settings.silent = parse_bool()?,
        ("mute", ..) => settings.mute = parse_bool()?,
        ("session_mode", ..) if normalized == "reuse" || normalized == "new_per_run" => {
            settings.fresh_session = normalized != "reuse"
        }
        ("session_mode", ..) => return Err(invalid_value() + " `reuse` / `new_per_run`"),
        ("timeout_mins", ..) => settings.timeout_mins = normalized.parse().map_err(|_| invalid_value())?,
        _ => {
            return Err(messages::unknown_field(
                lang,
                format_inline_code(&field),
                format_inline_code(EDITABLE_FIELDS),
            ));
        }
    }
    let affects_schedule = matches!(field.as_str(), "cron_expr" | "cron" | "scheduled_at" | "at" | "enabled");
    if affects_schedule { job.compute_next_run(now).map_err(|error| error.localize(lang)) } else { Ok(()) }
}
