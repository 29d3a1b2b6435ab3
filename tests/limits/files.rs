//! Limits on files, images and voice notes.

use std::time::Duration;

use serde_json::json;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::mattermost::Mattermost;
use tetherline_fixtures::simulator::{File, MediaKind, OWNER, Simulator};

use crate::{
    MIB, assert_contains, assert_healthy, create_sparse_file, start_daemon, start_on_discord,
    start_with_runner,
};

#[test]
fn file_over_50_mb_is_rejected_in_both_directions() {
    // Its own limit is higher than ours.
    let mattermost = Mattermost::start();
    let daemon = Daemon::with_platform(&mattermost).start();
    let owner = mattermost.private_chat(OWNER);
    let sent = owner.send_file(File::new(MediaKind::File, "in.bin", vec![0; 50 * MIB + 1]), "say anyway");
    owner.wait_for_text_after(&sent, "50 MB");
    for size in [50 * MIB + 1, 100_000 * MIB] {
        create_sparse_file(&daemon, "out.bin", size);
        assert_contains(&daemon.run_cli(&["send", "--file", "out.bin"]).stderr, "the limit is 50 MB");
    }
    assert_healthy(&daemon, &mattermost);
}

#[test]
fn answer_attachments_are_limited_to_twenty() {
    let (discord, daemon) = start_on_discord(|builder| builder);
    let owner = discord.private_chat(OWNER);
    daemon.write_work_file("one.txt", "text");
    for (round, count) in [(1, 21), (2, 5000)] {
        let directive = json!({"attachments": vec![json!({"path": "one.txt"}); count]});
        daemon.write_work_file("answer.txt", format!("Here.\n\n```tetherline\n{directive}\n```"));
        owner.send_and_expect("cat answer.txt", "only 20 files");
        assert_eq!(owner.messages().iter().filter(|message| message.file.is_some()).count(), 20 * round);
    }
    assert_healthy(&daemon, &discord);
}

#[test]
fn message_attachments_are_limited_to_twenty() {
    let (telegram, daemon) = start_daemon(|builder| builder);
    daemon.write_work_file("photo.png", File::image("").bytes);
    for count in [21, 2000] {
        let output = daemon.run_cli(&[vec!["ask", "images"], vec!["--file=photo.png"; count]].concat());
        assert_contains(&output.stdout, "images: 20");
        assert_contains(&output.stderr, "only 20 files");
    }
    assert_healthy(&daemon, &telegram);
}

/// Builds a tiny GIF whose header declares `width` by `height` pixels.
fn build_blank_gif(width: u16, height: u16) -> File {
    let size = [width, height].map(u16::to_le_bytes).concat();
    let one_pixel = b"\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    File::new(MediaKind::File, "wide.gif", [b"GIF89a", &*size, one_pixel].concat())
}

#[test]
fn image_over_pixel_limit_is_passed_as_file() {
    let (telegram, daemon) = start_daemon(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    owner.wait_for_text_after(&owner.send_file(build_blank_gif(8001, 8000), "images"), "images: 0");
    owner.wait_for_text("8001 × 8000 pixels");
    assert_healthy(&daemon, &telegram);
}

#[test]
#[cfg(target_os = "linux")]
fn image_that_exceeds_memory_is_passed_as_file() {
    let (telegram, daemon) = start_daemon(|builder| builder.memory_limit_mib(Some(200)));
    let owner = telegram.private_chat(OWNER);
    owner.wait_for_text_after(&owner.send_file(build_blank_gif(8000, 8000), "images"), "images: 0");
    assert_contains(&owner.wait_for_text("not as a picture").text, "memory");
    assert_healthy(&daemon, &telegram);
}

#[test]
fn image_at_pixel_limit_is_scaled() {
    let (telegram, daemon) = start_daemon(|builder| builder.memory_limit_mib(Some(512)));
    let owner = telegram.private_chat(OWNER);
    owner.wait_for_text_after(&owner.send_file(build_blank_gif(8000, 8000), "images"), "images: 1");
    assert_healthy(&daemon, &telegram);
}

#[test]
fn voice_conversion_has_duration_limit_and_timeout() {
    let (telegram, daemon) = start_daemon(|builder| {
        builder.config("speech = { enabled = true, provider = 'command', command = 'true' }")
    });
    daemon
        .install_script("ffmpeg", r#"echo "$@" > "$HOME/new"; mv "$HOME/new" "$HOME/asked"; exec sleep 600"#);
    let owner = telegram.private_chat(OWNER);
    owner.send_file(File::voice("endless"), "");
    assert_contains(
        &daemon.wait_until("ffmpeg", || std::fs::read_to_string(daemon.home().join("asked")).ok()),
        "-t 3600",
    );
    daemon.advance_clock(Duration::from_secs(301));
    assert_contains(&owner.wait_for_text("Could not transcribe").text, "timed out");
    assert_healthy(&daemon, &telegram);
}

#[test]
fn runner_send_is_limited_to_100_files() {
    let (telegram, daemon) = start_with_runner();
    daemon.write_work_file("one", "text");
    for count in [101, 5000] {
        let command = format!("run tetherline send $(yes -- --file=one | head -n {count})");
        telegram.private_chat(OWNER).send_and_expect(&command, "at most 100 files");
    }
    assert_healthy(&daemon, &telegram);
}
