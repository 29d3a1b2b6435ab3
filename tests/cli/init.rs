use tetherline_fixtures::platforms::telegram::{TOKEN, Telegram, USERNAME};
use tetherline_fixtures::simulator::{OWNER, Simulator};

use crate::terminal::PtyProcess;
use crate::{
    assert_contains_all, builder_without_config, expect_cli_failure, get_file_mode, parse_json, read_file,
};

#[test]
fn init_configures_starts_and_pairs_from_empty_home() {
    let telegram = Telegram::start();
    let daemon = builder_without_config().build();
    let api_base = format!("api_base={}", telegram.url());
    let printed =
        daemon.expect_cli_success(&["init", "--platform", "Telegram", "--token", TOKEN, "--set", &api_base]);
    assert_contains_all(&printed, &[USERNAME]);
    assert_eq!(get_file_mode(daemon.config_path()), 0o600);
    assert_eq!(
        parse_json(&daemon.expect_cli_success(&["config", "check", "--json"]))["warnings"],
        parse_json("[]")
    );
    daemon.wait_for_part("telegram", "up");
    let pairing = printed.lines().find_map(|line| line.find("/pair ").map(|index| &line[index..])).unwrap();
    telegram.private_chat(OWNER).send_and_expect(pairing, "owner");
    telegram.private_chat(OWNER).send_and_expect("hello", "echo: hello");

    assert_contains_all(&expect_cli_failure(&daemon, &["init"]), &["already has a project work"]);
    assert_contains_all(
        &daemon.expect_cli_success(&["init", "--project", "second"]),
        &["Added", "running daemon has taken it up"],
    );
    assert_eq!(daemon.expect_cli_success(&["ask", "-p", "second", "hi"]), "echo: hi\n");
}

#[test]
fn init_writes_nothing_if_validation_fails() {
    let telegram = Telegram::start();
    let daemon = builder_without_config().build();
    let api_base = format!("api_base={}", telegram.url());
    let error_output = expect_cli_failure(
        &daemon,
        &["init", "--platform", "telegram", "--token", "4242:not-the-token", "--set", &api_base],
    );
    assert!(
        error_output.contains("Nothing was written") && !error_output.contains("not-the-token"),
        "{error_output}"
    );
    assert_contains_all(&expect_cli_failure(&daemon, &["init", "--platform", "feishu"]), &["--set app_id="]);
    assert_contains_all(
        &expect_cli_failure(&daemon, &["init", "--platform", "fax"]),
        &["choose one of", "telegram"],
    );
    assert_contains_all(&expect_cli_failure(&daemon, &["init", "--work-dir", "absent"]), &["create it"]);
    assert!(!daemon.config_path().exists());
}

#[test]
fn wizard_prompts_for_values_missing_from_flags() {
    let telegram = Telegram::start();
    let daemon = builder_without_config().build();
    let api_base = format!("api_base={}", telegram.url());
    let mut wizard =
        PtyProcess::spawn(&daemon, &["init", "--no-start", "--platform", "telegram", "--set", &api_base]);
    wizard.expect_and_type("directory that the agent works in", "\r");
    wizard.expect_and_type("A name for this project", "shop\r");
    wizard.expect_and_type("Claude Code", "\r");
    wizard.expect_and_type("token (", "");
    wizard.wait_for_raw_mode();
    wizard.expect_and_type("", &format!("{TOKEN}\r"));
    wizard.expect_and_type(USERNAME, "");
    assert_eq!(wizard.wait_for_exit_code(), Some(0));
    assert_contains_all(
        &read_file(daemon.config_path()),
        &["name = \"shop\"", "type = \"claudecode\"", TOKEN],
    );
}

#[test]
fn repeated_force_keeps_original_config_backup() {
    let daemon = builder_without_config().build();
    daemon.write_config("# mine");
    for _ in 0..2 {
        daemon.expect_cli_success(&["init", "--force", "--no-start", "--agent", "claude"]);
    }
    assert_eq!(read_file(daemon.config_path().with_extension("toml.old")), "# mine");
}
