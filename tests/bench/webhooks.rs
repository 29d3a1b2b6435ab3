//! Signed callbacks at a steady 1,000 a second. Each is a command from one of 1,000 members and is
//! sent once; it counts as lost unless it is both acknowledged and answered in its chat.

use std::time::Instant;

use tetherline_fixtures::platforms::line::Line;
use tetherline_fixtures::platforms::wecom::WeComApp;
use tetherline_fixtures::simulator::{ChatClient, WebhookSimulator};
use tetherline_fixtures::{Daemon, read_cpu_time, wait};

use crate::support::{read_memory_mib, to_millis};

const RATE: u32 = 1000;
const SECONDS: usize = 5;

pub fn run_benchmark() {
    println!(
        "| Webhook | Callbacks | A second | Lost | Acknowledged p50 (ms) | p99 (ms) | CPU each (ms) | Private memory (MiB) |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    measure_row::<Line>();
    measure_row::<WeComApp>();
}

fn measure_row<S: WebhookSimulator>() {
    let simulator = S::start();
    let clients: Vec<_> =
        (100..100 + RATE).map(|user_number| ChatClient::new_private(&simulator, user_number)).collect();
    let members: Vec<_> = clients.iter().map(|client| client.user.as_str()).collect();
    let builder = Daemon::with_platform(&simulator);
    let daemon = builder.platform_options(&format!("allow_from = '{}'", members.join(","))).start();
    let events =
        clients.iter().cycle().take(clients.len() * SECONDS).map(|client| client.draft_event("/whoami"));
    let requests: Vec<_> = events.flat_map(|event| simulator.build_requests(&event)).collect();

    let started_at = Instant::now();
    let cpu_before = read_cpu_time(daemon.pid());
    let mut results = simulator.webhook_client().send_at_rate(&requests, RATE);
    let rate = requests.len() as f64 / started_at.elapsed().as_secs_f64();
    let rejected_count = results.iter().filter(|(status, _)| *status != 200).count();
    let unanswered = || {
        clients
            .iter()
            .map(|client| SECONDS.saturating_sub(client.count_messages_containing(&client.user)))
            .sum::<usize>()
    };
    wait::poll_until(|| (unanswered() == 0).then_some(()));

    results.sort_by_key(|(_, time)| *time);
    println!(
        "| {} | {} | {rate:.0} | {} | {:.2} | {:.2} | {:.2} | {:.1} |",
        simulator.profile().title,
        requests.len(),
        rejected_count.max(unanswered()),
        to_millis(results[results.len() / 2].1),
        to_millis(results[results.len() * 99 / 100].1),
        to_millis(read_cpu_time(daemon.pid()) - cpu_before) / requests.len() as f64,
        read_memory_mib(&daemon, "RssAnon"),
    );
}
