use std::path::PathBuf;

use serde_json::{Value, json};
use tetherline_fixtures::Daemon;

use crate::{assert_contains_all, builder_without_config, expect_cli_failure, parse_json, write_file};

const VALID_CONFIG: &str = r#"[[projects]]
name = "demo"
[projects.agent]
type = "claudecode"
[projects.agent.options]
work_dir = "@ROOT@/work"
mode = "acceptEdits"
[[projects.platforms]]
type = "telegram"
[projects.platforms.options]
token = "42:made-up-token"
allow_from = "1,2"
"#;

fn check_config(daemon: &Daemon, config: &str) -> Value {
    daemon.write_config(config);
    parse_json(&daemon.run_cli(&["config", "check", "--json"]).stdout)
}

fn get_access(report: &Value) -> &Value {
    &report["projects"][0]["platforms"][0]["access"]
}

#[test]
fn check_summarizes_valid_config() {
    let daemon = builder_without_config().build();
    let platforms = json!([{ "type": "telegram", "access": "listed" }]);
    let project = json!({ "name": "demo", "agent": "claudecode", "work_dir": daemon.work_dir(), "platforms": platforms });
    assert_eq!(
        check_config(&daemon, VALID_CONFIG),
        json!({ "projects": [project], "warnings": [], "errors": [] })
    );
}

#[test]
fn encoding_case_and_type_variants_parse_identically() {
    let daemon = builder_without_config().env("FOLDER", "work").build();
    let baseline = check_config(&daemon, VALID_CONFIG);
    for variant in [
        format!("\u{feff}{VALID_CONFIG}"),
        VALID_CONFIG.replace('\n', "\r\n"),
        VALID_CONFIG
            .replace("claudecode", "Claude-Code")
            .replace("telegram", "Telegram ")
            .replace("acceptEdits", "ACCEPT_EDITS"),
        VALID_CONFIG.replace("\"1,2\"", "12345"),
        VALID_CONFIG.replace("\"1,2\"", "[1, \"2\"]"),
        VALID_CONFIG.replace("\"1,2\"", "\"１，２\""),
        format!(
            "language = \"ｚｈ\"\n{}",
            VALID_CONFIG.replace("claudecode", "ｃｌａｕｄｅ").replace("demo", "ｄｅｍｏ")
        ),
        VALID_CONFIG.replace("allow_from", "Allow-From"),
        VALID_CONFIG.replace("/work", "/${FOLDER}/"),
        VALID_CONFIG.replace("[[projects.platforms]]", "[projects.platforms]"),
        format!("idle_timeout_mins = \"30\"\nattachment_send = false\nlanguage = \"\"\n{VALID_CONFIG}"),
    ] {
        assert_eq!(check_config(&daemon, &variant), baseline, "{variant}");
    }
}

#[test]
fn ineffective_key_warning_has_line_and_hint() {
    let daemon = builder_without_config().build();
    for (after, added, line, key, hint) in [
        (
            "name = \"demo\"",
            "work_dir = \"/srv\"",
            3,
            "projects[0].work_dir",
            "belongs under [projects.agent.options]",
        ),
        ("name = \"demo\"", "language = \"zh\"", 3, "projects[0].language", "at the top of the file"),
        ("name = \"demo\"", "admin_from = \"*\"", 3, "projects[0].admin_from", "nobody an owner"),
        (
            "mode = \"acceptEdits\"",
            "modell = \"opus\"",
            8,
            "projects[0].agent.options.modell",
            "did you mean `model`",
        ),
        (
            "mode = \"acceptEdits\"",
            "model = \"${UNSET}\"",
            8,
            "projects[0].agent.options.model",
            "UNSET is not set",
        ),
        (
            "\"1,2\"",
            "thread_isolation = true",
            13,
            "projects[0].platforms[0].options.thread_isolation",
            "only with type feishu",
        ),
        (
            "\"1,2\"",
            "group_only = \"often\"",
            13,
            "projects[0].platforms[0].options.group_only",
            "true or false",
        ),
        ("\"1,2\"", "[queue]\nmax_depth = -1", 14, "queue.max_depth", "not negative"),
        ("\"1,2\"", "[management]\nenabled = true", 13, "management", "has no effect"),
    ] {
        let report = check_config(&daemon, &VALID_CONFIG.replace(after, &format!("{after}\n{added}")));
        let [warning] = report["warnings"].as_array().unwrap().as_slice() else { panic!("{report:#}") };
        assert_eq!(
            (&warning["key"], &warning["line"], &report["errors"]),
            (&json!(key), &json!(line), &json!([]))
        );
        assert_contains_all(warning["message"].as_str().unwrap(), &[hint]);
    }
}

