//! Runs a child process with a timeout and an output limit, and kills its process group afterwards.

mod shell_process;

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tetherline_config::Config;
use tetherline_runtime::clock;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

pub use self::shell_process::ShellProcess;

pub struct CommandOutput {
    /// `None` if the command timed out.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
    /// There was more output than the limit.
    pub is_truncated: bool,
}

impl CommandOutput {
    /// Returns stdout if the command succeeded, otherwise the failure reason.
    pub fn into_result(self) -> Result<String, String> {
        match self.status {
            Some(status) if status.success() => Ok(self.stdout),
            Some(status) if self.stderr.trim().is_empty() => Err(status.to_string()),
            Some(_) => Err(self.stderr.trim().to_owned()),
            None => Err("the command timed out".to_owned()),
        }
    }
}

/// A command whose environment holds none of the platforms' secrets.
pub fn build_command(config: &Config, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let secrets = config.excluded_secrets();
    command.stdin(Stdio::null());
    for (name, value) in std::env::vars_os() {
        if secrets.iter().any(|secret| value.to_string_lossy().contains(secret)) {
            command.env_remove(name);
        }
    }
    command
}

/// Builds a command that runs `line` in the configured shell, with stderr redirected to stdout. Arguments
/// added to the command reach `line` as `"$@"`.
pub fn build_shell_command(config: &Config, line: &str, work_dir: &Path) -> Command {
    let profile = config.shell_profile.as_deref().unwrap_or_default();
    let mut command = build_command(config, &config.shell);
    command.arg("-c").arg(format!("exec 2>&1\n{profile}\n{line}")).arg(&config.shell).current_dir(work_dir);
    command
}

pub async fn run_command(
    command: &mut Command,
    timeout: Duration,
    max_bytes: u64,
) -> io::Result<CommandOutput> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
    let mut child = command.spawn()?;
    let _group = ProcessGroupGuard(child.id().and_then(|id| i32::try_from(id).ok()).map(Pid::from_raw));
    let mut output = Vec::new();
    let mut errors = Vec::new();
    let stdout = child.stdout.take();
    let stderr = child.stderr.take();
    let finished = async {
        let (_, _, status) = tokio::join!(
            read_bounded(stdout, &mut output, max_bytes + 1),
            read_bounded(stderr, &mut errors, 4096),
            child.wait()
        );
        status
    };
    let status = tokio::select! { status = finished => Some(status?), () = clock::sleep(timeout) => None };
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(CommandOutput {
        status,
        is_truncated: output.len() as u64 > max_bytes,
        stdout: text(&output),
        stderr: text(&errors),
    })
}

/// Reads up to `max_bytes` into `buffer` and discards the rest, so that the writer never blocks.
async fn read_bounded(
    stream: Option<impl AsyncRead + Unpin>,
    buffer: &mut Vec<u8>,
    max_bytes: u64,
) -> io::Result<()> {
    let Some(mut stream) = stream else { return Ok(()) };
    let mut head = (&mut stream).take(max_bytes);
    while head.read_buf(buffer).await? > 0 {}
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop)
}

struct ProcessGroupGuard(Option<Pid>);

impl Drop for ProcessGroupGuard {
    fn drop(&mut self) {
        self.0.map(|leader| killpg(leader, Signal::SIGKILL));
    }
}
