//! The emulated screen as runs of styled text, of which a page is sent the rows that changed.

use serde::Serialize;
use vt100::{Cell, Color, Screen};

/// Tracks the rows that one page has received, to send only those that changed.
#[derive(Default)]
pub struct ScreenDiffer {
    /// The scrollback offset, in lines.
    pub scroll: usize,
    sent_rows: Vec<Vec<TextRun>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "frame")]
pub struct Frame {
    #[serde(rename = "height")]
    height: usize,
    #[serde(rename = "rows")]
    rows: Vec<(usize, Vec<TextRun>)>,
    /// The modes that decide what keys, pastes and swipes send.
    #[serde(rename = "application_cursor")]
    application_cursor: bool,
    #[serde(rename = "bracketed_paste")]
    bracketed_paste: bool,
    #[serde(rename = "alternate_screen")]
    alternate_screen: bool,
}

#[derive(Clone, PartialEq, Serialize)]
struct TextRun {
    #[serde(rename = "text")]
    text: String,
    #[serde(flatten)]
    style: Style,
}

#[derive(Clone, PartialEq, Serialize)]
struct Style {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "fg")]
    fg: Option<CellColor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "bg")]
    bg: Option<CellColor>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "marks")]
    marks: Vec<&'static str>,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(untagged)]
enum CellColor {
    Palette(u8),
    Rgb([u8; 3]),
}

impl ScreenDiffer {
    pub fn build_frame(&mut self, screen: &mut Screen) -> Frame {
        screen.set_scrollback(self.scroll);
        self.scroll = screen.scrollback();
        let cursor = (self.scroll == 0 && !screen.hide_cursor()).then(|| screen.cursor_position());
        let current_rows: Vec<_> =
            (0..screen.size().0.get()).map(|row| build_row_runs(screen, row, cursor)).collect();
        screen.set_scrollback(0);
        let changed =
            current_rows.iter().enumerate().filter(|(index, row)| self.sent_rows.get(*index) != Some(row));
        let rows = changed.map(|(index, row)| (index, row.clone())).collect();
        self.sent_rows = current_rows;
        Frame {
            height: self.sent_rows.len(),
            rows,
            application_cursor: screen.application_cursor(),
            bracketed_paste: screen.bracketed_paste(),
            alternate_screen: screen.alternate_screen(),
        }
    }
}

fn build_row_runs(screen: &Screen, row: u16, cursor: Option<(u16, u16)>) -> Vec<TextRun> {
    let mut runs: Vec<TextRun> = Vec::new();
    for column in 0..screen.size().1.get() {
        let Some(cell) = screen.cell(row, column).filter(|cell| !cell.is_wide_continuation()) else {
            continue;
        };
        let text = if cell.has_contents() { cell.contents() } else { " " };
        let style = get_cell_style(cell, cursor == Some((row, column)));
        match runs.last_mut() {
            // The page gives each wide character a box of two columns, whatever its font says.
            Some(run) if run.style == style && !cell.is_wide() => run.text.push_str(text),
            _ => runs.push(TextRun { text: text.to_owned(), style }),
        }
    }
    runs
}

fn get_cell_style(cell: &Cell, under_cursor: bool) -> Style {
    let convert_color = |color| match color {
        Color::Default => None,
        Color::Idx(index) => Some(CellColor::Palette(index)),
        Color::Rgb(red, green, blue) => Some(CellColor::Rgb([red, green, blue])),
    };
    let marks = [
        (cell.bold(), "bold"),
        (cell.dim(), "dim"),
        (cell.italic(), "italic"),
        (cell.underline(), "underline"),
        (cell.inverse(), "inverse"),
        (cell.is_wide(), "wide"),
        (under_cursor, "cursor"),
    ];
    let marks = marks.into_iter().filter_map(|(set, mark)| set.then_some(mark)).collect();
    Style { fg: convert_color(cell.fgcolor()), bg: convert_color(cell.bgcolor()), marks }
}
