//! The executor for programs that run one process per turn: the shell, Aider, Crush. It runs under a keeper
//! like any agent, and exchanges [`CommandRequest`] and [`CommandResponse`] as JSON lines.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use tetherline_runtime::os::{self, Pid};

use super::agent::expand_home;
use super::tree::{RUN_DIR_VARIABLE, TERM_TIMEOUT, signal_all};

/// Replaced in a job's arguments by the path of a file that contains its input.
pub const INPUT_FILE_PLACEHOLDER: &str = "{file}";
/// Of each output, this much of the start and of the end is kept.
const HEAD_TAIL_BYTES: usize = 512 << 10;
/// A background child may keep the pipes open, so they are awaited only this long after the job exits.
const PIPE_CLOSE_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
pub enum CommandRequest {
    #[serde(rename = "Run")]
    Run(Job),
    #[serde(rename = "Interrupt")]
    Interrupt,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    #[serde(rename = "argv")]
    pub argv: Vec<String>,
    /// Written to standard input, unless an argument contains [`INPUT_FILE_PLACEHOLDER`].
    #[serde(rename = "input")]
    pub input: Option<String>,
    /// Standard error counts as output, as in a terminal.
    #[serde(rename = "merge_stderr")]
    pub merge_stderr: bool,
}

#[derive(Serialize, Deserialize)]
pub enum CommandResponse {
    #[serde(rename = "Output")]
    Output(String),
    #[serde(rename = "Done")]
    Done {
        #[serde(rename = "output")]
        output: String,
        #[serde(rename = "stderr")]
        stderr: String,
        #[serde(rename = "failure")]
        failure: Option<String>,
    },
}

enum Event {
    Request(CommandRequest),
    InputClosed,
    /// These carry the number of their job, since an earlier one's children may still write.
    Stdout(u64, Vec<u8>),
    Stderr(u64, Vec<u8>),
    PipeClosed(u64),
    Exited(io::Result<ExitStatus>),
}

pub fn run() -> io::Result<()> {
    os::set_process_name(c"agent-commands");
    let (sender, events) = sync_channel(16);
    let request_sender = sender.clone();
    thread::spawn(move || {
        let lines = io::stdin().lines().map_while(Result::ok);
        let read = lines.filter_map(|line| serde_json::from_str(&line).ok()).map(Event::Request);
        read.chain([Event::InputClosed]).try_for_each(|event| request_sender.send(event))
    });
    for (job_id, event) in (0..).zip(&events) {
        match event {
            Event::Request(CommandRequest::Run(job)) => {
                write_response(&match spawn_job(&job, job_id, &sender) {
                    Ok(()) => wait_for_job(job_id, &events)?,
                    Err(error) => CommandResponse::Done {
                        output: String::new(),
                        stderr: error.to_string(),
                        failure: Some("not started".into()),
                    },
                })?
            }
            Event::InputClosed => break,
            _ => {}
        }
    }
    Ok(())
}

fn spawn_job(job: &Job, job_id: u64, sender: &SyncSender<Event>) -> io::Result<()> {
    let file = PathBuf::from(env::var_os(RUN_DIR_VARIABLE).ok_or(io::ErrorKind::NotFound)?).join("input.txt");
    fs::write(&file, job.input.as_deref().unwrap_or_default())?;
    let (program, args) = job.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(expand_home(program.as_ref()));
    if job.input.is_none() || !args.iter().any(|arg| arg.contains(INPUT_FILE_PLACEHOLDER)) {
        command.args(args).stdin(fs::File::open(&file)?);
    } else {
        command
            .args(args.iter().map(|arg| arg.replace(INPUT_FILE_PLACEHOLDER, &file.to_string_lossy())))
            .stdin(Stdio::null());
    }
    let ((stdout, stdout_writer), (stderr, stderr_writer)) = (io::pipe()?, io::pipe()?);
    command.stderr(if job.merge_stderr { stdout_writer.try_clone()? } else { stderr_writer });
    let mut child = command.stdout(stdout_writer).spawn()?;
    spawn_pipe_reader(stdout, job_id, Event::Stdout, sender.clone());
    spawn_pipe_reader(stderr, job_id, Event::Stderr, sender.clone());
    let sender = sender.clone();
    thread::spawn(move || sender.send(Event::Exited(child.wait())));
    Ok(())
}

