//! The files sent in each session, in either direction. A file's name on disk,
//! `{key}.{sender}.{name}`, is its ID and its only stored metadata.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use actix_web::web::{self, Payload};
use serde::Serialize;
use tetherline_protocol::Millis;
use tetherline_protocol::chat::{Attachment, MediaKind, Upload};
use tetherline_protocol::ids::ConversationId;
use tetherline_runtime::clock;

use crate::error::{ApiError, ApiResult};
use crate::{text, upload};

const RETENTION: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Leaves space for the key and the sender in a file name of 255 bytes.
const MAX_NAME_BYTES: usize = 200;

pub struct AttachmentStore {
    directory: PathBuf,
}

#[derive(Serialize)]
pub struct StoredAttachment {
    #[serde(rename = "id")]
    pub id: String,
    #[serde(rename = "name")]
    pub name: String,
    #[serde(rename = "from")]
    pub from: String,
    #[serde(rename = "size")]
    pub size: u64,
    #[serde(rename = "at")]
    pub at: Millis,
    #[serde(rename = "picture")]
    pub picture: bool,
}

impl AttachmentStore {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    pub async fn store_from_user(
        &self,
        session: &ConversationId,
        name: &str,
        body: Payload,
    ) -> ApiResult<StoredAttachment> {
        let directory = self.prepare_directory(session).await?;
        let id = build_file_id(&uuid::Uuid::new_v4().to_string(), "user", name);
        let received = upload::receive_to_temp_file(body, directory.clone()).await?;
        tokio::fs::rename(&received, directory.join(&id)).await?;
        Ok(self.find(session, &id).await?.0)
    }

    /// Stores a `file` that the agent sent. A retry with the same key replaces the first copy.
    pub async fn store_from_agent(&self, session: &ConversationId, file: &Upload) -> io::Result<()> {
        let directory = self.prepare_directory(session).await?;
        let temp_path = directory.join(format!(".{}", file.key));
        tokio::fs::copy(&file.path, &temp_path).await?;
        tokio::fs::rename(temp_path, directory.join(build_file_id(&file.key, "agent", &file.name))).await
    }

    /// Oldest first.
    pub async fn list(&self, session: &ConversationId) -> ApiResult<Vec<StoredAttachment>> {
        let directory = self.directory.join(encode_directory_name(session));
        let mut files: Vec<_> = web::block(move || {
            list_paths(&directory).filter_map(|path| read_attachment_info(&path)).collect()
        })
        .await?;
        files.sort_by_key(|file| file.at);
        Ok(files)
    }

    pub async fn find(&self, session: &ConversationId, id: &str) -> ApiResult<(StoredAttachment, PathBuf)> {
        let missing = || ApiError::not_found(text::no_such_file);
        if id.contains('/') {
            return Err(missing());
        }
        let path = self.directory.join(encode_directory_name(session)).join(id);
        web::block(move || Some((read_attachment_info(&path)?, path))).await?.ok_or_else(missing)
    }

    /// Builds a message attachment for file `id`. [`Self::resolve_path`] resolves its handle.
    pub async fn build_attachment(&self, session: &ConversationId, id: &str) -> ApiResult<Attachment> {
        let (file, _) = self.find(session, id).await?;
        Ok(Attachment {
            kind: if file.picture { MediaKind::Image } else { MediaKind::File },
            name: Some(file.name),
            size: Some(file.size),
            handle: format!("{}/{id}", encode_directory_name(session)),
            transcript: None,
        })
    }

    pub fn resolve_path(&self, attachment: &Attachment) -> PathBuf {
        self.directory.join(&attachment.handle)
    }

    /// Creates the directory of `session`. It also deletes expired files, so no cleanup timer is needed.
    async fn prepare_directory(&self, session: &ConversationId) -> io::Result<PathBuf> {
        let root = self.directory.clone();
        let directory = self.directory.join(encode_directory_name(session));
        let work = move || {
            list_paths(&root).for_each(|directory| remove_expired(&directory));
            std::fs::create_dir_all(&directory).map(|()| directory)
        };
        tokio::task::spawn_blocking(work).await?
    }
}

fn encode_directory_name(session: &ConversationId) -> String {
    hex::encode(session.as_str())
}

fn build_file_id(key: &str, sender: &str, name: &str) -> String {
    let name = sanitize_filename::sanitize(name);
    // The end is kept, since the extension says what the file is.
    let (_, name) = name.split_at(name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES)));
    format!("{key}.{sender}.{}", if name.is_empty() { "file" } else { name })
}

fn read_attachment_info(path: &Path) -> Option<StoredAttachment> {
    let id = path.file_name()?.to_str().filter(|id| !id.starts_with('.'))?;
    let (from, name) = id.split_once('.')?.1.split_once('.')?;
    let metadata = path.metadata().ok()?;
    Some(StoredAttachment {
        id: id.to_owned(),
        name: name.to_owned(),
        from: from.to_owned(),
        size: metadata.len(),
        at: clock::to_millis(metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?),
        picture: upload::is_safe_image(name),
    })
}

fn list_paths(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// What cannot be removed now is tried again with the next file.
fn remove_expired(directory: &Path) {
    let is_expired = |path: &Path| {
        let age = path.metadata().and_then(|metadata| metadata.modified()).map(|time| time.elapsed());
        matches!(age, Ok(Ok(age)) if age > RETENTION)
    };
    if is_expired(directory) {
        let _ = std::fs::remove_dir_all(directory);
    }
    for file in list_paths(directory).filter(|file| is_expired(file)) {
        let _ = std::fs::remove_file(file);
    }
}
