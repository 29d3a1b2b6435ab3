//! The socket that tells a page what to fetch again, and streams the turn that it is watching.
//! Nothing stored travels here, so a page that was away has missed nothing.

use std::time::Duration;

use actix_web::web::{Data, Payload, ReqData};
use actix_web::{HttpRequest, HttpResponse};
use actix_ws::Closed;
use serde::{Deserialize, Serialize};
use tetherline_protocol::hub::TurnState;
use tetherline_protocol::ids::ConversationId;
use tetherline_runtime::offload::run_cpu_bound;
use tokio::time::{Instant, sleep_until};

use crate::live::{DraftView, LiveEvent};
use crate::socket::{self, Socket};
use crate::{Device, State};

const DRAFT_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
struct SubscribeRequest {
    watch: Option<ConversationId>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Event<'a> {
    /// Anything may have changed.
    #[serde(rename = "refresh")]
    Refresh,
    #[serde(rename = "changed")]
    Changed {
        #[serde(rename = "session")]
        session: ConversationId,
        #[serde(rename = "state")]
        state: TurnState,
    },
    #[serde(rename = "draft")]
    Draft {
        #[serde(rename = "session")]
        session: &'a ConversationId,
        #[serde(rename = "draft")]
        draft: DraftView,
    },
}

pub async fn open_socket(
    state: Data<State>,
    current_device: ReqData<Device>,
    request: HttpRequest,
    body: Payload,
) -> actix_web::Result<HttpResponse> {
    let device = current_device.id.clone();
    socket::upgrade_and_run(&request, body, state, current_device.into_inner(), async move |state, socket| {
        relay_events(state, &device, socket).await
    })
}

async fn relay_events(state: &State, device: &str, mut socket: Socket) -> Result<(), Closed> {
    let mut live_events = state.live.subscribe();
    let mut viewer = None;
    let mut is_draft_dirty = false;
    let mut next_draft_at = Instant::now();
    socket.send(&Event::Refresh).await?;
    loop {
        tokio::select! {
            request = socket.receive::<SubscribeRequest>() => {
                viewer = request?.watch.map(|session| state.live.register_viewer(device, session));
            }
            live_event = live_events.recv() => match live_event {
                Ok(LiveEvent::DraftUpdated(session)) => {
                    is_draft_dirty |= viewer.as_ref().is_some_and(|viewer| viewer.session == session);
                }
                Ok(LiveEvent::Changed(session, state)) => {
                    // The page fetches the draft along with the entry that replaces it.
                    is_draft_dirty &= viewer.as_ref().is_none_or(|viewer| viewer.session != session);
                    socket.send(&Event::Changed { session, state }).await?;
                }
                Err(_) => socket.send(&Event::Refresh).await?,
            },
            () = sleep_until(next_draft_at), if is_draft_dirty => {
                if let Some(session) = viewer.as_ref().map(|viewer| &viewer.session) {
                    let snapshot = state.live.render_draft(session);
                    let draft = run_cpu_bound(snapshot.get_text_bytes(), || snapshot.render()).await;
                    socket.send(&Event::Draft { session, draft }).await?;
                }
                is_draft_dirty = false;
                next_draft_at = Instant::now() + DRAFT_INTERVAL;
            }
        }
    }
}
