//! The keeper: the process that owns one agent's pipes and outlives the daemon.
//!
//! It is this binary in a mode with no runtime, and it knows no agent protocol. `docs/keeper.md`
//! describes what it promises.

mod agent;
pub(crate) mod commands;
pub(crate) mod connect;
pub(crate) mod control_proxy;
mod event_loop;
mod peer;
pub(crate) mod relay;
mod shell;
mod spool;
mod tree;
pub(crate) mod wire;

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::ExitCode;

/// Runs `tetherline keeper ARGS`. `args` are the arguments after `keeper`.
pub fn main(args: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
    let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
    let result = match args.split_first().map(|(mode, rest)| (mode.to_str(), rest)) {
        Some((Some("hold"), [dir])) => event_loop::run(Path::new(dir)),
        Some((Some("relay"), [name])) => relay::run(name),
        Some((Some("codex-bridge"), [socket])) => crate::codex::shared::run_bridge(Path::new(socket)),
        Some((Some("shell"), [program, arguments @ ..])) => shell::run_command(program, arguments),
        Some((Some("commands"), [])) => commands::run(),
        Some((Some("transcripts"), [limit])) => {
            crate::claude::transcripts::print_sessions(limit.to_string_lossy().parse().unwrap_or(usize::MAX))
        }
        _ => Err(io::Error::other("only the daemon runs this command")),
    };
    result.map_or_else(
        |error| {
            eprintln!("tetherline keeper: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
