use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{anyhow, bail};
use serde::{Deserialize, Serialize};
use tetherline_protocol::Millis;
use tetherline_protocol::hub::Caller;
use tetherline_runtime::os::{self, Pid};

use super::Run;
use super::start::{self, poll_until};
use super::status::{GetStatus, StatusReport};
use crate::app::{App, ExitAction, RunMode};
use crate::context::Context;
use crate::control::ControlCall;

/// Consecutive polls without the process after which the daemon counts as exited.
const MAX_MISSING_POLLS: usize = 40;

/// Restart the daemon as this program; running turns carry on
#[derive(clap::Args)]
pub struct Args {}

#[derive(Serialize, Deserialize)]
pub struct Restart {
    #[serde(rename = "program")]
    program: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct OldDaemon {
    #[serde(rename = "pid")]
    pid: i32,
    #[serde(rename = "started")]
    started: Millis,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        match restart_daemon(context, std::env::current_exe()?).await? {
            Some(report) => println!("tetherline {} has restarted (pid {}).", report.version, report.pid),
            None => start::Args {}.run(context).await?,
        }
        Ok(())
    }
}

/// `None` if no daemon was running.
pub async fn restart_daemon(context: &Context, program: PathBuf) -> anyhow::Result<Option<StatusReport>> {
    let Some(old_daemon) = context.call_if_running(Restart { program }).await? else { return Ok(None) };
    let mut missing_polls = 0;
    let poll = async || match context.call_if_running(GetStatus).await {
        Ok(Some(report)) if report.started != old_daemon.started => Some(Ok(Some(report))),
        _ => {
            // A process has no arguments once it has ended, and for an instant while it changes program.
            missing_polls =
                if os::read_argv(Pid::from_raw(old_daemon.pid)).is_empty() { missing_polls + 1 } else { 0 };
            (missing_polls > MAX_MISSING_POLLS)
                .then(|| Err(anyhow!("the daemon did not come back; see `tetherline logs`")))
        }
    };
    poll_until("the daemon to come back", poll).await?
}

impl ControlCall for Restart {
    const NAME: &str = "restart";
    type Reply = OldDaemon;

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<OldDaemon> {
        if app.run_mode == RunMode::TerminalOnly {
            bail!(super::status::TERMINAL_ONLY_MESSAGE);
        }
        app.read_config().await.map_err(|error| error.context("the daemon goes on as it is"))?;
        app.request_exit(ExitAction::Restart(self.program));
        Ok(OldDaemon { pid: Pid::this().as_raw(), started: app.started_at })
    }
}
