//! The config file, in cc-connect's format: what it resolves to, how it is read, and how it is
//! changed. The types here have every default applied and every `${VAR}` and `~` expanded.

mod edit;
mod load;
mod platform;
mod prices;
mod project;
mod provider;
mod settings;

pub use self::edit::*;
pub use self::load::*;
pub use self::platform::*;
pub use self::prices::*;
pub use self::project::*;
pub use self::provider::*;
pub use self::settings::*;

/// A config that documents every key but those of single adapters.
pub const EXAMPLE_CONFIG: &str = include_str!("../config.example.toml");
