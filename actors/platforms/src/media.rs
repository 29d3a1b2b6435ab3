//! Classifies an attachment for which the platform reports only a MIME type.

use tetherline_protocol::chat::MediaKind;

pub fn classify_mime_type(mime: &str) -> MediaKind {
    match mime.split_once('/') {
        Some(("image", _)) => MediaKind::Image,
        Some(("audio", _)) => MediaKind::Voice,
        _ => MediaKind::File,
    }
}
