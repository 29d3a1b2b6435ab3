//! What LINE posts to the webhook.

use serde::Deserialize;
use tetherline_protocol::Millis;
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, MediaKind, Message, Quote, Timestamp, Unreadable,
};

use crate::labels;
use crate::location::format_location;
use crate::ttl_cache::TtlCache;

#[derive(Deserialize)]
pub struct Callback {
    pub events: Vec<Event>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    r#type: String,
    mode: String,
    timestamp: Millis,
    webhook_event_id: Option<String>,
    source: Source,
    pub reply_token: Option<String>,
    message: Content,
    postback: Postback,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    user_id: Option<String>,
    group_id: Option<String>,
    room_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Postback {
    data: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content {
    id: String,
    r#type: String,
    text: String,
    quoted_message_id: Option<String>,
    mention: Option<Mention>,
    content_provider: Option<Provider>,
    image_set: Option<ImageSet>,
    file_name: Option<String>,
    file_size: Option<u64>,
    title: Option<String>,
    address: Option<String>,
    latitude: f64,
    longitude: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Mention {
    mentionees: Vec<Mentionee>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Mentionee {
    index: usize,
    length: usize,
    is_self: bool,
}

#[derive(Deserialize)]
struct Provider {
    r#type: String,
}

#[derive(Deserialize)]
struct ImageSet {
    index: Option<u32>,
}

impl Event {
    /// The events of one request arrive in no guaranteed order.
    pub fn sort_key(&self) -> (Millis, Option<u32>) {
        (self.timestamp, self.message.image_set.as_ref().and_then(|set| set.index))
    }

    /// `sent_ids` holds the IDs of the bot's own messages.
    pub fn into_inbound(self, sent_ids: &TtlCache<()>) -> Option<Inbound> {
        // In standby another channel has the conversation, and ours must stay silent.
        if self.mode == "standby" {
            return None;
        }
        let Source { user_id, group_id, room_id } = self.source;
        let group = group_id.or(room_id);
        let address =
            Address { group: group.is_some(), ..Address::private(group.or(user_id.clone())?.into()) };
        let event_id = self.webhook_event_id?;
        let body = match self.r#type.as_str() {
            "message" => self.message.into_body(address.group, sent_ids),
            "messageEdited" => self.message.into_body(address.group, sent_ids).into_edit()?,
            "postback" => Body::Button { data: self.postback.data },
            _ => return None,
        };
        let sender = user_id.map(|id| ChatUser { id: id.as_str().into(), name: id });
        let timestamp = Timestamp { at: self.timestamp, sequence: None };
        Some(Inbound { event_id, address, sender, timestamp, thread_is_task: false, target: None, body })
    }
}

impl Content {
    fn into_body(self, in_group: bool, sent_ids: &TtlCache<()>) -> Body {
        if in_group && let Some((_, data)) = labels::decode_button(&self.text) {
            return Body::Button { data: data.to_owned() };
        }
        let mut message = Message {
            id: Some(self.id.as_str().into()),
            mentions: self.extract_bot_mentions(),
            quote: self.quoted_message_id.map(|id| Quote {
                from_bot: sent_ids.contains_key(&id),
                id: Some(id.into()),
                ..Quote::default()
            }),
            ..Message::default()
        };
        message.addressed = !message.mentions.is_empty();
        let is_hosted_by_line = self.content_provider.is_none_or(|provider| provider.r#type == "line");
        let file =
            |kind, name| Attachment { kind, name, size: self.file_size, handle: self.id, transcript: None };
        match self.r#type.as_str() {
            "text" => message.text = self.text,
            "location" => {
                message.text = format_location(
                    self.latitude,
                    self.longitude,
                    [self.title.as_deref(), self.address.as_deref()],
                );
            }
            "image" if is_hosted_by_line => message.attachments.push(file(MediaKind::Image, None)),
            "audio" if is_hosted_by_line => message.attachments.push(file(MediaKind::Voice, None)),
            "video" if is_hosted_by_line => {
                message.attachments.push(file(MediaKind::File, Some("video.mp4".into())))
            }
            "file" => message.attachments.push(file(MediaKind::File, self.file_name)),
            kind => {
                return Body::Unreadable(Unreadable::from_kind(
                    kind,
                    message.quote.is_some_and(|quote| quote.from_bot),
                ));
            }
        }
        Body::Message(message)
    }

    fn extract_bot_mentions(&self) -> Vec<String> {
        let mentionees = self.mention.iter().flat_map(|mention| &mention.mentionees);
        let text_of = |mentionee: &Mentionee| {
            let units: Vec<u16> =
                self.text.encode_utf16().skip(mentionee.index).take(mentionee.length).collect();
            String::from_utf16_lossy(&units)
        };
        mentionees.filter(|mentionee| mentionee.is_self).map(text_of).collect()
    }
}
