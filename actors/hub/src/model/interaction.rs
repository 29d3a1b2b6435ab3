//! Anything that waits for a user's choice: an agent's request, a confirmation or a menu.

use tetherline_config::Config;
use tetherline_protocol::agent::{ChoiceKind, Question};
use tetherline_protocol::chat::{Address, Button, ButtonStyle, Message};
use tetherline_protocol::hub::Role;
use tetherline_protocol::ids::{BotId, ConversationId, InteractionId, RequestId};
use tetherline_protocol::{DAY, HOUR, MINUTE, Millis};
use tetherline_runtime::redact;

use super::{GitStep, GrantTarget, InboxItem, Origin, RoleSource, StagedFile, can_approve, ids};

#[derive(Clone, Debug, PartialEq)]
pub struct Interaction {
    pub id: InteractionId,
    pub conversation: ConversationId,
    pub project: String,
    pub requester: Origin,
    pub kind: InteractionKind,
    pub owners_only: bool,
    /// Markdown.
    pub text: String,
    pub options: Vec<InteractionOption>,
    /// Where its cards were sent.
    pub destinations: Vec<(BotId, Address)>,
    /// Later messages have made a typed reply ambiguous, so only its buttons still answer it.
    pub buttons_only: bool,
    pub opened_at: Millis,
}

#[derive(Clone, Debug, PartialEq)]
pub enum InteractionKind {
    /// A permission or a plan. Its first option allows and its second denies.
    Approval {
        request: RequestId,
        summary: String,
    },
    /// The first of `questions` that has no entry in `replies`.
    Question {
        request: RequestId,
        questions: Vec<Question>,
        replies: Vec<Vec<String>>,
    },
    /// The daemon's own yes-or-no question. Its first option proceeds and its second cancels.
    Confirmation,
    /// What may be done about a failed turn.
    Recovery,
    Menu,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InteractionOption {
    pub label: String,
    pub action: OptionAction,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OptionAction {
    /// One of the agent's own choices.
    Choose {
        choice: String,
        kind: ChoiceKind,
    },
    /// Refuses a request that came with no choice to deny.
    Decline,
    /// Allows by `choice` now, and grants `target` for the rest of the conversation.
    Grant {
        choice: String,
        target: GrantTarget,
    },
    /// The option's label answers a question.
    Select,
    /// Runs this line as if the user had typed it.
    Command(String),
    /// Prompts the agent to continue.
    Continue,
    ContinueAt(Millis),
    ContinueWithProvider(String),
    /// Gives up `lost_session`, which cannot be resumed, and runs the `prompt` that waited for it.
    ResetContext {
        prompt: String,
        lost_session: Option<String>,
    },
    /// Gives the dialogue of that conversation to this one's agent.
    CopyTranscript(ConversationId),
    /// Runs stale messages.
    Run(Vec<InboxItem>),
    SendFile(StagedFile),
    /// Applies the undo plan that has this digest.
    Restore(String),
    /// Applies `step`, if its plan still has this `digest`.
    Git {
        step: GitStep,
        digest: String,
    },
    /// Sends this text to the agent.
    Prompt(String),
    /// Trusts the version of a directory's settings that has this key.
    TrustDirectory(String),
    /// Deletes the conversation.
    Delete,
    /// Deletes the conversation and its worktree, if the paths to be lost still have this digest.
    DeleteWorktree(String),
    /// Queues the message as a prompt, without parsing it as a command.
    SendPrompt(Message),
    Cancel,
}

/// What a user typed or pressed, before it is matched to an option.
#[derive(Clone, Debug, PartialEq)]
pub enum UserResponse {
    /// Option numbers, counted from 1.
    Numbers(Vec<usize>),
    Allow,
    AllowAll,
    /// With an optional reason.
    Deny(Option<String>),
    Text(String),
}

/// A response that was authorised and matched to an interaction's options.
#[derive(Clone, Debug, PartialEq)]
pub struct UserDecision {
    pub by: Origin,
    pub action: OptionAction,
    /// The labels of the chosen options, or the text that was typed.
    pub labels: Vec<String>,
    /// Why the request is denied.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CloseReason {
    Answered,
    Expired,
    Withdrawn,
}

/// The data of one of the daemon's buttons. Its prefixes `a:` and `c:` live on in sent messages.
pub enum ButtonAction {
    Respond(InteractionId, UserResponse),
    Command(String),
}

impl ButtonAction {
    pub fn parse(data: &str) -> Option<Self> {
        match data.split_once(':')? {
            ("a", rest) => {
                let (id, number) = rest.split_once(':')?;
                Some(Self::Respond(id.into(), UserResponse::Numbers(vec![number.parse().ok()?])))
            }
            ("c", command) => Some(Self::Command(command.to_owned())),
            _ => None,
        }
    }
}

/// Builds a button that runs `command` as the user who presses it.
pub fn build_command_button(label: String, command: &str, style: ButtonStyle) -> Button {
    Button { label, data: format!("c:{command}"), style }
}

impl CloseReason {
    /// Returns the stored form.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Answered => "answered",
            Self::Expired => "expired",
            Self::Withdrawn => "withdrawn",
        }
    }
}

impl InteractionOption {
    pub fn new(label: impl Into<String>, action: OptionAction) -> Self {
        Self { label: label.into(), action }
    }
}

impl OptionAction {
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::Choose { kind: ChoiceKind::Deny | ChoiceKind::DenyAndStop, .. }
                | Self::Decline
                | Self::Cancel
        )
    }
}

