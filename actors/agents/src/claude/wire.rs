//! The subset of Claude Code's output messages that the driver decodes.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// What is read of every line. The large parts are decoded only where they are needed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Envelope<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    #[serde(borrow)]
    pub subtype: Cow<'a, str>,
    pub session_id: Option<&'a str>,
    /// Set on the lines of a subagent.
    pub parent_tool_use_id: Option<&'a RawValue>,
    pub event: Option<StreamEvent<'a>>,
    pub message: Option<&'a RawValue>,
    pub tool_use_result: Option<&'a RawValue>,
    pub command_uuid: Option<&'a str>,
    pub state: Option<&'a RawValue>,
    pub error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StreamEvent<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    pub delta: Delta,
    pub usage: Option<TokenUsage>,
}

#[derive(Default, Deserialize)]
pub struct Delta {
    pub text: Option<String>,
    pub thinking: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    pub id: Option<String>,
    pub model: Option<String>,
    pub content: Vec<Block>,
    pub usage: Option<TokenUsage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Block {
    #[serde(rename = "type")]
    pub kind: String,
    pub id: String,
    pub tool_use_id: String,
    pub name: String,
    pub input: Value,
    pub content: Value,
    pub is_error: Option<bool>,
}

#[derive(Default, Deserialize)]
pub struct TokenUsage {
    input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl TokenUsage {
    pub fn total_input(&self) -> u64 {
        let parts = [self.input_tokens, self.cache_creation_input_tokens, self.cache_read_input_tokens];
        parts.into_iter().flatten().fold(0, u64::saturating_add)
    }

    pub fn get_cached_input(&self) -> u64 {
        self.cache_read_input_tokens.unwrap_or(0)
    }

    pub fn total_output(&self) -> u64 {
        self.output_tokens.unwrap_or(0)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TurnResult {
    pub subtype: String,
    pub is_error: bool,
    pub result: Option<String>,
    pub errors: Vec<String>,
    pub terminal_reason: Option<String>,
    pub api_error_status: Option<u64>,
    pub user_message_uuids: Vec<String>,
    pub origin: Value,
    pub total_cost_usd: Option<f64>,
    pub usage: Option<TokenUsage>,
    #[serde(rename = "modelUsage")]
    pub models: BTreeMap<String, ModelUsage>,
}

/// The session's running totals for one model, which include sub-agents and internal calls.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelUsage {
    pub context_window: Option<u64>,
    input_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
    output_tokens: u64,
}

/// Returns the input, cached input and output totals over `models`.
pub fn sum_model_tokens(models: &BTreeMap<String, ModelUsage>) -> [u64; 3] {
    let sum = |get_count: fn(&ModelUsage) -> u64| models.values().map(get_count).fold(0, u64::saturating_add);
    let cached_input = sum(|model| model.cache_read_input_tokens);
    let uncached_input = sum(|model| model.input_tokens.saturating_add(model.cache_creation_input_tokens));
    [uncached_input.saturating_add(cached_input), cached_input, sum(|model| model.output_tokens)]
}

pub fn decode<'a, T: Deserialize<'a>>(part: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(part?.get()).ok()
}

/// The text of a message's `content`, which is a string or a list of blocks.
pub fn extract_text(content: &Value) -> Cow<'_, str> {
    content.as_str().map(Cow::Borrowed).unwrap_or_else(|| {
        let blocks = content.as_array().into_iter().flatten();
        blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n").into()
    })
}
