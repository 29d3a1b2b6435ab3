//! One row for each chat key that has written.

use rusqlite::{Connection, Params, Result, Row};
use tetherline_protocol::chat::{Address, ChatUser};
use tetherline_protocol::ids::{BotId, ChatId, ChatKey, ConversationId, ThreadId, UserId};
use tetherline_runtime::clock;

use crate::quarantine::{self, Table};
use crate::sql::{
    Json, execute, get_id, get_json, get_optional_id, get_optional_json, query_all, query_optional,
};

pub type ChatRef = i64;

#[derive(Clone, Debug, PartialEq)]
pub struct Chat {
    pub id: ChatRef,
    pub key: ChatKey,
    pub address: Address,
    /// Who wrote last.
    pub last_sender: Option<ChatUser>,
    pub current_conversation: Option<ConversationId>,
    pub state: String,
}

macro_rules! select {
    ($rest:literal) => {
        concat!("SELECT id, bot, chat_id, thread_id, user_id, is_group, address, person, current, state FROM chats ", $rest)
    };
}

/// Returns the chat and, if `address`, `person` or `state` had to be replaced by a default, the error.
fn decode_chat(row: &Row) -> Result<(Chat, Option<String>)> {
    let key = ChatKey {
        bot: get_id(row, 1)?,
        chat: get_id(row, 2)?,
        thread: get_optional_id(row, 3)?,
        user: get_optional_id(row, 4)?,
    };
    let address = get_json(row, 6);
    let person = get_optional_json(row, 7);
    let state = row.get::<_, String>(9);
    let error =
        address.as_ref().err().or(person.as_ref().err()).or(state.as_ref().err()).map(ToString::to_string);
    let group = row.get(5)?;
    let address = address.unwrap_or_else(|_| Address {
        thread: key.thread.clone(),
        group,
        ..Address::private(key.chat.clone())
    });
    let last_sender = person.unwrap_or_default();
    let state = state.unwrap_or_else(|_| "{}".into());
    Ok((
        Chat {
            id: row.get(0)?,
            key,
            address,
            last_sender,
            current_conversation: get_optional_id(row, 8)?,
            state,
        },
        error,
    ))
}

/// Other rows refer to a chat, so one that does not decode is repaired instead of deleted.
fn query_chats(
    db: &Connection,
    sql: &str,
    params: impl Params,
    limit: usize,
    predicate: impl Fn(&Chat) -> bool,
) -> Result<Vec<Chat>> {
    let decoded: Vec<_> = db
        .prepare_cached(sql)?
        .query_map(params, decode_chat)?
        .filter(|result| result.as_ref().map_or(true, |(chat, _)| predicate(chat)))
        .take(limit)
        .collect::<Result<_>>()?;
    let repair = |(chat, error): (Chat, Option<String>)| {
        error.map_or(Ok(()), |reason| replace_undecodable(db, &chat, &reason)).map(|()| chat)
    };
    decoded.into_iter().map(repair).collect()
}

/// Copies the stored row of `chat` to the quarantine, and overwrites it with `chat`.
pub fn replace_undecodable(db: &Connection, chat: &Chat, reason: &str) -> Result<()> {
    quarantine::copy_row(db, Table::CHATS, &chat.id.to_string(), reason, || save(db, chat))
}

pub fn find_id(db: &Connection, key: &ChatKey) -> Result<Option<ChatRef>> {
    let sql = "SELECT id FROM chats WHERE bot = ? AND chat_id = ?
        AND coalesce(thread_id, 0) = coalesce(?, 0) AND coalesce(user_id, 0) = coalesce(?, 0)";
    let thread = key.thread.as_ref().map(ThreadId::as_str);
    let user = key.user.as_ref().map(UserId::as_str);
    query_optional(db, sql, (key.bot.as_str(), key.chat.as_str(), thread, user), |row| row.get(0))
}

/// Returns the row ID of the chat with `key`, inserting the row if necessary.
pub fn get_or_create(db: &Connection, key: &ChatKey, address: &Address) -> Result<ChatRef> {
    if let Some(id) = find_id(db, key)? {
        return Ok(id);
    }
    let thread = key.thread.as_ref().map(ThreadId::as_str);
    let user = key.user.as_ref().map(UserId::as_str);
    // An import cannot always distinguish a private chat from a group, and then includes the user in the key.
    let sql = "SELECT id FROM chats WHERE bot = ? AND chat_id = ? AND thread_id IS ? AND user_id IS NOT NULL";
    if !address.group
        && user.is_none()
        && let Some(id) =
            query_optional(db, sql, (key.bot.as_str(), key.chat.as_str(), thread), |row| row.get(0))?
        && update_key(db, id, key, address)?
    {
        return Ok(id);
    }
    if let Some(thread) = thread
        && let Some(id) = find_possible_thread(db, &key.bot, thread)?
        && update_key(db, id, key, address)?
    {
        return Ok(id);
    }
    let sql = "INSERT INTO chats (bot, chat_id, thread_id, user_id, is_group, label, address) VALUES (?, ?, ?, ?, ?, ?, ?)";
    let row =
        (key.bot.as_str(), key.chat.as_str(), thread, user, address.group, key.to_string(), Json(address));
    execute(db, sql, row).map(|_| db.last_insert_rowid())
}

