use std::rc::Rc;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use tetherline_protocol::hub::{Caller, Hub};

use super::Run;
use crate::app::App;
use crate::context::Context;
use crate::control::ControlCall;

/// End a person's pairing at once
#[derive(clap::Args)]
pub struct Args {
    /// Their id, as `pair --list` shows it
    who: String,
}

#[derive(Serialize, Deserialize)]
pub struct Unpair(String);

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let removed_count = context.call(Unpair(self.who.clone())).await?;
        ensure!(
            removed_count > 0,
            "{} is not paired; see `tetherline pair --list`, and `allow_from` in the config",
            self.who
        );
        println!("{} is no longer paired.", self.who);
        Ok(())
    }
}

impl ControlCall for Unpair {
    const NAME: &str = "unpair";
    type Reply = usize;

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<usize> {
        Ok(app.hub.unpair(&self.0).await?)
    }
}
