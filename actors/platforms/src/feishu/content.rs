//! Reads the `content` of a message, which is JSON inside a string, as text and attachments.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;
use tetherline_protocol::chat::{Attachment, MediaKind};
use tetherline_runtime::net::percent_encode;

use crate::location::format_location;
use crate::string_or_number::StringOrNumber;

#[derive(Debug, Default)]
pub struct Content {
    /// Mentions are still placeholders such as `@_user_1`.
    pub text: String,
    pub attachments: Vec<Attachment>,
}

/// The content of a simple message, or one node of a post.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    tag: StringOrNumber,
    text: StringOrNumber,
    href: StringOrNumber,
    language: StringOrNumber,
    user_id: StringOrNumber,
    user_name: StringOrNumber,
    emoji_type: StringOrNumber,
    image_key: StringOrNumber,
    file_key: StringOrNumber,
    file_name: StringOrNumber,
    is_folder: StringOrNumber,
    name: StringOrNumber,
    latitude: StringOrNumber,
    longitude: StringOrNumber,
}

#[derive(Deserialize)]
struct Post {
    #[serde(default)]
    title: StringOrNumber,
    content: Vec<Vec<Node>>,
    files: Option<Vec<Node>>,
}

impl Content {
    /// Returns `None` for an unsupported message `kind`.
    pub fn parse(message_id: &str, kind: &str, json: &str) -> Option<Self> {
        let mut content = Self::default();
        let node = || serde_json::from_str::<Node>(json).ok();
        match kind {
            "text" => content.text = node()?.text.0,
            "image" => content.add_attachment(message_id, MediaKind::Image, &node()?),
            "audio" => content.add_attachment(message_id, MediaKind::Voice, &node()?),
            "file" | "media" => content.add_attachment(message_id, MediaKind::File, &node()?),
            "location" => {
                let Node { latitude, longitude, name, .. } = node()?;
                content.text =
                    format_location(latitude.non_empty()?, longitude.non_empty()?, [name.non_empty()]);
            }
            "post" => content.add_post(message_id, &serde_json::from_str(json).ok()?)?,
            _ => return None,
        }
        Some(content)
    }

    /// Extracts the text of a card as its sender wrote it, in either schema.
    pub fn from_card(json: &str) -> Self {
        let card = serde_json::from_str(json).unwrap_or_default();
        Self { text: extract_card_text(&card).join("\n"), attachments: Vec::new() }
    }

    /// A post is either at the top level of `json` or nested under its locale name.
    fn add_post(&mut self, message_id: &str, json: &Value) -> Option<()> {
        let mut candidates = [json].into_iter().chain(json.as_object()?.values());
        let post = candidates.find_map(|candidate| Post::deserialize(candidate).ok())?;
        let mut lines: Vec<String> = post.title.non_empty().map(str::to_owned).into_iter().collect();
        for nodes in &post.content {
            lines.push(nodes.iter().map(|node| self.add_node(message_id, node)).collect());
        }
        for file in post.files.iter().flatten().filter(|file| &*file.is_folder != "true") {
            self.add_attachment(message_id, MediaKind::File, file);
        }
        self.text = lines.join("\n").trim_matches('\n').to_owned();
        Some(())
    }

    fn add_node(&mut self, message_id: &str, node: &Node) -> String {
        match &*node.tag {
            "img" => self.add_attachment(message_id, MediaKind::Image, node),
            "media" => self.add_attachment(message_id, MediaKind::File, node),
            "a" if node.text != node.href => return format!("[{}]({})", node.text, node.href),
            "at" if node.user_id.starts_with("@_") => return node.user_id.to_string(),
            "at" => return format!("@{}", node.user_name),
            "code_block" => {
                return format!(
                    "```{}\n{}\n```",
                    node.language.to_lowercase(),
                    node.text.trim_end_matches('\n')
                );
            }
            "emotion" => return format!("[{}]", node.emoji_type),
            "hr" => return "---".to_owned(),
            _ => {}
        }
        node.text.to_string()
    }

    fn add_attachment(&mut self, message_id: &str, kind: MediaKind, node: &Node) {
        let (key, resource_type) =
            if kind == MediaKind::Image { (&node.image_key, "image") } else { (&node.file_key, "file") };
        let name = node.file_name.non_empty().or((kind == MediaKind::Voice).then_some("voice.ogg"));
        let handle =
            format!("{}/resources/{}?type={resource_type}", percent_encode(message_id), percent_encode(key));
        self.attachments.push(Attachment {
            kind,
            name: name.map(str::to_owned),
            size: None,
            handle,
            transcript: None,
        });
    }
}

fn extract_card_text(element: &Value) -> Vec<Cow<'_, str>> {
    const CHILD_KEYS: [&str; 8] =
        ["header", "title", "subtitle", "body", "text", "fields", "columns", "elements"];
    match (element, element["tag"].as_str(), element["content"].as_str()) {
        (Value::Array(elements), ..) => elements.iter().flat_map(extract_card_text).collect(),
        (_, Some("button"), _) => Vec::new(),
        // A card's Markdown is escaped with character references.
        (_, Some("markdown" | "lark_md"), Some(text)) => {
            text.lines().map(|line| quick_xml::escape::unescape(line).unwrap_or(line.into())).collect()
        }
        (.., Some(text)) => vec![text.into()],
        _ => CHILD_KEYS.iter().filter_map(|part| element.get(part)).flat_map(extract_card_text).collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_post_keeps_its_links_code_and_files_with_or_without_a_locale() {
        let post = json!({
            "title": "崩溃",
            "content": [
                [{"tag": "at", "user_id": "@_user_1"}, {"tag": "text", "text": " see "},
                 {"tag": "a", "text": "the log", "href": "https://example.com"}],
                [{"tag": "code_block", "language": "RUST", "text": "main()\n"}],
                [{"tag": "img", "image_key": "img/1"}],
            ],
            "files": [{"file_key": "f", "file_name": "预算.xlsx"}, {"file_key": "d", "is_folder": true}],
        });
        for form in [json!({"zh_cn": post}), post] {
            let content = Content::parse("om_1", "post", &form.to_string()).unwrap();
            assert_eq!(
                content.text,
                "崩溃\n@_user_1 see [the log](https://example.com)\n```rust\nmain()\n```"
            );
            let handles: Vec<_> = content.attachments.iter().map(|file| &file.handle).collect();
            assert_eq!(handles, ["om_1/resources/img%2F1?type=image", "om_1/resources/f?type=file"]);
        }
    }
}
