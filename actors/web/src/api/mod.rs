//! The JSON API. Every path but `/pair`, even an unknown one, is behind [`guard::require_paired_device`].

mod devices;
mod events;
mod files;
mod messages;
mod sessions;

use actix_web::HttpResponse;
use actix_web::middleware::from_fn;
use actix_web::web::{self, Data, Json, JsonConfig, ServiceConfig, delete, get, post, put};
use tetherline_protocol::hub::{ProjectChoice, Status};

use crate::error::{ApiError, ApiResult};
use crate::{State, guard, monitoring, terminal, text};

const MAX_JSON_BYTES: usize = 1 << 20;

pub fn configure_routes(config: &mut ServiceConfig) {
    let private = web::scope("")
        .wrap(from_fn(guard::require_paired_device))
        .route("/metrics", get().to(monitoring::get_metrics))
        .route("/api/status", get().to(get_status))
        .route("/api/projects", get().to(list_projects))
        .route("/api/commands", get().to(list_commands))
        .route("/api/events", get().to(events::open_socket))
        .route("/api/sessions", get().to(sessions::list_sessions))
        .route("/api/sessions", post().to(sessions::create_session))
        .route("/api/sessions/{id}", get().to(sessions::get_transcript))
        .route("/api/sessions/{id}/messages", post().to(messages::send_message))
        .route("/api/sessions/{id}/buttons", post().to(messages::press_button))
        .route("/api/sessions/{id}/attachments", post().to(sessions::upload_attachment))
        .route("/api/sessions/{id}/attachments/{file}", get().to(sessions::download_attachment))
        .route("/api/files", get().to(files::list_directory))
        .route("/api/files/view", get().to(files::view_file))
        .route("/api/files/raw", get().to(files::download_file))
        .route("/api/files/raw", put().to(files::upload_file))
        .route("/api/search", get().to(files::search_files))
        .route("/api/changes", get().to(files::list_changes))
        .route("/api/changes/diff", get().to(files::get_diff))
        .route("/api/terminal", get().to(terminal::open_socket))
        .route("/api/devices", get().to(devices::list_devices))
        .route("/api/devices/invitation", post().to(devices::create_invitation))
        .route("/api/devices/{id}", delete().to(devices::revoke_device))
        .route("/api/push", get().to(devices::get_push_key))
        .route("/api/push", put().to(devices::subscribe_to_push))
        .route("/api/push", delete().to(devices::unsubscribe_from_push))
        .default_service(web::to(reject_unknown_route));
    config
        .app_data(
            JsonConfig::default().limit(MAX_JSON_BYTES).content_type_required(false).content_type(|_| true),
        )
        .route("/pair", post().to(devices::pair_device))
        .service(private);
}

async fn get_status(state: Data<State>) -> ApiResult<Json<Status>> {
    Ok(Json(state.hub.get_status().await?))
}

async fn list_projects(state: Data<State>) -> Json<Vec<ProjectChoice>> {
    Json(state.hub.list_projects().await)
}

async fn list_commands(state: Data<State>) -> Json<Vec<(String, String)>> {
    Json(state.ingress.get_command_menu())
}

async fn reject_unknown_route() -> ApiResult<HttpResponse> {
    Err(ApiError::not_found(text::no_such_route))
}
