//! Terminal output formatting and prompts.

use std::fmt::Write;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use nix::sys::signal::{SigSet, Signal};
use serde::Serialize;
use tetherline_protocol::{DAY, HOUR, MINUTE, Millis, SECOND};
use unicode_width::UnicodeWidthStr;

/// Exits with status 141 when stdout is closed, as by `head`, instead of reporting `println!`'s panic.
pub fn exit_on_broken_pipe() {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.payload_as_str() {
        Some(text) if text.starts_with("failed printing to") => std::process::exit(141),
        _ => default_hook(panic),
    }));
}

/// Escapes control characters, so that untrusted `text` cannot redraw the terminal.
pub fn escape_control_chars(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' | '\t' => escaped.push(character),
            _ if character.is_control() => escaped.extend(character.escape_default()),
            _ => escaped.push(character),
        }
    }
    escaped
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    println!("{}", serde_json::to_string_pretty(value)?);
    Ok(())
}

/// Formats `rows` as lines with aligned columns.
pub fn format_table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> =
        rows.into_iter().map(|row| row.map(|cell| escape_control_chars(&cell).replace('\n', " "))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|index| rows.iter().map(|row| row[index].width()).max().unwrap_or(0));
    let mut table = String::new();
    for row in &rows {
        let padded =
            row.iter().zip(widths).map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        let _ = writeln!(table, "{}", padded.collect::<String>().trim_end());
    }
    table
}

pub fn format_local_time(at: Millis) -> String {
    let time = Timestamp::from_millisecond(at).unwrap_or_default().to_zoned_datetime(TimeZone::system());
    time.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// Formats `duration` in its largest unit, such as `3 min`.
pub fn format_duration(duration: Millis) -> String {
    let units = [(DAY, "d"), (HOUR, "h"), (MINUTE, "min")];
    let (unit, name) = units.into_iter().find(|(unit, _)| duration >= 2 * unit).unwrap_or((SECOND, "s"));
    format!("{} {name}", duration.max(0) / unit)
}

pub fn render_qr_code(link: &str) -> Option<String> {
    use qrcode::render::unicode::Dense1x2;
    // Most terminals are light on dark, and a scanner wants the opposite.
    Some(
        qrcode::QrCode::new(link)
            .ok()?
            .render()
            .dark_color(Dense1x2::Light)
            .light_color(Dense1x2::Dark)
            .build(),
    )
}

/// Whether stdin and stderr are terminals, so that a user can answer a prompt.
pub fn is_interactive() -> bool {
    use std::io::IsTerminal;
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

pub fn confirm(question: &str) -> anyhow::Result<bool> {
    prompt_with_sigchld_blocked(|| dialoguer::Confirm::new().with_prompt(question).default(false).interact())
}

/// Runs `prompt` with SIGCHLD blocked: dialoguer treats any signal as Ctrl-C, and a preflight may exit late.
pub fn prompt_with_sigchld_blocked<T>(prompt: impl FnOnce() -> dialoguer::Result<T>) -> anyhow::Result<T> {
    let sigchld = SigSet::from(Signal::SIGCHLD);
    sigchld.thread_block()?;
    let result = prompt();
    sigchld.thread_unblock()?;
    Ok(result?)
}

/// Formats the current time for use in a file name.
pub fn format_file_timestamp() -> String {
    jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S").to_string()
}
