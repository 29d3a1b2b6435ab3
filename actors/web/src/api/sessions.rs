//! Sessions, their transcripts and their files.

use actix_web::HttpResponse;
use actix_web::http::header::ContentType;
use actix_web::web::{self, Data, Json, Path, Payload, Query};
use serde::{Deserialize, Serialize};
use tetherline_protocol::hub::{ConversationInfo, HistoryEntry, HistoryPage, InteractionInfo, NewTask, WEB};
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::transcript::{ToolCall, TranscriptItem};

use crate::attachments::StoredAttachment;
use crate::error::ApiResult;
use crate::live::DraftView;
use crate::render::{self, Node};
use crate::{State, platform, upload};

const MAX_PAGE_SIZE: usize = 500;
const DEFAULT_PAGE_SIZE: usize = 100;

#[derive(Deserialize)]
pub struct PageQuery {
    before: Option<i64>,
    after: Option<i64>,
    limit: Option<usize>,
}

impl PageQuery {
    fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_PAGE_SIZE).clamp(1, MAX_PAGE_SIZE)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreateSessionRequest {
    project: String,
    agent: Option<String>,
    mode: Option<String>,
}

#[derive(Serialize)]
pub struct Transcript {
    #[serde(rename = "session")]
    session: ConversationInfo,
    #[serde(rename = "entries")]
    entries: Vec<Rendered<HistoryEntry>>,
    /// Whether there are entries beyond this page, in the direction that was asked for.
    #[serde(rename = "more")]
    more: bool,
    #[serde(rename = "running_tools")]
    running_tools: Vec<ToolCall>,
    #[serde(rename = "asks")]
    asks: Vec<Rendered<InteractionInfo>>,
    #[serde(rename = "attachments")]
    attachments: Vec<StoredAttachment>,
    #[serde(rename = "draft")]
    draft: DraftView,
}

#[derive(Serialize)]
struct Rendered<T> {
    #[serde(flatten)]
    source: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "nodes")]
    nodes: Option<Vec<Node>>,
}

#[derive(Deserialize)]
pub struct FileNameQuery {
    name: String,
}

pub async fn list_sessions(
    state: Data<State>,
    page: Query<PageQuery>,
) -> ApiResult<Json<Vec<ConversationInfo>>> {
    Ok(Json(state.hub.list_conversations(page.limit()).await?))
}

pub async fn create_session(
    state: Data<State>,
    task: Json<CreateSessionRequest>,
) -> ApiResult<Json<ConversationInfo>> {
    let CreateSessionRequest { project, agent, mode } = task.into_inner();
    let task = NewTask { bot: WEB.into(), chat: platform::CHAT_ID.into(), project, agent, mode };
    let id = state.hub.create_conversation(task).await?;
    Ok(Json(state.hub.get_conversation(&id).await?))
}

pub async fn get_transcript(
    state: Data<State>,
    id: Path<ConversationId>,
    page: Query<PageQuery>,
) -> ApiResult<HttpResponse> {
    let session = state.hub.get_conversation(&id).await?;
    let limit = page.limit();
    let HistoryPage { entries, has_more, running_tools } = match page.after {
        Some(after) => state.hub.get_history_after(&id, after, limit).await?,
        None => state.hub.get_history_before(&id, page.before, limit).await?,
    };
    let draft = state.live.render_draft(&id);
    let interactions = state.hub.list_open_interactions(&id).await?;
    let attachments = state.attachments.list(&id).await?;
    let render = move || {
        let entries = entries.into_iter().map(render_entry).collect();
        let interactions = interactions.into_iter().map(render_interaction).collect();
        let draft = draft.render();
        serde_json::to_vec(&Transcript {
            session,
            entries,
            more: has_more,
            running_tools,
            asks: interactions,
            attachments,
            draft,
        })
    };
    let body = web::block(render).await?.map_err(std::io::Error::from)?;
    Ok(HttpResponse::Ok().content_type(ContentType::json()).body(body))
}

pub async fn upload_attachment(
    state: Data<State>,
    id: Path<ConversationId>,
    file: Query<FileNameQuery>,
    body: Payload,
) -> ApiResult<Json<StoredAttachment>> {
    let session = state.hub.get_conversation(&id).await?;
    Ok(Json(state.attachments.store_from_user(&session.id, &file.name, body).await?))
}

pub async fn download_attachment(
    state: Data<State>,
    ids: Path<(ConversationId, String)>,
) -> ApiResult<HttpResponse> {
    let (file, path) = state.attachments.find(&ids.0, &ids.1).await?;
    upload::build_download_response(&path, &file.name).await
}

/// A card's buttons carry its id, so the id that a chat would show is left out.
fn render_interaction(interaction: InteractionInfo) -> Rendered<InteractionInfo> {
    let nodes =
        render::render_markdown(&interaction.text.replacen(&format!(" · `{}`\n", interaction.id), "\n", 1));
    Rendered { source: interaction, nodes: Some(nodes) }
}

fn render_entry(entry: HistoryEntry) -> Rendered<HistoryEntry> {
    let nodes = match entry.item {
        TranscriptItem::UserMessage | TranscriptItem::ToolCall { .. } | TranscriptItem::File { .. } => None,
        _ => Some(render::render_markdown(&entry.text)),
    };
    Rendered { source: entry, nodes }
}
