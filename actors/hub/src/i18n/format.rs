//! Formats times, sizes and amounts for display.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tetherline_markup::{escape, render, truncate};
use tetherline_protocol::capabilities::{Dialect, LengthUnit, TextLimit};
use tetherline_protocol::lang::Lang;
use tetherline_protocol::{DAY, HOUR, MINUTE, Millis, SECOND};

use crate::model::Origin;

const MAX_STDERR_LINES: usize = 8;

fn to_local_time(at: Millis) -> jiff::ZonedDateTime {
    Timestamp::from_millisecond(at).unwrap_or_default().to_zoned_datetime(TimeZone::system())
}

/// Formats `at` in the host's time zone, with the zone's abbreviation.
pub fn format_time(at: Millis) -> String {
    to_local_time(at).strftime("%m-%d %H:%M %Z").to_string()
}

pub fn format_day(at: Millis) -> String {
    to_local_time(at).date().to_string()
}

pub fn format_duration(lang: Lang, duration: Millis) -> String {
    let [s, min, h, d] = lang.select([" s", " min", " h", " d"], [" 秒", " 分钟", " 小时", " 天"]);
    match duration.max(0) {
        duration if duration < MINUTE => format!("{}{s}", duration / SECOND),
        duration if duration < 10 * MINUTE && duration % MINUTE >= SECOND => {
            format!("{}{min} {}{s}", duration / MINUTE, duration % MINUTE / SECOND)
        }
        duration if duration < 2 * HOUR => format!("{}{min}", duration / MINUTE),
        duration if duration < 2 * DAY => format!("{}{h}", duration / HOUR),
        duration => format!("{}{d}", duration / DAY),
    }
}

pub fn format_elapsed(lang: Lang, elapsed: Millis) -> String {
    if elapsed < MINUTE {
        return lang.select("just now", "刚刚").to_owned();
    }
    format_duration(lang, elapsed - elapsed % MINUTE) + lang.select(" ago", "前")
}

pub fn format_size(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..0x10_0000 => format!("{} KB", bytes.div_ceil(1024)),
        _ => format!("{:.1} MB", (bytes as f64 / f64::from(0x10_0000) * 10.0).ceil() / 10.0)
            .replace(".0 ", " "),
    }
}

pub fn format_dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 { format!("${amount:.4}") } else { format!("${amount:.2}") }
}

/// The start of a text on one line, escaped.
pub fn format_excerpt(text: &str, max_chars: usize) -> String {
    let words: Vec<_> = text.split_whitespace().take(max_chars).collect();
    escape(&truncate_redacted(&words.join(" "), max_chars))
}

/// Truncates `text` to `max_chars`. Redacts first, since a truncated secret would no longer be recognized.
pub fn truncate_redacted(text: &str, max_chars: usize) -> String {
    truncate(&tetherline_runtime::redact::scrub(text), max_chars).into_owned()
}

/// Formats the user's name with their ID, since anyone can choose any name.
pub fn format_user(origin: &Origin) -> String {
    let id = escape(origin.user.id.as_str());
    let name = format_excerpt(&origin.user.name, 40);
    if name.is_empty() || name == id { id } else { format!("{name} ({id})") }
}

pub fn format_last_lines(text: &str) -> String {
    let scrubbed = tetherline_runtime::redact::scrub(text.trim_end());
    let lines: Vec<_> = scrubbed.lines().map(|line| truncate(line, 200)).collect();
    lines.get(lines.len().saturating_sub(MAX_STDERR_LINES)..).unwrap_or_default().join("\n")
}

/// Renders a chat's `markdown` for a terminal or an agent.
pub fn to_plain_text(markdown: &str) -> String {
    let parts = render(markdown, Dialect::Plain, TextLimit { max: 1 << 20, unit: LengthUnit::Bytes });
    parts.into_iter().map(|part| part.plain).collect()
}
