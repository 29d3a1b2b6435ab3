//! The database file across stops, migrations, restores and restarts.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use rusqlite::Connection;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{OWNER, Simulator};

use super::fixture::Harness;
use super::{open_database, query_count, start_on_telegram, wait_for_empty_outbox};
use crate::assert_contains_all;

const PRE_MIGRATION_COPY: &str = "before-upgrade-format-1.db";

fn get_format_and_history_count(db: &Connection) -> (i64, i64) {
    (query_count(db, "PRAGMA user_version"), query_count(db, "SELECT count(*) FROM history"))
}

#[test]
fn after_a_clean_stop_the_database_file_alone_holds_all_data() {
    let (telegram, mut daemon) = start_on_telegram();
    telegram.private_chat(OWNER).send_and_expect("say stored", "stored");
    daemon.stop();
    let copy = daemon.root().join("copy.db");
    fs::copy(daemon.data_dir().join("tetherline.db"), &copy).unwrap();
    let db = Connection::open(copy).unwrap();
    assert_eq!(query_count(&db, "SELECT count(*) FROM history WHERE text LIKE '%stored'"), 2);
}

#[test]
fn a_truncated_database_is_reported_and_can_be_restored() {
    let (telegram, mut daemon) = start_on_telegram();
    telegram.private_chat(OWNER).send_and_expect("say stored", "stored");
    daemon.stop();
    let backup = daemon.expect_cli_success(&["backup"]);
    let path = daemon.data_dir().join("tetherline.db");
    fs::write(&path, "").unwrap();
    assert_contains_all(&daemon.run_cli(&["serve"]).stderr, &["the file is empty", "tetherline restore"]);
    assert_contains_all(&daemon.run_cli(&["doctor"]).stdout, &["the file is empty"]);
    assert_eq!(path.metadata().unwrap().len(), 0);
    daemon.expect_cli_success(&["restore", backup.trim()]);
    daemon.start();
    telegram.private_chat(OWNER).send_and_expect("/history", "stored");
}

#[test]
fn a_database_of_a_newer_release_is_refused() {
    let mut daemon = Daemon::builder().start();
    daemon.stop();
    open_database(&daemon).execute_batch("PRAGMA user_version = 999").unwrap();
    assert_contains_all(&daemon.run_cli(&["serve"]).stderr, &["newer tetherline", "format 999"]);
}

#[test]
fn the_database_is_copied_before_its_migration() {
    let (mut harness, _) = Harness::load(1);
    let expected = get_format_and_history_count(&open_database(&harness.daemon));
    harness.daemon.start();
    let copy = Connection::open(harness.daemon.data_dir().join(PRE_MIGRATION_COPY)).unwrap();
    assert_eq!(get_format_and_history_count(&copy), expected);
    assert!(query_count(&open_database(&harness.daemon), "PRAGMA user_version") > 1);
}

#[test]
fn a_failed_migration_changes_nothing() {
    let (harness, _) = Harness::load(1);
    let db = open_database(&harness.daemon);
    db.execute_batch("CREATE INDEX conversations_by_updated ON conversations (updated)").unwrap();
    assert_contains_all(
        &harness.daemon.run_cli(&["serve"]).stderr,
        &["migration from format 1", "nothing was changed"],
    );
    assert_eq!(query_count(&db, "PRAGMA user_version"), 1);
    assert_eq!(query_count(&db, "SELECT count(*) FROM sqlite_schema WHERE name = 'quarantine'"), 0);
}

#[test]
fn a_daemon_that_fails_to_start_reverts_its_migration() {
    let (harness, _) = Harness::load(1);
    let expected = get_format_and_history_count(&open_database(&harness.daemon));
    // The control socket cannot be bound over a directory.
    fs::create_dir(harness.daemon.data_dir().join("control.sock")).unwrap();
    assert_ne!(harness.daemon.run_cli(&["serve"]).code, Some(0));
    assert!(harness.daemon.data_dir().join(PRE_MIGRATION_COPY).exists());
    assert_eq!(get_format_and_history_count(&open_database(&harness.daemon)), expected);
}

#[test]
fn a_backup_of_format_1_is_restored() {
    let (mut harness, _) = Harness::load(1);
    let backup = harness.daemon.expect_cli_success(&["backup"]);
    assert_eq!(query_count(&Connection::open(backup.trim()).unwrap(), "PRAGMA user_version"), 1);
    harness.daemon.expect_cli_success(&["reset", "--yes"]);
    harness.daemon.expect_cli_success(&["restore", backup.trim()]);
    harness.daemon.start();
    harness.get_user(OWNER).send_and_expect("recall", "say the first answer");
}

/// Proxies to the simulator at `upstream_url`, and delays the first response that contains `marker`.
fn start_delaying_proxy(upstream_url: &str, marker: &'static str, delay: Duration) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let upstream_address = upstream_url.replace("http://", "");
    let has_delayed = Arc::new(AtomicBool::new(false));
    thread::spawn(move || {
        for mut client in listener.incoming().map_while(Result::ok) {
            let Ok(mut upstream) = TcpStream::connect(&upstream_address) else { return };
            let mut request_source = client.try_clone().unwrap();
            let mut request_sink = upstream.try_clone().unwrap();
            thread::spawn(move || io::copy(&mut request_source, &mut request_sink));
            let has_delayed = has_delayed.clone();
            thread::spawn(move || {
                let mut buffer = [0; 16 << 10];
                while let Ok(length @ 1..) = upstream.read(&mut buffer) {
                    if String::from_utf8_lossy(&buffer[..length]).contains(marker)
                        && !has_delayed.swap(true, Ordering::Relaxed)
                    {
                        thread::sleep(delay);
                    }
                    let _ = client.write_all(&buffer[..length]);
                }
            });
        }
    });
    url
}

#[test]
fn a_restart_during_a_slow_send_does_not_repeat_the_message() {
    let telegram = Telegram::start();
    let proxy_url = start_delaying_proxy(telegram.url(), "tetherline 0", Duration::from_secs(4));
    let daemon =
        Daemon::with_platform(&telegram).platform_options(&format!("api_base = '{proxy_url}'")).start();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/version", "tetherline 0");
    assert_eq!(daemon.get_status()["outbox"][0]["count"], 1, "the send is still in flight");
    daemon.expect_cli_success(&["restart"]);
    wait_for_empty_outbox(&daemon);
    assert_eq!(owner.count_messages_containing("tetherline 0"), 1);
}
