//! Parses and formats times and durations.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, ZonedDateTime};
use tetherline_protocol::lang::Lang;
use tetherline_protocol::{DAY, Millis, SECOND};
use unicode_normalization::UnicodeNormalization;

use super::expression::to_timestamp;
use super::messages::ScheduleError;

const MAX_DURATION: Millis = 3660 * DAY;

/// Parses a duration such as `30m`, `1h30m` or `2d`. Rejects `01:30:00`, which reads as a time of day.
pub fn parse_duration(text: &str) -> Result<Millis, ScheduleError> {
    let normalized = text.nfkc().collect::<String>().to_lowercase();
    let duration =
        normalized.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let millis = duration
        .ok()
        .filter(|_| !normalized.contains(':'))
        .map(|duration| duration.as_secs().saturating_mul(SECOND));
    millis
        .filter(|millis| (SECOND..=MAX_DURATION).contains(millis))
        .ok_or_else(|| ScheduleError::InvalidDuration(text.to_owned()))
}

/// Parses a delay from `now`, a date and time, or a time of day (its next occurrence in `zone`).
pub fn parse_future_time(text: &str, now: Millis, zone: &TimeZone) -> Result<Millis, ScheduleError> {
    let normalized = text.nfkc().collect::<String>().trim().to_uppercase();
    let next_time_of_day = || {
        let time = parse_time_of_day(&normalized)?;
        let today = zone.to_datetime(to_timestamp(now)?).date();
        let on_day = |day: Date| to_millis_in_zone(day.to_datetime(time), zone);
        on_day(today).filter(|at| *at > now).or_else(|| on_day(today.tomorrow().ok()?))
    };
    let date_and_time = || {
        let (date, time) = normalized.split_once(' ')?;
        to_millis_in_zone(date.parse::<Date>().ok()?.to_datetime(parse_time_of_day(time)?), zone)
    };
    let at = parse_date_time(&normalized, zone)
        .or_else(date_and_time)
        .or_else(next_time_of_day)
        .or_else(|| Some(now + parse_duration(&normalized).ok()?));
    match at {
        None => Err(ScheduleError::InvalidTime(text.to_owned())),
        Some(at) if at <= now => Err(ScheduleError::TimeInPast(text.to_owned())),
        Some(at) => Ok(at),
    }
}

/// Whether `text` parses as a time, past or future.
pub fn is_time_expression(text: &str) -> bool {
    !matches!(parse_future_time(text, 0, &TimeZone::UTC), Err(ScheduleError::InvalidTime(_)))
}

/// Parses a date and time, in its own zone or offset if it has one, otherwise in `zone`.
pub fn parse_date_time(text: &str, zone: &TimeZone) -> Option<Millis> {
    let exact = text.parse::<ZonedDateTime>().map(|zoned| zoned.timestamp()).or_else(|_| text.parse());
    // An unknown zone must not fall back to `zone`.
    let local = || to_millis_in_zone(text.parse().ok().filter(|_| !text.contains('['))?, zone);
    exact.ok().map(Timestamp::as_millisecond).or_else(local)
}

fn parse_time_of_day(text: &str) -> Option<Time> {
    ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I %p"].iter().find_map(|format| Time::strptime(format, text).ok())
}

fn to_millis_in_zone(wall_time: DateTime, zone: &TimeZone) -> Option<Millis> {
    Some(zone.to_timestamp(wall_time).ok()?.as_millisecond())
}

/// Such as `Mon 11 Jan 2027 09:00, Tue 12 Jan 2027 09:00 (Europe/Berlin)`.
pub fn format_times(times: impl IntoIterator<Item = Millis>, zone: &TimeZone, lang: Lang) -> String {
    let times: Vec<_> =
        times.into_iter().filter_map(to_timestamp).map(|time| time.to_zoned_datetime(zone.clone())).collect();
    let format_time = |time: &ZonedDateTime| {
        let weekday =
            "日一二三四五六".chars().nth(time.weekday().to_sunday_zero_offset() as usize).unwrap_or_default();
        let format =
            lang.select("%a %-d %b %Y %H:%M".to_owned(), format!("%Y年%-m月%-d日 周{weekday} %H:%M"));
        time.strftime(&format).to_string()
    };
    let offset = || times.first().map(|time| time.strftime("UTC%:z").to_string()).unwrap_or_default();
    let formatted = times.iter().map(format_time).collect::<Vec<_>>().join(lang.select(", ", "、"));
    format!("{formatted} ({})", zone.iana_name().map_or_else(offset, str::to_owned))
}

pub fn format_rfc3339(at: Millis, zone: &TimeZone) -> String {
    to_timestamp(at)
        .map(|time| time.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_delays_dates_and_times_of_day() {
        let zone = TimeZone::get("Asia/Shanghai").unwrap();
        let now = "2027-01-05T10:00+08:00".parse::<Timestamp>().unwrap().as_millisecond();
        let parse = |text| parse_future_time(text, now, &zone).map(|at| format_rfc3339(at, &zone));
        for (text, expected) in [
            ("1H30M", "2027-01-05T11:30:00+08:00"),
            ("2d", "2027-01-07T10:00:00+08:00"),
            ("１８：３０", "2027-01-05T18:30:00+08:00"),
            ("18:30:05", "2027-01-05T18:30:05+08:00"),
            ("9:00 pm", "2027-01-05T21:00:00+08:00"),
            ("9pm", "2027-01-05T21:00:00+08:00"),
            ("1h 30m", "2027-01-05T11:30:00+08:00"),
            ("2027-05-16 9:00", "2027-05-16T09:00:00+08:00"),
            ("2027-05-16T09:00[Europe/Berlin]", "2027-05-16T15:00:00+08:00"),
            ("9:00", "2027-01-06T09:00:00+08:00"),
            ("2027-05-16T09:00", "2027-05-16T09:00:00+08:00"),
            ("2027-05-16T09:00:00Z", "2027-05-16T17:00:00+08:00"),
        ] {
            assert_eq!(parse(text).as_deref(), Ok(expected));
        }
        assert!(matches!(parse("2026-01-01T00:00"), Err(ScheduleError::TimeInPast(_))));
        assert!(
            ["soon", "30", "-5m", "25:00", "25:00:00", "2027-05-16T09:00[Mars/Base]"]
                .iter()
                .all(|text| matches!(parse(text), Err(ScheduleError::InvalidTime(_))))
        );
        assert_eq!(format_times([now], &zone, Lang::Zh), "2027年1月5日 周二 10:00 (Asia/Shanghai)");
    }
}
