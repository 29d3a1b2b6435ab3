//! The keeper's loop: one thread that sleeps in `poll` and moves bytes between the daemon and
//! the agent.

use std::fs::{self, DirBuilder};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use tetherline_runtime::os;

use super::agent::{AgentChild, expand_home};
use super::connect::SOCKET_NAME;
use super::control_proxy::{self, ControlProxy};
use super::peer::Peer;
use super::spool::Spool;
use super::tree::ProcessTree;
use super::wire::{ExitInfo, Frame, StartError, StartRequest, VERSION, to_daemon, to_keeper};
use crate::inspect::inspect_paths;

const EXIT_INFO_FILE: &str = "ending.json";
const READ_BUFFER_BYTES: usize = 32 << 10;
/// How often a terminating process tree is polled.
const TERMINATION_POLL_INTERVAL: Duration = Duration::from_millis(50);
const DISK_RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// Runs the keeper for the run in `dir`. Standard input is the first connection to the daemon.
pub fn run(dir: &Path) -> io::Result<()> {
    let _ = nix::unistd::setsid();
    os::set_process_name(c"agent-keeper");
    os::set_mmap_threshold();
    let signals =
        os::create_signal_pipe(&[Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP])?;
    let connection = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // Otherwise the link would stay open after it is dropped.
    nix::unistd::dup2_stdin(fs::File::open("/dev/null")?)?;
    let mut keeper = Keeper {
        dir: dir.to_owned(),
        work_dir: None,
        signals,
        listener: None,
        control_proxy: None,
        peer: Some(Peer::new(connection)?),
        agent: AgentChild::default(),
        tree: ProcessTree::for_previous_run(dir),
        spool: Spool::open(dir),
        last_write_number: 0,
        grace_period: Duration::ZERO,
        disconnected_since: None,
        status: None,
        exit_info: None,
        exit_action: ExitAction::WaitForDisconnect,
    };
    let mut buffer = vec![0; READ_BUFFER_BYTES];
    while !keeper.is_done() {
        keeper.run_iteration(&mut buffer)?;
    }
    keeper.shut_down()
}

struct Keeper {
    dir: PathBuf,
    /// The agent's. Absent in a keeper that did not start it.
    work_dir: Option<PathBuf>,
    signals: UnixStream,
    /// Absent in a keeper that only serves what an earlier one left.
    listener: Option<UnixListener>,
    control_proxy: Option<ControlProxy>,
    peer: Option<Peer>,
    agent: AgentChild,
    tree: ProcessTree,
    spool: Spool,
    /// The number of the last write.
    last_write_number: u64,
    grace_period: Duration,
    disconnected_since: Option<Instant>,
    /// How the agent ended, if it did so by itself.
    status: Option<String>,
    /// Set once the tree is gone and all its output is in the spool.
    exit_info: Option<ExitInfo>,
    exit_action: ExitAction,
}

/// What happens once the tree is gone.
#[derive(Clone, Copy, PartialEq)]
enum ExitAction {
    /// The keeper stays as long as the daemon does, and then leaves the spool for the next.
    WaitForDisconnect,
    Exit,
    DeleteRun,
}

#[derive(Clone, Copy)]
enum PollSource {
    Signals,
    Listener,
    ControlProxy,
    Peer,
    Stdin,
    Stdout,
    Stderr,
}

impl Keeper {
    fn is_done(&self) -> bool {
        self.exit_info.is_some() && (self.exit_action != ExitAction::WaitForDisconnect || self.peer.is_none())
    }

