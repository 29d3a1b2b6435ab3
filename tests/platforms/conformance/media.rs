//! Files, images and voice, in both directions.

use serde_json::json;
use tetherline_fixtures::simulator::{File, MediaKind};

use super::{Harness, together};

pub fn run_cases(harness: &mut Harness) {
    together!(harness =>
        image_reaches_agent if incoming_images,
        file_reaches_agent if incoming_files,
        voice_note_becomes_prompt if incoming_voice,
        agent_sends_file if outgoing_files,
        agent_sends_image if outgoing_images,
        agent_sends_audio if outgoing_audio,
    );
}

fn image_reaches_agent(harness: &Harness) {
    let client = harness.new_private_chat();
    let image = File::image("screenshot.png");
    client.send_file(image.clone(), "images");
    client.wait_for_text("images: 1");
    let mut received = harness.agent_log.prompts().into_iter().flat_map(|prompt| prompt.images);
    assert_eq!(received.next(), Some(("image/png".to_owned(), image.bytes)));
}

fn file_reaches_agent(harness: &Harness) {
    let client = harness.new_private_chat();
    client.send_file(File::new(MediaKind::File, "季度 报告.bin", build_binary_content()), "say got-the-file");
    client.wait_for_text("got-the-file");
    let prompt = harness
        .agent_log
        .prompts()
        .into_iter()
        .find(|prompt| prompt.text.contains("got-the-file"))
        .unwrap()
        .text;
    let start =
        prompt.find(harness.daemon.root().to_str().unwrap()).unwrap_or_else(|| panic!("no path in {prompt}"));
    let end = prompt.rfind("报告.bin").unwrap_or_else(|| panic!("no name in {prompt}")) + "报告.bin".len();
    assert!(std::fs::read(&prompt[start..end]).unwrap() == build_binary_content());
}

fn voice_note_becomes_prompt(harness: &Harness) {
    let client = harness.new_private_chat();
    client.send_file(File::voice("say spoken-words"), "");
    client.wait_for_message("the answer", |message| message.text.starts_with("spoken-words"));
}

fn agent_sends_file(harness: &Harness) {
    assert_eq!(
        send_attachment_and_expect_file(
            harness,
            File::new(MediaKind::File, "测试 结果.zip", build_binary_content())
        )
        .name,
        "测试 结果.zip"
    );
}

fn agent_sends_image(harness: &Harness) {
    assert_eq!(send_attachment_and_expect_file(harness, File::image("chart.png")).kind, MediaKind::Image);
}

fn agent_sends_audio(harness: &Harness) {
    send_attachment_and_expect_file(harness, File::voice("recorded"));
}

/// Has the agent attach a file to an answer, and returns the one with its bytes that the chat got.
fn send_attachment_and_expect_file(harness: &Harness, file: File) -> File {
    let client = harness.new_private_chat();
    let script = format!("{:?}.md", file.kind);
    let directive = json!({"attachments": [{"path": file.name}]});
    harness.daemon.write_work_file(&file.name, &file.bytes);
    harness.daemon.write_work_file(&script, format!("Here it is.\n\n```tetherline\n{directive}\n```"));
    let text = client.send_and_expect(&format!("cat {script}"), "Here it is.");
    assert!(!text.text.contains("attachments"), "{text}");
    client
        .wait_for_message("the file", |message| {
            message.file.as_ref().is_some_and(|received| received.bytes == file.bytes)
        })
        .file
        .unwrap()
}

/// Larger than one network buffer, and no multiple of a cipher's block.
fn build_binary_content() -> Vec<u8> {
    (0..=u8::MAX).cycle().take(70_001).collect()
}
