//! The web app on a long session and a large repository.

use std::time::{Duration, Instant};

use tetherline_fixtures::Daemon;
use tetherline_fixtures::web::WebClient;

const MESSAGE_COUNT: usize = 5000;
const FILE_COUNT: usize = 50_000;
const RUN_COUNT: usize = 5;
const ANSWER: &str =
    r"Here is the **fix**:\n\n```rust\nfn total(items: &[Item]) -> u64 { 0 } // cents\n```\n- one\n- two";

pub fn run_benchmark() {
    let daemon = Daemon::builder().start();
    let client = WebClient::paired(&daemon);
    let session = client.create_session();
    for _ in 0..MESSAGE_COUNT / 2 {
        session.send_and_expect_answer(&format!("say {ANSWER}"));
    }
    let source =
        "pub fn total(items: &[Item]) -> u64 {\n    items.iter().map(Item::price).sum()\n}\n".repeat(25);
    for number in 0..FILE_COUNT - 1 {
        daemon.write_work_file(
            &format!("crate{}/module{}/file{number}.rs", number % 50, number % 1000),
            &source,
        );
    }
    daemon.write_work_file("crate7/last.rs", "// The one Needle.\n");

    println!("| Web app | Median of {RUN_COUNT} | Slowest |\n|---|--:|--:|");
    measure_row("Open a session of 5,000 messages (its newest page)", || {
        assert_eq!(session.get_details("")["more"], true);
    });
    measure_row("Page through all 5,000", || {
        let mut after = 0;
        let mut count = 0;
        while let Some(entries) =
            session.get_details(&format!("after={after}&limit=500"))["entries"].as_array()
            && let Some(last) = entries.last().and_then(|entry| entry["id"].as_i64())
        {
            after = last;
            count += entries.len();
        }
        assert_eq!(count, MESSAGE_COUNT);
    });
    measure_row("Search 50,000 files of 2 kB for a word in one, warm cache", || {
        assert_eq!(
            client.get("/api/search?project=demo&q=needle").expect_success()["files"][0]["path"],
            "crate7/last.rs"
        );
    });
}

fn measure_row(description: &str, work: impl Fn()) {
    let mut times: [Duration; RUN_COUNT] = std::array::from_fn(|_| {
        let started_at = Instant::now();
        work();
        started_at.elapsed()
    });
    times.sort();
    println!("| {description} | {:.1?} | {:.1?} |", times[RUN_COUNT / 2], times[RUN_COUNT - 1]);
}