fn spawn_pipe_reader(
    pipe: io::PipeReader,
    job: u64,
    wrap: fn(u64, Vec<u8>) -> Event,
    sender: SyncSender<Event>,
) {
    thread::spawn(move || {
        let mut pipe = BufReader::new(pipe);
        loop {
            let mut line = Vec::new();
            let Ok(1..) = pipe.by_ref().take(64 << 10).read_until(b'\n', &mut line) else { break };
            // Whole lines that are already here go along with it.
            let buffered_length = memchr::memrchr(b'\n', pipe.buffer()).map_or(0, |last| last + 1);
            line.extend_from_slice(&pipe.buffer()[..buffered_length]);
            pipe.consume(buffered_length);
            sender.send(wrap(job, line))?;
        }
        sender.send(Event::PipeClosed(job))
    });
}

fn wait_for_job(job_id: u64, events: &Receiver<Event>) -> io::Result<CommandResponse> {
    let mut output = HeadTailBuffer::default();
    let mut stderr = HeadTailBuffer::default();
    let mut open_pipes = 2;
    let mut exit = None;
    let mut deadline = None::<Instant>;
    while exit.is_none() || open_pipes > 0 {
        let event = match deadline {
            Some(deadline) => deadline
                .checked_duration_since(Instant::now())
                .and_then(|remaining| events.recv_timeout(remaining).ok()),
            None => events.recv().ok(),
        };
        match event {
            Some(Event::Stdout(job, bytes)) if job == job_id => {
                if output.head.len() < HEAD_TAIL_BYTES {
                    write_response(&CommandResponse::Output(String::from_utf8_lossy(&bytes).into_owned()))?;
                }
                output.append(bytes);
            }
            Some(Event::Stderr(job, bytes)) if job == job_id => stderr.append(bytes),
            Some(Event::PipeClosed(job)) if job == job_id => open_pipes -= 1,
            Some(Event::Exited(status)) => {
                (exit, deadline) = (Some(status?), Some(Instant::now() + PIPE_CLOSE_TIMEOUT))
            }
            Some(Event::Request(CommandRequest::Interrupt) | Event::InputClosed) => {
                signal_all(&os::list_descendants(Pid::this()), Signal::SIGTERM);
                deadline = Some(Instant::now() + TERM_TIMEOUT);
            }
            Some(_) => {}
            None if exit.is_some() => break,
            None => {
                signal_all(&os::list_descendants(Pid::this()), Signal::SIGKILL);
                deadline = None;
            }
        }
    }
    let failure = exit.filter(|status| !status.success());
    let failure =
        failure.map(|status| status.code().map_or(status.to_string(), |code| format!("exit code {code}")));
    Ok(CommandResponse::Done { output: output.into_text(), stderr: stderr.into_text(), failure })
}

fn write_response(response: &CommandResponse) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(response)?)
}

/// The start and the end of an output of any length.
#[derive(Default)]
struct HeadTailBuffer {
    head: Vec<u8>,
    omitted_bytes: usize,
    tail: std::collections::VecDeque<u8>,
}

impl HeadTailBuffer {
    fn append(&mut self, bytes: Vec<u8>) {
        if self.head.len() < HEAD_TAIL_BYTES {
            return self.head.extend(bytes);
        }
        self.tail.extend(bytes);
        self.omitted_bytes += self.tail.drain(..self.tail.len().saturating_sub(HEAD_TAIL_BYTES)).len();
    }

    fn into_text(mut self) -> String {
        if self.omitted_bytes > 0 {
            self.head.extend(format!("[… {} B …]\n", self.omitted_bytes).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}
