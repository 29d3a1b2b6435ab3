//! The optional platform features that conformance cases depend on.

use tetherline_fixtures::simulator::{MediaKind, Simulator, Transport};

use super::get_capabilities;

#[derive(Debug, PartialEq)]
pub struct Features {
    pub groups: bool,
    pub threads: bool,
    pub quotes: bool,
    /// The platform sends requests to the daemon, which must authenticate them.
    pub inbound_requests: bool,
    /// The daemon holds a socket or a long poll open.
    pub persistent_connection: bool,
    pub token_expiry: bool,
    pub format_rejection: bool,
    pub idempotent_send: bool,
    pub incoming_images: bool,
    pub incoming_files: bool,
    pub incoming_voice: bool,
    pub outgoing_images: bool,
    pub outgoing_files: bool,
    /// Audio is sent as a voice message or as a file.
    pub outgoing_audio: bool,
}

impl Features {
    pub const ALL: Self = Self {
        groups: true,
        threads: true,
        quotes: true,
        inbound_requests: true,
        persistent_connection: true,
        token_expiry: true,
        format_rejection: true,
        idempotent_send: true,
        incoming_images: true,
        incoming_files: true,
        incoming_voice: true,
        outgoing_images: true,
        outgoing_files: true,
        outgoing_audio: true,
    };

    /// Derives the features from the adapter's capabilities and the profile of `simulator`.
    pub fn from_simulator(simulator: &dyn Simulator) -> Self {
        let profile = simulator.profile();
        let capabilities = get_capabilities(simulator);
        Self {
            groups: capabilities.groups,
            threads: capabilities.threads,
            quotes: profile.supports_quotes,
            inbound_requests: profile.transport == Transport::Webhook || profile.accepts_connections,
            persistent_connection: profile.transport != Transport::Webhook,
            token_expiry: profile.expiring_tokens,
            format_rejection: profile.rejects_markup,
            idempotent_send: capabilities.idempotent,
            incoming_images: profile.inbound_media.contains(&MediaKind::Image),
            incoming_files: profile.inbound_media.contains(&MediaKind::File),
            incoming_voice: profile.inbound_media.contains(&MediaKind::Voice),
            outgoing_images: capabilities.max_image_bytes > 0,
            outgoing_files: capabilities.max_file_bytes > 0,
            outgoing_audio: capabilities.max_voice_bytes > 0 || capabilities.max_file_bytes > 0,
        }
    }
}
