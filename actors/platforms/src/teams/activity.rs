//! What Teams posts to the webhook.

use serde::Deserialize;
use serde_json::Value;
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, Message, Quote, Timestamp, Unreadable,
};
use tetherline_runtime::clock;

use super::connector::THREAD_SEPARATOR;
use crate::{html, hyperlinks};

/// The name of the `invoke` that a card's button sends.
pub const CARD_ACTION_INVOKE: &str = "adaptiveCard/action";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Activity {
    r#type: String,
    pub name: String,
    id: String,
    timestamp: Option<jiff::Timestamp>,
    pub service_url: String,
    pub channel_id: String,
    from: Account,
    recipient: Account,
    conversation: Conversation,
    channel_data: Value,
    text: Option<String>,
    entities: Vec<Value>,
    attachments: Vec<Value>,
    pub value: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Account {
    id: String,
    name: Option<String>,
    aad_object_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Conversation {
    id: String,
    conversation_type: String,
    tenant_id: Option<String>,
}

impl Activity {
    pub fn tenant(&self) -> Option<&str> {
        self.conversation.tenant_id.as_deref().or(self.channel_data["tenant"]["id"].as_str())
    }

    pub fn sender(&self) -> Option<ChatUser> {
        let id = self.from.aad_object_id.as_ref()?;
        Some(ChatUser { id: id.as_str().into(), name: self.from.name.as_ref().unwrap_or(id).clone() })
    }

    pub fn address(&self) -> Address {
        let id = self.conversation.id.as_str();
        let (chat, thread) =
            id.split_once(THREAD_SEPARATOR).map_or((id, None), |(chat, root)| (chat, Some(root.into())));
        let group = self.conversation.conversation_type != "personal";
        Address { chat: chat.into(), thread, group, context: Some(self.service_url.clone()) }
    }

    pub fn to_inbound(&self) -> Option<Inbound> {
        let body = match (self.r#type.as_str(), self.name.as_str()) {
            ("message", _) => self.build_message_body(),
            ("messageUpdate", _) if self.channel_data["eventType"] == "editMessage" => {
                self.build_message_body().into_edit()?
            }
            ("invoke", CARD_ACTION_INVOKE) => {
                Body::Button { data: self.value["action"]["data"]["button"].as_str()?.into() }
            }
            _ => return None,
        };
        let address = self.address();
        let at = self.timestamp.map_or_else(clock::now, jiff::Timestamp::as_millisecond);
        // An edit has the activity id of its original.
        let suffix = if matches!(body, Body::Edit(_)) { format!(" edit {at}") } else { String::new() };
        Some(Inbound {
            event_id: format!("{} {}{suffix}", address.chat, self.id),
            sender: self.sender(),
            timestamp: Timestamp { at, sequence: None },
            thread_is_task: address.thread.is_some(),
            address,
            target: None,
            body,
        })
    }

    fn build_message_body(&self) -> Body {
        let is_bot = |id: &Value| *id == self.recipient.id.as_str();
        let bot_mentions = self
            .entities
            .iter()
            .filter(|candidate| candidate["type"] == "mention" && is_bot(&candidate["mentioned"]["id"]));
        let mentions: Vec<String> =
            bot_mentions.filter_map(|mention| Some(mention["text"].as_str()?.into())).collect();
        let mut text = self.text.as_deref().unwrap_or_default().replace("&nbsp;", " ");
        let html_copy = self.attachments.iter().find(|attached| attached["contentType"] == "text/html");
        let html_copy = html_copy.and_then(|html_copy| html_copy["content"].as_str()).unwrap_or_default();
        let mut quote = Quote::default();
        let mut quoted_texts = Vec::new();
        for quoted in self.entities.iter().filter_map(|entity| entity.get("quotedReply")) {
            let id = quoted["messageId"].as_str().unwrap_or_default();
            text = text.replace(&format!("<quoted messageId=\"{id}\"/>"), "");
            quote.id.get_or_insert_with(|| id.into());
            quote.from_bot |= is_bot(&quoted["senderId"]);
            quoted_texts.extend(quoted["preview"].as_str().map(str::to_owned));
        }
        for forwarded_text in html::extract_item_texts(html_copy, "schema.skype.com/Forward") {
            // Some clients repeat it in `text`, where it would count as typed.
            if let Some((before, after)) = text.rsplit_once(&forwarded_text) {
                text = format!("{before}{after}");
            }
            quoted_texts.push(forwarded_text);
        }
        quote.text = quoted_texts.join("\n\n");
        let quote = Some(quote).filter(|quote| *quote != Quote::default());
        let text = hyperlinks::append_missing_urls(
            text,
            html::extract_links(html_copy).into_iter().map(|link| link.url),
        );
        let attachments: Vec<_> = self.attachments.iter().filter_map(convert_attachment).collect();
        if text.trim().is_empty() && attachments.is_empty() && quote.is_none() {
            return Body::Unreadable(Unreadable::Kind("card".to_owned()));
        }
        let id = Some(self.id.as_str().into());
        let addressed = !mentions.is_empty();
        Body::Message(Message { id, text, mentions, addressed, attachments, quote })
    }
}

/// Only a drive file has a name. One without a link is kept, so that the chat is notified of it.
fn convert_attachment(attached: &Value) -> Option<Attachment> {
    let (mime, name, url) = match attached["contentType"].as_str()? {
        "application/vnd.microsoft.teams.file.download.info" | "reference" => {
            let name = attached["name"].as_str().unwrap_or("file");
            let mime = mime_guess::from_path(name).first_raw().unwrap_or_default();
            (mime, Some(name.to_owned()), &attached["content"]["downloadUrl"])
        }
        mime if mime.starts_with("image/") || mime.starts_with("audio/") => {
            (mime, None, &attached["contentUrl"])
        }
        _ => return None,
    };
    Some(Attachment {
        kind: crate::media::classify_mime_type(mime),
        name,
        size: None,
        handle: url.as_str().unwrap_or_default().into(),
        transcript: None,
    })
}
