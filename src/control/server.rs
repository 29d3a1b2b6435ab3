//! The daemon's side of the control socket: authenticates the caller and dispatches the call.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, bail};
use serde_json::Value;
use tetherline_protocol::hub::{Caller, Hub};
use tetherline_runtime::{os, redact, socket};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;

use super::{Connection, ControlCall, Request, SOCKET_FILE};
use crate::app::App;
use crate::{commands, terminal};

const MAX_CONNECTIONS: usize = 256;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

macro_rules! calls {
    ($($(#[$attribute:meta])* $call:ty,)*) => {
        async fn dispatch(app: &Rc<App>, request: Request, caller: Caller) -> anyhow::Result<Value> {
            $($(#[$attribute])* if request.call == <$call>::NAME {
                return Box::pin(handle_call::<$call>(app, request.arguments, caller)).await;
            })*
            bail!("the running daemon is older than this command; run `tetherline restart`")
        }
    };
}

calls! {
    commands::desk::calls::GetLatestSession,
    commands::desk::calls::RelayHook,
    commands::desk::calls::ReportPresence,
    commands::desk::calls::RestartWatcher,
    commands::cron::ScheduleCall,
    commands::devices::AddDevice,
    commands::devices::ListDevices,
    commands::devices::RevokeDevice,
    commands::env::GetEnvironment,
    commands::pair::ListPairings,
    commands::pair::CreatePairingCode,
    commands::relay::Relay,
    commands::reload::Reload,
    commands::restart::Restart,
    #[cfg(debug_assertions)]
    commands::sabotage::InjectFault,
    commands::send::SendToChat,
    commands::status::GetStatus,
    commands::stop::Stop,
    commands::unpair::Unpair,
    commands::wechat::LoginChanged,
    terminal::Attach,
}

/// The caller holds the data directory's lock, so a socket that is already there is stale.
pub fn listen(app: &Rc<App>) -> anyhow::Result<()> {
    let path = app.config().data_dir.join(SOCKET_FILE);
    let _ = std::fs::remove_file(&path);
    let listener = socket::with_short_path(&path, |path| UnixListener::bind(path))
        .with_context(|| format!("cannot listen on {}", path.display()))?;
    let app = app.clone();
    let permits = std::sync::Arc::new(Semaphore::new(MAX_CONNECTIONS));
    actix::spawn(async move {
        while let Ok(permit) = permits.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let app = app.clone();
                    actix::spawn(async move {
                        if let Err(error) = serve_connection(&app, stream).await {
                            tracing::debug!("a control connection ended: {error:#}");
                        }
                        drop(permit);
                    });
                }
                Err(error) => {
                    tracing::warn!("the control socket cannot accept: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    });
    Ok(())
}

async fn serve_connection(app: &Rc<App>, stream: UnixStream) -> anyhow::Result<()> {
    let peer = stream.peer_cred()?.pid().unwrap_or_default();
    let is_own_process = u32::try_from(peer).is_ok_and(|peer| peer == std::process::id());
    let is_agent = !is_own_process && os::is_under_keeper(peer);
    let mut connection = Connection::new(stream);
    let request = match tokio::time::timeout(REQUEST_TIMEOUT, connection.receive::<Request>()).await? {
        Ok(Some(request)) => request,
        Ok(None) => return Ok(()),
        Err(parse_error) => return connection.send(&Err::<(), _>(parse_error.to_string())).await,
    };
    let is_attach = request.call == terminal::Attach::NAME;
    let reply = match authenticate_caller(app, request.token.as_deref(), is_agent).await {
        Ok(caller) => dispatch(app, request, caller).await,
        Err(auth_error) => Err(auth_error),
    };
    let reply = reply.map_err(|error| redact::scrub(&format!("{error:#}")).into_owned());
    connection.send(&reply).await?;
    match reply {
        Ok(attachment) if is_attach => {
            app.terminal.serve_client(serde_json::from_value(attachment)?, connection).await
        }
        _ => Ok(()),
    }
}

async fn authenticate_caller(app: &App, token: Option<&str>, is_agent: bool) -> anyhow::Result<Caller> {
    match token {
        Some(token) => Ok(Caller::Agent(app.hub.authenticate_agent(token).await?)),
        None if is_agent => {
            bail!("an agent cannot act as the owner; it calls with the token in its environment")
        }
        None => Ok(Caller::Owner),
    }
}

async fn handle_call<C: ControlCall>(
    app: &Rc<App>,
    arguments: Value,
    caller: Caller,
) -> anyhow::Result<Value> {
    if caller != Caller::Owner && !C::FOR_AGENTS {
        bail!("an agent cannot do that; only the owner can, in their own terminal");
    }
    let call: C = serde_json::from_value(arguments)
        .context("the daemon cannot read this call; run `tetherline restart`")?;
    Ok(serde_json::to_value(call.handle(app, caller).await?)?)
}
