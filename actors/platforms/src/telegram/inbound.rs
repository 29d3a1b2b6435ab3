//! Converts Telegram updates to inbound events.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tetherline_protocol::SECOND;
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, MediaKind, Message, Quote, Timestamp, Unreadable,
};
use tetherline_protocol::ids::{ChatId, MessageId, ThreadId, UserId};
use tetherline_runtime::clock;

use super::api::BotUser;
use super::rich::RichContent;
use crate::location::format_location;
use crate::media::classify_mime_type;

#[derive(Deserialize)]
pub struct Update {
    pub update_id: i64,
    message: Option<Box<TelegramMessage>>,
    edited_message: Option<Box<TelegramMessage>>,
    callback_query: Option<CallbackQuery>,
}

#[derive(Deserialize)]
struct CallbackQuery {
    id: String,
    from: TelegramUser,
    message: Option<Box<TelegramMessage>>,
    data: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TelegramMessage {
    message_id: u64,
    date: i64,
    edit_date: Option<i64>,
    chat: Chat,
    from: Option<TelegramUser>,
    /// With it, `from` is a placeholder and not a user.
    sender_chat: Option<IgnoredAny>,
    message_thread_id: Option<i64>,
    is_topic_message: bool,
    #[serde(alias = "caption")]
    text: String,
    #[serde(alias = "caption_entities")]
    entities: Vec<Entity>,
    reply_to_message: Option<Box<TelegramMessage>>,
    /// A message of another chat or topic: its files, and none of its text.
    external_reply: Option<Box<TelegramMessage>>,
    quote: Option<TextQuote>,
    forward_origin: Option<IgnoredAny>,
    forum_topic_created: Option<IgnoredAny>,
    migrate_to_chat_id: Option<i64>,
    migrate_from_chat_id: Option<i64>,
    photo: Vec<File>,
    document: Option<File>,
    voice: Option<File>,
    audio: Option<File>,
    video: Option<File>,
    video_note: Option<File>,
    sticker: Option<IgnoredAny>,
    location: Option<Location>,
    venue: Option<Venue>,
    contact: Option<IgnoredAny>,
    poll: Option<IgnoredAny>,
    dice: Option<IgnoredAny>,
    story: Option<IgnoredAny>,
    checklist: Option<IgnoredAny>,
    game: Option<IgnoredAny>,
    paid_media: Option<IgnoredAny>,
    widget: Option<IgnoredAny>,
    rich_message: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Chat {
    id: i64,
}

#[derive(Deserialize)]
struct TelegramUser {
    id: i64,
    #[serde(default)]
    is_bot: bool,
    #[serde(default)]
    first_name: String,
}

#[derive(Deserialize)]
struct Location {
    latitude: f64,
    longitude: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Venue {
    title: String,
    address: String,
}

#[derive(Deserialize)]
struct TextQuote {
    text: String,
}

/// A span of the text, in UTF-16 units.
#[derive(Deserialize)]
struct Entity {
    #[serde(rename = "type")]
    kind: String,
    offset: usize,
    length: usize,
    user: Option<TelegramUser>,
    url: Option<String>,
    language: Option<String>,
}

#[derive(Deserialize)]
struct File {
    file_id: String,
    file_name: Option<String>,
    file_size: Option<u64>,
    mime_type: Option<String>,
}

impl Update {
    pub fn callback_query_id(&self) -> Option<String> {
        self.callback_query.as_ref().map(|query| query.id.clone())
    }

    /// The old and new ids of a group that became a supergroup. Both chats say so, in either order.
    pub fn get_chat_migration(&self) -> Option<(ChatId, ChatId)> {
        let message = self.message.as_ref()?;
        let to = message.migrate_to_chat_id;
        let from = message.migrate_from_chat_id;
        let (from, to) = to.map(|to| (message.chat.id, to)).or(from.map(|from| (from, message.chat.id)))?;
        Some((ChatId::new(from), ChatId::new(to)))
    }

    /// Returns `None` for service messages, messages from bots, and commands addressed to other bots.
    pub fn into_inbound(self, bot_user: &BotUser) -> Option<Inbound> {
        let is_edit = self.edited_message.is_some();
        let (address, sender, timestamp, body) =
            match (self.message.or(self.edited_message), self.callback_query) {
                (Some(mut message), _) => {
                    let from = message.from.take().filter(|_| message.sender_chat.is_none());
                    // A live location is edited each time its sender moves.
                    if from.as_ref().is_some_and(|user| user.is_bot)
                        || (is_edit && message.location.is_some())
                    {
                        return None;
                    }
                    let date = message.edit_date.filter(|_| is_edit).unwrap_or(message.date);
                    let timestamp =
                        Timestamp { at: date.saturating_mul(SECOND), sequence: Some(message.message_id) };
                    (message.address(), from, timestamp, message.into_body(bot_user)?)
                }
                (None, Some(query)) => {
                    let timestamp = Timestamp { at: clock::now(), sequence: None };
                    (
                        query.message?.address(),
                        Some(query.from),
                        timestamp,
                        Body::Button { data: query.data? },
                    )
                }
                (None, None) => return None,
            };
        let body = if is_edit { body.into_edit()? } else { body };
        let sender = sender.map(|user| ChatUser { id: UserId::new(user.id), name: user.first_name });
        let event_id = self.update_id.to_string();
        Some(Inbound { event_id, address, sender, timestamp, thread_is_task: false, target: None, body })
    }
}

impl TelegramMessage {
    fn address(&self) -> Address {
        // A plain reply in a supergroup has a thread id too, and is no topic.
        let thread = self.message_thread_id.filter(|_| self.is_topic_message).map(ThreadId::new);
        Address { chat: ChatId::new(self.chat.id), thread, group: self.chat.id < 0, context: None }
    }

    fn into_body(mut self, bot_user: &BotUser) -> Option<Body> {
        let quote = self.take_quote(bot_user);
        let mut attachments = self.take_attachments();
        let rich_mentions = self.expand_content(bot_user, &mut attachments);
        let replies_to_bot = quote.as_ref().is_some_and(|quote| quote.from_bot);
        if self.text.is_empty() && attachments.is_empty() {
            let is_mentioned = !rich_mentions.is_empty();
            let kind =
                self.unreadable_kind().filter(|_| self.chat.id > 0 || replies_to_bot || is_mentioned)?;
            return Some(Body::Unreadable(Unreadable::Addressed(kind.to_owned())));
        }
        let (id, units): (_, Vec<u16>) =
            (Some(MessageId::new(self.message_id)), self.text.encode_utf16().collect());
        if self.forward_origin.is_some() {
            let forwarded_text = restore_markdown(&units, &self.entities);
            return Some(Body::Message(Message::forwarded(id, forwarded_text, attachments)));
        }
        let mentions = [find_mentions(&units, &self.entities, bot_user)?, rich_mentions].concat();
        // An argument of a command that is set as code was most likely copied from a message of ours.
        self.entities.retain(|entity| entity.url.is_some() || !self.text.starts_with('/'));
        let text = restore_markdown(&units, &self.entities);
        Some(Body::Message(Message {
            id,
            text,
            addressed: replies_to_bot || !mentions.is_empty(),
            mentions,
            attachments,
            quote,
        }))
    }

    fn take_quote(&mut self, bot_user: &BotUser) -> Option<Quote> {
        // Each message of a topic counts as a reply to the topic's creation.
        let same_chat = self.reply_to_message.take().filter(|quoted| quoted.forum_topic_created.is_none());
        let id = same_chat.as_ref().map(|quoted| MessageId::new(quoted.message_id));
        let mut quoted = same_chat.or(self.external_reply.take())?;
        let mut attachments = quoted.take_attachments();
        quoted.expand_content(bot_user, &mut attachments);
        Some(Quote {
            id,
            from_bot: quoted.from.as_ref().is_some_and(|user| user.id == bot_user.id),
            attachments,
            text: self.quote.take().map_or(quoted.text, |excerpt| excerpt.text),
        })
    }

    /// Sets `text` from a location or a rich message, and appends the latter's files to `attachments`.
    /// Returns its mentions of the bot.
    fn expand_content(&mut self, me: &BotUser, attachments: &mut Vec<Attachment>) -> Vec<String> {
        if let Some(Location { latitude, longitude }) = self.location {
            let Venue { title, address } = self.venue.take().unwrap_or_default();
            self.text = format_location(latitude, longitude, [Some(&*title), Some(&*address)]);
        }
        let Some(rich_message) = &self.rich_message else { return Vec::new() };
        let mut content = RichContent::default();
        self.text = content.render_blocks(&rich_message["blocks"]);
        self.entities.clear();
        for (block_type, file) in content.files {
            let Ok(file) = File::deserialize(file) else { continue };
            let kind = match block_type {
                "photo" => MediaKind::Image,
                "voice_note" => MediaKind::Voice,
                _ => MediaKind::File,
            };
            attachments.push(file.into_attachment(kind));
        }
        let is_bot_name = |name: &str| name.trim_start_matches('@').eq_ignore_ascii_case(&me.username);
        let is_bot =
            |node: &&Value| node["user"]["id"] == me.id || node["username"].as_str().is_some_and(is_bot_name);
        let get_text = |node: &Value| RichContent::default().render_text(node);
        content.mentions.into_iter().filter(is_bot).map(get_text).collect()
    }

    fn take_attachments(&mut self) -> Vec<Attachment> {
        let mime = self.document.as_ref().and_then(|file| file.mime_type.as_deref());
        let is_image = mime.is_some_and(|mime| classify_mime_type(mime) == MediaKind::Image);
        let files = [
            // The sizes of a photo come smallest first.
            (MediaKind::Image, self.photo.pop()),
            (if is_image { MediaKind::Image } else { MediaKind::File }, self.document.take()),
            (MediaKind::Voice, self.voice.take()),
            (MediaKind::File, self.audio.take().or(self.video.take()).or(self.video_note.take())),
        ];
        files.into_iter().filter_map(|(kind, file)| Some(file?.into_attachment(kind))).collect()
    }

    fn unreadable_kind(&self) -> Option<&'static str> {
        let kinds = [
            ("sticker", self.sticker),
            ("contact", self.contact),
            ("poll", self.poll),
            ("dice", self.dice),
            ("story", self.story),
            ("checklist", self.checklist),
            ("game", self.game),
            ("paid media", self.paid_media),
            ("widget", self.widget),
            ("rich message", self.rich_message.as_ref().map(|_| IgnoredAny)),
        ];
        kinds.into_iter().find_map(|(kind, present)| present.map(|_| kind))
    }
}

impl Entity {
    fn extract_text(&self, units: &[u16]) -> Option<String> {
        String::from_utf16(units.get(self.offset..self.offset.checked_add(self.length)?)?).ok()
    }
}

impl File {
    fn into_attachment(self, kind: MediaKind) -> Attachment {
        Attachment {
            kind,
            name: self.file_name,
            size: self.file_size,
            handle: self.file_id,
            transcript: None,
        }
    }
}

/// Returns the mentions of this bot, or `None` for a command addressed to another bot.
fn find_mentions(units: &[u16], entities: &[Entity], bot_user: &BotUser) -> Option<Vec<String>> {
    let is_bot_name = |name: &str| name.eq_ignore_ascii_case(&bot_user.username);
    let mut mentions = Vec::new();
    for entity in entities {
        let Some(text) = entity.extract_text(units) else { continue };
        match (entity.kind.as_str(), text.split_once('@')) {
            ("mention" | "bot_command", Some((_, name))) if is_bot_name(name) => {
                mentions.push(format!("@{name}"))
            }
            ("bot_command", Some(_)) if entity.offset == 0 => return None,
            ("text_mention", _) if entity.user.as_ref().is_some_and(|user| user.id == bot_user.id) => {
                mentions.push(text);
            }
            _ => {}
        }
    }
    Some(mentions)
}

/// Telegram's apps take typed backticks and the addresses of links out of the text. This puts them back.
fn restore_markdown(units: &[u16], entities: &[Entity]) -> String {
    let mut text = String::new();
    let mut offset = 0;
    for entity in entities {
        let (Some(before), Some(span)) = (units.get(offset..entity.offset), entity.extract_text(units))
        else {
            continue;
        };
        let restored = match (entity.kind.as_str(), &entity.url) {
            // A message that is all code was most likely copied from one of ours, as an answer.
            ("code", _) if entity.length < units.len() => format!("`{span}`"),
            ("pre", _) => format!("```{}\n{span}\n```", entity.language.as_deref().unwrap_or_default()),
            ("text_link", Some(url)) => format!("[{span}]({url})"),
            _ => continue,
        };
        text.extend([String::from_utf16_lossy(before), restored]);
        offset = entity.offset + entity.length;
    }
    text + &String::from_utf16_lossy(units.get(offset..).unwrap_or_default())
}
