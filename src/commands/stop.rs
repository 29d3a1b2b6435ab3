use std::rc::Rc;

use serde::{Deserialize, Serialize};
use tetherline_protocol::hub::Caller;

use super::Run;
use super::start::poll_until;
use crate::app::{self, App, ExitAction};
use crate::context::{Context, ensure_no_errors};
use crate::control::ControlCall;

/// Stop the daemon and every agent
#[derive(clap::Args)]
pub struct Args {}

#[derive(Serialize, Deserialize)]
pub struct Stop;

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        if stop_daemon(context).await? {
            println!("tetherline has stopped.");
        } else {
            ensure_no_errors(&context.load_config())?;
            println!("tetherline is not running.");
        }
        Ok(())
    }
}

/// Stops the daemon and waits until the data directory is unlocked. Returns `false` if none was running.
pub async fn stop_daemon(context: &Context) -> anyhow::Result<bool> {
    let data_dir = context.resolve_data_dir();
    if !app::is_data_dir_locked(&data_dir) {
        return Ok(false);
    }
    // A daemon that is still starting does not listen yet, so the call is repeated.
    let mut is_stop_sent = false;
    let poll = async || {
        is_stop_sent = is_stop_sent || matches!(context.call_if_running(Stop).await, Ok(Some(())));
        (!app::is_data_dir_locked(&data_dir)).then_some(true)
    };
    poll_until("the daemon to stop", poll).await
}

impl ControlCall for Stop {
    const NAME: &str = "stop";
    type Reply = ();

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<()> {
        app.request_exit(ExitAction::Stop);
        Ok(())
    }
}
