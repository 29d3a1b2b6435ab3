//! Logs, support bundles, backups and resets.

use std::fs::{self, File};
use std::io::Read;

use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::telegram::{TOKEN, Telegram};
use tetherline_fixtures::simulator::{Fault, OWNER, STRANGER, Simulator};
use tetherline_fixtures::web::WebClient;

use crate::{assert_contains_all, expect_cli_failure, get_file_mode, read_file, write_file};

#[test]
fn logs_supports_grep_tail_and_follow() {
    let daemon = Daemon::builder().start();
    write_file(daemon.data_dir().join("logs/tetherline.2001-01-01.log"), "long ago it was Starting too\n");
    assert_eq!(
        daemon
            .expect_cli_success(&["logs", "--grep", "STARTING"])
            .lines()
            .filter(|line| line.contains("ago") || line.contains("tetherline"))
            .count(),
        2
    );
    assert_eq!(daemon.expect_cli_success(&["logs", "--tail", "1"]).lines().count(), 1);
    let followed = daemon.root().join("followed");
    let mut follower =
        daemon.build_command(&["logs", "-f"]).stdout(File::create(&followed).unwrap()).spawn().unwrap();
    daemon.wait_until("the old lines", || read_file(&followed).contains("long ago").then_some(()));
    daemon.expect_cli_success(&["reload"]);
    daemon.wait_until("the new line", || read_file(&followed).contains("reloaded").then_some(()));
    follower.kill().and_then(|()| follower.wait()).unwrap();
    assert_eq!(read_file(&followed).matches("long ago").count(), 1);
}

#[test]
fn daily_log_limit_drops_info_then_all_lines() {
    for (mib, notice, warns) in [(48, "only warnings and errors", true), (64, "nothing more", false)] {
        let mut daemon = Daemon::builder().config("no_such_key = 1").build();
        // Covers today and tomorrow, in case the test runs across midnight.
        let days = [0, 24].map(|hours| jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours));
        let files =
            days.map(|day| daemon.data_dir().join(format!("logs/tetherline.{}.log", day.strftime("%F"))));
        for file in &files {
            write_file(file, "");
            File::options().write(true).open(file).unwrap().set_len(mib << 20).unwrap();
        }
        daemon.start();
        daemon.stop();
        let added = files.map(|file| read_file(file).split_off((mib << 20) as usize)).concat();
        assert_contains_all(&added, &[notice]);
        assert_eq!((added.contains("no_such_key"), added.contains("INFO")), (warns, false), "{added}");
    }
}

