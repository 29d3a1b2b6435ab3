//! The actor that keeps one bot connected. It owns the reconnect back-off, the watchdog and the
//! bot's health. A crash loses only the open connection: what was not stored is delivered again.

use std::rc::Rc;
use std::time::{Duration, Instant};

use tetherline_protocol::hub::ComponentState;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::actor::{Mailbox, SupervisedActor, Task};
use tetherline_runtime::backoff::Backoff;
use tetherline_runtime::{clock, health, redact};

use crate::adapter::Adapter;
use crate::context::AdapterContext;

/// Time allowed for an adapter to report that its connection works.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(90);
/// A connection that lasted this long resets the backoff.
const STABLE_CONNECTION_AGE: Duration = Duration::from_secs(10);
/// Long, because platforms ban an IP address that often retries rejected credentials.
const DOWN_RETRY_DELAY: Duration = Duration::from_secs(600);

pub struct Connection {
    _listen_task: Task,
}

impl SupervisedActor for Connection {
    type Args = (Rc<AdapterContext>, Rc<dyn Adapter>);
    type Message = !;

    async fn start((context, adapter): &Self::Args, mailbox: &Mailbox<!>) -> anyhow::Result<Self> {
        health::report_state(context.bot.as_str(), ComponentState::Starting, None);
        Ok(Self { _listen_task: mailbox.spawn(run_reconnect_loop(context.clone(), adapter.clone())) })
    }

    async fn handle(&mut self, message: !) -> anyhow::Result<()> {
        match message {}
    }
}

async fn run_reconnect_loop(context: Rc<AdapterContext>, adapter: Rc<dyn Adapter>) {
    let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(30));
    let mut token_invalidated = false;
    let mut alerted = false;
    loop {
        let started_at = Instant::now();
        let result = listen_with_watchdog(&context, &adapter).await;
        if context.was_up() {
            token_invalidated = false;
            alerted = false;
            if started_at.elapsed() > STABLE_CONNECTION_AGE {
                backoff.reset();
            }
        }
        let delay = match result {
            Ok(()) => backoff.next_delay(),
            Err(PlatformError::Unauthorized(_)) if !token_invalidated && adapter.invalidate_token() => {
                token_invalidated = true;
                backoff.next_delay()
            }
            Err(error @ (PlatformError::Unauthorized(_) | PlatformError::Permanent(_))) => {
                let problem = redact::scrub(&error.to_string()).into_owned();
                health::report_state(context.bot.as_str(), ComponentState::Down, Some(&problem));
                if !std::mem::replace(&mut alerted, true) {
                    context.ingress.alert_owners(problem);
                }
                token_invalidated = false;
                DOWN_RETRY_DELAY
            }
            Err(error) => {
                health::report_state(
                    context.bot.as_str(),
                    ComponentState::Retrying,
                    Some(&error.to_string()),
                );
                match error {
                    PlatformError::RateLimited(retry_after) => retry_after.max(backoff.next_delay()),
                    _ => backoff.next_delay(),
                }
            }
        };
        clock::sleep(delay).await;
    }
}

async fn listen_with_watchdog(context: &AdapterContext, adapter: &Rc<dyn Adapter>) -> PlatformResult<()> {
    context.begin_connect(CONNECT_TIMEOUT);
    tokio::select! {
        biased;
        result = adapter.clone().listen() => result,
        () = context.watchdog.wait_for_timeout() => Err(PlatformError::Transient("watchdog timeout: the connection fell silent".to_owned())),
    }
}
