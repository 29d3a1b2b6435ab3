//! Converts Discord messages and interactions to inbound events.

use serde::Deserialize;
use serde_json::Value;
use tetherline_markup::truncate;
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, Message, Quote, Timestamp, Unreadable,
};
use tetherline_protocol::ids::{ChatId, MessageId, ThreadId, UserId};
use tetherline_protocol::platform::{PlatformError, PlatformResult};

use super::Discord;
use super::gateway::BotIdentity;
use super::wire::{self, Channel, Id};
use crate::backlog::{History, HistoryPage, PositionedMessage};

const COMMAND_INTERACTION: u8 = 2;
pub const BUTTON_INTERACTION: u8 = 3;
/// Ordinary messages and replies. The other types are system messages.
const USER_MESSAGE_TYPES: [u32; 2] = [0, 19];
const HISTORY_PAGE_SIZE: usize = 100;
const MAX_CACHED_CHANNELS: usize = 1024;
const MAX_THREAD_NAME_CHARS: usize = 80;

pub struct EventConverter<'a> {
    pub discord: &'a Discord,
    pub identity: BotIdentity,
}

impl EventConverter<'_> {
    pub async fn convert_live_message(
        &self,
        message: wire::Message,
    ) -> PlatformResult<Option<PositionedMessage>> {
        if !is_user_message(&message) {
            return Ok(None);
        }
        Ok(Some(
            self.convert_message(&self.resolve_channel(message.channel_id, message.guild_id).await?, message),
        ))
    }

    /// Translates a `MESSAGE_UPDATE`. One for a link preview or a pin has no new `edited_timestamp`.
    pub async fn translate_edit(&self, message: wire::Message) -> PlatformResult<Option<Inbound>> {
        let Some(at) = message.edited_timestamp.map(jiff::Timestamp::as_millisecond) else { return Ok(None) };
        Ok(self.convert_live_message(message).await?.and_then(|PositionedMessage { event, .. }| {
            let event_id = format!("{}:edit:{at}", event.event_id);
            let timestamp = Timestamp { at, sequence: None };
            Some(Inbound { event_id, timestamp, body: event.body.into_edit()?, ..event })
        }))
    }

    pub async fn convert_interaction(
        &self,
        interaction: &wire::Interaction,
    ) -> PlatformResult<Option<Inbound>> {
        let wire::Interaction { id, data, guild_id, .. } = interaction;
        let body = match interaction.r#type {
            BUTTON_INTERACTION => Body::Button { data: data.custom_id.clone() },
            COMMAND_INTERACTION => {
                let arguments = data.options.iter().map(|option| format!(" {}", option.value));
                let text = format!("/{}{}", data.name, arguments.collect::<String>());
                Body::Message(Message { text, addressed: true, ..Message::default() })
            }
            _ => return Ok(None),
        };
        let channel = match interaction.channel {
            Some(channel) => Channel { guild_id: *guild_id, ..channel },
            None => self.resolve_channel(interaction.channel_id, *guild_id).await?,
        };
        let user = interaction.member.as_ref().map(|member| &member.user).or(interaction.user.as_ref());
        Ok(Some(build_inbound(*id, build_address(&channel), user, body)))
    }

    fn convert_message(&self, channel: &Channel, message: wire::Message) -> PositionedMessage {
        let options = &self.discord.context.options;
        let names = [format!("<@{}>", self.identity.user), format!("<@!{}>", self.identity.user)];
        let roles = self.identity.roles.iter().filter(|role| message.mention_roles.contains(role));
        let mut mentions: Vec<_> = names.into_iter().chain(roles.map(|role| format!("<@&{role}>"))).collect();
        if message.mention_everyone && options.get_bool("respond_to_at_everyone_and_here") == Some(true) {
            mentions.extend(["@everyone".into(), "@here".into()]);
        }
        mentions.retain(|mention| message.content.contains(mention));
        let needs_no_mention = |guild: Id| {
            options
                .get_list("group_reply_all_guilds")
                .iter()
                .any(|configured| configured == "*" || *configured == guild.to_string())
        };
        let addressed = !mentions.is_empty()
            || message.mentions.iter().any(|user| user.id == self.identity.user)
            || channel.guild_id.is_some_and(needs_no_mention);
        let mut address = build_address(channel);
        let opens_thread = addressed
            && address.group
            && address.thread.is_none()
            && options.get_bool("thread_isolation") == Some(true);
        if opens_thread {
            // A thread has the ID of its first message. The first send creates it, so strangers create none.
            address.thread = Some(ThreadId::new(message.id));
            address.context = Some(build_thread_name(&message.content, &mentions));
        }
        let body = if message.content.is_empty() && !message.sticker_items.is_empty() {
            Body::Unreadable(Unreadable::from_kind("sticker", addressed))
        } else {
            Body::Message(Message {
                id: Some(MessageId::new(message.id)),
                text: self.extract_text(&message),
                mentions,
                addressed,
                attachments: message.attachments.iter().map(convert_attachment).collect(),
                quote: self.extract_quote(&message),
            })
        };
        PositionedMessage {
            event: build_inbound(message.id, address, Some(&message.author), body),
            chat: channel.id.to_string(),
            position: message.id.0,
            new_thread: opens_thread.then(|| message.id.to_string()),
        }
    }

    fn extract_quote(&self, message: &wire::Message) -> Option<Quote> {
        let forwarded = message.message_snapshots.first().map(|snapshot| &snapshot.message);
        let replied_to = message.referenced_message.as_deref();
        let quoted = forwarded.or(replied_to)?;
        Some(Quote {
            id: replied_to.map(|message| MessageId::new(message.id)),
            text: self.extract_text(quoted),
            from_bot: quoted.author.id == self.identity.user,
            attachments: quoted.attachments.iter().map(convert_attachment).collect(),
        })
    }

    /// Returns the content of `message` with mentions of other users replaced by their names.
    fn extract_text(&self, message: &wire::Message) -> String {
        let others = message.mentions.iter().filter(|user| user.id != self.identity.user);
        others.fold(message.content.clone(), |text, user| {
            text.replace(&format!("<@{}>", user.id), &format!("@{}", get_display_name(user)))
        })
    }

    /// Looks up channel `id`, because a message does not say whether its channel is a thread.
    async fn resolve_channel(&self, id: Id, guild_id: Option<Id>) -> PlatformResult<Channel> {
        if guild_id.is_none() {
            return Ok(Channel::private(id));
        }
        match self.get_or_fetch_channel(id).await {
            // The channel was deleted. Returning an error would replay the event forever.
            Err(PlatformError::Permanent(_)) => Ok(Channel { guild_id, ..Channel::private(id) }),
            found => found,
        }
    }

    async fn get_or_fetch_channel(&self, id: Id) -> PlatformResult<Channel> {
        if let Some(channel) = self.discord.channels.borrow().get(&id.0) {
            return Ok(*channel);
        }
        let channel = self.discord.rest.get(&format!("/channels/{id}")).await?;
        let mut channels = self.discord.channels.borrow_mut();
        if channels.len() >= MAX_CACHED_CHANNELS {
            channels.clear();
        }
        channels.insert(id.0, channel);
        Ok(channel)
    }
}

