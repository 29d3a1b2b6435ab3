//! The benchmark: `cargo bench --bench bench [FILTER]` prints a Markdown table for each module
//! whose name contains the filter.

#![allow(clippy::unwrap_used)]

mod cli;
mod desk;
mod files;
mod floor;
mod keeper;
mod platforms;
mod scale;
mod schedules;
mod snapshots;
mod support;
mod web;
mod webhooks;

/// One line each: the name, and the function that prints its table.
#[rustfmt::skip]
const BENCHMARKS: &[(&str, fn())] = &[
    ("keeper", keeper::run_benchmark),
    ("platforms", platforms::run_benchmark),
    ("scale", scale::run_benchmark),
    ("files", files::run_benchmark),
    ("snapshots", snapshots::run_benchmark),
    ("desk", desk::run_benchmark),
    ("schedules", schedules::run_benchmark),
    ("web", web::run_benchmark),
    ("webhooks", webhooks::run_benchmark),
    ("cli", cli::run_benchmark),
    ("floor", floor::run_benchmark),
];

fn main() {
    // Cargo builds only this package's own program for a benchmark.
    let build = ["build", "--quiet", "--release", "--workspace", "--bin", "scripted-agent"];
    assert!(std::process::Command::new(env!("CARGO")).args(build).status().unwrap().success());
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    for (name, run) in BENCHMARKS.iter().filter(|(name, _)| name.contains(&filter)) {
        println!("\n### {name}\n");
        run();
    }
}
