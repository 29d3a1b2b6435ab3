//! Fault injection for tests. Not compiled into release builds.

use std::rc::Rc;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use tetherline_protocol::Millis;
use tetherline_protocol::hub::Caller;
use tetherline_runtime::fault_injection;

use super::Run;
use crate::app::App;
use crate::context::Context;
use crate::control::ControlCall;

#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    #[command(subcommand)]
    fault: InjectFault,
}

#[derive(clap::Subcommand, Serialize, Deserialize)]
pub enum InjectFault {
    /// Panic every actor whose name starts with this
    Panic { prefix: String },
    /// Move the wall clock
    #[command(allow_negative_numbers = true)]
    Clock { millis: Millis },
    /// Advance the wall clock as a suspension of the machine does
    Suspend { millis: Millis },
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        context.call(self.fault).await
    }
}

impl ControlCall for InjectFault {
    const NAME: &str = "sabotage";
    type Reply = ();

    async fn handle(self, _: &Rc<App>, _: Caller) -> anyhow::Result<()> {
        match self {
            Self::Panic { prefix } => {
                ensure!(fault_injection::panic_actors(&prefix) > 0, "no actor is named {prefix}")
            }
            Self::Clock { millis } => fault_injection::jump_clock(millis),
            Self::Suspend { millis } => fault_injection::simulate_suspension(millis),
        }
        Ok(())
    }
}

/// Lets a jump of the clock outlive a restart.
pub fn restore_clock() {
    if let Some(skew) = std::env::var("TETHERLINE_TEST_CLOCK").ok().and_then(|millis| millis.parse().ok()) {
        fault_injection::jump_clock(skew);
    }
}
