use tetherline_markup::{
    close_open_fence, compute_code_ratio, format_code_block, format_inline_code, split_trailing_block,
    truncate,
};
use tetherline_protocol::capabilities::{Dialect, Dialect::*, LengthUnit, TextLimit};

use crate::oracle::{DIALECTS, TELEGRAM, assert_lossless_parts};

#[track_caller]
fn assert_renders(dialect: Dialect, markdown: &str, expected: &str) {
    let parts = assert_lossless_parts(markdown, dialect, TELEGRAM);
    assert_eq!(parts.iter().map(|part| part.markup.as_str()).collect::<Vec<_>>(), [expected]);
}

#[test]
fn each_dialect_uses_its_own_delimiters() {
    let markdown = "# Done\n**a** *b* ~~c~~ `d<e`\n[f](https://g.io/?h&i)";
    let link = "<a href=\"https://g.io/?h&amp;i\">f</a>";
    let html = "<b>a</b> <i>b</i> <s>c</s> <code>d&lt;e</code>";
    assert_renders(Plain, markdown, "Done\n\na b c d<e\nf (https://g.io/?h&i)");
    assert_renders(Source, markdown, markdown);
    assert_renders(TelegramHtml, markdown, &format!("<b>Done</b>\n\n{html}\n{link}"));
    assert_renders(MatrixHtml, markdown, &format!("<b>Done</b><br><br>{html}<br>{link}"));
    assert_renders(Slack, markdown, "*Done*\n\n*a* _b_ ~c~ `d&lt;e`\n<https://g.io/?h&amp;i|f>");
    assert_renders(WhatsApp, markdown, "*Done*\n\n*a* _b_ ~c~ `d<e`\nf (https://g.io/?h&i)");
    assert_renders(Discord, markdown, "**Done**\n\n**a** *b* ~~c~~ `d<e`\n[f](https://g.io/?h&i)");
    assert_renders(DingTalk, markdown, "**Done**\n\n**a** *b* ~~c~~ `d<e`  \n[f](https://g.io/?h&i)");
}

#[test]
fn lists_and_quotes_keep_their_structure() {
    assert_renders(
        Plain,
        "3. a\n   - b\n   - [x] c\n4. d\n\n> e\n> f",
        "3. a\n  • b\n  • ☑ c\n4. d\n\n> e\n> f",
    );
    assert_renders(TelegramHtml, "> a\n> b\n\nc", "<blockquote>a\nb</blockquote>\n\nc");
}

#[test]
fn raw_html_is_text() {
    assert_renders(TelegramHtml, "a Vec<String> & <b>", "a Vec&lt;String&gt; &amp; &lt;b&gt;");
    assert_renders(Teams, "<script>x</script>", "&lt;script>x&lt;/script>");
    assert_renders(Feishu, "<at id=all></at>", "&#60;at id=all>&#60;/at>");
}

#[test]
fn file_names_are_not_linked() {
    assert_renders(
        TelegramHtml,
        "see main.py, a/__init__.py.",
        "see <code>main.py</code>, <code>a/__init__.py</code>.",
    );
    assert_renders(TelegramHtml, "example.com and me@host.sh", "example.com and me@host.sh");
    assert_renders(Slack, "https://docs.rs/a_b_ ok", "<https://docs.rs/a_b_> ok");
}

#[test]
fn invalid_link_target_is_rendered_as_text() {
    assert_renders(TelegramHtml, "[me](tg://user?id=1)", "me (tg://user?id=1)");
    assert_renders(TelegramHtml, "[app](http://localhost:3000)", "app (http://localhost:3000)");
    assert_renders(Plain, "See [1].\n\n[2]: https://a.io", "See [1].\n\n[2]: https://a.io");
    let long = format!("https://a.io/{}", "x".repeat(5000));
    let parts = assert_lossless_parts(&format!("[a]({long})"), TelegramHtml, TELEGRAM);
    assert_eq!(parts.iter().map(|part| part.markup.as_str()).collect::<String>(), format!("a ({long})"));
}

#[test]
fn mentions_are_neutralized() {
    let mentions = ["@everyone", "@channel", "@ann", "<!here>", "<@U1>", "<users/all>", "<at id=all>"];
    for dialect in DIALECTS.into_iter().filter(|dialect| !matches!(dialect, Plain | Source)) {
        for mention in mentions {
            let part = &assert_lossless_parts(&format!("hi {mention} **{mention}**"), dialect, TELEGRAM)[0];
            let live = part.markup.replace("\\<", "");
            assert!(!live.contains(mention) && !part.plain.contains(mention), "{dialect:?} {part:?}");
            assert!(
                !assert_lossless_parts(&format_code_block("", mention), dialect, TELEGRAM)[0]
                    .plain
                    .contains(mention)
            );
        }
    }
    assert_renders(TelegramHtml, "`npm i @types/node`", "<code>npm i @types/node</code>");
}

