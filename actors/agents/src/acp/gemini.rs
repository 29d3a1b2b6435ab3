//! Gemini CLI cannot list its sessions, so they are read from its files.

use std::fs;
use std::path::{Path, PathBuf};

use tetherline_protocol::Millis;
use tetherline_protocol::agent::{ExternalSession, Program};

use crate::rpc::JsonFields;
use crate::transcript;

pub async fn list_sessions(program: &Program, limit: usize) -> Vec<ExternalSession> {
    let variable = |name| transcript::get_directory_variable(&program.env, name);
    // Behind a runner the files are on another machine.
    let home = variable("GEMINI_CLI_HOME").or_else(|| variable("HOME")).filter(|_| program.runner.is_empty());
    let Some(home) = home else { return Vec::new() };
    let work_dir = program.work_dir.clone();
    let read = move || {
        let files = find_chats_directory(&home, &work_dir)
            .map(|chats| transcript::list_newest_first(&chats))
            .unwrap_or_default();
        let mut sessions: Vec<ExternalSession> = Vec::new();
        for session in files.iter().filter_map(|(updated, path)| read_session(*updated, path)) {
            if sessions.len() == limit {
                break;
            }
            // A resumed session may have more than one file.
            if sessions.iter().all(|newer| newer.id != session.id) {
                sessions.push(session);
            }
        }
        sessions
    };
    tokio::task::spawn_blocking(read).await.unwrap_or_default()
}

/// Finds the chat directory of `work_dir`. Gemini's directories have short names; `.project_root` names the
/// project.
fn find_chats_directory(home: &Path, work_dir: &Path) -> Option<PathBuf> {
    let work_dir = work_dir.canonicalize().ok()?;
    let matches_project = |directory: &PathBuf| {
        fs::read_to_string(directory.join(".project_root"))
            .is_ok_and(|root| Path::new(root.trim()) == work_dir)
    };
    let mut directories = fs::read_dir(home.join(".gemini/tmp")).ok()?.flatten().map(|entry| entry.path());
    Some(directories.find(matches_project)?.join("chats"))
}

fn read_session(updated: Millis, path: &Path) -> Option<ExternalSession> {
    let mut last_answer = None;
    let last_prompt = transcript::read_last_rows(path).ok()?.iter().find_map(|row| {
        if row["type"] == "gemini" && last_answer.is_none() {
            last_answer = Some(row.str_field("content").to_owned()).filter(|answer| !answer.is_empty());
        }
        let prompt =
            row.array_field("content").iter().filter_map(|part| part["text"].as_str()).next_back()?;
        (row["type"] == "user" && !prompt.starts_with("<session_context>")).then(|| prompt.to_owned())
    })?;
    let id = transcript::read_first_row(path)?["sessionId"].as_str()?.to_owned();
    Some(ExternalSession { id, last_prompt, last_answer, updated, in_use: false })
}
