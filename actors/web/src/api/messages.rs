//! Messages and button clicks from a device. The caller supplies each event's ID, so a retry is idempotent.

use actix_web::web::{Data, Json, Path, ReqData};
use serde::{Deserialize, Serialize};
use tetherline_protocol::chat::{Address, Body, ChatUser, Inbound, Message, Target, Timestamp};
use tetherline_protocol::hub::HubError;
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::platform::Admission;
use tetherline_protocol::transcript::TranscriptItem;
use tetherline_runtime::clock;

use crate::error::{ApiError, ApiResult};
use crate::{Device, State, platform, text};

const MAX_ID_CHARS: usize = 100;
const MAX_ATTACHMENTS: usize = 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SendMessageRequest {
    id: Option<String>,
    #[serde(default)]
    text: String,
    #[serde(default)]
    attachments: Vec<String>,
    /// How long it waited on the device. A "yes" from before a request must not answer it.
    #[serde(default)]
    age_ms: u32,
    #[serde(default)]
    wait: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ButtonRequest {
    id: Option<String>,
    data: String,
}

#[derive(Default, Serialize)]
pub struct SubmitResponse {
    /// The event is a duplicate and was ignored.
    #[serde(rename = "repeat")]
    repeat: bool,
    #[serde(flatten)]
    end: Option<TurnResult>,
}

#[derive(Serialize)]
struct TurnResult {
    #[serde(rename = "failed")]
    failed: bool,
    #[serde(rename = "answer")]
    answer: Option<String>,
}

pub async fn send_message(
    state: Data<State>,
    current_device: ReqData<Device>,
    session: Path<ConversationId>,
    Json(request): Json<SendMessageRequest>,
) -> ApiResult<Json<SubmitResponse>> {
    if request.text.trim().is_empty() && request.attachments.is_empty() {
        return Err(ApiError::bad_request(text::empty_message));
    }
    if request.attachments.len() > MAX_ATTACHMENTS {
        return Err(ApiError::bad_request(|lang| text::too_many_attachments(lang, MAX_ATTACHMENTS)));
    }
    let mut message = Message { text: request.text, addressed: true, ..Message::default() };
    for file in &request.attachments {
        message.attachments.push(state.attachments.build_attachment(&session, file).await?);
    }
    let mut event = build_inbound(&current_device, &session, request.id, Body::Message(message))?;
    event.timestamp.at -= i64::from(request.age_ms);
    let completion = request.wait.then(|| state.live.wait_for_completion(event.event_id.clone()));
    let mut response = submit_event(&state, &session, event).await?;
    if let Some(completion) = completion.filter(|_| !response.repeat) {
        let (failed, ended_at) = tokio::select! {
            end = completion => end.unwrap_or((true, clock::now())),
            () = state.devices.wait_for_revocation(&current_device.id) => return Err(ApiError::unpaired()),
        };
        let mut latest = state.hub.get_history_before(&session, None, 100).await?.entries.into_iter().rev();
        // The next turn may have ended by now too.
        let answer = latest.find(|entry| {
            entry.at <= ended_at && matches!(entry.item, TranscriptItem::AgentText | TranscriptItem::Notice)
        });
        response.end = Some(TurnResult { failed, answer: answer.map(|entry| entry.text) });
    }
    Ok(Json(response))
}

pub async fn press_button(
    state: Data<State>,
    current_device: ReqData<Device>,
    session: Path<ConversationId>,
    Json(request): Json<ButtonRequest>,
) -> ApiResult<Json<SubmitResponse>> {
    let event = build_inbound(&current_device, &session, request.id, Body::Button { data: request.data })?;
    Ok(Json(submit_event(&state, &session, event).await?))
}

fn build_inbound(
    device: &Device,
    session: &ConversationId,
    id: Option<String>,
    body: Body,
) -> ApiResult<Inbound> {
    let id = id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    if !(1..=MAX_ID_CHARS).contains(&id.chars().count()) {
        return Err(ApiError::bad_request(|lang| text::bad_id(lang, MAX_ID_CHARS)));
    }
    Ok(Inbound {
        event_id: format!("{session}:{id}"),
        address: Address { context: Some(session.to_string()), ..Address::private(platform::CHAT_ID.into()) },
        sender: Some(ChatUser { id: device.id.as_str().into(), name: device.name.clone() }),
        timestamp: Timestamp { at: clock::now(), sequence: None },
        thread_is_task: false,
        target: Some(Target::Conversation(session.clone())),
        body,
    })
}

async fn submit_event(state: &State, session: &ConversationId, event: Inbound) -> ApiResult<SubmitResponse> {
    state.hub.get_conversation(session).await?;
    match state.ingress.accept(vec![event], None).await?.pop() {
        Some(Admission::Accepted) => Ok(SubmitResponse::default()),
        Some(Admission::Refused(reason)) => Err(HubError::Refused(reason).into()),
        Some(Admission::Ignored) | None => Ok(SubmitResponse { repeat: true, end: None }),
    }
}
