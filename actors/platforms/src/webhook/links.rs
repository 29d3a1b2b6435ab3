//! Unguessable, expiring links to files, for platforms that fetch media instead of taking uploads.

use std::fs::Metadata;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use actix_web::body::SizedStream;
use actix_web::http::header;
use anyhow::Context;
use percent_encoding::percent_decode_str;
use tetherline_protocol::chat::Upload;
use tetherline_protocol::options::{OptionSpec, ValueType};
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_protocol::{HOUR, Millis};
use tetherline_runtime::clock;
use tetherline_runtime::net::percent_encode;
use tokio::fs;
use tokio_util::io::ReaderStream;
use url::Url;

use super::{Endpoint, HandlerResult, HttpError, Request, Response, signature};
use crate::context::AdapterContext;

const LINK_TTL: Millis = 24 * HOUR;
const CLEANUP_INTERVAL: Duration = Duration::from_secs(3600);
const PATH_PREFIX: &str = "files/";

pub const PUBLIC_URL: OptionSpec = OptionSpec::optional(
    "public_url",
    ValueType::Text,
    "The webhook's public HTTPS address, for links to files",
);

/// Copies of files in a directory, each named by its token, so that links survive a restart.
pub struct FileLinks {
    directory: PathBuf,
    secret: String,
    /// The route's public URL.
    public_url: Option<String>,
}

impl FileLinks {
    pub fn from_context(context: &AdapterContext, endpoint: &Endpoint, secret: &str) -> anyhow::Result<Self> {
        let public_url = context
            .options
            .get_str(PUBLIC_URL.name)
            .map(|url| resolve_route_url(url, endpoint))
            .transpose()?;
        let directory = context.data_dir.join("links").join(percent_encode(context.bot.as_str()).to_string());
        Ok(Self::new(directory, secret, public_url))
    }

    pub(super) fn new(directory: PathBuf, secret: &str, public_url: Option<String>) -> Self {
        Self { directory, secret: secret.to_owned(), public_url }
    }

    pub fn has_public_url(&self) -> bool {
        self.public_url.is_some()
    }

    /// Returns the file's URL, which is the same for each try of an upload.
    pub async fn publish(&self, file: &Upload) -> PlatformResult<String> {
        let missing_url_error =
            || PlatformError::Permanent("set `public_url` to send files to this chat".to_owned());
        let public_url = self.public_url.as_ref().ok_or_else(missing_url_error)?;
        Ok(format!(
            "{public_url}/{PATH_PREFIX}{}/{}",
            self.store_file(file).await?,
            percent_encode(&file.name)
        ))
    }

    /// Copies `file` into the directory, and returns its token.
    pub async fn store_file(&self, file: &Upload) -> PlatformResult<String> {
        let token =
            hex::encode(signature::hmac_sha256(&self.secret, format!("link {}", file.key).as_bytes()));
        let copy = async {
            fs::create_dir_all(&self.directory).await?;
            // Not `fs::copy`, which on macOS keeps the original's age.
            let mut copy = fs::File::create(self.directory.join(&token)).await?;
            tokio::io::copy(&mut fs::File::open(&file.path).await?, &mut copy).await
        };
        copy.await
            .map_err(|error| PlatformError::Transient(format!("cannot copy {}: {error}", file.name)))?;
        Ok(token)
    }

    /// The path and the size of a file that has not expired.
    pub async fn find_file(&self, token: &str) -> Option<(PathBuf, u64)> {
        hex::decode_to_slice(token, &mut [0; 32]).ok()?;
        let path = self.directory.join(token);
        let metadata = fs::metadata(&path).await.ok().filter(is_unexpired)?;
        Some((path, metadata.len()))
    }

    pub async fn serve_file(&self, request: &Request) -> HandlerResult {
        let link = request.subpath.strip_prefix(PATH_PREFIX).and_then(|link| link.split_once('/'));
        let (token, name) = link.filter(|_| self.has_public_url()).ok_or(HttpError::NotFound)?;
        let (path, size) = self.find_file(token).await.ok_or(HttpError::NotFound)?;
        let file = fs::File::open(path).await.map_err(|_| HttpError::NotFound)?;
        let mime = mime_guess::from_path(&*percent_decode_str(name).decode_utf8_lossy());
        Ok(Response::Ok()
            .content_type(mime.first_or_octet_stream())
            // An agent wrote the file, so a browser must never run it as a page of this host.
            .insert_header((header::CONTENT_SECURITY_POLICY, "sandbox"))
            .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
            .insert_header((header::CONTENT_DISPOSITION, "attachment"))
            .insert_header((header::CACHE_CONTROL, "private"))
            .body(SizedStream::new(size, ReaderStream::new(file))))
    }

    /// Runs `work`, and deletes expired files periodically until it completes.
    pub async fn run_with_cleanup<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            result = work => result,
            never = self.run_cleanup_loop() => match never {},
        }
    }

    async fn run_cleanup_loop(&self) -> ! {
        loop {
            if let Ok(mut entries) = fs::read_dir(&self.directory).await {
                while let Ok(Some(entry)) = entries.next_entry().await {
                    if entry.metadata().await.is_ok_and(|metadata| !is_unexpired(&metadata)) {
                        let _ = fs::remove_file(entry.path()).await;
                    }
                }
            }
            clock::sleep(CLEANUP_INTERVAL).await;
        }
    }
}

/// `public_url` is either the full URL of the webhook or only its origin.
pub(super) fn resolve_route_url(public_url: &str, endpoint: &Endpoint) -> anyhow::Result<String> {
    let url = Url::parse(public_url).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
    let url = url.context("`public_url` must be an address such as https://bot.example.com")?;
    let path = if url.path() == "/" { endpoint.path() } else { "" };
    Ok(format!("{}{path}", url.as_str().trim_end_matches('/')))
}

fn is_unexpired(file: &Metadata) -> bool {
    let modified_at = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    modified_at
        .is_some_and(|modified_at| clock::now() < clock::to_millis(modified_at).saturating_add(LINK_TTL))
}
