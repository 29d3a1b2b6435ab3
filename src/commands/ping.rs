use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};
use futures_util::future::join_all;
use serde::Serialize;
use tetherline_config::Config;
use tetherline_platforms::BotSettings;
use tetherline_protocol::ids::BotId;
use tetherline_runtime::redact;

use super::{AlreadyReported, Run};
use crate::app::collect_bot_settings;
use crate::context::Context;
use crate::output::{format_table, print_json};

const PING_TIMEOUT: Duration = Duration::from_secs(20);

/// Check that each platform can be reached and takes its credentials
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
pub struct PingResult {
    #[serde(rename = "bot")]
    pub bot: BotId,
    #[serde(rename = "ok")]
    pub ok: bool,
    /// The bot's name on the platform, or what went wrong.
    #[serde(rename = "detail")]
    pub detail: String,
    #[serde(rename = "millis")]
    pub millis: u128,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let results = ping_all(&context.load_valid_config()?).await;
        if self.json {
            print_json(&results)?;
        } else if results.is_empty() {
            println!("No platform is configured; `tetherline init` adds one.");
        } else {
            let format_status = |result: &PingResult| {
                if result.ok { format!("ok, {} ms", result.millis) } else { "failed".to_owned() }
            };
            print!(
                "{}",
                format_table(results.iter().map(|result| [
                    result.bot.to_string(),
                    format_status(result),
                    result.detail.clone()
                ]))
            );
        }
        ensure!(results.iter().all(|result| result.ok), AlreadyReported);
        Ok(())
    }
}

pub async fn ping_all(config: &Config) -> Vec<PingResult> {
    let ping = async |(bot, settings): (BotId, Result<BotSettings, String>)| {
        let started_at = Instant::now();
        let check = async {
            tokio::time::timeout(
                PING_TIMEOUT,
                settings.map_err(|reason| anyhow!(reason))?.check_credentials(),
            )
            .await?
        };
        let (ok, detail) = match check.await {
            Ok(name) => (true, name),
            Err(error) if error.is::<tokio::time::error::Elapsed>() => {
                (false, format!("no response within {} s", PING_TIMEOUT.as_secs()))
            }
            Err(error) => (false, format!("{error:#}")),
        };
        PingResult {
            bot,
            ok,
            detail: redact::scrub(&detail).into_owned(),
            millis: started_at.elapsed().as_millis(),
        }
    };
    join_all(collect_bot_settings(config).into_iter().map(ping)).await
}
