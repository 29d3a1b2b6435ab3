//! Pending outbound messages, and records of sent ones.

use rusqlite::{Connection, Result};
use tetherline_protocol::Millis;
use tetherline_protocol::chat::Address;
use tetherline_protocol::hub::OutboxStatus;
use tetherline_protocol::ids::{BotId, ChatId, ConversationId, MessageId};

use crate::quarantine::{Table, decode_first_row, decode_rows};
use crate::record::Persist;
use crate::sql::{Json, execute, get_count, get_id, get_json, query_all, query_optional, to_sql_integer};

#[derive(Clone, Debug)]
pub struct OutboxRow<P> {
    pub id: i64,
    pub address: Address,
    pub created: Millis,
    pub parts_sent: usize,
    pub payload: P,
}

/// Returns the key within which messages keep their order: a chat, or a thread of it.
pub fn ordering_key(address: &Address) -> String {
    match &address.thread {
        Some(thread) => format!("{}\n{thread}", address.chat),
        None => address.chat.to_string(),
    }
}

/// The payload of an outbox row.
pub trait OutboxPayload: Persist {
    /// Whether it is a completion signal, which `status` does not count as an unsent message.
    fn is_signal(&self) -> bool;
}

pub fn enqueue<P: OutboxPayload>(
    db: &Connection,
    bot: &BotId,
    address: Address,
    now: Millis,
    payload: P,
) -> Result<OutboxRow<P>> {
    let row = (
        bot.as_str(),
        ordering_key(&address),
        Json(&address),
        now,
        Json(&payload),
        address.chat.as_str(),
        payload.is_signal(),
    );
    let sql = "INSERT INTO outbox (bot, lane, address, created, payload, chat_id, is_signal)
        VALUES (?, ?, ?, ?, ?, ?, ?)";
    execute(db, sql, row)?;
    Ok(OutboxRow { id: db.last_insert_rowid(), address, created: now, parts_sent: 0, payload })
}

/// The oldest unsent message of `ordering_key` whose id is greater than `after_id`.
pub fn get_next_pending<P: Persist>(
    db: &Connection,
    bot: &BotId,
    ordering_key: &str,
    after_id: i64,
) -> Result<Option<OutboxRow<P>>> {
    let sql = "SELECT id, address, created, parts_sent, payload, id FROM outbox
        WHERE bot = ? AND lane = ? AND failed = 0 AND id > ? ORDER BY id";
    decode_first_row(db, Table::OUTBOX, sql, (bot.as_str(), ordering_key, after_id), |row| {
        let id = row.get(0)?;
        let address = get_json(row, 1)?;
        let created = row.get(2)?;
        Ok(OutboxRow { id, address, created, parts_sent: get_count(row, 3)?, payload: get_json(row, 4)? })
    })
}

pub fn list_ordering_keys(db: &Connection, bot: &BotId) -> Result<Vec<String>> {
    query_all(db, "SELECT DISTINCT lane FROM outbox WHERE bot = ? AND failed = 0", [bot.as_str()], |row| {
        row.get(0)
    })
}

pub fn set_parts_sent(db: &Connection, id: i64, parts: usize) -> Result<()> {
    execute(db, "UPDATE outbox SET parts_sent = ?, error = NULL WHERE id = ?", (to_sql_integer(parts), id))
        .map(drop)
}

/// Stores `reason` as the cause of the delay of the pending message `id`.
pub fn record_delay(db: &Connection, id: i64, reason: &str) -> Result<()> {
    execute(db, "UPDATE outbox SET error = ? WHERE id = ?", (reason, id)).map(drop)
}

/// Marks the message `id` as undeliverable. Its row remains, so that `status` lists it.
pub fn mark_failed(db: &Connection, id: i64, reason: &str) -> Result<()> {
    execute(db, "UPDATE outbox SET failed = 1, error = ? WHERE id = ?", (reason, id)).map(drop)
}

pub fn remove(db: &Connection, id: i64) -> Result<()> {
    execute(db, "DELETE FROM outbox WHERE id = ?", [id]).map(drop)
}

