//! The files of a project or of a session's directory.

use actix_web::HttpResponse;
use actix_web::web::{self, Data, Json, Payload, Query, ReqData};
use serde::Deserialize;

use crate::error::{ApiError, ApiResult};
use crate::render::Node;
use crate::workspace::Workspace;
use crate::workspace::changes::{self, Changes};
use crate::workspace::search::{self, SearchResults};
use crate::workspace::tree::{self, FileView, Listing};
use crate::{Device, State, upload};

#[derive(Deserialize)]
pub struct PathQuery {
    #[serde(default)]
    path: String,
    #[serde(default)]
    overwrite: bool,
}

#[derive(Deserialize)]
pub struct SearchQuery {
    q: String,
}

pub async fn list_directory(workspace: Workspace, query: Query<PathQuery>) -> ApiResult<Json<Listing>> {
    let directory = workspace.resolve(&query.path).await?;
    Ok(Json(web::block(move || tree::list_directory(&directory)).await??))
}

pub async fn view_file(workspace: Workspace, query: Query<PathQuery>) -> ApiResult<Json<FileView>> {
    Ok(Json(tree::view_file(workspace.resolve(&query.path).await?).await?))
}

pub async fn download_file(workspace: Workspace, query: Query<PathQuery>) -> ApiResult<HttpResponse> {
    let path = workspace.resolve(&query.path).await?;
    upload::build_download_response(&path, &path.file_name().unwrap_or_default().to_string_lossy()).await
}

pub async fn upload_file(
    state: Data<State>,
    current_device: ReqData<Device>,
    workspace: Workspace,
    query: Query<PathQuery>,
    body: Payload,
) -> ApiResult<HttpResponse> {
    let (directory, name) = workspace.resolve_new(&query.path).await?;
    let target = directory.join(name);
    let overwrite = query.overwrite;
    let received = tokio::select! {
        biased;
        () = state.devices.wait_for_revocation(&current_device.id) => return Err(ApiError::unpaired()),
        received = upload::receive_to_temp_file(body, directory) => received?,
    };
    state.hub.record_audit(&current_device.to_string(), "upload", &target.to_string_lossy()).await?;
    // A rename replaces a link and never follows it.
    let persist = move || {
        if !overwrite {
            return received.persist_noclobber(&target).map_err(|failure| failure.error);
        }
        if let Some(old) = target.symlink_metadata().ok().filter(|old| old.is_file()) {
            std::fs::set_permissions(&received, old.permissions())?;
        }
        received.persist(&target).map_err(|failure| failure.error)
    };
    web::block(persist).await??;
    Ok(HttpResponse::NoContent().finish())
}

pub async fn search_files(workspace: Workspace, query: Query<SearchQuery>) -> ApiResult<Json<SearchResults>> {
    Ok(Json(search::search_files(workspace.root, &query.q).await?))
}

pub async fn list_changes(workspace: Workspace) -> ApiResult<Json<Changes>> {
    Ok(Json(changes::list_changes(&workspace.root).await?))
}

pub async fn get_diff(workspace: Workspace, query: Query<PathQuery>) -> ApiResult<Json<serde_json::Value>> {
    let (text, is_truncated) = changes::diff_file(&workspace.root, &query.path).await?;
    let render = move || {
        let lines: Vec<Vec<Node>> = crate::render::highlight_lines(&text, "diff");
        serde_json::json!({ "text": text, "lines": lines, "cut": is_truncated })
    };
    Ok(Json(web::block(render).await?))
}
