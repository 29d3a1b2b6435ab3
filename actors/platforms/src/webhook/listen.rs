//! The implementation of `Adapter::listen` for webhook platforms.

use std::cell::Cell;
use std::time::Duration;

use tetherline_protocol::hub::ComponentState;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_protocol::{MINUTE, Millis};
use tetherline_runtime::backoff::Backoff;
use tetherline_runtime::{clock, redact};

use super::{Endpoint, HandlerResult, HttpError, Request, Route};
use crate::context::AdapterContext;

const WARNING_INTERVAL: Millis = 10 * MINUTE;
const PROBE_INTERVAL: Duration = Duration::from_secs(1800);
/// Long, because platforms ban an IP address that often retries rejected credentials.
const DOWN_PROBE_INTERVAL: Duration = Duration::from_secs(600);

/// Serves `endpoint` with `handler`. A webhook has no heartbeat, so `probe` runs periodically to set the
/// bot's health. The route stays open if it fails: a rejected callback may never be redelivered.
pub async fn listen(
    context: &AdapterContext,
    endpoint: &Endpoint,
    probe: impl AsyncFn() -> PlatformResult<()>,
    handler: impl AsyncFn(Request) -> HandlerResult,
) -> PlatformResult<()> {
    let route = Route::open(endpoint, &context.bot)?;
    tracing::info!("{} listens on {}{}", context.bot, route.address(), endpoint.path());
    context.watchdog.set_timeout(None);
    let next_warning_at = Cell::new(0);
    let logging_handler = async |request| {
        let result = handler(request).await;
        // A mistyped secret is indistinguishable from a forged request, and neither may flood the log.
        if matches!(result, Err(HttpError::Unauthorized)) && clock::now() >= next_warning_at.get() {
            next_warning_at.set(clock::now() + WARNING_INTERVAL);
            tracing::warn!(
                "{} refused a call as not signed by the platform; if it was, check the bot's options",
                context.bot
            );
        }
        result
    };
    tokio::join!(route.serve(logging_handler), run_probe_loop(context, probe));
    Ok(())
}

async fn run_probe_loop(context: &AdapterContext, probe: impl AsyncFn() -> PlatformResult<()>) {
    let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(120));
    let mut alerted = false;
    loop {
        let delay = match probe().await {
            Ok(()) => {
                context.report_ready();
                backoff.reset();
                alerted = false;
                PROBE_INTERVAL
            }
            Err(error @ (PlatformError::Unauthorized(_) | PlatformError::Permanent(_))) => {
                let problem = redact::scrub(&error.to_string()).into_owned();
                context.report_problem(ComponentState::Down, &problem);
                if !std::mem::replace(&mut alerted, true) {
                    context.ingress.alert_owners(problem);
                }
                DOWN_PROBE_INTERVAL
            }
            Err(error) => {
                context.report_problem(ComponentState::Retrying, &error.to_string());
                backoff.next_delay()
            }
        };
        clock::sleep(delay).await;
    }
}
