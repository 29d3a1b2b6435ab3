//! Scales an image to an agent's limits.

use std::io::BufReader;
use std::path::Path;
use std::time::Duration;

use image::{ImageFormat, ImageReader};
use tetherline_config::Config;
use tetherline_protocol::agent::{Image, ImageLimits};
use tetherline_runtime::os;
use tokio::sync::Mutex;

use super::scaler;
use crate::subprocess;

/// A larger image is not decoded, since a small file can decode to gigabytes.
pub const MAX_PIXELS: u64 = 64_000_000;
const SCALE_TIMEOUT: Duration = Duration::from_secs(5 * 60);

pub enum ImageError {
    /// The file is not an image in a format that agents accept.
    UnsupportedFormat,
    TooManyPixels(u32, u32),
    Failed(String),
}

impl<E: std::error::Error> From<E> for ImageError {
    fn from(error: E) -> Self {
        Self::Failed(error.to_string())
    }
}

/// Returns the image at `path` if it is within `limits`, otherwise a scaled copy in the same directory.
pub async fn fit_to_limits(config: &Config, path: &Path, limits: ImageLimits) -> Result<Image, ImageError> {
    let original = path.to_owned();
    if let Some(image) =
        tokio::task::spawn_blocking(move || use_original_if_within_limits(&original, limits)).await??
    {
        return Ok(image);
    }
    static SCALER_LOCK: Mutex<()> = Mutex::const_new(());
    let _guard = SCALER_LOCK.lock().await;
    let mut command = subprocess::build_command(config, os::current_executable()?);
    let copy = path.with_added_extension("scaled.jpg");
    command.arg(scaler::COMMAND).args([path, &copy]);
    command.args([limits.max_side.to_string(), limits.max_bytes.to_string()]);
    match subprocess::run_command(&mut command, SCALE_TIMEOUT, 0).await?.into_result() {
        Ok(_) => Ok(Image { path: copy, mime: "image/jpeg".to_owned() }),
        Err(error) => Err(ImageError::Failed(error.lines().next().unwrap_or_default().to_owned())),
    }
}

/// `None` if it has to be scaled.
fn use_original_if_within_limits(path: &Path, limits: ImageLimits) -> Result<Option<Image>, ImageError> {
    let reader = ImageReader::new(BufReader::new(std::fs::File::open(path)?)).with_guessed_format()?;
    let supported = [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP];
    let format =
        reader.format().filter(|format| supported.contains(format)).ok_or(ImageError::UnsupportedFormat)?;
    let (width, height) = reader.into_dimensions()?;
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        return Err(ImageError::TooManyPixels(width, height));
    }
    let fits = width.max(height) <= limits.max_side && path.metadata()?.len() <= limits.max_bytes;
    Ok(fits.then(|| Image { path: path.to_owned(), mime: format.to_mime_type().to_owned() }))
}
