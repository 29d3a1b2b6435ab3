//! The digest of the launch parameters that cannot change without a new agent process.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::json;
use sha2::{Digest, Sha256};
use tetherline_protocol::agent::{AgentKind, Program, Settings};

/// The first 64 bits of a SHA-256 digest. Changing the digested JSON restarts every agent that runs
/// during an update.
pub fn compute_fingerprint(program: &Program, settings: &Settings, kind: &AgentKind) -> u64 {
    let provider = program.provider.as_ref().map(|provider| {
        json!([
            provider.name,
            provider.api_key,
            provider.base_url,
            provider.model,
            provider.env,
            provider.headers
        ])
    });
    let [model, effort] = [&settings.model, &settings.effort]
        .map(|value| value.as_ref().filter(|_| !kind.capabilities.live_model));
    let parameters = json!([
        program.cmd,
        program.work_dir.to_string_lossy(),
        program.env,
        program.runner,
        program.options.0,
        provider,
        settings.sandbox,
        settings.no_grants,
        (!kind.capabilities.live_settings).then_some([settings.mode.as_ref(), model, effort]),
    ]);
    Sha256::digest(parameters.to_string()).first_chunk().copied().map_or(0, u64::from_be_bytes)
}

pub fn matches_fingerprint(stored: u64, program: &Program, settings: &Settings, kind: &AgentKind) -> bool {
    stored == compute_fingerprint(program, settings, kind)
        || stored == compute_format_1_hash(program, settings, kind)
}

/// Format 1 stored this value. It is compared but never stored. If the standard library's algorithm
/// changes, the comparison fails and the next prompt resumes the session in a new process.
fn compute_format_1_hash(program: &Program, settings: &Settings, kind: &AgentKind) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&program.cmd, &program.work_dir, &program.env, &program.runner, &program.options.0).hash(&mut hasher);
    program
        .provider
        .as_ref()
        .map(|provider| {
            (
                &provider.name,
                &provider.api_key,
                &provider.base_url,
                &provider.model,
                &provider.env,
                &provider.headers,
            )
        })
        .hash(&mut hasher);
    (&settings.sandbox, settings.no_grants).hash(&mut hasher);
    (!kind.capabilities.live_settings)
        .then_some((&settings.mode, &settings.model, &settings.effort))
        .hash(&mut hasher);
    hasher.finish()
}
