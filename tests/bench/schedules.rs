//! Measures the idle cost of stored jobs.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde_json::json;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{OWNER, Simulator};
use tetherline_fixtures::{Daemon, read_cpu_time, read_memory_kib};

const JOB_COUNT: usize = 10_000;
/// Longer than the scheduler's 30 s clock check interval.
const MEASUREMENT_WINDOW: Duration = Duration::from_secs(35);

pub fn run_benchmark() {
    println!("| Stored jobs | Idle CPU in {} s (ms) | Private memory (MiB) |", MEASUREMENT_WINDOW.as_secs());
    println!("|---|---|---|");
    let daemons = [0, JOB_COUNT].map(|jobs| (jobs, start_with_jobs(jobs)));
    std::thread::sleep(Duration::from_secs(3));
    let before = daemons.each_ref().map(|(_, (daemon, _))| read_cpu_time(daemon.pid()));
    std::thread::sleep(MEASUREMENT_WINDOW);
    for ((jobs, (daemon, _)), before) in daemons.iter().zip(before) {
        let cpu = read_cpu_time(daemon.pid()).saturating_sub(before).as_secs_f64() * 1000.0;
        let memory = read_memory_kib(daemon.pid(), "RssAnon").unwrap_or(0) as f64 / 1024.0;
        println!("| {jobs} | {cpu:.2} | {memory:.1} |");
    }
}

/// Freshly started, as after a reboot.
fn start_with_jobs(count: usize) -> (Daemon, Telegram) {
    let telegram = Telegram::start();
    let mut daemon = Daemon::with_platform(&telegram).start();
    telegram.private_chat(OWNER).send_and_expect("/whoami", &telegram.user_id(OWNER));
    for number in 0..count {
        // What `cron add` sends, without a process for each.
        let job = json!({"cron": format!("@every {}m", 1000 + number), "prompt": "write a report"});
        let mut socket =
            UnixStream::connect(daemon.data_dir().join("control.sock")).expect("the daemon listens");
        let call = json!({"call": "schedule", "arguments": {"Add": job}});
        socket.write_all(format!("{call}\n").as_bytes()).expect("the daemon reads");
        let reply = BufReader::new(socket).lines().next();
        assert!(matches!(&reply, Some(Ok(line)) if line.starts_with("{\"Ok\"")), "{reply:?}");
    }
    daemon.restart();
    (daemon, telegram)
}
