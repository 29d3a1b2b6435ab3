//! Cursor's extension methods: questions, plans, the to-do list and generated images.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tetherline_protocol::agent::{
    AgentEvent, Answer, Choice, ChoiceKind, Progress, Question, QuestionOption, RequestSubject, Todo,
    TodoState,
};

use super::entry::Quirk;
use super::permission::ResponseKind;
use super::session::AcpSession;
use crate::driver::DriverOutput;
use crate::rpc::JsonFields;

const ACCEPTED: &str = "accepted";
const REJECTED: &str = "rejected";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CursorQuestion {
    #[serde(rename = "id")]
    id: String,
    #[serde(rename = "prompt")]
    prompt: String,
    #[serde(rename = "options")]
    options: Vec<CursorOption>,
    #[serde(rename = "allowMultiple")]
    allow_multiple: bool,
}

#[derive(Serialize, Deserialize)]
struct CursorOption {
    #[serde(rename = "id")]
    id: String,
    #[serde(rename = "label")]
    label: String,
}

pub fn parse_questions(params: &Value) -> (ResponseKind, RequestSubject) {
    let cursor_questions: Vec<CursorQuestion> =
        Deserialize::deserialize(&params["questions"]).unwrap_or_default();
    let option = |cursor_option: &CursorOption| QuestionOption {
        label: cursor_option.label.clone(),
        description: None,
    };
    let questions = cursor_questions.iter().map(|question| Question {
        text: question.prompt.clone(),
        options: question.options.iter().map(option).collect(),
        multiple: question.allow_multiple,
        free_text: false,
    });
    let subject = RequestSubject::Questions(questions.collect());
    (ResponseKind::CursorQuestions(cursor_questions), subject)
}

pub fn build_answers_response(questions: &[CursorQuestion], answer: &Answer) -> Value {
    let Answer::Replies(replies) = answer else {
        return json!({"outcome": {"outcome": "skipped"}});
    };
    let answers = questions.iter().zip(replies).map(|(question, labels)| {
        let selected = question.options.iter().filter(|option| labels.contains(&option.label));
        json!({"questionId": question.id, "selectedOptionIds": selected.map(|option| &option.id).collect::<Vec<_>>()})
    });
    json!({"outcome": {"outcome": "answered", "answers": answers.collect::<Vec<_>>()}})
}

pub fn parse_plan(params: &Value) -> (ResponseKind, RequestSubject) {
    let choices = [(ACCEPTED, ChoiceKind::AllowOnce), (REJECTED, ChoiceKind::Deny)];
    let choices = choices.map(|(id, kind)| Choice { id: id.to_owned(), label: None, kind });
    (
        ResponseKind::CursorPlan,
        RequestSubject::Plan { plan: params.str_field("plan").to_owned(), choices: choices.into() },
    )
}

pub fn build_plan_response(answer: &Answer) -> Value {
    let outcome = match answer {
        Answer::Chosen { choice, .. } if choice == ACCEPTED => json!({"outcome": ACCEPTED}),
        Answer::Chosen { reason: Some(reason), .. } | Answer::Declined { reason } => {
            json!({"outcome": REJECTED, "reason": reason})
        }
        _ => json!({"outcome": REJECTED}),
    };
    json!({"outcome": outcome})
}

impl AcpSession {
    /// Handles the Cursor methods that need no user response. Returns `false` for any other `method`.
    pub(super) fn handle_cursor_notification(
        &mut self,
        method: &str,
        params: &Value,
        output: &mut DriverOutput,
    ) -> bool {
        match method {
            _ if self.catalog_entry().quirk != Quirk::Cursor => return false,
            "cursor/update_todos" => self.update_todos(params, output),
            "cursor/generate_image" if self.is_prompting() => {
                output.events.extend(params["filePath"].as_str().map(|path| AgentEvent::Image(path.into())));
            }
            "cursor/generate_image" | "cursor/task" => {}
            _ => return false,
        }
        true
    }

    fn update_todos(&mut self, params: &Value, output: &mut DriverOutput) {
        if params["merge"] != true {
            self.todos.clear();
        }
        for item in params.array_field("todos") {
            let state = match item.str_field("status") {
                "completed" | "cancelled" => TodoState::Done,
                "in_progress" => TodoState::Active,
                _ => TodoState::Pending,
            };
            let todo = Todo { text: item.str_field("content").to_owned(), state };
            match self.todos.iter_mut().find(|(id, _)| id == item.str_field("id")) {
                Some((_, existing)) => *existing = todo,
                None => self.todos.push((item.str_field("id").to_owned(), todo)),
            }
        }
        output.push_progress(Progress::Todos(self.todos.iter().map(|(_, todo)| todo.clone()).collect()));
    }
}
