//! Records of the protocol's agent types.

use std::path::PathBuf;

use tetherline_protocol::agent::{
    AgentCommand, Answer, ChoiceKind, Image, Prompt, Question, QuestionOption, Settings,
};
use tetherline_protocol::ids::RequestId;

use super::Persist;

crate::record! {
    struct AgentSettingsRecord for Settings {
        optional {
            "mode" => mode: Option<String>,
            "model" => model: Option<String>,
            "effort" => effort: Option<String>,
            "sandbox" => sandbox: Option<String>,
            "no_grants" => no_grants: bool,
            "is_external" => is_external: bool,
            "allow_rules" => allow_rules: Vec<String>,
        }
    }

    enum AgentCommandRecord for AgentCommand {
        "Prompt" => Prompt(prompt: Prompt),
        "Steer" => Steer(prompt: Prompt),
        "Compact" => Compact,
        "Answer" => Answer { "request" => request: RequestId, "answer" => answer: Answer },
        "Interrupt" => Interrupt,
        "StopBackground" => StopBackground,
        "Configure" => Configure(settings: Settings),
        "HostReply" => HostReply { "call" => call: RequestId, "result" => result: Result<String, String> },
    }

    struct PromptRecord for Prompt {
        required { "text" => text: String, "images" => images: Vec<Image>, "literal" => literal: bool }
        optional { "files" => files: Vec<PathBuf> }
    }

    struct ImageRecord for Image {
        required { "path" => path: PathBuf, "mime" => mime: String }
    }

    enum AnswerRecord for Answer {
        "Chosen" => Chosen { "choice" => choice: String, "reason" => reason: Option<String> },
        "Replies" => Replies(replies: Vec<Vec<String>>),
        "Declined" => Declined { "reason" => reason: String },
    }

    enum ChoiceKindRecord for ChoiceKind {
        "AllowOnce" => AllowOnce,
        "Deny" => Deny,
        "AllowAlways" => AllowAlways,
        "AllowEdits" => AllowEdits,
        "DenyAndStop" => DenyAndStop,
        "Other" => Other,
    }

    struct QuestionRecord for Question {
        required {
            "text" => text: String,
            "options" => options: Vec<QuestionOption>,
            "multiple" => multiple: bool,
            "free_text" => free_text: bool,
        }
    }

    struct QuestionOptionRecord for QuestionOption {
        required { "label" => label: String }
        optional { "description" => description: Option<String> }
    }
}

impl Default for AgentSettingsRecord {
    fn default() -> Self {
        Settings::default().to_record()
    }
}
