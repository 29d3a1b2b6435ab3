//! The shell behind the terminal's socket.

use serde_json::{Value, json};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::web::{WebClient, WebSocket};

const TERMINAL_PATH: &str = "/api/terminal?project=demo&rows=20&cols=60";

fn start_paired_daemon() -> (Daemon, WebClient) {
    let daemon = Daemon::builder().env("SHELL", "/bin/sh").start();
    let client = WebClient::paired(&daemon);
    (daemon, client)
}

/// Waits for a row that ends with `text`, and returns its runs.
#[track_caller]
fn wait_for_row(socket: &mut WebSocket, text: &str) -> Vec<Value> {
    let find = |frame: &Value| {
        let rows = frame["rows"].as_array()?.iter().filter_map(|row| row[1].as_array());
        let joined = |runs: &[Value]| runs.iter().filter_map(|run| run["text"].as_str()).collect::<String>();
        rows.into_iter().find(|runs| joined(runs).trim_end().ends_with(text)).cloned()
    };
    socket
        .receive_until(|frame| find(frame).is_some())
        .as_ref()
        .and_then(find)
        .expect("the socket stays open")
}

fn submit_line(socket: &mut WebSocket, line: &str) {
    socket.send(json!({"input": format!("{line}\r")}));
}

#[test]
fn shell_runs_in_project_resizes_and_survives_disconnect() {
    let (_daemon, client) = start_paired_daemon();
    let mut first = client.open_socket(TERMINAL_PATH);
    submit_line(&mut first, "kept=yes; echo $(stty size) ${PWD##*/}");
    wait_for_row(&mut first, "20 60 work");
    drop(first);

    let mut second = client.open_socket(TERMINAL_PATH);
    wait_for_row(&mut second, "20 60 work");
    second.send(json!({"resize": {"rows": 0, "cols": 65_000}}));
    second.send(json!({"resize": {"rows": 10, "cols": 50}}));
    submit_line(&mut second, "echo $kept $(stty size)");
    wait_for_row(&mut second, "yes 10 50");

    submit_line(&mut second, "sleep 600 & exit");
    second.receive_until(|message| message["type"] == "ended").unwrap();
    let mut third = client.open_socket(TERMINAL_PATH);
    submit_line(&mut third, "echo fresh-$kept-shell");
    wait_for_row(&mut third, "fresh--shell");
}

#[test]
fn colors_wide_characters_and_scrollback_are_rendered() {
    let (_daemon, client) = start_paired_daemon();
    let mut socket = client.open_socket(TERMINAL_PATH);
    submit_line(&mut socket, r"printf '\n\033[1;31m%s\033[0m字\n' red");
    let runs = wait_for_row(&mut socket, "red字");
    assert_eq!(
        runs[..2],
        [json!({"text": "red", "fg": 1, "marks": ["bold"]}), json!({"text": "字", "marks": ["wide"]})]
    );

    submit_line(&mut socket, "seq 1000 1100");
    wait_for_row(&mut socket, "1100");
    socket.send(json!({"resize": {"rows": 5, "cols": 60}}));
    wait_for_row(&mut socket, "1100");
    socket.send(json!({"scroll": 100_000}));
    wait_for_row(&mut socket, "red字");
}

#[test]
fn output_flood_does_not_block_and_can_be_interrupted() {
    let (_daemon, client) = start_paired_daemon();
    let mut socket = client.open_socket(TERMINAL_PATH);
    submit_line(&mut socket, "yes $((6 * 7))");
    wait_for_row(&mut socket, "42");
    assert_eq!(client.create_session().send_and_expect_answer("say through"), "through");
    socket.send(json!({"input": "\u{3}"}));
    submit_line(&mut socket, "echo calm-$((1 + 1))");
    wait_for_row(&mut socket, "calm-2");
}

#[test]
fn config_can_disable_terminal() {
    let daemon = Daemon::builder().config("web.terminal = false").start();
    let first = WebClient::paired(&daemon).open_socket(TERMINAL_PATH).receive_until(|_| true).unwrap();
    assert!(first["reason"].as_str().unwrap().contains("terminal = false"), "{first}");
}
