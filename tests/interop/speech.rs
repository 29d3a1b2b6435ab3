//! Speech synthesized by espeak-ng and ffmpeg reaches the transcription service as decodable audio.

use std::path::Path;
use std::process::Command;

use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{File, MediaKind, OWNER, Simulator};
use tetherline_fixtures::transcription::TranscriptionService;

fn run_shell(directory: &Path, line: &str) -> String {
    let output = Command::new("sh").args(["-c", line]).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// A sentence as Opus in Ogg, and as AMR. Not every ffmpeg can write AMR, so SoX does that.
fn synthesize_recordings(directory: &Path) -> [File; 2] {
    run_shell(directory, "espeak-ng -w spoken.wav 'please run all of the tests again'");
    run_shell(directory, "ffmpeg -v error -i spoken.wav -c:a libopus spoken.ogg");
    run_shell(directory, "sox -R spoken.wav -r 8000 -t amr-nb spoken.amr");
    ["spoken.ogg", "spoken.amr"]
        .map(|name| File::new(MediaKind::Voice, name, std::fs::read(directory.join(name)).unwrap()))
}

/// Decodes the whole file, and returns its length in seconds and its loudest sample.
fn decode_audio(directory: &Path, file: &File) -> (f64, i16) {
    std::fs::write(directory.join(&file.name), &file.bytes).unwrap();
    run_shell(
        directory,
        &format!("ffmpeg -v error -xerror -y -i {} -f s16le -ar 8000 -ac 1 played.raw", file.name),
    );
    let samples = std::fs::read(directory.join("played.raw")).unwrap();
    let peak_sample = samples.chunks(2).map(|pair| i16::from_le_bytes([pair[0], pair[1]])).max().unwrap();
    (samples.len() as f64 / 16_000.0, peak_sample)
}

#[test]
fn opus_is_passed_through_and_amr_is_converted() {
    let telegram = Telegram::start();
    let transcription_service = TranscriptionService::start();
    let daemon = Daemon::with_platform(&telegram)
        .memory_limit_mib(None)
        .config(&transcription_service.config())
        .start();
    let owner = telegram.private_chat(OWNER);
    let sent = synthesize_recordings(daemon.root());
    for recording in &sent {
        owner.wait_for_text_after(&owner.send_file(recording.clone(), ""), "real audio\n");
    }
    let received = transcription_service.received_files();
    assert_eq!([&*received[0].name, &*received[1].name], ["voice.ogg", "voice.wav"]);
    assert_eq!(received[0].bytes, sent[0].bytes);
    let (expected_seconds, _) = decode_audio(daemon.root(), &sent[0]);
    for file in &received {
        let (seconds, peak_sample) = decode_audio(daemon.root(), file);
        // AMR leaves out the silence at the end.
        assert!(
            (seconds - expected_seconds).abs() < 0.4 && peak_sample > 5000,
            "{}: {seconds} s of {expected_seconds}, {peak_sample}",
            file.name
        );
    }
}

#[test]
fn only_the_first_hour_is_converted() {
    let telegram = Telegram::start();
    let probe = r#"["ffprobe", "-v", "error", "-of", "csv=p=0", "-show_entries", "format=duration"]"#;
    let daemon = Daemon::with_platform(&telegram)
        .memory_limit_mib(None)
        .config(&format!("[speech]\nenabled = true\nprovider = \"command\"\ncommand = {probe}"))
        .start();
    run_shell(daemon.root(), "ffmpeg -v error -f lavfi -i anullsrc=r=8000:cl=mono -t 7200 long.flac");
    let recording =
        File::new(MediaKind::Voice, "long.flac", std::fs::read(daemon.root().join("long.flac")).unwrap());
    let owner = telegram.private_chat(OWNER);
    owner.wait_for_text_after(&owner.send_file(recording, ""), "echo: 3600.0");
}

#[test]
fn command_provider_receives_16_khz_wav() {
    let telegram = Telegram::start();
    let probe = r#"["ffprobe", "-v", "error", "-of", "csv=p=0", "-show_entries", "stream=codec_name,sample_rate,channels"]"#;
    let daemon = Daemon::with_platform(&telegram)
        .memory_limit_mib(None)
        .config(&format!("[speech]\nenabled = true\nprovider = \"command\"\ncommand = {probe}"))
        .start();
    let owner = telegram.private_chat(OWNER);
    for recording in synthesize_recordings(daemon.root()) {
        owner.wait_for_text_after(&owner.send_file(recording, ""), "echo: pcm_s16le,16000,1");
    }
}
