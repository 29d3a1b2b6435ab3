use serde_json::Value;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::telegram::{Telegram, USERNAME};
use tetherline_fixtures::simulator::{OWNER, Simulator};

use crate::{assert_contains_all, expect_cli_failure, parse_json};

fn find_check<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["checks"]
        .as_array()
        .and_then(|checks| checks.iter().find(|check| check["name"] == name))
        .unwrap_or(&Value::Null)
}

#[test]
fn valid_setup_passes_without_model_call() {
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&telegram).start();
    let report = parse_json(&daemon.expect_cli_success(&["doctor", "--json"]));
    for name in [
        "project demo",
        "telegram:4242",
        "daemon",
        "environment",
        "data directory",
        "database",
        "ffmpeg",
        "PTY",
    ] {
        assert_eq!(find_check(&report, name)["status"], "ok", "{name} in {report:#}");
    }
    assert_contains_all(&daemon.expect_cli_success(&["ping"]), &["telegram:4242", USERNAME]);
    assert_contains_all(
        &telegram.private_chat(OWNER).send_and_expect("/doctor", "database").text,
        &["project demo"],
    );
    assert!(AgentLog::in_home(&daemon.home()).prompts().is_empty());
}

#[test]
fn each_failed_check_includes_fix() {
    let telegram = Telegram::start();
    telegram.set_revoked(true);
    let daemon = Daemon::with_platform(&telegram)
        .env("SCRIPTED_LOGGED_OUT", "1")
        .add_project("lost")
        .agent_options("work_dir = \"@ROOT@/gone\"")
        .build();
    crate::write_file(
        daemon.data_dir().join("tetherline.db"),
        "this is no database, however long it goes on",
    );
    let output = daemon.run_cli(&["doctor", "--json"]);
    let report = parse_json(&output.stdout);
    assert_eq!((output.code, &report["ok"]), (Some(1), &Value::Bool(false)));
    for name in ["project demo", "project lost", "telegram:4242", "database"] {
        assert!(
            find_check(&report, name)["status"] == "fail" && find_check(&report, name)["fix"].is_string(),
            "{name} in {report:#}"
        );
    }
    assert_contains_all(&expect_cli_failure(&daemon, &["ping"]), &["failed"]);
    let agents = parse_json(&daemon.expect_cli_success(&["agents", "--json"]));
    let find_agent =
        |name: &str| agents.as_array().unwrap().iter().find(|find_agent| find_agent["name"] == name).unwrap();
    assert_contains_all(find_agent("claudecode")["reason"].as_str().unwrap(), &["not logged in"]);
    assert_eq!(
        (&find_agent("claudecode")["ready"], &find_agent("shell")["ready"]),
        (&false.into(), &true.into())
    );
}

#[test]
fn daemon_environment_mismatch_is_reported() {
    let daemon =
        Daemon::builder().agent_options("model = \"${MY_MODEL}\"").env("MY_MODEL", "old-value").start();
    let output = daemon.build_command(&["doctor"]).env("MY_MODEL", "new-value").output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(printed.contains("differ in MY_MODEL") && !printed.contains("-value"), "{printed}");
}

#[test]
fn agent_argument_runs_one_turn() {
    let daemon = Daemon::builder().agent_options("model = 'the-model'").build();
    let home = daemon.home();
    assert_contains_all(
        &daemon.expect_cli_success(&[
            "doctor",
            "claude",
            "hello",
            "--mode",
            "plan",
            "--cwd",
            home.to_str().unwrap(),
        ]),
        &["echo: hello"],
    );
    let start = AgentLog::in_home(&home).starts().pop().unwrap();
    assert!(start.cwd == home && start.argv.contains(&"plan".to_owned()), "{start:?}");
    assert_contains_all(&start.argv.join(" "), &["the-model"]);
    assert_contains_all(
        &expect_cli_failure(&daemon, &["doctor", "claude", "fail 401"]),
        &["refused the key"],
    );
    assert_contains_all(
        &expect_cli_failure(&daemon, &["doctor", "claude", "--mode", "wild"]),
        &["choose one of default"],
    );
    daemon.wait_until("every process to end", || daemon.list_processes().is_empty().then_some(()));
}
