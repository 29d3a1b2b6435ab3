//! What WhatsApp posts to the webhook.

use serde::Deserialize;
use serde_json::Value;
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, MediaKind, Message, Quote, Timestamp, Unreadable,
};
use tetherline_protocol::{Millis, SECOND};

use crate::location::format_location;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Callback {
    entry: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    changes: Vec<Field>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Field {
    value: Change,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Change {
    metadata: Metadata,
    contacts: Vec<Contact>,
    messages: Vec<ReceivedMessage>,
    statuses: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    phone_number_id: String,
    display_phone_number: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Contact {
    wa_id: Option<String>,
    user_id: Option<String>,
    profile: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReceivedMessage {
    id: String,
    from: Option<String>,
    from_user_id: Option<String>,
    group_id: Option<String>,
    timestamp: String,
    r#type: String,
    context: Value,
    /// The content is under the name of its type.
    #[serde(flatten)]
    contents: Value,
}

impl Callback {
    /// Returns the changes for `phone_number_id`. An app's webhook receives events for all its numbers.
    pub fn into_changes_for(self, phone_number_id: &str) -> impl Iterator<Item = Change> {
        let changes = self.entry.into_iter().flat_map(|entry| entry.changes).map(|field| field.value);
        changes.filter(move |change| change.metadata.phone_number_id == phone_number_id)
    }
}

impl Change {
    pub fn describe_failures(&self) -> impl Iterator<Item = String> {
        self.statuses.iter().filter(|status| status["status"] == "failed").map(|status| {
            let user = status["recipient_id"].as_str().or(status["recipient_user_id"].as_str());
            let error = &status["errors"][0];
            let user = user.unwrap_or("someone");
            let title = error["title"].as_str().unwrap_or_default();
            format!("a message to {user} was not delivered: {title} (WhatsApp error {})", error["code"])
        })
    }

    pub fn to_inbound_events(&self) -> Vec<Inbound> {
        let private = self.messages.iter().filter(|message| message.group_id.is_none());
        private.filter_map(|message| self.convert_message(message)).collect()
    }

    fn convert_message(&self, message: &ReceivedMessage) -> Option<Inbound> {
        let sender = self.resolve_sender(message)?;
        let at = message.timestamp.parse::<Millis>().ok()?.saturating_mul(SECOND);
        Some(Inbound {
            event_id: message.id.clone(),
            address: Address::private(sender.id.as_str().into()),
            sender: Some(sender),
            timestamp: Timestamp { at, sequence: None },
            thread_is_task: false,
            target: None,
            body: message.build_body(&self.metadata)?,
        })
    }

    /// Users are identified by their phone number, or by their `user_id` if they hide it.
    fn resolve_sender(&self, message: &ReceivedMessage) -> Option<ChatUser> {
        let only_contact = || self.contacts.first().filter(|_| self.contacts.len() == 1)?.user_id.as_ref();
        let number = message.from.as_ref().filter(|number| !number.is_empty());
        let id = number.or(message.from_user_id.as_ref()).or_else(only_contact)?;
        let is_sender = |contact: &&Contact| {
            [&contact.wa_id, &contact.user_id].iter().any(|contact_id| contact_id.as_ref() == Some(id))
        };
        let name = self.contacts.iter().find(is_sender).and_then(|contact| contact.profile["name"].as_str());
        Some(ChatUser { id: id.as_str().into(), name: name.unwrap_or(id).to_owned() })
    }
}

impl ReceivedMessage {
    fn build_body(&self, bot: &Metadata) -> Option<Body> {
        let content = &self.contents[&self.r#type];
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let attached = |kind| {
            let name = text(&content["filename"]);
            let handle = text(&content["id"]).unwrap_or_default();
            (text(&content["caption"]), vec![Attachment { kind, name, size: None, handle, transcript: None }])
        };
        let (message_text, attachments) = match self.r#type.as_str() {
            "text" => (text(&content["body"]), Vec::new()),
            "location" => {
                let labels = ["name", "address"].map(|key| content[key].as_str());
                (Some(format_location(&content["latitude"], &content["longitude"], labels)), Vec::new())
            }
            "image" => attached(MediaKind::Image),
            "audio" => attached(MediaKind::Voice),
            "document" | "video" => attached(MediaKind::File),
            "interactive" => {
                return Some(Body::Button { data: text(&content[content["type"].as_str()?]["id"])? });
            }
            "reaction" => {
                let on = text(&content["message_id"])?.into();
                let emoji = text(&content["emoji"])?;
                return Some(Body::Reaction { on, emoji });
            }
            "edit" => {
                let replacement = Self::deserialize(&content["message"]).ok()?;
                return Self { id: text(&content["original_message_id"])?, ..replacement }
                    .build_body(bot)?
                    .into_edit();
            }
            "system" | "request_welcome" | "revoke" => return None,
            other => return Some(Body::Unreadable(Unreadable::Kind(other.to_owned()))),
        };
        let from_bot = self.context["from"] == bot.display_phone_number.as_str();
        let quote =
            text(&self.context["id"]).map(|id| Quote { id: Some(id.into()), from_bot, ..Quote::default() });
        let id = Some(self.id.as_str().into());
        let text = message_text.unwrap_or_default();
        if ["forwarded", "frequently_forwarded"].iter().any(|flag| self.context[flag] == true) {
            return Some(Body::Message(Message::forwarded(id, text, attachments)));
        }
        Some(Body::Message(Message { id, text, attachments, quote, ..Message::default() }))
    }
}