#[test]
fn a_fence_stays_whole_or_is_reopened() {
    let limit = TextLimit { max: 100, unit: LengthUnit::Chars };
    let short = format_code_block("sh", "one\ntwo\nthree");
    assert_eq!(
        assert_lossless_parts(&format!("{}\n{short}", "x".repeat(85)), Discord, limit)[1].markup,
        short
    );
    let parts =
        assert_lossless_parts(&format_code_block("rust", &"    let a = 1;\n".repeat(30)), Discord, limit);
    assert!(
        parts
            .iter()
            .all(|part| part.markup.starts_with("```rust\n    let") && part.markup.ends_with(";\n```"))
    );
}

#[test]
fn a_narrow_table_is_a_grid_and_a_wide_one_is_records() {
    assert_renders(TelegramHtml, "|名字|n|\n|-|-|\n|a|10|", "<pre>名字 | n\n-----+---\na    | 10</pre>");
    let wide = format!("|name|note|\n|-|-|\n|a|{0}|\n|b|c|", "x".repeat(40));
    assert_renders(Slack, &wide, &format!("*name: a*\nnote: {}\n\n*name: b*\nnote: c", "x".repeat(40)));
    assert_renders(Plain, "|a|b|\n|-|-|\n|1|ls | wc|", "a: 1\nb: ls| wc");
}

#[test]
fn a_table_that_padding_pushes_over_the_limit_is_split() {
    let table = format!("|{}|b|\n|-|-|\n{}", "a".repeat(25), "|1|2|\n".repeat(400));
    assert!(table.len() < TELEGRAM.max);
    assert!(assert_lossless_parts(&table, TelegramHtml, TELEGRAM).len() > 1);
}

#[test]
fn telegram_parts_respect_its_other_limits() {
    assert!(assert_lossless_parts(&"**a** ".repeat(300), TelegramHtml, TELEGRAM).len() > 3);
    let links = format!("[a](https://a.io/{}) ", "x".repeat(500)).repeat(40);
    assert!(assert_lossless_parts(&links, TelegramHtml, TextLimit { max: 40_000, ..TELEGRAM }).len() > 2);
}

#[test]
fn splits_fall_on_grapheme_boundaries() {
    assert_eq!(truncate("构建通过了", 4), "构建通…");
    assert_eq!(truncate("a👨‍👩‍👧b", 4), "a…");
    assert_eq!(truncate("构建", 2), "构建");
    let parts =
        assert_lossless_parts(&"👨‍👩‍👧".repeat(20), Plain, TextLimit { max: 64, unit: LengthUnit::Bytes });
    assert!(parts.iter().all(|part| part.markup.replace("👨‍👩‍👧", "").is_empty()));
}

#[test]
fn hidden_characters_in_command_are_escaped() {
    assert_eq!(format_code_block("sh", "rm x\rls \u{202e}\u{1b}"), "```sh\nrm x\\rls \\u{202e}\\u{1b}\n```");
    assert_eq!(format_inline_code("a\nb`"), "`` a\\nb` ``");
    assert_eq!(format_code_block("a`b\nc", "x"), "```\nx\n```");
}

#[test]
fn only_a_final_top_level_block_is_trailing() {
    assert_eq!(
        split_trailing_block("Done.\n\n```Send\na.png\n```\n", &["send"]),
        Some(("Done.", "a.png\n".into()))
    );
    for markdown in
        ["```send\na\n```\nmore", "> ```send\n> a\n> ```", "````\n```send\na\n```\n````", "```sh\na\n```"]
    {
        assert_eq!(split_trailing_block(markdown, &["send"]), None);
    }
}

#[test]
fn code_ratio_counts_only_code_blocks() {
    assert_eq!(
        [compute_code_ratio(""), compute_code_ratio("a `b`"), compute_code_ratio("```\na\n```\n")],
        [0.0, 0.0, 1.0]
    );
}

#[test]
fn a_fence_left_open_is_closed() {
    assert_eq!(close_open_fence("a\n ````sh\nb\n```\n"), "a\n ````sh\nb\n```\n````");
    for whole in ["a", "~~~\nb\n~~~", "> ```\n> b"] {
        assert_eq!(close_open_fence(whole), whole);
    }
}

#[test]
fn bold_works_next_to_chinese_punctuation() {
    let markup = |markdown| tetherline_markup::render(markdown, TelegramHtml, TELEGRAM).remove(0).markup;
    assert_eq!(markup("**注意：**先看**“配置”**再**运行**"), "<b>注意：</b>先看<b>“配置”</b>再<b>运行</b>");
    assert_eq!(markup("`**注意：**先` 乘方 a**(b)"), "<code>**注意：**先</code> 乘方 a**(b)");
}

#[test]
fn text_past_the_nesting_limit_is_rendered_literally() {
    let source = "> ".repeat(20_000) + &"*a*\n".repeat(100_000);
    let limit = TextLimit { max: 1 << 20, unit: LengthUnit::Bytes };
    let parts = tetherline_markup::render(&source, Dialect::Plain, limit);
    assert!(parts.len() == 1 && parts[0].plain == source.trim());
}