/// Returns false if there is no chat `id`, or another chat has `key`.
fn update_key(db: &Connection, id: ChatRef, key: &ChatKey, address: &Address) -> Result<bool> {
    let sql = "UPDATE OR IGNORE chats
        SET chat_id = ?, thread_id = ?, user_id = ?, is_group = ?, label = ?, address = ? WHERE id = ?";
    let thread = key.thread.as_ref().map(ThreadId::as_str);
    let user = key.user.as_ref().map(UserId::as_str);
    Ok(execute(
        db,
        sql,
        (key.chat.as_str(), thread, user, address.group, key.to_string(), Json(address), id),
    )? > 0)
}

/// Changes the chat ID `from` to `to` in every row whose new key is unused. Returns the changed rows.
pub fn migrate_chat_id(db: &Connection, bot: &BotId, from: &ChatId, to: &ChatId) -> Result<Vec<Chat>> {
    let sql = select!("WHERE bot = ? AND chat_id = ? ORDER BY id");
    let mut moved = Vec::new();
    for mut chat in query_chats(db, sql, (bot.as_str(), from.as_str()), usize::MAX, |_| true)? {
        chat.key.chat = to.clone();
        chat.address.chat = to.clone();
        if update_key(db, chat.id, &chat.key, &chat.address)? {
            moved.push(chat);
        }
    }
    Ok(moved)
}

/// For an import that cannot distinguish a channel from a thread: a thread of this id will replace the chat.
pub fn mark_possible_thread(db: &Connection, chat: &Chat) -> Result<()> {
    let row = (chat.key.bot.as_str(), chat.key.chat.as_str(), chat.id, clock::now());
    execute(db, "INSERT OR REPLACE INTO thread_candidates VALUES (?, ?, ?, ?)", row).map(drop)
}

/// Finds the chat that [`mark_possible_thread`] marked for the thread `id`.
pub fn find_possible_thread(db: &Connection, bot: &BotId, id: &str) -> Result<Option<ChatRef>> {
    let sql = "SELECT chat FROM thread_candidates WHERE bot = ? AND chat_id = ?";
    query_optional(db, sql, (bot.as_str(), id), |row| row.get(0))
}

pub fn get(db: &Connection, id: ChatRef) -> Result<Option<Chat>> {
    Ok(query_chats(db, select!("WHERE id = ?"), [id], 1, |_| true)?.pop())
}

pub fn save(db: &Connection, chat: &Chat) -> Result<()> {
    let sql = "UPDATE chats SET address = ?, is_group = ?, person = ?, person_id = ?, current = ?, state = ? WHERE id = ?";
    let person = chat.last_sender.as_ref();
    let current = chat.current_conversation.as_ref().map(ConversationId::as_str);
    let person_id = person.map(|person| person.id.as_str());
    execute(
        db,
        sql,
        (Json(&chat.address), chat.address.group, person.map(Json), person_id, current, &chat.state, chat.id),
    )
    .map(drop)
}

/// Returns up to `limit` chats that match `predicate`, oldest first.
pub fn find(db: &Connection, limit: usize, predicate: impl Fn(&Chat) -> bool) -> Result<Vec<Chat>> {
    query_chats(db, select!("ORDER BY id"), [], limit, predicate)
}

/// The private chats in which the last message came from one of `users` (compared without ASCII case), oldest first.
pub fn find_private_by_users(db: &Connection, users: &[String]) -> Result<Vec<Chat>> {
    let sql = select!(
        "WHERE NOT is_group AND person_id COLLATE NOCASE IN (SELECT value FROM json_each(?)) ORDER BY +id"
    );
    query_chats(db, sql, [Json(&users.to_vec())], usize::MAX, |_| true)
}

/// Lists the chats to load at startup: those with pending messages, agents or deadlines.
pub fn list_with_pending_work(db: &Connection) -> Result<Vec<ChatRef>> {
    let sql = "SELECT id FROM chats WHERE id IN
        (SELECT chat FROM inbox WHERE stage != 'parked' UNION SELECT chat FROM conversations WHERE active)";
    query_all(db, sql, [], |row| row.get(0))
}
