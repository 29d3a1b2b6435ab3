//! Measures CLI commands from start to exit, at a typical size and at ten times that.

use tetherline_fixtures::Daemon;
use tetherline_fixtures::simulator::{OWNER, Simulator};

use crate::support::{get_median_and_max, measure_ms, start_unlimited_telegram};

const RUN_COUNT: usize = 15;

pub fn run_benchmark() {
    println!("| Projects | Text (KB) | `ask` | `send` | `status` | `sessions` | `config check` (ms) |");
    println!("|---|---|---|---|---|---|---|");
    measure_row(3, 1);
    measure_row(30, 10);
}

fn measure_row(projects: usize, kilobytes: usize) {
    let (telegram, builder) = start_unlimited_telegram();
    let daemon: Daemon =
        (1..projects).fold(builder, |builder, number| builder.add_project(&format!("p{number}"))).start();
    telegram.private_chat(OWNER).send_and_expect("say hello", "hello");
    let text = "twenty bytes of text".repeat(50 * kilobytes);
    let commands: [&[&str]; 5] = [
        &["ask", "--project", "demo", &format!("say {text}")],
        &["send", "--project", "demo", "--message", &text],
        &["status"],
        &["sessions"],
        &["config", "check"],
    ];
    let median = |arguments| {
        get_median_and_max((0..RUN_COUNT).map(|_| measure_ms(|| daemon.expect_cli_success(arguments)))).0
    };
    let times = commands.map(|arguments| format!("{:.1}", median(arguments)));
    println!("| {projects} | {kilobytes} | {} |", times.join(" | "));
}
