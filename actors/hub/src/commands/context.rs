//! One use of a command: who sent it, for which conversation, and with which arguments.

use std::cell::RefCell;
use std::rc::Rc;

use tetherline_protocol::agent::AgentKind;
use tetherline_protocol::chat::{Attachment, Quote};
use tetherline_protocol::hub::Role;
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::lang::Lang;
use tetherline_runtime::clock;

use super::ChatCommands;
use crate::conversation::{Conversation, Event};
use crate::i18n;
use crate::model::{
    Interaction, InteractionKind, InteractionOption, OptionAction, Origin, ProjectContext, QueuedPrompt,
    can_approve, input_parser,
};
use crate::session::{ChatSession, CommandResult, Input, Reply, SessionResult};
use crate::workspace::Workspace;

#[derive(Clone)]
pub struct CommandContext {
    pub commands: Rc<ChatCommands>,
    pub input: Input,
    /// The conversation that the message addressed. It is loaded until the command's first slow step.
    pub conversation: ConversationId,
    /// That conversation's project, and the sender's role in it.
    pub project: ProjectContext,
    pub arguments: String,
    pub language: Lang,
    /// What came with the message, until a prompt takes it.
    pub(super) attachments: Rc<RefCell<(Vec<Attachment>, Option<Quote>)>>,
}

impl CommandContext {
    pub fn new(
        commands: Rc<ChatCommands>,
        session: &ChatSession,
        input: Input,
        conversation: ConversationId,
        project: ProjectContext,
    ) -> Self {
        let language = session.get_conversation_language(&conversation);
        Self {
            commands,
            input,
            conversation,
            project,
            arguments: String::new(),
            language,
            attachments: Rc::default(),
        }
    }

    /// Returns the context for the same command on the conversation `id`, which it loads and authorises.
    pub async fn for_conversation(
        &self,
        session: &mut ChatSession,
        id: ConversationId,
    ) -> SessionResult<Self> {
        let project = session.authorize_conversation(&id, self.origin()).await?;
        Ok(Self { conversation: id, project, ..self.clone() })
    }

    pub fn origin(&self) -> &Origin {
        &self.input.origin
    }

    pub fn set_attachments(&self, attachments: Vec<Attachment>, quote: Option<Quote>) {
        self.attachments.replace((attachments, quote));
    }

    pub fn take_attachments(&self) -> (Vec<Attachment>, Option<Quote>) {
        self.attachments.take()
    }

    pub fn has_unused_attachments(&self) -> bool {
        !self.attachments.borrow().0.is_empty()
    }

    /// Returns the first argument, normalised, and the rest as it was typed.
    pub fn split_subcommand(&self) -> (String, &str) {
        let (word, rest) = input_parser::split_first_word(&self.arguments);
        (input_parser::normalize(word), rest)
    }

    pub fn get_conversation<'a>(&self, session: &'a ChatSession) -> SessionResult<&'a Conversation> {
        session.get(&self.conversation)
    }

    pub fn get_workspace(&self, session: &ChatSession) -> SessionResult<Workspace> {
        session
            .get_workspace(&self.conversation)
            .ok_or_else(|| i18n::no_such_session(self.language, &self.conversation).into())
    }

    pub fn find_agent_kind<'a>(&self, session: &'a ChatSession) -> Option<&'a AgentKind> {
        session.find_agent_kind(&self.get_conversation(session).ok()?.state().agent)
    }

    pub fn get_command_prefix(&self, session: &ChatSession) -> &'static str {
        session.dependencies().bots.get(&self.origin().bot).capabilities().command_prefix
    }

    /// Returns the display name of the conversation's agent, as plain text.
    pub fn get_agent_title(&self, session: &ChatSession) -> String {
        let name = || {
            self.get_conversation(session)
                .map(|conversation| conversation.state().agent.clone())
                .unwrap_or_default()
        };
        self.find_agent_kind(session).map_or_else(name, |kind| kind.title.to_owned())
    }

    pub async fn apply(&self, session: &mut ChatSession, event: impl Into<Event>) -> SessionResult {
        session.load(&self.conversation).await?;
        Ok(session.apply(&self.conversation, event).await?)
    }

    pub fn record_audit(&self, session: &mut ChatSession, action: &str, detail: &str) {
        session.record_audit(&self.project.name, self.origin(), action, detail);
    }

    /// Builds a prompt for the loaded conversation `id`, with the files and the quote of the command's message.
    pub fn build_prompt(&self, session: &ChatSession, id: &ConversationId, text: String) -> QueuedPrompt {
        let (attachments, quote) = self.take_attachments();
        QueuedPrompt::from_message(
            self.origin(),
            text,
            attachments,
            quote.filter(|_| session.is_conversational(id)),
        )
    }

    pub async fn submit_prompt(
        &self,
        session: &mut ChatSession,
        id: &ConversationId,
        text: String,
    ) -> CommandResult {
        session.load(id).await?;
        let prompt = self.build_prompt(session, id, text);
        session.submit_prompt(&self.input, id, prompt).await
    }

    pub fn require_role(&self, role: Role) -> SessionResult {
        match role {
            _ if self.project.role >= role => Ok(()),
            Role::Owner => Err(i18n::owners_only(self.language).into()),
            Role::Member | Role::Guest => Err(i18n::not_for_guests(self.language).into()),
        }
    }

    /// Guards whatever lets the agent act unasked.
    pub fn require_approver(&self) -> SessionResult {
        if can_approve(&self.project, self.project.role) { Ok(()) } else { self.require_role(Role::Owner) }
    }

    /// Offers `choices`, each a label and a command line, as buttons or numbers under `text`.
    pub async fn show_menu(
        &self,
        session: &mut ChatSession,
        text: String,
        choices: impl IntoIterator<Item = (String, String)>,
    ) -> CommandResult {
        let options: Vec<_> = choices
            .into_iter()
            .map(|(label, line)| InteractionOption::new(label, OptionAction::Command(line)))
            .collect();
        if options.is_empty() {
            return Ok(text.into());
        }
        self.open_interaction(session, InteractionKind::Menu, text, options).await
    }

    pub async fn request_confirmation(
        &self,
        session: &mut ChatSession,
        text: String,
        proceed: InteractionOption,
    ) -> CommandResult {
        let cancel = InteractionOption::new(i18n::cancel(self.language), OptionAction::Cancel);
        self.open_interaction(session, InteractionKind::Confirmation, text, vec![proceed, cancel]).await
    }

    pub async fn open_interaction(
        &self,
        session: &mut ChatSession,
        kind: InteractionKind,
        text: String,
        options: Vec<InteractionOption>,
    ) -> CommandResult {
        session.disable_text_replies(&self.conversation, |_| true);
        let interaction = Interaction::new(
            self.conversation.clone(),
            &self.project.name,
            self.origin(),
            kind,
            text,
            clock::now(),
        );
        session.open_interaction(interaction.with_options(options), "").await?;
        Ok(Reply::None)
    }
}
