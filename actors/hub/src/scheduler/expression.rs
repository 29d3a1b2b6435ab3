//! Crontab expressions. The `cron` crate searches the calendar, but it numbers weekdays from Sunday = 1,
//! requires both day fields to match, and mishandles daylight saving. So it is given only lists of numbers
//! and wall-clock times, and the rest is done here.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use chrono::DateTime;
use cron::Schedule;
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use tetherline_protocol::{Millis, SECOND};
use unicode_normalization::UnicodeNormalization;

use super::messages::ScheduleError;

const MAX_LENGTH: usize = 400;

struct CronField {
    name: &'static str,
    range: RangeInclusive<u32>,
    /// The names of the values, from the start of the range.
    names: &'static [&'static str],
}

#[rustfmt::skip]
const FIELDS: [CronField; 5] = [
    CronField { name: "minute", range: 0..=59, names: &[] },
    CronField { name: "hour", range: 0..=23, names: &[] },
    CronField { name: "day", range: 1..=31, names: &[] },
    CronField { name: "month", range: 1..=12, names: &[
        "january", "february", "march", "april", "may", "june",
        "july", "august", "september", "october", "november", "december",
    ] },
    CronField { name: "weekday", range: 0..=7, names: &[
        "sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday",
    ] },
];

pub struct CronExpression {
    rule: Rule,
    pub zone: TimeZone,
}

enum Rule {
    /// Due when any of them is.
    Calendar(Vec<Schedule>),
    Every(Millis),
}

impl CronExpression {
    /// `zone` applies unless the text starts with `CRON_TZ=` or `TZ=`.
    pub fn parse(text: &str, zone: TimeZone) -> Result<Self, ScheduleError> {
        if text.len() > MAX_LENGTH {
            return Err(ScheduleError::NotFiveFields);
        }
        let text: String = text.nfkc().collect();
        let mut words: Vec<_> = text.split_whitespace().collect();
        let named = words.first().and_then(|word| strip_zone_prefix(word)).map(parse_zone).transpose()?;
        let words = words.split_off(usize::from(named.is_some())).join(" ").to_lowercase();
        let rule = match words.as_str() {
            "@yearly" | "@annually" => parse_calendar("0 0 1 1 *")?,
            "@monthly" => parse_calendar("0 0 1 * *")?,
            "@weekly" => parse_calendar("0 0 * * 0")?,
            "@daily" | "@midnight" => parse_calendar("0 0 * * *")?,
            "@hourly" => parse_calendar("0 * * * *")?,
            words => match words.strip_prefix("@every ") {
                Some(span) => Rule::Every(super::time::parse_duration(span)?),
                None => parse_calendar(words)?,
            },
        };
        let expression = Self { rule, zone: named.unwrap_or(zone) };
        expression.next_after(0).map(|_| expression).ok_or(ScheduleError::NeverRuns)
    }

    /// The first time strictly after `after`.
    pub fn next_after(&self, after: Millis) -> Option<Millis> {
        match &self.rule {
            Rule::Every(period) => after.checked_add(*period),
            Rule::Calendar(schedules) => {
                schedules.iter().filter_map(|schedule| self.next_in_schedule(schedule, after)).min()
            }
        }
    }

    /// Returns the next time after a run that was `due` and started at `now`. `@every` keeps its phase.
    pub fn next_after_run(&self, due: Millis, now: Millis) -> Option<Millis> {
        self.next_after(now - self.period().map_or(0, |period| (now - due).max(0) % period))
    }

    /// The period of an `@every` expression.
    pub fn period(&self) -> Option<Millis> {
        if let Rule::Every(period) = self.rule { Some(period) } else { None }
    }

    pub fn upcoming(&self, after: Millis) -> impl Iterator<Item = Millis> {
        std::iter::successors(self.next_after(after), |time| self.next_after(*time))
    }

    fn next_in_schedule(&self, schedule: &Schedule, after: Millis) -> Option<Millis> {
        let offset = i64::from(self.zone.to_offset(to_timestamp(after)?).seconds());
        let wall_time = DateTime::from_timestamp(after.div_euclid(SECOND) + offset, 0)?;
        // In a repeated hour, later wall-clock times may have occurred already.
        schedule
            .after(&wall_time)
            .map_while(|wall_time| self.resolve_wall_time(wall_time.timestamp_millis()))
            .find(|time| *time > after)
    }

