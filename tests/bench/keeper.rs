//! What a keeper costs per turn, and what a runner adds to a turn. It needs OpenSSH and bubblewrap.

use std::time::Duration;

use tetherline_fixtures::simulator::{EXTRA_MEMBERS, Simulator};
use tetherline_fixtures::sshd::Sshd;
use tetherline_fixtures::{read_cpu_time, read_memory_kib};

use crate::support::{get_median_and_max, measure_turn_ms, start_unlimited_telegram};

/// Turns go round the chats, so that no chat reaches its rate limit.
const CHAT_COUNT: u32 = 20;
const TURN_COUNT: u32 = 5 * CHAT_COUNT;

pub fn run_benchmark() {
    println!(
        "| Runner | First turn (ms) | Turn p50 (ms) | Added (ms) | Keeper: CPU per turn (µs) | Keeper: private memory (KiB) \
         | Runner's processes: private memory (KiB) |"
    );
    println!("|---|---|---|---|---|---|---|");
    let mut local = None;
    for (title, runner) in
        [("none", "[]".into()), ("bwrap", "['bwrap']".into()), ("ssh on loopback", Sshd::runner_toml("box"))]
    {
        measure_row(title, &runner, &mut local);
    }
}

fn measure_row(title: &str, runner: &str, local: &mut Option<f64>) {
    let (telegram, builder) = start_unlimited_telegram();
    let builder = builder.config("outgoing_rate_limit.max_per_second = 1000000");
    let mut daemon = builder.agent_options(&format!("runner = {runner}")).build();
    let _server = runner.contains("ssh").then(|| Sshd::start(&daemon, "box", &[]));
    daemon.start();
    let chat = |number: u32| telegram.private_chat(EXTRA_MEMBERS.start + number % CHAT_COUNT);
    let turn = |number: u32| {
        measure_turn_ms(|| {
            chat(number).send_and_expect(&format!("say turn-{number}."), &format!("turn-{number}."))
        })
    };
    let (first, _) = get_median_and_max((0..CHAT_COUNT).map(turn));

    let find_pids = |pattern: &str| -> Vec<u32> {
        daemon
            .list_processes()
            .into_iter()
            .filter(|(_, command)| command.contains(pattern))
            .map(|(pid, _)| pid)
            .collect()
    };
    let keepers = find_pids("keeper hold");
    let cpu = || keepers.iter().map(|&pid| read_cpu_time(pid)).sum::<Duration>();
    let before = cpu();
    let (median, _) = get_median_and_max((CHAT_COUNT..CHAT_COUNT + TURN_COUNT).map(turn));
    let cpu_per_turn = (cpu() - before) / TURN_COUNT;

    let average_private_kib = |pids: &[u32]| {
        pids.iter().filter_map(|&pid| read_memory_kib(pid, "RssAnon")).sum::<u64>() / u64::from(CHAT_COUNT)
    };
    println!(
        "| {title} | {first:.0} | {median:.2} | {:.2} | {} | {} | {} |",
        median - *local.get_or_insert(median),
        cpu_per_turn.as_micros(),
        average_private_kib(&keepers),
        average_private_kib(&find_pids("keeper relay")),
    );
}
