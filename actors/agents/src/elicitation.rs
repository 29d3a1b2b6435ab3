//! MCP elicitation: converts a server's form to questions, and the replies to typed values.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tetherline_protocol::agent::{
    AgentEvent, Answer, Choice, ChoiceKind, GrantScope, Notice, Question, QuestionOption, Request,
    RequestDetail, RequestSubject,
};
use tetherline_protocol::ids::RequestId;

use crate::driver::DriverOutput;
use crate::rpc::JsonFields;

const ACCEPT: &str = "accept";
const DECLINE: &str = "decline";
/// The option that omits an optional field.
const SKIP_LABEL: &str = "(skip)";

#[derive(Serialize, Deserialize)]
pub struct Elicitation {
    #[serde(rename = "server")]
    server: String,
    #[serde(rename = "message")]
    message: String,
    #[serde(rename = "url")]
    url: Option<String>,
    #[serde(rename = "schema")]
    schema: Value,
}

impl Elicitation {
    /// `params` holds the request's `message` and, in URL mode, its `url`.
    pub fn new(server: &str, params: &Value, schema: &Value) -> Self {
        Self {
            server: server.to_owned(),
            message: params.str_field("message").to_owned(),
            url: params["url"].as_str().map(str::to_owned),
            schema: schema.clone(),
        }
    }

    /// A request without fields is a confirmation, which no grant may answer.
    pub fn build_subject(&self) -> RequestSubject {
        let mut questions: Vec<_> =
            self.list_fields().map(|(name, field)| self.build_question(name, field)).collect();
        if let Some(first) = questions.first_mut() {
            first.text = format!("{}: {}\n{}", self.server, self.message, first.text);
            return RequestSubject::Questions(questions);
        }
        let mut details = vec![RequestDetail::Note(self.message.clone())];
        details.extend(self.url.clone().map(|value| RequestDetail::Field { name: "url".into(), value }));
        let choices = [(ACCEPT, ChoiceKind::AllowOnce), (DECLINE, ChoiceKind::Deny)]
            .map(|(id, kind)| Choice { id: id.into(), label: None, kind });
        RequestSubject::Permission {
            tool: format!("mcp__{}", self.server),
            details,
            choices: choices.into(),
            scope: GrantScope::Reserved,
        }
    }

    /// Returns the MCP result for `answer`. If a reply is invalid, reports the error, repeats the request
    /// `id` and returns `None`.
    pub fn resolve_answer(
        &self,
        id: &RequestId,
        answer: &Answer,
        output: &mut DriverOutput,
    ) -> Option<Value> {
        let content = match answer {
            Answer::Replies(replies) => self.parse_replies(replies),
            Answer::Chosen { choice, .. } if choice == ACCEPT && self.url.is_some() => {
                return Some(json!({"action": ACCEPT}));
            }
            Answer::Chosen { choice, .. } if choice == ACCEPT => Ok(Map::new()),
            _ => return Some(json!({"action": DECLINE})),
        };
        match content {
            Ok(content) => Some(json!({"action": ACCEPT, "content": content})),
            Err(error) => {
                output.push_event(AgentEvent::Notice(Notice::Warning(error)));
                output.push_request(Request { id: id.clone(), subject: self.build_subject() }, Vec::new());
                None
            }
        }
    }

    fn list_fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema["properties"].as_object().into_iter().flatten()
    }

    fn is_required(&self, name: &str) -> bool {
        self.schema.array_field("required").iter().any(|required| required == name)
    }

    fn build_question(&self, name: &str, field: &Value) -> Question {
        let title = field["title"].as_str().unwrap_or(name);
        let text = field["description"].as_str().map_or(title.into(), |detail| format!("{title}: {detail}"));
        let mut labels: Vec<_> = list_options(field).into_iter().map(|(label, _)| label).collect();
        let free_text = labels.is_empty();
        labels.extend((!self.is_required(name)).then(|| SKIP_LABEL.to_owned()));
        let options = labels.into_iter().map(|label| QuestionOption { label, description: None }).collect();
        Question { text, options, multiple: field["type"] == "array", free_text }
    }

    fn parse_replies(&self, replies: &[Vec<String>]) -> Result<Map<String, Value>, String> {
        let mut content = Map::new();
        for ((name, field), reply) in self.list_fields().zip(replies) {
            let values = reply.iter().filter(|text| self.is_required(name) || *text != SKIP_LABEL);
            let values: Result<Vec<_>, _> = values.map(|text| parse_value(field, text)).collect();
            let mut values = values.map_err(|expected| format!("the field \"{name}\" must be {expected}"))?;
            let is_list = field["type"] == "array" && !values.is_empty();
            let value = if is_list { Some(values.into()) } else { values.pop() };
            content.extend(value.map(|value| (name.clone(), value)));
        }
        Ok(content)
    }
}

