//! One shell for each directory. It belongs to the daemon, so it outlives the page that opened it.

mod screen;
mod shell;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::web::{Data, Payload, Query, ReqData};
use actix_web::{HttpRequest, HttpResponse};
use actix_ws::Closed;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use self::screen::ScreenDiffer;
use self::shell::{Shell, Size};
use crate::error::{ApiError, ApiResult};
use crate::socket::{self, Socket};
use crate::workspace::Workspace;
use crate::{Device, State, guard, text};

const MAX_TERMINALS: usize = 8;
const FRAME_INTERVAL: Duration = Duration::from_millis(30);

#[derive(Default)]
pub struct Terminals(RefCell<HashMap<PathBuf, Rc<Shell>>>);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum TerminalCommand {
    Input(String),
    Resize(Size),
    /// Lines to scroll back. Negative values scroll forward.
    Scroll(isize),
}

impl Terminals {
    fn get_or_start_shell(&self, directory: &Path, size: Size) -> ApiResult<Rc<Shell>> {
        let mut shells = self.0.borrow_mut();
        shells.retain(|_, shell| shell.is_running());
        if let Some(shell) = shells.get(directory) {
            shell.resize(size);
            return Ok(shell.clone());
        }
        if shells.len() >= MAX_TERMINALS {
            return Err(ApiError::new(StatusCode::CONFLICT, |lang| {
                text::too_many_terminals(lang, MAX_TERMINALS)
            }));
        }
        let shell = Rc::new(Shell::start(directory, size).map_err(ApiError::internal)?);
        shells.insert(directory.to_owned(), shell.clone());
        Ok(shell)
    }
}

pub async fn open_socket(
    state: Data<State>,
    current_device: ReqData<Device>,
    workspace: Workspace,
    size: Query<Size>,
    request: HttpRequest,
    body: Payload,
) -> actix_web::Result<HttpResponse> {
    let actor = current_device.to_string();
    let lang = guard::detect_language(&request);
    // A page cannot read why an upgrade failed, so the shell starts after it.
    socket::upgrade_and_run(
        &request,
        body,
        state,
        current_device.into_inner(),
        async move |state, mut socket| {
            if !state.site().settings.terminal {
                return socket.send(&json!({ "type": "ended", "reason": text::terminal_off(lang) })).await;
            }
            if let Err(error) =
                state.hub.record_audit(&actor, "open terminal", &workspace.root.to_string_lossy()).await
            {
                tracing::warn!("a terminal was opened without a line in the audit log: {error}");
            }
            let reason = match state.terminals.get_or_start_shell(&workspace.root, *size) {
                Ok(shell) => relay_shell(&shell, &mut socket).await.map(|()| None)?,
                Err(error) => Some(error.message(lang).to_owned()),
            };
            socket.send(&json!({ "type": "ended", "reason": reason })).await
        },
    )
}

/// Returns once the shell has ended.
async fn relay_shell(shell: &Shell, socket: &mut Socket) -> Result<(), Closed> {
    let mut changes = shell.subscribe_to_changes();
    let mut differ = ScreenDiffer::default();
    let mut stale = true;
    let mut next_frame_at = Instant::now();
    loop {
        tokio::select! {
            command = socket.receive() => {
                stale = true;
                match command? {
                    TerminalCommand::Input(text) => {
                        differ.scroll = 0;
                        shell.write(text).await;
                    }
                    TerminalCommand::Resize(size) => shell.resize(size),
                    TerminalCommand::Scroll(lines) => differ.scroll = differ.scroll.saturating_add_signed(lines),
                }
            }
            changed = changes.changed(), if !stale => {
                if changed.is_err() {
                    return socket.send(&shell.build_frame(&mut differ)).await;
                }
                stale = true;
            }
            () = sleep_until(next_frame_at), if stale => {
                socket.send(&shell.build_frame(&mut differ)).await?;
                stale = false;
                next_frame_at = Instant::now() + FRAME_INTERVAL;
            }
        }
    }
}
