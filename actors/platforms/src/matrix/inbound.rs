//! Converts room events to inbound events.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, MediaKind, Message, Quote, Timestamp, Unreadable,
};
use tetherline_protocol::ids::{MessageId, ThreadId};
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::Method;

use super::{Matrix, send_request};
use crate::html;
use crate::location::format_location;

#[derive(Deserialize)]
struct JoinedMembersResponse {
    joined: HashMap<String, IgnoredAny>,
}

impl Matrix {
    pub(super) async fn convert_events(
        &self,
        room: &str,
        events: &[Value],
        bot_user_id: &str,
    ) -> PlatformResult<Vec<Inbound>> {
        let mut converted = Vec::new();
        for event in events.iter().filter(|event| event["sender"] != bot_user_id) {
            let is_edit = event["content"]["m.relates_to"]["rel_type"] == "m.replace";
            let inbound = if is_edit {
                self.translate_edit(room, event, bot_user_id).await
            } else {
                convert_event(room, event, bot_user_id)
            };
            let Some(mut inbound) = inbound else { continue };
            inbound.address.group = self.is_group_room(room).await?;
            if let Body::Message(Message { quote: Some(quote), addressed, .. })
            | Body::Edit(Message { quote: Some(quote), addressed, .. }) = &mut inbound.body
            {
                self.populate_quote(room, quote, bot_user_id).await;
                *addressed |= quote.from_bot;
            }
            converted.push(inbound);
        }
        Ok(converted)
    }

    /// An `m.replace` event omits the thread and the reply relation, so the original event is fetched.
    async fn translate_edit(&self, room: &str, event: &Value, me: &str) -> Option<Inbound> {
        let original_id = event["content"]["m.relates_to"]["event_id"].as_str()?;
        let mut content = event["content"]["m.new_content"].as_object()?.clone();
        let original =
            send_request::<Value>(self.build_room_request(Method::GET, room, &["event", original_id])).await;
        let relation = original.map_or(Value::Null, |original| original["content"]["m.relates_to"].clone());
        content.insert("m.relates_to".to_owned(), relation);
        let mut replacement = event.clone();
        (replacement["event_id"], replacement["content"]) = (original_id.into(), content.into());
        let inbound = convert_event(room, &replacement, me)?;
        Some(Inbound {
            event_id: event["event_id"].as_str()?.to_owned(),
            body: inbound.body.into_edit()?,
            ..inbound
        })
    }

    async fn is_group_room(&self, room: &str) -> PlatformResult<bool> {
        if let Some(&cached) = self.is_group_by_room.borrow().get(room) {
            return Ok(cached);
        }
        let is_group = match send_request::<JoinedMembersResponse>(self.build_room_request(
            Method::GET,
            room,
            &["joined_members"],
        ))
        .await
        {
            Err(PlatformError::Permanent(_)) => return Ok(true),
            members => members?.joined.len() > 2,
        };
        self.is_group_by_room.borrow_mut().insert(room.to_owned(), is_group);
        Ok(is_group)
    }

    /// Fills in `quote`, which has only an event ID. If the fetch fails, `quote` is left unchanged.
    async fn populate_quote(&self, room: &str, quote: &mut Quote, bot_user_id: &str) {
        let Some(id) = &quote.id else { return };
        if let Ok(event) =
            send_request::<Value>(self.build_room_request(Method::GET, room, &["event", id.as_str()])).await
        {
            quote.from_bot = event["sender"] == bot_user_id;
            (quote.text, quote.attachments) = extract_text_and_attachments(&event["content"]);
        }
    }
}

