use nix::sys::signal::Signal;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{OWNER, STRANGER, Simulator};
use tetherline_fixtures::{Daemon, built_program};

use crate::{
    assert_contains_all, builder_without_config, expect_cli_failure, get_file_mode, parse_json, read_file,
    write_file,
};

#[test]
fn start_and_stop_leave_no_processes() {
    let daemon = builder_without_config().build();
    assert_eq!(parse_json(&daemon.run_cli(&["status", "--json"]).stdout)["running"], false);
    assert_contains_all(&expect_cli_failure(&daemon, &["status"]), &["tetherline start"]);
    assert_contains_all(
        &daemon.expect_cli_success(&["start"]),
        &["is running", "Pairing code", "http://127.0.0.1:"],
    );
    assert_contains_all(&daemon.expect_cli_success(&["start"]), &["already running"]);
    assert_contains_all(&expect_cli_failure(&daemon, &["serve"]), &["another tetherline"]);
    daemon.expect_cli_success(&["ask", "child"]);
    assert_contains_all(&daemon.expect_cli_success(&["status"]), &["1 of", "claudecode"]);
    assert_eq!(get_file_mode(daemon.home().join(".tetherline")), 0o700);
    assert_contains_all(&daemon.expect_cli_success(&["stop"]), &["has stopped"]);
    daemon.wait_until("every process to end", || daemon.list_processes().is_empty().then_some(()));
    assert_contains_all(&daemon.expect_cli_success(&["stop"]), &["not running"]);
}

#[test]
fn turn_survives_restart() {
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&telegram).start();
    let owner = telegram.private_chat(OWNER);
    let log = AgentLog::in_home(&daemon.home());
    owner.send_text("hold gate");
    daemon.wait_until("the turn to run", || log.holds().pop());
    let before = daemon.get_status();
    daemon.expect_cli_success(&["restart"]);
    let after = daemon.get_status();
    assert!(after["pid"] == before["pid"] && after["started"] != before["started"]);
    daemon.write_work_file("gate", "");
    owner.wait_for_text("released gate");
    assert_eq!((log.count_prompts_containing("hold gate"), log.starts().len()), (1, 1));
}

#[test]
fn reload_applies_config_and_keeps_unchanged_connections() {
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&telegram).start();
    telegram.private_chat(OWNER).send_and_expect("one", "echo: one");
    let config = read_file(daemon.config_path());
    let connection = daemon.wait_for_part("telegram", "up");
    daemon.write_config(
        &config.replace("allow_from = \"", &format!("allow_from = \"{},", telegram.user_id(STRANGER))),
    );
    daemon.send_signal(Signal::SIGHUP);
    daemon.wait_for_log("the config was reloaded");
    telegram.private_chat(STRANGER).send_and_expect("two", "echo: two");
    telegram.private_chat(OWNER).send_and_expect("three", "echo: three");
    assert_eq!(daemon.wait_for_part("telegram", "up")["since"], connection["since"]);
    assert_eq!(AgentLog::in_home(&daemon.home()).starts().len(), 2);

    daemon.write_config(&config.replace("\"telegram\"", "\"weibo\""));
    assert_contains_all(&daemon.run_cli(&["reload"]).stderr, &["no platform type"]);
    assert!(!daemon.expect_cli_success(&["status"]).contains("telegram:4242"));
    daemon.write_config(&config);
    daemon.expect_cli_success(&["reload"]);
    telegram.private_chat(OWNER).send_and_expect("four", "echo: four");
}

#[test]
fn invalid_config_is_rejected_and_previous_config_stays() {
    let daemon = Daemon::builder().start();
    daemon.write_config(&format!("{}\n[[broken", read_file(daemon.config_path())));
    assert_contains_all(&expect_cli_failure(&daemon, &["reload"]), &["old config stays in force", "line "]);
    assert_contains_all(&expect_cli_failure(&daemon, &["restart"]), &["goes on as it is"]);
    assert_eq!(daemon.expect_cli_success(&["ask", "still there"]), "echo: still there\n");
    daemon.expect_cli_success(&["stop"]);
}

#[test]
fn long_data_directory_path_works() {
    let daemon =
        Daemon::builder().config(&format!("data_dir = \"@ROOT@/{}\"", "长路径 ".repeat(20) + "end")).start();
    assert_eq!(daemon.expect_cli_success(&["ask", "hello"]), "echo: hello\n");
}

#[test]
fn pairing_code_authorizes_user_until_unpaired() {
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&telegram).start();
    let stranger = telegram.private_chat(STRANGER);
    let id = telegram.user_id(STRANGER);
    let code = parse_json(&daemon.expect_cli_success(&["pair", "--member", "--json"]))["code"].clone();
    stranger.send_and_expect(&format!("/pair {}", code.as_str().unwrap()), "Paired");
    stranger.send_and_expect("hello", "echo: hello");
    assert_contains_all(&daemon.expect_cli_success(&["pair", "--list"]), &[&id, "member"]);
    assert_contains_all(&daemon.expect_cli_success(&["audit", "--action", "pairing"]), &[&id]);
    daemon.expect_cli_success(&["unpair", &id]);
    stranger.send_and_expect("again", "/pair");
    assert_eq!(AgentLog::in_home(&daemon.home()).count_prompts_containing("again"), 0);
    assert_contains_all(&expect_cli_failure(&daemon, &["unpair", &id]), &["is not paired"]);
    assert_contains_all(&expect_cli_failure(&daemon, &["pair", "-p", "nope"]), &["choose one of demo"]);
}

#[test]
fn agent_cannot_run_owner_commands() {
    let daemon = Daemon::builder().start();
    let program = built_program("tetherline");
    let script = daemon.root().join("try.sh");
    write_file(
        &script,
        format!("{0} pair; unset TETHERLINE_TOKEN; {0} stop; {0} send hello", program.display()),
    );
    let output =
        crate::run_with_stdin(&daemon, &["ask", &format!("run sh {} 2>&1", script.display())], "1\n");
    assert_eq!(output.stdout.matches("an agent cannot").count(), 3, "{output:?}");
    assert_eq!(daemon.get_status()["running"], true);
}

#[test]
fn tilde_in_data_directory_expands_to_home() {
    let daemon = Daemon::builder().env("TETHERLINE_DATA_DIR", "~/state").build();
    daemon.expect_cli_success(&["start"]);
    assert!(daemon.home().join("state/tetherline.db").exists());
    assert_contains_all(&daemon.expect_cli_success(&["stop", "--data-dir=~/state"]), &["has stopped"]);
}

#[test]
fn agent_is_found_in_default_install_directory() {
    let daemon = Daemon::builder().build();
    std::fs::create_dir_all(daemon.home().join(".local/bin")).unwrap();
    std::fs::rename(daemon.bin_dir().join("claude"), daemon.home().join(".local/bin/claude")).unwrap();
    assert!(!daemon.expect_cli_success(&["config", "check"]).contains("down"));
    std::fs::remove_file(daemon.config_path()).unwrap();
    assert_contains_all(&daemon.expect_cli_success(&["ask", "hello"]), &["echo: hello"]);
}