    /// Returns the first instant at which the clock shows `wall_time`, or jumps past it.
    fn resolve_wall_time(&self, wall_time: Millis) -> Option<Millis> {
        let at = |offset: Offset| wall_time - Millis::from(offset.seconds()) * SECOND;
        Some(
            match self.zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(to_timestamp(wall_time)?)).offset()
            {
                AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
                    at(offset)
                }
                AmbiguousOffset::Gap { after, .. } => {
                    self.zone.following(to_timestamp(at(after))?).next()?.timestamp().as_millisecond()
                }
            },
        )
    }
}

pub fn to_timestamp(at: Millis) -> Option<Timestamp> {
    Timestamp::from_millisecond(at).ok()
}

pub fn strip_zone_prefix(word: &str) -> Option<&str> {
    let (key, name) = word.split_once('=')?;
    (key.eq_ignore_ascii_case("CRON_TZ") || key.eq_ignore_ascii_case("TZ")).then_some(name)
}

pub fn parse_zone(name: &str) -> Result<TimeZone, ScheduleError> {
    TimeZone::get(name).map_err(|_| ScheduleError::UnknownZone(name.to_owned()))
}

fn parse_calendar(text: &str) -> Result<Rule, ScheduleError> {
    let words: Vec<_> = text.split(' ').collect();
    let (Ok([minute, hour, day, month, weekday]), [minutes, hours, days, months, weekdays]) =
        (<[&str; 5]>::try_from(words), &FIELDS)
    else {
        return Err(ScheduleError::NotFiveFields);
    };
    let list = |values: BTreeSet<u32>| values.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    let time = format!("0 {} {}", list(minutes.parse_values(minute)?), list(hours.parse_values(hour)?));
    let on_days = list(days.parse_values(day)?);
    let months = list(months.parse_values(month)?);
    let on_weekdays = list(weekdays.parse_values(weekday)?.iter().map(|day| day % 7 + 1).collect());
    let is_wildcard = |field| matches!(field, "*" | "?" | "*/1");
    let alternatives = match is_wildcard(day) || is_wildcard(weekday) {
        true => vec![(&*on_days, &*on_weekdays)],
        false => vec![(&*on_days, "*"), ("*", &*on_weekdays)],
    };
    let schedule = |(days, weekdays)| format!("{time} {days} {months} {weekdays}").parse();
    let schedules = alternatives.into_iter().map(schedule).collect::<Result<_, _>>();
    schedules.map(Rule::Calendar).map_err(|_| ScheduleError::NotFiveFields)
}

impl CronField {
    fn parse_values(&self, text: &str) -> Result<BTreeSet<u32>, ScheduleError> {
        let items: Option<Vec<_>> = text.split(',').map(|item| self.parse_item(item)).collect();
        let invalid_field = || ScheduleError::InvalidField {
            name: self.name,
            text: text.to_owned(),
            range: self.range.clone(),
        };
        Ok(items.ok_or_else(invalid_field)?.into_iter().flatten().collect())
    }

    /// `*`, `N` or `A-B`, with an optional `/step`.
    fn parse_item(&self, item: &str) -> Option<impl Iterator<Item = u32>> {
        let (range, step) = item.split_once('/').map_or((item, None), |(range, step)| (range, Some(step)));
        let is_weekday = self.name == "weekday";
        let last = self.range.end() - u32::from(is_weekday);
        let (from, to) = match range.split_once('-') {
            _ if matches!(range, "*" | "?") => (*self.range.start(), last),
            Some((from, to)) => (self.parse_value(from)?, self.parse_value(to)?),
            None => self
                .parse_value(range)
                .map(|from| (from, if step.is_some() { last.max(from) } else { from }))?,
        };
        // Sunday ends a week as well as starting one: `fri-sun`.
        let to = if is_weekday && to == 0 && from > 0 { 7 } else { to };
        let step = step.map_or(Some(1), |step| step.parse().ok()).filter(|step| *step > 0)?;
        (from <= to).then(|| (from..=to).step_by(step))
    }

    fn parse_value(&self, word: &str) -> Option<u32> {
        let named =
            || self.range.clone().zip(self.names).find(|(_, name)| word.len() >= 3 && name.starts_with(word));
        word.parse()
            .ok()
            .or_else(|| named().map(|(value, _)| value))
            .filter(|value| self.range.contains(value))
    }
}

#[cfg(test)]
mod tests;
