//! Generates IDs and tokens.

use rand::seq::IndexedRandom;
use sha2::{Digest, Sha256};
use tetherline_protocol::ids::{ConversationId, InteractionId, RunId};

/// Without the letters and digits that are mistaken for each other.
const READABLE_ALPHABET: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
const DIGITS: &[u8] = b"23456789";
const LETTERS: &[u8] = b"abcdefghjkmnpqrstuvwxyz";

fn generate_string(alphabet: &[u8], length: usize) -> String {
    (0..length).filter_map(|_| alphabet.choose(&mut rand::rng())).map(|&byte| char::from(byte)).collect()
}

pub fn generate_token(length: usize) -> String {
    generate_string(READABLE_ALPHABET, length)
}

/// It starts with a letter, so no prefix of it reads as a number in a list.
pub fn generate_conversation_id() -> ConversationId {
    (generate_string(LETTERS, 1) + &generate_token(7)).into()
}

/// A digit and a dash come first, as in no tool's name and no session's id.
pub fn generate_interaction_id() -> InteractionId {
    format!("{}-{}", generate_string(DIGITS, 1), generate_token(6)).into()
}

pub fn parse_interaction_id(word: &str) -> Option<InteractionId> {
    let (digit, rest) = word.split_once('-')?;
    let is_valid =
        digit.len() == 1 && digit.parse::<u8>().is_ok() && rest.chars().all(|c| c.is_ascii_alphanumeric());
    is_valid.then(|| word.to_ascii_lowercase().into())
}

pub fn generate_run_id() -> RunId {
    generate_token(12).into()
}

/// Returns the SHA-256 hex digest that is stored instead of a token or code.
pub fn hash_secret(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
