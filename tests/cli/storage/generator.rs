//! Writes `format_1/` with the released binary. Its output is checked in and does not need to change:
//! `cargo test --workspace --test cli generate_format_1 -- --ignored`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use rusqlite::Connection;
use serde_json::Value;
use tetherline_fixtures::release::run_released;
use tetherline_fixtures::simulator::{
    BotMessage, ChatClient, Fault, File, MEMBER, MediaKind, OWNER, STRANGER,
};
use tetherline_fixtures::web::WebClient;

use super::fixture::{
    BACKGROUND_COMMAND_GROUP, COMMAND_GROUP, Harness, Manifest, MessageWithButtons, SHELL_GROUP,
    WORKTREE_BRANCH, WORKTREE_GROUP, get_fixture_path, user,
};
use super::{json_schema, open_database, query_count, start_blocked_turn, wait_for_blocked_turn};

#[test]
#[ignore = "it builds the released commit and rewrites the fixture"]
fn generate_format_1_json_schema() {
    let harness = Harness::prepare(1);
    run_released(&harness.daemon, &["start"]);
    let schema = json_schema::collect_schema(&harness, &|arguments| run_released(&harness.daemon, arguments));
    fs::write(
        get_fixture_path("json_schema.txt"),
        schema.into_iter().map(|line| line + "\n").collect::<String>(),
    )
    .unwrap();
}

#[test]
#[ignore = "it builds the released commit and rewrites the fixture"]
fn generate_format_1_data() {
    let harness = Harness::prepare(usize::MAX);
    let daemon = &harness.daemon;
    let run_cli = |arguments: &[&str]| run_released(daemon, arguments);
    run_cli(&["start"]);
    let get_status = || serde_json::from_str::<Value>(&run_cli(&["status", "--json"])).unwrap();
    daemon.wait_until("every platform to be up", || {
        let parts = get_status()["parts"].as_array()?.clone();
        (parts.len() > harness.simulators.len() && parts.iter().all(|part| part["state"] == "up"))
            .then_some(())
    });
    for simulator in &harness.simulators {
        ChatClient::new_private(&**simulator, MEMBER)
            .send_and_expect("say before the upgrade", "before the upgrade");
    }
    store_owner_data(&harness);
    store_interactions(&harness);

    let create_code = || {
        let invitation =
            json_schema::call_control_socket(daemon, "pair", serde_json::json!({"role": "member"}));
        invitation["code"].as_str().unwrap().to_owned()
    };
    harness.get_user(STRANGER).send_and_expect(&format!("/pair {}", create_code()), "Paired");
    let [device_token, revoked_device_token] =
        ["laptop", "lost"].map(|name| run_cli(&["devices", "add", name]).trim().to_owned());
    let mut client = WebClient::unpaired(&json_schema::get_web_url(daemon));
    client.token = Some(device_token.clone());
    let devices = client.get("/api/devices").expect_success();
    run_cli(&["devices", "revoke", devices["devices"][1]["id"].as_str().unwrap()]);
    let web_session = client.create_session();
    web_session.send_and_expect_answer("say from the web");

    let pairing_code = create_code();
    let daemon_pid = get_status()["pid"].to_string();
    store_unfinished_work(&harness);
    assert!(Command::new("kill").args(["-KILL", &daemon_pid]).status().unwrap().success());

    let db = open_database(daemon);
    let mut files = BTreeMap::new();
    for directory in ["data/outbox", "data/files", "data/wechat", "home/.claude/projects"] {
        collect_files(daemon.root(), &daemon.root().join(directory), &mut files);
    }
    let simulator_state = harness.simulators[0].state();
    let messages = simulator_state
        .all_messages()
        .into_iter()
        .filter(|message| is_interaction(message) && !message.deleted);
    let manifest = Manifest {
        generated_at: simulator_state.now_ms(),
        files,
        last_ids: harness
            .simulators
            .iter()
            .map(|simulator| (simulator.profile().kind.to_owned(), simulator.state().next_id()))
            .collect(),
        messages_with_buttons: messages
            .map(|message| MessageWithButtons {
                id: message.id,
                chat: message.chat,
                text: message.text,
                buttons: message.buttons.into_iter().map(|button| (button.label, button.data)).collect(),
            })
            .collect(),
        worktree_path: db
            .query_row("SELECT work_dir FROM conversations WHERE work_dir IS NOT NULL", [], |row| row.get(0))
            .unwrap(),
        device_token,
        revoked_device_token,
        pairing_code,
        web_session: web_session.id,
    };
    let remove_paths = |text: String| {
        let placeholders = harness.list_placeholders();
        let text =
            placeholders.iter().fold(text, |text, (placeholder, value)| text.replace(value, placeholder));
        assert!(!text.contains("127.0.0.1"), "an address has no placeholder");
        // Claude Code names a transcript's directory after the work directory.
        text.replace(&daemon.root().to_string_lossy().replace('/', "-"), "root")
    };
    fs::write(
        get_fixture_path("manifest.json"),
        remove_paths(serde_json::to_string_pretty(&manifest).unwrap() + "\n"),
    )
    .unwrap();
    fs::write(get_fixture_path("database.sql"), remove_paths(dump_database(&db))).unwrap();
}

