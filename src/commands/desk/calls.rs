//! The daemon's side of `desk` and `run`.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tetherline_agents::handoff::{HandoffFlag, HookInvocation, PresenceEvent, watch_codex};
use tetherline_protocol::agent::Program;
use tetherline_protocol::handoff::{TerminalHandoff, TerminalSession};
use tetherline_protocol::hub::Caller;

use crate::app::App;
use crate::control::ControlCall;

#[derive(Serialize, Deserialize)]
pub struct RelayHook(pub HookInvocation);

impl ControlCall for RelayHook {
    const NAME: &str = "desk.hook";
    type Reply = Option<Value>;

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<Self::Reply> {
        let reply = app.handoff.handle_hook(&*app.hub, self.0).await;
        Ok(reply.inspect_err(|error| tracing::info!("a terminal was not relayed: {error}"))?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct ReportPresence(pub PresenceEvent);

impl ControlCall for ReportPresence {
    const NAME: &str = "desk.report";
    type Reply = ();

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<()> {
        let result = match self.0 {
            PresenceEvent::Unattended(session, last_answer) => {
                app.hub.adopt_session(&session, last_answer).await
            }
            PresenceEvent::Attended(session) => app.hub.release_session(&session).await,
        };
        Ok(result.inspect_err(|error| tracing::info!("a terminal was not handed over: {error}"))?)
    }
}

/// The newest session of the chats in this project, or the one of this id.
#[derive(Serialize, Deserialize)]
pub struct GetLatestSession(pub String, pub Option<String>);

impl ControlCall for GetLatestSession {
    const NAME: &str = "desk.latest";
    type Reply = TerminalSession;

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<TerminalSession> {
        Ok(app.hub.find_latest_session(&self.0, self.1.map(Into::into)).await?)
    }
}

/// Restarts the Codex terminal watcher, so that it reflects the current handoff flag.
#[derive(Serialize, Deserialize)]
pub struct RestartWatcher;

impl ControlCall for RestartWatcher {
    const NAME: &str = "desk.rewatch";
    type Reply = ();

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<()> {
        restart_codex_watcher(app);
        Ok(())
    }
}

pub fn restart_codex_watcher(app: &Rc<App>) {
    let task_app = app.clone();
    let task = actix::spawn(async move {
        let Some(flag) = HandoffFlag::read(&task_app.config().data_dir).await else { return };
        let report = async |event| ReportPresence(event).handle(&task_app, Caller::Owner).await.is_ok();
        watch_codex(&Program::default(), flag.away_secs, report).await;
    });
    if let Some(previous) = app.codex_watcher.replace(Some(task)) {
        previous.abort();
    }
}
