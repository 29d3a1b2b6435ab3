//! Lists a directory and reads a file.

use std::io;
use std::path::{Path, PathBuf};

use actix_web::web;
use serde::Serialize;
use tokio::io::AsyncReadExt;

use crate::error::ApiResult;
use crate::render::{self, Node};
use crate::upload;

const MAX_ENTRIES: usize = 5000;
const MAX_VIEW_BYTES: u64 = 512 * 1024;

#[derive(Serialize)]
pub struct Listing {
    #[serde(rename = "entries")]
    entries: Vec<ListingEntry>,
    #[serde(rename = "cut")]
    cut: bool,
}

#[derive(Serialize)]
struct ListingEntry {
    #[serde(rename = "name")]
    name: String,
    #[serde(rename = "folder")]
    folder: bool,
    #[serde(rename = "size")]
    size: u64,
}

#[derive(Serialize)]
pub struct FileView {
    #[serde(rename = "size")]
    size: u64,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Content {
    #[serde(rename = "text")]
    Text {
        #[serde(rename = "lines")]
        lines: Vec<Vec<Node>>,
        #[serde(rename = "cut")]
        cut: bool,
    },
    #[serde(rename = "picture")]
    Picture,
    #[serde(rename = "binary")]
    Binary,
}

/// Sorts subdirectories first, then by name.
pub fn list_directory(directory: &Path) -> io::Result<Listing> {
    let describe = |entry: std::fs::DirEntry| {
        let size = entry.metadata().map_or(0, |metadata| metadata.len());
        ListingEntry {
            name: entry.file_name().to_string_lossy().into_owned(),
            folder: entry.path().is_dir(),
            size,
        }
    };
    let mut found = directory.read_dir()?.flatten().filter(|entry| entry.file_name() != ".git");
    let mut entries: Vec<ListingEntry> = found.by_ref().take(MAX_ENTRIES).map(describe).collect();
    entries.sort_by_cached_key(|item| (!item.folder, item.name.to_lowercase()));
    Ok(Listing { entries, cut: found.next().is_some() })
}

pub async fn view_file(path: PathBuf) -> ApiResult<FileView> {
    let size = upload::get_regular_file_size(&path).await?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    if upload::is_safe_image(&name) {
        return Ok(FileView { size, content: Content::Picture });
    }
    let mut bytes = Vec::new();
    tokio::fs::File::open(&path).await?.take(MAX_VIEW_BYTES).read_to_end(&mut bytes).await?;
    if is_binary(&bytes) {
        return Ok(FileView { size, content: Content::Binary });
    }
    let highlight = move || {
        let language = name.rsplit('.').next().unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let truncated = super::truncate_lines(&text);
        let lines = render::highlight_lines(truncated.trim_start_matches('\u{feff}'), language);
        Content::Text { lines, cut: size > MAX_VIEW_BYTES || truncated.len() < text.len() }
    };
    Ok(FileView { size, content: web::block(highlight).await? })
}

/// By git's rule: a NUL near the start.
pub fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes.get(..8000).unwrap_or(bytes)).is_some()
}
