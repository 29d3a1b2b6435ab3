//! Seeded fuzzing of the input parser, the attachment directive and schedules. Set `PROPTEST_CASES` for more
//! cases.

use jiff::tz::TimeZone;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::model::input_parser;
use crate::model::parse_directive;
use crate::scheduler::expression::CronExpression;
use crate::scheduler::time;

#[rustfmt::skip]
const INPUT_TOKENS: &[&str] = &[
    "/", "／", "!", "！", "new", "ＮＥＷ", " ", "\u{3000}", "\u{feff}", "\n", "yes", "允许", "1", "１", ",", "0", "İ", "ﷺ", "🎉",
    "{{", "}}", "*", ":", "args", "99999999999999999999",
];
#[rustfmt::skip]
const DIRECTIVE_TOKENS: &[&str] = &[
    "text", "中", "\n", "\r\n", "```", "~~~", "tetherline", "\n```tetherline\n", "\n```\n", "> ", "    ", "{", "}", "[",
    r#"{"attachments":[{"path":"a.png","type":"IMAGE"}]}"#, r#"{"attachments":[{}]}"#,
];
#[rustfmt::skip]
const SCHEDULE_TOKENS: &[&str] = &[
    "* ", "* * * * ", "*", "/", "-", ",", " ", "0", "7", "31", "59", "4294967295", "99999999999999999999", "MON", "feb", "?", "５",
    "@every ", "@daily", "CRON_TZ=", "Europe/Berlin ", "s", "m", "h", "d", "9999-12-31", "T", "23:59", "+", "Z",
];
const NOW: i64 = 1_800_000_000_000;

fn text_strategy(tokens: &'static [&str], max_tokens: usize) -> impl Strategy<Value = String> {
    vec(select(tokens), 0..max_tokens).prop_map(|tokens| tokens.concat())
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn command_preserves_arguments_and_is_never_an_answer(text in text_strategy(INPUT_TOKENS, 10)) {
        let text = input_parser::trim_invisible(&text);
        if let Some((_, arguments)) = input_parser::parse_command(text) {
            prop_assert!(text.ends_with(arguments));
            prop_assert_eq!(input_parser::parse_answer(text), None);
        }
    }

    #[test]
    fn arguments_are_not_expanded_as_placeholders(template in text_strategy(INPUT_TOKENS, 14)) {
        let filled = |arguments| input_parser::expand_template(&template, arguments);
        prop_assert_eq!(filled("<{{2}}> x"), filled("<@> x").replace('@', "{{2}}"));
    }

    #[test]
    fn only_valid_directive_is_stripped_from_answer(answer in text_strategy(DIRECTIVE_TOKENS, 8)) {
        let (text, files) = parse_directive(&answer);
        prop_assert!(answer.starts_with(text));
        prop_assert!(text == answer || files.is_ok_and(|files| !files.is_empty()));
    }

    #[test]
    fn schedule_is_rejected_or_in_the_future(text in text_strategy(SCHEDULE_TOKENS, 7)) {
        if let Ok(expression) = CronExpression::parse(&text, TimeZone::UTC) {
            prop_assert!(expression.next_after(NOW).is_none_or(|next| next > NOW));
        }
        prop_assert!(time::parse_future_time(&text, NOW, &TimeZone::UTC).ok().is_none_or(|at| at > NOW));
    }
}
