//! Reads the duration of a voice note, which some platforms require with an upload.

use std::io::SeekFrom;

use tetherline_protocol::chat::{MediaKind, Upload};
use tokio::io::{AsyncReadExt, AsyncSeekExt};

const MAX_OGG_PAGE_BYTES: u64 = 65_307;
const SAMPLES_PER_MILLISECOND: u64 = 48;

/// In milliseconds, from the last Ogg page. `None` unless the upload is a voice note in Ogg.
pub async fn read_duration_ms(upload: &Upload) -> Option<u64> {
    if upload.kind != MediaKind::Voice {
        return None;
    }
    let mut file = tokio::fs::File::open(&upload.path).await.ok()?;
    file.seek(SeekFrom::Start(upload.size.saturating_sub(MAX_OGG_PAGE_BYTES))).await.ok()?;
    let mut tail = Vec::new();
    file.take(MAX_OGG_PAGE_BYTES).read_to_end(&mut tail).await.ok()?;
    let page = tail.windows(14).rfind(|head| head.starts_with(b"OggS\0"))?;
    Some((u64::from_le_bytes(*page.last_chunk()?) / SAMPLES_PER_MILLISECOND).max(1))
}
