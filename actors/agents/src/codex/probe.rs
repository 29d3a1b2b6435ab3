//! Probes Codex for its login state and its stored threads.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tetherline_protocol::SECOND;
use tetherline_protocol::agent::{ExternalSession, Failure, Program};

use super::{KIND, LOGIN_COMMAND, setup};
use crate::Launcher;
use crate::pagination::collect_pages;
use crate::probe::ProbeProcess;
use crate::rpc::{JsonFields, RpcClient};

/// The last turns may be compactions, which have no prompt.
const MAX_TURNS_READ: usize = 3;
const THREAD_PAGE_SIZE: usize = 100;

async fn connect(launcher: &Launcher, program: &Program) -> Result<(RpcClient, PathBuf), Failure> {
    let mut codex = RpcClient::new(
        ProbeProcess::start(launcher, &KIND, program, setup::build_spawn_spec(program)).await?,
    );
    let initialize_response = codex.call("initialize", setup::build_initialize_params()).await??;
    codex.notify("initialized").await;
    Ok((codex, initialize_response.str_field("codexHome").into()))
}

pub async fn run_preflight(launcher: &Launcher, program: &Program) -> Result<(), Failure> {
    let (mut codex, _) = connect(launcher, program).await?;
    if setup::get_custom_provider(program).is_none() {
        let login = codex.call("account/read", json!({})).await??;
        if login["requiresOpenaiAuth"] == true && login["account"].is_null() {
            return Err(Failure::NotLoggedIn { login: LOGIN_COMMAND.into() });
        }
    }
    Ok(())
}

pub async fn list_threads(
    launcher: &Launcher,
    program: &Program,
    limit: usize,
) -> Result<Vec<ExternalSession>, Failure> {
    let (mut codex, home) = connect(launcher, program).await?;
    let query = json!({
        "cwd": program.work_dir.to_string_lossy(),
        "limit": THREAD_PAGE_SIZE,
        "sortKey": "updated_at",
        // Left out, it would hide the threads of every other provider.
        "modelProviders": [],
    });
    // The shared server holds a thread long after its terminal has closed, and can be joined.
    let can_join = super::shared::find_running_server(&home).await.is_some();
    let mut sessions = Vec::new();
    // All app server clients have the same source, so tetherline's threads are identified by `originator`.
    let is_external = |thread: &Value| thread["originator"] != setup::CLIENT_NAME;
    let fetch_page = async |params: Value| Ok(codex.call("thread/list", params).await??);
    let threads = collect_pages(fetch_page, query, "data", limit, is_external).await?;
    for thread in threads.iter().take(limit) {
        let id = thread.str_field("id");
        let query = json!({"threadId": id, "limit": MAX_TURNS_READ, "itemsView": "summary"});
        let turns = codex.call("thread/turns/list", query).await?.unwrap_or_default();
        let exchange = turns.array_field("data").iter().find_map(parse_exchange);
        let (prompt, answer) = exchange.unwrap_or((thread.str_field("preview"), None));
        sessions.push(ExternalSession {
            id: id.to_owned(),
            last_prompt: prompt.to_owned(),
            last_answer: answer.map(str::to_owned),
            updated: thread["updatedAt"].as_i64().unwrap_or(0).saturating_mul(SECOND),
            in_use: !can_join && has_writer(&home, id).await,
        });
    }
    Ok(sessions)
}

pub fn parse_exchange(turn: &Value) -> Option<(&str, Option<&str>)> {
    let last = |kind: &str| turn.array_field("items").iter().rfind(|item| item["type"] == kind);
    let prompt = last("userMessage")?.array_field("content").iter().find_map(|part| part["text"].as_str())?;
    Some((prompt, last("agentMessage").map(|message| message.str_field("text"))))
}

pub async fn has_writer(home: &Path, thread: &str) -> bool {
    let lock = home.join(format!("thread-writer-locks/{thread}.lock"));
    let is_locked = move || {
        File::open(lock).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    };
    tokio::task::spawn_blocking(is_locked).await.unwrap_or(false)
}
