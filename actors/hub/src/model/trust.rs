//! Directory trust: an agent starts in a directory that supplies its own settings only after an owner
//! has confirmed exactly those settings.

use tetherline_protocol::agent::DirectorySettings;

/// Identifies one version of a directory's settings for one agent kind.
pub fn build_trust_key(agent: &str, settings: &DirectorySettings) -> String {
    format!("{agent} {} {}", settings.digest, settings.directory.display())
}
