//! The command line, and the wiring of the supervision tree.

mod app;
mod commands;
mod context;
mod control;
mod logging;
mod output;
mod terminal;

use std::ffi::{OsStr, OsString};
use std::process::ExitCode;

use clap::Parser;
use tetherline_hub::scaler;
use tetherline_runtime::redact;

use crate::commands::{AlreadyReported, Command};
use crate::context::Context;

/// Each thread reserves a 2 MiB stack. Tokio's default of 512 lets a start with ten projects create over 100.
const MAX_BLOCKING_THREADS: usize = 48;

/// Drive the coding agents on your machine from your chat apps.
///
/// With no command it serves in the foreground. `tetherline init` sets up a chat platform.
#[derive(Parser)]
#[command(name = "tetherline", bin_name = "tetherline", version)]
pub struct Cli {
    #[command(flatten)]
    context: Context,
    #[command(subcommand)]
    command: Option<Command>,
}

fn main() -> ExitCode {
    // A keeper runs beside every agent, so it must skip the cost of all later initialization.
    match std::env::args_os().nth(1).as_deref().and_then(OsStr::to_str) {
        Some("keeper") => return tetherline_agents::keeper::main(std::env::args_os().skip(2)),
        Some(scaler::COMMAND) => return scaler::main(std::env::args_os().skip(1)),
        _ => {}
    }
    let Cli { context, command } = Cli::parse_from(std::env::args_os().map(normalize_legacy_flag));
    output::exit_on_broken_pipe();
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let system = match builder.enable_all().max_blocking_threads(MAX_BLOCKING_THREADS).build() {
        Ok(runtime) => actix::System::with_tokio_rt(|| runtime),
        Err(error) => {
            eprintln!("tetherline: cannot start the async runtime: {error}");
            return ExitCode::FAILURE;
        }
    };
    let result = system.block_on(command.unwrap_or_default().run(&context));
    // Dropping the runtime would wait for a read of standard input that may never end.
    std::mem::forget(system);
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<AlreadyReported>() => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("tetherline: {}", output::escape_control_chars(&redact::scrub(&format!("{error:#}"))));
            ExitCode::FAILURE
        }
    }
}

/// Accepts `-config` and `-version` with one dash, as cc-connect does.
fn normalize_legacy_flag(argument: OsString) -> OsString {
    match argument.to_str() {
        Some(flag) if flag == "-config" || flag == "-version" || flag.starts_with("-config=") => {
            format!("-{flag}").into()
        }
        _ => argument,
    }
}
