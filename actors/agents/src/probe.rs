//! A short-lived agent process outside any session, for a preflight or a session listing.

use std::collections::VecDeque;

use tetherline_protocol::agent::{AgentKind, Failure, Launch, Program};
use tokio::io::AsyncWriteExt;

use crate::Launcher;
use crate::connection::{KeeperConnection, to_process_exit};
use crate::driver::{ProcessExit, SpawnSpec};
use crate::keeper::wire::{self, to_daemon, to_keeper};
use crate::keeper_client::KeeperClient;
use crate::launcher::build_start_request;
use crate::lines::{LineSplitter, MAX_LINE_BYTES, SplitItem};

/// It runs under a keeper and through the program's runner. Dropping it ends the whole tree.
pub struct ProbeProcess {
    client: KeeperClient,
    connection: KeeperConnection,
    write_count: u64,
    splitter: LineSplitter,
    unread: VecDeque<String>,
    exit: Option<ProcessExit>,
}

impl ProbeProcess {
    /// Fails with `NotInstalled` if the program is not found.
    pub async fn start(
        launcher: &Launcher,
        kind: &AgentKind,
        program: &Program,
        spawn: SpawnSpec,
    ) -> Result<Self, Failure> {
        let dir = std::env::temp_dir().join(format!("tetherline-{}", uuid::Uuid::new_v4()));
        let launch = Launch { program: program.clone(), ..Launch::default() };
        let client = launcher.build_client(dir, kind, &launch)?;
        let connection =
            client.start(client.connect().await?.0, kind, &build_start_request(&launch, spawn)).await?;
        Ok(Self {
            client,
            connection,
            write_count: 0,
            splitter: LineSplitter::default(),
            unread: VecDeque::new(),
            exit: None,
        })
    }

    /// A write failure is reported by the next [`Self::read_line`].
    pub async fn send_line(&mut self, line: &str) {
        self.write_count += 1;
        let frame = wire::encode_frame(to_keeper::WRITE, self.write_count, format!("{line}\n").as_bytes());
        let _ = self.connection.writer.write_all(&frame).await;
    }

    /// The next line of output, or how the process ended.
    pub async fn read_line(&mut self) -> Result<String, ProcessExit> {
        loop {
            if let Some(line) = self.unread.pop_front() {
                return Ok(line);
            }
            if let Some(exit) = &self.exit {
                return Err(exit.clone());
            }
            let collect_line = |item: SplitItem<'_>| {
                if let SplitItem::Line(line) = item {
                    self.unread.push_back(line.into_owned());
                }
            };
            match self.connection.reader.next_frame().await {
                Ok(frame) if frame.kind == to_daemon::OUTPUT => {
                    self.splitter.feed(&frame.payload, collect_line)
                }
                Ok(frame) if frame.kind != to_daemon::EXITED => {}
                last => {
                    self.splitter.finish(collect_line);
                    let lost = || ProcessExit { status: "its keeper was lost".into(), stderr: String::new() };
                    self.exit = Some(
                        last.and_then(|frame| frame.json())
                            .ok()
                            .and_then(to_process_exit)
                            .unwrap_or_else(lost),
                    );
                }
            }
        }
    }

    /// Returns the program's output, up to `MAX_LINE_BYTES`, and its exit status.
    pub async fn read_to_end(mut self) -> (String, ProcessExit) {
        let mut output = String::new();
        loop {
            match self.read_line().await {
                Ok(_) if output.len() > MAX_LINE_BYTES => {}
                Ok(line) => output.extend([&line, "\n"]),
                Err(exit) => return (output, exit),
            }
        }
    }
}

impl Drop for ProbeProcess {
    fn drop(&mut self) {
        if self.client.is_sandbox() {
            let _ = std::fs::remove_dir_all(&self.client.dir);
        }
    }
}
