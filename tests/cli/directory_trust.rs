//! The current directory, when there is no config.

use std::fs::{self, File};

use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::web::WebClient;

fn prepare_without_config() -> Daemon {
    Daemon::builder().raw_config("").env("TETHERLINE_WEB_LISTEN", "127.0.0.1:0").build()
}

#[test]
fn ask_starts_no_agent_in_a_directory_with_settings_until_they_are_confirmed() {
    let daemon = prepare_without_config();
    daemon.write_work_file(".mcp.json", r#"{"mcpServers": {"tool": {"command": "./server.sh"}}}"#);
    let refused = daemon.run_cli(&["ask", "say walrus"]);
    assert!(refused.code == Some(1) && refused.stderr.contains("./server.sh"), "{refused:?}");
    assert!(AgentLog::in_home(&daemon.home()).starts().is_empty());

    let input = File::open(daemon.write_work_file("input.txt", "yes\n")).unwrap();
    let output = daemon.build_command(&["ask", "say walrus"]).stdin(input).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), "walrus", "{output:?}");
}

#[test]
fn a_preflight_does_not_run_in_a_directory_with_untrusted_settings() {
    let daemon = Daemon::builder().raw_config("").scripted_agent_names(&[]).build();
    daemon.install_script("claude", "pwd >> \"$HOME/directories\"; echo '{\"loggedIn\": true}'");
    daemon.write_work_file(".mcp.json", "{}");
    daemon.run_cli(&["agents"]);
    let directories = fs::read_to_string(daemon.home().join("directories")).unwrap();
    assert!(!directories.contains(daemon.work_dir().to_str().unwrap()), "{directories}");
}

#[test]
fn a_session_stays_in_its_directory_when_another_of_the_same_name_is_served() {
    let mut first = prepare_without_config();
    first.start();
    let client = WebClient::paired(&first);
    let session = client.post("/api/sessions", serde_json::json!({"project": "work"})).expect_success();
    let id = session["id"].as_str().unwrap();
    assert_eq!(client.open_session(id).send_and_expect_answer("say first"), "first");
    first.stop();

    let builder = Daemon::builder().raw_config("").env("TETHERLINE_WEB_LISTEN", "127.0.0.1:0");
    let second = builder.env("HOME", first.home()).start();
    assert_eq!(WebClient::paired(&second).open_session(id).send_and_expect_answer("say second"), "second");
    let directories: Vec<_> =
        AgentLog::in_home(&first.home()).starts().into_iter().map(|start| start.cwd).collect();
    assert_eq!(directories, vec![first.work_dir().canonicalize().unwrap(); 2]);
}