fn convert_event(room: &str, event: &Value, bot_user_id: &str) -> Option<Inbound> {
    let id = event["event_id"].as_str()?;
    let sender = event["sender"].as_str()?;
    let content = &event["content"];
    let relation = &content["m.relates_to"];
    let related = |kind: &str| relation["event_id"].as_str().filter(|_| relation["rel_type"] == kind);
    let unreadable = |kind: &str| Body::Unreadable(Unreadable::Kind(kind.to_owned()));
    let body = match (event["type"].as_str()?, content["msgtype"].as_str()) {
        // An edit of an edit is invalid.
        _ if related("m.replace").is_some() => return None,
        ("m.room.encrypted", _) => Body::Unreadable(Unreadable::Encrypted),
        ("m.sticker", _) => unreadable("sticker"),
        ("m.poll.start" | "org.matrix.msc3381.poll.start", _) => unreadable("poll"),
        ("m.reaction", _) => Body::Reaction {
            on: related("m.annotation")?.into(),
            emoji: relation["key"].as_str()?.to_owned(),
        },
        // Bots write notices, so that no two of them answer each other.
        ("m.room.message", Some("m.notice")) => return None,
        ("m.room.message", Some(_)) => Body::Message(convert_message(id, content, bot_user_id)),
        _ => return None,
    };
    let name = sender.trim_start_matches('@').split(':').next()?.to_owned();
    Some(Inbound {
        event_id: id.to_owned(),
        address: Address { thread: related("m.thread").map(ThreadId::from), ..Address::private(room.into()) },
        sender: Some(ChatUser { id: sender.into(), name }),
        timestamp: Timestamp { at: event["origin_server_ts"].as_i64()?, sequence: None },
        thread_is_task: false,
        target: None,
        body,
    })
}

fn convert_message(id: &str, content: &Value, bot_user_id: &str) -> Message {
    let relation = &content["m.relates_to"];
    // In a thread, the reply is often only there for clients that know no threads.
    let quoted =
        relation["m.in_reply_to"]["event_id"].as_str().filter(|_| relation["is_falling_back"] != true);
    let (text, attachments) = extract_text_and_attachments(content);
    let pill = find_mention_label(content, bot_user_id);
    let names = [Some(bot_user_id), pill.as_deref()].into_iter().flatten().filter(|name| text.contains(name));
    let with_colon = |name| Some(format!("{name}:")).filter(|candidate| text.contains(candidate));
    let mentions: Vec<_> = names.map(|name| with_colon(name).unwrap_or_else(|| name.to_owned())).collect();
    let addressed = match content.get("m.mentions") {
        Some(declared) => {
            declared["user_ids"].as_array().is_some_and(|ids| ids.iter().any(|id| id == bot_user_id))
        }
        None => !mentions.is_empty(),
    };
    Message {
        id: Some(id.into()),
        mentions: if addressed { mentions } else { Vec::new() },
        quote: quoted.map(|id| Quote { id: Some(MessageId::from(id)), ..Quote::default() }),
        addressed,
        text,
        attachments,
    }
}

/// The text and the file of a message.
fn extract_text_and_attachments(content: &Value) -> (String, Vec<Attachment>) {
    let mut body = content["body"].as_str().unwrap_or_default();
    // Older clients start a reply with a copy of what it answers.
    if body.starts_with("> <") && !content["m.relates_to"]["m.in_reply_to"].is_null() {
        body = body.split_once("\n\n").map_or(body, |(_, reply_text)| reply_text);
    }
    if let Some(coordinates) = content["geo_uri"].as_str().and_then(|uri| uri.strip_prefix("geo:"))
        && let Some((latitude, longitude)) = coordinates.split_once(',')
    {
        return (format_location(latitude, longitude, [Some(body)]), Vec::new());
    }
    let Some(url) = content["url"].as_str() else { return (body.to_owned(), Vec::new()) };
    let kind = match content["msgtype"].as_str() {
        Some("m.image") => MediaKind::Image,
        Some("m.audio") if content.get("org.matrix.msc3245.voice").is_some() => MediaKind::Voice,
        _ => MediaKind::File,
    };
    let name = content["filename"].as_str().unwrap_or(body);
    let size = content["info"]["size"].as_u64();
    let handle = url.to_owned();
    let file = Attachment { kind, name: Some(name.to_owned()), size, handle, transcript: None };
    (if name == body { String::new() } else { body.to_owned() }, vec![file])
}

/// The label of a link to the bot, which is how its mention reads in the plain text.
fn find_mention_label(content: &Value, bot_user_id: &str) -> Option<String> {
    let after_quote = content["formatted_body"].as_str()?.rsplit("</mx-reply>").next()?;
    let links_to_bot = |context: &html::Hyperlink| {
        let id = context.url.strip_prefix("https://matrix.to/#/").and_then(|target| target.split('?').next());
        id.is_some_and(|id| percent_decode_str(id).decode_utf8_lossy() == bot_user_id)
    };
    html::extract_links(after_quote)
        .into_iter()
        .find(links_to_bot)
        .map(|context| context.label)
        .filter(|label| !label.is_empty())
}
