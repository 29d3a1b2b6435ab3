//! What users call sessions.

use std::path::PathBuf;

use rusqlite::{Connection, Result, Row, params};
use tetherline_protocol::Millis;
use tetherline_protocol::agent::ExternalSession;
use tetherline_protocol::ids::{ConversationId, RunId};
use tetherline_runtime::clock;

use crate::chats::ChatRef;
use crate::history;
use crate::quarantine::{Table, decode_first_row, decode_rows, filter_rows};
use crate::sql::{
    Json, execute, get_count, get_id, get_optional_id, query_all, query_optional, to_sql_integer,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Conversation {
    pub id: ConversationId,
    pub chat: ChatRef,
    pub project: String,
    pub agent: String,
    pub name: Option<String>,
    pub last_prompt: String,
    /// The id by which the agent resumes it.
    pub agent_session: Option<String>,
    /// Set only if it differs from the project's work directory.
    pub work_dir: Option<PathBuf>,
    /// Only owners have prompted in it.
    pub is_owner_only: bool,
    /// It has an agent or a deadline, so it is loaded when the daemon starts.
    pub active: bool,
    pub updated: Millis,
    pub run: Option<RunId>,
    pub state: String,
}

impl Conversation {
    pub fn new(id: ConversationId, chat: ChatRef, project: String, agent: String, now: Millis) -> Self {
        Self {
            id,
            chat,
            project,
            agent,
            name: None,
            last_prompt: String::new(),
            agent_session: None,
            work_dir: None,
            is_owner_only: false,
            active: false,
            updated: now,
            run: None,
            state: "{}".into(),
        }
    }

    pub fn title(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.last_prompt)
    }
}

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT id, chat, project, agent, name, last_prompt, agent_session, work_dir, of_owner, active, ",
            "updated, run, state, id FROM conversations ",
            $rest
        )
    };
}

fn read_row(row: &Row) -> Result<Conversation> {
    Ok(Conversation {
        id: get_id(row, 0)?,
        chat: row.get(1)?,
        project: row.get(2)?,
        agent: row.get(3)?,
        name: row.get(4)?,
        last_prompt: row.get(5)?,
        agent_session: row.get(6)?,
        work_dir: get_optional_id(row, 7)?,
        is_owner_only: row.get(8)?,
        active: row.get(9)?,
        updated: row.get(10)?,
        run: get_optional_id(row, 11)?,
        state: row.get(12)?,
    })
}

/// Inserts or updates. Without a new `checkpoint` the old one stays for as long as its run does.
pub fn save(db: &Connection, conversation: &Conversation, checkpoint: Option<&str>) -> Result<()> {
    let sql = "INSERT INTO conversations VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)
        ON CONFLICT DO UPDATE SET project = ?3, agent = ?4, name = ?5, last_prompt = ?6, agent_session = ?7,
            work_dir = ?8, of_owner = ?9, active = ?10, updated = ?11, run = ?12, state = ?13,
            checkpoint = coalesce(?14, CASE WHEN run = ?12 THEN checkpoint END)";
    let row = params![
        conversation.id.as_str(),
        conversation.chat,
        conversation.project,
        conversation.agent,
        conversation.name,
        conversation.last_prompt,
        conversation.agent_session,
        conversation.work_dir.as_ref().map(|dir| dir.to_string_lossy()),
        conversation.is_owner_only,
        conversation.active,
        conversation.updated,
        conversation.run.as_ref().map(RunId::as_str),
        conversation.state,
        checkpoint,
    ];
    execute(db, sql, row).map(drop)
}

pub fn get(db: &Connection, id: &ConversationId) -> Result<Option<Conversation>> {
    decode_first_row(db, Table::CONVERSATIONS, select!("WHERE id = ?"), [id.as_str()], read_row)
}

pub fn move_to_chat(db: &Connection, id: &ConversationId, chat: ChatRef) -> Result<()> {
    execute(db, "UPDATE conversations SET chat = ? WHERE id = ?", (chat, id.as_str())).map(drop)
}

pub fn get_checkpoint(db: &Connection, id: &ConversationId) -> Result<Option<String>> {
    query_optional(db, "SELECT checkpoint FROM conversations WHERE id = ?", [id.as_str()], |row| row.get(0))
        .map(Option::flatten)
}

