//! Flattens Markdown's tree into blocks.

use std::{collections::HashSet, mem::take, ops::Range};

use pulldown_cmark::{CodeBlockKind, CowStr, Event, Options, Parser, Tag, TagEnd};
use tetherline_protocol::capabilities::TextLimit;

use crate::{
    autolink, cjk_emphasis,
    document::{Block, BlockKind, Style},
    escaping::parse_fence_language,
    nesting::exceeds_nesting_limit,
    syntax::{CodeStyle, Syntax},
    table,
};

/// Lists nested deeper than this are indented no further.
const MAX_INDENT: usize = 6;
/// A longer URL is written as text, which can be split.
const MAX_LINK_BYTES: usize = 4000;
/// The space that a part needs besides a URL: the link syntax, its styles and some of its label.
const LINK_OVERHEAD: usize = 64;

/// Yields no events for a text that exceeds the nesting limit, which callers then treat as literal.
pub fn new_parser(markdown: &str) -> Parser<'_> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Parser::new_ext(if exceeds_nesting_limit(markdown) { "" } else { markdown }, options)
}

pub fn parse_blocks(markdown: &str, syntax: &Syntax, limit: TextLimit) -> Vec<Block> {
    let markdown = &*cjk_emphasis::insert_bold_shims(markdown);
    let mut flattener = Flattener {
        source: markdown,
        monospace: syntax.code != CodeStyle::None,
        max_link_bytes: limit.max.saturating_sub(LINK_OVERHEAD).min(MAX_LINK_BYTES),
        ..Flattener::default()
    };
    let mut events = new_parser(markdown).into_offset_iter();
    for (event, range) in events.by_ref() {
        flattener.handle_event(event, range);
    }
    flattener.end_block();
    // A list of sources such as `[1]: https://…` is a definition that nothing refers to.
    let definitions = events.reference_definitions().iter().map(|(_, definition)| definition);
    let mut unused: Vec<_> =
        definitions.filter(|definition| !flattener.targets.contains(&definition.dest)).collect();
    unused.sort_by_key(|definition| definition.span.start);
    flattener.needs_blank_line = true;
    for definition in unused {
        flattener.push_text(markdown.get(definition.span.clone()).unwrap_or_default());
        flattener.end_block();
    }
    flattener.blocks
}

#[derive(Default)]
struct Flattener<'a> {
    source: &'a str,
    monospace: bool,
    max_link_bytes: usize,
    blocks: Vec<Block>,
    current_block: Block,
    needs_blank_line: bool,
    style: Style,
    outer_styles: Vec<Style>,
    quote_depth: usize,
    /// For each open list, its next number.
    lists: Vec<Option<u64>>,
    /// For each open link, its target and where its label starts.
    links: Vec<(CowStr<'a>, usize)>,
    targets: HashSet<CowStr<'a>>,
    rows: Vec<Vec<Block>>,
    last_cell_end: usize,
}

