//! What each dialect shows, and what holds for any input.

mod examples;
mod oracle;
mod properties;
