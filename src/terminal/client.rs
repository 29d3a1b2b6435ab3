//! The command line's side of the terminal chat. It uses the running daemon, or runs one of its own.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Context as _;
use tetherline_config::Config;
use tetherline_store::Store;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::Instant;

use super::{Attach, AttachResponse, ClientMessage, ServerMessage};
use crate::app::{self, App, ExitAction, RunMode};
use crate::context::{Context, ensure_no_errors};
use crate::control::{self, Connection};
use crate::logging::StderrEcho;

/// How long a daemon that holds the data directory may take to start or to stop.
const DAEMON_WAIT_TIMEOUT: Duration = Duration::from_secs(20);

pub struct TerminalClient {
    pub attachment: AttachResponse,
    connection: Connection,
    embedded_daemon: Option<Rc<App>>,
}

impl TerminalClient {
    pub async fn connect(context: &Context, project: Option<String>) -> anyhow::Result<Self> {
        let attach = Attach { project, current_dir: std::env::current_dir()? };
        let data_dir = context.resolve_data_dir();
        let deadline = Instant::now() + DAEMON_WAIT_TIMEOUT;
        let mut embedded_daemon = None;
        let mut connection = loop {
            if let Some(connection) = control::connect(&data_dir)? {
                break connection;
            }
            let loaded = context.load_config();
            ensure_no_errors(&loaded)?;
            match Store::open(&data_dir) {
                Ok(store) => embedded_daemon = Some(start_embedded_daemon(context, loaded, store).await?),
                Err(_) if Instant::now() < deadline && app::is_data_dir_locked(&data_dir) => {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                Err(error) => return Err(error),
            }
        };
        let attachment = connection.call(&attach).await?;
        if context.config_path().is_none() && !attach.current_dir.starts_with(&attachment.work_dir) {
            eprintln!(
                "The running daemon works in {}; `tetherline stop` ends it.",
                attachment.work_dir.display()
            );
        }
        Ok(Self { attachment, connection, embedded_daemon })
    }

    /// Attaches again after the daemon restarted. It fails if the daemon has stopped.
    pub async fn reconnect(&mut self, context: &Context) -> anyhow::Result<()> {
        let attach = Attach { project: Some(self.attachment.project.clone()), current_dir: PathBuf::new() };
        let data_dir = context.resolve_data_dir();
        let deadline = Instant::now() + DAEMON_WAIT_TIMEOUT;
        while Instant::now() < deadline && data_dir.join(control::SOCKET_FILE).exists() {
            tokio::time::sleep(Duration::from_millis(100)).await;
            if let Ok(Some(mut connection)) = control::connect(&data_dir)
                && connection.call(&attach).await.is_ok()
            {
                self.connection = connection;
                return Ok(());
            }
        }
        anyhow::bail!("the daemon has gone; `tetherline chat` shows any answer that is still to come")
    }

    /// Returns the ID that [`ServerMessage::Completed`] will carry.
    pub async fn send_message(&mut self, text: &str, files: Vec<PathBuf>) -> anyhow::Result<String> {
        let id = uuid::Uuid::new_v4().to_string();
        let message = ClientMessage { id: id.clone(), text: text.to_owned(), files };
        self.connection.send(&message).await.context("cannot send the message to the daemon")?;
        Ok(id)
    }

    /// `None` once the connection is lost. It can be cancelled without losing anything.
    pub async fn receive_message(&mut self) -> anyhow::Result<Option<ServerMessage>> {
        let stopped = async {
            match &self.embedded_daemon {
                Some(app) => drop(app.wait_for_exit().await),
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            message = self.connection.receive() => Ok(message.unwrap_or(None)),
            () = stopped => anyhow::bail!("stopped"),
        }
    }

    /// Disconnects. An embedded daemon keeps running for as long as other terminals use it.
    pub async fn close(self) {
        drop(self.connection);
        let Some(app) = self.embedded_daemon else { return };
        tokio::select! {
            () = app.terminal.wait_for_no_clients() => {}
            _ = app.wait_for_exit() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
        app.stop().await;
    }
}

async fn start_embedded_daemon(
    context: &Context,
    loaded: tetherline_config::LoadResult,
    store: Store,
) -> anyhow::Result<Rc<App>> {
    if let Some(notice) = build_missing_agent_notice(&loaded.config) {
        eprintln!("{notice}");
    }
    if !loaded.warnings.is_empty() {
        eprintln!("The config has warnings; `tetherline config check` shows them.");
    }
    let app = App::start(context, loaded, store, RunMode::TerminalOnly, StderrEcho::Off).await?;
    for kind in [SignalKind::terminate(), SignalKind::hangup()] {
        let mut signal = signal(kind)?;
        let app = app.clone();
        actix::spawn(async move {
            signal.recv().await;
            app.request_exit(ExitAction::Stop);
        });
    }
    Ok(app)
}

/// Returns installation advice if there is neither a config file nor a coding agent.
pub fn build_missing_agent_notice(config: &Config) -> Option<String> {
    let kinds = tetherline_agents::list_kinds();
    let chosen =
        kinds.iter().find(|kind| config.projects.iter().any(|project| project.program.kind == kind.name))?;
    if config.path.is_some() || chosen.capabilities.is_conversational {
        return None;
    }
    let suggestions =
        kinds.iter().filter(|kind| kind.capabilities.is_conversational && !kind.program.is_empty()).take(3);
    let suggestions = crate::output::format_table(
        suggestions.map(|kind| [format!("  {}", kind.title), kind.install.to_owned()]),
    );
    Some(format!(
        "No coding agent was found on PATH. To get one (`tetherline agents` lists more):\n{suggestions}\
         Until then the built-in shell agent takes each message as a command, and asks before it runs it.\n"
    ))
}
