use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::discord::Discord;
use tetherline_fixtures::platforms::line::Line;
use tetherline_fixtures::platforms::slack::Slack;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{ChatClient, OWNER, Simulator};

use crate::{assert_contains_all, expect_cli_failure, get_file_mode, read_file, write_file};

/// Creates cc-connect files in the home directory, with a session for chat `key` whose prompt was "plum".
fn create_cc_connect_home(daemon: &Daemon, key: &str) -> PathBuf {
    daemon.expect_cli_success(&["ask", "plum"]);
    let agent_session = AgentLog::in_home(&daemon.home()).starts().remove(0).session;
    let source_path = daemon.home().join(".cc-connect");
    write_file(
        source_path.join("config.toml"),
        read_file(daemon.config_path()).replace(&*daemon.data_dir().to_string_lossy(), "~/.cc-connect/data"),
    );
    std::fs::remove_file(daemon.config_path()).expect("the path must exist");
    let history_entry = |role, content| json!({ "role": role, "content": content, "timestamp": "2026-08-01T09:00:00.123456789+08:00" });
    let session = |name, id: &str, history: Value| json!({ "name": name, "agent_session_id": id, "history": history, "created_at": "2026-08-01T09:00:00Z", "updated_at": "0001-01-01T00:00:00Z" });
    let file = json!({
        "sessions": {
            "s1": session("older work", "__continue__", Value::Null),
            "s2": session("default", &agent_session, json!([history_entry("user", "plum"), history_entry("assistant", "noted")])),
            "s3": session("default", "", Value::Null),
        },
        "active_session": { key: "s2", "weibo:1": "s3" },
        "user_sessions": { key: ["s1", "s2"], "weibo:1": ["s3"] },
        "counter": 3,
    });
    let hash = hex::encode(Sha256::digest(daemon.work_dir().to_string_lossy().as_bytes()));
    write_file(source_path.join(format!("data/sessions/demo_{}.json", &hash[..8])), file.to_string());
    let job = |id: &str, field: &str, value: &str| json!({ "id": id, "project": "demo", "session_key": key, "prompt": format!("job {id}"), field: value });
    write_file(
        source_path.join("data/crons/jobs.json"),
        json!([job("0000000a", "cron_expr", "@hourly"), job("0000000b", "cron_expr", "0 0 30 2 *")])
            .to_string(),
    );
    write_file(
        source_path.join("data/timers/jobs.json"),
        json!([job("0000000c", "scheduled_at", "2999-01-01T09:00:00+08:00")]).to_string(),
    );
    write_file(source_path.join("data/sessions/gone_12345678.json"), "{}");
    source_path
}

fn read_tree(directory: &Path) -> BTreeMap<PathBuf, String> {
    let paths = directory.read_dir().expect("the path must exist").flatten().map(|entry| entry.path());
    paths
        .flat_map(
            |path| if path.is_dir() { read_tree(&path) } else { [(path.clone(), read_file(path))].into() },
        )
        .collect()
}

#[test]
fn import_is_idempotent_and_sessions_resume_with_context() {
    let telegram = Telegram::start();
    telegram.state().disable_rate_limits();
    let mut daemon = Daemon::with_platform(&telegram).build();
    assert_contains_all(&expect_cli_failure(&daemon, &["import", "cc-connect"]), &["--from"]);
    let source_path = create_cc_connect_home(&daemon, &format!("telegram:{0}:{0}", telegram.user_id(OWNER)));
    let before = read_tree(&source_path);

    let expected_report = [
        "sessions: 2, with 2 messages",
        "timers: 2",
        "the job 0000000b",
        "weibo:1",
        "gone_12345678.json",
        "Access is now closed",
    ];
    assert_contains_all(&daemon.expect_cli_success(&["import", "cc-connect", "--dry-run"]), &expected_report);
    assert!(read_tree(&daemon.home().join(".tetherline")).is_empty());
    assert_contains_all(&daemon.expect_cli_success(&["import", "cc-connect"]), &expected_report);
    assert_contains_all(
        &daemon.expect_cli_success(&["import", "cc-connect"]),
        &["config was already here", "messages (2 already here)", "timers: 2 (2 already here)"],
    );
    assert_eq!(get_file_mode(daemon.config_path()), 0o600);

    daemon.start();
    let owner = telegram.private_chat(OWNER);
    assert_contains_all(&owner.send_and_expect("/history", "noted").text, &["plum"]);
    assert_contains_all(&owner.send_and_expect("recall", "recall:").text, &["plum"]);
    owner.send_and_expect("/list", "older work");
    daemon.advance_clock(Duration::from_secs(3600));
    owner.wait_for_text("job 0000000a");
    assert_eq!(read_tree(&source_path), before);
}

