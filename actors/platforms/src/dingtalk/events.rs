//! Converts robot message events to inbound events.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tetherline_protocol::Millis;
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, MediaKind, Message, Quote, Timestamp, Unreadable,
};
use tetherline_runtime::clock;

use super::DingTalk;
use crate::string_or_number::StringOrNumber;

const COMPANY_STATE_KEY: &str = "company";

/// The session webhook of a chat, stored as JSON in `Address::context`.
#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    #[serde(rename = "conversation")]
    pub conversation: String,
    /// A secret: whoever has it can post in the chat.
    #[serde(rename = "webhook")]
    pub webhook: String,
    #[serde(rename = "expires")]
    pub expires: Millis,
}

impl Session {
    pub fn from_address(address: &Address) -> Option<Self> {
        serde_json::from_str(address.context.as_deref()?).ok()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MessageEvent {
    msg_id: StringOrNumber,
    msgtype: StringOrNumber,
    conversation_id: StringOrNumber,
    conversation_type: StringOrNumber,
    sender_staff_id: StringOrNumber,
    sender_id: StringOrNumber,
    sender_nick: StringOrNumber,
    sender_corp_id: StringOrNumber,
    chatbot_corp_id: StringOrNumber,
    chatbot_user_id: StringOrNumber,
    create_at: StringOrNumber,
    session_webhook: StringOrNumber,
    session_webhook_expired_time: StringOrNumber,
    text: Option<Text>,
    content: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Text {
    content: StringOrNumber,
    replied_msg: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RepliedMessage {
    msg_type: StringOrNumber,
    sender_id: StringOrNumber,
    text: StringOrNumber,
    content: Value,
}

/// The content of a message that is not plain text, or one piece of a rich text.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content {
    text: StringOrNumber,
    content: StringOrNumber,
    /// The address of a shared document.
    #[serde(rename = "biz_custom_action_url")]
    link: StringOrNumber,
    download_code: StringOrNumber,
    file_name: StringOrNumber,
    recognition: StringOrNumber,
    rich_text: Option<Vec<Content>>,
    replied_msg: Value,
}

impl DingTalk {
    pub(super) async fn parse_message(&self, json: &str) -> Option<Inbound> {
        let message_event: MessageEvent = serde_json::from_str(json)
            .inspect_err(|error| tracing::warn!("cannot parse a DingTalk message: {error}"))
            .ok()?;
        if let Some(company) = message_event.chatbot_corp_id.non_empty() {
            self.save_company_id(company).await;
        }
        message_event.to_inbound()
    }

    /// Stores the robot's company ID: only messages contain it, and clicks after a restart need it.
    async fn save_company_id(&self, company: &str) {
        let is_known = self.company_id.borrow().as_deref() == Some(company);
        if !is_known
            && self.context.ingress.set_state(COMPANY_STATE_KEY, Some(company.to_owned())).await.is_ok()
        {
            self.company_id.replace(Some(company.to_owned()));
        }
    }

    pub(super) async fn is_other_company(&self, company_id: &str) -> bool {
        let bot_company_id = self.context.ingress.get_state(COMPANY_STATE_KEY).await;
        !bot_company_id.is_ok_and(|bot_company_id| {
            bot_company_id.is_none_or(|bot_company_id| bot_company_id == company_id)
        })
    }
}

impl MessageEvent {
    fn to_inbound(&self) -> Option<Inbound> {
        let user = self.get_user_id()?;
        let group = &*self.conversation_type == "2";
        let session = Session {
            conversation: self.conversation_id.to_string(),
            webhook: self.session_webhook.to_string(),
            expires: self.session_webhook_expired_time.to_number().unwrap_or(Millis::MAX),
        };
        // The robot API addresses a private chat by user ID, not by conversation ID.
        let chat = if group { &self.conversation_id } else { user };
        Some(Inbound {
            event_id: self.msg_id.non_empty()?.to_owned(),
            address: Address {
                chat: chat.into(),
                thread: None,
                group,
                context: serde_json::to_string(&session).ok(),
            },
            sender: Some(ChatUser {
                id: user.into(),
                name: self.sender_nick.non_empty().unwrap_or(user).to_owned(),
            }),
            timestamp: Timestamp {
                at: self.create_at.to_number().unwrap_or_else(clock::now),
                sequence: None,
            },
            thread_is_task: false,
            target: None,
            body: self.build_body(),
        })
    }

    /// A staff ID is unique only within a company, so an external user is identified by the opaque `sender_id`.
    fn get_user_id(&self) -> Option<&str> {
        let companies = self.sender_corp_id.non_empty().zip(self.chatbot_corp_id.non_empty());
        let is_external =
            companies.is_some_and(|(sender_company, bot_company)| sender_company != bot_company);
        self.sender_staff_id.non_empty().filter(|_| !is_external).or(self.sender_id.non_empty())
    }

    fn build_body(&self) -> Body {
        let content = Content::from_value(&self.content);
        let (content_text, attachments) = content.extract_text_and_attachments(&self.msgtype);
        let plain_text = self.text.as_ref().map(|text| text.content.trim()).filter(|text| !text.is_empty());
        let text = plain_text.map_or(content_text, str::to_owned);
        if text.is_empty() && attachments.is_empty() && &*self.msgtype != "text" {
            return Body::Unreadable(Unreadable::Addressed(self.msgtype.to_string()));
        }
        let mut reply_fields = self.text.iter().map(|text| &text.replied_msg).chain([&content.replied_msg]);
        let quote =
            reply_fields.find_map(|replied| RepliedMessage::deserialize(replied).ok()).map(|replied| {
                let (text, attachments) =
                    Content::from_value(&replied.content).extract_text_and_attachments(&replied.msg_type);
                let text = if text.is_empty() { replied.text.to_string() } else { text };
                let from_bot =
                    replied.sender_id.non_empty().is_some_and(|sender| *sender == *self.chatbot_user_id);
                Quote { id: None, text, from_bot, attachments }
            });
        // A group delivers only messages that mention the robot, with the mention removed.
        let id = Some((&*self.msg_id).into());
        Body::Message(Message { id, text, mentions: Vec::new(), addressed: true, attachments, quote })
    }
}

impl Content {
    /// `content` is an object, JSON inside a string, or plain text.
    fn from_value(content: &Value) -> Self {
        let Some(text) = content.as_str() else { return Self::deserialize(content).unwrap_or_default() };
        let object = serde_json::from_str::<Value>(text).ok().filter(Value::is_object);
        object.map_or_else(
            || Self { text: StringOrNumber(text.to_owned()), ..Self::default() },
            |object| Self::from_value(&object),
        )
    }

    fn extract_text_and_attachments(&self, kind: &str) -> (String, Vec<Attachment>) {
        let (kind, default_name) = match kind {
            "audio" => (MediaKind::Voice, None),
            "video" => (MediaKind::File, Some("video.mp4")),
            "file" => (MediaKind::File, None),
            _ => (MediaKind::Image, None),
        };
        let segments = self.rich_text.as_deref().unwrap_or(std::slice::from_ref(self));
        let attachment = |segment: &Self| {
            Some(Attachment {
                kind,
                handle: segment.download_code.non_empty()?.to_owned(),
                name: segment.file_name.non_empty().or(default_name).map(str::to_owned),
                size: None,
                transcript: segment.recognition.non_empty().map(str::to_owned),
            })
        };
        let texts = segments.iter().filter_map(|segment| {
            segment.text.non_empty().or(segment.content.non_empty()).or(segment.link.non_empty())
        });
        (texts.collect::<String>().trim().to_owned(), segments.iter().filter_map(attachment).collect())
    }
}

#[test]
fn stored_json_keeps_its_names() {
    crate::stored_json::assert_round_trip::<Session>(
        r#"{"conversation": "c", "webhook": "w", "expires": 1}"#,
    );
}
