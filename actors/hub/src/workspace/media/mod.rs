//! Files, images and voice: downloads what users send, and stages what is sent to them.

mod download;
mod image;
pub mod scaler;
mod speech;
mod staging;

pub use self::download::Downloader;
pub use self::staging::StagingOptions;
