//! Stored data: the released format, damaged rows, a full disk, and stopping without loss.

mod database_file;
mod fixture;
#[cfg(target_os = "linux")]
mod full_disk;
mod generator;
mod json_schema;
mod quarantine;
mod released_format;

use rusqlite::Connection;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{ChatClient, Simulator};

fn start_on_telegram() -> (Telegram, Daemon) {
    let telegram = Telegram::start();
    telegram.state().disable_rate_limits();
    let daemon =
        Daemon::with_platform(&telegram).config("display.reply_footer = false\nagents.max_live = 16").start();
    (telegram, daemon)
}

fn open_database(daemon: &Daemon) -> Connection {
    Connection::open(daemon.data_dir().join("tetherline.db")).unwrap()
}

fn query_count(db: &Connection, sql: &str) -> i64 {
    db.query_row(sql, [], |row| row.get(0)).unwrap()
}

/// Starts a turn that runs until the file `name` exists in the work directory.
fn start_blocked_turn(daemon: &Daemon, user: &ChatClient, name: &str) {
    user.send_text(&format!("hold {name}\nsay {name} done"));
    wait_for_blocked_turn(daemon, name);
}

fn wait_for_blocked_turn(daemon: &Daemon, name: &str) {
    let agent_log = AgentLog::in_home(&daemon.home());
    daemon.wait_until(&format!("the hold {name}"), || {
        agent_log.holds().contains(&name.to_owned()).then_some(())
    });
}

fn wait_for_empty_outbox(daemon: &Daemon) {
    let db = open_database(daemon);
    daemon.wait_until("an empty outbox", || {
        (query_count(&db, "SELECT count(*) FROM outbox") == 0).then_some(())
    });
}
