//! Reads a message and its items. Any field may be absent.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, MediaKind, Message, Quote, Timestamp, Unreadable,
};
use tetherline_runtime::{clock, net};

use super::cipher::Key;
use crate::string_or_number::StringOrNumber;

const BOT_MESSAGE_TYPE: &str = "2";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct MessageEvent {
    message_id: StringOrNumber,
    seq: StringOrNumber,
    client_id: StringOrNumber,
    from_user_id: StringOrNumber,
    create_time_ms: StringOrNumber,
    message_type: StringOrNumber,
    context_token: StringOrNumber,
    item_list: Option<Vec<Item>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    #[serde(rename = "type")]
    kind: StringOrNumber,
    text_item: Option<ItemDetail>,
    image_item: Option<ItemDetail>,
    voice_item: Option<ItemDetail>,
    file_item: Option<ItemDetail>,
    video_item: Option<ItemDetail>,
    ref_msg: Option<Box<Reference>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ItemDetail {
    text: StringOrNumber,
    media: Option<FileSource>,
    aeskey: StringOrNumber,
    encode_type: StringOrNumber,
    file_name: StringOrNumber,
    len: StringOrNumber,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    title: StringOrNumber,
    svr_id: StringOrNumber,
    message_item: Option<Item>,
}

/// A file's location and decryption key. Its JSON is the attachment's handle.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FileSource {
    #[serde(rename = "encrypt_query_param")]
    encrypt_query_param: Option<String>,
    #[serde(rename = "full_url")]
    full_url: Option<String>,
    #[serde(rename = "aes_key")]
    aes_key: Option<String>,
}

impl MessageEvent {
    pub fn parse_inbound(json: &Value) -> Option<Inbound> {
        let message_event = Self::deserialize(json)
            .inspect_err(|error| tracing::warn!("cannot parse a WeChat message: {error}"))
            .ok()?;
        let user = message_event
            .from_user_id
            .non_empty()
            .filter(|_| &*message_event.message_type != BOT_MESSAGE_TYPE)?;
        let id = message_event.message_id.non_empty().filter(|id| *id != "0");
        let items = message_event.item_list.as_deref().unwrap_or_default();
        let message = Message {
            id: id.map(Into::into),
            text: items.iter().filter_map(Item::text).collect::<Vec<_>>().join("\n"),
            attachments: items.iter().filter_map(Item::to_attachment).collect(),
            quote: items.iter().find_map(|item| item.ref_msg.as_deref()).map(Reference::to_quote),
            ..Message::default()
        };
        let body = match message.text.is_empty() && message.attachments.is_empty() {
            true => Body::Unreadable(Unreadable::Kind(format!("item {}", items.first()?.kind))),
            false => Body::Message(message),
        };
        let Self { seq, create_time_ms: at, client_id, .. } = &message_event;
        Some(Inbound {
            event_id: id.map_or_else(|| format!("{user} {seq} {at} {client_id}"), str::to_owned),
            address: Address {
                context: message_event.context_token.non_empty().map(Into::into),
                ..Address::private(user.into())
            },
            sender: Some(ChatUser { id: user.into(), name: user.to_owned() }),
            timestamp: Timestamp {
                at: at.to_number().filter(|at| *at > 0).unwrap_or_else(clock::now),
                sequence: None,
            },
            thread_is_task: false,
            target: None,
            body,
        })
    }
}

impl Item {
    fn text(&self) -> Option<&str> {
        self.text_item.as_ref()?.text.non_empty()
    }

    fn to_attachment(&self) -> Option<Attachment> {
        let (kind, detail, default_name) = match &*self.kind {
            "2" => (MediaKind::Image, self.image_item.as_ref()?, None),
            "3" => {
                self.voice_item.as_ref().map(|voice| (MediaKind::Voice, voice, Some(voice.voice_name())))?
            }
            "4" => (MediaKind::File, self.file_item.as_ref()?, None),
            "5" => (MediaKind::File, self.video_item.as_ref()?, Some("video.mp4")),
            _ => return None,
        };
        let mut source = detail.media.clone().unwrap_or_default();
        // An image's own key wins. It is hex, which is one of the two forms inside `aes_key`.
        source.aes_key = detail.aeskey.non_empty().map(|hex| BASE64_STANDARD.encode(hex)).or(source.aes_key);
        Some(Attachment {
            kind,
            name: detail.file_name.non_empty().or(default_name).map(str::to_owned),
            size: detail.len.to_number(),
            handle: serde_json::to_string(&source).ok()?,
            transcript: detail.text.non_empty().map(str::to_owned),
        })
    }
}

impl ItemDetail {
    fn voice_name(&self) -> &'static str {
        match &*self.encode_type {
            "5" => "voice.amr",
            "7" => "voice.mp3",
            _ => "voice.silk",
        }
    }
}

impl Reference {
    /// Newer phones give only the id, which the hub looks up.
    fn to_quote(&self) -> Quote {
        let item = self.message_item.as_ref();
        Quote {
            id: self.svr_id.non_empty().map(Into::into),
            text: item.and_then(Item::text).unwrap_or(&self.title).to_owned(),
            from_bot: false,
            attachments: item.and_then(Item::to_attachment).into_iter().collect(),
        }
    }
}

impl FileSource {
    pub fn build_url(&self, cdn: &str) -> Option<String> {
        let build_cdn_url =
            |param: &String| format!("{cdn}/download?encrypted_query_param={}", net::percent_encode(param));
        self.full_url
            .clone()
            .filter(|url| !url.is_empty())
            .or_else(|| self.encrypt_query_param.as_ref().map(build_cdn_url))
    }

    /// `Ok(None)` for a file that is not encrypted.
    pub fn decode_key(&self) -> Result<Option<Key>, &'static str> {
        let Some(encoded) = self.aes_key.as_deref().filter(|key| !key.is_empty()) else { return Ok(None) };
        let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();
        let key = Key::try_from(&bytes[..]).ok().or_else(|| hex::FromHex::from_hex(&bytes).ok());
        key.map(Some).ok_or("the file's key is not an AES key")
    }
}

#[test]
fn stored_json_keeps_its_names() {
    crate::stored_json::assert_round_trip::<FileSource>(
        r#"{"encrypt_query_param": "e", "full_url": "f", "aes_key": "k"}"#,
    );
}
