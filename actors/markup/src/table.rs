//! Tables for a phone: a grid where it fits the screen, otherwise a short record for each row.

use unicode_width::UnicodeWidthStr;

use crate::{
    document::{Block, Style},
    truncate,
};

/// Columns of fixed-width text that a phone shows without wrapping.
const MAX_GRID_COLUMNS: usize = 36;
const COLUMN_SEPARATOR: &str = " | ";
/// A heading is repeated in every record, so a longer one is given in full only once.
const MAX_HEADING_CHARS: usize = 40;

pub fn lay_out_table(rows: &[Vec<Block>], monospace: bool) -> Vec<Block> {
    let Some((header, body)) = rows.split_first() else { return Vec::new() };
    let mut blocks = match render_grid(rows).filter(|_| monospace) {
        Some(grid) => vec![Block::code("", grid)],
        None => render_records(header, body),
    };
    blocks.iter_mut().for_each(|block| block.has_blank_line_before = true);
    blocks
}

fn render_grid(rows: &[Vec<Block>]) -> Option<String> {
    let mut widths = vec![0; rows.first()?.len()];
    for (cell, column) in rows.iter().flat_map(|row| row.iter().zip(0..)) {
        if cell.has_link() || cell.text.contains('\n') {
            return None;
        }
        let width = widths.get_mut(column)?;
        *width = cell.text.width().max(*width);
    }
    if widths.iter().map(|width| width + COLUMN_SEPARATOR.len()).sum::<usize>()
        > MAX_GRID_COLUMNS + COLUMN_SEPARATOR.len()
    {
        return None;
    }
    let line = |row: &Vec<Block>| {
        let pad =
            |(cell, width): (&Block, &usize)| cell.text.clone() + &" ".repeat(width - cell.text.width());
        row.iter().zip(&widths).map(pad).collect::<Vec<_>>().join(COLUMN_SEPARATOR).trim_end().to_owned()
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines.insert(1, widths.iter().map(|width| "-".repeat(*width)).collect::<Vec<_>>().join("-+-"));
    Some(lines.join("\n"))
}

fn render_records(header: &[Block], body: &[Vec<Block>]) -> Vec<Block> {
    let normal = Style::default();
    let headings: Vec<_> = header.iter().map(|cell| truncate(&cell.text, MAX_HEADING_CHARS)).collect();
    let is_filled =
        |column: usize| body.iter().any(|row| row.get(column).is_some_and(|cell| !cell.text.is_empty()));
    let mut blocks = Vec::new();
    // Headings that the records will not show in full come first.
    for (column, (cell, heading)) in header.iter().zip(&headings).enumerate() {
        if cell.has_link() || cell.text != **heading || !is_filled(column) {
            blocks.push(cell.clone());
        }
    }
    for row in body {
        let mut record = Block::default();
        for (cell, heading) in row.iter().zip(&headings).filter(|(cell, _)| !cell.text.is_empty()) {
            let is_title = record.text.is_empty();
            record.push(if is_title { "" } else { "\n" }, &normal);
            if !heading.is_empty() {
                record.push(&format!("{heading}: "), &Style { bold: is_title, ..Style::default() });
            }
            for (text, style) in cell.all_spans() {
                record.push(text, &Style { bold: style.bold || is_title, ..style.clone() });
            }
        }
        blocks.push(record);
    }
    blocks
}
