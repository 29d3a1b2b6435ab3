mod checks;
mod smoke_test;

use std::path::PathBuf;

use anyhow::ensure;
use serde::Serialize;
use serde_json::json;
use tetherline_runtime::redact;

pub use self::checks::run_checks;
use super::{AlreadyReported, Run};
use crate::context::{Context, path_parser};
use crate::output::{escape_control_chars, print_json};

/// Find what is wrong with the setup, and say how to fix it
///
/// It calls no model unless an agent is named, as in: tetherline doctor claude "hello"
#[derive(clap::Args)]
pub struct Args {
    /// Run one real turn on this agent instead
    agent: Option<String>,
    /// The prompt of that turn
    #[arg(default_value = "Reply with the one word: ready")]
    prompt: Vec<String>,
    /// The agent's mode for that turn
    #[arg(long, requires = "agent")]
    mode: Option<String>,
    /// The directory for that turn
    #[arg(long, requires = "agent", value_name = "DIR", value_parser = path_parser())]
    cwd: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
pub struct Check {
    #[serde(rename = "name")]
    name: String,
    #[serde(rename = "status")]
    status: CheckStatus,
    #[serde(rename = "detail")]
    detail: String,
    #[serde(rename = "fix")]
    fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum CheckStatus {
    #[serde(rename = "ok")]
    Ok,
    #[serde(rename = "warn")]
    Warn,
    #[serde(rename = "fail")]
    Fail,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let checks = match &self.agent {
            Some(agent) => {
                vec![
                    smoke_test::run_smoke_test(
                        &context.load_valid_config()?,
                        agent,
                        self.prompt.join(" "),
                        self.mode,
                        self.cwd,
                    )
                    .await?,
                ]
            }
            None => run_checks(context).await,
        };
        let ok = checks.iter().all(|check| check.status != CheckStatus::Fail);
        if self.json {
            print_json(&json!({ "ok": ok, "checks": checks }))?;
        } else {
            print!("{}", format_checks(&checks));
        }
        ensure!(ok, AlreadyReported);
        Ok(())
    }
}

/// Runs the checks and formats them as Markdown, for `/doctor`.
pub async fn build_chat_report(context: &Context) -> String {
    format!("````\n{}````", format_checks(&run_checks(context).await))
}

fn format_checks(checks: &[Check]) -> String {
    let line = |check: &Check| {
        let label = match check.status {
            CheckStatus::Ok => "ok  ",
            CheckStatus::Warn => "warn",
            CheckStatus::Fail => "FAIL",
        };
        let fix = check.fix.as_ref().map(|fix| format!("      fix: {fix}\n")).unwrap_or_default();
        escape_control_chars(&format!("{label}  {}: {}\n{fix}", check.name, check.detail))
    };
    checks.iter().map(line).collect()
}

impl Check {
    fn ok(name: impl Into<String>, detail: impl AsRef<str>) -> Self {
        Self {
            name: name.into(),
            status: CheckStatus::Ok,
            detail: redact::scrub(detail.as_ref()).into_owned(),
            fix: None,
        }
    }

    fn warn(name: impl Into<String>, detail: impl AsRef<str>, fix: impl Into<String>) -> Self {
        Self { status: CheckStatus::Warn, fix: Some(fix.into()), ..Self::ok(name, detail) }
    }

    fn fail(name: impl Into<String>, detail: impl AsRef<str>, fix: impl Into<String>) -> Self {
        Self { status: CheckStatus::Fail, ..Self::warn(name, detail, fix) }
    }
}