pub fn summarize(db: &Connection) -> Result<Vec<OutboxStatus>> {
    let sql = "SELECT bot, chat_id, failed, count(*), min(created), max(error) FROM outbox
        WHERE NOT is_signal GROUP BY bot, chat_id, failed ORDER BY 5 LIMIT 200";
    query_all(db, sql, [], |row| {
        let bot = get_id(row, 0)?;
        let chat = get_id(row, 1)?;
        let failed = row.get(2)?;
        Ok(OutboxStatus {
            bot,
            chat,
            failed,
            count: get_count(row, 3)?,
            oldest: row.get(4)?,
            reason: row.get(5)?,
        })
    })
}

/// The conversation and text excerpt of a message that the bot sent.
pub struct SentMessage {
    pub conversation: ConversationId,
    pub excerpt: String,
}

pub fn record_sent(
    db: &Connection,
    bot: &BotId,
    chat: &ChatId,
    id: &MessageId,
    sent: &SentMessage,
    now: Millis,
) -> Result<()> {
    let row = (bot.as_str(), chat.as_str(), id.as_str(), sent.conversation.as_str(), &sent.excerpt, now);
    execute(db, "INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?, ?, ?)", row).map(drop)
}

pub fn find_sent(
    db: &Connection,
    bot: &BotId,
    chat: &ChatId,
    message: &MessageId,
) -> Result<Option<SentMessage>> {
    let sql = "SELECT conversation, excerpt FROM sent WHERE bot = ? AND chat = ? AND message = ?";
    query_optional(db, sql, (bot.as_str(), chat.as_str(), message.as_str()), |row| {
        Ok(SentMessage { conversation: get_id(row, 0)?, excerpt: row.get(1)? })
    })
}

pub fn add_progress_message(
    db: &Connection,
    bot: &BotId,
    message: &MessageId,
    address: &Address,
) -> Result<()> {
    execute(
        db,
        "INSERT OR IGNORE INTO progress VALUES (?, ?, ?, ?)",
        (bot.as_str(), address.chat.as_str(), message.as_str(), Json(address)),
    )
    .map(drop)
}

pub fn remove_progress_message(
    db: &Connection,
    bot: &BotId,
    message: &MessageId,
    address: &Address,
) -> Result<()> {
    let sql = "DELETE FROM progress WHERE bot = ? AND message = ? AND chat_id = ?";
    execute(db, sql, (bot.as_str(), message.as_str(), address.chat.as_str())).map(drop)
}

/// Deletes and returns the records of progress messages that an earlier daemon left visible.
pub fn take_progress_messages(db: &Connection) -> Result<Vec<(BotId, MessageId, Address)>> {
    let sql = "SELECT bot, message, address, concat_ws(' ', bot, chat_id, message) FROM progress";
    let messages = decode_rows(db, Table::PROGRESS, sql, [], |row| {
        Ok((get_id(row, 0)?, get_id(row, 1)?, get_json(row, 2)?))
    })?;
    execute(db, "DELETE FROM progress", []).map(|_| messages)
}

#[cfg(test)]
mod tests {
    use super::*;

    impl OutboxPayload for String {
        fn is_signal(&self) -> bool {
            false
        }
    }

    #[test]
    fn repeated_remove_does_not_delete_newer_message() {
        let mut db = Connection::open_in_memory().unwrap();
        crate::migrate_schema(&mut db).unwrap();
        let bot = BotId::from("bot");
        let to = Address::private("chat".into());
        let first = enqueue(&db, &bot, to.clone(), 0, "first".to_owned()).unwrap();
        remove(&db, first.id).unwrap();
        enqueue(&db, &bot, to.clone(), 0, "second".to_owned()).unwrap();
        remove(&db, first.id).unwrap();
        assert_eq!(
            get_next_pending::<String>(&db, &bot, &ordering_key(&to), 0).unwrap().unwrap().payload,
            "second"
        );
    }
}
