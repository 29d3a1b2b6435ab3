//! A message's segments, from an array or from a string of CQ codes.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use crate::string_or_number::StringOrNumber;

#[derive(Debug, PartialEq, Deserialize)]
pub struct Segment {
    #[serde(rename = "type")]
    pub kind: String,
    data: Option<HashMap<String, StringOrNumber>>,
}

impl Segment {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.data.as_ref()?.get(key)?.non_empty()
    }

    fn new<'a>(kind: &str, pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let data = pairs.map(|(key, value)| (key.to_owned(), StringOrNumber(unescape(value)))).collect();
        Self { kind: kind.to_owned(), data: Some(data) }
    }
}

/// CQ codes are parsed only in a string `message`, never in the text segments of an array.
pub fn parse_segments(message: &Value) -> Vec<Segment> {
    match message {
        Value::String(codes) => parse_cq_codes(codes),
        Value::Array(items) => items.iter().filter_map(|item| Segment::deserialize(item).ok()).collect(),
        _ => Vec::new(),
    }
}

fn parse_cq_codes(mut rest: &str) -> Vec<Segment> {
    let text = |text| Segment::new("text", [("text", text)].into_iter());
    let mut segments = Vec::new();
    while let Some((before, after)) = rest.split_once("[CQ:")
        && let Some((code, after)) = after.split_once(']')
    {
        let (kind, pairs) = code.split_once(',').unwrap_or((code, ""));
        segments.extend([
            text(before),
            Segment::new(kind, pairs.split(',').filter_map(|pair| pair.split_once('='))),
        ]);
        rest = after;
    }
    segments.push(text(rest));
    segments
}

fn unescape(text: &str) -> String {
    text.replace("&#91;", "[").replace("&#93;", "]").replace("&#44;", ",").replace("&amp;", "&")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cq_codes_and_arrays_parse_to_the_same_segments() {
        let codes =
            json!("a &#91;CQ:at,qq=1&#93; &amp;#91;[CQ:image,url=http://a/?b=1&#44;2&amp;c] [CQ:open");
        let array = json!([
            {"type": "text", "data": {"text": "a [CQ:at,qq=1] &#91;"}},
            {"type": "image", "data": {"url": "http://a/?b=1,2&c"}},
            {"type": "text", "data": {"text": " [CQ:open"}},
        ]);
        assert_eq!(parse_segments(&codes), parse_segments(&array));
    }
}