#[test]
fn restore_keeps_revocations_and_does_not_refire_timers() {
    let telegram = Telegram::start();
    telegram.state().disable_rate_limits();
    let mut daemon = Daemon::with_platform(&telegram).start();
    let owner = telegram.private_chat(OWNER);
    let unpaired_user = telegram.private_chat(STRANGER);
    let paired_user = telegram.private_chat(4);
    let code = |daemon: &Daemon| {
        crate::parse_json(&daemon.expect_cli_success(&["pair", "--json"]))["code"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    for client in [&unpaired_user, &paired_user] {
        client.send_and_expect(&format!("/pair {}", code(&daemon)), "Paired");
    }
    WebClient::paired(&daemon);
    owner.send_and_expect("/timer 2s say ring", "say ring");
    daemon.expect_cli_success(&["backup", "saved.db"]);
    owner.wait_for_message("the timer", |message| message.text.starts_with("ring"));
    daemon.expect_cli_success(&["unpair", &unpaired_user.user]);
    let device = crate::parse_json(&daemon.expect_cli_success(&["devices", "--json"]))[0]["id"].take();
    daemon.expect_cli_success(&["devices", "revoke", device.as_str().unwrap()]);
    daemon.stop();

    daemon.expect_cli_success(&["restore", "saved.db"]);
    daemon.start();
    assert_contains_all(&daemon.expect_cli_success(&["devices"]), &["No device"]);
    unpaired_user.send_and_expect("hello", "This bot is private");
    paired_user.send_and_expect("/whoami", "an owner");
    owner.send_and_expect("say after", "after");
    assert_eq!(AgentLog::in_home(&daemon.home()).count_prompts_containing("say ring"), 1);
}

#[test]
fn support_bundle_and_logs_contain_no_secrets() {
    let telegram = Telegram::start();
    let top = r#"log.level = "trace"
        web.token = "planted-web-token"
        speech.openai.api_key = "planted-speech-key"
        providers = [{ name = "global", api_key = "${FROM_VARIABLE}", headers.Authorization = "planted-header" }]"#;
    let project = r#"agent.providers = [{ name = "own", api_key = "planted-provider-key", env.AWS_SECRET_ACCESS_KEY = "planted-aws" }]"#;
    let daemon = Daemon::with_platform(&telegram)
        .config(top)
        .project_config(project)
        .agent_options("provider = \"own\"\nenv.GITHUB_TOKEN = \"planted-agent-variable\"")
        .platform_options("proxy_password = \"planted-proxy-password\"")
        .env("FROM_VARIABLE", "planted-referenced-value")
        .env("ANTHROPIC_API_KEY", "planted-inherited-key")
        .env("INNOCENT_NAME", "planted-under-any-name")
        .env("FTP_PROXY", "http://me:planted-in-a-url@127.0.0.1:9")
        .start();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/provider add typed planted-in-the-chat", "typed");
    owner.send_and_expect("planted-in-a-prompt", "echo");
    telegram.state().inject_fault(Fault::Outage);
    telegram.state().drop_connections();
    daemon.wait_for_part("telegram", "retrying");
    let code = crate::parse_json(&daemon.expect_cli_success(&["pair", "--json"]))["code"]
        .as_str()
        .unwrap()
        .to_owned();

    let archive = daemon.expect_cli_success(&["support-bundle", "--output", "out"]);
    let archive = daemon.work_dir().join(archive.trim());
    let mut bundle = String::new();
    flate2::read::GzDecoder::new(File::open(&archive).unwrap()).read_to_string(&mut bundle).unwrap();
    assert_contains_all(
        &bundle,
        &[
            "status.json",
            "telegram:4242",
            "\"resumable\": true",
            "claudecode",
            "INNOCENT_NAME",
            "is starting",
        ],
    );
    assert_eq!(get_file_mode(archive), 0o600);
    let directory = daemon
        .work_dir()
        .join(daemon.expect_cli_success(&["support-bundle", "--no-archive", "--tail", "1"]).trim());
    assert_eq!(read_file(directory.join("recent.log")).lines().count(), 1);
    for text in [
        bundle,
        daemon.read_log(),
        daemon.expect_cli_success(&["logs", "--tail", "100000"]),
        daemon.expect_cli_success(&["env"]),
        daemon.expect_cli_success(&["env", "--daemon"]),
    ] {
        let leak =
            text.lines().find(|line| ["planted", TOKEN, &code].iter().any(|secret| line.contains(secret)));
        assert_eq!(leak, None);
    }
}

#[test]
fn live_backup_restores_sessions_without_repeating_prompts() {
    let telegram = Telegram::start();
    let mut daemon = Daemon::with_platform(&telegram).start();
    let owner = telegram.private_chat(OWNER);
    let log = AgentLog::in_home(&daemon.home());
    owner.send_and_expect("plum", "echo: plum");
    owner.send_text("hold gate");
    daemon.wait_until("the turn to run", || log.holds().pop());
    owner.send_text("waiting");
    telegram.wait_until_confirmed();
    daemon.expect_cli_success(&["backup", "saved.db"]);
    assert_contains_all(&expect_cli_failure(&daemon, &["backup", "saved.db"]), &["exists"]);
    daemon.write_work_file("gate", "");
    owner.wait_for_text("echo: waiting");
    assert_contains_all(&expect_cli_failure(&daemon, &["restore", "saved.db"]), &["tetherline stop"]);
    daemon.stop();

    daemon.write_work_file("junk.db", "not a database at all, only some words");
    daemon.write_work_file("empty.db", "");
    for bad in ["junk.db", "empty.db", "absent.db"] {
        assert_contains_all(&expect_cli_failure(&daemon, &["restore", bad]), &["nothing was changed"]);
    }
    fs::remove_dir_all(daemon.data_dir()).unwrap();
    daemon.expect_cli_success(&["restore", "saved.db"]);
    daemon.start();
    assert_contains_all(&owner.send_and_expect("recall", "recall:").text, &["plum"]);
    assert_eq!((log.count_prompts_containing("hold gate"), log.count_prompts_containing("waiting")), (1, 1));
    assert_eq!(get_file_mode(daemon.work_dir().join("saved.db")), 0o600);
}

#[test]
fn reset_deletes_sessions_and_keeps_other_files() {
    let mut daemon = Daemon::builder().start();
    let preserved_paths = [
        daemon.write_work_file("main.py", "print()"),
        daemon.config_path(),
        daemon.data_dir().join("worktrees/task/draft.txt"),
    ];
    write_file(&preserved_paths[2], "unsaved work");
    daemon.expect_cli_success(&["ask", "plum"]);
    assert_contains_all(
        &daemon.expect_cli_success(&["reset", "--dry-run"]),
        &["would delete", "tetherline.db"],
    );
    assert_contains_all(&expect_cli_failure(&daemon, &["reset", "--yes"]), &["tetherline stop"]);
    daemon.stop();
    assert_contains_all(&expect_cli_failure(&daemon, &["reset"]), &["--yes"]);
    assert_contains_all(&daemon.expect_cli_success(&["ask", "recall"]), &["plum"]);
    daemon.expect_cli_success(&["reset", "--yes"]);
    assert!(!daemon.expect_cli_success(&["ask", "recall"]).contains("plum"));
    assert!(preserved_paths.iter().all(|path| path.exists()));
}

#[test]
fn reset_keeps_unrelated_directories_with_matching_names() {
    let daemon = Daemon::builder().build();
    let preserved_paths = [
        daemon.write_work_file("web/index.html", "mine"),
        daemon.write_work_file("other/files/notes", "mine"),
    ];
    let database = daemon.write_work_file("tetherline.db", "");
    for data_dir in [".", "other"] {
        assert_contains_all(
            &daemon.expect_cli_success(&["reset", "--yes", "--data-dir", data_dir]),
            &["stays"],
        );
    }
    assert!(preserved_paths.iter().all(|path| path.exists()) && !database.exists());
}
