//! What the snapshots behind `/diff` and `/undo` add to a turn.

use std::process::Command;

use tetherline_fixtures::simulator::{OWNER, Simulator};

use crate::support::{get_median_and_max, measure_ms, start_unlimited_telegram};

pub fn run_benchmark() {
    println!(
        "| Files in the repository | Turn with no tool (ms) | First turn that edits (ms) | Later ones (ms) |"
    );
    println!("|---|---|---|---|");
    for files in [0, 5000, 50_000] {
        let (telegram, builder) = start_unlimited_telegram();
        let daemon = builder.start();
        (0..files).for_each(|number| {
            _ = daemon.write_work_file(&format!("src/{}/{number}.rs", number / 100), format!("// {number}\n"))
        });
        if files > 0 {
            // Git reads a file again for as long as it is no older than the index.
            let commit = "sleep 1; git init -q && git add . && git -c user.name=b -c user.email=b@example.invalid -c gc.auto=0 commit -qm all";
            assert!(
                Command::new("sh")
                    .args(["-c", commit])
                    .current_dir(daemon.work_dir())
                    .status()
                    .unwrap()
                    .success()
            );
        }
        let owner = telegram.private_chat(OWNER);
        owner.send_and_expect("/new", "New session");
        owner.send_and_expect("/allow Write", "Allowed");
        let turn = |prompt: String| {
            // A user reads an answer before they write again.
            std::thread::sleep(std::time::Duration::from_secs(1));
            measure_ms(|| owner.send_and_expect(&format!("{prompt}\nsay measured"), "measured"))
        };
        let first = turn("write edited.txt first".into());
        let (no_tool_ms, _) = get_median_and_max((0..5).map(|_| turn(String::new())));
        let (edit, _) = get_median_and_max((0..5).map(|number| turn(format!("write edited.txt {number}"))));
        println!(
            "| {} | {no_tool_ms:.1} | {first:.0} | {edit:.0} |",
            if files == 0 { "no repository".into() } else { files.to_string() }
        );
    }
}
