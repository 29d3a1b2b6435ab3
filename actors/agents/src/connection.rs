//! The daemon's end of a connection to a keeper: a socket, or a runner's standard input and output.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream as StdStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use tetherline_runtime::redact;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::Child;
use tokio::task::JoinHandle;

use crate::driver::ProcessExit;
use crate::keeper::connect;
use crate::keeper::wire::{ExitInfo, Frame, RELAY_GREETING};
use crate::text;

const READ_SIZE: usize = 4096;
/// The limit on a runner's output before the relay's greeting, and on its captured stderr.
const MAX_BANNER_BYTES: usize = 64 << 10;

pub struct KeeperConnection {
    pub reader: FrameReader,
    pub writer: OwnedWriteHalf,
}

pub struct FrameReader {
    stream: OwnedReadHalf,
    buffer: BytesMut,
    runner_process: Option<RunnerProcess>,
}

/// A runner's process, such as `ssh`.
struct RunnerProcess {
    /// Killed when the link is dropped.
    _process: Child,
    stderr: JoinHandle<String>,
}

impl KeeperConnection {
    /// Reaches the keeper of `dir`, or starts one. It waits for nothing but the kernel.
    pub fn connect_local(dir: &Path, excluded_variables: &[OsString]) -> io::Result<Self> {
        if let Some(stream) = connect::try_connect(dir)? {
            return Self::from_stream(stream, None);
        }
        let (command, stream) = connect::build_keeper_command(dir)?;
        remove_env_variables(excluded_variables, command).spawn()?;
        Self::from_stream(stream, None)
    }

    /// Starts a relay to the keeper of the run `name`. Call [`FrameReader::read_greeting`] first.
    pub fn connect_via_runner(
        prefix: &[String],
        name: &OsStr,
        excluded_variables: &[OsString],
    ) -> io::Result<Self> {
        let (program, args) = prefix.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let (daemon_end, runner_end) = StdStream::pair()?;
        let mut command = Command::new(program);
        command.args(args).args(["tetherline", "keeper", "relay"]).arg(name).process_group(0);
        command
            .stdin(OwnedFd::from(runner_end.try_clone()?))
            .stdout(OwnedFd::from(runner_end))
            .stderr(Stdio::piped());
        let spawned = remove_env_variables(excluded_variables, command).kill_on_drop(true).spawn();
        let mut process =
            spawned.map_err(|error| io::Error::other(format!("`{program}` cannot be run: {error}")))?;
        let mut stderr =
            process.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?.take(MAX_BANNER_BYTES as u64);
        let stderr = tokio::spawn(async move {
            let mut output = Vec::new();
            let _ = stderr.read_to_end(&mut output).await;
            let _ = tokio::io::copy(stderr.get_mut(), &mut tokio::io::sink()).await;
            String::from_utf8_lossy_owned(output)
        });
        Self::from_stream(daemon_end, Some(RunnerProcess { _process: process, stderr }))
    }

    fn from_stream(stream: StdStream, runner_process: Option<RunnerProcess>) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        let (read_half, writer) = UnixStream::from_std(stream)?.into_split();
        Ok(Self {
            reader: FrameReader { stream: read_half, buffer: BytesMut::new(), runner_process },
            writer,
        })
    }
}

impl FrameReader {
    /// Safe to cancel. The end of the link is an error.
    pub async fn next_frame(&mut self) -> io::Result<Frame> {
        loop {
            if let Some(frame) = Frame::decode(&mut self.buffer)? {
                return Ok(frame);
            }
            self.fill_buffer().await?;
        }
    }

    /// Skips a login shell's output, and returns the runner's directory for received files.
    pub async fn read_greeting(&mut self) -> io::Result<PathBuf> {
        while self.buffer.len() < MAX_BANNER_BYTES {
            if let Some(at) = memchr::memmem::find(&self.buffer, RELAY_GREETING) {
                self.buffer.advance(at + RELAY_GREETING.len());
                return Ok(OsStr::from_bytes(&self.next_frame().await?.payload).into());
            }
            self.fill_buffer().await?;
        }
        Err(io::Error::other("it did not start `tetherline keeper`"))
    }

    /// Returns the end of the runner's stderr, which explains its failure.
    pub async fn read_runner_stderr(self) -> Option<String> {
        let mut runner_process = self.runner_process?;
        let output =
            tokio::time::timeout(Duration::from_secs(2), &mut runner_process.stderr).await.ok()?.ok()?;
        Some(text::truncate_stderr(&redact::scrub(&output))).filter(|output| !output.is_empty())
    }

    async fn fill_buffer(&mut self) -> io::Result<()> {
        if self.buffer.is_empty() {
            // An idle link holds no buffer.
            self.buffer = BytesMut::new();
            self.stream.readable().await?;
        }
        self.buffer.reserve(READ_SIZE.max(self.buffer.len()));
        match self.stream.read_buf(&mut self.buffer).await? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the link was closed")),
            _ => Ok(()),
        }
    }
}

/// Returns `None` if the keeper terminated the agent.
pub fn to_process_exit(exit_info: ExitInfo) -> Option<ProcessExit> {
    Some(ProcessExit {
        status: exit_info.status?,
        stderr: text::truncate_stderr(&redact::scrub(&exit_info.stderr)),
    })
}

fn remove_env_variables(variables: &[OsString], mut command: Command) -> tokio::process::Command {
    for name in variables {
        command.env_remove(name);
    }
    command.into()
}