/// The labels and values of a boolean or an enumeration, or nothing for any other `field`.
fn list_options(field: &Value) -> Vec<(String, Value)> {
    if field["type"] == "boolean" {
        return [true, false].map(|value| (value.to_string(), value.into())).into();
    }
    let field = field.get("items").unwrap_or(field);
    let names = field.array_field("enumNames");
    let plain = field.array_field("enum").iter().enumerate().map(|(index, value)| (names.get(index), value));
    let titled = field.array_field("oneOf").iter().chain(field.array_field("anyOf"));
    let options = plain.chain(titled.map(|option| (option.get("title"), &option["const"])));
    options
        .map(|(title, value)| {
            let label = title.and_then(Value::as_str).or(value.as_str());
            (label.map_or_else(|| value.to_string(), str::to_owned), value.clone())
        })
        .collect()
}

/// The error describes the expected value.
fn parse_value(field: &Value, text: &str) -> Result<Value, &'static str> {
    let options = list_options(field);
    if !options.is_empty() {
        let option = options.into_iter().find(|(label, _)| label == text);
        return option.map(|(_, value)| value).ok_or("one of its options");
    }
    match field.str_field("type") {
        "integer" => text.trim().parse::<i64>().map(Value::from).map_err(|_| "an integer"),
        "number" => text.trim().parse().map(Value::Number).map_err(|_| "a number"),
        _ => Ok(text.into()),
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    fn resolve_replies(schema: Value, replies: &[&[&str]]) -> (Option<Value>, Vec<AgentEvent>) {
        let replies = replies.iter().map(|reply| reply.iter().map(ToString::to_string).collect()).collect();
        let mut output = DriverOutput::default();
        let form = Elicitation::new("shop", &json!({"message": "Order"}), &schema);
        (form.resolve_answer(&"1".into(), &Answer::Replies(replies), &mut output), output.events)
    }

    #[test]
    fn replies_are_converted_to_field_types() {
        let schema = json!({"properties": {
            "a": {"type": "integer"},
            "b": {"type": "boolean"},
            "c": {"type": "string", "oneOf": [{"const": "eu", "title": "Europe"}]},
            "d": {"type": "array", "items": {"enum": ["x", "y", "z"]}},
            "e": {"type": "string"},
            "f": {"type": "number"},
        }});
        let replies: [&[&str]; 6] = [&["3"], &["false"], &["Europe"], &["x", "z"], &[SKIP_LABEL], &["1.5"]];
        let content = json!({"a": 3, "b": false, "c": "eu", "d": ["x", "z"], "f": 1.5});
        assert_eq!(
            resolve_replies(schema, &replies).0,
            Some(json!({"action": "accept", "content": content}))
        );
    }

    #[test]
    fn invalid_reply_repeats_the_request() {
        let (result, events) =
            resolve_replies(json!({"properties": {"count": {"type": "integer"}}}), &[&["many"]]);
        assert_eq!(result, None);
        assert_matches!(&events[..], [AgentEvent::Notice(Notice::Warning(error)), AgentEvent::InputRequested(_)]
            if error == "the field \"count\" must be an integer");
    }

    #[test]
    fn url_request_shows_url_and_is_reserved() {
        let params = json!({"mode": "url", "message": "Sign in", "url": "https://example.com/login"});
        let url = RequestDetail::Field { name: "url".into(), value: "https://example.com/login".into() };
        assert_matches!(Elicitation::new("shop", &params, &Value::Null).build_subject(),
            RequestSubject::Permission { details, scope: GrantScope::Reserved, .. } if details.contains(&url));
    }
}
