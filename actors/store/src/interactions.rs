//! Interactions (requests and menus) and the chat messages that show them: tables `asks` and `cards`.

use rusqlite::{Connection, Result, Row};
use tetherline_protocol::Millis;
use tetherline_protocol::chat::{Address, Receipt};
use tetherline_protocol::ids::{BotId, ConversationId, InteractionId, MessageId};

use crate::chats::ChatRef;
use crate::outbox::ordering_key;
use crate::quarantine::{Table, decode_first_row, decode_rows};
use crate::record::Persist;
use crate::sql::{Json, execute, get_count, get_id, get_json, get_optional_json, query_all, query_optional};

pub struct InteractionRow<A> {
    pub chat: ChatRef,
    /// The hub's reason for closing it; `None` while it is open.
    pub close_reason: Option<String>,
    pub interaction: A,
}

#[derive(Clone, Debug)]
pub struct InteractionMessage {
    pub bot: BotId,
    pub address: Address,
    pub delivered_at: Option<Millis>,
    pub receipt: Option<Receipt>,
    /// An agent's message has followed it.
    pub is_superseded: bool,
}

fn read_row<A: Persist>(row: &Row) -> Result<InteractionRow<A>> {
    Ok(InteractionRow { chat: row.get(0)?, close_reason: row.get(1)?, interaction: get_json(row, 2)? })
}

fn read_message_row(row: &Row, first_column: usize) -> Result<InteractionMessage> {
    Ok(InteractionMessage {
        bot: get_id(row, first_column)?,
        address: get_json(row, first_column + 1)?,
        delivered_at: row.get(first_column + 2)?,
        receipt: get_optional_json(row, first_column + 3)?,
        is_superseded: row.get(first_column + 4)?,
    })
}

pub fn insert(
    db: &Connection,
    id: &InteractionId,
    chat: ChatRef,
    conversation: Option<&ConversationId>,
    expires: Millis,
    interaction: &impl Persist,
) -> Result<()> {
    let row = (id.as_str(), chat, conversation.map(ConversationId::as_str), expires, Json(interaction));
    execute(db, "INSERT INTO asks (id, chat, conversation, expires, ask) VALUES (?, ?, ?, ?, ?)", row)
        .map(drop)
}

pub fn update(db: &Connection, id: &InteractionId, interaction: &impl Persist) -> Result<()> {
    execute(db, "UPDATE asks SET ask = ? WHERE id = ?", (Json(interaction), id.as_str())).map(drop)
}

pub fn close(db: &Connection, id: &InteractionId, reason: &str) -> Result<()> {
    execute(db, "UPDATE asks SET closed = ? WHERE id = ?", (reason, id.as_str())).map(drop)
}

pub fn set_expiry(db: &Connection, id: &InteractionId, expires: Millis) -> Result<()> {
    execute(db, "UPDATE asks SET expires = ? WHERE id = ?", (expires, id.as_str())).map(drop)
}

pub fn get<A: Persist>(db: &Connection, id: &InteractionId) -> Result<Option<InteractionRow<A>>> {
    let sql = "SELECT chat, closed, ask, id FROM asks WHERE id = ?";
    decode_first_row(db, Table::INTERACTIONS, sql, [id.as_str()], read_row)
}

pub fn list_open_in_chat<A: Persist>(db: &Connection, chat: ChatRef) -> Result<Vec<A>> {
    let sql = "SELECT ask, id FROM asks WHERE chat = ? AND closed IS NULL ORDER BY rowid";
    decode_rows(db, Table::INTERACTIONS, sql, [chat], |row| get_json(row, 0))
}

pub fn count_open(db: &Connection) -> Result<usize> {
    query_optional(db, "SELECT count(*) FROM asks WHERE closed IS NULL", [], |row| get_count(row, 0))
        .map(Option::unwrap_or_default)
}

/// Lists the open interactions that have a message at `address`.
pub fn list_open_at_address<A: Persist>(
    db: &Connection,
    bot: &BotId,
    address: &Address,
) -> Result<Vec<(InteractionRow<A>, InteractionMessage)>> {
    let sql = "SELECT chat, closed, ask.ask, bot, address, delivered, receipt, is_superseded, ask.id
        FROM cards CROSS JOIN asks AS ask ON ask.id = cards.ask WHERE bot = ? AND lane = ? AND closed IS NULL";
    decode_rows(db, Table::INTERACTIONS, sql, (bot.as_str(), ordering_key(address)), |row| {
        Ok((read_row(row)?, read_message_row(row, 3)?))
    })
}

/// Finds the interaction, open or closed, that `message` shows.
pub fn find_by_message_id(
    db: &Connection,
    bot: &BotId,
    address: &Address,
    message: &MessageId,
) -> Result<Option<InteractionId>> {
    // A reaction names no thread, so this matches the ordering keys of the chat and of all its threads.
    let sql = "SELECT ask FROM cards
        WHERE bot = ?1 AND lane >= ?2 AND lane < ?2 || char(11) AND message = ?3";
    query_optional(db, sql, (bot.as_str(), address.chat.as_str(), message.as_str()), |row| get_id(row, 0))
}

pub fn get_next_expiry(db: &Connection) -> Result<Option<Millis>> {
    query_optional(db, "SELECT min(expires) FROM asks WHERE closed IS NULL", [], |row| row.get(0))
        .map(Option::flatten)
}

pub fn list_expired(db: &Connection, now: Millis) -> Result<Vec<(InteractionId, ChatRef)>> {
    let sql = "SELECT id, chat FROM asks WHERE closed IS NULL AND expires <= ?";
    query_all(db, sql, [now], |row| Ok((get_id(row, 0)?, row.get(1)?)))
}

/// Returns `false` if `interaction` already has a message at `address`.
pub fn add_message(
    db: &Connection,
    interaction: &InteractionId,
    bot: &BotId,
    address: &Address,
) -> Result<bool> {
    let row = (interaction.as_str(), bot.as_str(), ordering_key(address), Json(address));
    Ok(execute(db, "INSERT OR IGNORE INTO cards (ask, bot, lane, address) VALUES (?, ?, ?, ?)", row)? == 1)
}

/// Marks every card in the lane of `address` as followed by an agent's message.
pub fn supersede_cards(db: &Connection, bot: &BotId, address: &Address) -> Result<()> {
    let sql = "UPDATE cards INDEXED BY unsuperseded_cards SET is_superseded = 1
        WHERE bot = ? AND lane = ? AND is_superseded = 0";
    execute(db, sql, (bot.as_str(), ordering_key(address))).map(drop)
}

pub fn mark_message_delivered(
    db: &Connection,
    interaction: &InteractionId,
    bot: &BotId,
    address: &Address,
    now: Millis,
    receipt: &Receipt,
) -> Result<()> {
    let message = receipt.id.as_ref().map(MessageId::as_str);
    let row = (now, Json(receipt), message, interaction.as_str(), bot.as_str(), ordering_key(address));
    execute(
        db,
        "UPDATE cards SET delivered = ?, receipt = ?, message = ? WHERE ask = ? AND bot = ? AND lane = ?",
        row,
    )
    .map(drop)
}

pub fn list_messages(db: &Connection, interaction: &InteractionId) -> Result<Vec<InteractionMessage>> {
    let sql = "SELECT bot, address, delivered, receipt, is_superseded, concat_ws(' ', ask, bot, lane)
        FROM cards WHERE ask = ?";
    decode_rows(db, Table::INTERACTION_MESSAGES, sql, [interaction.as_str()], |row| read_message_row(row, 0))
}
