use anyhow::ensure;
use tetherline_hub::scheduler::{NewJob, ScheduleRequest};

use super::Run;
use super::cron::{JobFlags, Manage};
use crate::context::Context;

/// Run a prompt or a shell command once, later
#[derive(clap::Args)]
#[command(alias = "at")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a timer, as in: timer add --delay 30m --prompt "check the build"
    Add {
        /// How long from now, such as 30m or 1h30m
        #[arg(short, long, value_name = "SPAN", required_unless_present = "at")]
        delay: Option<String>,
        /// When, such as 18:30 or 2030-05-16T09:00
        #[arg(long, value_name = "TIME", conflicts_with = "delay")]
        at: Option<String>,
        #[command(flatten)]
        job: JobFlags,
    },
    #[command(flatten)]
    Manage(Manage),
}

impl Run for Args {
    const FOR_AGENTS: bool = true;

    async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self.action {
            Action::Add { delay, at, job } => {
                let is_clock_time = delay.as_ref().is_some_and(|delay| delay.contains([':', '：']));
                ensure!(!is_clock_time, "write --delay as 1h30m, or give a time of day with --at");
                job.add_job(context, NewJob { at: delay.or(at), ..NewJob::default() }).await
            }
            Action::Manage(manage) => {
                manage.run(context, |project| ScheduleRequest::List { timers: true, project }).await
            }
        }
    }
}
