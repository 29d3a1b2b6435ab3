//! Voice notes. Real audio and ffmpeg are in the interop suite.

use tetherline_fixtures::transcription::TranscriptionService;

use crate::support::*;

#[test]
fn voice_transcript_keeps_queue_order_and_does_not_answer_request() {
    let transcription_service = TranscriptionService::start();
    let (telegram, daemon, agent_log) = start_with(|builder| builder.config(&transcription_service.config()));
    let owner = telegram.private_chat(OWNER);
    let request_message = trigger_permission_request(&owner, "file");
    owner.send_file(File::voice("yes"), "");
    owner.send_text("say typed after");
    owner.wait_for_text("🎙 yes");
    assert_eq!(agent_log.decisions().len(), 0);
    owner.press_button(&request_message, "Deny");
    wait_for_exact_text(&owner, "typed after");
    assert_eq!(agent_log.prompts()[1].text, "yes\n\nsay typed after");
    assert_eq!(transcription_service.received_files()[0].name, "voice.ogg");
    assert!(!daemon.work_dir().join("file").exists());
}

#[test]
fn missing_speech_setup_is_reported() {
    let cases = [
        ("", "under [speech]"),
        ("[speech]\nenabled = true\nprovider = \"groq\"", "api_key under [speech.groq]"),
        ("[speech]\nenabled = true\nprovider = \"command\"\ncommand = \"whisper\"", "needs ffmpeg"),
    ];
    for (config, expected) in cases {
        let (telegram, _daemon, agent_log) =
            start_with(|builder| builder.config(config).env("PATH", "/nonexistent"));
        let owner = telegram.private_chat(OWNER);
        owner.wait_for_text_after(&owner.send_file(File::voice("say hello"), ""), expected);
        assert_eq!(agent_log.prompts().len(), 0);
    }
}