impl Interaction {
    pub fn new(
        conversation: ConversationId,
        project: &str,
        requester: &Origin,
        kind: InteractionKind,
        text: String,
        now: Millis,
    ) -> Self {
        Self {
            id: ids::generate_interaction_id(),
            conversation,
            project: project.to_owned(),
            requester: requester.clone(),
            kind,
            owners_only: false,
            text,
            options: Vec::new(),
            destinations: Vec::new(),
            buttons_only: false,
            opened_at: now,
        }
    }

    pub fn with_options(self, options: impl IntoIterator<Item = InteractionOption>) -> Self {
        Self { options: options.into_iter().collect(), ..self }
    }

    /// Returns the id of the agent's request that this shows.
    pub fn get_request_id(&self) -> Option<&RequestId> {
        match &self.kind {
            InteractionKind::Approval { request, .. } | InteractionKind::Question { request, .. } => {
                Some(request)
            }
            InteractionKind::Confirmation | InteractionKind::Recovery | InteractionKind::Menu => None,
        }
    }

    pub fn is_agent_request(&self) -> bool {
        self.get_request_id().is_some()
    }

    /// Returns the key of the settings, if this is a confirmation to trust a directory.
    pub fn get_trust_key(&self) -> Option<&str> {
        match &self.options.first()?.action {
            OptionAction::TrustDirectory(key) => Some(key),
            _ => None,
        }
    }

    fn get_question(&self) -> Option<&Question> {
        match &self.kind {
            InteractionKind::Question { questions, replies, .. } => questions.get(replies.len()),
            _ => None,
        }
    }

    /// Returns one line of plain text, for a list of open requests.
    pub fn get_summary(&self) -> &str {
        match &self.kind {
            InteractionKind::Approval { summary, .. } => summary,
            _ => self.get_question().map_or("", |question| &question.text),
        }
    }

    pub fn accepts_text(&self) -> bool {
        self.get_question().is_some_and(|question| question.free_text)
    }

    fn is_yes_or_no(&self) -> bool {
        matches!(self.kind, InteractionKind::Approval { .. } | InteractionKind::Confirmation)
    }

    /// Whether a user sees this next to the messages of `conversation`. A chat app shows all of a chat's
    /// conversations together, and a client that targets one shows only that one.
    pub fn is_shown_with(&self, conversation: &ConversationId) -> bool {
        self.requester.target_conversation().is_none_or(|target| target == conversation)
    }

    /// Returns how long this stays open once it is delivered.
    pub fn get_ttl(&self) -> Millis {
        match self.kind {
            InteractionKind::Approval { .. } | InteractionKind::Question { .. } => HOUR,
            InteractionKind::Menu => 30 * MINUTE,
            InteractionKind::Confirmation | InteractionKind::Recovery => 7 * DAY,
        }
    }

    /// Returns with whose rights a prompt runs when `responder` chooses it. Recovered work keeps its requester's.
    pub fn get_prompter(&self, responder: &Origin) -> Origin {
        if self.kind != InteractionKind::Recovery || self.requester.is_same_user(responder) {
            return responder.clone();
        }
        Origin {
            event: responder.event.clone().filter(|_| self.requester.bot == responder.bot),
            ..self.requester.clone()
        }
    }

    /// Returns the options that `response` selects, or `None` if it is no response to this.
    pub fn resolve_options(&self, response: &UserResponse) -> Option<Vec<&InteractionOption>> {
        let option = match response {
            UserResponse::Numbers(numbers) => {
                let is_allowed =
                    numbers.len() == 1 || self.get_question().is_some_and(|question| question.multiple);
                return numbers
                    .iter()
                    .map(|number| self.options.get(number.checked_sub(1)?).filter(|_| is_allowed))
                    .collect();
            }
            UserResponse::Text(_) => return self.accepts_text().then(Vec::new),
            UserResponse::Allow => self.options.first().filter(|_| self.is_yes_or_no()),
            UserResponse::Deny(_) => self.options.get(1).filter(|_| self.is_yes_or_no()),
            UserResponse::AllowAll => self.options.iter().find(|option| {
                matches!(option.action, OptionAction::Grant { target: GrantTarget::AllTools, .. })
            }),
        };
        option.map(|option| vec![option])
    }

    pub fn build_buttons(&self) -> Vec<Button> {
        let build_button = |(number, option): (usize, &InteractionOption)| Button {
            label: redact::scrub(&option.label).into_owned(),
            data: format!("a:{}:{number}", self.id),
            style: match (self.is_yes_or_no(), number) {
                (true, 1) => ButtonStyle::Primary,
                (true, 2) => ButtonStyle::Danger,
                _ => ButtonStyle::Normal,
            },
        };
        (1..).zip(&self.options).map(build_button).collect()
    }

    /// Whether `responder` may answer this, by the roles as they are now.
    pub fn can_be_answered_by(&self, config: &Config, roles: &dyn RoleSource, responder: &Origin) -> bool {
        let Some(project) = config.find_project(&self.project) else { return false };
        let Some(role) = roles.get_role(project, responder) else { return false };
        let is_own = self.requester.is_same_user(responder) && !self.owners_only;
        match self.kind {
            InteractionKind::Approval { .. } => role == Role::Owner || (is_own && can_approve(project, role)),
            InteractionKind::Confirmation if self.owners_only => role == Role::Owner,
            InteractionKind::Question { .. } | InteractionKind::Recovery => is_own || role == Role::Owner,
            InteractionKind::Confirmation | InteractionKind::Menu => {
                is_own || responder.target_conversation() == Some(&self.conversation)
            }
        }
    }
}
