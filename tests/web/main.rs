//! The web app's server, through the real binary. Its pages are tested in `tests/interop/web`.

mod access;
mod chat;
mod files;
mod monitoring;
mod push;
mod terminal;
mod transcript;

use serde_json::Value;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::web::WebClient;

fn start_paired_daemon() -> (Daemon, WebClient) {
    let daemon = Daemon::builder().start();
    let client = WebClient::paired(&daemon);
    (daemon, client)
}

/// Returns `field` of each item in `list`.
fn collect_field(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().expect("a list").iter().map(|item| item[field].clone()).collect()
}
