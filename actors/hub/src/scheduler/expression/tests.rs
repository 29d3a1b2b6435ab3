use std::assert_matches;

use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tetherline_protocol::{DAY, MINUTE};

use super::*;

fn parse_millis(time: &str) -> Millis {
    time.parse::<Timestamp>().unwrap().as_millisecond()
}

#[track_caller]
fn assert_next_times(text: &str, from: &str, expected: &[&str]) {
    let expression = CronExpression::parse(text, parse_zone("America/New_York").unwrap()).unwrap();
    let times: Vec<_> =
        expression.upcoming(parse_millis(from)).take(expected.len()).map(to_timestamp).collect();
    assert_eq!(times, expected.iter().map(|time| to_timestamp(parse_millis(time))).collect::<Vec<_>>());
}

#[test]
fn fields_follow_crontab_semantics() {
    let friday = "2027-01-01T12:00-05:00";
    for sunday in ["0 9 * * 0", "0 9 * * 7", "0 9 ? * SUN", "０　９ ＊ * sunday"] {
        assert_next_times(sunday, friday, &["2027-01-03T09:00-05:00", "2027-01-10T09:00-05:00"]);
    }
    assert_next_times(
        "0 9 * * fri-sun",
        friday,
        &["2027-01-02T09:00-05:00", "2027-01-03T09:00-05:00", "2027-01-08T09:00-05:00"],
    );
    assert_next_times(
        "0 0 5 * mon",
        friday,
        &["2027-01-04T00:00-05:00", "2027-01-05T00:00-05:00", "2027-01-11T00:00-05:00"],
    );
    assert_next_times("0 0 30 2 mon", friday, &["2027-02-01T00:00-05:00"]);
    assert_next_times("0 0 29 feb *", friday, &["2028-02-29T00:00-05:00"]);
    assert_next_times(
        "50/5 12 * * *",
        friday,
        &["2027-01-01T12:50-05:00", "2027-01-01T12:55-05:00", "2027-01-02T12:50-05:00"],
    );
    assert_next_times("@weekly", friday, &["2027-01-03T00:00-05:00"]);
    assert_next_times("@every 1h30m", friday, &["2027-01-01T13:30-05:00", "2027-01-01T15:00-05:00"]);
    assert_next_times("CRON_TZ=Asia/Shanghai @daily", friday, &["2027-01-03T00:00+08:00"]);
}

#[test]
fn dst_gap_runs_after_gap_and_repeated_hour_runs_once() {
    assert_next_times(
        "15,30 2 * * *",
        "2027-03-14T00:00-05:00",
        &["2027-03-14T03:00-04:00", "2027-03-15T02:15-04:00"],
    );
    assert_next_times(
        "30 1 * * *",
        "2027-11-07T00:00-04:00",
        &["2027-11-07T01:30-04:00", "2027-11-08T01:30-05:00"],
    );
    assert_next_times("30 1 * * *", "2027-11-07T01:10-05:00", &["2027-11-08T01:30-05:00"]);
    assert_next_times(
        "*/30 * * * *",
        "2027-11-07T01:00-04:00",
        &["2027-11-07T01:30-04:00", "2027-11-07T02:00-05:00"],
    );
}

#[test]
fn invalid_expressions_are_rejected() {
    let parse_error = |text| CronExpression::parse(text, TimeZone::UTC).err().unwrap();
    assert_eq!(
        [parse_error("0 0 30 2 *"), parse_error("0 0 31 4,6 *")],
        [ScheduleError::NeverRuns, ScheduleError::NeverRuns]
    );
    for text in ["", "* * * *", "0 * * * * *", "@reboot"] {
        assert_eq!(parse_error(text), ScheduleError::NotFiveFields);
    }
    for text in [
        "60 * * * *",
        "*/0 * * * *",
        "0 0 0 * *",
        "0 0 L * *",
        "0 0 * * fri-mon",
        "0 0 * * 8",
        "1,,2 * * * *",
    ] {
        assert!(matches!(parse_error(text), ScheduleError::InvalidField { .. }), "{text}");
    }
    assert_matches!(parse_error("TZ=Mars/Base * * * * *"), ScheduleError::UnknownZone(_));
    assert_matches!(parse_error("@every 0s"), ScheduleError::InvalidDuration(_));
}

fn generate_field(rng: &mut StdRng, field: &CronField) -> String {
    let first = *field.range.start();
    let last = *field.range.end();
    let from = rng.random_range(first..last);
    let to = rng.random_range(from + 1..=last);
    let step = rng.random_range(2..7);
    match (rng.random_range(0..9), field.names.get((from - first) as usize)) {
        (0..=2, _) => "*".to_owned(),
        (3, _) => format!("*/{step}"),
        (4, _) => format!("{from}-{to}"),
        (5, _) => format!("{from}-{to}/{step}"),
        (6, _) => format!("{from},{to}"),
        (7, Some(name)) => name[..3].to_owned(),
        _ => from.to_string(),
    }
}

#[test]
fn generated_expressions_match_croner() {
    let zones = [
        "UTC",
        "America/New_York",
        "Europe/Berlin",
        "Australia/Lord_Howe",
        "Asia/Kathmandu",
        "America/Santiago",
    ];
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..4000 {
        let text = FIELDS.iter().map(|field| generate_field(&mut rng, field)).collect::<Vec<_>>().join(" ");
        let zone = parse_zone(zones.choose(&mut rng).unwrap()).unwrap();
        let any_time = parse_millis("2026-01-01T00:00Z") + rng.random_range(0..1000 * DAY);
        // Half of the cases start just before the clocks change.
        let change = zone.following(to_timestamp(any_time).unwrap()).next().filter(|_| rng.random());
        let from = change.map_or(any_time, |transition| {
            transition.timestamp().as_millisecond() - rng.random_range(0..180) * MINUTE
        });
        let oracle = CronParser::builder().fixed_time_rule(FixedTimeRule::All).build().parse(&text).unwrap();
        let next = |after: Millis| {
            let found = oracle
                .find_next_occurrence(&to_timestamp(after).unwrap().to_zoned_datetime(zone.clone()), false);
            found.ok().map(|time| time.timestamp().as_millisecond())
        };
        let expected: Vec<_> =
            std::iter::successors(next(from), |time| next(*time)).take(4).map(to_timestamp).collect();
        let actual = CronExpression::parse(&text, zone.clone());
        let actual: Vec<_> = actual
            .iter()
            .flat_map(|expression| expression.upcoming(from))
            .take(4)
            .map(to_timestamp)
            .collect();
        assert_eq!(actual, expected, "`{text}` in {:?} from {:?}", zone.iana_name(), to_timestamp(from));
    }
}