impl History for EventConverter<'_> {
    async fn fetch_after(&self, chat: &str, after: u64) -> PlatformResult<HistoryPage> {
        let page: Vec<Value> = self
            .discord
            .rest
            .get(&format!("/channels/{chat}/messages?after={after}&limit={HISTORY_PAGE_SIZE}"))
            .await?;
        let mut found: Vec<_> =
            page.iter().filter_map(|value| wire::Message::deserialize(value).ok()).collect();
        found.sort_by_key(|message| message.id);
        let last_position = found.last().map(|message| message.id.0);
        let mut messages = Vec::new();
        for message in found.into_iter().filter(is_user_message) {
            messages
                .push(self.convert_message(&self.get_or_fetch_channel(message.channel_id).await?, message));
        }
        Ok(HistoryPage { messages, last_position, has_more: page.len() >= HISTORY_PAGE_SIZE })
    }
}

fn is_user_message(message: &wire::Message) -> bool {
    USER_MESSAGE_TYPES.contains(&message.r#type) && !message.author.bot && message.webhook_id.is_none()
}

fn build_inbound(id: Id, address: Address, author: Option<&wire::User>, body: Body) -> Inbound {
    let sender =
        author.map(|user| ChatUser { id: UserId::new(user.id), name: get_display_name(user).to_owned() });
    let thread_is_task = address.thread.is_some();
    Inbound {
        event_id: id.to_string(),
        address,
        sender,
        timestamp: id.to_timestamp(),
        thread_is_task,
        target: None,
        body,
    }
}

fn build_address(channel: &Channel) -> Address {
    let parent = channel.thread_parent();
    Address {
        chat: ChatId::new(parent.unwrap_or(channel.id)),
        thread: parent.map(|_| ThreadId::new(channel.id)),
        group: channel.guild_id.is_some(),
        context: None,
    }
}

fn get_display_name(user: &wire::User) -> &str {
    user.global_name.as_deref().unwrap_or(&user.username)
}

/// The first line of the prompt; of a command only its name, since its arguments may be secret.
fn build_thread_name(content: &str, mentions: &[String]) -> String {
    let prompt = mentions.iter().fold(content.to_owned(), |text, mention| text.replace(mention, ""));
    let line = prompt.trim().lines().next().unwrap_or("tetherline");
    let name =
        if line.starts_with('/') { line.split(char::is_whitespace).next().unwrap_or(line) } else { line };
    truncate(name, MAX_THREAD_NAME_CHARS).into_owned()
}

fn convert_attachment(file: &wire::File) -> Attachment {
    let kind = crate::media::classify_mime_type(file.content_type.as_deref().unwrap_or_default());
    let name = Some(file.filename.clone());
    let size = Some(file.size);
    Attachment { kind, name, size, handle: file.url.clone(), transcript: None }
}
