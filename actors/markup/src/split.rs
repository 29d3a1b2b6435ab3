//! Packs blocks into parts. Sizes are never estimated: a range is rendered, then measured.

use std::{mem::take, ops::Range};

use tetherline_protocol::capabilities::{LengthUnit, TextLimit};
use unicode_segmentation::GraphemeCursor;

use crate::{
    RenderedPart,
    document::{Block, BlockKind},
    syntax::Syntax,
    write,
};

/// Telegram refuses more raw text than this.
const MAX_RAW_BYTES: usize = 32_768;
/// It drops formatting past about 100 entities, and refuses about 9,500 bytes of their data.
const MAX_ENTITIES: usize = 90;
const MAX_TAG_BYTES: usize = 8000;

/// Cuts text that has no markup into pieces within the limit, at a line or a word where it can.
pub fn split_plain(text: &str, limit: TextLimit) -> Vec<String> {
    let mut fragments = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let end = find_split_index(rest, |end| measure_length(&rest[..end], limit.unit) <= limit.max);
        let (fragment, after) = rest.split_at(end.unwrap_or_else(|| rest.ceil_char_boundary(1)));
        if !fragment.trim().is_empty() {
            fragments.push(fragment.trim_end_matches('\n').to_owned());
        }
        rest = after;
    }
    fragments
}

pub fn measure_length(text: &str, unit: LengthUnit) -> usize {
    match unit {
        LengthUnit::Bytes => text.len(),
        LengthUnit::Chars => text.chars().count(),
        LengthUnit::Utf16 | LengthUnit::RenderedUtf16 => text.chars().map(char::len_utf16).sum(),
    }
}

pub fn pack_blocks(blocks: &[Block], syntax: &Syntax, limit: TextLimit) -> Vec<RenderedPart> {
    let mut packer = Packer {
        syntax,
        limit,
        parts: Vec::new(),
        current_part: RenderedPart::default(),
        used: PartSize::default(),
        last_block: None,
    };
    blocks.iter().for_each(|block| packer.add_block(block));
    packer.finish_part();
    packer.parts
}

/// The markup's length, the plain form's, then Telegram's raw bytes, entities and bytes inside tags.
type PartSize = [usize; 5];

struct Packer<'a> {
    syntax: &'a Syntax,
    limit: TextLimit,
    parts: Vec<RenderedPart>,
    current_part: RenderedPart,
    used: PartSize,
    /// The block that the open part ends with.
    last_block: Option<&'a Block>,
}

impl<'a> Packer<'a> {
    fn add_block(&mut self, block: &'a Block) {
        let full_range = 0..block.text.len();
        if self.try_append(block, full_range.clone()) {
            return;
        }
        // A block that fits in one part is kept whole; one that must be split starts in the current part if
        // that is at most half full.
        let fits_alone =
            self.size_with(PartSize::default(), &self.render_range(None, block, full_range)).is_some();
        if fits_alone || self.used[0] > self.limit.max / 2 {
            self.finish_part();
        }
        let mut start = 0;
        while start < block.text.len() {
            let rest = &block.text[start..];
            let fits = |end| {
                self.size_with(self.used, &self.render_range(self.last_block, block, start..start + end))
                    .is_some()
            };
            match find_split_index(rest, fits) {
                Some(end) => {
                    self.try_append(block, start..start + end);
                    start += end;
                }
                None if self.last_block.is_some() => {}
                None => {
                    // The limit is too small for markup around even one character.
                    let bare = Block::literal(&rest[..rest.ceil_char_boundary(1)]);
                    self.current_part = self.render_range(None, &bare, 0..bare.text.len());
                    start += bare.text.len();
                }
            }
            if start < block.text.len() || self.last_block.is_none() {
                self.finish_part();
            }
        }
    }

    fn try_append(&mut self, block: &'a Block, range: Range<usize>) -> bool {
        if block.text[range.clone()].trim().is_empty() {
            return true;
        }
        let fragment = self.render_range(self.last_block, block, range);
        let Some(used) = self.size_with(self.used, &fragment) else { return false };
        if self.last_block.is_none() {
            self.current_part = fragment;
        } else {
            self.current_part.markup.push_str(&fragment.markup);
            self.current_part.plain.push_str(&fragment.plain);
        }
        self.used = used;
        self.last_block = Some(block);
        true
    }

