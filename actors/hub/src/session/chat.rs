//! The chat that a session serves: its row, its settings, and the ways to write to it.

use std::rc::Rc;

use tetherline_config::Config;
use tetherline_protocol::agent::AgentKind;
use tetherline_protocol::chat::Purpose;
use tetherline_protocol::hub::Author;
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::lang::Lang;
use tetherline_protocol::transcript::{TranscriptItem, TranscriptWrite};
use tetherline_store::{chats, inbox};

use super::{ChatSession, SessionDependencies};
use crate::model::{
    ChatRef, ChatSettings, InboxId, InboxItem, Origin, OutboundContent, OutboundText, StagedFile,
};
use crate::persistence::{self, Database};

pub(super) struct ChatState {
    pub row: chats::Chat,
    pub settings: ChatSettings,
    saved_row: chats::Chat,
    saved_settings: ChatSettings,
}

impl ChatState {
    pub fn new(row: chats::Chat, settings: ChatSettings) -> Self {
        Self { saved_row: row.clone(), saved_settings: settings.clone(), row, settings }
    }

    /// Returns the row to store, if it or the settings changed since the last call.
    pub fn take_changed_row(&mut self) -> Option<chats::Chat> {
        if self.row == self.saved_row && self.settings == self.saved_settings {
            return None;
        }
        self.row.state = persistence::encode_json(&self.settings).unwrap_or_default();
        self.saved_row = self.row.clone();
        self.saved_settings = self.settings.clone();
        Some(self.row.clone())
    }

    pub fn is_current(&self, conversation: &ConversationId) -> bool {
        self.row.current_conversation.as_ref() == Some(conversation)
    }
}

impl ChatSession {
    pub fn dependencies(&self) -> &SessionDependencies {
        &self.dependencies
    }

    pub fn config(&self) -> Rc<Config> {
        self.dependencies.daemon.config()
    }

    pub fn database(&self) -> &Database {
        &self.dependencies.database
    }

    pub fn chat(&self) -> &chats::Chat {
        &self.chat.row
    }

    pub fn settings(&self) -> &ChatSettings {
        &self.chat.settings
    }

    pub fn update_settings(&mut self, update: impl FnOnce(&mut ChatSettings)) {
        update(&mut self.chat.settings);
        self.relabel_progress();
    }

    pub fn is_current(&self, conversation: &ConversationId) -> bool {
        self.chat.is_current(conversation)
    }

    /// Whether several users write to this chat's conversations.
    pub fn is_shared(&self) -> bool {
        self.chat.row.address.group && self.chat.row.key.user.is_none()
    }

    pub fn find_agent_kind(&self, agent: &str) -> Option<&AgentKind> {
        self.dependencies.agents.find_kind(agent)
    }

    /// Returns the language for text that belongs to no conversation.
    pub fn get_language(&self) -> Lang {
        self.chat.settings.resolve_language(&self.config(), None)
    }

    pub fn get_conversation_language(&self, id: &ConversationId) -> Lang {
        let state = self.conversations.get(id).map(|loaded| loaded.machine.state());
        self.chat.settings.resolve_language(&self.config(), state)
    }

    pub fn build_text(&self, purpose: Purpose, markdown: impl AsRef<str>) -> OutboundText {
        OutboundText::new(purpose, self.get_language(), markdown)
    }

    pub fn send(&mut self, to: &Origin, content: impl Into<OutboundContent>) {
        let content = content.into();
        if let OutboundContent::File(StagedFile { upload, conversation: Some(conversation), .. }) = &content {
            let write = TranscriptWrite::Append {
                item: TranscriptItem::File { size: upload.size },
                text: upload.name.clone(),
            };
            self.uncommitted.unit.write_transcript(conversation, write);
            self.uncommitted.changed.push(conversation.clone());
        }
        self.uncommitted.unit.enqueue_outbound(&to.bot, &to.address, content);
    }

    /// Replies to `to`'s message. In a group it quotes the message, so that it is clear who is meant.
    pub fn reply(&mut self, to: &Origin, markdown: String) {
        let reply_to = to.message.clone().filter(|_| to.address.group);
        self.reply_with(to, OutboundText { reply_to, ..self.build_text(Purpose::Reply, markdown) });
    }

    pub fn reply_quoting(&mut self, to: &Origin, markdown: String) {
        self.reply_with(
            to,
            OutboundText { reply_to: to.message.clone(), ..self.build_text(Purpose::Reply, markdown) },
        );
    }

    /// A client that targets a conversation reads replies from its transcript, so they are added there.
    pub fn reply_with(&mut self, to: &Origin, text: OutboundText) {
        if let Some(conversation) = to.target_conversation() {
            self.append_history(conversation, Author::Bridge, &text.markdown);
        }
        self.send(to, text);
    }

    /// Signals to a built-in client that nothing more will come of its message.
    pub fn complete(&mut self, origin: &Origin, has_failed: bool) {
        if let Some(event) = origin.event.clone() {
            self.send(origin, OutboundContent::Completed { event, failed: has_failed });
        }
    }

    pub fn append_history(&mut self, conversation: &ConversationId, author: Author, text: &str) {
        self.uncommitted.unit.append_history(conversation, author, text);
        self.uncommitted.changed.push(conversation.clone());
    }

    pub fn record_audit(&mut self, project: &str, by: &Origin, action: &str, detail: &str) {
        self.uncommitted.unit.record_audit(Some(project), by.principal_id(), action, detail);
    }

    pub fn remove_inbox_item(&mut self, id: InboxId) {
        self.uncommitted.unit.write(move |db| inbox::remove(db, id));
    }

    /// Replaces the inbox row `id` by `item` in the inbox of the chat `to`, whose session finishes it.
    pub fn forward_item(&mut self, id: InboxId, to: ChatRef, item: InboxItem) {
        self.remove_inbox_item(id);
        self.uncommitted.unit.add_inbox_item(to, item);
    }

    pub(super) fn emit_hook(&mut self, event: &'static str, project: &str, origin: &Origin, content: &str) {
        let event = crate::hooks::build_event(
            &self.config(),
            event,
            project,
            &self.chat.row.key,
            &origin.user,
            content,
        );
        self.uncommitted.unit.emit_hook(event);
    }
}
