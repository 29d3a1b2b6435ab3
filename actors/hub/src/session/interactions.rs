//! Stores interactions, and sends and closes their cards.

use tetherline_markup::escape;
use tetherline_protocol::DAY;
use tetherline_protocol::chat::Purpose;
use tetherline_protocol::ids::{ConversationId, InteractionId};
use tetherline_protocol::lang::Lang;
use tetherline_protocol::transcript::{RequestOutcome, TranscriptItem, TranscriptWrite};
use tetherline_runtime::clock;
use tetherline_store::{StoreError, interactions};

use super::ChatSession;
use crate::access::find_owner_chats;
use crate::i18n;
use crate::model::{
    CloseReason, Interaction, InteractionKind, OptionAction, Origin, OutboundContent, OutboundText,
};
use crate::notification::Notification;
use crate::persistence;

const MAX_SUMMARY_CHARS: usize = 200;

/// One copy of an interaction's card.
struct Card {
    to: Origin,
    language: Lang,
    markdown: String,
}

impl ChatSession {
    pub fn list_interactions(&self) -> &[Interaction] {
        &self.interactions
    }

    /// Returns the open requests of the agent of `conversation`.
    pub fn list_requests<'a>(
        &'a self,
        conversation: &'a ConversationId,
    ) -> impl Iterator<Item = &'a Interaction> {
        self.interactions
            .iter()
            .filter(move |open| open.conversation == *conversation && open.is_agent_request())
    }

    /// Stores `interaction` and shows it to its requester or, if they may not answer it, to the owners.
    pub async fn open_interaction(
        &mut self,
        mut interaction: Interaction,
        label: &str,
    ) -> Result<(), StoreError> {
        let superseded = self.interactions.iter().filter(|older| supersedes(&interaction, older));
        for id in superseded.map(|older| older.id.clone()).collect::<Vec<_>>() {
            self.remove_interaction(&id, CloseReason::Expired);
        }
        if matches!(interaction.kind, InteractionKind::Approval { .. }) {
            let turn = self
                .conversations
                .get(&interaction.conversation)
                .and_then(|loaded| loaded.machine.get_turn());
            tracing::info!(turn = turn.map(|turn| tracing::field::display(&turn.id)), request = %interaction.id, "approval asked");
        }
        for Card { to, language, markdown } in self.plan_cards(&interaction, label).await? {
            let text = OutboundText {
                buttons: interaction.build_buttons(),
                interaction: Some(interaction.id.clone()),
                reply_to: to
                    .message
                    .clone()
                    .filter(|_| to.address.group || interaction.kind == InteractionKind::Recovery),
                conversation: to
                    .is_same_user(&interaction.requester)
                    .then(|| interaction.conversation.clone()),
                ..OutboundText::new(Purpose::Ask, language, markdown)
            };
            self.send(&to, text);
            interaction.destinations.push((to.bot, to.address));
        }
        // The time to live starts when a card is delivered, which may be never.
        let ttl = if interaction.destinations.is_empty() {
            interaction.get_ttl()
        } else {
            interaction.get_ttl().max(DAY)
        };
        let expires_at = clock::now() + ttl;
        let chat = self.chat.row.id;
        let stored = interaction.clone();
        self.uncommitted.unit.write(move |db| {
            interactions::insert(db, &stored.id, chat, Some(&stored.conversation), expires_at, &stored)?;
            let mut destinations = stored.destinations.iter();
            destinations.try_for_each(|(bot, address)| {
                interactions::add_message(db, &stored.id, bot, address).map(drop)
            })
        });
        self.uncommitted.unit.notify(Notification::InteractionOpened);
        self.uncommitted.changed.push(interaction.conversation.clone());
        self.interactions.push(interaction);
        Ok(())
    }

    async fn plan_cards(&mut self, interaction: &Interaction, label: &str) -> Result<Vec<Card>, StoreError> {
        let config = self.config();
        let requester = &interaction.requester;
        let language = self.get_conversation_language(&interaction.conversation);
        let can_answer = interaction.can_be_answered_by(&config, &*self.dependencies.access, requester);
        let mut cards = Vec::new();
        if can_answer || requester.address.group {
            cards.push(Card {
                to: requester.clone(),
                language,
                markdown: format!("{label}{}", interaction.text),
            });
        }
        if can_answer {
            return Ok(cards);
        }
        let projects: Vec<_> = config.find_project(&interaction.project).into_iter().collect();
        let owners = find_owner_chats(self.database(), &self.dependencies.access, &projects).await?;
        let notice = if owners.is_empty() && !requester.address.group {
            i18n::no_owner_reachable(language, &interaction.id)
        } else {
            i18n::request_sent_to_owners(language)
        };
        self.reply(requester, notice);
        for (chat, owner) in owners {
            let language = persistence::get_chat_language(&config, &chat);
            let heading =
                i18n::request_from(language, i18n::format_user(requester), escape(&interaction.project));
            cards.push(Card { to: owner, language, markdown: format!("{heading}\n{}", interaction.text) });
        }
        Ok(cards)
    }

    /// Closes an interaction and shows `result_text` on its cards. Chats other than `by`'s are notified.
    pub(super) fn close_interaction(
        &mut self,
        id: &InteractionId,
        reason: CloseReason,
        result_text: &str,
        by: Option<&Origin>,
    ) -> Option<Interaction> {
        let interaction = self.remove_interaction(id, reason)?;
        for (bot, address) in &interaction.destinations {
            let content = OutboundContent::CloseInteraction {
                interaction: id.clone(),
                result_text: result_text.to_owned(),
                should_notify: by.is_none_or(|by| by.bot != *bot || by.address.chat != address.chat),
            };
            self.uncommitted.unit.enqueue_outbound(bot, address, content);
        }
        Some(interaction)
    }

    /// Appends the `outcome` of `interaction` to the transcript, if it is a request of the agent.
    pub(super) fn record_request_outcome(
        &mut self,
        interaction: &Interaction,
        outcome: RequestOutcome,
        result_text: &str,
    ) {
        if interaction.is_agent_request() {
            let item = TranscriptItem::Request { request_id: interaction.id.clone(), outcome };
            let text = format!(
                "{result_text}: {}",
                i18n::format_excerpt(interaction.get_summary(), MAX_SUMMARY_CHARS)
            );
            self.uncommitted
                .unit
                .write_transcript(&interaction.conversation, TranscriptWrite::Append { item, text });
        }
    }

    /// Closes an interaction and leaves its cards as they are.
    pub(super) fn remove_interaction(
        &mut self,
        id: &InteractionId,
        reason: CloseReason,
    ) -> Option<Interaction> {
        let index = self.interactions.iter().position(|open| open.id == *id)?;
        let interaction = self.interactions.remove(index);
        let id = id.clone();
        self.uncommitted.unit.write(move |db| interactions::close(db, &id, reason.as_str()));
        self.uncommitted.changed.push(interaction.conversation.clone());
        Some(interaction)
    }

    /// After activity in `conversation`, only buttons answer the menus and confirmations that `matches` selects.
    pub fn disable_text_replies(
        &mut self,
        conversation: &ConversationId,
        matches: impl Fn(&Interaction) -> bool,
    ) {
        let is_affected = |open: &Interaction| open.is_shown_with(conversation) && matches(open);
        for open in self
            .interactions
            .iter_mut()
            .filter(|open| !open.is_agent_request() && !open.buttons_only && is_affected(open))
        {
            open.buttons_only = true;
            let stored = open.clone();
            self.uncommitted.unit.write(move |db| interactions::update(db, &stored.id, &stored));
        }
    }
}

/// A menu replaces the menus beside it, and a recovery offer its conversation's earlier offer, unless
/// that holds a prompt which never ran.
fn supersedes(newer: &Interaction, older: &Interaction) -> bool {
    let holds_prompt =
        || older.options.iter().any(|option| matches!(option.action, OptionAction::ResetContext { .. }));
    match (&newer.kind, &older.kind) {
        (InteractionKind::Menu, InteractionKind::Menu) => older.is_shown_with(&newer.conversation),
        (InteractionKind::Recovery, InteractionKind::Recovery) => {
            older.conversation == newer.conversation && !holds_prompt()
        }
        _ => false,
    }
}
