//! A directory that a request names by its `project` or `session`, and the paths inside it.

pub mod changes;
pub mod search;
pub mod tree;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::web::{Data, Query};
use actix_web::{FromRequest, HttpRequest};
use futures_util::future::LocalBoxFuture;
use serde::Deserialize;
use tetherline_protocol::hub::Hub;
use tetherline_protocol::ids::ConversationId;

use crate::error::{ApiError, ApiResult};
use crate::{State, text};

pub struct Workspace {
    /// With every link resolved.
    pub root: PathBuf,
}

#[derive(Deserialize)]
struct WorkspaceQuery {
    project: Option<String>,
    session: Option<ConversationId>,
}

impl Workspace {
    /// Returns the canonical form of an existing `path`. Fails if that is outside the workspace.
    pub async fn resolve(&self, path: impl AsRef<Path>) -> ApiResult<PathBuf> {
        let canonical = tokio::fs::canonicalize(self.root.join(path)).await?;
        if canonical.starts_with(&self.root) {
            Ok(canonical)
        } else {
            Err(ApiError::new(StatusCode::FORBIDDEN, text::outside_project))
        }
    }

    /// Returns the canonical parent directory and the name of a file that may not exist yet.
    pub async fn resolve_new(&self, path: &str) -> ApiResult<(PathBuf, OsString)> {
        let path = Path::new(path);
        let (directory, name) =
            path.parent().zip(path.file_name()).ok_or(ApiError::bad_request(text::bad_name))?;
        Ok((self.resolve(directory).await?, name.to_owned()))
    }
}

impl FromRequest for Workspace {
    type Error = actix_web::Error;
    type Future = LocalBoxFuture<'static, actix_web::Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let state = Data::<State>::extract(request);
        let query = Query::<WorkspaceQuery>::extract(request);
        Box::pin(async move {
            let directory = find_work_dir(&*state.await?.hub, query.await?.into_inner()).await?;
            Ok(Self { root: tokio::fs::canonicalize(directory).await.map_err(ApiError::from)? })
        })
    }
}

async fn find_work_dir(hub: &dyn Hub, query: WorkspaceQuery) -> ApiResult<PathBuf> {
    if let Some(session) = query.session {
        let session = hub.get_conversation(&session).await?;
        return if session.remote {
            Err(ApiError::bad_request(text::remote_session))
        } else {
            Ok(session.work_dir)
        };
    }
    let name = query.project.ok_or(ApiError::bad_request(text::missing_workspace))?;
    let projects = hub.list_projects().await;
    let found = projects.iter().find(|project| project.name == name);
    found.map(|project| project.work_dir.clone()).ok_or_else(|| {
        let known = projects.iter().map(|project| project.name.as_str()).collect::<Vec<_>>().join(", ");
        ApiError::not_found(|lang| text::no_such_project(lang, &name, &known))
    })
}

/// A line costs far more to render than its bytes, so their number is limited too.
fn truncate_lines(text: &str) -> &str {
    const MAX_LINES: usize = 20_000;
    text.match_indices('\n').nth(MAX_LINES - 1).and_then(|(end, _)| text.get(..=end)).unwrap_or(text)
}
