//! What WeCom sends to the AI bot.

use serde_json::{Value, json};
use tetherline_protocol::SECOND;
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, MediaKind, Message, Quote, Timestamp, Unreadable,
};
use tetherline_runtime::clock;

use super::connection::{BotConnection, Frame};
use super::{media, send};
use crate::labels;

pub struct Callback(pub Frame);

impl Callback {
    pub fn is_eviction(&self) -> bool {
        self.body()["event"]["eventtype"] == "disconnected_event"
    }

    pub fn to_inbound(&self, connection: &BotConnection, bot_name: Option<&str>) -> Option<Inbound> {
        let body = self.body();
        let user = body["from"]["userid"].as_str()?;
        let group = body["chatid"].as_str().filter(|chat| !chat.is_empty() && body["chattype"] != "single");
        let mut address =
            Address { group: group.is_some(), ..Address::private(group.unwrap_or(user).into()) };
        let content = match body["msgtype"].as_str()? {
            "event" => Body::Button { data: self.decode_clicked_button()?.1.to_owned() },
            _ => {
                // Only a message's id can carry a stream, not an event's.
                address.context = Some(send::encode_reply_context(connection, self.0.request_id()));
                build_message_body(body, address.group, bot_name)
            }
        };
        let at = body["create_time"].as_i64().map_or_else(clock::now, |at| at.saturating_mul(SECOND));
        Some(Inbound {
            event_id: body["msgid"].as_str()?.to_owned(),
            address,
            sender: Some(ChatUser { id: user.into(), name: user.to_owned() }),
            timestamp: Timestamp { at, sequence: None },
            thread_is_task: false,
            target: None,
            body: content,
        })
    }

    /// Builds the update that replaces a clicked card with the choice or `rejection`, for that user only.
    pub fn build_card_update(&self, rejection: Option<&str>) -> Option<Value> {
        let title = rejection.unwrap_or(self.decode_clicked_button()?.0);
        // WeCom rejects a notice card without an action, so it links to the URL that the vendor's plugin uses.
        let card = json!({
            "card_type": "text_notice", "main_title": {"title": title}, "task_id": self.get_card_event()["task_id"],
            "card_action": {"type": 1, "url": "https://work.weixin.qq.com"},
        });
        let users = [&self.body()["from"]["userid"]];
        Some(json!({"response_type": "update_template_card", "userids": users, "template_card": card}))
    }

    fn body(&self) -> &Value {
        &self.0.0["body"]
    }

    /// The vendor's plugin reads a card event one level deeper than its SDK's types declare.
    fn get_card_event(&self) -> &Value {
        let event = &self.body()["event"];
        event.get("template_card_event").unwrap_or(event)
    }

    fn decode_clicked_button(&self) -> Option<(&str, &str)> {
        labels::decode_button(self.get_card_event()["event_key"].as_str()?)
    }
}

fn build_message_body(body: &Value, in_group: bool, bot_name: Option<&str>) -> Body {
    let Some((text, attachments)) = extract_text_and_attachments(body) else {
        return Body::Unreadable(Unreadable::Addressed(
            body["msgtype"].as_str().unwrap_or_default().to_owned(),
        ));
    };
    let quote = extract_text_and_attachments(&body["quote"]).map(|(text, attachments)| Quote {
        text,
        attachments,
        ..Quote::default()
    });
    let mentions = find_mention(&text, bot_name).filter(|_| in_group).into_iter().collect();
    // In a group, the bot receives only messages that mention it.
    let id = body["msgid"].as_str().map(Into::into);
    Body::Message(Message { id, text, mentions, addressed: true, attachments, quote })
}

/// A mention is plain text, so without `bot_name` only a leading one can be recognized.
fn find_mention(text: &str, bot_name: Option<&str>) -> Option<String> {
    let leading = || text.split_whitespace().next().filter(|word| word.starts_with('@')).map(str::to_owned);
    bot_name.map(|name| format!("@{name}")).or_else(leading)
}

fn extract_text_and_attachments(item: &Value) -> Option<(String, Vec<Attachment>)> {
    let kind = item["msgtype"].as_str()?;
    let file = |media_kind| Some((String::new(), vec![media::build_attachment(media_kind, &item[kind])?]));
    match kind {
        // A voice note arrives as its transcript.
        "text" | "voice" => Some((item[kind]["content"].as_str()?.to_owned(), Vec::new())),
        "image" => file(MediaKind::Image),
        "file" | "video" => file(MediaKind::File),
        "mixed" => {
            let items = item[kind]["msg_item"].as_array()?.iter().filter_map(extract_text_and_attachments);
            let (texts, files): (Vec<_>, Vec<_>) = items.unzip();
            Some((texts.join("\n").trim().to_owned(), files.concat()))
        }
        _ => None,
    }
}
