//! `tetherline scale-picture FROM TO SIDE BYTES`. A decoded image may need 500 MB, so scaling runs in its own
//! process and running out of memory does not kill the daemon.

use std::ffi::OsString;
use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult, Rgb, RgbImage};

pub const COMMAND: &str = "scale-picture";
const JPEG_QUALITY: u8 = 85;

#[derive(Parser)]
struct ScaleArgs {
    from: PathBuf,
    to: PathBuf,
    max_side: u32,
    max_bytes: u64,
}

/// The arguments begin with [`COMMAND`].
pub fn main(arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let scaled = ScaleArgs::parse_from(arguments).run().inspect_err(|error| eprintln!("{error}"));
    scaled.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

impl ScaleArgs {
    fn run(&self) -> ImageResult<()> {
        let mut decoder = ImageReader::open(&self.from)?.with_guessed_format()?.into_decoder()?;
        let orientation = decoder.orientation()?;
        let image = DynamicImage::from_decoder(decoder)?;
        let mut side = image.width().max(image.height()).min(self.max_side);
        loop {
            let mut scaled = image.thumbnail(side, side);
            scaled.apply_orientation(orientation);
            let encoder =
                JpegEncoder::new_with_quality(BufWriter::new(File::create(&self.to)?), JPEG_QUALITY);
            flatten_on_white(scaled).write_with_encoder(encoder)?;
            if self.to.metadata()?.len() <= self.max_bytes || side <= 64 {
                return Ok(());
            }
            side = side * 3 / 4;
        }
    }
}

/// Composites `image` on white: JPEG has no transparency, and transparent pixels are often stored as black,
/// which would hide black text.
fn flatten_on_white(image: DynamicImage) -> RgbImage {
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|colour| (255 - (255 - colour) * alpha / 255) as u8))
    })
}