fn is_interaction(message: &BotMessage) -> bool {
    message.buttons.iter().any(|button| button.data.starts_with("a:"))
}

fn store_owner_data(harness: &Harness) {
    let owner = harness.get_user(OWNER);
    owner.send_and_expect("cost 0.25\nsay the first answer", "the first answer");
    for (command, expected) in [
        ("/name planning", "planning"),
        ("/allow Bash", "Allowed"),
        ("/model opus", "opus"),
        ("/footer off", ""),
        ("/lang en", ""),
        ("/list", "planning"),
        ("/cron add @every 1h say from the job", "@every 1h"),
        ("/cron addexec @every 2h echo from the shell job", "@every 2h"),
        ("/timer 30m say from the timer", "from the timer"),
    ] {
        owner.send_and_expect(command, expected);
    }
    let worktree_user = harness.get_group_user(WORKTREE_GROUP, OWNER);
    worktree_user.send_and_expect(&format!("/new --worktree {WORKTREE_BRANCH}"), WORKTREE_BRANCH);
    worktree_user.send_and_expect("say in the worktree", "in the worktree");
    let deleter = harness.get_user(user::DELETED_SESSION);
    deleter.send_and_expect("say to be deleted", "to be deleted");
    deleter.send_and_expect("/name obsolete", "obsolete");
    deleter.send_and_expect("/delete obsolete", "");
    let db = open_database(&harness.daemon);
    harness.daemon.wait_until("the deletion", || {
        (query_count(&db, "SELECT count(*) FROM notes WHERE scope = '#deleted'") == 1).then_some(())
    });
}

fn store_interactions(harness: &Harness) {
    let open_interaction = |user: &ChatClient, text: &str| {
        let event = user.send_text(text);
        user.wait_for_message("a message with buttons", |message| {
            message.id > event.id && is_interaction(message)
        })
    };
    open_interaction(&harness.get_user(user::APPROVAL), "run touch approved");
    open_interaction(&harness.get_user(user::QUESTION), "ask");
    open_interaction(&harness.get_user(user::PLAN), "plan");
    open_interaction(&harness.get_user(user::MENU), "/mode");
    open_interaction(&harness.get_user(user::RECOVERY), "limit");
    let continuer = harness.get_user(user::CONTINUATION);
    continuer.wait_for_text_after(
        &continuer.press_button(&open_interaction(&continuer, "limit"), "Continue at"),
        "I will carry on",
    );
    let late_user = harness.get_user(user::CONFIRMATION);
    let mut stale_event = late_user.draft_event("say from the backlog");
    stale_event.timestamp_ms -= 3_600_000;
    late_user.simulator.deliver(&stale_event);
    late_user.wait_for_message("a confirmation", is_interaction);
    for (user, agent) in [(user::CODEX, "codex"), (user::ACP, "gemini")] {
        harness.get_user(user).send_and_expect(&format!("/agent {agent}"), "");
        open_interaction(&harness.get_user(user), "run touch approved");
    }
    let shell_user = harness.get_group_user(SHELL_GROUP, OWNER);
    shell_user.send_and_expect("/agent shell", "");
    shell_user.send_text("sleep 600");
    let command_user = harness.get_group_user(COMMAND_GROUP, OWNER);
    command_user.send_and_expect("/project tool", "tool");
    command_user.send_text("sleep 600");
}

