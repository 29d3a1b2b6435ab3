//! The agent's process and its three pipes.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::{env, fs};

use bytes::{Buf, Bytes};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use tetherline_runtime::os::{self, Pid};

use super::tree::RUN_DIR_VARIABLE;
use super::wire::{MAX_PAYLOAD_BYTES, SELF_PLACEHOLDER, StartError, StartRequest};
use crate::driver::RUN_DIR;

const STDERR_TAIL_BYTES: usize = 4096;

/// A pipe is `None` once it is closed. The default value represents an agent that has exited.
#[derive(Default)]
pub struct AgentChild {
    pub pid: Option<Pid>,
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    /// Kept open but not read, so that the agent can exit cleanly.
    ignored_stdout: Option<ChildStdout>,
    pending_writes: VecDeque<Bytes>,
    stderr_tail: Vec<u8>,
}

impl AgentChild {
    pub fn start(start: &StartRequest, dir: &Path) -> Result<Self, StartError> {
        let work_dir = expand_home(&start.work_dir);
        if !work_dir.is_dir() {
            let missing = work_dir.display();
            return Err(StartError::Other(format!(
                "its work directory {missing} does not exist: create it or change `work_dir`"
            )));
        }
        let expand_run_dir = |text: &String| text.replace(RUN_DIR, &dir.to_string_lossy());
        let path =
            start.env.get("PATH").map(|path| expand_run_dir(path).into()).or_else(|| env::var_os("PATH"));
        let finder = ProgramFinder { path: path.unwrap_or_default(), work_dir: &work_dir };
        for program in &start.required_programs {
            finder.find(program, &[])?;
        }
        let (program, args) =
            start.argv.split_first().ok_or(StartError::Other("`cmd` names no program".into()))?;
        let program = finder.find(program, &start.fallbacks)?;

        let mut command = Command::new(&program);
        for name in &start.unset {
            command.env_remove(name);
        }
        command.envs(start.env.iter().map(|(name, value)| (name, expand_run_dir(value))));
        command
            .args(args.iter().map(expand_run_dir))
            .env(RUN_DIR_VARIABLE, dir)
            .env("PWD", &work_dir)
            .current_dir(&work_dir);
        let written = start.files.iter().try_for_each(|(name, content)| fs::write(dir.join(name), content));
        written
            .and_then(|()| Self::spawn(command))
            .map_err(|error| StartError::Other(format!("{} cannot be started: {error}", program.display())))
    }

    fn spawn(mut command: Command) -> io::Result<Self> {
        // In a group of its own, a tool's `kill 0` does not reach the keeper.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn()?;
        Ok(Self {
            pid: Some(Pid::from_raw(child.id().cast_signed())),
            stdin: child.stdin.map(set_nonblocking).transpose()?,
            stdout: child.stdout.map(set_nonblocking).transpose()?,
            stderr: child.stderr.map(set_nonblocking).transpose()?,
            ..Self::default()
        })
    }

    /// Closes the agent's stdin and stops reading its stdout.
    pub fn close_pipes(&mut self) {
        (self.stdin, self.ignored_stdout) = (None, self.stdout.take());
    }

    pub fn has_pending_writes(&self) -> bool {
        !self.pending_writes.is_empty()
    }

    /// Bounds the keeper's memory when the agent does not read its stdin.
    pub fn is_write_queue_full(&self) -> bool {
        self.pending_writes.iter().map(Bytes::len).sum::<usize>() > 2 * MAX_PAYLOAD_BYTES
    }

    pub fn enqueue_write(&mut self, bytes: Bytes) {
        self.pending_writes.push_back(bytes);
    }

    /// Writes `pending_writes` to stdin until the pipe would block.
    pub fn flush_writes(&mut self) {
        while let (Some(stdin), Some(bytes)) = (&mut self.stdin, self.pending_writes.front_mut()) {
            match stdin.write(bytes) {
                Ok(count) if count < bytes.len() => return bytes.advance(count),
                Ok(_) => drop(self.pending_writes.pop_front()),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(_) => self.stdin = None,
            }
        }
        self.pending_writes.clear();
    }

    pub fn read_stdout<'a>(&mut self, buffer: &'a mut [u8]) -> &'a [u8] {
        read_available(&mut self.stdout, buffer)
    }

    /// Reads stderr into the tail buffer. Returns `false` if nothing was available.
    pub fn read_stderr(&mut self, buffer: &mut [u8]) -> bool {
        let bytes = read_available(&mut self.stderr, buffer);
        self.stderr_tail.extend_from_slice(bytes);
        self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL_BYTES));
        !bytes.is_empty()
    }

    pub fn stderr_tail(&self) -> String {
        String::from_utf8_lossy(&self.stderr_tail).into_owned()
    }
}

struct ProgramFinder<'a> {
    path: OsString,
    work_dir: &'a Path,
}

impl ProgramFinder<'_> {
    fn find(&self, program: &str, fallbacks: &[String]) -> Result<PathBuf, StartError> {
        if program == SELF_PLACEHOLDER {
            return os::current_executable().map_err(|error| StartError::Other(error.to_string()));
        }
        let mut candidates = [program].into_iter().chain(fallbacks.iter().map(String::as_str));
        let found = candidates.find_map(|candidate| {
            which::which_in(expand_home(Path::new(candidate)), Some(&self.path), self.work_dir).ok()
        });
        found.ok_or_else(|| {
            let first = match Path::new(program).parent().filter(|_| program.contains('/')) {
                Some(directory) => directory.display().to_string(),
                None => format!("PATH ({})", self.path.display()),
            };
            StartError::NotFound {
                program: program.to_owned(),
                search_path: [&[first], fallbacks].concat().join(", "),
            }
        })
    }
}

/// Expands a leading `~`. Only the keeper knows the home directory of its machine.
pub fn expand_home(path: &Path) -> PathBuf {
    let expanded = path.strip_prefix("~").ok().zip(env::home_dir()).map(|(rest, home)| home.join(rest));
    expanded.unwrap_or_else(|| path.to_owned())
}

fn set_nonblocking<P: AsFd>(pipe: P) -> io::Result<P> {
    fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(pipe)
}

fn read_available<'a>(pipe: &mut Option<impl Read>, buffer: &'a mut [u8]) -> &'a [u8] {
    match pipe.as_mut().map(|pipe| pipe.read(buffer)) {
        Some(Ok(count @ 1..)) => return &buffer[..count],
        Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
        _ => *pipe = None,
    }
    &[]
}
