//! What belongs to a chat rather than to one of its conversations.

use tetherline_config::Config;
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::lang::Lang;

use super::ConversationState;

/// The row id of a chat.
pub type ChatRef = i64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChatSettings {
    pub language: LanguageChoice,
    pub verbosity: Option<u8>,
    pub footer: Option<bool>,
    /// What the numbers of the latest `/list` stand for.
    pub list_entries: Vec<(usize, ListEntry)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LanguageChoice {
    /// Set with `/lang`.
    pub chosen: Option<Lang>,
    /// The language of the latest prose.
    pub detected: Option<Lang>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ListEntry {
    Conversation(ConversationId),
    /// A session that was begun in the agent's own terminal.
    External {
        agent: String,
        id: String,
    },
}

/// The variables of one call of `[[hooks]]`.
pub struct HookEvent {
    /// One of [`tetherline_config::HOOK_EVENTS`].
    pub name: &'static str,
    pub project: String,
    pub fields: Vec<(&'static str, String)>,
}

impl ChatSettings {
    /// A choice outranks the config, which outranks detection. `conversation` outranks the chat.
    pub fn resolve_language(&self, config: &Config, conversation: Option<&ConversationState>) -> Lang {
        let own = conversation.map(|state| state.language).unwrap_or_default();
        own.chosen
            .or(self.language.chosen)
            .or(config.language)
            .or(own.detected)
            .or(self.language.detected)
            .unwrap_or_default()
    }

    pub fn find_list_entry(&self, number: usize) -> Option<&ListEntry> {
        self.list_entries.iter().find(|(listed, _)| *listed == number).map(|(_, entry)| entry)
    }
}
