use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use tetherline_markup::{
    close_open_fence, compute_code_ratio, escape, format_code_block, format_inline_code, render, split_plain,
    split_trailing_block, truncate,
};
use tetherline_protocol::capabilities::{Dialect, LengthUnit, TextLimit};

use crate::oracle::{
    DIALECTS, TELEGRAM, assert_lossless_parts, assert_valid_parts, extract_prose, extract_visible_text,
    measure_length,
};

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "word", " ", "  ", "\n", "\n\n", "\r\n", "\t", "*", "**", "_", "__", "~~", "`", "``", "```", "\n```rust\n", "\n```\n",
    "# ", "> ", "- ", "+ ", "1. ", "---", "===", "- [x] ", "|", "\n|a|b|\n|-|-|\n", "[", "]", "(", ")", "!", "\\", ":",
    "[label](https://example.com/?a=1&b=2)", "](src/main.rs)", "https://example.com/a_b", "<", ">", "&", "&amp;",
    "<b>", "<div>", "@everyone", "<!channel>", "main.py", "中文", "。", "🎉", "👨‍👩‍👧", "e\u{301}", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
];

fn markdown_strategy() -> impl Strategy<Value = String> {
    prop::collection::vec(select(TOKENS), 0..60).prop_map(|tokens| tokens.concat())
}

/// Any characters at all, among enough marks to reach every kind of block.
fn noise_strategy() -> impl Strategy<Value = String> {
    let piece = prop_oneof![select(TOKENS).prop_map(str::to_owned), any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..80).prop_map(|pieces| pieces.concat())
}

fn limit_strategy() -> impl Strategy<Value = TextLimit> {
    let units =
        select(&[LengthUnit::Bytes, LengthUnit::Chars, LengthUnit::Utf16, LengthUnit::RenderedUtf16][..]);
    (64..300_usize, units).prop_map(|(max, unit)| TextLimit { max, unit })
}

fn remove_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_input_gives_valid_parts_and_loses_no_text(
        text in markdown_strategy(), dialect in select(&DIALECTS[..]), limit in limit_strategy(),
    ) {
        assert_lossless_parts(&text, dialect, limit);
    }

    #[test]
    fn arbitrary_characters_give_valid_parts(
        text in noise_strategy(), dialect in select(&DIALECTS[..]), limit in limit_strategy(),
    ) {
        assert_valid_parts(&text, dialect, limit);
        let _ = (close_open_fence(&text), compute_code_ratio(&text), split_trailing_block(&text, &["rust"]), escape(&text));
        prop_assert!(split_plain(&text, limit).iter().all(|piece| measure_length(piece, limit.unit) <= limit.max));
    }

    #[test]
    fn mentions_are_neutralized_in_any_context(before in noise_strategy(), after in noise_strategy(), limit in limit_strategy()) {
        let text = format!("{before} <!channel> <users/all> @channel {after}");
        for (dialect, tag) in [(Dialect::Slack, "<!channel"), (Dialect::GoogleChat, "<users/all")] {
            for part in render(&text, dialect, limit) {
                prop_assert!(!part.markup.contains(tag) && !part.plain.contains(tag), "{part:?}");
            }
        }
        for part in render(&text, Dialect::Mattermost, limit) {
            prop_assert!(!extract_prose(&part.markup).contains(" @channel"), "{part:?}");
            prop_assert!(!part.plain.contains(" @channel"), "{part:?}");
        }
    }

    #[test]
    fn escaped_text_renders_literally(text in markdown_strategy(), dialect in select(&[Dialect::TelegramHtml, Dialect::Mattermost, Dialect::Feishu][..])) {
        let parts = render(&escape(&text), dialect, TELEGRAM);
        let seen: String = parts.iter().map(|part| extract_visible_text(&part.markup, dialect)).collect();
        prop_assert_eq!(remove_whitespace(&seen), remove_whitespace(&text));
    }

    #[test]
    fn quoted_command_renders_exactly(text in markdown_strategy(), dialect in select(&DIALECTS[..])) {
        let command = format!("x{}x", text.replace('\r', ""));
        let seen = |markdown: String| extract_visible_text(&render(&markdown, dialect, TELEGRAM)[0].markup, dialect);
        prop_assert!(seen(format_code_block("sh", &command)).contains(&command));
        let line = command.replace('\n', " ");
        prop_assert!(seen(format_inline_code(&line)).contains(&line));
    }

    #[test]
    fn plain_text_splits_within_the_limit(text in markdown_strategy(), limit in limit_strategy()) {
        let pieces = split_plain(&text, limit);
        prop_assert!(pieces.iter().all(|piece| (1..=limit.max).contains(&measure_length(piece, limit.unit))));
        prop_assert_eq!(remove_whitespace(&pieces.concat()), remove_whitespace(&text));
    }

    #[test]
    fn shortened_text_is_a_prefix_within_the_limit(text in markdown_strategy(), max in 0..40_usize) {
        let short = truncate(&text, max);
        prop_assert!(short.chars().count() <= max && text.starts_with(short.trim_end_matches('…')));
    }
}

#[test]
fn output_size_is_linear_for_deep_nesting_and_repetition() {
    let wide_table = format!("|{}|b|\n|-|-|\n{}", "h".repeat(5000), "|1|2|\n".repeat(1000));
    let repeated = ["> ", "- ", "*a ", "[", "![a", "`", "\u{301}", "&", "a.b/", "http"]
        .map(|token| token.repeat(5000) + "x");
    for markdown in repeated.iter().chain([&wide_table]) {
        let parts = render(markdown, Dialect::TelegramHtml, TELEGRAM);
        assert!(parts.iter().map(|part| part.markup.len()).sum::<usize>() < markdown.len() * 12);
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn shared_commonmark_and_gfm_examples_render_whole() {
    let shared = std::env::var("TETHERLINE_SHARED").unwrap();
    for name in ["commonmark", "gfm"] {
        let json = std::fs::read(format!("{shared}/vectors/markdown/{name}.json")).unwrap();
        for example in serde_json::from_slice::<Vec<serde_json::Value>>(&json).unwrap() {
            for dialect in DIALECTS {
                for limit in [TELEGRAM, TextLimit { max: 64, unit: LengthUnit::Bytes }] {
                    assert_lossless_parts(example["markdown"].as_str().unwrap(), dialect, limit);
                }
            }
        }
    }
}
