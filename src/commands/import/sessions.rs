//! cc-connect's session files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tetherline_config::{Config, Project};
use tetherline_protocol::Millis;
use tetherline_protocol::hub::Author;
use tetherline_protocol::ids::ConversationId;
use tetherline_store::conversations::{self, Conversation};
use tetherline_store::{Connection, Result, chats, history, kv};

use super::keys::{ImportedChat, parse_session_key};
use super::{ImportReport, format_existing_count, read_json};

const MAX_TITLE_CHARS: usize = 200;

/// Go writes `null` for an empty map or list.
#[derive(Deserialize)]
struct SessionFile {
    sessions: Option<BTreeMap<String, StoredSession>>,
    active_session: Option<BTreeMap<String, String>>,
    user_sessions: Option<BTreeMap<String, Vec<String>>>,
    session_names: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct StoredSession {
    name: String,
    agent_session_id: String,
    agent_type: String,
    active_provider: String,
    history: Option<Vec<HistoryEntry>>,
    created_at: String,
    updated_at: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct HistoryEntry {
    role: String,
    content: String,
    timestamp: String,
}

#[derive(Deserialize)]
struct ProjectState {
    work_dir_override: Option<PathBuf>,
}

pub struct ImportedSession {
    chat: ImportedChat,
    is_current: bool,
    conversation: Conversation,
    history: Vec<HistoryEntry>,
}

pub fn read_sessions(data_dir: &Path, config: &Config, report: &mut ImportReport) -> Vec<ImportedSession> {
    let mut sessions = Vec::new();
    let mut used = Vec::new();
    for project in &config.projects {
        let state: Option<ProjectState> =
            read_json(&data_dir.join(format!("projects/{}.state.json", project.name)), report);
        let work_dir_override =
            state.and_then(|state| state.work_dir_override).filter(|dir| dir.is_absolute());
        let Some(path) = find_session_file(data_dir, project, work_dir_override.as_deref()) else { continue };
        if let Some(file) = read_json(&path, report) {
            sessions.extend(convert_sessions(file, project, work_dir_override.as_deref(), report));
        }
        used.push(path);
    }
    let files = std::fs::read_dir(data_dir.join("sessions"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    for path in files
        .filter(|path| !used.contains(path) && path.extension().is_some_and(|extension| extension == "json"))
    {
        report
            .skipped
            .push(format!("{}: no project in the config has that name and work_dir", path.display()));
    }
    sessions.sort_by_key(|session| session.conversation.updated);
    sessions
}

/// A session that was imported before is skipped, even if it has been changed or deleted since.
pub fn save_sessions(db: &Connection, sessions: &[ImportedSession], report: &mut ImportReport) -> Result<()> {
    let mut existing_count = 0;
    for ImportedSession { chat: imported_chat, is_current, conversation, history } in sessions {
        if !kv::mark_imported(db, conversation.id.as_str())?
            || conversations::get(db, &conversation.id)?.is_some()
        {
            existing_count += 1;
            continue;
        }
        let mut chat = imported_chat.find_or_create(db)?;
        conversations::save(db, &Conversation { chat: chat.id, ..conversation.clone() }, None)?;
        for entry in history {
            let author = if entry.role == "user" { Author::User } else { Author::Agent };
            history::append(
                db,
                &conversation.id,
                parse_time(&entry.timestamp).unwrap_or(conversation.updated),
                author,
                &entry.content,
            )?;
        }
        // Of several users' sessions in one thread, the latest becomes current.
        if *is_current && imported_chat.may_be_thread && chat.key.thread.is_none() {
            chats::mark_possible_thread(db, &chat)?;
        }
        if *is_current && chat.current_conversation.is_none() {
            chat.current_conversation = Some(conversation.id.clone());
            chats::save(db, &chat)?;
        }
    }
    let messages: usize = sessions.iter().map(|session| session.history.len()).sum();
    report.imported.push(format!(
        "sessions: {}, with {messages} messages{}",
        sessions.len(),
        format_existing_count(existing_count)
    ));
    Ok(())
}

/// Tries the session file names in the same order as cc-connect.
fn find_session_file(
    data_dir: &Path,
    project: &Project,
    work_dir_override: Option<&Path>,
) -> Option<PathBuf> {
    let work_dir = work_dir_override.unwrap_or(&project.program.work_dir);
    let stems =
        [format!("{}_{}", project.name, hash_prefix(&work_dir.to_string_lossy(), 8)), project.name.clone()];
    let names = stems.iter().flat_map(|stem| {
        [format!("{stem}.json"), format!("{stem}.sessions.json"), format!("sessions/{stem}.json")]
    });
    names.map(|name| data_dir.join(name)).find(|path| path.is_file())
}

fn convert_sessions(
    file: SessionFile,
    project: &Project,
    work_dir_override: Option<&Path>,
    report: &mut ImportReport,
) -> Vec<ImportedSession> {
    let stored = file.sessions.unwrap_or_default();
    let names = file.session_names.unwrap_or_default();
    let active = file.active_session.unwrap_or_default();
    let mut by_key = file.user_sessions.unwrap_or_default();
    for (key, id) in &active {
        by_key.entry(key.clone()).or_insert_with(|| vec![id.clone()]);
    }
    let providers: BTreeSet<_> = stored.values().map(|session| &session.active_provider).collect();
    for name in providers
        .into_iter()
        .filter(|provider| !provider.is_empty() && Some(*provider) != project.active_provider.as_ref())
    {
        report.skipped.push(format!(
            "the choice of the provider {name} by sessions in {}: they use the project's",
            project.name
        ));
    }
    let mut sessions = Vec::new();
    for (key, ids) in by_key {
        if parse_session_key(project, &key).is_none() {
            report.skipped.push(format!(
                "the sessions of {key} in {}: no platform here reaches that chat",
                project.name
            ));
        }
        sessions.extend(ids.iter().filter_map(|id| {
            let chat = parse_session_key(project, &key)?;
            let session = stored.get(id)?.clone();
            let history = session.history.unwrap_or_default();
            let conversation_id = ConversationId::new(format_args!(
                "c{}",
                hash_prefix(&format!("{} {key} {id} {}", project.name, session.created_at), 9)
            ));
            let kind =
                tetherline_agents::list_kinds().iter().find(|kind| kind.matches_name(&session.agent_type));
            let agent = kind.map_or(project.program.kind.as_str(), |kind| kind.name).to_owned();
            let updated = parse_time(&session.updated_at).unwrap_or_else(tetherline_runtime::clock::now);
            let last_prompt = history.iter().rfind(|entry| entry.role == "user");
            let conversation = Conversation {
                name: names
                    .get(&session.agent_session_id)
                    .cloned()
                    .or(Some(session.name))
                    .filter(|name| !["", "default", "session"].contains(&name.as_str())),
                last_prompt: last_prompt
                    .map(|entry| entry.content.chars().take(MAX_TITLE_CHARS).collect())
                    .unwrap_or_default(),
                agent_session: Some(session.agent_session_id)
                    .filter(|id| !id.is_empty() && id != "__continue__"),
                work_dir: work_dir_override.map(Path::to_owned),
                is_owner_only: chat.belongs_to_owner,
                ..Conversation::new(conversation_id, 0, project.name.clone(), agent, updated)
            };
            Some(ImportedSession { chat, is_current: active.get(&key) == Some(id), conversation, history })
        }));
    }
    sessions
}

/// The year 1 stands for never.
fn parse_time(text: &str) -> Option<Millis> {
    text.parse::<Timestamp>().ok().map(Timestamp::as_millisecond).filter(|at| *at > 0)
}

fn hash_prefix(text: &str, digits: usize) -> String {
    hex::encode(Sha256::digest(text)).chars().take(digits).collect()
}