    fn finish_part(&mut self) {
        let part = take(&mut self.current_part);
        if !part.plain.trim().is_empty() {
            self.parts.push(part);
        }
        self.used = PartSize::default();
        self.last_block = None;
    }

    fn render_range(&self, before: Option<&Block>, block: &Block, mut range: Range<usize>) -> RenderedPart {
        if !matches!(block.kind, BlockKind::Code { .. }) {
            range.start = range.end - block.text[range.clone()].trim_start_matches('\n').len();
        }
        let render_with = |syntax: &Syntax| {
            let mut text = write::render_block(block, range.clone(), syntax);
            text.insert_str(0, before.map_or("", |before| write::get_separator(before, block, syntax)));
            text
        };
        RenderedPart { markup: render_with(self.syntax), plain: render_with(&self.syntax.plain()) }
    }

    /// Returns the size of a part after adding `fragment`, if that is within every limit.
    fn size_with(&self, used: PartSize, fragment: &RenderedPart) -> Option<PartSize> {
        let TextLimit { max, unit } = self.limit;
        let mut size =
            [measure_length(&fragment.markup, unit), measure_length(&fragment.plain, unit), 0, 0, 0];
        if self.syntax.is_html() {
            let html = HtmlSize::measure(&fragment.markup);
            if unit == LengthUnit::RenderedUtf16 {
                size[0] = html.rendered_length;
            }
            if self.syntax.counts_entities {
                size[2..].copy_from_slice(&[fragment.markup.len(), html.elements, html.tag_bytes]);
            }
        }
        let total: PartSize = std::array::from_fn(|index| size[index] + used[index]);
        let limits = [max, max, MAX_RAW_BYTES, MAX_ENTITIES, MAX_TAG_BYTES];
        total.iter().zip(limits).all(|(total, limits)| *total <= limits).then_some(total)
    }
}

#[derive(Default)]
struct HtmlSize {
    rendered_length: usize,
    elements: usize,
    tag_bytes: usize,
}

impl HtmlSize {
    /// Relies on our own output, where every `<` starts a tag and every `&` an entity.
    fn measure(html: &str) -> Self {
        let mut size = Self::default();
        let mut chars = html.chars();
        while let Some(c) = chars.next() {
            match c {
                '<' => {
                    size.elements += usize::from(chars.as_str().starts_with('/'));
                    size.tag_bytes +=
                        chars.by_ref().take_while(|c| *c != '>').map(char::len_utf8).sum::<usize>();
                }
                '&' => size.rendered_length += usize::from(chars.any(|c| c == ';')),
                _ => size.rendered_length += c.len_utf16(),
            }
        }
        size
    }
}

/// Returns the best end index of a prefix that `fits`, or `None` if not even one character does. The search
/// grows from the start, so its cost depends on the prefix and not on the whole text.
fn find_split_index(text: &str, fits: impl Fn(usize) -> bool) -> Option<usize> {
    let mut fitting_end = 0;
    let mut overflowing_end = loop {
        let end = text.ceil_char_boundary((fitting_end * 2).max(1024));
        if !fits(end) {
            break end;
        }
        if end == text.len() {
            return Some(end);
        }
        fitting_end = end;
    };
    loop {
        let middle = text
            .floor_char_boundary(fitting_end.midpoint(overflowing_end))
            .max(text.ceil_char_boundary(fitting_end + 1));
        if middle >= overflowing_end {
            break;
        }
        *(if fits(middle) { &mut fitting_end } else { &mut overflowing_end }) = middle;
    }
    let after = |mark: &str| {
        text[..fitting_end].rfind(mark).map(|at| at + mark.len()).filter(|end| *end > fitting_end / 2)
    };
    let window = &text[..text.ceil_char_boundary(fitting_end + 1)];
    let grapheme =
        GraphemeCursor::new(window.len(), window.len(), true).prev_boundary(window, 0).ok().flatten();
    let natural = ["\n\n", "\n", "。", " "].into_iter().find_map(after).or(grapheme);
    natural.filter(|end| *end > 0 && fits(*end)).or((fitting_end > 0).then_some(fitting_end))
}
