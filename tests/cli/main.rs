//! The command line, through the real binary.

mod config;
mod desk;
mod directory_trust;
mod doctor;
mod import;
mod init;
mod lifecycle;
mod maintenance;
mod provider;
mod send;
mod service;
mod skill;
mod storage;
mod terminal;
mod update;

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use serde_json::Value;
use tetherline_fixtures::{CommandOutput, Daemon, DaemonBuilder};

/// A home with no config file, in which a daemon takes any free port.
fn builder_without_config() -> DaemonBuilder {
    Daemon::builder().raw_config("").env("TETHERLINE_WEB_LISTEN", "127.0.0.1:0")
}

/// Runs a subcommand, asserts exit code 1, and returns its stdout and stderr.
#[track_caller]
fn expect_cli_failure(daemon: &Daemon, arguments: &[&str]) -> String {
    let output = daemon.run_cli(arguments);
    assert_eq!(output.code, Some(1), "{output:?}");
    output.stdout + &output.stderr
}

fn run_with_stdin(daemon: &Daemon, arguments: &[&str], input: &str) -> CommandOutput {
    let mut command = daemon.build_command(arguments);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("failed to spawn tetherline");
    child.stdin.take().expect("stdin must be piped").write_all(input.as_bytes()).ok();
    let output = child.wait_with_output().expect("failed to wait for the subcommand");
    let text = |bytes| String::from_utf8(bytes).expect("the output must be UTF-8");
    CommandOutput { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

#[track_caller]
fn parse_json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in {text:?}"))
}

fn read_file(path: impl AsRef<Path>) -> String {
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

fn write_file(path: impl AsRef<Path>, text: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().expect("the directory must be set"))
        .and_then(|()| fs::write(path, text))
        .expect("failed to write to the test directory");
}

fn write_script(path: &Path, body: &str) {
    write_file(path, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(path, Permissions::from_mode(0o755)).expect("failed to write to the test directory");
}

fn get_file_mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).expect("the path must exist").permissions().mode() & 0o777
}

#[track_caller]
fn assert_contains_all(text: &str, expected: &[&str]) {
    expected
        .iter()
        .for_each(|substring| assert!(text.contains(substring), "{substring:?} is not in:\n{text}"));
}

#[test]
fn prints_version_and_shell_completions() {
    let daemon = builder_without_config().build();
    assert_eq!(
        daemon.expect_cli_success(&["--version"]),
        format!("tetherline {}\n", env!("CARGO_PKG_VERSION"))
    );
    assert_contains_all(
        &daemon.expect_cli_success(&["completions", "bash"]),
        &["support-bundle", "--no-archive"],
    );
}

#[test]
fn manual_lists_every_command() {
    let help = builder_without_config().build().expect_cli_success(&["--help"]);
    let commands =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let manual = read_file(tetherline_fixtures::get_project_path("docs/cli.md"));
    for command in commands.filter_map(|line| line.split_whitespace().next()) {
        assert!(manual.contains(&format!("`{command}")), "docs/cli.md lacks {command}");
    }
}

#[test]
fn commands_other_than_send_and_schedule_reject_agent_token() {
    let daemon = builder_without_config().env("TETHERLINE_TOKEN", "an agent's").build();
    let help = daemon.expect_cli_success(&["--help"]);
    let lines =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for command in lines.filter_map(|line| line.split_whitespace().next()) {
        let arguments: &[&str] = match command {
            "send" | "cron" | "timer" | "relay" | "help" => continue,
            "import" => &["cc-connect"],
            "ask" | "unpair" | "restore" => &["x"],
            "wechat" => &["status"],
            "provider" | "skill" => &["list"],
            "config" => &["check"],
            "daemon" => &["install", "--dry-run"],
            "completions" => &["bash"],
            _ => &[],
        };
        assert_contains_all(
            &expect_cli_failure(&daemon, &[&[command], arguments].concat()),
            &["an agent cannot"],
        );
    }
}
