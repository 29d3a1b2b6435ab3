//! The HTTP endpoint at which outside systems start turns. It listens only if the config has a token for it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_config::{Config, Secret, Webhook};
use tetherline_hub::{HubApi, Trigger, TriggerResult};
use tetherline_platforms::webhook::{
    Endpoint, HandlerResult, HttpError, Method, Request, Response, Route, StatusCode, signature,
};
use tetherline_protocol::hub::{ComponentState, Destination, HubError};
use tetherline_runtime::actor::{Mailbox, SupervisedActor, Task, supervise};
use tetherline_runtime::backoff::Backoff;
use tetherline_runtime::health;

const COMPONENT_NAME: &str = "triggers";
const MAX_NAME_CHARS: usize = 64;
const MAX_KEY_BYTES: usize = 256;

type TriggerSettings = (Webhook, Vec<tetherline_config::Trigger>);

#[derive(Default)]
pub struct TriggerServer(RefCell<Option<(TriggerSettings, Mailbox<!>)>>);

impl TriggerServer {
    pub fn apply_config(&self, hub: &Rc<HubApi>, config: &Config) {
        let settings = (config.webhook.clone(), config.triggers.clone());
        let mut running = self.0.borrow_mut();
        if let Some((_, listener)) = running.take_if(|(old, _)| *old != settings) {
            listener.stop();
            health::remove_component(COMPONENT_NAME);
        }
        if running.is_none() && (config.webhook.token.is_some() || !config.triggers.is_empty()) {
            *running = Some((
                settings.clone(),
                supervise::<Listener>(COMPONENT_NAME, Rc::new((hub.clone(), settings))),
            ));
        }
    }
}

struct Listener {
    _serve_task: Task,
}

impl SupervisedActor for Listener {
    type Args = Rc<(Rc<HubApi>, TriggerSettings)>;
    type Message = !;

    async fn start(args: &Self::Args, mailbox: &Mailbox<!>) -> anyhow::Result<Self> {
        let args = args.clone();
        Ok(Self { _serve_task: mailbox.spawn(async move { serve(&args.0, &args.1).await }) })
    }

    async fn handle(&mut self, message: !) -> anyhow::Result<()> {
        match message {}
    }
}

async fn serve(hub: &HubApi, settings: &TriggerSettings) {
    let endpoint = Endpoint::new(settings.0.listen, &settings.0.path);
    let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(30));
    loop {
        match Route::open(&endpoint, COMPONENT_NAME) {
            Ok(route) => {
                health::report_state(COMPONENT_NAME, ComponentState::Up, None);
                route.serve(async |request| handle_request(hub, settings, request).await).await;
            }
            Err(error) => health::report_state(COMPONENT_NAME, ComponentState::Retrying, Some(&error.0)),
        }
        backoff.wait().await;
    }
}

async fn handle_request(
    hub: &HubApi,
    (webhook, triggers): &TriggerSettings,
    request: Request,
) -> HandlerResult {
    let name = percent_decode_str(&request.subpath).decode_utf8_lossy();
    let configured_trigger = triggers.iter().find(|trigger| trigger.name.eq_ignore_ascii_case(&name));
    let token = if request.subpath.is_empty() {
        webhook.token.as_ref()
    } else {
        configured_trigger.map(|trigger| &trigger.token)
    };
    // An unknown name gets the same answer as a wrong token.
    authenticate(&request, token.ok_or(HttpError::Unauthorized)?)?;
    health::record_traffic(COMPONENT_NAME);
    if request.method() != Method::POST {
        return Ok(Response::MethodNotAllowed().body("use POST"));
    } else if request.header("x-github-event") == Some("ping") {
        return Ok(Response::Ok().json(json!({"status": "pong"})));
    }
    let key = request
        .header("idempotency-key")
        .or(request.header("x-github-delivery"))
        .filter(|key| !key.is_empty());
    if key.is_some_and(|key| key.len() > MAX_KEY_BYTES) {
        return Err(HttpError::malformed(format!("an idempotency key may have {MAX_KEY_BYTES} bytes")));
    }
    let trigger = match configured_trigger {
        Some(configured_trigger) => build_configured_trigger(configured_trigger, &request),
        None => request.json::<AdHocTriggerRequest>()?.into_trigger()?,
    };
    let (status, status_text) =
        match hub.fire_trigger(Trigger { key: key.map(str::to_owned), ..trigger }).await {
            Ok(TriggerResult::Queued) => (StatusCode::ACCEPTED, "queued"),
            Ok(TriggerResult::Duplicate) => (StatusCode::OK, "duplicate"),
            Ok(TriggerResult::QueueFull) => (StatusCode::TOO_MANY_REQUESTS, "busy"),
            Err(HubError::NotFound(reason) | HubError::Refused(reason)) => {
                return Err(HttpError::Malformed(reason));
            }
            Err(HubError::Failed(_)) => return Err(HttpError::Unavailable),
        };
    Ok(Response::build(status).json(json!({"status": status_text})))
}

fn authenticate(request: &Request, token: &Secret) -> Result<(), HttpError> {
    if let Some(signature_header) = request.header("x-hub-signature-256") {
        let received = signature_header.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
        return signature::verify(received, signature::hmac_sha256(token.expose(), &request.body));
    }
    let received =
        request.bearer_token().or(request.header("x-webhook-token")).or(request.header("x-gitlab-token"));
    signature::verify(received.map(str::to_owned).or_else(|| request.query("token")), token.expose())
}

/// Builds a trigger whose destination and prompt come from the config. The request body is only data.
fn build_configured_trigger(trigger: &tetherline_config::Trigger, request: &Request) -> Trigger {
    let event =
        request.header("x-github-event").map(|event| format!("GitHub event: {event}\n")).unwrap_or_default();
    let default_prompt =
        || format!("The trigger `{}` fired. Look into it, and report briefly.", trigger.name);
    Trigger {
        name: trigger.name.clone(),
        key: None,
        to: Destination {
            project: trigger.project.clone(),
            session: trigger.session.clone(),
            ..Destination::default()
        },
        prompt: trigger.prompt.clone().unwrap_or_else(default_prompt),
        payload: event + &String::from_utf8_lossy(&request.body),
        silent: false,
    }
}

/// A request that specifies its own chat and prompt, in cc-connect's format.
#[derive(Default, Deserialize)]
#[serde(default)]
struct AdHocTriggerRequest {
    event: Option<String>,
    project: Option<String>,
    #[serde(alias = "session_key")]
    session: Option<String>,
    prompt: String,
    exec: String,
    payload: Option<Value>,
    silent: bool,
}

impl AdHocTriggerRequest {
    fn into_trigger(self) -> Result<Trigger, HttpError> {
        if self.prompt.trim().is_empty() || !self.exec.is_empty() {
            return Err(HttpError::malformed(
                "give a `prompt`; a trigger never runs `exec`, which would get around approvals",
            ));
        }
        Ok(Trigger {
            name: self.event.as_deref().unwrap_or("webhook").chars().take(MAX_NAME_CHARS).collect(),
            key: None,
            to: Destination { project: self.project, session: self.session, ..Destination::default() },
            prompt: self.prompt,
            payload: self.payload.map(|payload| payload.to_string()).unwrap_or_default(),
            silent: self.silent,
        })
    }
}
