//! An interaction event, which is the same from Pub/Sub and from the webhook.

use serde::Deserialize;
use serde_json::Value;
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, Message, Quote, Timestamp, Unreadable,
};
use tetherline_runtime::clock;

use crate::{hyperlinks, media};

/// Who shares a session in a space.
#[derive(Clone, Copy, PartialEq)]
pub enum SessionScope {
    Space,
    Thread,
    User,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    r#type: String,
    event_time: Option<jiff::Timestamp>,
    user: EventUser,
    space: Value,
    message: EventMessage,
    common: Value,
    /// Only an app that was built as a Workspace add-on sends this.
    chat: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EventUser {
    name: String,
    display_name: String,
    r#type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EventMessage {
    name: String,
    text: String,
    argument_text: Option<String>,
    formatted_text: String,
    annotations: Vec<Value>,
    attached_gifs: Vec<Value>,
    slash_command: Option<Value>,
    thread: Value,
    attachment: Vec<Value>,
    quoted_message_metadata: Option<Value>,
}

impl Event {
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        let event: Self =
            serde_json::from_slice(json).map_err(|error| format!("not an event of Chat: {error}"))?;
        match event.chat {
            Some(_) => {
                Err("the Chat app is built as a Workspace add-on; clear that box in its configuration".into())
            }
            None => Ok(event),
        }
    }

    pub fn into_inbound(self, scope: SessionScope) -> Option<Inbound> {
        if self.user.r#type != "HUMAN" {
            return None;
        }
        let at = self.event_time.map_or_else(clock::now, jiff::Timestamp::as_millisecond);
        let address = self.build_address(scope)?;
        let (event_id, body) = match self.r#type.as_str() {
            // A mention that adds the app to a space comes with its message.
            "MESSAGE" | "APP_COMMAND" | "ADDED_TO_SPACE" if !self.message.name.is_empty() => {
                (self.message.name.clone(), self.message.into_body())
            }
            "CARD_CLICKED" => {
                let data = self.common["parameters"]["button"].as_str()?.to_owned();
                (format!("{} {data} {at}", self.user.name), Body::Button { data })
            }
            _ => return None,
        };
        Some(Inbound {
            event_id,
            thread_is_task: address.thread.is_some(),
            address,
            sender: Some(ChatUser { id: self.user.name.into(), name: self.user.display_name }),
            timestamp: Timestamp { at, sequence: None },
            target: None,
            body,
        })
    }

    /// An answer always goes to the thread in `context`; `thread` only says who shares a session.
    fn build_address(&self, scope: SessionScope) -> Option<Address> {
        let space = &self.space;
        let group = !(space["spaceType"] == "DIRECT_MESSAGE" || space["type"] == "DM");
        let has_threads = group && space["spaceThreadingState"] != "UNTHREADED_MESSAGES";
        let context = self.message.thread["name"].as_str().filter(|_| has_threads);
        let thread = match scope {
            SessionScope::Space | SessionScope::Thread if group => {
                context.filter(|_| scope == SessionScope::Thread).or(Some("space"))
            }
            _ => None,
        };
        let chat = space["name"].as_str()?.into();
        Some(Address { chat, thread: thread.map(Into::into), group, context: context.map(Into::into) })
    }
}

impl EventMessage {
    fn into_body(self) -> Body {
        let attachments: Vec<_> = self.attachment.iter().map(convert_attachment).collect();
        // `argumentText` lacks the mention, but a slash command's name too.
        let text = self.argument_text.filter(|_| self.slash_command.is_none()).unwrap_or(self.text);
        let labelled_links =
            self.formatted_text.split('<').skip(1).filter_map(|link| link.split_once('>')?.0.split_once('|'));
        let chips =
            self.annotations.iter().filter_map(|annotation| annotation["richLinkMetadata"]["uri"].as_str());
        let text =
            hyperlinks::append_missing_urls(text, labelled_links.map(|(address, _)| address).chain(chips));
        if text.trim().is_empty() && attachments.is_empty() && !self.attached_gifs.is_empty() {
            return Body::Unreadable(Unreadable::Addressed("GIF".to_owned()));
        }
        let quote = self.quoted_message_metadata.map(|quoted| {
            let snapshot = &quoted["quotedMessageSnapshot"];
            Quote {
                id: quoted["name"].as_str().map(Into::into),
                text: snapshot["text"].as_str().unwrap_or_default().to_owned(),
                attachments: snapshot["attachments"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(convert_attachment)
                    .collect(),
                from_bot: false,
            }
        });
        let id = Some(self.name.into());
        let text = text.trim_start().to_owned();
        // In a space, an app receives only messages that mention it.
        Body::Message(Message { id, text, mentions: Vec::new(), addressed: true, attachments, quote })
    }
}

/// A Drive file has no handle. It is kept, so that the chat can report which file could not be downloaded.
fn convert_attachment(attached: &Value) -> Attachment {
    Attachment {
        kind: media::classify_mime_type(attached["contentType"].as_str().unwrap_or_default()),
        name: attached["contentName"].as_str().map(Into::into),
        size: None,
        handle: attached["attachmentDataRef"]["resourceName"].as_str().unwrap_or_default().into(),
        transcript: None,
    }
}
