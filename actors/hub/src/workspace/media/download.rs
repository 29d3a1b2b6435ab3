//! Downloads the attachments of a message into its session's directory.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::agent::ImageLimits;
use tetherline_protocol::chat::{Attachment, MediaKind};
use tetherline_protocol::ids::BotId;
use tetherline_protocol::lang::Lang;
use tetherline_protocol::platform::PlatformError;
use tetherline_runtime::backoff::Backoff;
use tetherline_runtime::clock;
use tetherline_runtime::redact;
use tokio::sync::Semaphore;

use super::image::{self, ImageError};
use super::speech;
use crate::daemon_state::DaemonState;
use crate::i18n;
use crate::model::{DownloadResult, QueuedPrompt, ReceivedFile, get_files_dir, ids};
use crate::outbox::BotRegistry;

/// Downloads and conversions that run at once.
const MAX_CONCURRENT_DOWNLOADS: usize = 4;
const MAX_ATTACHMENTS: usize = 20;
const MAX_DOWNLOAD_ATTEMPTS: usize = 5;
/// Caps the platform's retry delay, because later messages of the chat wait for the download.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
/// Leaves space within the 255-byte file name limit for the suffix of a scaled copy.
const MAX_NAME_BYTES: usize = 180;

#[derive(Clone)]
pub struct Downloader {
    daemon: Rc<DaemonState>,
    bots: Rc<BotRegistry>,
    permits: Rc<Semaphore>,
}

fn is_voice(attachment: &Attachment) -> bool {
    attachment.kind == MediaKind::Voice
}

impl Downloader {
    pub fn new(daemon: Rc<DaemonState>, bots: Rc<BotRegistry>) -> Self {
        Self { daemon, bots, permits: Rc::new(Semaphore::new(MAX_CONCURRENT_DOWNLOADS)) }
    }

    /// Downloads the attachments of `prompt`. A failure is recorded in `errors` and does not stop the others.
    pub async fn download_attachments(
        &self,
        prompt: &QueuedPrompt,
        image_limits: Option<ImageLimits>,
        lang: Lang,
    ) -> DownloadResult {
        let mut result = DownloadResult::default();
        if prompt.attachments.len() > MAX_ATTACHMENTS {
            result.errors.push(i18n::too_many_files(lang, MAX_ATTACHMENTS));
        }
        for attachment in prompt.attachments.iter().take(MAX_ATTACHMENTS) {
            if let Some(transcript) = attachment.transcript.clone().filter(|text| !text.trim().is_empty()) {
                result.transcripts.push(transcript);
                continue;
            }
            let _permit = self.permits.acquire().await;
            let directory =
                get_files_dir(&self.daemon.config(), &prompt.conversation).join(ids::generate_token(6));
            if let Err(reason) = self
                .download_attachment(
                    &prompt.origin.bot,
                    attachment,
                    &directory,
                    image_limits,
                    lang,
                    &mut result,
                )
                .await
            {
                drop(tokio::fs::remove_dir_all(&directory).await);
                let reason = escape(&redact::scrub(&reason));
                result.errors.push(match is_voice(attachment) {
                    true => i18n::voice_not_understood(lang, reason),
                    false => i18n::file_not_received(
                        lang,
                        format_inline_code(&sanitize_file_name(attachment.name.as_deref(), attachment.kind)),
                        reason,
                    ),
                });
            }
        }
        result
    }