impl<'a> Flattener<'a> {
    fn handle_event(&mut self, event: Event<'a>, range: Range<usize>) {
        match event {
            Event::Start(tag) => self.start_tag(tag, range),
            Event::End(tag) => self.end_tag(tag, range),
            Event::Text(text) if self.current_block.kind != BlockKind::Text => {
                self.current_block.text.push_str(&text)
            }
            Event::Code(text) => self.current_block.push(&text, &Style { code: true, ..self.style.clone() }),
            // The only way to break a line in a table's cell.
            Event::InlineHtml(html)
                if !self.rows.is_empty() && matches!(&*html, "<br>" | "<br/>" | "<br />") =>
            {
                self.push_text("\n");
            }
            Event::Html(html) | Event::InlineHtml(html) => self.push_text(&html.replace('\r', "")),
            Event::Text(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => self.push_text(&text),
            Event::SoftBreak | Event::HardBreak => {
                self.push_text(if self.links.is_empty() { "\n" } else { " " })
            }
            Event::TaskListMarker(done) => self.push_marker(if done { "☑ " } else { "☐ " }),
            Event::Rule => {
                self.begin_block();
                self.push_text("———");
                self.end_paragraph();
            }
        }
    }

    fn start_tag(&mut self, tag: Tag<'a>, range: Range<usize>) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.begin_block(),
            Tag::Heading { .. } => {
                self.begin_block();
                self.push_style().bold = true;
            }
            Tag::BlockQuote(_) => {
                self.end_paragraph();
                self.quote_depth += 1;
            }
            Tag::CodeBlock(kind) => {
                self.end_block();
                let info = if let CodeBlockKind::Fenced(info) = &kind { &**info } else { "" };
                self.current_block = Block::code(parse_fence_language(info), String::new());
            }
            Tag::List(first) => {
                self.end_block();
                self.lists.push(first);
            }
            Tag::Item => self.begin_item(),
            Tag::Table(_) => self.end_paragraph(),
            Tag::TableHead | Tag::TableRow => self.rows.push(Vec::new()),
            Tag::Emphasis => self.push_style().italic = true,
            Tag::Strong if self.is_python_name(&range) => {
                self.push_style();
                self.push_text("__");
            }
            Tag::Strong => self.push_style().bold = true,
            Tag::Strikethrough => self.push_style().strike = true,
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.push_style().link = autolink::sanitize_link_target(&dest_url, self.max_link_bytes);
                self.links.push((dest_url, self.current_block.text.len()));
            }
            _ => {}
        }
    }

    fn end_tag(&mut self, tag: TagEnd, range: Range<usize>) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock | TagEnd::CodeBlock => self.end_paragraph(),
            TagEnd::Heading(_) => {
                self.pop_style();
                self.end_paragraph();
            }
            TagEnd::BlockQuote(_) => {
                self.end_paragraph();
                self.quote_depth = self.quote_depth.saturating_sub(1);
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.needs_blank_line |= self.lists.is_empty();
            }
            TagEnd::Item => self.end_block(),
            TagEnd::TableCell => {
                self.last_cell_end = range.end;
                let cell =
                    autolink::mark_urls_and_file_names(take(&mut self.current_block), self.max_link_bytes);
                if let Some(row) = self.rows.last_mut() {
                    row.push(cell);
                }
            }
            TagEnd::TableRow => self.keep_surplus_cells(range.end),
            TagEnd::Table => self.blocks.extend(table::lay_out_table(&take(&mut self.rows), self.monospace)),
            TagEnd::Strong if self.is_python_name(&range) => {
                self.push_text("__");
                self.pop_style();
            }
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => self.pop_style(),
            TagEnd::Link | TagEnd::Image => self.end_link(),
            _ => {}
        }
    }

    fn push_text(&mut self, text: &str) {
        text.split(cjk_emphasis::SHIM).for_each(|text| self.current_block.push(text, &self.style));
    }

    fn push_marker(&mut self, text: &str) {
        self.current_block.push(text, &Style { marker: true, ..Style::default() });
    }

    fn push_style(&mut self) -> &mut Style {
        self.outer_styles.push(self.style.clone());
        &mut self.style
    }

    fn pop_style(&mut self) {
        self.style = self.outer_styles.pop().unwrap_or_default();
    }

    /// `__init__.py` and `__main__()` are names, not bold text.
    fn is_python_name(&self, range: &Range<usize>) -> bool {
        let after = self.source.get(range.end..).unwrap_or_default();
        self.source.get(range.clone()).is_some_and(|strong| strong.starts_with("__"))
            && (after.starts_with(".py") || after.starts_with(['(', '/']))
    }

    fn begin_item(&mut self) {
        self.end_block();
        let indent = "  ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENT));
        let bullet = match self.lists.last_mut() {
            Some(Some(number)) => {
                *number += 1;
                format!("{indent}{}. ", *number - 1)
            }
            _ => format!("{indent}• "),
        };
        self.push_marker(&bullet);
    }

    /// An item's first block continues the line of its bullet.
    fn begin_block(&mut self) {
        if !self.current_block.all_spans().all(|(_, style)| style.marker) {
            self.end_block();
        }
    }

    fn end_paragraph(&mut self) {
        self.end_block();
        self.needs_blank_line = true;
    }

    fn end_block(&mut self) {
        let mut block = take(&mut self.current_block);
        if block.text.trim().is_empty() {
            return;
        }
        if block.kind == BlockKind::Text {
            block = autolink::mark_urls_and_file_names(block, self.max_link_bytes);
            block.kind = if self.quote_depth > 0 { BlockKind::Quote } else { BlockKind::Text };
        }
        block.has_blank_line_before = take(&mut self.needs_blank_line);
        self.blocks.push(block);
    }

    /// A target that cannot be a link is written out after its label.
    fn end_link(&mut self) {
        let Some((target, start)) = self.links.pop() else { return };
        let label = self.current_block.text.get(start..).unwrap_or_default();
        let linked = self.style.link.is_some();
        if label.trim().is_empty() {
            self.push_text(&target);
        } else if !linked && !target.is_empty() && label != &*target {
            self.push_text(&format!(" ({target})"));
        } else if linked
            && !self
                .current_block
                .spans(start..self.current_block.text.len())
                .any(|(_, style)| style.link == self.style.link)
        {
            // The whole label is an image with a target of its own.
            self.push_text(" ↗");
        }
        self.pop_style();
        self.targets.insert(target);
    }

    /// The parser drops the cells of a row that has more than its header, as after a `|` in code.
    fn keep_surplus_cells(&mut self, row_end: usize) {
        let surplus = self.source.get(self.last_cell_end..row_end).unwrap_or_default();
        let surplus = surplus.trim_end().trim_end_matches('|').trim_end();
        if let Some(cell) = self.rows.last_mut().and_then(|row| row.last_mut()) {
            cell.push(surplus, &Style::default());
        }
    }
}
