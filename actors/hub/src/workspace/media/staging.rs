//! Checks a file that is to be sent and copies it for the outbox, so that what arrives is what was
//! checked, whatever becomes of the original.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tetherline_config::Config;
use tetherline_protocol::chat::{MediaKind, Upload};
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::lang::Lang;

use crate::i18n;
use crate::model::{
    FileBatch, FileSource, MAX_FILES_PER_BATCH, Restriction, StagedBatch, StagedFile, StagingResult,
    get_files_dir, get_staging_dir, ids,
};
use crate::workspace::{Workspace, env_files};

const UPLOAD_KEY_LENGTH: usize = 20;

#[derive(Clone, Copy)]
pub struct StagingOptions {
    /// `None` while the platform is not connected.
    pub max_platform_bytes: Option<u64>,
    /// `false` if the chat has too many open interactions for another.
    pub can_request_owner_approval: bool,
    pub language: Lang,
}

/// All that the blocking copy of one file needs.
struct CopyRequest {
    config: Config,
    path: PathBuf,
    kind: Option<MediaKind>,
    work_dir: PathBuf,
    conversation: ConversationId,
    options: StagingOptions,
}

struct CopiedFile {
    upload: Upload,
    source: PathBuf,
    restriction: Option<Restriction>,
}

impl Workspace {
    pub async fn stage_files(&self, batch: FileBatch, options: StagingOptions) -> StagedBatch {
        let FileBatch { id, recipient, files, source } = batch;
        let language = options.language;
        let mut results = Vec::new();
        for (index, (path, kind)) in files.into_iter().enumerate() {
            let copied = if source != FileSource::Owner && !self.config.attachment_send {
                Err(i18n::attachments_off(language))
            } else if index >= MAX_FILES_PER_BATCH || !options.can_request_owner_approval {
                Err(i18n::too_many_files(language, MAX_FILES_PER_BATCH))
            } else if self.is_remote && matches!(source, FileSource::Agent | FileSource::AgentGenerated) {
                Err(i18n::not_through_runner(language))
            } else {
                self.copy_to_staging(&path, kind, options).await
            };
            results.push(match copied {
                Ok(copied) => self.classify_file(copied, source, recipient.principal_id(), language),
                Err(reason) => StagingResult::Refused { path, reason },
            });
        }
        StagedBatch { id, recipient, source, results }
    }

    async fn copy_to_staging(
        &self,
        path: &Path,
        kind: Option<MediaKind>,
        options: StagingOptions,
    ) -> Result<CopiedFile, String> {
        let request = CopyRequest {
            config: Config::clone(&self.config),
            path: self.expand_path(path),
            kind,
            work_dir: self.work_dir.clone(),
            conversation: self.conversation.clone(),
            options,
        };
        tokio::task::spawn_blocking(move || copy_file(&request)).await.map_err(|error| error.to_string())?
    }

    fn classify_file(
        &self,
        copied: CopiedFile,
        requested_by: FileSource,
        sender: String,
        lang: Lang,
    ) -> StagingResult {
        let CopiedFile { upload, source, restriction } = copied;
        let file = StagedFile {
            upload,
            source,
            project: self.project.clone(),
            sender,
            lang,
            conversation: Some(self.conversation.clone()),
        };
        match (restriction, requested_by) {
            (Some(restriction), FileSource::Agent)
            | (Some(restriction @ Restriction::ContainsSecrets), FileSource::FetchedFromRunner) => {
                StagingResult::NeedsOwner(file, restriction)
            }
            _ => StagingResult::Ready(file),
        }
    }
}

/// The error is a sentence for the chat. This blocks.
fn copy_file(request: &CopyRequest) -> Result<CopiedFile, String> {
    let language = request.options.language;
    let format_error = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => i18n::no_such_file(language),
        _ => error.to_string(),
    };
    let source = request.path.canonicalize().map_err(format_error)?;
    let metadata = fs::symlink_metadata(&source).map_err(format_error)?;
    if !metadata.is_file() {
        return Err(i18n::not_a_file(language));
    }
    let is_outside = check_location(request, &source, &metadata)?;
    check_size(request, metadata.len())?;
    let file = File::open(&source).map_err(format_error)?;
    // A symlink that was created after the check would lead to another file.
    if !is_same_file(&file.metadata().map_err(format_error)?, &metadata)
        || source.canonicalize().map_err(format_error)? != source
    {
        return Err(i18n::file_changed(language));
    }
    let staging_dir = get_staging_dir(&request.config);
    let key = ids::generate_token(UPLOAD_KEY_LENGTH);
    let staged_path = staging_dir.join(&key);
    let mut staged = fs::create_dir_all(&staging_dir)
        .and_then(|()| File::create(&staged_path))
        .map_err(|error| error.to_string())?;
    let size = io::copy(&mut file.take(metadata.len()), &mut staged).map_err(|error| error.to_string())?;
    let restriction = match env_files::contains_secrets(&source, &staged_path, &request.work_dir) {
        true => Some(Restriction::ContainsSecrets),
        false => is_outside.then_some(Restriction::OutsideWorkDir),
    };
    let name = request.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mime = mime_guess::from_path(&name).first_or_octet_stream();
    let kind = request.kind.unwrap_or(match (mime.type_().as_str(), mime.subtype().as_str()) {
        ("image", "png" | "jpeg" | "gif" | "webp") => MediaKind::Image,
        ("audio", "ogg" | "opus" | "amr") => MediaKind::Voice,
        _ => MediaKind::File,
    });
    Ok(CopiedFile {
        upload: Upload { key, kind, name, mime: mime.to_string(), size, path: staged_path },
        source,
        restriction,
    })
}

fn check_size(request: &CopyRequest, size: u64) -> Result<(), String> {
    let language = request.options.language;
    let configured_limit = Some(request.config.max_attachment_bytes()).filter(|&limit| limit > 0);
    match configured_limit.into_iter().chain(request.options.max_platform_bytes).min() {
        Some(0) => Err(i18n::platform_takes_no_files(language)),
        Some(limit) if size > limit => {
            Err(i18n::too_large(language, i18n::format_size(size), i18n::format_size(limit)))
        }
        _ if size == 0 => Err(i18n::file_is_empty(language)),
        _ => Ok(()),
    }
}

/// Returns whether `source` is outside the conversation's directories. The daemon's own config and data
/// are never sent.
fn check_location(request: &CopyRequest, source: &Path, metadata: &Metadata) -> Result<bool, String> {
    let config = &request.config;
    let is_under =
        |directory: &Path| directory.canonicalize().is_ok_and(|directory| source.starts_with(directory));
    let config_metadata = config.path.as_ref().and_then(|path| fs::metadata(path).ok());
    let is_config = config_metadata.is_some_and(|config_metadata| is_same_file(&config_metadata, metadata));
    // A worktree or a scratch directory is a work directory inside the data directory.
    let works_in_data_dir =
        ["worktrees", "scratch"].iter().any(|name| request.work_dir.starts_with(config.data_dir.join(name)));
    let is_own = is_under(&get_files_dir(config, &request.conversation))
        || (works_in_data_dir && is_under(&request.work_dir));
    if is_config || source.starts_with("/proc") || (is_under(&config.data_dir) && !is_own) {
        return Err(i18n::file_is_internal(request.options.language));
    }
    Ok(!is_own && !is_under(&request.work_dir))
}

fn is_same_file(first: &Metadata, second: &Metadata) -> bool {
    (first.dev(), first.ino()) == (second.dev(), second.ino())
}
