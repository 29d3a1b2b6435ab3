//! Markdown to a tree. HTML in it stays text, and a picture becomes a link, so showing an answer
//! fetches nothing.

use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::{Element, Node, code, push_text};

/// Deeper nesting is flattened, which bounds recursion here and in the page.
const MAX_DEPTH: usize = 24;
/// A longer text is shown as it is, since its tree could take hundreds of times its size.
const MAX_SOURCE_BYTES: usize = 128 << 10;

pub fn render_markdown(source: &str) -> Vec<Node> {
    if source.len() > MAX_SOURCE_BYTES || tetherline_markup::exceeds_nesting_limit(source) {
        return vec![Node::Element(Element {
            children: vec![Node::Text(source.into())],
            ..Element::new("pre")
        })];
    }
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut tree = TreeBuilder::default();
    Parser::new_ext(source, options).for_each(|event| tree.handle_event(event));
    tree.root_nodes
}

#[derive(Default)]
struct TreeBuilder {
    root_nodes: Vec<Node>,
    open_elements: Vec<Element>,
    flattened_depth: usize,
    columns: Vec<Alignment>,
}

impl TreeBuilder {
    fn handle_event(&mut self, event: Event<'_>) {
        match event {
            Event::Start(_) if self.open_elements.len() == MAX_DEPTH => self.flattened_depth += 1,
            Event::Start(tag) => {
                let element = self.build_element(tag);
                self.open_elements.push(element);
            }
            Event::End(_) if self.flattened_depth > 0 => self.flattened_depth -= 1,
            Event::End(tag) => self.close_element(tag),
            Event::Text(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => push_text(self.current_children_mut(), &text),
            Event::Code(text) => {
                self.push_element(Element {
                    children: vec![Node::Text(text.into_string())],
                    ..Element::new("code")
                });
            }
            Event::SoftBreak | Event::HardBreak => self.push_element(Element::new("br")),
            Event::Rule => self.push_element(Element::new("hr")),
            Event::TaskListMarker(done) => {
                push_text(self.current_children_mut(), if done { "☑ " } else { "☐ " })
            }
        }
    }

    fn build_element(&mut self, tag: Tag<'_>) -> Element {
        let with_value = |tag, value: String| Element { value: Some(value), ..Element::new(tag) };
        match tag {
            Tag::Paragraph => Element::new("p"),
            Tag::HtmlBlock => Element { class: Some("literal"), ..Element::new("p") },
            // The page's own title is the only first-level heading.
            Tag::Heading { level, .. } => Element::new(if (level as usize) < 3 { "h2" } else { "h3" }),
            Tag::BlockQuote(_) => Element::new("blockquote"),
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                with_value("pre", info.split([' ', ',', '{']).next().unwrap_or_default().to_owned())
            }
            Tag::CodeBlock(CodeBlockKind::Indented) => Element::new("pre"),
            Tag::List(Some(first)) => with_value("ol", first.to_string()),
            Tag::List(None) => Element::new("ul"),
            Tag::Item => Element::new("li"),
            Tag::Table(columns) => {
                self.columns = columns;
                Element::new("table")
            }
            Tag::TableHead | Tag::TableRow => Element::new("tr"),
            Tag::TableCell => self.build_table_cell(),
            Tag::Emphasis => Element::new("em"),
            Tag::Strong => Element::new("strong"),
            Tag::Strikethrough => Element::new("del"),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } if is_safe_url(&dest_url) => {
                with_value("a", dest_url.into_string())
            }
            _ => Element::new("span"),
        }
    }

    fn build_table_cell(&self) -> Element {
        let [.., table, row] = self.open_elements.as_slice() else { return Element::new("td") };
        let class = match self.columns.get(row.children.len()) {
            Some(Alignment::Center) => Some("center"),
            Some(Alignment::Right) => Some("right"),
            Some(Alignment::Left | Alignment::None) | None => None,
        };
        Element { class, ..Element::new(if table.children.is_empty() { "th" } else { "td" }) }
    }

    fn close_element(&mut self, tag: TagEnd) {
        let Some(mut element) = self.open_elements.pop() else { return };
        match (tag, element.children.as_slice()) {
            (TagEnd::CodeBlock, [Node::Text(source)]) => {
                let lines = code::highlight_lines(source, element.value.as_deref().unwrap_or_default());
                element.children = lines.into_iter().map(|line| Element::span("line", line)).collect();
            }
            (TagEnd::Link | TagEnd::Image, []) => {
                element.children.extend(element.value.clone().map(Node::Text))
            }
            _ => {}
        }
        self.push_element(element);
    }

    fn push_element(&mut self, element: Element) {
        self.current_children_mut().push(Node::Element(element));
    }

    fn current_children_mut(&mut self) -> &mut Vec<Node> {
        self.open_elements.last_mut().map_or(&mut self.root_nodes, |element| &mut element.children)
    }
}

fn is_safe_url(address: &str) -> bool {
    url::Url::parse(address).is_ok_and(|url| matches!(url.scheme(), "http" | "https" | "mailto"))
}

#[cfg(test)]
mod tests {
    use super::super::format_compact;
    use super::*;

    #[test]
    fn markdown_becomes_a_tree_of_text() {
        for (source, tree) in [
            ("# Hi\n*a* **b** `c`", "h2(Hi)p(em(a) strong(b) code(c))"),
            ("3. x\n4. [x] y", "ol[3](li(x)li(☑ y))"),
            ("|a|b|\n|-|-:|\n|1|2|", "table(tr(th(a)th(b))tr(td(1)td(2)))"),
            ("```rust\nlet a\n\tb\n```", "pre[rust](line(keyword(let) a)line(\tb))"),
            ("```sh\nunfinished", "pre[sh](line(unfinished))"),
            ("a <img src=x onerror=y> b", "p(a <img src=x onerror=y> b)"),
            ("<script>x</script>", "p(<script>x</script>)"),
            (
                "[a](JavaScript:x) [b](/api) [c](https://c.example)",
                "p(span(a) span(b) a[https://c.example](c))",
            ),
            ("![](https://c.example/p.png)", "p(a[https://c.example/p.png](https://c.example/p.png))"),
        ] {
            assert_eq!(format_compact(&render_markdown(source)), tree);
        }
    }

    #[test]
    fn text_past_the_nesting_limit_is_rendered_literally() {
        let source = "> ".repeat(10_000) + &"a\n".repeat(50_000);
        assert!(format_compact(&render_markdown(&source)) == format!("pre({source})"));
    }

    #[test]
    fn deep_nesting_is_flattened_and_keeps_its_text() {
        let tree = format_compact(&render_markdown(&format!("{} deep", ">".repeat(50_000))));
        assert_eq!(tree, format!("{}deep{}", "blockquote(".repeat(MAX_DEPTH), ")".repeat(MAX_DEPTH)));
    }
}
