//! Request bodies: a sequence of byte buffers and files, streamed with a known length.

use std::path::{Path, PathBuf};

use actix_http::body::{BoxBody, SizedStream};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future, stream};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use super::{NetError, NetResult};

const CHUNK_BYTES: usize = 64 * 1024;

#[derive(Clone)]
pub(super) enum BodyPart {
    Bytes(Bytes),
    File(PathBuf),
}

/// Opens `parts` as the body for one attempt. Returns the body and its length.
pub(super) async fn open(parts: &[BodyPart]) -> NetResult<(BoxBody, u64)> {
    if let [BodyPart::Bytes(bytes)] = parts {
        return Ok((BoxBody::new(bytes.clone()), bytes.len() as u64));
    }
    let mut streams = Vec::new();
    let mut length = 0;
    for part in parts {
        streams.push(match part {
            BodyPart::Bytes(bytes) => {
                length += bytes.len() as u64;
                stream::once(future::ok(bytes.clone())).boxed_local()
            }
            BodyPart::File(path) => {
                let read_error =
                    |error| NetError::Invalid(format!("cannot read {}: {error}", path.display()));
                let file = tokio::fs::File::open(path).await.map_err(read_error)?;
                let size = file.metadata().await.map_err(read_error)?.len();
                length += size;
                ReaderStream::with_capacity(file.take(size), CHUNK_BYTES).boxed_local()
            }
        });
    }
    // awc takes an empty chunk for the end of the body.
    let chunks = stream::iter(streams).flatten().try_filter(|chunk| future::ready(!chunk.is_empty()));
    Ok((BoxBody::new(SizedStream::new(length, chunks)), length))
}

/// A `multipart/form-data` body.
pub struct Multipart {
    subtype: &'static str,
    boundary: String,
    parts: Vec<BodyPart>,
}

impl Default for Multipart {
    fn default() -> Self {
        Self { subtype: "form-data", boundary: format!("{:032x}", rand::random::<u128>()), parts: Vec::new() }
    }
}

impl Multipart {
    /// Sends it as `multipart/related`, which Google's uploads take.
    pub fn related(self) -> Self {
        Self { subtype: "related", ..self }
    }

    pub fn text(self, field: &str, value: impl ToString) -> Self {
        self.add_part(field, String::new(), BodyPart::Bytes(value.to_string().into()))
    }

    pub fn file(self, field: &str, name: &str, mime: &str, path: &Path) -> Self {
        self.add_part(field, format_file_headers(name, mime), BodyPart::File(path.to_owned()))
    }

    pub fn bytes(self, field: &str, name: &str, mime: &str, bytes: impl Into<Bytes>) -> Self {
        self.add_part(field, format_file_headers(name, mime), BodyPart::Bytes(bytes.into()))
    }

    fn add_part(mut self, field: &str, extra_headers: String, content: BodyPart) -> Self {
        let boundary = &self.boundary;
        let field = escape_header_value(field);
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"{field}\"{extra_headers}\r\n\r\n"
        );
        self.parts.extend([BodyPart::Bytes(head.into()), content, BodyPart::Bytes("\r\n".into())]);
        self
    }

    /// Returns the content type and the body parts.
    pub(super) fn finish(mut self) -> (String, Vec<BodyPart>) {
        self.parts.push(BodyPart::Bytes(format!("--{}--\r\n", self.boundary).into()));
        (format!("multipart/{}; boundary={}", self.subtype, self.boundary), self.parts)
    }
}

fn format_file_headers(name: &str, mime: &str) -> String {
    format!("; filename=\"{}\"\r\nContent-Type: {}", escape_header_value(name), escape_header_value(mime))
}

/// Escapes as browsers do, so that a name cannot end its header.
fn escape_header_value(text: &str) -> String {
    text.replace('"', "%22").replace('\\', "%5C").replace('\r', "%0D").replace('\n', "%0A")
}
