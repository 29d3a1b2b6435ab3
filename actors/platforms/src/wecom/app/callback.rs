//! What WeCom posts to an app: XML, encrypted inside XML.

use anyhow::Context;
use serde::Deserialize;
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, MediaKind, Message, Timestamp, Unreadable,
};
use tetherline_protocol::{Millis, SECOND};

use crate::context::AdapterContext;
use crate::location::format_location;
use crate::webhook::{HttpError, Request, signature};
use crate::wecom::crypto::{self, Cipher};

pub struct CallbackVerifier {
    pub corp_id: String,
    token: String,
    cipher: Cipher,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Envelope {
    encrypt: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct CallbackMessage {
    from_user_name: String,
    create_time: Millis,
    msg_type: String,
    msg_id: Option<String>,
    content: String,
    media_id: String,
    file_name: Option<String>,
    recognition: Option<String>,
    url: String,
    #[serde(rename = "Location_X")]
    latitude: String,
    #[serde(rename = "Location_Y")]
    longitude: String,
    label: Option<String>,
}

impl CallbackVerifier {
    pub fn new(context: &AdapterContext) -> anyhow::Result<Self> {
        let corp_id = context.require_option("corp_id")?;
        let token = context.require_option("callback_token")?;
        let cipher = Cipher::new(&context.require_option("callback_aes_key")?);
        Ok(Self {
            corp_id,
            token,
            cipher: cipher.context("`callback_aes_key` must be the 43 characters of the EncodingAESKey")?,
        })
    }

    pub fn verify_and_decrypt(&self, request: &Request, ciphertext: &str) -> Result<String, HttpError> {
        let [timestamp, nonce] = ["timestamp", "nonce"].map(|name| request.query(name).unwrap_or_default());
        signature::verify(
            request.query("msg_signature"),
            crypto::compute_signature([&self.token, &timestamp, &nonce, ciphertext]),
        )?;
        self.cipher.decrypt_callback(ciphertext, &self.corp_id).ok_or(HttpError::Unauthorized)
    }

    /// The signature covers the ciphertext, so the envelope alone is read before it is checked.
    pub fn verify_message(&self, request: &Request) -> Result<CallbackMessage, HttpError> {
        let envelope: Envelope =
            quick_xml::de::from_reader(&*request.body).map_err(|_| HttpError::Unauthorized)?;
        quick_xml::de::from_str(&self.verify_and_decrypt(request, &envelope.encrypt)?)
            .map_err(HttpError::malformed)
    }
}

impl CallbackMessage {
    /// An event, such as entering the app, has no id and needs no answer.
    pub fn into_inbound(self) -> Option<Inbound> {
        let id = self.msg_id?;
        let transcript = self.recognition.filter(|recognized| !recognized.is_empty());
        let file =
            |kind, name| vec![Attachment { kind, name, size: None, handle: self.media_id, transcript }];
        let message = |text, attachments| {
            Body::Message(Message { id: Some(id.as_str().into()), text, attachments, ..Message::default() })
        };
        let body = match self.msg_type.as_str() {
            "text" => message(self.content, Vec::new()),
            "link" => message(self.url, Vec::new()),
            "location" => {
                message(format_location(self.latitude, self.longitude, [self.label.as_deref()]), Vec::new())
            }
            "image" => message(String::new(), file(MediaKind::Image, None)),
            "voice" => message(String::new(), file(MediaKind::Voice, None)),
            "file" | "video" => message(String::new(), file(MediaKind::File, self.file_name)),
            _ => Body::Unreadable(Unreadable::Kind(self.msg_type)),
        };
        let user = self.from_user_name;
        Some(Inbound {
            event_id: id,
            address: Address::private(user.as_str().into()),
            sender: Some(ChatUser { id: user.as_str().into(), name: user }),
            timestamp: Timestamp { at: self.create_time.saturating_mul(SECOND), sequence: None },
            thread_is_task: false,
            target: None,
            body,
        })
    }
}
