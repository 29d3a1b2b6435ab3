//! Infrastructure shared by all actors: supervision, the clock, health, redaction and the network layer.

pub mod accept;
pub mod actor;
pub mod backoff;
pub mod clock;
#[cfg(debug_assertions)]
pub mod fault_injection;
pub mod health;
pub mod net;
pub mod offload;
pub mod os;
pub mod redact;
pub mod socket;
