//! Watches Codex's shared server for terminals that are waiting while the user is away.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tetherline_protocol::Millis;
use tetherline_protocol::agent::Program;
use tetherline_protocol::handoff::TerminalSession;
use tetherline_runtime::clock;

use super::shared::{self, Connection};
use super::{KIND, probe, setup};
use crate::driver::SpawnSpec;
use crate::handoff::{POLL_INTERVAL, Presence};
use crate::rpc::{self, JsonFields, Message};

/// The server starts with the first terminal, and nothing announces that.
const RECONNECT_INTERVAL: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub enum PresenceEvent {
    /// It waits for an approval, or has ended a turn with this answer.
    #[serde(rename = "Unattended")]
    Unattended(TerminalSession, Option<String>),
    /// The user is back, so the chat no longer needs to follow the session.
    #[serde(rename = "Attended")]
    Attended(TerminalSession),
}

/// A thread's latest turn, and whether it awaits user input or has ended.
#[derive(Clone, PartialEq)]
struct TurnStatus {
    turn_id: String,
    awaits_input: bool,
    ended: bool,
}

struct WatchedThread {
    status: TurnStatus,
    /// When it began waiting without the user having seen it.
    unattended_since: Option<Millis>,
    followed_since: Option<Millis>,
}

struct Watcher {
    server: Connection,
    last_request_id: u64,
    changed: bool,
    threads: HashMap<String, WatchedThread>,
}

/// Never returns. `report` returns whether the hub acted on the event.
pub async fn watch_terminals(program: &Program, away_secs: u64, report: impl AsyncFn(PresenceEvent) -> bool) {
    let home = shared::get_home_directory(program);
    let started_at = clock::now();
    loop {
        if let Ok(socket) = shared::resolve_socket_path(&home).await
            && let Ok(server) = Connection::open(&socket).await
        {
            let mut watcher = Watcher { server, last_request_id: 0, changed: true, threads: HashMap::new() };
            let Err(error) = watcher.run(started_at, away_secs, &report).await;
            tracing::debug!("stopped watching Codex's terminals: {error}");
        }
        tokio::time::sleep(RECONNECT_INTERVAL).await;
    }
}

impl Watcher {
    async fn run(
        &mut self,
        started_at: Millis,
        away_secs: u64,
        report: &impl AsyncFn(PresenceEvent) -> bool,
    ) -> io::Result<!> {
        self.call("initialize", setup::build_initialize_params()).await?;
        self.server.send(rpc::build_notification("initialized", json!({})).to_string()).await?;
        loop {
            self.changed = false;
            let loaded = self.call("thread/loaded/list", json!({})).await?;
            let ids: Vec<_> = loaded.array_field("data").iter().filter_map(Value::as_str).collect();
            self.threads.retain(|id, _| ids.contains(&id.as_str()));
            for id in ids {
                self.check_thread(id, started_at, away_secs, report).await?;
            }
            if self.threads.values().any(|thread| thread.unattended_since.is_some()) {
                tokio::time::sleep(POLL_INTERVAL).await;
                continue;
            }
            while !self.changed {
                self.receive().await?;
            }
        }
    }

    async fn check_thread(
        &mut self,
        id: &str,
        started_at: Millis,
        away_secs: u64,
        report: &impl AsyncFn(PresenceEvent) -> bool,
    ) -> io::Result<()> {
        let thread_info = self.call("thread/read", json!({"threadId": id})).await?;
        let thread_info = &thread_info["thread"];
        let turns = self
            .call("thread/turns/list", json!({"threadId": id, "limit": 1, "itemsView": "summary"}))
            .await?;
        let Some(turn) =
            turns.array_field("data").first().filter(|_| thread_info["parentThreadId"].is_null())
        else {
            return Ok(());
        };
        let is_recent = turn["completedAt"].as_i64().is_some_and(|seconds| seconds >= started_at / 1000);
        let status = TurnStatus {
            turn_id: turn.str_field("id").to_owned(),
            awaits_input: !thread_info["status"].array_field("activeFlags").is_empty(),
            ended: turn["status"] == "completed" && is_recent,
        };
        let unattended_since = (status.awaits_input || status.ended).then(clock::now);
        let fresh = || WatchedThread { status: status.clone(), unattended_since, followed_since: None };
        let thread = self.threads.entry(id.to_owned()).or_insert_with(fresh);
        if thread.status != status {
            *thread = WatchedThread { followed_since: thread.followed_since, ..fresh() };
        }
        let Some(since) = thread.unattended_since else { return Ok(()) };
        let session = TerminalSession {
            kind: KIND.name.into(),
            id: id.into(),
            work_dir: thread_info.str_field("cwd").into(),
        };
        match Presence::detect_since(thread.followed_since.unwrap_or(since), away_secs).await {
            Presence::Away => {
                let answer =
                    probe::parse_exchange(turn).and_then(|(_, answer)| answer).filter(|_| status.ended);
                let followed = report(PresenceEvent::Unattended(session, answer.map(str::to_owned))).await;
                (thread.unattended_since, thread.followed_since) = (None, followed.then(clock::now));
            }
            Presence::Active if status.ended => {
                // The chat's side of the turn may end a moment after the server's.
                tokio::time::sleep(POLL_INTERVAL).await;
                if thread.followed_since.is_some() && report(PresenceEvent::Attended(session)).await {
                    thread.followed_since = None;
                }
                thread.unattended_since = None;
            }
            Presence::Active | Presence::Undetermined => {}
        }
        Ok(())
    }

    /// Calls `method`. A server error yields null, because a thread may have closed since it was listed.
    async fn call(&mut self, method: &str, params: Value) -> io::Result<Value> {
        self.last_request_id += 1;
        self.server.send(rpc::build_request(self.last_request_id, method, params).to_string()).await?;
        loop {
            if let Some(Message::Response { result, .. }) = self.receive().await? {
                return Ok(result.unwrap_or_default());
            }
        }
    }

    async fn receive(&mut self) -> io::Result<Option<Message>> {
        let message = Message::parse(&self.server.receive().await?);
        self.changed |= matches!(&message, Some(Message::Notification { method, .. }) if method == "thread/status/changed");
        Ok(message)
    }
}

/// A new thread runs on the user's own login, as in any terminal. One of ours needs its provider.
pub fn build_terminal_command(program: &Program, thread: Option<&str>) -> SpawnSpec {
    let Some(thread) = thread else {
        let own = setup::build_spawn_spec(&Program { provider: None, ..program.clone() });
        return SpawnSpec { env: own.env, ..SpawnSpec::for_program(&KIND, program) };
    };
    SpawnSpec { argv: setup::build_resume_command(program, thread), ..setup::build_spawn_spec(program) }
}