/// A page of a chat's conversations, the latest first.
pub fn list_in_chat(
    db: &Connection,
    chat: ChatRef,
    offset: usize,
    limit: usize,
) -> Result<Vec<Conversation>> {
    let sql = select!("WHERE chat = ? ORDER BY updated DESC, rowid DESC LIMIT ? OFFSET ?");
    decode_rows(
        db,
        Table::CONVERSATIONS,
        sql,
        (chat, to_sql_integer(limit), to_sql_integer(offset)),
        read_row,
    )
}

pub fn count_in_chat(db: &Connection, chat: ChatRef) -> Result<usize> {
    query_optional(db, "SELECT count(*) FROM conversations WHERE chat = ?", [chat], |row| get_count(row, 0))
        .map(Option::unwrap_or_default)
}

pub fn list_active_in_chat(db: &Connection, chat: ChatRef) -> Result<Vec<Conversation>> {
    decode_rows(db, Table::CONVERSATIONS, select!("WHERE chat = ? AND active"), [chat], read_row)
}

pub fn list_active(db: &Connection) -> Result<Vec<Conversation>> {
    decode_rows(db, Table::CONVERSATIONS, select!("WHERE active ORDER BY +updated DESC"), [], read_row)
}

/// A few conversations with this name or id prefix, in one chat or in any.
pub fn find_by_name_or_id(db: &Connection, chat: Option<ChatRef>, query: &str) -> Result<Vec<Conversation>> {
    let sql = select!(
        "WHERE (?1 IS NULL OR chat = ?1) AND (name = ?2 COLLATE NOCASE OR substr(id, 1, length(?2)) = lower(?2))
         ORDER BY updated DESC LIMIT 10"
    );
    decode_rows(db, Table::CONVERSATIONS, sql, (chat, query), read_row)
}

/// Returns the `limit` most recent conversations that match `predicate`.
pub fn find_recent(
    db: &Connection,
    limit: usize,
    predicate: impl Fn(&Conversation) -> bool,
) -> Result<Vec<Conversation>> {
    let sql = select!("ORDER BY updated DESC");
    filter_rows(db, Table::CONVERSATIONS, sql, [], limit, |row| Ok(Some(read_row(row)?).filter(&predicate)))
}

/// The most recently updated conversation of `chat` for which `predicate` is true.
pub fn find_recent_in_chat(
    db: &Connection,
    chat: ChatRef,
    predicate: impl Fn(&Conversation) -> bool,
) -> Result<Option<Conversation>> {
    let sql = select!("WHERE chat = ? ORDER BY updated DESC");
    Ok(filter_rows(db, Table::CONVERSATIONS, sql, [chat], 1, |row| {
        Ok(Some(read_row(row)?).filter(&predicate))
    })?
    .pop())
}

/// The conversations that resume `agent_session`, most recently updated first.
pub fn find_by_agent_session(db: &Connection, agent_session: &str) -> Result<Vec<Conversation>> {
    let sql = select!("WHERE agent_session = ? ORDER BY updated DESC");
    decode_rows(db, Table::CONVERSATIONS, sql, [agent_session], read_row)
}

/// Returns the `sessions` that belong to no conversation, existing or deleted.
pub fn filter_unknown_sessions(
    db: &Connection,
    mut sessions: Vec<ExternalSession>,
) -> Result<Vec<ExternalSession>> {
    let ids: Vec<_> = sessions.iter().map(|session| session.id.clone()).collect();
    let sql =
        "SELECT agent_session FROM conversations WHERE agent_session IN (SELECT value FROM json_each(?1))
        UNION SELECT agent_session FROM deleted_agent_sessions WHERE agent_session IN (SELECT value FROM json_each(?1))";
    let known_ids: Vec<String> =
        if ids.is_empty() { Vec::new() } else { query_all(db, sql, [Json(&ids)], |row| row.get(0))? };
    sessions.retain(|session| !known_ids.contains(&session.id));
    Ok(sessions)
}

pub fn delete(db: &Connection, id: &ConversationId) -> Result<()> {
    let mark = "INSERT OR IGNORE INTO deleted_agent_sessions SELECT agent_session, ? FROM conversations WHERE id = ?";
    execute(db, mark, (clock::now(), id.as_str()))?;
    history::delete(db, id)?;
    execute(db, "DELETE FROM sent WHERE conversation = ?", [id.as_str()])?;
    execute(db, "DELETE FROM conversations WHERE id = ?", [id.as_str()]).map(drop)
}
