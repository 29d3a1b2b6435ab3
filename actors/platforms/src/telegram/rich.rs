//! Converts a `RichMessage` to Markdown. The JSON parser limits the depth of the recursion.

use serde_json::Value;

use crate::location::format_location;

const MEDIA_TYPES: [&str; 6] = ["photo", "animation", "audio", "document", "video", "voice_note"];

#[derive(Default)]
pub struct RichContent<'a> {
    /// The block type and the file object of each media block.
    pub files: Vec<(&'a str, &'a Value)>,
    /// The `mention` and `text_mention` nodes.
    pub mentions: Vec<&'a Value>,
}

impl<'a> RichContent<'a> {
    pub fn render_blocks(&mut self, blocks: &'a Value) -> String {
        join_nonempty(iterate_array(blocks).map(|block| self.render_block(block)), "\n\n")
    }

    fn render_block(&mut self, block: &'a Value) -> String {
        let text = self.render_text(&block["text"]);
        let body = match block["type"].as_str().unwrap_or_default() {
            "heading" => {
                format!("{} {text}", "#".repeat(block["size"].as_u64().unwrap_or(1).clamp(1, 6) as usize))
            }
            "pre" => format!("```{}\n{text}\n```", block["language"].as_str().unwrap_or_default()),
            "divider" => "---".to_owned(),
            "mathematical_expression" => format!("$${}$$", block["expression"].as_str().unwrap_or_default()),
            "list" => join_nonempty(iterate_array(&block["items"]).map(|item| self.render_item(item)), "\n"),
            "table" => self.render_table(&block["cells"]),
            "blockquote" | "expandable_blockquote" | "pullquote" => {
                format!("> {}", (text + &self.render_blocks(&block["blocks"])).replace('\n', "\n> "))
            }
            "map" => format_location(&block["location"]["latitude"], &block["location"]["longitude"], []),
            kind if MEDIA_TYPES.contains(&kind) => {
                // The sizes of a photo are in ascending order.
                self.files.push((kind, iterate_array(&block[kind]).last().unwrap_or(&block[kind])));
                text
            }
            _ => join_nonempty(
                [self.render_text(&block["summary"]), text, self.render_blocks(&block["blocks"])],
                "\n\n",
            ),
        };
        let annotations = [&block["caption"], &block["caption"]["credit"], &block["credit"]];
        join_nonempty([body].into_iter().chain(annotations.map(|node| self.render_text(node))), "\n")
    }

    fn render_item(&mut self, item: &'a Value) -> String {
        let marker = item["value"].as_i64().map_or_else(|| "-".to_owned(), |number| format!("{number}."));
        let checkbox = match (item["has_checkbox"] == true, item["is_checked"] == true) {
            (false, _) => "",
            (true, false) => "[ ] ",
            (true, true) => "[x] ",
        };
        format!("{marker} {checkbox}{}", self.render_blocks(&item["blocks"]).replace('\n', "\n   "))
    }

    fn render_table(&mut self, rows: &'a Value) -> String {
        let mut lines = Vec::new();
        for (index, row) in iterate_array(rows).enumerate() {
            let render_cell = |cell| self.render_text(cell).replace('|', "\\|").replace('\n', " ");
            let cells: Vec<_> = iterate_array(row).map(render_cell).collect();
            lines.push(format!("| {} |", cells.join(" | ")));
            if index == 0 {
                lines.push(format!("|{}", "---|".repeat(cells.len())));
            }
        }
        lines.join("\n")
    }

    pub fn render_text(&mut self, node: &'a Value) -> String {
        let text = match node {
            Value::String(text) => return text.clone(),
            Value::Array(nodes) => return nodes.iter().map(|node| self.render_text(node)).collect(),
            Value::Object(_) => self.render_text(&node["text"]),
            _ => return String::new(),
        };
        let get_field = |key: &str| node[key].as_str().unwrap_or_default();
        match get_field("type") {
            "code" => format!("`{text}`"),
            "strikethrough" => format!("~~{text}~~"),
            "url" if text != get_field("url") => format!("[{text}]({})", get_field("url")),
            "custom_emoji" => get_field("alternative_text").to_owned(),
            "mathematical_expression" => format!("${}$", get_field("expression")),
            "mention" | "text_mention" => {
                self.mentions.push(node);
                text
            }
            _ => text,
        }
    }
}

fn iterate_array(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn join_nonempty(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}
