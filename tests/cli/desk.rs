//! The `desk` and `run` commands, with a fake Claude Code terminal session.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{OWNER, Simulator};

use crate::terminal::PtyProcess;
use crate::{
    assert_contains_all, builder_without_config, expect_cli_failure, get_file_mode, parse_json, read_file,
    run_with_stdin, write_file, write_script,
};

#[test]
fn desk_off_removes_own_hooks_and_preserves_user_hooks() {
    let daemon = builder_without_config().build();
    let settings = daemon.home().join(".claude/settings.json");
    let user_settings = r#"{"hooks": {"Stop": [{"hooks": [{"command": "my desk hook --key planted"}]}]}}"#;
    write_file(&settings, user_settings);
    let original_mode = get_file_mode(&settings);
    assert!(!daemon.expect_cli_success(&["desk", "on"]).contains("planted"));
    assert!(read_file(&settings).contains("planted") && get_file_mode(&settings) == original_mode);
    daemon.expect_cli_success(&["desk", "off"]);
    assert_eq!(read_file(&settings), user_settings);

    daemon.expect_cli_success(&["desk", "on"]);
    let mut edited = parse_json(&read_file(&settings));
    let added = json!({"command": "say hello"});
    edited["hooks"]["PermissionRequest"][0]["hooks"].as_array_mut().unwrap().push(added.clone());
    write_file(&settings, edited.to_string());
    daemon.expect_cli_success(&["desk", "off"]);
    assert_eq!(parse_json(&read_file(&settings))["hooks"]["PermissionRequest"], json!([{"hooks": [added]}]));

    for steps in [&["off"][..], &["on", "off"]] {
        daemon.expect_cli_success(&["desk", "on"]);
        fs::remove_file(daemon.home().join(".tetherline/desk.json")).unwrap();
        steps.iter().for_each(|step| drop(daemon.expect_cli_success(&["desk", step])));
        assert!(!read_file(&settings).contains("--data-dir"));
    }

    daemon.expect_cli_success(&["desk", "on"]);
    let elsewhere = daemon.build_command(&["desk", "on"]).env("CLAUDE_CONFIG_DIR", "other").output().unwrap();
    assert_contains_all(&String::from_utf8_lossy(&elsewhere.stderr), &["desk off"]);
}

#[test]
fn terminal_hook_is_relayed_when_work_directory_is_symlink() {
    let telegram = Telegram::start();
    let directory = tempfile::tempdir().unwrap();
    let real = directory.path().canonicalize().unwrap().join("real");
    let link = directory.path().join("link");
    fs::create_dir(&real).and_then(|()| symlink(&real, &link)).unwrap();
    let daemon = Daemon::with_platform(&telegram)
        .agent_options(&format!("work_dir = {link:?}"))
        .env("CLAUDE_CODE_ENTRYPOINT", "cli")
        .start();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/whoami", "owner");
    let status_file = json!({"pid": std::process::id(), "sessionId": "s1", "cwd": real, "entrypoint": "cli"});
    write_file(daemon.home().join(".claude/sessions/1.json"), status_file.to_string());
    let input = json!({"session_id": "s1", "hook_event_name": "Stop", "last_assistant_message": "all done"});
    run_with_stdin(&daemon, &["desk", "hook", "--away", "0"], &input.to_string());
    owner.wait_for_text("all done");
}

#[test]
fn run_passes_provider_in_temporary_settings_file() {
    let provider =
        "agent.providers = [{ name = 'own', api_key = 'planted', base_url = 'http://127.0.0.1:9' }]";
    let daemon = Daemon::builder().project_config(provider).agent_options("provider = 'own'").start();
    daemon.expect_cli_success(&["ask", "hello"]);
    let mut other = PtyProcess::spawn(&daemon, &["run", "--continue", "codex"]);
    other.expect_and_type("leave out the agent's name", "");
    assert_eq!(other.wait_for_exit_code(), Some(1));

    let claude = daemon.bin_dir().join("claude");
    fs::remove_file(&claude).unwrap();
    write_script(&claude, r#"echo "$@" > arguments; cat "${1#--settings=}" > given"#);
    assert_eq!(PtyProcess::spawn(&daemon, &["run", "claude", "hello"]).wait_for_exit_code(), Some(0));
    let given = parse_json(&read_file(daemon.work_dir().join("given")));
    assert_eq!(given["env"]["ANTHROPIC_BASE_URL"], "http://127.0.0.1:9");
    assert!(given["hooks"]["Stop"].is_array());
    let arguments = read_file(daemon.work_dir().join("arguments"));
    let file = arguments.strip_prefix("--settings=").and_then(|rest| rest.strip_suffix(" hello\n")).unwrap();
    assert!(!fs::exists(file).unwrap() && !arguments.contains("planted"));
}

#[test]
fn command_resolves_project_through_symlink() {
    let daemon = builder_without_config().build();
    assert_contains_all(&expect_cli_failure(&daemon, &["sessions"]), &["nothing is stored"]);
    let link = daemon.root().join("link");
    symlink(daemon.work_dir(), &link).unwrap();
    let project = |name, dir| {
        format!("[[projects]]\nname = '{name}'\nagent = {{ type = 'claude', options.work_dir = {dir:?} }}\n")
    };
    daemon.write_config(&(project("first", daemon.home()) + &project("linked", link)));
    daemon.expect_cli_success(&["ask", "hello"]);
    assert_eq!(parse_json(&daemon.expect_cli_success(&["sessions", "--json"]))[0]["project"], "linked");
}

#[test]
fn cli_session_attached_from_terminal_is_not_duplicated() {
    let telegram = Telegram::start();
    let mut daemon = Daemon::with_platform(&telegram).env("CLAUDE_CODE_ENTRYPOINT", "cli").build();
    daemon.expect_cli_success(&["ask", "plum"]);
    daemon.start();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/whoami", "owner");
    let id = AgentLog::in_home(&daemon.home()).starts().remove(0).session;
    let status_file =
        json!({"pid": std::process::id(), "sessionId": id, "cwd": daemon.work_dir(), "entrypoint": "cli"});
    write_file(daemon.home().join(".claude/sessions/1.json"), status_file.to_string());
    let input = json!({"session_id": id, "hook_event_name": "Stop", "last_assistant_message": "all done"});
    run_with_stdin(&daemon, &["desk", "hook", "--away", "0"], &input.to_string());
    owner.wait_for_text("all done");
    owner.send_and_expect("/history", "plum");
    assert_eq!(daemon.expect_cli_success(&["sessions", "--json"]).matches(&id).count(), 1);
    assert_contains_all(&daemon.run_cli(&["ask", "hello"]).stderr, &["has moved"]);
}
