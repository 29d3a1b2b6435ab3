//! Probes an ACP agent for its login state and its stored sessions.

use agent_client_protocol_schema::v1::{AuthenticateRequest, NewSessionRequest, SessionInfo};
use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::agent::{AgentKind, ExternalSession, Failure, Launch, Program};

use super::entry::{CatalogEntry, Quirk};
use super::setup;
use crate::Launcher;
use crate::pagination::collect_pages;
use crate::probe::ProbeProcess;
use crate::rpc::{RpcClient, RpcError};

/// Starts and initializes the agent. Returns the client and the agent's session capabilities.
async fn connect(
    launcher: &Launcher,
    kind: &AgentKind,
    program: &Program,
) -> Result<(RpcClient, Value), Failure> {
    let spawn = setup::build_spawn_spec(kind, &Launch { program: program.clone(), ..Launch::default() })?;
    let mut agent = RpcClient::new(ProbeProcess::start(launcher, kind, program, spawn).await?);
    let initialize_response = agent.call("initialize", setup::build_initialize_request()).await??;
    if let Some(method) = setup::resolve_auth_method(CatalogEntry::find_or_generic(kind.name), program) {
        let request = AuthenticateRequest::new(method.to_owned());
        agent.call("authenticate", request).await?.map_err(|error| to_failure(kind, program, error))?;
    }
    Ok((agent, initialize_response["agentCapabilities"]["sessionCapabilities"].clone()))
}

fn to_failure(kind: &AgentKind, program: &Program, error: RpcError) -> Failure {
    setup::to_failure(CatalogEntry::find_or_generic(kind.name), setup::has_api_key(program), error)
}

/// A missing login shows only when a session is opened.
pub async fn run_preflight(launcher: &Launcher, kind: &AgentKind, program: &Program) -> Result<(), Failure> {
    let (mut agent, capabilities) = connect(launcher, kind, program).await?;
    // OpenCode opens one without a login too, and would keep it in the user's list.
    if CatalogEntry::find_or_generic(kind.name).quirk == Quirk::OpenCode {
        return Ok(());
    }
    let request = NewSessionRequest::new(&*program.work_dir.to_string_lossy());
    let opened =
        agent.call("session/new", request).await?.map_err(|error| to_failure(kind, program, error))?;
    if capabilities["delete"].is_object() {
        let _ = agent.call("session/delete", json!({"sessionId": opened["sessionId"]})).await;
    }
    Ok(())
}

/// Lists the agent's newest `limit` sessions. ACP provides only a title, which is used as the last prompt.
pub async fn list_sessions(
    launcher: &Launcher,
    kind: &AgentKind,
    program: &Program,
    limit: usize,
) -> Result<Vec<ExternalSession>, Failure> {
    let (mut agent, capabilities) = connect(launcher, kind, program).await?;
    if !capabilities["list"].is_object() {
        return Ok(Vec::new());
    }
    let fetch_page = async |params: Value| {
        agent.call("session/list", params).await?.map_err(|error| to_failure(kind, program, error))
    };
    let params = json!({"cwd": program.work_dir.to_string_lossy()});
    // ACP does not specify the order of the list, so all pages are read.
    let entries = collect_pages(fetch_page, params, "sessions", usize::MAX, |_| true).await?;
    Ok(select_sessions(&entries, limit))
}

/// An untitled session is listed under its ID, and after the titled ones, since it is often empty.
pub(super) fn select_sessions(entries: &[Value], limit: usize) -> Vec<ExternalSession> {
    let listed = entries.iter().filter_map(|entry| SessionInfo::deserialize(entry).ok());
    let external_sessions = listed.map(|session| {
        let updated = session.updated_at.and_then(|time| time.parse::<jiff::Timestamp>().ok());
        ExternalSession {
            id: session.session_id.to_string(),
            last_prompt: session.title.unwrap_or_else(|| session.session_id.to_string()),
            last_answer: None,
            updated: updated.map_or(0, |time| time.as_millisecond()),
            in_use: false,
        }
    });
    let mut sessions: Vec<_> = external_sessions.collect();
    sessions.sort_by_key(|session| (session.last_prompt == session.id, std::cmp::Reverse(session.updated)));
    sessions.truncate(limit);
    sessions
}
