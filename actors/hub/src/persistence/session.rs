//! Reads all that a chat's session starts from.

use std::collections::BTreeSet;

use tetherline_store::inbox::{self, InboxStatus};
use tetherline_store::{Connection, Result, chats, conversations, interactions};

use super::chat::load_chat;
use super::{decode_conversations, load_conversation};
use crate::model::{ChatRef, ChatSettings, InboxId, Interaction, Origin, QueuedPrompt, StoredConversation};

pub struct StoredSession {
    pub row: chats::Chat,
    pub settings: ChatSettings,
    pub interactions: Vec<Interaction>,
    /// The active conversations, and those that have a queued prompt.
    pub conversations: Vec<StoredConversation>,
    pub prompts: Vec<(InboxId, QueuedPrompt)>,
    /// The slow commands that were running when the session last stopped.
    pub interrupted: Vec<(InboxId, Origin)>,
}

pub fn load_session(db: &Connection, chat: ChatRef) -> Result<Option<StoredSession>> {
    let Some((row, settings)) = load_chat(db, chat)? else { return Ok(None) };
    let prompts = inbox::list_by_status::<QueuedPrompt>(db, chat, InboxStatus::Queued)?;
    let mut conversations = decode_conversations(db, conversations::list_active_in_chat(db, chat)?)?;
    let mut inactive_ids: BTreeSet<_> = prompts.iter().map(|(_, prompt)| &prompt.conversation).collect();
    for active in &conversations {
        inactive_ids.remove(&active.state.id);
    }
    for id in inactive_ids {
        conversations.extend(load_conversation(db, id)?.filter(|stored| stored.state.chat == chat));
    }
    Ok(Some(StoredSession {
        row,
        settings,
        interactions: interactions::list_open_in_chat(db, chat)?,
        conversations,
        prompts,
        interrupted: inbox::list_by_status(db, chat, InboxStatus::Running)?,
    }))
}
