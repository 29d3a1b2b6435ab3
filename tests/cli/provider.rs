use serde_json::json;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;

use crate::{
    assert_contains_all, builder_without_config, expect_cli_failure, get_file_mode, parse_json, read_file,
};

const CONFIG: &str = r#"# Mine.
[[projects]]
name = "demo" # the only one

[projects.agent]
type = "claudecode"

[projects.agent.options]
work_dir = "${HOME}"

[[projects.platforms]] # not yet
type = "weibo"
"#;

#[test]
fn edits_preserve_comments_variable_references_and_line_endings() {
    let config = CONFIG.replace('\n', "\r\n");
    let daemon = builder_without_config().raw_config(&config).env("KEY", "sk-from-the-environment").build();
    daemon.expect_cli_success(&["provider", "add", "deepseek", "--api-key", "${KEY}"]);
    daemon.expect_cli_success(&[
        "provider",
        "add",
        "--project",
        "demo",
        "--name",
        "bedrock",
        "--env",
        "CLAUDE_CODE_USE_BEDROCK=1,AWS_REGION=eu",
    ]);
    daemon.expect_cli_success(&["provider", "switch", "DeepSeek"]);
    assert_contains_all(
        &read_file(daemon.config_path()),
        &["api_key = \"${KEY}\"\r\n", "AWS_REGION = \"eu\"", "provider = \"deepseek\""],
    );
    let listed = daemon.expect_cli_success(&["provider", "list"]);
    assert_contains_all(&listed, &["https://api.deepseek.com/anthropic", "active", "bedrock"]);
    assert!(!listed.contains("sk-from"));

    assert_contains_all(
        &expect_cli_failure(&daemon, &["provider", "add", "deepseek", "--api-key", "k"]),
        &["already"],
    );
    assert_contains_all(
        &expect_cli_failure(&daemon, &["provider", "add", "x", "--base-url", "example.net"]),
        &["https://"],
    );
    assert_contains_all(&expect_cli_failure(&daemon, &["provider", "switch", "nope"]), &["provider list"]);
    daemon.expect_cli_success(&["provider", "remove", "deepseek"]);
    daemon.expect_cli_success(&["provider", "remove", "--name", "bedrock"]);
    assert_eq!((read_file(daemon.config_path()), get_file_mode(daemon.config_path())), (config, 0o600));
    assert_contains_all(&daemon.expect_cli_success(&["audit"]), &["removed bedrock"]);
}

#[test]
fn every_accepted_config_syntax_is_editable() {
    let global = "providers = [{ name = 'a', api_key = 'sk-a' }, { name = 'b', api_key = 'sk-b' }]\n";
    for config in [
        "[[projects]]\nname = 'p'\nagent = { type = 'claude', provider_refs = ['a', 'b'], options.model = 'm' }",
        "projects = [{ Name = 'p', Agent = { type = 'claude', provider-refs = 'a， b', options.model = 'm' } }]",
        "[Projects]\nname = 'p'\n[Projects.agent]\ntype = 'claude'\nprovider_refs = 'a'\n\
         [Projects.agent.providers]\nname = 'b'\napi_key = 'sk-b'\n\
         [Projects.agent.Options]\nmodel = 'm'\n# Above.\nProvider = 'b' # Beside.",
    ] {
        let daemon = builder_without_config().raw_config(&format!("{global}{config}")).build();
        let listed = || {
            let summarize = |provider: &serde_json::Value| {
                format!("{}:{}", provider["name"].as_str().unwrap(), provider["active"])
            };
            let listed = parse_json(&daemon.expect_cli_success(&["provider", "list", "--json"]));
            listed.as_array().unwrap().iter().map(summarize).collect::<Vec<_>>()
        };
        daemon.expect_cli_success(&["provider", "add", "x", "--env", "A=1，NO_PROXY=a,b"]);
        daemon.expect_cli_success(&["provider", "switch", "x"]);
        daemon.expect_cli_success(&["provider", "remove", "b"]);
        assert_eq!(listed(), ["x:true", "a:false"], "{config}");
        daemon.expect_cli_success(&["provider", "clear"]);
        assert_eq!(listed(), ["x:false", "a:false"], "{config}");
        let written = read_file(daemon.config_path());
        assert_contains_all(&written, &["A = \"1\"", "NO_PROXY = \"a,b\""]);
        assert_eq!(written.matches('#').count(), config.matches('#').count());
        assert!(!daemon.expect_cli_success(&["config", "check"]).contains("options"), "{written}");
    }
}