fn store_unfinished_work(harness: &Harness) {
    let daemon = &harness.daemon;
    let db = open_database(&harness.daemon);
    let wait_for_rows = |source: &str, expected_count: i64| {
        let sql = format!("SELECT count(*) FROM {source}");
        daemon.wait_until(source, || (query_count(&db, &sql) >= expected_count).then_some(()));
    };
    let busy_user = harness.get_user(user::RUNNING_TURN);
    start_blocked_turn(daemon, &busy_user, "never");
    busy_user.send_file(File::new(MediaKind::File, "notes.txt", "attached notes"), "say from the queue");
    wait_for_rows("inbox WHERE stage = 'queued' AND item ->> '$.files[0]' IS NOT NULL", 1);

    let unreachable_user = harness.get_user(user::UNSENT);
    unreachable_user.inject_fault(Fault::Outage);
    unreachable_user.send_text("say an unsent answer");
    wait_for_rows("outbox WHERE payload LIKE '%an unsent answer%'", 1);
    unreachable_user.send_text("/file report.txt");
    wait_for_rows("outbox WHERE payload -> '$.content.File' IS NOT NULL", 1);

    harness.get_group_user(BACKGROUND_COMMAND_GROUP, OWNER).send_text("!sleep 600");
    wait_for_rows("inbox WHERE stage = 'running'", 1);
    wait_for_rows("conversations WHERE agent IN ('shell', 'command') AND checkpoint IS NOT NULL", 2);

    let stopping_user = harness.get_user(user::STOPPING);
    stopping_user.send_text("deaf\nhold unstoppable");
    wait_for_blocked_turn(daemon, "unstoppable");
    stopping_user.send_text("/stop");
    wait_for_rows("conversations WHERE state -> 'stopping' IS NOT NULL", 1);
}

fn collect_files(root: &Path, directory: &Path, files: &mut BTreeMap<String, String>) {
    for path in fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            collect_files(root, &path, files);
        } else {
            let name = path.strip_prefix(root).unwrap().to_string_lossy().into_owned();
            files.insert(name, fs::read_to_string(path).unwrap());
        }
    }
}

/// The search index is left out. The daemon rebuilds it, because its position is left out too.
fn dump_database(db: &Connection) -> String {
    let query_strings = |sql: &str| -> Vec<String> {
        db.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let mut dump = String::from("PRAGMA page_size = 2048;\nPRAGMA journal_mode = WAL;\nBEGIN;\n");
    let is_ordinary = "name NOT LIKE 'sqlite%' AND name NOT GLOB 'history_search_*'";
    for statement in
        query_strings(&format!("SELECT sql FROM sqlite_schema WHERE {is_ordinary} ORDER BY rowid"))
    {
        writeln!(dump, "{statement};").unwrap();
    }
    let tables = format!(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'history_search' AND {is_ordinary} ORDER BY rowid"
    );
    for table in query_strings(&tables) {
        let values =
            query_strings(&format!("SELECT 'quote(' || name || ')' FROM pragma_table_info('{table}')"));
        for row in query_strings(&format!("SELECT concat_ws(', ', {}) FROM {table}", values.join(", "))) {
            if !row.contains("history indexed up to") {
                writeln!(dump, "INSERT INTO {table} VALUES ({row});").unwrap();
            }
        }
    }
    writeln!(dump, "PRAGMA user_version = {};\nCOMMIT;", query_count(db, "PRAGMA user_version")).unwrap();
    dump
}
