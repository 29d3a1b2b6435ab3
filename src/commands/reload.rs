use std::rc::Rc;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use tetherline_protocol::hub::{Caller, Hub};

use super::Run;
use crate::app::App;
use crate::context::Context;
use crate::control::ControlCall;

/// Apply the config file again; only what changed restarts
#[derive(clap::Args)]
pub struct Args {}

/// Answered with the file's warnings.
#[derive(Default, Serialize, Deserialize)]
pub struct Reload {
    /// The action and the detail to audit, where a command changed the file.
    #[serde(rename = "change")]
    pub change: Option<(String, String)>,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        context.call(Reload::default()).await?.iter().for_each(|warning| eprintln!("warning: {warning}"));
        println!("The config is reloaded.");
        Ok(())
    }
}

/// Fails if `daemon_warnings` has any that this process lacks, as when a variable is only set here.
pub fn ensure_same_warnings(context: &Context, daemon_warnings: &[String]) -> anyhow::Result<()> {
    let local_warnings: Vec<_> = context.load_config().warnings.iter().map(ToString::to_string).collect();
    let extra: String = daemon_warnings
        .iter()
        .filter(|warning| !local_warnings.contains(warning))
        .map(|warning| format!("\n  {warning}"))
        .collect();
    ensure!(
        extra.is_empty(),
        "the file is written, but the running daemon has another environment than this shell:{extra}\n\
         To give it this one, run `tetherline stop` and `tetherline start`, or `tetherline daemon install` for a service."
    );
    Ok(())
}

impl ControlCall for Reload {
    const NAME: &str = "reload";
    type Reply = Vec<String>;

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<Vec<String>> {
        if let Some((action, detail)) = &self.change {
            app.hub.record_audit(super::audit::ACTOR, action, detail).await?;
        }
        app.reload().await
    }
}
