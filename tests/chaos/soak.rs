//! Sends steady traffic for `SOAK_MINUTES`, and checks that the daemon's resource usage stabilizes.

use std::process::Command;
use std::time::{Duration, Instant};

use tetherline_fixtures::{Daemon, read_memory_kib};

const REPORT_COUNT: u32 = 6;

/// Private memory in KiB, descriptors, threads, processes, and the data directory in KiB.
fn measure_resource_usage(daemon: &Daemon) -> [u64; 5] {
    let count = |directory: &str| {
        std::fs::read_dir(format!("/proc/{}/{directory}", daemon.pid())).unwrap().count() as u64
    };
    // Logs are excluded: they rotate by the real date, and have their own size limit.
    let disk =
        Command::new("du").args(["-sk", "--exclude=logs"]).arg(daemon.data_dir()).output().unwrap().stdout;
    let disk = String::from_utf8(disk).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    [
        read_memory_kib(daemon.pid(), "RssAnon").unwrap(),
        count("fd"),
        count("task"),
        daemon.list_processes().len() as u64,
        disk,
    ]
}

/// Each round of the chats is half a day on the daemon's clock, so that retention is at work.
#[test]
#[ignore = "takes half an hour"]
fn resource_usage_stabilizes_under_steady_traffic() {
    let (simulators, builder) = crate::start_all_platforms();
    let daemon = builder.config("retention.history_days = 7").start();
    let clients = crate::create_clients(&simulators);
    let started_at = Instant::now();
    let report_interval =
        Duration::from_secs(60 * crate::read_env_usize("SOAK_MINUTES", 30) as u64) / REPORT_COUNT;
    let mut turns = 0;
    let mut reports = Vec::new();
    println!(
        "| Minute | Turns | Private memory (KiB) | Descriptors | Threads | Processes | Data directory (KiB) |"
    );
    for report in 1..=REPORT_COUNT {
        while started_at.elapsed() < report_interval * report {
            daemon.advance_clock(Duration::from_secs(12 * 3600));
            // The jump makes every connection seem silent, and not every platform catches up.
            std::thread::sleep(Duration::from_secs(4));
            daemon.wait_for_status("every connection", |status| {
                status["parts"].as_array().unwrap().iter().all(|part| part["state"] == "up")
            });
            for client in clients.iter().cycle().take(3 * clients.len()) {
                turns += 1;
                client.send_and_expect(&format!("say turn{turns}x"), &format!("turn{turns}x"));
            }
        }
        let usage = measure_resource_usage(&daemon);
        println!(
            "| {} | {turns} | {} |",
            started_at.elapsed().as_secs() / 60,
            usage.map(|figure| figure.to_string()).join(" | ")
        );
        reports.push(usage);
    }
    for (halfway, last) in reports[REPORT_COUNT as usize / 2].iter().zip(reports[REPORT_COUNT as usize - 1]) {
        assert!(last <= halfway + halfway / 4 + 8, "{reports:?}");
    }
}
