//! The minimum version of each agent for the protections that tetherline relies on.

use semver::Version;
use tetherline_protocol::agent::{Failure, Program};

use crate::driver::SpawnSpec;
use crate::probe::ProbeProcess;
use crate::{Launcher, registry};

/// The agent kind, its minimum version, and the protection that older versions may lack.
const MINIMUM_VERSIONS: &[(&str, Version, &str)] = &[
    (
        "claudecode",
        Version::new(2, 1, 248),
        "keeping `@file` and slash commands in other people's text from being expanded",
    ),
    (
        "codex",
        Version::new(0, 150, 0),
        "sending every approval to the chat, and trusting a directory without recording it",
    ),
    ("gemini", Version::new(0, 39, 1), "ignoring the settings of untrusted directories"),
    ("opencode", Version::new(1, 1, 10), "keeping web pages from running commands through its local server"),
];

/// Fails if `reported`, any text that contains a version, is below the minimum for `kind`.
/// Text without a version passes, and so does 0.0.0, which a build from source reports.
pub fn check_version(kind: &str, reported: &str) -> Result<(), Failure> {
    let minimum = MINIMUM_VERSIONS.iter().find(|(name, ..)| *name == kind).map(|(_, minimum, _)| minimum);
    match parse_version(reported).filter(|version| *version != Version::new(0, 0, 0)).zip(minimum) {
        Some((version, minimum)) if version < *minimum => {
            Err(build_version_failure(kind, &version.to_string()))
        }
        _ => Ok(()),
    }
}

pub fn build_version_failure(kind: &str, installed: &str) -> Failure {
    let requirement = MINIMUM_VERSIONS.iter().find(|(name, ..)| *name == kind);
    let (minimum, protection) = requirement
        .map(|(_, minimum, protection)| (minimum.to_string(), (*protection).to_owned()))
        .unwrap_or_default();
    Failure::UnsupportedVersion { installed: installed.to_owned(), minimum, protection }
}

/// Returns the first `MAJOR.MINOR.PATCH` in `text`, ignoring any pre-release suffix.
fn parse_version(text: &str) -> Option<Version> {
    text.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| word.parse().ok())
}

/// Runs `program` with `--version` and checks the output.
pub async fn check_installed_version(launcher: &Launcher, program: &Program) -> Result<(), Failure> {
    let (kind, _) = registry::find_kind(&program.kind)?;
    if MINIMUM_VERSIONS.iter().all(|(name, ..)| *name != kind.name) {
        return Ok(());
    }
    let mut spawn = SpawnSpec::for_program(kind, program);
    spawn.args(["--version"]);
    let (output, _) = ProbeProcess::start(launcher, kind, program, spawn).await?.read_to_end().await;
    check_version(kind.name, &output)
}
