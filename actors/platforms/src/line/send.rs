//! Messages to LINE: by a free reply while a token is fresh, and by push after that.

use serde_json::{Value, json};
use tetherline_markup::{split_plain, truncate};
use tetherline_protocol::capabilities::{LengthUnit, TextLimit};
use tetherline_protocol::chat::{Address, Button, MediaKind, OutgoingMessage, Receipt, Upload};
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::Response;

use super::Line;
use crate::labels;

pub const BUBBLE_TEXT_LIMIT: TextLimit = TextLimit { max: 5000, unit: LengthUnit::Utf16 };
const MAX_BUBBLES_PER_REQUEST: usize = 5;
const LABEL_CHARS: usize = 20;
const TEMPLATE_CHARS: usize = 160;
/// LINE requires a duration for a voice note. It is estimated from the file size at 64 kbit/s.
const AUDIO_BYTES_PER_MILLISECOND: u64 = 8;

impl Line {
    pub(super) async fn reply_or_push(
        &self,
        to: &Address,
        key: &str,
        messages: Vec<Value>,
    ) -> PlatformResult<Receipt> {
        while !self.unconfirmed_pushes.contains_key(key)
            && let Some(token) = self.reply_tokens.take(to.chat.as_str())
        {
            let body = json!({"replyToken": token, "messages": messages});
            let response = self.build_post_request("message/reply", &body).send().await?;
            if !matches_error(&response, 400, "invalid reply token") {
                return self.record_receipt(to, &response.error_for_status()?);
            }
        }
        self.push_messages(to, key, messages).await
    }

    async fn push_messages(&self, to: &Address, key: &str, messages: Vec<Value>) -> PlatformResult<Receipt> {
        let was_unconfirmed = self.unconfirmed_pushes.take(key).is_some();
        let request = self.build_post_request("message/push", &json!({"to": to.chat, "messages": messages}));
        let result = request.header("x-line-retry-key", key).send().await;
        let is_unconfirmed =
            |response: &Response| response.status >= 500 || was_unconfirmed && response.status == 429;
        if result.as_ref().map_or(true, is_unconfirmed) {
            self.unconfirmed_pushes.insert(key, ());
        }
        match result? {
            // An earlier try with this key was accepted.
            response if response.status == 409 => {
                self.record_receipt(to, &response).or(Ok(Receipt::default()))
            }
            response if matches_error(&response, 429, "monthly limit") => {
                self.unconfirmed_pushes.take(key);
                Err(PlatformError::AwaitUser(
                    "LINE's monthly quota of pushes is spent, but replies are free".into(),
                ))
            }
            response => self.record_receipt(to, &response.error_for_status()?),
        }
    }

    /// Each bubble has an id of its own, and any of them can be quoted.
    fn record_receipt(&self, to: &Address, response: &Response) -> PlatformResult<Receipt> {
        let body: Value = response.json()?;
        let mut ids = body["sentMessages"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|sent_message| sent_message["id"].as_str());
        ids.clone().filter(|_| to.group).for_each(|id| self.sent_ids.insert(id, ()));
        Ok(Receipt { id: ids.next().map(Into::into), timestamp: None })
    }
}

fn matches_error(response: &Response, status: u16, substring: &str) -> bool {
    response.status == status && response.text().to_lowercase().contains(substring)
}

pub fn build_bubbles(to: &Address, message: &OutgoingMessage) -> PlatformResult<Vec<Value>> {
    let texts = split_plain(&message.plain, BUBBLE_TEXT_LIMIT).into_iter();
    let mut bubbles: Vec<_> = texts.map(|text| json!({"type": "text", "text": text})).collect();
    if !message.buttons.is_empty() {
        bubbles.push(build_button_template(to, &message.buttons));
    }
    if bubbles.len() > MAX_BUBBLES_PER_REQUEST { Err(PlatformError::TooLong) } else { Ok(bubbles) }
}

fn build_button_template(to: &Address, buttons: &[Button]) -> Value {
    let action = |(button, label): (&Button, String)| match to.group {
        // A postback from a group may have no user ID, while a message always has one.
        true => {
            json!({"type": "message", "label": label, "text": labels::encode_button(&label, &button.data)})
        }
        false => json!({"type": "postback", "label": label, "data": button.data, "displayText": label}),
    };
    let actions: Vec<_> =
        buttons.iter().zip(labels::truncate_labels(buttons, LABEL_CHARS)).map(action).collect();
    let choices = buttons.iter().map(|button| button.label.as_str()).collect::<Vec<_>>().join(" / ");
    let text = truncate(&choices, TEMPLATE_CHARS);
    json!({"type": "template", "altText": text, "template": {"type": "buttons", "text": text, "actions": actions}})
}

/// LINE shows two types of image and two of audio. Any other file is a link in a text.
pub fn build_file_message(file: &Upload, url: &str) -> Value {
    match (file.kind, file.mime.as_str()) {
        (MediaKind::Image, "image/jpeg" | "image/png") => {
            json!({"type": "image", "originalContentUrl": url, "previewImageUrl": url})
        }
        (MediaKind::Voice, "audio/mpeg" | "audio/mp4" | "audio/m4a" | "audio/x-m4a") => {
            let duration = file.size.div_ceil(AUDIO_BYTES_PER_MILLISECOND);
            json!({"type": "audio", "originalContentUrl": url, "duration": duration})
        }
        _ => json!({"type": "text", "text": format!("{}\n{url}", file.name)}),
    }
}
