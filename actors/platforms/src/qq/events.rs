//! Converts OneBot message events to inbound events.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, MediaKind, Message, Quote, Timestamp, Unreadable,
};
use tetherline_protocol::ids::UserId;
use tetherline_protocol::{Millis, SECOND};
use tetherline_runtime::clock;

use super::Qq;
use super::segments::{Segment, parse_segments};
use crate::location::format_location;
use crate::retry;
use crate::string_or_number::StringOrNumber;

const QUOTE_FETCH_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default, Deserialize)]
#[serde(default)]
struct MessageEvent {
    message_type: StringOrNumber,
    sub_type: StringOrNumber,
    time: StringOrNumber,
    self_id: StringOrNumber,
    message_id: StringOrNumber,
    user_id: StringOrNumber,
    group_id: StringOrNumber,
    message: Value,
    sender: Option<Sender>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sender {
    user_id: StringOrNumber,
    nickname: StringOrNumber,
    card: StringOrNumber,
}

/// Identifies a file on the peer. Its JSON is the attachment's handle.
#[derive(Default, Serialize, Deserialize)]
pub struct FileSource {
    #[serde(rename = "id")]
    pub id: String,
    #[serde(rename = "url")]
    pub url: Option<String>,
    #[serde(rename = "group")]
    pub group: Option<String>,
}

impl Qq {
    pub(super) async fn handle_event(&self, json: &Value) {
        if let Ok(message_event) = MessageEvent::deserialize(json)
            && let Some(event) = self.convert_event(&message_event).await
        {
            retry::accept_with_retry(&self.context, vec![event], None).await;
        }
    }

    async fn convert_event(&self, message_event: &MessageEvent) -> Option<Inbound> {
        if message_event.user_id == message_event.self_id || &*message_event.sub_type == "anonymous" {
            return None;
        }
        let user = UserId::from(message_event.user_id.non_empty()?);
        let segments = parse_segments(&message_event.message);
        let mut message = message_event.build_message(&segments);
        let quoted =
            segments.iter().find(|segment| segment.kind == "reply").and_then(|reply| reply.get("id"));
        if let Some(id) = quoted {
            message.quote = Some(self.fetch_quote(message_event, &user, id).await);
        }
        let group = message_event.get_group_id().is_some();
        let is_empty = message.text.trim().is_empty() && message.attachments.is_empty();
        let is_for_bot = !group || message.quote.as_ref().is_some_and(|quote| quote.from_bot);
        let body = match segments.iter().rfind(|segment| segment.kind != "text") {
            Some(segment) if is_empty && is_for_bot => {
                Body::Unreadable(Unreadable::Addressed(segment.kind.clone()))
            }
            _ if is_empty => return None,
            _ => Body::Message(message),
        };
        let chat = message_event.get_group_id().unwrap_or(user.as_str());
        // A stranger from a group can be answered only by way of that group.
        let context = message_event.group_id.non_empty().filter(|_| !group).map(str::to_owned);
        let name = message_event
            .sender
            .as_ref()
            .and_then(|sender| sender.card.non_empty().or(sender.nickname.non_empty()));
        let at = message_event
            .time
            .to_number::<Millis>()
            .map_or_else(clock::now, |seconds| seconds.saturating_mul(SECOND));
        Some(Inbound {
            // A message's id is a hash of 32 bits, and no more unique than that.
            event_id: format!(
                "{} {chat} {} {}",
                message_event.self_id, message_event.message_id, message_event.time
            ),
            address: Address { chat: chat.into(), thread: None, group, context },
            sender: Some(ChatUser { name: name.unwrap_or(user.as_str()).to_owned(), id: user }),
            timestamp: Timestamp { at, sequence: None },
            thread_is_task: false,
            target: None,
            body,
        })
    }

    async fn fetch_quote(&self, message_event: &MessageEvent, user: &UserId, id: &str) -> Quote {
        let mut quote = Quote { id: Some(id.into()), ..Quote::default() };
        let request = self.rpc.call("get_msg", json!({"message_id": id_to_json(id)}));
        if self.context.ingress.is_authorized(user).await
            && let Ok(Ok(found)) = tokio::time::timeout(QUOTE_FETCH_TIMEOUT, request).await
            && let Ok(found) = MessageEvent::deserialize(found)
        {
            let Message { text, attachments, .. } =
                message_event.build_message(&parse_segments(&found.message));
            let from_bot = found.sender.is_some_and(|sender| sender.user_id == message_event.self_id);
            quote = Quote { text, attachments, from_bot, ..quote };
        }
        quote
    }
}

impl MessageEvent {
    fn get_group_id(&self) -> Option<&str> {
        self.group_id.non_empty().filter(|_| &*self.message_type == "group")
    }

    fn build_message(&self, segments: &[Segment]) -> Message {
        let mut message = Message { id: self.message_id.non_empty().map(Into::into), ..Message::default() };
        for segment in segments {
            match (segment.kind.as_str(), segment.get("qq")) {
                ("text", _) => message.text += segment.get("text").unwrap_or_default(),
                ("at", Some(user_id)) => {
                    let mention = format!("@{user_id}");
                    message.text += &mention;
                    if *user_id == *self.self_id {
                        message.addressed = true;
                        message.mentions.push(mention);
                    }
                }
                ("location", _) => {
                    if let Some((latitude, longitude)) = segment.get("lat").zip(segment.get("lon")) {
                        message.text += &format_location(
                            latitude,
                            longitude,
                            ["title", "content"].map(|key| segment.get(key)),
                        );
                    }
                }
                ("image", _) => message.attachments.extend(self.build_attachment(MediaKind::Image, segment)),
                ("record", _) => message.attachments.extend(self.build_attachment(MediaKind::Voice, segment)),
                ("file" | "video", _) => {
                    message.attachments.extend(self.build_attachment(MediaKind::File, segment))
                }
                _ => {}
            }
        }
        message
    }

    fn build_attachment(&self, kind: MediaKind, segment: &Segment) -> Option<Attachment> {
        let source = FileSource {
            id: segment.get("file_id").or(segment.get("file")).unwrap_or_default().to_owned(),
            url: segment.get("url").map(str::to_owned),
            group: self.get_group_id().map(str::to_owned),
        };
        // A voice note is SILK until the peer converts it, so the download names it.
        let is_voice = kind == MediaKind::Voice;
        Some(Attachment {
            kind,
            name: segment.get("name").or(segment.get("file")).filter(|_| !is_voice).map(str::to_owned),
            size: segment.get("file_size").and_then(|size| size.parse().ok()),
            handle: serde_json::to_string(&source).ok()?,
            transcript: None,
        })
    }
}

/// The protocol's ids are numbers, though some peers use other text.
pub fn id_to_json(id: &str) -> Value {
    id.parse::<i64>().map_or_else(|_| id.into(), Into::into)
}

#[test]
fn stored_json_keeps_its_names() {
    crate::stored_json::assert_round_trip::<FileSource>(r#"{"id": "i", "url": "u", "group": "g"}"#);
}
