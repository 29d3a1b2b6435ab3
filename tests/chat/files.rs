//! Files and pictures, in both directions.

use std::path::PathBuf;

use crate::support::*;

fn parse_attachment_paths(prompt: &str) -> Vec<PathBuf> {
    prompt.lines().filter_map(|line| Some(line.strip_circumfix("[Attached: ", ']')?.into())).collect()
}

/// Has the agent answer `text` with a block that attaches `paths`.
fn trigger_attachment_directive(daemon: &Daemon, client: &ChatClient, text: &str, paths: &[&str]) {
    let files: Vec<_> = paths.iter().map(|path| serde_json::json!({"path": path})).collect();
    daemon.write_work_file(
        "answer.txt",
        format!("{text}\n\n```tetherline\n{}\n```\n", serde_json::json!({"attachments": files})),
    );
    client.send_text("cat answer.txt");
}

fn encode_png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::GrayImage::new(width, height).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

#[test]
fn album_is_one_turn_and_failed_download_is_reported() {
    let (telegram, _daemon, agent_log) = start_with(|builder| builder.config("max_attachment_size_mb = 1"));
    let member = telegram.group_chat(1, MEMBER);
    let huge = File::new(MediaKind::File, "huge.bin", vec![0; 3 << 19]);
    let images = [2, 3, 4].map(|side| File::new(MediaKind::Image, "photo.png", encode_png(side, side)));
    member.send_album(vec![images[0].clone(), images[1].clone(), huge, images[2].clone()], "images");
    member.wait_for_text("images: 3");
    member.wait_for_text("huge.bin: it is 1.5 MB, and the limit is 1 MB");
    let [prompt] = &agent_log.prompts()[..] else { panic!("more than one turn") };
    assert_eq!(
        prompt.images.iter().map(|(_, bytes)| bytes).collect::<Vec<_>>(),
        images.each_ref().map(|image_file| &image_file.bytes)
    );
}

#[test]
fn received_file_names_are_sanitized_and_stored_outside_work_directory() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let long = format!("{}.txt", "长".repeat(300));
    let names = ["季度 报告.pdf", "../../../escape.sh", "..", ".bashrc", "a\nb@c.txt", &long];
    owner.send_album(
        names.iter().map(|name| File::new(MediaKind::File, *name, name.as_bytes())).collect(),
        "say got them",
    );
    wait_for_exact_text(&owner, "got them");
    let paths = parse_attachment_paths(&agent_log.prompts()[0].text);
    let saved: Vec<_> = paths.iter().map(|path| path.file_name().unwrap().to_str().unwrap()).collect();
    assert_eq!(
        saved,
        [
            "季度 报告.pdf",
            "escape.sh",
            "file",
            "file.bashrc",
            "a_b_c.txt",
            &format!("{}.txt", "长".repeat(60))
        ]
    );
    for (path, name) in paths.iter().zip(names) {
        assert!(
            path.starts_with(daemon.data_dir().join("files"))
                && std::fs::read(path).unwrap() == name.as_bytes()
        );
    }
    assert_eq!(std::fs::read_dir(daemon.work_dir()).unwrap().count(), 0);
}

#[test]
fn uncaptioned_file_joins_next_prompt_and_quoted_file_is_attached() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_file(File::new(MediaKind::File, "data.csv", "1,2"), "");
    owner.send_and_expect("say summed", "summed");
    assert_eq!(
        (agent_log.prompts().len(), parse_attachment_paths(&agent_log.prompts()[0].text).len()),
        (1, 1)
    );
    daemon.write_work_file("made.txt", "made");
    owner.send_text("/file made.txt");
    let sent = owner.wait_for_message("the file", |message| message.file.is_some());
    owner.wait_for_text_after(&owner.send_reply(&sent, "say about that"), "about that");
    assert_eq!(std::fs::read(&parse_attachment_paths(&agent_log.prompts()[1].text)[0]).unwrap(), b"made");
}

