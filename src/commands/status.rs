use std::path::PathBuf;
use std::rc::Rc;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use tetherline_protocol::Millis;
use tetherline_protocol::hub::{Caller, Hub, Status};
use tetherline_runtime::clock;

use super::Run;
use crate::app::{App, RunMode};
use crate::context::Context;
use crate::control::ControlCall;
use crate::output::{format_duration, format_local_time, format_table, print_json};

pub const TERMINAL_ONLY_MESSAGE: &str =
    "a `tetherline chat` or `ask` is running a daemon of its own; end that first";

/// Show connections, agents, and what is waiting
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, Deserialize)]
pub struct GetStatus;

#[derive(Serialize, Deserialize)]
pub struct StatusReport {
    #[serde(rename = "running")]
    pub running: bool,
    #[serde(rename = "version")]
    pub version: String,
    #[serde(rename = "pid")]
    pub pid: u32,
    #[serde(rename = "started")]
    pub started: Millis,
    #[serde(rename = "config")]
    pub config: Option<PathBuf>,
    #[serde(rename = "data_dir")]
    pub data_dir: PathBuf,
    #[serde(rename = "terminal_only")]
    pub terminal_only: bool,
    #[serde(flatten)]
    pub status: Status,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        match context.call(GetStatus).await {
            Ok(report) if self.json => print_json(&report),
            Ok(report) => {
                print!("{}", report.format_text());
                Ok(())
            }
            Err(error) if self.json => print_json(&serde_json::json!({ "running": false })).and(Err(error)),
            Err(error) => Err(error),
        }
    }
}

impl ControlCall for GetStatus {
    const NAME: &str = "status";
    type Reply = StatusReport;

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<StatusReport> {
        let config = app.config();
        Ok(StatusReport {
            running: true,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: std::process::id(),
            started: app.started_at,
            config: config.path.clone(),
            data_dir: config.data_dir.clone(),
            terminal_only: app.run_mode == RunMode::TerminalOnly,
            status: app.hub.get_status().await?,
        })
    }
}

impl StatusReport {
    pub fn require_full_daemon(&self) -> anyhow::Result<()> {
        ensure!(!self.terminal_only, TERMINAL_ONLY_MESSAGE);
        Ok(())
    }

    fn format_text(&self) -> String {
        let status = &self.status;
        let ago = |at: Millis| format_duration(clock::now() - at);
        let config = self.config.as_ref().map_or("none".into(), |path| path.to_string_lossy());
        let mut text = format!(
            "tetherline {}, pid {}, up {}\nConfig: {config}\nData:   {}\nAgents: {} of {} live, {} turns waiting, {} requests open\n",
            self.version,
            self.pid,
            ago(self.started),
            self.data_dir.display(),
            status.agents.len(),
            status.max_live,
            status.waiting_turns,
            status.open_requests,
        );
        let mut section = |title: &str, rows: String| {
            if !rows.is_empty() {
                text += &format!("\n{title}\n");
                text.extend(rows.lines().map(|row| format!("  {row}\n")));
            }
        };
        let format_state = |state: &dyn std::fmt::Debug| format!("{state:?}").to_lowercase();
        let components = status.parts.iter().map(|component| {
            let last_traffic = component.last_traffic.map(|at| format!("heard from {} ago", ago(at)));
            [
                component.name.clone(),
                format_state(&component.state),
                component.reason.clone().or(last_traffic).unwrap_or_default(),
            ]
        });
        section("Parts", format_table(components));
        let agents = status.agents.iter().map(|agent| {
            let title = agent.title.chars().take(60).collect();
            [
                agent.id.to_string(),
                agent.project.clone(),
                agent.agent.clone(),
                format_state(&agent.state),
                agent.chat.clone(),
                title,
            ]
        });
        section("Live agents", format_table(agents));
        let outbox = status.outbox.iter().map(|queue| {
            let state = format!(
                "{} {} for {}",
                queue.count,
                if queue.failed { "failed" } else { "waiting" },
                ago(queue.oldest)
            );
            [format!("{} {}", queue.bot, queue.chat), state, queue.reason.clone().unwrap_or_default()]
        });
        section("Undelivered messages", format_table(outbox));
        let schedules = status.schedules.iter().map(|job| {
            let next = job.next.map_or_else(|| "paused".to_owned(), format_local_time);
            [job.id.clone(), next, job.description.clone(), job.last_error.clone().unwrap_or_default()]
        });
        section("Schedules", format_table(schedules));
        let restarts =
            status.restarts.iter().take(5).map(|restart| {
                [format_local_time(restart.at), restart.actor.clone(), restart.reason.clone()]
            });
        section("Latest restarts", format_table(restarts));
        let quarantined = status
            .quarantined
            .iter()
            .map(|row| [format_local_time(row.at), format!("{} {}", row.table, row.key), row.reason.clone()]);
        section("Quarantined rows", format_table(quarantined));
        if !status.has_owner {
            text += "\nThere is no owner yet: run `tetherline pair`.\n";
        }
        text
    }
}