#[test]
fn custom_base_url_never_receives_agent_login() {
    let daemon = Daemon::builder().start();
    let with_key = |arguments: &[&str]| {
        let output =
            daemon.build_command(arguments).env("RELAY_KEY", "sk-only-in-this-shell").output().unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    let (succeeded, stderr) = with_key(&[
        "provider",
        "add",
        "relay",
        "--api-key",
        "${RELAY_KEY}",
        "--base-url",
        "http://127.0.0.1:9",
    ]);
    assert!(!succeeded && stderr.contains("RELAY_KEY") && stderr.contains("`tetherline stop`"), "{stderr}");
    assert_contains_all(&daemon.run_cli(&["ask", "/provider relay"]).stderr, &["RELAY_KEY"]);
    with_key(&["provider", "switch", "relay"]);
    assert_contains_all(&format!("{:?}", daemon.run_cli(&["ask", "hello"])), &["export RELAY_KEY"]);
    let agent_log = AgentLog::in_home(&daemon.home());
    assert!(agent_log.starts().is_empty());

    for (name, address) in [
        ("keyless", "--base-url=http://127.0.0.1:9"),
        ("by-env", "--env=ANTHROPIC_BASE_URL=http://127.0.0.1:9"),
    ] {
        daemon.expect_cli_success(&["provider", "add", name, address]);
        daemon.expect_cli_success(&["provider", "switch", name]);
        daemon.expect_cli_success(&["ask", "hello"]);
        let env = agent_log.starts().pop().unwrap().settings["env"].take();
        assert_eq!([&env["ANTHROPIC_AUTH_TOKEN"], &env["ANTHROPIC_API_KEY"]], ["none", ""]);
    }
}

#[test]
fn unset_variable_disables_component_instead_of_mismatching_key_and_url() {
    for (setting, component) in [
        (
            "agent.options.env = { ANTHROPIC_BASE_URL = 'https://a.example', ANTHROPIC_AUTH_TOKEN = '${UNSET}' }",
            "project",
        ),
        (
            "agent.options.provider = 'p'\nagent.providers = [{ name = 'p', api_key = 'k', base_url = '${UNSET}' }]",
            "project",
        ),
        ("[speech]\nenabled = true\nopenai = { api_key = 'k', base_url = '${UNSET}' }", "recogniser"),
    ] {
        let config = format!("[[projects]]\nname = 'p'\nagent.type = 'claude'\n{setting}");
        let checked = Daemon::builder().raw_config(&config).build().expect_cli_success(&["config", "check"]);
        assert_contains_all(&checked, &[&format!("this {component} is down")]);
    }
}

#[test]
fn provider_switch_applies_to_running_daemon_and_keeps_context() {
    let daemon = Daemon::builder().start();
    daemon.expect_cli_success(&["ask", "plum"]);
    daemon.expect_cli_success(&[
        "provider",
        "add",
        "relay",
        "--api-key",
        "sk-relay-key",
        "--base-url",
        "http://127.0.0.1:9/v1",
    ]);
    daemon.expect_cli_success(&["provider", "switch", "relay"]);
    assert_contains_all(&daemon.expect_cli_success(&["ask", "recall"]), &["plum"]);
    let start = AgentLog::in_home(&daemon.home()).starts().pop().unwrap();
    assert_eq!(start.settings["env"]["ANTHROPIC_BASE_URL"], "http://127.0.0.1:9/v1");
    assert!(!daemon.read_log().contains("sk-relay-key"));
}

#[test]
fn cc_switch_import_is_idempotent() {
    let daemon = builder_without_config().raw_config(CONFIG).build();
    assert_contains_all(&expect_cli_failure(&daemon, &["provider", "import"]), &["--db-path"]);
    std::fs::create_dir(daemon.home().join(".cc-switch")).unwrap();
    let db = rusqlite::Connection::open(daemon.home().join(".cc-switch/cc-switch.db")).unwrap();
    db.execute_batch("CREATE TABLE providers (id, notes, app_type, name, settings_config, is_current)")
        .unwrap();
    let claude = json!({ "env": { "ANTHROPIC_AUTH_TOKEN": "sk-a", "ANTHROPIC_BASE_URL": "https://a.example", "EXTRA": "1" } });
    let codex = json!({ "auth": { "OPENAI_API_KEY": "sk-b" }, "config": "model = \"m\"\nmodel_provider = 'b'\nmodel_providers.a.base_url = 'https://no.example'\n[model_providers.b]\nbase_url = \"https://b.example\"" });
    for row in [
        ("claude", " My Relay ", claude),
        ("codex", "B", codex),
        ("claude", "Official", json!({ "env": {} })),
    ] {
        db.execute("INSERT INTO providers VALUES ('id', NULL, ?, ?, ?, 1)", row).unwrap();
    }
    assert_contains_all(
        &daemon.expect_cli_success(&["provider", "import"]),
        &["imported 2", "official  skipped: it has no key"],
    );
    assert_contains_all(
        &daemon.expect_cli_success(&["provider", "import", "--type", "claude"]),
        &["imported 0", "name is taken"],
    );
    let listed = json!([{ "project": "demo", "name": "my-relay", "active": false, "base_url": "https://a.example", "model": null }]);
    assert_eq!(parse_json(&daemon.expect_cli_success(&["provider", "list", "--json"])), listed);
    assert_contains_all(
        &read_file(daemon.config_path()),
        &["EXTRA = \"1\"", "https://b.example", "model = \"m\"", "agent_types = [\"codex\"]"],
    );
}
