use std::rc::Rc;

use anyhow::{Context as _, anyhow};
use serde::{Deserialize, Serialize};
use tetherline_hub::scheduler::{NewJob, ScheduleRequest, ScheduleResponse, list_next_run_times};
use tetherline_protocol::hub::{Caller, Destination};

use super::Run;
use crate::app::App;
use crate::context::Context;
use crate::control::ControlCall;
use crate::output::escape_control_chars;

/// Run a prompt or a shell command on a schedule
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a job, as in: cron add --cron "0 9 * * mon" --prompt "write a status report"
    Add {
        /// Five crontab fields, @daily and the like, or "@every 2h"; it may start with CRON_TZ=Area/City
        #[arg(short, long, value_name = "EXPR")]
        cron: String,
        #[command(flatten)]
        job: JobFlags,
    },
    #[command(flatten)]
    Manage(Manage),
    /// Print the next times of an expression
    Next {
        expression: String,
        /// Start after this time [default: now]
        #[arg(long, value_name = "RFC3339")]
        from: Option<String>,
        /// The zone, unless the expression names one [default: this machine's]
        #[arg(long, value_name = "ZONE")]
        tz: Option<String>,
        /// How many
        #[arg(short = 'n', long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
        count: u16,
    },
}

/// What jobs and timers have in common.
#[derive(clap::Args)]
pub struct JobFlags {
    /// What the agent is asked
    #[arg(long, allow_hyphen_values = true, required_unless_present = "exec")]
    prompt: Option<String>,
    /// A shell command to run instead; from an agent it waits for an owner's approval
    #[arg(long, value_name = "COMMAND", conflicts_with = "prompt")]
    exec: Option<String>,
    /// A few words for lists and notices
    #[arg(long, alias = "description", value_name = "TEXT")]
    desc: Option<String>,
    /// reuse the chat's session, or take a fresh one: new-per-run
    #[arg(long, value_name = "MODE")]
    session_mode: Option<String>,
    /// Stop a run after this long; 0 for never [default: 30]
    #[arg(long, value_name = "MINUTES")]
    timeout_mins: Option<u32>,
    /// Do not say when it starts
    #[arg(long)]
    silent: bool,
    /// Say nothing but failures
    #[arg(long)]
    mute: bool,
    /// The project that runs it
    #[arg(short, long)]
    project: Option<String>,
    /// The chat's key, as /whoami shows it [default: the only chat, or an agent's own]
    #[arg(short, long, value_name = "KEY", alias = "session-key")]
    session: Option<String>,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
pub enum Manage {
    /// List them, with their next runs
    #[command(alias = "ls")]
    List {
        /// Only those of this project
        #[arg(short, long)]
        project: Option<String>,
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print one as JSON, or one field of it
    Info { id: String, field: Option<String> },
    /// Set a field that `info` shows, such as prompt, cron_expr or enabled
    Edit {
        id: String,
        field: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Run one now
    #[command(aliases = ["run", "trigger"])]
    Exec { id: String },
    /// Allow a shell job that an agent or a member asked for
    Approve { id: String },
    /// Delete one
    #[command(aliases = ["delete", "rm", "remove"])]
    Del { id: String },
}

#[derive(Serialize, Deserialize)]
pub struct ScheduleCall(ScheduleRequest);

impl Run for Args {
    const FOR_AGENTS: bool = true;

    async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self.action {
            Action::Add { cron, job } => {
                job.add_job(context, NewJob { cron: Some(cron), ..NewJob::default() }).await
            }
            Action::Manage(manage) => {
                manage.run(context, |project| ScheduleRequest::List { timers: false, project }).await
            }
            Action::Next { expression, from, tz, count } => {
                let times = list_next_run_times(&expression, from.as_deref(), tz.as_deref(), count.into());
                println!("{}", times.map_err(|problem| anyhow!(problem))?.join("\n"));
                Ok(())
            }
        }
    }
}

impl JobFlags {
    /// `timing` says when it runs.
    pub async fn add_job(self, context: &Context, timing: NewJob) -> anyhow::Result<()> {
        let Self { prompt, exec, desc, session_mode, timeout_mins, silent, mute, project, session, json } =
            self;
        let to = Destination { project, session, ..Destination::default() };
        let description = desc.unwrap_or_default();
        let job =
            NewJob { to, prompt, exec, description, session_mode, timeout_mins, silent, mute, ..timing };
        let report = context.call(ScheduleCall(ScheduleRequest::Add(Box::new(job)))).await?;
        print_text(&if json { serde_json::to_string_pretty(&report.jobs.first())? } else { report.text })
    }
}

impl Manage {
    pub async fn run(
        self,
        context: &Context,
        list: fn(Option<String>) -> ScheduleRequest,
    ) -> anyhow::Result<()> {
        let call = async |request| context.call(ScheduleCall(request)).await;
        print_text(&match self {
            Self::List { project, json: true } => {
                serde_json::to_string_pretty(&call(list(project)).await?.jobs)?
            }
            Self::List { project, .. } => call(list(project)).await?.text,
            Self::Info { id, field } => {
                let job = call(ScheduleRequest::Info { id }).await?.jobs.pop().unwrap_or_default();
                let find =
                    |field: String| job.get(&field).with_context(|| format!("it has no field `{field}`"));
                let value = field.map_or(Ok(&job), find)?;
                value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned)
            }
            Self::Edit { id, field, value } => call(ScheduleRequest::Edit { id, field, value }).await?.text,
            Self::Exec { id } => call(ScheduleRequest::Run { id }).await?.text,
            Self::Approve { id } => call(ScheduleRequest::Approve { id }).await?.text,
            Self::Del { id } => call(ScheduleRequest::Delete { id }).await?.text,
        })
    }
}

fn print_text(text: &str) -> anyhow::Result<()> {
    println!("{}", escape_control_chars(text));
    Ok(())
}

impl ControlCall for ScheduleCall {
    const NAME: &str = "schedule";
    const FOR_AGENTS: bool = true;
    type Reply = ScheduleResponse;

    async fn handle(self, app: &Rc<App>, caller: Caller) -> anyhow::Result<ScheduleResponse> {
        Ok(app.hub.handle_schedule_request(caller, self.0).await?)
    }
}
