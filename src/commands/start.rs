use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context as _, bail};
use tokio::time::Instant;

use super::status::{GetStatus, StatusReport};
use super::{Run, pair};
use crate::context::{Context, ensure_no_errors};
use crate::logging;
use crate::terminal::build_missing_agent_notice;

const DAEMON_WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Run the daemon in the background
#[derive(clap::Args)]
pub struct Args {}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        if let Some(report) = context.call_if_running(GetStatus).await? {
            report.require_full_daemon()?;
            println!("tetherline is already running (pid {}).", report.pid);
            return Ok(());
        }
        let report = start_daemon(context, &std::env::current_exe()?).await?;
        pair::invite_first_owner(context, &report).await
    }
}

pub async fn start_daemon(context: &Context, program: &Path) -> anyhow::Result<StatusReport> {
    let loaded = context.load_config();
    ensure_no_errors(&loaded)?;
    loaded.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    eprint!("{}", build_missing_agent_notice(&loaded.config).unwrap_or_default());
    let directory = logging::get_log_directory(&loaded.config.data_dir);
    let stderr = directory.join("stderr.txt");
    let file = fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&directory)
        .and_then(|()| File::create(&stderr));
    let file =
        file.with_context(|| format!("cannot write in {}; choose another `data_dir`", directory.display()))?;
    let mut daemon = Command::new(program);
    daemon.args(["serve", "--detached"]).args(context.to_arguments()?);
    let mut daemon = daemon.stdin(Stdio::null()).stdout(Stdio::null()).stderr(file).spawn()?;
    let started = poll_until("the daemon to answer", async || match daemon.try_wait() {
        Ok(None) => context.call_if_running(GetStatus).await.ok().flatten().map(Some),
        _ => Some(None),
    });
    let Some(report) = started.await? else {
        let reason = fs::read_to_string(stderr).unwrap_or_default();
        bail!("the daemon did not start: {}", reason.trim().trim_start_matches("tetherline: "));
    };
    println!("tetherline is running (pid {}). `tetherline status` shows how it is.", report.pid);
    Ok(report)
}

/// Calls `poll` until it returns a value or `DAEMON_WAIT_TIMEOUT` passes. `description` is for the error.
pub async fn poll_until<T>(description: &str, mut poll: impl AsyncFnMut() -> Option<T>) -> anyhow::Result<T> {
    let deadline = Instant::now() + DAEMON_WAIT_TIMEOUT;
    while Instant::now() < deadline {
        if let Ok(Some(found)) = tokio::time::timeout_at(deadline, poll()).await {
            return Ok(found);
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    bail!("gave up waiting for {description}; see `tetherline logs`")
}
