//! Agents that are a plain command, run once a turn: any program that takes a prompt and prints
//! text, the presets for Aider and Crush, and the built-in shell.

mod plain;
mod shell;

use tetherline_protocol::agent::{AgentCapabilities, AgentKind, Failure, Program, UsageReporting};

pub use self::plain::Plain;
pub use self::shell::Shell;
use crate::Launcher;
use crate::driver::{DriverOutput, SpawnSpec};
use crate::keeper::commands::CommandRequest;
use crate::probe::ProbeProcess;

const BASE_CAPABILITIES: AgentCapabilities = AgentCapabilities {
    approvals: false,
    owner_only: false,
    steer: false,
    compact: false,
    fork: false,
    live_settings: false,
    live_model: false,
    is_conversational: true,
    images: None,
    usage_reporting: UsageReporting::Never,
};

/// Returns the spawn spec of the `keeper commands` process, which runs `command` for each turn.
fn build_executor_spec(command: &SpawnSpec) -> SpawnSpec {
    SpawnSpec {
        required_programs: command.argv.iter().take(1).cloned().collect(),
        env: command.env.clone(),
        ..SpawnSpec::for_keeper_mode(["commands"])
    }
}

/// Checks that the program and the work directory exist, without running the program.
async fn check_installed(
    launcher: &Launcher,
    kind: &AgentKind,
    program: &Program,
    command: &SpawnSpec,
) -> Result<(), Failure> {
    ProbeProcess::start(launcher, kind, program, build_executor_spec(command)).await.map(drop)
}

fn send_request(request: &CommandRequest, output: &mut DriverOutput) {
    output.send(&serde_json::json!(request));
}