#[test]
fn access_is_closed_unless_explicitly_opened() {
    let daemon = builder_without_config().build();
    for (written, expected) in [
        ("allow_from = \"*\"", "open"),
        ("", "paired"),
        ("allow_from = \"\"", "paired"),
        ("allow_from = []", "paired"),
        ("allow_from = \"${UNSET}\"", "paired"),
        ("allow_from = \"7,${UNSET}\"", "paired"),
        ("allow_from = [\"7\", \"${UNSET}\"]", "paired"),
        ("allow_from = { id = 1 }", "paired"),
        ("alow_from = \"*\"", "paired"),
        ("allow_from = \"*\"\nallowed_users = \"1\"", "paired"),
        ("allow_from = \"*\"\nallow_chat = \"${UNSET}\"", "paired"),
        ("allow_from = \"*\"\n[security]\nwhitelist = [1]", "paired"),
        ("allow_from = \"*\"\ncolour = \"red\"", "open"),
    ] {
        assert_eq!(
            get_access(&check_config(&daemon, &VALID_CONFIG.replace("allow_from = \"1,2\"", written))),
            expected,
            "{written}"
        );
    }
}

#[test]
fn config_error_names_line_and_omits_secrets() {
    let daemon = builder_without_config().build();
    for (broken, cause) in [
        (VALID_CONFIG.replace("made-up-token\"", "made-up-token"), "line 11"),
        (VALID_CONFIG.replace("\"42:made-up-token\"", "“42:made-up-token”"), "curly quotes"),
        (VALID_CONFIG.replace("@ROOT@/work", "C:\\work"), "single quotes"),
        (VALID_CONFIG.replace("name = \"demo\"\n", ""), "give each [[projects]] entry a name"),
        (format!("{VALID_CONFIG}{VALID_CONFIG}"), "line 14: projects[1].name: two projects"),
        (format!("data_dir = \"${{UNSET}}/data\"\n{VALID_CONFIG}"), "data_dir"),
        ("[[projects]]\n".repeat(1001), "more than 1000 entries"),
        ((0..1001).map(|number| format!("key{number} = 1\n")).collect(), "1001 keys are unknown"),
        (format!("key = {}", "[".repeat(100_000)), "not valid TOML"),
        ("# filler\n".repeat(120_000), "larger than 1 MiB"),
        ("# nothing".to_owned(), "no [[projects]] entry"),
    ] {
        daemon.write_config(&broken);
        for command in [&["config", "check"][..], &["serve"]] {
            let error_output = expect_cli_failure(&daemon, command);
            assert!(
                error_output.contains(cause) && !error_output.contains("made-up-token"),
                "{error_output}"
            );
        }
    }
    assert_contains_all(
        &expect_cli_failure(&daemon, &["-config", "absent.toml", "config", "check"]),
        &["no such file", "tetherline init"],
    );
}

#[test]
fn missing_setting_disables_only_its_component() {
    let unsupported_config =
        VALID_CONFIG.replace("demo", "other").replace("claudecode", "tmux").replace("telegram", "weibo");
    let tokenless = VALID_CONFIG.replace("42:made-up-token", "${BOT_TOKEN}");
    let mut daemon = builder_without_config().raw_config(&format!("{tokenless}{unsupported_config}")).build();
    daemon.start_without_waiting_for_platforms();
    assert_contains_all(
        daemon.wait_for_part("telegram", "down")["reason"].as_str().unwrap(),
        &["export BOT_TOKEN"],
    );
    assert_contains_all(
        daemon.wait_for_part("weibo", "down")["reason"].as_str().unwrap(),
        &["no platform type"],
    );
    assert_eq!(daemon.expect_cli_success(&["ask", "-p", "demo", "hello"]), "echo: hello\n");
    assert_contains_all(
        &expect_cli_failure(&daemon, &["ask", "-p", "other", "hello"]),
        &["no agent type \"tmux\""],
    );
}

#[test]
fn config_in_current_directory_requires_trust() {
    let daemon = builder_without_config().build();
    write_file(daemon.work_dir().join("config.toml"), VALID_CONFIG);
    let project = || {
        parse_json(&daemon.expect_cli_success(&["config", "check", "--json"]))["projects"][0]["name"].clone()
    };
    assert_eq!(project(), "work");
    assert_contains_all(&daemon.run_cli(&["config", "check"]).stderr, &["tetherline config trust"]);
    daemon.expect_cli_success(&["config", "trust"]);
    assert_eq!(project(), "demo");
}

#[test]
fn agent_inherits_speech_key_but_no_platform_secret() {
    let config = VALID_CONFIG.replace("telegram", "weibo").replace("42:made-up-token", "${BOT_TOKEN}")
        + "[speech.openai]\napi_key = \"${OPENAI_API_KEY}\"";
    let daemon = builder_without_config()
        .raw_config(&config)
        .env("BOT_TOKEN", "made-up-token")
        .env("OPENAI_API_KEY", "sk-made-up-key")
        .build();
    let output = crate::run_with_stdin(&daemon, &["ask", "run echo ${#OPENAI_API_KEY} ${#BOT_TOKEN}"], "1\n");
    assert_eq!(output.stdout.trim(), "tool said: 14 0");
}

#[test]
#[ignore = "needs the shared folder"]
fn shared_real_world_configs_load() {
    let daemon = builder_without_config().build();
    let directory = PathBuf::from(std::env::var_os("TETHERLINE_SHARED").unwrap()).join("vectors/configs");
    for file in std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        let printed =
            daemon.expect_cli_success(&["config", "check", "--json", "--config", file.to_str().unwrap()]);
        assert!(
            parse_json(&printed)["projects"][0]["name"].is_string() && !printed.contains("made-up"),
            "{printed}"
        );
    }
}
