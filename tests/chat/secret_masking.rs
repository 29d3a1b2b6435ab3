//! Values from `.env` files and tokens in well-known formats do not reach a chat.

use std::fs;
use std::process::Command;

use crate::support::*;

const ENV_FILE: &str = "NODE_ENV=development\nexport API_TOKEN=\"walrus_tusk_4711\" # staging\n\
    DATABASE_URL=postgres://app:hunter2hunter2@db.example.com/app\n";

#[track_caller]
fn assert_masked(text: &str, secrets: &[&str]) {
    assert!(text.contains("[redacted]") && secrets.iter().all(|secret| !text.contains(secret)), "{text}");
}

#[test]
fn env_values_are_masked_in_an_answer_and_ordinary_values_are_not() {
    let (telegram, daemon, _) = start_default();
    daemon.write_work_file(".env", ENV_FILE);
    fs::create_dir_all(daemon.work_dir().join("apps/api")).unwrap();
    daemon.write_work_file("apps/api/.env.local", "SALT=n4rwh4l-pepper\n");
    daemon.write_work_file(".env.example", "API_TOKEN=placeholder-token\n");
    daemon.write_work_file(
        "answer.txt",
        format!("{ENV_FILE}hunter2hunter2 walrus\\_tusk\\_4711 n4rwh4l-pepper placeholder-token"),
    );
    let text = telegram.group_chat(1, MEMBER).send_and_expect("cat answer.txt", "NODE_ENV=development").text;
    assert_masked(&text, &["tusk", "hunter2", "n4rwh4l"]);
    assert!(text.contains("placeholder-token"), "{text}");
}

#[test]
fn every_line_of_a_value_is_masked_after_a_restart() {
    let (telegram, daemon, _) = start_default();
    daemon.write_work_file(".env", format!("{ENV_FILE}SIGNING_KEY=\"first-line-4711\nsecond-line-4711\"\n"));
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("say started", "started");
    daemon.expect_cli_success(&["restart"]);
    let text = owner.send_and_expect("say values: walrus_tusk_4711 second-line-4711", "values:").text;
    assert_masked(&text, &["tusk", "second-line"]);
}

#[test]
fn a_value_written_after_the_agent_started_is_masked_in_a_request() {
    let (telegram, daemon, _) = start_default();
    let member = telegram.group_chat(1, MEMBER);
    member.send_and_expect("say started", "started");
    daemon.write_work_file(".env", ENV_FILE);
    member.send_text("run login --with walrus_tusk_4711");
    assert_masked(&wait_for_request(&member, "login --with").text, &["tusk"]);
}

#[test]
fn env_values_are_masked_in_a_diff_and_in_shell_output_before_any_turn() {
    let (telegram, daemon, _) = start_default();
    daemon.write_work_file(".gitignore", ".env\n");
    let script =
        "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm first";
    assert!(
        Command::new("sh").args(["-c", script]).current_dir(daemon.work_dir()).status().unwrap().success()
    );
    daemon.write_work_file(".env", ENV_FILE);
    daemon.write_work_file("client.js", "const token = 'walrus_tusk_4711';\n");
    let owner = telegram.private_chat(OWNER);
    assert_masked(&owner.send_and_expect("/diff all", "const token").text, &["tusk"]);
    daemon.write_work_file(".env", "OTHER_SECRET=narwhal-horn\n");
    assert_masked(&owner.send_and_expect("!cat .env", "OTHER_SECRET").text, &["narwhal"]);
}

#[test]
fn masking_does_not_hide_the_structure_of_a_command() {
    let (telegram, daemon, _) = start_default();
    daemon.write_work_file(".env", "TRAP_SECRET='; cat notes | tee copy'\n");
    let owner = telegram.private_chat(OWNER);
    owner.send_text("run ls; cat notes | tee copy");
    let text = wait_for_request(&owner, "ls;").text;
    assert!(text.contains("ls; [redacted] [redacted] | [redacted] [redacted]"), "{text}");
}

#[test]
fn well_known_tokens_are_masked_and_similar_identifiers_are_not() {
    let (telegram, daemon, _) = start_default();
    let body = "Zq7".repeat(12);
    let tokens =
        ["ghp_", "sk_live_", "sk-ant-api03-", "xoxb-", "AIza"].map(|prefix| format!("{prefix}{body}"));
    let key = format!("-----BEGIN RSA {0}-----\n{body}\n-----END RSA {0}-----", "PRIVATE KEY");
    let identifiers =
        "npm_config_registry_url_for_the_staging_mirror task-runner-with-a-rather-long-hyphenated-name";
    daemon.write_work_file("answer.txt", format!("```\n{}\n{key}\n{identifiers}\n```", tokens.join("\n")));
    let text = telegram.private_chat(OWNER).send_and_expect("cat answer.txt", identifiers).text;
    assert_masked(&text, &["Zq7"]);
}

#[test]
fn an_env_file_or_a_copy_of_it_is_sent_only_after_an_owner_approves() {
    let (telegram, daemon, _) = start_default();
    daemon.write_work_file(".env", ENV_FILE);
    daemon.write_work_file("copy.txt", ENV_FILE);
    let owner = telegram.group_chat(1, OWNER);
    let member = telegram.group_chat(1, MEMBER);
    for name in [".env", "copy.txt"] {
        let confirmation = member.send_and_expect(&format!("/file {name}"), "contains secrets");
        member.press_button(&confirmation, "Allow");
        wait_until_processed(&member);
        let is_sent = |message: &BotMessage| message.file.as_ref().is_some_and(|file| file.name == name);
        assert!(!member.messages().iter().any(is_sent));
        owner.press_button(&confirmation, "Allow");
        assert_eq!(member.wait_for_file(name).bytes, ENV_FILE.as_bytes());
    }
}
