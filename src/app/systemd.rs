//! Readiness and watchdog notification. Outside a systemd unit it does nothing.

use std::os::unix::net::UnixDatagram;
use std::rc::Rc;
use std::time::Duration;

use tetherline_hub::HubApi;
use tetherline_protocol::hub::Hub;

pub fn notify(state: &str) {
    let Some(path) = std::env::var_os("NOTIFY_SOCKET") else { return };
    let send = |socket: UnixDatagram| {
        socket.set_nonblocking(true).and_then(|()| socket.send_to(state.as_bytes(), path))
    };
    if let Err(error) = UnixDatagram::unbound().and_then(send) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}

/// Each watchdog notification needs a response from the hub and the store, so a hung daemon is restarted.
pub async fn run_watchdog_loop(hub: Rc<HubApi>) {
    notify("READY=1");
    let Some(micros) = std::env::var("WATCHDOG_USEC").ok().and_then(|text| text.parse().ok()) else { return };
    let interval = (Duration::from_micros(micros) / 3).max(Duration::from_millis(100));
    loop {
        if hub.get_status().await.is_ok() {
            notify("WATCHDOG=1");
        }
        tokio::time::sleep(interval).await;
    }
}
