//! The app's pages, embedded as they are written. They are the same for everybody and hold no
//! data, so an unpaired browser may load them to pair.

use actix_web::http::header;
use actix_web::web::{ServiceConfig, get};
use actix_web::{HttpRequest, HttpResponse};
use sha2::{Digest, Sha256};

use crate::guard;

macro_rules! embed {
    ($($path:literal)*) => {
        &[$(($path, include_bytes!(concat!("../assets/", $path)))),*]
    };
}

static ASSETS: &[(&str, &[u8])] = embed! {
    "index.html" "manifest.webmanifest" "worker.js" "icon.svg" "icon-192.png" "icon-512.png"
    "css/base.css" "css/chat.css" "css/pages.css" "css/text.css"
    "js/api.js" "js/controls.js" "js/dom.js" "js/events.js" "js/format.js" "js/i18n.js" "js/icons.js"
    "js/main.js" "js/place.js" "js/preferences.js" "js/push.js" "js/rich.js" "js/shell.js" "js/socket.js"
    "js/strings/en.js" "js/strings/zh.js"
    "js/chat/commands.js" "js/chat/composer.js" "js/chat/entries.js" "js/chat/outbox.js"
    "js/chat/requests.js" "js/chat/sessions.js"
    "js/views/changes.js" "js/views/chat.js" "js/views/files.js" "js/views/keys.js" "js/views/new-task.js"
    "js/views/pair.js" "js/views/plot.js" "js/views/screen.js" "js/views/settings.js" "js/views/status.js"
    "js/views/terminal.js"
};

pub fn configure_routes(config: &mut ServiceConfig) {
    for (path, content) in ASSETS {
        let address = if *path == "index.html" { "/".to_owned() } else { format!("/{path}") };
        config.route(
            &address,
            get().to(move |request: HttpRequest| async move { serve_asset(&request, path, content) }),
        );
    }
}

fn serve_asset(request: &HttpRequest, path: &str, content: &'static [u8]) -> HttpResponse {
    let etag = format!("\"{:.16}\"", hex::encode(Sha256::digest(content)));
    let is_cached =
        guard::get_header_str(request, header::IF_NONE_MATCH).is_some_and(|etags| etags.contains(&etag));
    let mut response = if is_cached { HttpResponse::NotModified() } else { HttpResponse::Ok() };
    response.insert_header((header::ETAG, etag)).insert_header((header::CACHE_CONTROL, "no-cache"));
    if is_cached { response.finish() } else { response.content_type(get_media_type(path)).body(content) }
}

fn get_media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        _ => "application/manifest+json",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_that_a_browser_needs_is_embedded() {
        let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/assets");
        let files = ignore::Walk::new(directory).flatten().filter(|entry| entry.path().is_file());
        for file in files {
            let path = file.path().strip_prefix(directory).unwrap().to_str().unwrap();
            assert!(
                path.ends_with(".d.ts") || ASSETS.iter().any(|(embedded, _)| *embedded == path),
                "{path}"
            );
        }
    }
}
