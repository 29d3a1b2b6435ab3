//! Finds the one interaction that a typed reply is for.

use tetherline_protocol::SECOND;
use tetherline_protocol::chat::Quote;
use tetherline_protocol::ids::{ConversationId, InteractionId, MessageId};
use tetherline_store::interactions::InteractionMessage;

use crate::model::{ChatRef, Interaction, InteractionKind, Origin, UserResponse, input_parser};

/// A message that may be a response, and that names no interaction.
pub struct TextReply {
    pub origin: Origin,
    pub chat: ChatRef,
    pub response: UserResponse,
    pub quote: Option<Quote>,
    pub target: ReplyTarget,
    /// The conversation that receives the message if it responds to nothing.
    pub conversation: ConversationId,
}

/// What a message is about, judged by what it replies to.
pub enum ReplyTarget {
    Unspecified,
    Conversation(ConversationId),
    /// The text of a message that is not known to be the bot's.
    OtherMessage(String),
}

#[derive(Debug, PartialEq, Eq)]
pub enum ReplyMatch {
    /// Nothing is open here that the reply could answer.
    Nothing,
    One(InteractionId),
    Ambiguous(Vec<InteractionId>),
    /// The reply was written before the card could be seen.
    TooEarly,
}

pub(super) struct Candidates {
    /// The interaction whose card the message replies to, and whether it is open.
    pub replied_to: Option<(Interaction, bool)>,
    pub open: Vec<Candidate>,
}

pub(super) struct Candidate {
    pub interaction: Interaction,
    /// `None` for a client that shows interactions by itself.
    pub card: Option<InteractionMessage>,
}

/// Whether a message from `origin` can be a reply to a card. In a private chat, some platforms have no
/// quotes, and a reply is a message in the thread under the card.
pub fn may_reply_to_card(origin: &Origin, quote: Option<&Quote>) -> bool {
    quote.is_some() || (!origin.address.group && origin.address.thread.is_some())
}

impl ReplyTarget {
    /// `replied_to` is the conversation of the bot's message that `quote` names, if it names one.
    pub fn classify(origin: &Origin, quote: Option<&Quote>, replied_to: Option<ConversationId>) -> Self {
        // On some platforms every message of a thread quotes its root.
        let roots =
            [origin.address.thread.as_ref().map(|thread| thread.as_str()), origin.address.context.as_deref()];
        let explicit =
            quote.filter(|quote| quote.id.as_ref().is_none_or(|id| !roots.contains(&Some(id.as_str()))));
        match (explicit, replied_to) {
            (Some(_), Some(id)) => Self::Conversation(id),
            (Some(quote), None) if !quote.from_bot => Self::OtherMessage(quote.text.clone()),
            _ => Self::Unspecified,
        }
    }
}

impl TextReply {
    pub(super) fn get_quoted_id(&self) -> Option<&MessageId> {
        self.quote.as_ref()?.id.as_ref()
    }

    /// Whether this is a sentence rather than an answer word or a number.
    fn is_free_text(&self) -> bool {
        matches!(&self.response, UserResponse::Text(text) if input_parser::parse_answer(text).is_none())
    }

    /// Whether this quotes the card of `candidate` on a platform that gives no message id to compare.
    fn quotes_card_text(&self, candidate: &Candidate) -> bool {
        let Some(card) = &candidate.card else { return false };
        let card_id = card.receipt.as_ref().and_then(|receipt| receipt.id.as_ref());
        (card_id.is_none() || self.get_quoted_id().is_none())
            && self.quote.as_ref().is_some_and(|quote| quote.text.contains(candidate.interaction.id.as_str()))
    }

    /// Whether this can answer `candidate` without replying to its card. A bare word that follows a newer
    /// message of any agent is more likely meant for that message.
    fn may_answer_unquoted(&self, candidate: &Candidate) -> bool {
        candidate.card.as_ref().is_none_or(|card| !card.is_superseded)
            || (self.is_free_text() && candidate.interaction.conversation == self.conversation)
    }

    /// Whether this can be meant for `interaction`, whose card it does not quote.
    fn may_refer_to(&self, interaction: &Interaction) -> bool {
        let is_related = match &self.target {
            ReplyTarget::Unspecified => true,
            ReplyTarget::Conversation(id) => *id == interaction.conversation,
            ReplyTarget::OtherMessage(_) if self.get_quoted_id().is_some() => {
                self.get_quoted_id() == interaction.requester.message.as_ref()
            }
            // Some platforms give only the text of what is quoted.
            ReplyTarget::OtherMessage(text) => {
                !interaction.is_agent_request()
                    || [interaction.id.as_str(), interaction.get_summary()]
                        .iter()
                        .any(|mark| text.contains(mark))
            }
        };
        // Another user's sentence is their own prompt, not the answer to this user's question.
        let is_own =
            interaction.requester.is_same_user(&self.origin) || self.origin.target_conversation().is_some();
        is_related
            && (is_own || !matches!(self.response, UserResponse::Text(_)))
            && interaction.resolve_options(&self.response).is_some()
    }
}

/// `can_answer` says whether the sender of `reply` may answer an interaction.
pub(super) fn match_reply(
    reply: &TextReply,
    candidates: Candidates,
    can_answer: impl Fn(&Interaction) -> bool,
) -> ReplyMatch {
    let Candidates { replied_to, mut open } = candidates;
    let find_quoted_by_text = || {
        let mut quoted = open.iter().filter(|candidate| reply.quotes_card_text(candidate));
        quoted
            .next()
            .filter(|_| quoted.next().is_none())
            .map(|candidate| (candidate.interaction.clone(), true))
    };
    if let Some((interaction, is_open)) = replied_to.or_else(find_quoted_by_text) {
        let accepts_text =
            interaction.accepts_text() || matches!(interaction.kind, InteractionKind::Approval { .. });
        // Free text in reply to a card that cannot take it is a prompt.
        let is_prompt = reply.is_free_text() && !(is_open && accepts_text && can_answer(&interaction));
        return if is_prompt { ReplyMatch::Nothing } else { ReplyMatch::One(interaction.id) };
    }
    open.retain(|candidate| reply.may_answer_unquoted(candidate));
    match open.as_slice() {
        _ if !open.iter().any(|candidate| reply.may_refer_to(&candidate.interaction)) => ReplyMatch::Nothing,
        [only] if was_visible(only, &reply.origin) => ReplyMatch::One(only.interaction.id.clone()),
        [_] => ReplyMatch::TooEarly,
        several => {
            ReplyMatch::Ambiguous(several.iter().map(|candidate| candidate.interaction.id.clone()).collect())
        }
    }
}

/// Whether `candidate` had been delivered when the message of `responder` was written.
fn was_visible(candidate: &Candidate, responder: &Origin) -> bool {
    let written = responder.timestamp;
    let Some(card) = &candidate.card else { return candidate.interaction.opened_at <= written.at };
    let Some(delivered_at) = card.delivered_at else { return false };
    let shown = card.receipt.as_ref().and_then(|receipt| receipt.timestamp);
    if let Some((shown, written)) = shown.and_then(|shown| shown.sequence).zip(written.sequence) {
        return shown < written;
    }
    let resolution = if written.at % SECOND == 0 { SECOND } else { 1 };
    responder.received >= delivered_at
        && written.at + resolution > shown.map_or(delivered_at, |shown| shown.at)
}
