//! How long `/sessions` takes when the terminal has left many transcripts, some of them large.

use std::fs;

use serde_json::json;
use tetherline_fixtures::simulator::{OWNER, Simulator};

use crate::support::{get_median_and_max, measure_ms, start_unlimited_telegram};

pub fn run_benchmark() {
    println!("| Claude Code transcripts | `/sessions`, first time (ms) | Later (ms) |");
    println!("|---|---|---|");
    for count in [200, 2000] {
        let (telegram, builder) = start_unlimited_telegram();
        let daemon = builder.start();
        let work_dir = daemon.work_dir().to_string_lossy().into_owned();
        let directory = daemon
            .home()
            .join(".claude/projects")
            .join(work_dir.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
        fs::create_dir_all(&directory).unwrap();
        for number in 0..count {
            let row = |kind: &str, content| json!({"type": kind, "entrypoint": "cli", "cwd": work_dir, "message": {"content": content}});
            let answer = json!([{"type": "text", "text": "An answer. ".repeat(100)}]);
            let exchange = format!(
                "{}\n{}\n",
                row("user", json!(format!("desk task {number}"))),
                row("assistant", answer)
            );
            let exchanges = if number % 100 == 99 { 5000 } else { 20 };
            fs::write(
                directory.join(format!("00000000-0000-4000-8000-{number:012}.jsonl")),
                exchange.repeat(exchanges),
            )
            .unwrap();
        }
        let owner = telegram.private_chat(OWNER);
        let list = || measure_ms(|| owner.send_and_expect("/sessions", "desk task"));
        let first = list();
        println!("| {count} | {first:.0} | {:.0} |", get_median_and_max((0..5).map(|_| list())).0);
    }
}
