//! Decides, without I/O, whom an inbound event is for and which chat's inbox it belongs in.

use tetherline_config::Config;
use tetherline_protocol::chat::{Body, Inbound, Message, Unreadable};
use tetherline_protocol::ids::{BotId, ChatKey};
use tetherline_protocol::platform::Admission;
use tetherline_protocol::{HOUR, Millis, SECOND};

use crate::access::is_chat_allowed;
use crate::model::{InboxItem, InboxPayload, Origin, RoleSource, input_parser, is_built_in};

/// An older message is confirmed with its sender before it runs.
const STALE_AFTER: Millis = HOUR;

/// An event to store, or the response to its platform if it is not stored.
pub(super) type Routing = Result<Box<AdmittedEvent>, Admission>;

pub(super) struct ClassifiedEvent {
    pub event_id: String,
    pub origin: Origin,
    /// Without mentions of the bot.
    pub body: Body,
    /// The sender has a role in a project that this chat may use.
    pub is_admitted: bool,
    /// The event is meant for the bot.
    pub is_addressed: bool,
    /// The bot does not serve this chat, or the message is another bot's command.
    pub is_for_another_bot: bool,
    /// The group's users share one session.
    is_shared: bool,
    thread_is_task: bool,
}

pub(super) struct AdmittedEvent {
    pub event_id: String,
    pub key: ChatKey,
    /// The event does not address the bot, so it counts only in a chat that already has a session.
    pub requires_existing_chat: bool,
    pub item: InboxItem,
}

impl ClassifiedEvent {
    /// Returns `None` for an event without a sender.
    pub fn classify(
        config: &Config,
        roles: &dyn RoleSource,
        bot: &BotId,
        event: Inbound,
        now: Millis,
    ) -> Option<Self> {
        let is_built_in = is_built_in(bot);
        let Inbound { event_id, address, sender, timestamp, thread_is_task, target, mut body } = event;
        let mut origin = Origin {
            bot: bot.clone(),
            address,
            user: sender?,
            message: None,
            timestamp,
            received: now,
            target: target.filter(|_| is_built_in),
            event: is_built_in.then(|| event_id.clone()),
        };
        let entries: Vec<_> = config
            .projects_for_bot(bot)
            .filter(|(_, entry)| is_chat_allowed(entry, &origin.address))
            .collect();
        let receives_all = !origin.address.group || entries.iter().any(|(_, entry)| entry.group_reply_all);
        let mut is_for_another_bot = !is_built_in && entries.is_empty();
        let is_addressed = match &mut body {
            Body::Message(message) | Body::Edit(message) => {
                origin.message = message.id.clone();
                strip_mentions(message);
                is_for_another_bot |= is_command_for_another_bot(&message.text);
                receives_all || addresses_bot(message)
            }
            Body::Button { .. } | Body::Reaction { .. } => true,
            Body::Unreadable(content) => receives_all || !matches!(content, Unreadable::Kind(_)),
        };
        Some(Self {
            is_admitted: is_built_in
                || entries.iter().any(|(project, _)| roles.get_role(project, &origin).is_some()),
            is_shared: thread_is_task || entries.iter().any(|(_, entry)| entry.share_session_in_channel),
            event_id,
            origin,
            body,
            is_addressed,
            is_for_another_bot,
            thread_is_task,
        })
    }

    /// A link that opens the bot's chat sends `/start CODE`. An owner's `/pair member` asks for a code.
    pub fn find_pairing_code(&self) -> Option<&str> {
        let Body::Message(message) = &self.body else { return None };
        let (name, code) =
            input_parser::parse_command(&message.text).filter(|_| !is_built_in(&self.origin.bot))?;
        let is_pairing_command = name == "pair" || (name == "start" && !self.origin.address.group);
        (is_pairing_command && !code.is_empty() && input_parser::parse_role(code).is_none()).then_some(code)
    }

    /// Messages from before `trusted_since` may have been processed by another program or store.
    pub fn into_routing(self, trusted_since: Millis, build_refusal: impl FnOnce() -> Admission) -> Routing {
        let Self { event_id, origin, body, is_admitted, is_addressed, is_shared, thread_is_task, .. } = self;
        // Many platforms count in whole seconds.
        let is_backlog = origin.timestamp.at / SECOND < trusted_since / SECOND;
        let is_edit = matches!(body, Body::Edit(_));
        // An edit may have removed the mention from a message that is queued.
        let may_continue_chat = (thread_is_task || is_edit) && is_admitted;
        if (is_edit && is_backlog) || (!is_addressed && !may_continue_chat) {
            return Err(Admission::Ignored);
        }
        if !is_admitted {
            return Err(build_refusal());
        }
        let key = ChatKey {
            bot: origin.bot.clone(),
            chat: origin.address.chat.clone(),
            thread: origin.address.thread.clone(),
            user: (origin.address.group && !is_shared).then(|| origin.user.id.clone()),
        };
        let is_stale =
            !is_built_in(&origin.bot) && (is_backlog || origin.received - origin.timestamp.at > STALE_AFTER);
        let (payload, secret) = match body {
            Body::Edit(mut message) => {
                take_secret(&mut message);
                (InboxPayload::Edit { message, is_addressed: is_addressed || thread_is_task }, None)
            }
            Body::Message(mut message) => {
                let secret = take_secret(&mut message);
                (
                    if is_stale {
                        InboxPayload::Stale(message)
                    } else {
                        InboxPayload::Inbound(Body::Message(message))
                    },
                    secret,
                )
            }
            body => (InboxPayload::Inbound(body), None),
        };
        Ok(Box::new(AdmittedEvent {
            event_id,
            key,
            requires_existing_chat: !is_addressed,
            item: InboxItem { origin, payload, secret },
        }))
    }
}

/// Removes an API key from `message`, and returns the text that held it.
fn take_secret(message: &mut Message) -> Option<String> {
    input_parser::strip_api_key(&message.text).map(|stripped| std::mem::replace(&mut message.text, stripped))
}

fn strip_mentions(message: &mut Message) {
    let mut text = message.text.replace("\r\n", "\n");
    for mention in message.mentions.iter().filter(|mention| !mention.is_empty()) {
        if let Some((before, after)) = text.split_once(mention.as_str()) {
            let is_between_words = before.ends_with(' ');
            text =
                format!("{before}{}", after.strip_prefix(' ').filter(|_| is_between_words).unwrap_or(after));
        }
    }
    message.text = input_parser::trim_invisible(&text).to_owned();
}

fn addresses_bot(message: &Message) -> bool {
    let is_slash_command = || {
        message.text.starts_with(['/', '／'])
            && input_parser::parse_command(&message.text).is_some_and(|(name, _)| !name.contains('/'))
    };
    message.addressed
        || !message.mentions.is_empty()
        || message.quote.as_ref().is_some_and(|quote| quote.from_bot)
        || is_slash_command()
}

/// This bot's own name has been stripped, so `/command@name` is for another bot.
fn is_command_for_another_bot(text: &str) -> bool {
    input_parser::parse_command(text).is_some_and(|(name, _)| name.contains('@') && !name.contains('/'))
}
