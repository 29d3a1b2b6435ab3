//! `/healthz`, `/metrics` and the status that the app shows.

use std::time::Duration;

use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{Fault, OWNER, Simulator};
use tetherline_fixtures::web::WebClient;

#[test]
fn health_and_metrics_follow_real_traffic() {
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&telegram).start();
    let client = WebClient::paired(&daemon);
    let watchdog = WebClient::unpaired(&client.url);
    let get_metric = |name: &str| -> Option<f64> {
        let text = client.get("/metrics").text();
        let line = text.lines().find(|line| line.starts_with(&format!("tetherline_{name}")))?;
        line.rsplit(' ').next()?.parse().ok()
    };
    telegram.private_chat(OWNER).send_and_expect("cost 0.25\nsay paid", "paid");
    let healthy = watchdog.get("/healthz").expect_success();
    assert!(healthy["status"] == "ok" && healthy["seconds_since_traffic"].is_u64(), "{healthy}");
    assert_eq!(get_metric("part_up{part=\"telegram"), Some(1.0));
    assert_eq!(get_metric("agents_live"), Some(1.0));
    assert_eq!(client.get("/api/status").expect_success()["days"][0]["cost"], 0.25);
    assert_eq!((get_metric("turns_today"), get_metric("cost_today_dollars")), (Some(1.0), Some(0.25)));

    // The process is alive and its connection is open, but nothing comes over it or a new one.
    telegram.state().blackhole_connections();
    telegram.state().inject_fault(Fault::Outage);
    let unhealthy = daemon.wait_until("/healthz to fail", || {
        daemon.advance_clock(Duration::from_secs(120));
        Some(watchdog.get("/healthz")).filter(|response| response.status == 503)
    });
    assert!(
        unhealthy.text().contains("\"failing\":1") && !unhealthy.text().contains("telegram"),
        "{}",
        unhealthy.text()
    );
    assert_eq!(get_metric("part_up{part=\"telegram"), Some(0.0));
}
