//! The block at the end of an answer by which an agent attaches files.

use std::path::PathBuf;

use serde::Deserialize;
use tetherline_protocol::chat::MediaKind;

const BLOCK_LANGUAGES: &[&str] = &["tetherline", "connectting-dl"];

type AttachedFiles = Vec<(PathBuf, Option<MediaKind>)>;

#[derive(Deserialize)]
struct Directive {
    attachments: Vec<Attachment>,
}

#[derive(Deserialize)]
struct Attachment {
    path: PathBuf,
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// Returns `answer` without its directive block, and the attached files. An invalid block stays in the text.
pub fn parse_directive(answer: &str) -> (&str, Result<AttachedFiles, String>) {
    let block = BLOCK_LANGUAGES
        .iter()
        .any(|tag| answer.contains(tag))
        .then(|| tetherline_markup::split_trailing_block(answer, BLOCK_LANGUAGES));
    let Some((text, block)) = block.flatten() else { return (answer, Ok(Vec::new())) };
    let parse_kind = |name: String| match &*name.to_lowercase() {
        "image" => Some(MediaKind::Image),
        "file" => Some(MediaKind::File),
        _ => None,
    };
    match serde_json::from_str::<Directive>(&block) {
        Ok(directive) => (
            text,
            Ok(directive
                .attachments
                .into_iter()
                .map(|attachment| (attachment.path, attachment.kind.and_then(parse_kind)))
                .collect()),
        ),
        Err(error) => (answer, Err(error.to_string())),
    }
}
