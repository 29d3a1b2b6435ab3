use std::rc::Rc;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use tetherline_protocol::hub::{Caller, Destination};

use super::Run;
use crate::app::App;
use crate::context::Context;
use crate::control::ControlCall;
use crate::output::escape_control_chars;

/// Hand a message to another project
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run a message as a turn of another project, and print its answer
    Send(Relay),
}

#[derive(clap::Args, Serialize, Deserialize)]
pub struct Relay {
    /// The project
    #[arg(short, long, value_name = "PROJECT")]
    #[serde(rename = "to")]
    to: String,
    /// The chat in which it runs, where that project has several
    #[arg(short, long, value_name = "KEY", alias = "session-key")]
    #[serde(rename = "session")]
    session: Option<String>,
    /// The message
    #[arg(required = true)]
    #[serde(rename = "text")]
    text: Vec<String>,
}

impl Run for Args {
    const FOR_AGENTS: bool = true;

    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let Action::Send(relay) = self.action;
        ensure!(!relay.text.concat().trim().is_empty(), "the message is empty");
        println!("{}", escape_control_chars(&context.call(relay).await?));
        Ok(())
    }
}

impl ControlCall for Relay {
    const NAME: &str = "relay";
    const FOR_AGENTS: bool = true;
    type Reply = String;

    async fn handle(self, app: &Rc<App>, caller: Caller) -> anyhow::Result<String> {
        let to = Destination { project: Some(self.to), session: self.session, ..Destination::default() };
        Ok(app.hub.relay(caller, to, self.text.join(" ")).await?)
    }
}
