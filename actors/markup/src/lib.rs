//! Markdown to each chat dialect, split to fit.
//!
//! `parse` flattens Markdown into the few block types that every chat can show (`document`), `write` renders
//! those in a dialect (`syntax`), and `split` packs the output into parts, measuring each.

mod autolink;
mod cjk_emphasis;
mod document;
mod escaping;
mod inspect;
mod nesting;
mod parse;
mod split;
mod syntax;
mod table;
mod write;

pub use escaping::{
    escape, escape_hidden_chars, fence_command, format_code_block, format_inline_code, truncate,
};
pub use inspect::{close_open_fence, compute_code_ratio, split_trailing_block};
pub use nesting::exceeds_nesting_limit;
pub use split::split_plain;
use tetherline_protocol::capabilities::{Dialect, TextLimit};

/// One chat message, with and without markup.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RenderedPart {
    /// Ready to send in the dialect.
    pub markup: String,
    /// Literal text, for when the platform refuses the markup.
    pub plain: String,
}

/// Renders Markdown as parts that are each valid by themselves and, in both forms, within the limit
/// (of 64 or more). Only blank input gives no part.
pub fn render(markdown: &str, dialect: Dialect, limit: TextLimit) -> Vec<RenderedPart> {
    if markdown.trim().is_empty() {
        return Vec::new();
    }
    let syntax = syntax::Syntax::for_dialect(dialect);
    let mut parts = split::pack_blocks(&parse::parse_blocks(markdown, &syntax, limit), &syntax, limit);
    if parts.is_empty() {
        // The input was only markup, such as an empty fence, so it is shown literally.
        parts = split::pack_blocks(&[document::Block::literal(markdown.trim())], &syntax, limit);
    }
    if dialect == Dialect::Source && split::measure_length(markdown, limit.unit) <= limit.max {
        let plain = match parts.as_mut_slice() {
            [only] => std::mem::take(&mut only.plain),
            _ => markdown.to_owned(),
        };
        return vec![RenderedPart { markup: markdown.to_owned(), plain }];
    }
    parts
}
