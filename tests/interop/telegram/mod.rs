//! Validates the Telegram simulator against grammY, and the rendered markup against TDLib.

use std::process::Command;

use serde_json::{Value, json};
use tetherline_fixtures::install;
use tetherline_fixtures::platforms::telegram::{TOKEN, Telegram, html};
use tetherline_fixtures::simulator::{Fault, File, MEMBER, MediaKind, OWNER, Simulator};
use tetherline_protocol::capabilities::{Dialect, LengthUnit, TextLimit};

use tetherline_fixtures::script::Script;

#[test]
fn grammy_interoperates_with_simulator() {
    let telegram = Telegram::start();
    let bot = Script::start_node(&["grammy@1.48.1"], "telegram/grammy.cjs", &[telegram.url(), TOKEN]);
    let owner = telegram.private_chat(OWNER);
    let topic = telegram.group_chat(1, MEMBER).in_new_thread();

    let question = owner.send_and_expect("/ask", "1 < 2?");
    owner.press_button(&question, "Yes");
    owner.wait_for_text("chosen: yes");
    assert_eq!(telegram.toasts(), ["thanks"]);
    owner.send_reply(&question, "really");
    owner.wait_for_text("you quoted: 1 < 2?");

    topic.send_and_expect("🦀 hello", "mention: @tether_bot");
    topic.send_and_expect("/ask", "1 < 2?");

    for file in [File::image("a.png"), File::voice("words"), File::new(MediaKind::File, "报告 1.txt", "text")]
    {
        let sent = owner.send_file(file.clone(), "");
        let echo =
            owner.wait_for_message("the file back", |message| message.id > sent.id && message.file.is_some());
        assert_eq!(echo.file.map(|echo| (echo.kind, echo.bytes)), Some((file.kind, file.bytes)));
    }

    let member = telegram.private_chat(MEMBER);
    member.inject_fault(Fault::RateLimit(std::time::Duration::from_secs(7)));
    owner.send_and_expect(&format!("/fail {}", member.user), "400 400 429 after 7");
    owner.send_text("/quit");
    bot.expect_success();
    telegram.wait_until_confirmed();
}

#[test]
fn tdlib_and_the_simulator_agree_on_html() {
    let samples = [
        "<b>a</b> <I>b</I> <u>c</u> <s>d</s> <tg-spoiler>e</tg-spoiler> <span class=\"tg-spoiler\">f</span>",
        "<pre><code class=\"language-rust\">Vec&lt;u8&gt;</code></pre><blockquote expandable>q</blockquote>",
        "<a href=\"https://example.org/?a=1&amp;b=>\">link</a>",
        "&lt; &gt; &amp; &quot; &apos; &nbsp; &#65; &#x1F980; & > &unknown;",
        "<b>closed anonymously</>",
        "a<br>b",
        "<p>a</p>",
        "<h1>a</h1>",
        "<span>a</span>",
        "1 < 2",
        "Vec<String>",
        "<b>open",
        "closed</b>",
        "<b><i>crossed</b></i>",
        "<b",
        "@someone a@b.org <code>@shielded</code> @\u{2060}joined (@other_one)",
    ];
    for (sample, tdlib_result) in samples.iter().zip(parse_with_tdlib(&samples.map(str::to_owned))) {
        assert_eq!(
            html::parse_html(sample)
                .ok()
                .map(|parsed| json!({"text": parsed.text, "pings": parsed.mentions})),
            extract_text_and_mentions(&tdlib_result),
            "{sample}"
        );
    }
}

#[test]
fn tdlib_accepts_rendered_html_without_mentions_or_unintended_links() {
    const FRAGMENTS: &[&str] = &[
        "**",
        "*",
        "_",
        "~~",
        "`",
        "\n```rust\n",
        "\n```\n",
        "\n\n",
        "\n",
        "\n> ",
        "\n- ",
        "\n1. ",
        "\n# ",
        " ",
        " ",
        " ",
        "word",
        "汉字",
        "🦀",
        "<b>",
        "</i>",
        "Vec<u8>",
        "&",
        "&amp;",
        "\"",
        "@someone",
        " main.py ",
        " README.md ",
        " [label](https://example.org/?a=1&b=\"2\") ",
        " [file](src/main.rs) ",
        " [user](tg://user?id=1) ",
        "\n\n| a | b |\n|---|---|\n| <1> | @cell |\n\n",
    ];
    let mut random = <rand::rngs::StdRng as rand::SeedableRng>::seed_from_u64(1);
    let mut piece = || *rand::seq::IndexedRandom::choose(FRAGMENTS, &mut random).unwrap();
    let limit = TextLimit { max: 200, unit: LengthUnit::RenderedUtf16 };
    let documents = (0..500).map(|_| (0..60).map(|_| piece()).collect::<String>());
    let parts =
        documents.flat_map(|markdown| tetherline_markup::render(&markdown, Dialect::TelegramHtml, limit));
    let parts: Vec<_> = parts.map(|part| part.markup).collect();
    for (part, tdlib_result) in parts.iter().zip(parse_with_tdlib(&parts)) {
        let text = html::parse_html(part).unwrap().text;
        assert!(text.encode_utf16().count() <= limit.max, "{part}");
        assert_eq!(
            extract_text_and_mentions(&tdlib_result),
            Some(json!({"text": text, "pings": []})),
            "{part}"
        );
        // An address that is spelled out in full may be a link. A file's name may not.
        let is_unintended = |link: &&Value| {
            !["https://example.org", "tg://"].iter().any(|start| link.as_str().unwrap().starts_with(start))
        };
        assert_eq!(tdlib_result["links"].as_array().unwrap().iter().find(is_unintended), None, "{part}");
    }
}

/// Returns TDLib's result for each of `texts`: `text`, `pings` and `links`, or an `error`.
fn parse_with_tdlib(texts: &[String]) -> Vec<Value> {
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, json!(texts).to_string()).unwrap();
    let mut locate = Command::new("node");
    locate.args(["-p", "require('prebuilt-tdlib').getTdjson()"]);
    let library =
        locate.current_dir(install::install_npm(&["prebuilt-tdlib@0.1008065.0"])).output().unwrap().stdout;
    let arguments = [str::from_utf8(&library).unwrap().trim(), input.path().to_str().unwrap()];
    let tdlib_results: Vec<Value> =
        serde_json::from_str(&Script::start_python(&[], "telegram/tdlib.py", &arguments).expect_success())
            .unwrap();
    assert_eq!(tdlib_results.len(), texts.len());
    tdlib_results
}

fn extract_text_and_mentions(tdlib_result: &Value) -> Option<Value> {
    tdlib_result.get("text").map(|text| json!({"text": text, "pings": tdlib_result["pings"]}))
}
