//! Runs a user's shell command under `tetherline keeper shell`, which terminates the command's
//! whole process tree when its socket to this process closes. A crash therefore leaves no orphan.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tetherline_runtime::{clock, os};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use super::CommandOutput;

/// Descendants that are alive this long after the shell's exit count as background processes.
const BACKGROUND_THRESHOLD: Duration = Duration::from_millis(300);
const READ_BUFFER_BYTES: usize = 16 * 1024;

/// A shell command and its descendants. Dropping it terminates them all.
pub struct ShellProcess {
    keeper: Child,
    socket: BufReader<UnixStream>,
    output: OutputReader,
    has_background_processes: bool,
}

/// Retains the start of the merged stdout and stderr. The rest is drained so that no writer blocks.
struct OutputReader {
    pipe: pipe::Receiver,
    bytes: Vec<u8>,
    max_bytes: usize,
    is_truncated: bool,
}

impl OutputReader {
    /// Reads to the end of the pipe. It is cancellation safe.
    async fn read_to_end(&mut self) {
        let mut buffer = vec![0; READ_BUFFER_BYTES];
        while let Ok(byte_count @ 1..) = self.pipe.read(&mut buffer).await {
            let capacity = self.max_bytes.saturating_sub(self.bytes.len());
            self.bytes.extend(buffer.iter().take(byte_count.min(capacity)));
            self.is_truncated |= byte_count > capacity;
        }
    }
}

impl ShellProcess {
    /// Runs the program, arguments, environment and directory of `shell_command` under a keeper.
    pub fn spawn(shell_command: &Command, max_output_bytes: u64) -> io::Result<Self> {
        let shell_command = shell_command.as_std();
        let mut command = Command::new(os::current_executable()?);
        command.arg0("tetherline").args(["keeper", "shell"]);
        command.arg(shell_command.get_program()).args(shell_command.get_args());
        for (name, value) in shell_command.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(work_dir) = shell_command.get_current_dir() {
            command.current_dir(work_dir);
        }
        let (socket, keeper_socket) = std::os::unix::net::UnixStream::pair()?;
        let (reader, writer) = io::pipe()?;
        socket.set_nonblocking(true)?;
        command.stdin(Stdio::from(OwnedFd::from(keeper_socket))).stderr(writer.try_clone()?).stdout(writer);
        Ok(Self {
            keeper: command.spawn()?,
            socket: BufReader::new(UnixStream::from_std(socket)?),
            output: OutputReader {
                pipe: pipe::Receiver::from_owned_fd(reader.into())?,
                bytes: Vec::new(),
                max_bytes: usize::try_from(max_output_bytes).unwrap_or(usize::MAX),
                is_truncated: false,
            },
            has_background_processes: false,
        })
    }

    /// Waits for the shell itself to exit. After `timeout` the whole tree is terminated.
    pub async fn wait_for_shell(&mut self, timeout: Duration) -> io::Result<CommandOutput> {
        let mut status_line = String::new();
        let drain_output = async {
            self.output.read_to_end().await;
            std::future::pending::<()>().await;
        };
        let has_exited = tokio::select! {
            result = self.socket.read_line(&mut status_line) => result.map(|_| true)?,
            () = drain_output => false,
            () = clock::sleep(timeout) => false,
        };
        let status = if has_exited {
            self.has_background_processes =
                tokio::time::timeout(BACKGROUND_THRESHOLD, self.wait_for_tree()).await.is_err();
            // With no status, the keeper failed, and the output holds its error.
            match status_line.trim_end().parse() {
                Ok(raw_status) => Some(ExitStatus::from_raw(raw_status)),
                Err(_) => {
                    return Err(io::Error::other(String::from_utf8_lossy(self.output.bytes.trim_ascii())));
                }
            }
        } else {
            self.terminate().await;
            None
        };
        let stdout = String::from_utf8_lossy(&self.output.bytes).into_owned();
        Ok(CommandOutput { status, stdout, stderr: String::new(), is_truncated: self.output.is_truncated })
    }

    /// Whether descendants outlived the shell, as with `npm run dev &`.
    pub fn has_background_processes(&self) -> bool {
        self.has_background_processes
    }

    /// Waits until the keeper, and so every descendant, has exited.
    pub async fn wait_for_tree(&mut self) {
        self.output.read_to_end().await;
        drop(self.keeper.wait().await);
    }

    /// Terminates every descendant, and waits until they have exited.
    pub async fn terminate(&mut self) {
        drop(self.socket.shutdown().await);
        // A descendant that cannot be killed may hold the pipe open, so only the keeper is awaited.
        tokio::select! {
            () = self.output.read_to_end() => drop(self.keeper.wait().await),
            _ = self.keeper.wait() => {}
        }
    }
}