    async fn download_attachment(
        &self,
        bot: &BotId,
        attachment: &Attachment,
        directory: &Path,
        image_limits: Option<ImageLimits>,
        lang: Lang,
        result: &mut DownloadResult,
    ) -> Result<(), String> {
        let config = self.daemon.config();
        let speech = is_voice(attachment).then(|| speech::get_speech_config(&config, lang)).transpose()?;
        tokio::fs::create_dir_all(directory).await.map_err(|error| error.to_string())?;
        let partial = directory.join(".download");
        let downloaded_name = self.download_with_retry(bot, attachment, &partial, lang).await?;
        let name =
            sanitize_file_name(attachment.name.as_deref().or(downloaded_name.as_deref()), attachment.kind);
        let target_directory = directory.to_owned();
        let rename_file = move || -> std::io::Result<_> {
            let sniffed = infer::get_from_path(&partial)?.filter(|_| !name.contains('.'));
            let name = sniffed.map_or_else(|| name.clone(), |kind| format!("{name}.{}", kind.extension()));
            let path = target_directory.join(&name);
            std::fs::rename(&partial, &path)?;
            Ok((name, path))
        };
        let renamed = tokio::task::spawn_blocking(rename_file).await.map_err(|error| error.to_string())?;
        let (name, path) = renamed.map_err(|error| error.to_string())?;
        if let Some(speech) = speech {
            result.transcripts.push(speech::transcribe(&config, speech, &path, lang).await?);
            drop(tokio::fs::remove_dir_all(directory).await);
            return Ok(());
        }
        let image =
            OptionFuture::from(image_limits.map(|limits| image::fit_to_limits(&config, &path, limits))).await;
        let reason = match &image {
            Some(Err(ImageError::TooManyPixels(width, height))) => {
                Some(i18n::too_many_pixels(lang, width, height, image::MAX_PIXELS / 1_000_000))
            }
            Some(Err(ImageError::Failed(message))) => Some(message.clone()),
            Some(Ok(_) | Err(ImageError::UnsupportedFormat)) | None => None,
        };
        result.errors.extend(
            reason.map(|reason| i18n::passed_as_file(lang, format_inline_code(&name), escape(&reason))),
        );
        result.files.push(ReceivedFile { name, path, image: image.and_then(Result::ok) });
        Ok(())
    }

    async fn download_with_retry(
        &self,
        bot: &BotId,
        attachment: &Attachment,
        path: &Path,
        lang: Lang,
    ) -> Result<Option<String>, String> {
        let limit =
            Some(self.daemon.config().max_attachment_bytes()).filter(|&limit| limit > 0).unwrap_or(u64::MAX);
        let too_large = |limit| match attachment.size {
            Some(size) => i18n::too_large(lang, i18n::format_size(size), i18n::format_size(limit)),
            None => i18n::larger_than(lang, i18n::format_size(limit)),
        };
        if attachment.size.is_some_and(|size| size > limit) {
            return Err(too_large(limit));
        }
        let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(10));
        let mut attempts = 1..;
        loop {
            let outcome = match self.bots.get(bot).platform() {
                Some(platform) => platform.download(attachment, path, limit).await,
                None => Err(PlatformError::Transient(format!("{bot} is not connected"))),
            };
            match outcome {
                Ok(name) => return Ok(name),
                Err(PlatformError::TooLarge(limit)) => return Err(too_large(limit)),
                Err(PlatformError::Transient(_)) if attempts.next() < Some(MAX_DOWNLOAD_ATTEMPTS) => {
                    backoff.wait().await
                }
                Err(PlatformError::RateLimited(wait)) if attempts.next() < Some(MAX_DOWNLOAD_ATTEMPTS) => {
                    clock::sleep(wait.clamp(backoff.next_delay(), MAX_RETRY_DELAY)).await
                }
                Err(error) => return Err(error.to_string()),
            }
        }
    }
}

/// Returns one non-hidden path segment that keeps its extension and that no agent parses as a mention.
fn sanitize_file_name(original: Option<&str>, kind: MediaKind) -> String {
    let last = original.unwrap_or_default().rsplit(['/', '\\']).next().unwrap_or_default();
    let (stem, extension) =
        last.rsplit_once('.').filter(|(_, extension)| extension.len() <= 12).unwrap_or((last, ""));
    let sanitize = |part: &str| {
        let options = sanitize_filename::Options { windows: true, truncate: true, replacement: "_" };
        sanitize_filename::sanitize_with_options(part.trim_matches(['.', ' ']), options)
            .replace(['@', '[', ']'], "_")
    };
    let mut stem = sanitize(stem);
    let extension = sanitize(extension);
    stem.truncate(stem.floor_char_boundary(MAX_NAME_BYTES));
    if stem.is_empty() {
        stem = format!("{kind:?}").to_lowercase();
    }
    if extension.is_empty() { stem } else { format!("{stem}.{extension}") }
}
