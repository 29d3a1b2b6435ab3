//! The stored format of the hub's data: record types with explicit names, their conversions, and
//! loaders that quarantine a row whose JSON does not decode.
//!
//! | Column | Record |
//! |---|---|
//! | `chats.state` | `chat::StateColumnRecord` |
//! | `conversations.state` | `conversation::StateColumnRecord` |
//! | `inbox.item` | `inbox::InboxItemRecord`; `QueuedPromptRecord` if queued; `OriginRecord` if running |
//! | `asks.ask` | `interaction::InteractionRecord` |
//! | `outbox.payload` | `outbox::OutboundMessageRecord` |
//! | `jobs.job` | `job::JobRecord` |

mod chat;
mod conversation;
mod database;
mod inbox;
mod interaction;
mod job;
mod maintenance;
mod outbox;
mod session;
#[cfg(test)]
#[allow(dead_code)]
#[path = "../../../../fixtures/src/stored_json.rs"]
mod stored_json;
#[cfg(test)]
mod tests;
mod transcript;
mod unit_of_work;

pub use tetherline_store::record::encode_json;

pub use self::chat::get_chat_language;
pub use self::conversation::{
    decode_conversation, decode_conversations, decode_status, encode_conversation, load_conversation,
};
pub use self::database::Database;
pub use self::inbox::list_pending_tasks;
pub use self::maintenance::{delete_overdue_timers, find_undecodable_rows};
pub use self::session::{StoredSession, load_session};
pub use self::unit_of_work::UnitOfWork;
