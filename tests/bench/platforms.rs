//! What one turn costs on each platform: from a message in the simulator to the answer there,
//! with the scripted agent's own work included in the time but not in the CPU.

#[path = "../platforms/conformance/declared.rs"]
mod declared;

use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::ALL_SIMULATORS;
use tetherline_fixtures::simulator::{ChatClient, EXTRA_MEMBERS, Simulator};

use crate::support::{get_median_and_max, measure_ms, read_cpu_ms, read_memory_mib};

/// Turns go round the chats, so that no chat reaches its platform's rate limit.
const CHAT_COUNT: usize = 20;
const TURN_COUNT: usize = 100;
/// The prompt and the answer hold this once, and then ten times.
const PARAGRAPH: &str = r"The **parser** stops at `a < b && c`: see [the notes](https://example.com/n?a=1).\n\n- 构建通过\n- *two* tests fail\n\n";

pub fn run_benchmark() {
    println!(
        "| Platform | Turn p50 (ms) | Longest (ms) | CPU per turn (ms) | Ten times the text: p50 | Longest | CPU | Private memory (MiB) |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    ALL_SIMULATORS.iter().for_each(|start| measure_row(&*start()));
}

fn measure_row(simulator: &dyn Simulator) {
    simulator.state().disable_rate_limits();
    let daemon = Daemon::with_platform(simulator).config("agents.max_live = 64").start();
    // The daemon would hold back an answer that broke the platform's rate for the whole bot.
    let pause = declared::get_capabilities(simulator).bot_rate.map(|rate| rate.window / rate.count * 5 / 4);
    let clients: Vec<_> = EXTRA_MEMBERS
        .take(CHAT_COUNT)
        .map(|user_number| ChatClient::new_private(simulator, user_number))
        .collect();
    // The first turn of a chat starts its agent.
    clients.iter().for_each(|client| _ = client.send_and_expect("say warm", "warm"));
    let figures = [1, 10].map(|paragraphs| {
        let prompt = format!("say {}measured", PARAGRAPH.repeat(paragraphs));
        let turn = |client: &ChatClient| {
            std::thread::sleep(pause.unwrap_or_default());
            measure_ms(|| client.send_and_expect(&prompt, "measured"))
        };
        // Lets the rate limits recover from the turns before.
        std::thread::sleep(std::time::Duration::from_secs(3));
        let before = read_cpu_ms(&daemon);
        let (median, max_ms) = get_median_and_max(clients.iter().cycle().take(TURN_COUNT).map(turn));
        format!("{median:.2} | {max_ms:.2} | {:.2}", (read_cpu_ms(&daemon) - before) / TURN_COUNT as f64)
    });
    let title = simulator.profile().title;
    let memory = read_memory_mib(&daemon, "RssAnon");
    println!("| {title} | {} | {memory:.1} |", figures.join(" | "));
}