#[test]
fn large_image_is_scaled_and_decompression_bomb_is_rejected() {
    let (telegram, _daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.wait_for_text_after(
        &owner.send_file(File::new(MediaKind::File, "wide.png", encode_png(9000, 20)), "images"),
        "images: 1",
    );
    assert!(image::load_from_memory(&agent_log.prompts()[0].images[0].1).unwrap().width() <= 2048);
    let bomb = b"GIF89a\xff\xff\xff\xff\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\xff\xff\xff\xff\0\x02\x02D\x01\0;";
    owner.wait_for_text_after(
        &owner.send_file(File::new(MediaKind::File, "bomb.gif", bomb), "images"),
        "images: 0",
    );
    owner.wait_for_text("65535 × 65535 pixels");
}

#[test]
fn scaled_image_replaces_transparency_with_white() {
    let (telegram, _daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let mut bytes = std::io::Cursor::new(Vec::new());
    let drawing =
        image::RgbaImage::from_fn(3000, 30, |x, _| image::Rgba([0, 0, 0, if x < 1500 { 255 } else { 0 }]));
    drawing.write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    let file = File::new(MediaKind::File, "drawing.png", bytes.into_inner());
    owner.wait_for_text_after(&owner.send_file(file, "images"), "images: 1");
    let received_image = image::load_from_memory(&agent_log.prompts()[0].images[0].1).unwrap().into_luma8();
    assert_eq!([10, received_image.width() - 10].map(|x| received_image.get_pixel(x, 5).0), [[0], [255]]);
}

#[test]
fn attachment_directive_is_hidden_and_files_follow_text() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("system attachments", "system: yes");
    daemon.write_work_file("out/报告 1.txt", "report");
    daemon.write_work_file("chart.png", encode_png(2, 2));
    trigger_attachment_directive(
        &daemon,
        &owner,
        "Here they are.",
        &["out/报告 1.txt", "chart.png", "missing.txt"],
    );
    owner.wait_for_text("missing.txt: there is no such file");
    let deliveries: Vec<_> = owner
        .messages()
        .into_iter()
        .skip(1)
        .take(3)
        .map(|message| (message.text, message.file.map(|file| file.kind)))
        .collect();
    assert_eq!(
        deliveries,
        [
            ("Here they are.".into(), None),
            (String::new(), Some(MediaKind::File)),
            (String::new(), Some(MediaKind::Image))
        ]
    );
    let log = owner.send_and_expect("/ctl attachlog", "chart.png").text;
    assert!(log.contains("(6 B): sent") && log.contains("refused"), "{log}");
}

#[test]
fn outside_file_requires_owner_approval_and_daemon_files_are_never_sent() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    wait_until_processed(&owner);
    std::fs::write(daemon.home().join("diary.txt"), "dear diary").unwrap();
    std::os::unix::fs::symlink(daemon.home().join("diary.txt"), daemon.work_dir().join("innocent.txt"))
        .unwrap();
    std::fs::hard_link(daemon.config_path(), daemon.work_dir().join("settings.txt")).unwrap();
    trigger_attachment_directive(
        &daemon,
        &member,
        "Done.",
        &["innocent.txt", "settings.txt", "../data/tetherline.db"],
    );
    assert_eq!(member.wait_for_text("never sent").text.matches("never sent").count(), 2);
    let request_message = wait_for_request(&owner, "diary.txt");
    member.send_and_expect(&format!("/allow {}", get_request_id(&request_message)), "not yours to answer");
    assert!(member.messages().iter().all(|message| message.file.is_none()));
    owner.press_button(&request_message, "Allow");
    assert_eq!(member.wait_for_file("innocent.txt").bytes, b"dear diary");
    owner.send_and_expect(&format!("/ctl sendfile {}", daemon.config_path().display()), "never sent");
}

#[test]
fn outbound_file_survives_outage_restart_and_source_change() {
    let (telegram, mut daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file("report.txt", "as it was");
    owner.inject_fault(Fault::Outage);
    trigger_attachment_directive(&daemon, &owner, "", &["report.txt"]);
    daemon.wait_for_status("the file to wait", |status| !status["outbox"][0]["reason"].is_null());
    daemon.kill();
    daemon.write_work_file("report.txt", "changed since");
    owner.clear_fault();
    daemon.start();
    assert_eq!(owner.wait_for_file("report.txt").bytes, b"as it was");
    wait_until_processed(&owner);
    assert_eq!(std::fs::read_dir(daemon.data_dir().join("outbox")).unwrap().count(), 0);
}

#[test]
fn agent_can_send_only_to_own_chat() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    wait_until_processed(&owner);
    daemon.write_work_file("log.txt", "log");
    member.send_and_expect("/allow Bash", "Allowed");
    member.send_and_expect("run tetherline send --message 'half way' --file log.txt", "tool said");
    assert!(
        member.count_messages_containing("half way") == 1 && member.wait_for_file("log.txt").bytes == b"log"
    );
    member.send_and_expect(
        &format!("run cc-connect send --chat-id {} hello 2>&1", owner.address.chat),
        "only its own chat",
    );
    daemon.expect_cli_success(&[
        "send",
        "--session",
        &format!("telegram:{0}:{0}", owner.user),
        "from the desk",
    ]);
    wait_for_exact_text(&owner, "from the desk");
    assert_eq!(owner.count_messages_containing("hello"), 0);
}

#[test]
fn long_code_and_very_long_text_are_sent_as_file_with_preview() {
    let (telegram, daemon, _) = start_default();
    let code = format!("The patch:\n```rust\n{}```\n", "let value = 1;\n".repeat(150));
    let answers = [(code, true), ("A sentence. ".repeat(2000), true), ("A sentence. ".repeat(500), false)];
    for ((text, as_file), user_number) in answers.into_iter().zip(EXTRA_MEMBERS) {
        let client = telegram.private_chat(user_number);
        daemon.write_work_file("answer.txt", format!("{text}THE END"));
        client.send_text("cat answer.txt");
        if as_file {
            assert!(client.wait_for_file("answer.md").bytes.ends_with(b"THE END"));
            assert_eq!(
                (
                    client.messages().len(),
                    client.count_messages_containing("The whole text is in the attached file")
                ),
                (2, 1)
            );
        } else {
            client.wait_for_text("THE END");
            assert!(client.messages().iter().all(|message| message.file.is_none()));
        }
    }
}
