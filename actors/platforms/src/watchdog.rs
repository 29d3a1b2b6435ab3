//! A watchdog that detects a connection on which nothing arrives.

use std::cell::Cell;
use std::time::Duration;

use tetherline_protocol::Millis;
use tetherline_runtime::clock;
use tokio::sync::Notify;

#[derive(Default)]
pub struct Watchdog {
    /// `None` while the watchdog is disabled.
    deadline: Cell<Option<Millis>>,
    /// Notified only when the deadline moves earlier, so that extending it does not reset a timer.
    deadline_shortened: Notify,
}

impl Watchdog {
    /// Sets the deadline to `timeout` from now. `None` disables the watchdog.
    pub fn set_timeout(&self, timeout: Option<Duration>) {
        let deadline = timeout.map(|timeout| clock::now().saturating_add(clock::to_millis(timeout)));
        let previous = self.deadline.replace(deadline);
        if deadline.is_some_and(|deadline| previous.is_none_or(|previous| deadline < previous)) {
            self.deadline_shortened.notify_waiters();
        }
    }

    /// Returns when the deadline passes without being extended.
    pub async fn wait_for_timeout(&self) {
        loop {
            let deadline_shortened = self.deadline_shortened.notified();
            match self.deadline.get() {
                None => deadline_shortened.await,
                Some(deadline) if deadline <= clock::now() => return,
                Some(deadline) => tokio::select! {
                    () = clock::sleep_until(deadline) => {}
                    () = deadline_shortened => {}
                },
            }
        }
    }
}
