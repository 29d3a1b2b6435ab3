//! Compares the real Claude Code driven directly and through Telegram, in alternating turns.

#[path = "../interop/agents/harness.rs"]
#[expect(dead_code)]
mod harness;
#[path = "../interop/agents/model.rs"]
mod model;
#[path = "../interop/agents/real.rs"]
#[expect(dead_code)]
mod real;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;
use tetherline_fixtures::install;

use self::harness::{API_KEY, Harness};
use self::real::CLAUDE;
use crate::support::{get_median_and_max, measure_ms};

const TURN_COUNT: usize = 25;
/// Keeps the chat within Telegram's rate limit, and gives both processes the same idle time.
const PAUSE: Duration = Duration::from_millis(600);

pub fn run_benchmark() {
    let harness = Harness::start_with(&CLAUDE, |builder| builder.config("rate_limit.max_messages = 0"));
    let mut claude = Command::new(install::install_npm_bin(&[CLAUDE.pin]).join("claude"))
        .args(["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"])
        .args(["--permission-prompt-tool", "stdio", "--include-partial-messages"])
        .args(["--permission-mode", "default", "--model", "one"])
        .env_clear()
        .envs(CLAUDE.env.iter().copied())
        .envs([("ANTHROPIC_AUTH_TOKEN", API_KEY), ("ANTHROPIC_BASE_URL", &harness.model.url)])
        .envs([("HTTPS_PROXY", &*harness.model.url), ("NO_PROXY", "127.0.0.1")])
        .env("PATH", harness::build_search_path(install::install_npm_bin(&[CLAUDE.pin])))
        .env("HOME", harness.daemon.home())
        .current_dir(harness.daemon.work_dir())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = claude.stdin.take().unwrap();
    let mut output = BufReader::new(claude.stdout.take().unwrap()).lines();
    let mut run_direct_turn = |marker: &str| {
        let prompt = json!({"type": "user", "message": {"role": "user", "content": format!("say {marker}")}});
        writeln!(input, "{prompt}").unwrap();
        let result = output.by_ref().map(Result::unwrap).find(|line| line.contains(r#""type":"result""#));
        assert!(result.unwrap().contains(marker));
    };
    let mut direct = Vec::new();
    let mut bridged = Vec::new();
    // The first turn of each includes the program's start.
    for marker in (0..=TURN_COUNT).map(|turn| format!("turn{turn}x")) {
        std::thread::sleep(PAUSE);
        direct.push(measure_ms(|| run_direct_turn(&marker)));
        std::thread::sleep(PAUSE);
        bridged.push(measure_ms(|| harness.expect_echo_turn(&marker)));
    }
    claude.kill().and_then(|()| claude.wait()).unwrap();
    println!("| Claude Code | Turn p50 (ms) | Longest (ms) |\n|---|---|---|");
    for (label, times) in [("Driven directly", direct), ("Through Telegram", bridged)] {
        let (median, max_ms) = get_median_and_max(times.into_iter().skip(1));
        println!("| {label} | {median:.1} | {max_ms:.1} |");
    }
}
