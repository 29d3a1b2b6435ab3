//! Measures the time and memory of large file transfers, and their effect on other chats' latency.

use std::sync::atomic::{AtomicBool, Ordering};

use tetherline_fixtures::simulator::{EXTRA_MEMBERS, File, MediaKind, OWNER, Simulator};

use crate::support::{
    get_median_and_max, measure_ms, measure_turn_ms, read_memory_mib, start_unlimited_telegram,
};

pub fn run_benchmark() {
    println!(
        "| File | Time (ms) | Growth of peak memory (MiB) | Other chats' turns meanwhile: p50, longest (ms) |"
    );
    println!("|---|---|---|---|");
    // Telegram gives a bot no file over 20 MiB, so the large one comes in by Mattermost.
    let mattermost = tetherline_fixtures::platforms::mattermost::Mattermost::start();
    mattermost.state().disable_rate_limits();
    let (telegram, builder) = start_unlimited_telegram();
    let daemon = builder.with_platform(&mattermost).start();
    let owner = mattermost.private_chat(OWNER);
    let others =
        EXTRA_MEMBERS.take(30).map(|user_number| telegram.private_chat(user_number)).collect::<Vec<_>>();
    others.iter().chain([&owner]).for_each(|client| _ = client.send_and_expect("say warm", "warm"));
    let measure_row = |name: &str, work: &dyn Fn()| {
        let peak = read_memory_mib(&daemon, "VmHWM");
        let done = AtomicBool::new(false);
        let (time, (median, max_ms)) = std::thread::scope(|scope| {
            let other_chats = scope.spawn(|| {
                let turns = others
                    .iter()
                    .cycle()
                    .map(|client| measure_turn_ms(|| client.send_and_expect("say meanwhile", "meanwhile")));
                get_median_and_max(
                    turns
                        .enumerate()
                        .take_while(|(count, _)| *count < 3 || !done.load(Ordering::Relaxed))
                        .map(|(_, time)| time),
                )
            });
            let time = measure_ms(work);
            done.store(true, Ordering::Relaxed);
            (time, other_chats.join().unwrap())
        });
        println!(
            "| {name} | {time:.0} | {:.1} | {median:.1}, {max_ms:.1} |",
            read_memory_mib(&daemon, "VmHWM") - peak
        );
    };
    measure_row("none", &|| std::thread::sleep(std::time::Duration::from_secs(1)));
    for megabytes in [5, 50] {
        let name = format!("{megabytes}.bin");
        let bytes = vec![7; megabytes * 1_000_000];
        daemon.write_work_file(&name, &bytes);
        let file = File::new(MediaKind::File, &name, bytes);
        // Twice, since the first transfer pays for the threads and code that it is first to use.
        for label in ["first", "again"] {
            measure_row(&format!("{megabytes} MB in, {label}"), &|| {
                _ = owner.wait_for_text_after(&owner.send_file(file.clone(), "say arrived"), "arrived")
            });
            measure_row(&format!("{megabytes} MB out, {label}"), &|| {
                let sent_event = owner.send_text(&format!("/file {name}"));
                owner.wait_for_message("the file", |message| {
                    message.id > sent_event.id && message.file.is_some()
                });
            });
        }
    }
}
