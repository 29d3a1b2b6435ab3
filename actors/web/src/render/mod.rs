//! Markdown and code as trees of text. A page builds elements from them, and never parses markup.

mod code;
mod markdown;
mod syntax;

use serde::Serialize;

pub use self::code::highlight_lines;
pub use self::markdown::render_markdown;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Element),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Element {
    #[serde(rename = "tag")]
    tag: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "class")]
    class: Option<&'static str>,
    /// A link's address, a list's first number or a code block's language.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "value")]
    value: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "children")]
    children: Vec<Node>,
}

impl Element {
    fn new(tag: &'static str) -> Self {
        Self { tag, ..Self::default() }
    }

    fn span(class: &'static str, children: Vec<Node>) -> Node {
        Node::Element(Self { tag: "span", class: Some(class), value: None, children })
    }
}

/// Adds text, joined to the text before it.
fn push_text(nodes: &mut Vec<Node>, text: &str) {
    match nodes.last_mut() {
        Some(Node::Text(last)) => last.push_str(text),
        _ if text.is_empty() => {}
        _ => nodes.push(Node::Text(text.to_owned())),
    }
}

/// The tree in a short form for tests: `p(some em(text))`.
#[cfg(test)]
fn format_compact(nodes: &[Node]) -> String {
    let format_node = |node: &Node| match node {
        Node::Text(text) => text.clone(),
        Node::Element(Element { tag, class, value, children }) => {
            let value = value.as_ref().map(|value| format!("[{value}]")).unwrap_or_default();
            format!(
                "{}{value}({})",
                class.filter(|_| *tag == "span").unwrap_or(tag),
                format_compact(children)
            )
        }
    };
    nodes.iter().map(format_node).collect()
}
