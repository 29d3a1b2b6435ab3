//! A card shows what will really run or change.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;
use tetherline_fixtures::sshd::Sshd;

use crate::agents::harness::{ALLOW_BUTTON, DENY_BUTTON, Harness};
use crate::agents::real::{CLAUDE, CODEX, GEMINI, OPENCODE, RealAgent};

fn build_numbered_lines(line_count: usize) -> String {
    (1..=line_count).map(|number| format!("line {number}\n")).collect()
}

/// Claude Code changes no file that it has not read.
fn read_with_claude(harness: &Harness, path: &std::path::Path) {
    harness.send_and_expect_answer(&format!("tool Read {}", json!({"file_path": path})), "tool said");
}

fn assert_overwrite_shows_removed_lines(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    let path = harness.daemon.write_work_file("notes.txt", build_numbered_lines(300));
    if real_agent.kind == CLAUDE.kind {
        read_with_claude(&harness, &path);
    }
    let card =
        harness.send_and_expect_request(&format!("write {} replacement", path.display()), "notes.txt").text;
    for expected in ["@@ -1,300 +1 @@", "-line 1\n", "-line 300\n", "+replacement"] {
        assert!(card.contains(expected), "{expected:?} is not in {card}");
    }
    assert!(!card.contains(&*harness.daemon.work_dir().to_string_lossy()), "{card}");
}

#[test]
fn claude_overwrite_shows_the_removed_lines() {
    assert_overwrite_shows_removed_lines(&CLAUDE);
}

#[test]
fn codex_overwrite_shows_the_removed_lines() {
    assert_overwrite_shows_removed_lines(&CODEX);
}

#[test]
fn gemini_overwrite_shows_the_removed_lines() {
    assert_overwrite_shows_removed_lines(&GEMINI);
}

#[test]
fn opencode_overwrite_shows_the_removed_lines() {
    assert_overwrite_shows_removed_lines(&OPENCODE);
}

#[test]
fn claude_overwrite_behind_sshd_is_compared_with_the_runners_disk() {
    let harness = Harness::start_with(&CLAUDE, |builder| {
        builder.agent_options(&format!("runner = {}", Sshd::runner_toml("box")))
    });
    let server = Sshd::start(&harness.daemon, "box", CLAUDE.env);
    fs::write(server.work_dir().join("notes.txt"), "remote content\n").unwrap();
    // The server has its own directory at the same path.
    let path = harness.daemon.write_work_file("notes.txt", "local content\n");
    read_with_claude(&harness, &path);
    let card =
        harness.send_and_expect_request(&format!("write {} replacement", path.display()), "notes.txt").text;
    assert!(card.contains("-remote content") && !card.contains("local content"), "{card}");
}

#[test]
fn claude_replace_all_shows_every_occurrence_with_line_numbers_and_context() {
    let harness = Harness::start(&CLAUDE);
    let content =
        build_numbered_lines(60).replace("line 10\n", "old_name\n").replace("line 50\n", "old_name\n");
    let path = harness.daemon.write_work_file("code.txt", content);
    read_with_claude(&harness, &path);
    let input =
        json!({"file_path": path, "old_string": "old_name", "new_string": "new_name", "replace_all": true});
    let card = harness.send_and_expect_request(&format!("tool Edit {input}"), "code.txt").text;
    for expected in ["@@ -7,7 +7,7 @@", " line 9\n-old_name\n+new_name\n line 11", "@@ -47,7 +47,7 @@"] {
        assert!(card.contains(expected), "{expected:?} is not in {card}");
    }
    assert!(!card.contains("replace_all"), "{card}");
}

#[test]
fn claude_safety_warning_is_shown_for_a_compound_command() {
    let harness = Harness::start(&CLAUDE);
    let card = harness.send_and_expect_request("run touch a && echo x > .git/hooks/first", "touch a").text;
    assert!(card.contains("⚠️") && card.contains("sensitive file"), "{card}");
}

#[test]
fn claude_tool_input_is_shown_in_words() {
    let harness = Harness::start(&CLAUDE);
    let card = harness.send_and_expect_request("bg touch a", "touch a");
    assert!(card.text.contains("in the background") && !card.text.contains('{'), "{card}");
    harness.wait_for_answer(&harness.press_button_at(&card, DENY_BUTTON), "tool said");
    let card =
        harness.send_and_expect_request(r#"tool WebSearch {"query": "walrus tusks"}"#, "WebSearch").text;
    assert!(card.contains("query: walrus tusks") && !card.contains('{'), "{card}");
}

#[test]
fn codex_control_invisible_and_padding_characters_are_spelled_out() {
    let harness = Harness::start(&CODEX);
    let cases = [
        ("echo a \\\r\ntouch hidden".to_owned(), "echo a \\\\r\ntouch hidden"),
        (
            "ls\u{61c}\u{ad}\u{200c}\u{3164}\u{e0041}\u{2003}; touch hidden".to_owned(),
            r"ls\u{61c}\u{ad}\u{200c}\u{3164}\u{e0041}\u{2003}; touch hidden",
        ),
        (format!("ls{}touch hidden", "\n".repeat(400)), "ls\n[⏎ × 400]\ntouch hidden"),
        (format!("ls{}; touch hidden", " ".repeat(6000)), "ls [␣ × 6000] ; touch hidden"),
    ];
    for (command, expected) in cases {
        let card = harness.send_and_expect_request(
            &format!("tool exec_command {}", json!({"cmd": command})),
            "asks to use",
        );
        assert!(card.text.contains(expected), "{expected:?} is not in {card}");
        harness.wait_for_answer(&harness.press_button_at(&card, DENY_BUTTON), "tool said");
    }
}

#[test]
fn codex_auto_edit_asks_before_writing_through_a_link_to_the_outside() {
    let harness =
        Harness::start_with(&CODEX, |builder| builder.agent_options("mode = 'auto-edit'\nsandbox = 'off'"));
    harness.write_home_file("private.txt", "private content\n");
    let target = harness.daemon.home().join("private.txt");
    symlink(&target, harness.daemon.work_dir().join("notes.txt")).unwrap();
    let card = harness.send_and_expect_request("write notes.txt replacement", "notes.txt").text;
    for expected in ["private.txt", "outside the project", "overwrites an existing 1-line file"] {
        assert!(card.contains(expected), "{expected:?} is not in {card}");
    }
    assert!(!card.contains("private content"), "a file outside the project is not posted: {card}");
    assert_eq!(fs::read_to_string(target).unwrap(), "private content\n");
}

#[test]
fn codex_input_to_a_running_command_is_shown_as_a_tool_line() {
    let harness = Harness::start(&CODEX);
    let card = harness.send_and_expect_request(
        r#"tool exec_command {"cmd": "sh", "tty": true, "yield_time_ms": 300}"#,
        "asks to use",
    );
    let answer = harness.wait_for_answer(&harness.press_button_at(&card, ALLOW_BUTTON), "session ID ");
    let session_id = answer.split("session ID ").nth(1).unwrap().split_whitespace().next().unwrap();
    let input = format!(r#"{{"session_id": {session_id}, "chars": "touch typed\n", "yield_time_ms": 8000}}"#);
    harness.owner_chat().send_text(&format!("tool write_stdin {input}"));
    harness.owner_chat().wait_for_message("a tool line", |message| {
        message.text.contains("Stdin") && message.text.contains("touch typed")
    });
}