    fn run_iteration(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        for source in self.poll_sources()? {
            match source {
                PollSource::Signals => self.handle_signals(buffer),
                PollSource::Listener => self.accept_connection(),
                PollSource::Peer => self.run_or_disconnect(|keeper| keeper.read_frames(buffer)),
                PollSource::ControlProxy => {
                    if let Some(call) = self.control_proxy.as_mut().and_then(|proxy| proxy.read_call(buffer))
                    {
                        self.enqueue_frame(to_daemon::CALL, 0, &call);
                    }
                }
                PollSource::Stdin => {}
                PollSource::Stdout => self.spool.append(self.agent.read_stdout(buffer)),
                PollSource::Stderr => drop(self.agent.read_stderr(buffer)),
            }
        }
        self.agent.flush_writes();
        self.spool.flush_if_full();
        if self.disconnected_since.is_some_and(|since| since.elapsed() >= self.grace_period) {
            self.terminate_tree();
        }
        if self.exit_info.is_none() && self.tree.poll_termination() {
            self.record_exit(buffer);
        }
        self.run_or_disconnect(|keeper| keeper.send_output(buffer));
        Ok(())
    }

    fn poll_sources(&self) -> io::Result<Vec<PollSource>> {
        fn fd(file: &Option<impl AsFd>) -> Option<BorrowedFd<'_>> {
            file.as_ref().map(AsFd::as_fd)
        }
        let read = PollFlags::POLLIN;
        let write = PollFlags::POLLOUT;
        let peer_events = if self.peer.as_ref().is_some_and(Peer::has_unsent) { read | write } else { read };
        let is_attached = self.peer.as_ref().is_some_and(|peer| peer.offset.is_some());
        let candidates = [
            (PollSource::Signals, Some(self.signals.as_fd()), read),
            (
                PollSource::ControlProxy,
                self.control_proxy.as_ref().filter(|_| is_attached).and_then(ControlProxy::poll_fd),
                read,
            ),
            (PollSource::Peer, self.peer.as_ref().map(|peer| peer.stream.as_fd()), peer_events),
            (PollSource::Listener, fd(&self.listener), read),
            (PollSource::Stdin, fd(&self.agent.stdin).filter(|_| self.agent.has_pending_writes()), write),
            (PollSource::Stdout, fd(&self.agent.stdout).filter(|_| self.spool.has_capacity()), read),
            (PollSource::Stderr, fd(&self.agent.stderr), read),
        ];
        let (sources, mut fds): (Vec<_>, Vec<_>) = candidates
            .into_iter()
            .filter_map(|(source, fd, events)| Some((source, PollFd::new(fd?, events))))
            .unzip();
        match poll(&mut fds, self.poll_timeout()) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(sources
            .into_iter()
            .zip(fds)
            .filter(|(_, fd)| fd.any() != Some(false))
            .map(|(source, _)| source)
            .collect())
    }

    fn poll_timeout(&self) -> PollTimeout {
        let remaining = if self.tree.is_terminating() && self.exit_info.is_none() {
            Some(TERMINATION_POLL_INTERVAL)
        } else if self.spool.is_memory_full() {
            Some(DISK_RETRY_INTERVAL)
        } else {
            self.disconnected_since
                .map(|since| self.grace_period.saturating_sub(since.elapsed()) + Duration::from_millis(1))
        };
        remaining.map_or(PollTimeout::NONE, |remaining| remaining.try_into().unwrap_or(PollTimeout::MAX))
    }

    fn handle_signals(&mut self, buffer: &mut [u8]) {
        let count = self.signals.read(buffer).unwrap_or(0);
        if buffer[..count].iter().any(|signal| i32::from(*signal) != Signal::SIGCHLD as i32) {
            if self.exit_action == ExitAction::WaitForDisconnect {
                self.exit_action = ExitAction::Exit;
            }
            self.terminate_tree();
        }
        if let Some(status) = self.tree.reap(self.agent.pid) {
            self.status = (!self.tree.is_terminating()).then_some(status);
            self.terminate_tree();
        }
    }

    /// A new connection replaces the old one, which may have died unnoticed.
    fn accept_connection(&mut self) {
        if let Some(Ok(peer)) = self.listener.as_ref().map(|listener| Peer::new(listener.accept()?.0)) {
            self.replace_peer(Some(peer));
        }
    }

    fn replace_peer(&mut self, peer: Option<Peer>) {
        self.disconnected_since = peer.is_none().then(Instant::now);
        self.peer = peer;
        self.reply_to_call(&[]);
    }

    fn reply_to_call(&mut self, reply: &[u8]) {
        if let Some(proxy) = &mut self.control_proxy {
            proxy.send_reply(reply);
        }
    }

    fn run_or_disconnect(&mut self, operation: impl FnOnce(&mut Self) -> io::Result<()>) {
        if operation(self).is_err() {
            self.replace_peer(None);
            if self.listener.is_some() && self.grace_period.is_zero() {
                self.exit_action = ExitAction::DeleteRun;
            }
        }
    }

    fn read_frames(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        self.peer.as_mut().map_or(Ok(()), |peer| peer.read(buffer))?;
        while let Some(frame) = self.peer.as_mut().map_or(Ok(None), Peer::next_frame)? {
            self.handle_frame(frame)?;
        }
        Ok(())
    }

    fn handle_frame(&mut self, frame: Frame) -> io::Result<()> {
        match frame.kind {
            to_keeper::START if self.listener.is_none() => match self.start_agent(&frame.json()?) {
                Ok(()) => self.attach(0),
                Err(start_error) => {
                    self.exit_action = ExitAction::DeleteRun;
                    self.exit_info = Some(ExitInfo::default());
                    self.enqueue_frame(to_daemon::REFUSED, VERSION, &serde_json::to_vec(&start_error)?);
                }
            },
            to_keeper::START => {
                let start_error = StartError::Other("this run has already started".into());
                self.enqueue_frame(to_daemon::REFUSED, VERSION, &serde_json::to_vec(&start_error)?);
            }
            to_keeper::ATTACH => self.attach(frame.number),
            to_keeper::WRITE if frame.number > self.last_write_number => {
                self.last_write_number = frame.number;
                self.agent.enqueue_write(frame.payload);
                if self.agent.is_write_queue_full() {
                    self.terminate_tree();
                }
            }
            to_keeper::RELEASE => self.spool.release(frame.number),
            to_keeper::END => {
                self.exit_action = ExitAction::DeleteRun;
                self.terminate_tree();
            }
            to_keeper::REPLY => self.reply_to_call(&frame.payload),
            to_keeper::PUT => match control_proxy::write_file_chunk(frame.number, &frame.payload) {
                // The pong shows that the connection is alive during a large file transfer.
                Ok(()) => self.enqueue_frame(to_daemon::PONG, 0, &[]),
                Err(error) => {
                    self.enqueue_frame(to_daemon::PUT_FAILED, frame.number, error.to_string().as_bytes())
                }
            },
            to_keeper::GET => match control_proxy::read_file_chunk(frame.number, &frame.payload) {
                Ok(chunk) => self.enqueue_frame(to_daemon::FILE, frame.number, &chunk),
                Err(error) => {
                    self.enqueue_frame(to_daemon::GET_FAILED, frame.number, error.to_string().as_bytes())
                }
            },
            to_keeper::INSPECT => {
                let paths: Vec<String> = frame.json()?;
                let snapshots = self.work_dir.as_ref().map(|work_dir| inspect_paths(work_dir, &paths));
                self.enqueue_frame(
                    to_daemon::INSPECTED,
                    frame.number,
                    &serde_json::to_vec(&snapshots.unwrap_or_default())?,
                );
            }
            to_keeper::PING => self.enqueue_frame(to_daemon::PONG, 0, &[]),
            _ => {}
        }
        Ok(())
    }

    fn start_agent(&mut self, start: &StartRequest) -> Result<(), StartError> {
        self.listen(start.proxies_control_socket).map_err(|error| {
            StartError::Other(format!("its keeper cannot use the directory {}: {error}", self.dir.display()))
        })?;

        self.grace_period = Duration::from_millis(start.grace_ms);
        self.work_dir = std::path::absolute(expand_home(&start.work_dir)).ok();
        self.tree = ProcessTree::for_new_run(&self.dir);
        self.agent = AgentChild::start(start, &self.dir)?;
        Ok(())
    }

    fn listen(&mut self, proxies_control_socket: bool) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        // The whole path may be too long for a socket's address.
        std::env::set_current_dir(&self.dir)?;
        let listener = UnixListener::bind(SOCKET_NAME)?;
        listener.set_nonblocking(true)?;
        self.listener = Some(listener);
        self.control_proxy = proxies_control_socket.then(ControlProxy::open).transpose()?;
        Ok(())
    }

    fn attach(&mut self, offset: u64) {
        self.enqueue_frame(to_daemon::HELLO, VERSION, &[]);
        let is_spooled = (self.spool.start_offset()..=self.spool.end_offset()).contains(&offset);
        if !is_spooled {
            self.spool.release(u64::MAX);
            self.agent.stdout = None;
        }
        if !is_spooled || self.listener.is_none() {
            self.terminate_tree();
        }
        if let Some(peer) = &mut self.peer {
            peer.offset = Some(if is_spooled { offset } else { self.spool.end_offset() });
        }
    }

    fn enqueue_frame(&mut self, kind: u8, number: u64, payload: &[u8]) {
        if let Some(peer) = &mut self.peer {
            peer.enqueue_frame(kind, number, payload);
        }
    }

    fn send_output(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        let Some(peer) = &mut self.peer else { return Ok(()) };
        while let (true, Some(offset)) = (peer.flush()?, peer.offset) {
            let bytes = self.spool.read(offset, buffer)?;
            if !bytes.is_empty() {
                peer.enqueue_frame(to_daemon::OUTPUT, self.last_write_number, bytes);
                peer.offset = Some(offset + bytes.len() as u64);
            } else if let Some(exit_info) = &self.exit_info {
                peer.enqueue_frame(
                    to_daemon::EXITED,
                    self.last_write_number,
                    &serde_json::to_vec(exit_info)?,
                );
                peer.offset = None;
            } else {
                break;
            }
        }
        Ok(())
    }

    /// Terminates the process tree. Later output is discarded, since it could be mistaken for the turn's
    /// answer.
    fn terminate_tree(&mut self) {
        if !self.tree.is_terminating() {
            self.spool_remaining_output();
            self.agent.close_pipes();
            self.tree.begin_termination();
        }
    }

    fn spool_remaining_output(&mut self) {
        let mut buffer = [0; 4096];
        // The agent may still be writing, so the reads stop at the maximum capacity of a pipe.
        for _ in 0..256 {
            match self.agent.read_stdout(&mut buffer) {
                [] => break,
                output => self.spool.append(output),
            }
        }
    }

    fn record_exit(&mut self, buffer: &mut [u8]) {
        let _ = (0..32).all(|_| self.agent.read_stderr(buffer));
        let stored =
            fs::read(self.dir.join(EXIT_INFO_FILE)).ok().and_then(|json| serde_json::from_slice(&json).ok());
        self.exit_info = stored
            .or_else(|| Some(ExitInfo { status: self.status.take(), stderr: self.agent.stderr_tail() }));
        self.agent = AgentChild::default();
    }

    fn shut_down(mut self) -> io::Result<()> {
        if self.exit_action == ExitAction::DeleteRun {
            let _ = fs::remove_dir_all(&self.dir);
            return self.peer.map_or(Ok(()), |peer| {
                peer.send_final_frame(to_daemon::ENDED, std::process::id().into(), &[])
            });
        }
        if self.listener.is_some() {
            self.spool.flush()?;
            fs::write(self.dir.join(EXIT_INFO_FILE), serde_json::to_vec(&self.exit_info)?)?;
        }
        Ok(())
    }
}
