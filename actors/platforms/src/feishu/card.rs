//! Cards in schema 2.0.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tetherline_markup::truncate;
use tetherline_protocol::chat::{Address, Button, ButtonStyle, OutgoingMessage};
use tetherline_protocol::ids::ThreadId;

/// The element that a stream writes into.
pub const TEXT_ELEMENT: &str = "text";
const MAX_LABEL_CHARS: usize = 100;
const PREVIEW_CHARS: usize = 60;

/// A button's payload. A click event identifies its chat, but not the chat type or the thread.
#[derive(Serialize, Deserialize)]
pub struct ButtonValue {
    #[serde(rename = "data")]
    pub data: String,
    #[serde(default)]
    #[serde(rename = "group")]
    pub group: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "thread")]
    pub thread: Option<ThreadId>,
}

pub fn build_card(to: &Address, message: &OutgoingMessage) -> Value {
    let text = match &message.markup {
        Some(markup) => json!({"tag": "markdown", "element_id": TEXT_ELEMENT, "content": markup}),
        None => json!({"tag": "div", "text": build_plain_text(&message.plain)}),
    };
    let columns = message
        .buttons
        .iter()
        .map(|choice| json!({"tag": "column", "width": "auto", "elements": [build_button(to, choice)]}));
    let buttons = json!({"tag": "column_set", "flex_mode": "flow", "columns": columns.collect::<Vec<_>>()});
    json!({
        "schema": "2.0",
        "config": {
            "update_multi": true,
            "enable_forward": message.buttons.is_empty(),
            "summary": {"content": truncate(&message.plain, PREVIEW_CHARS)},
        },
        "body": {"elements": if message.buttons.is_empty() { vec![text] } else { vec![text, buttons] }},
    })
}

fn build_button(to: &Address, button: &Button) -> Value {
    let value = ButtonValue { data: button.data.clone(), group: to.group, thread: to.thread.clone() };
    let style = match button.style {
        ButtonStyle::Normal => "default",
        ButtonStyle::Primary => "primary",
        ButtonStyle::Danger => "danger",
    };
    let label = build_plain_text(&truncate(&button.label, MAX_LABEL_CHARS));
    json!({"tag": "button", "type": style, "text": label, "behaviors": [{"type": "callback", "value": value}]})
}

fn build_plain_text(text: &str) -> Value {
    json!({"tag": "plain_text", "content": text})
}

#[test]
fn stored_json_keeps_its_names() {
    crate::stored_json::assert_round_trip::<ButtonValue>(r#"{"data": "d", "group": true, "thread": "t"}"#);
}
