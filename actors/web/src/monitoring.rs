//! `/healthz` for a watchdog and `/metrics` for Prometheus, both read from what the daemon has
//! really seen.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde_json::json;
use tetherline_protocol::hub::{ComponentState, ComponentStatus, Status, WEB};
use tetherline_protocol::{Millis, SECOND};
use tetherline_runtime::{clock, health};

use crate::State;
use crate::error::{ApiError, ApiResult};

const STORE_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that recovers within this time does not count as failing, so it raises no alert.
const RECONNECT_GRACE_PERIOD: Millis = 30 * SECOND;

/// Unauthenticated, so it reports counts and no names.
pub async fn get_health(state: Data<State>) -> HttpResponse {
    let is_store_ok =
        matches!(tokio::time::timeout(STORE_TIMEOUT, state.ingress.get_state("health")).await, Ok(Ok(_)));
    let components = health::list_components();
    let now = clock::now();
    let failing = components.iter().filter(|component| is_failing(component, now)).count();
    let last_traffic = components
        .iter()
        .filter(|component| component.name != WEB)
        .filter_map(|component| component.last_traffic)
        .max();
    let is_healthy = is_store_ok && failing == 0;
    HttpResponse::build(if is_healthy { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }).json(
        json!({
            "status": if is_healthy { "ok" } else { "degraded" },
            "store": is_store_ok,
            "parts": components.len(),
            "failing": failing,
            "seconds_since_traffic": last_traffic.map(|last_traffic| (now - last_traffic) / SECOND),
        }),
    )
}

fn is_failing(component: &ComponentStatus, now: Millis) -> bool {
    match component.state {
        ComponentState::Up => false,
        ComponentState::Starting | ComponentState::Retrying => now - component.since > RECONNECT_GRACE_PERIOD,
        ComponentState::Down => true,
    }
}

pub async fn get_metrics(state: Data<State>) -> ApiResult<HttpResponse> {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &build_registry(&state.hub.get_status().await?))
        .map_err(ApiError::internal)?;
    Ok(HttpResponse::Ok()
        .content_type("application/openmetrics-text; version=1.0.0; charset=utf-8")
        .body(text))
}

type Labels = Vec<(&'static str, String)>;

fn build_registry(status: &Status) -> Registry {
    let mut registry = Registry::with_prefix("tetherline");
    let mut gauge = |name: &str, help: &str, samples: Vec<(Labels, f64)>| {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in samples {
            family.get_or_create(&labels).inc_by(value);
        }
        registry.register(name, help, family);
    };
    let single = |value: f64| vec![(Labels::new(), value)];
    let seconds = |at: Millis| at as f64 / SECOND as f64;
    let flag = |set: bool| f64::from(u8::from(set));

    let component_labels =
        |component_labels: &ComponentStatus| vec![build_label("part", &component_labels.name)];
    let up = status
        .parts
        .iter()
        .map(|component| (component_labels(component), flag(component.state == ComponentState::Up)));
    gauge("part_up", "Whether a connection, project or runner works", up.collect());
    let last_traffic = status
        .parts
        .iter()
        .filter_map(|component| Some((component_labels(component), seconds(component.last_traffic?))));
    gauge(
        "part_last_traffic_timestamp_seconds",
        "When its other side was last heard",
        last_traffic.collect(),
    );

    gauge("agents_live", "Running agents", single(status.agents.len() as f64));
    gauge("agents_max", "The most agents that may run", single(status.max_live as f64));
    gauge("turns_waiting", "Turns that wait for an agent", single(status.waiting_turns as f64));
    gauge("requests_open", "Requests that wait for a person", single(status.open_requests as f64));

    let outbox = status.outbox.iter().map(|queue| {
        let state = if queue.failed { "failed" } else { "waiting" };
        (vec![build_label("bot", queue.bot.as_str()), build_label("state", state)], queue.count as f64)
    });
    gauge("outbox_messages", "Messages that are not delivered", outbox.collect());
    let oldest = status.outbox.iter().filter(|queue| !queue.failed).map(|queue| queue.oldest).min();
    let waited = oldest.map_or(0, |oldest| clock::now() - oldest);
    gauge("outbox_oldest_age_seconds", "How long the oldest message has waited", single(seconds(waited)));

    let failing = status.schedules.iter().filter(|schedule| schedule.last_error.is_some()).count();
    gauge("schedules_failing", "Schedules whose last run failed", single(failing as f64));
    let restarted = status.restarts.iter().map(|restart| restart.at).max().unwrap_or(0);
    gauge("last_restart_timestamp_seconds", "When an actor last crashed, or 0", single(seconds(restarted)));

    let today = jiff::Timestamp::from_millisecond(clock::now()).unwrap_or_default();
    let today = today.to_zoned_datetime(jiff::tz::TimeZone::system()).date().to_string();
    let usage = status.days.iter().find(|usage| usage.day == today);
    gauge("turns_today", "Turns since midnight", single(usage.map_or(0.0, |usage| usage.turns as f64)));
    gauge("cost_today_dollars", "Spend since midnight", single(usage.map_or(0.0, |usage| usage.cost)));
    registry
}

fn build_label(name: &'static str, value: &str) -> (&'static str, String) {
    (name, value.to_owned())
}