#[test]
fn imported_job_keeps_settings_and_deleted_items_are_not_reimported() {
    let telegram = Telegram::start();
    let mut daemon = Daemon::with_platform(&telegram)
        .config("cron = { silent = true, session_mode = 'new_per_run' }")
        .build();
    let key = format!("telegram:{0}:{0}", telegram.user_id(OWNER));
    let source_path = create_cc_connect_home(&daemon, &key);
    let job = |id: &str, field: &str, value: &str| json!({ "id": id, "project": "demo", "session_key": key, "cron_expr": "@daily", "prompt": "p", field: value });
    let jobs = [job("a", "mode", "default"), job("b", "mode", "plan"), job("c", "work_dir", "/elsewhere")];
    write_file(source_path.join("data/crons/jobs.json"), json!(jobs).to_string());
    assert_contains_all(
        &expect_cli_failure(&daemon, &["import", "cc-connect", "--from-data=~/typo"]),
        &["home/typo"],
    );
    assert_contains_all(
        &daemon.expect_cli_success(&["import", "cc-connect"]),
        &["mode plan of the job b", "work_dir /elsewhere of the job c"],
    );
    let listed = |daemon: &Daemon| {
        let jobs = crate::parse_json(&daemon.expect_cli_success(&["cron", "list", "--json"]));
        let summarize = |job: &Value| json!([job["id"], job["enabled"], job["silent"], job["session_mode"]]);
        jobs.as_array().unwrap().iter().map(summarize).collect::<Vec<_>>()
    };
    daemon.start();
    let expected =
        [("a", true), ("b", false), ("c", false)].map(|(id, on)| json!([id, on, true, "new_per_run"]));
    assert_eq!(listed(&daemon), expected);

    daemon.expect_cli_success(&["cron", "del", "a"]);
    telegram.private_chat(OWNER).send_and_expect("/delete older work", "Deleted");
    daemon.stop();
    daemon.expect_cli_success(&["import", "cc-connect"]);
    daemon.start();
    assert_eq!(listed(&daemon), expected[1..]);
    assert!(!telegram.private_chat(OWNER).send_and_expect("/list", "plum").text.contains("older work"));
}

#[test]
fn ambiguous_session_key_resolves_to_private_chat() {
    let discord = Discord::start();
    let mut daemon = Daemon::with_platform(&discord).build();
    create_cc_connect_home(
        &daemon,
        &format!("discord:{}:{}", discord.private_chat_id(OWNER), discord.user_id(OWNER)),
    );
    daemon.expect_cli_success(&["import", "cc-connect"]);
    daemon.start();
    assert_contains_all(&discord.private_chat(OWNER).send_and_expect("recall", "recall:").text, &["plum"]);
}

fn assert_session_resumes_after_import(client: &ChatClient, key: &str) {
    client.simulator.state().disable_rate_limits();
    let mut daemon = Daemon::with_platform(client.simulator).build();
    create_cc_connect_home(&daemon, key);
    daemon.expect_cli_success(&["import", "cc-connect"]);
    daemon.start();
    assert_contains_all(&client.send_and_expect("recall", "recall:").text, &["plum"]);
    daemon.stop();
    assert_contains_all(
        &daemon.expect_cli_success(&["import", "cc-connect"]),
        &["config was already here", "(2 already here)"],
    );
}

#[test]
fn discord_thread_resumes_with_or_without_user_in_key() {
    for is_personal in [false, true] {
        let discord = Discord::start();
        let client = discord.group_chat(1, OWNER).in_new_thread();
        let user_suffix = if is_personal { format!(":{}", client.user) } else { String::new() };
        assert_session_resumes_after_import(
            &client,
            &format!("discord:{}{user_suffix}", client.address.thread.as_ref().unwrap()),
        );
    }
}

#[test]
fn line_group_and_slack_channel_sessions_resume() {
    let line = Line::start();
    let slack = Slack::start();
    assert_session_resumes_after_import(&line.group_chat(1, OWNER), &format!("line:{}", line.group_id(1)));
    assert_session_resumes_after_import(
        &slack.group_chat(1, OWNER),
        &format!("slack:{}:{}", slack.group_id(1), slack.user_id(OWNER)),
    );
}

#[test]
fn import_keeps_existing_config() {
    let daemon = Daemon::builder().build();
    let existing_config = read_file(daemon.config_path());
    let source_path = daemon.home().join("old/config.toml");
    write_file(&source_path, existing_config.replace("demo", "theirs"));
    assert_contains_all(
        &daemon.expect_cli_success(&[
            "import",
            "cc-connect",
            "--from",
            source_path.to_str().unwrap(),
            "--from-data",
            ".",
        ]),
        &["--force"],
    );
    assert_eq!(read_file(daemon.config_path()), existing_config);
    let onto_itself = [
        "import",
        "cc-connect",
        "--from",
        source_path.to_str().unwrap(),
        "--config",
        source_path.to_str().unwrap(),
        "--force",
    ];
    assert_contains_all(&expect_cli_failure(&daemon, &onto_itself), &["cc-connect's own files"]);
}
