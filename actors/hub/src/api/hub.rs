//! The [`Hub`] interface of the command line and the web app.

use async_trait::async_trait;
use subtle::ConstantTimeEq;
use tetherline_protocol::chat::Address;
use tetherline_protocol::hub::{
    Activity, Caller, ConversationInfo, HistoryPage, Hub, HubError, HubResult, InteractionInfo, NewTask,
    Pairing, ProjectChoice, Role, SendRequest, Status, TERMINAL, WEB,
};
use tetherline_protocol::ids::{ChatKey, ConversationId};
use tetherline_runtime::redact;
use tetherline_store::{Durability, chats, conversations, history, interactions, pairings};

use super::{HubApi, build_project_not_found, build_session_not_found, to_hub_error};
use crate::access::pairing::{self, RedeemResult};
use crate::i18n::{self, to_plain_text};
use crate::model::{Interaction, Run, can_use_agent, ids};
use crate::persistence::{self, UnitOfWork};
use crate::session::{NewConversation, SessionMessage};

impl HubApi {
    /// The web app and the API reach only the conversations of owners.
    async fn get_owner_conversation(&self, id: &ConversationId) -> HubResult<conversations::Conversation> {
        let requested = id.clone();
        let row = self.read(move |db| conversations::get(db, &requested)).await?;
        row.filter(|row| row.is_owner_only).ok_or_else(|| build_session_not_found(id))
    }

    fn validate_task(&self, task: &NewTask) -> HubResult<NewConversation> {
        let config = self.daemon.config();
        let project =
            config.find_project(&task.project).ok_or_else(|| build_project_not_found(&task.project))?;
        let agent = task.agent.as_deref().unwrap_or(&project.program.kind);
        let kind = self.agents.find_kind(agent).filter(|kind| can_use_agent(project, kind, Role::Owner));
        let kind =
            kind.ok_or_else(|| HubError::NotFound(format!("there is no agent `{agent}` in this project")))?;
        let find_mode = |mode: &String| {
            kind.find_mode(mode)
                .ok_or_else(|| HubError::NotFound(format!("{} has no mode `{mode}`", kind.title)))
        };
        Ok(NewConversation {
            project: project.name.clone(),
            agent: kind.name.to_owned(),
            mode: task.mode.as_ref().map(find_mode).transpose()?.map(|mode| mode.name.to_owned()),
            actor: task.bot.to_string(),
        })
    }
}

#[async_trait(?Send)]
impl Hub for HubApi {
    async fn get_status(&self) -> HubResult<Status> {
        self.build_status().await
    }

    async fn list_projects(&self) -> Vec<ProjectChoice> {
        self.list_project_choices().await
    }

    async fn list_conversations(&self, limit: usize) -> HubResult<Vec<ConversationInfo>> {
        self.describe_conversations(move |db| conversations::find_recent(db, limit, |row| row.is_owner_only))
            .await
    }

    async fn get_conversation(&self, id: &ConversationId) -> HubResult<ConversationInfo> {
        let row = self.get_owner_conversation(id).await?;
        self.describe_conversations(move |_| Ok(vec![row]))
            .await?
            .pop()
            .ok_or_else(|| build_session_not_found(id))
    }

    async fn get_history_before(
        &self,
        id: &ConversationId,
        before: Option<i64>,
        limit: usize,
    ) -> HubResult<HistoryPage> {
        let id = self.get_owner_conversation(id).await?.id;
        self.read(move |db| history::get_page_before(db, &id, before, limit)).await
    }

    async fn get_history_after(
        &self,
        id: &ConversationId,
        after: i64,
        limit: usize,
    ) -> HubResult<HistoryPage> {
        let id = self.get_owner_conversation(id).await?.id;
        self.read(move |db| history::get_page_after(db, &id, after, limit)).await
    }

    async fn list_open_interactions(&self, id: &ConversationId) -> HubResult<Vec<InteractionInfo>> {
        let chat = self.get_owner_conversation(id).await?.chat;
        let open = self.read(move |db| interactions::list_open_in_chat::<Interaction>(db, chat)).await?;
        let describe = |interaction: Interaction| InteractionInfo {
            buttons: interaction.build_buttons(),
            free_text: interaction.accepts_text(),
            text: redact::scrub(&interaction.text).into_owned(),
            id: interaction.id,
        };
        Ok(open
            .into_iter()
            .filter(|interaction| interaction.conversation == *id && !interaction.buttons_only)
            .map(describe)
            .collect())
    }

    async fn create_conversation(&self, task: NewTask) -> HubResult<ConversationId> {
        let request = self.validate_task(&task)?;
        let key = ChatKey { bot: task.bot, chat: task.chat.clone(), thread: None, user: None };
        let create_chat = move |db: &_| chats::get_or_create(db, &key, &Address::private(task.chat));
        let chat = self.database.write(Durability::Committed, create_chat).await.map_err(to_hub_error)?;
        self.call_session(chat, |reply| SessionMessage::CreateConversation { request, reply }).await
    }

    fn subscribe(&self, subscriber: Box<dyn Fn(&Activity) -> bool>) {
        self.subscribers.borrow_mut().push(subscriber);
    }

    async fn create_pairing_code(&self, role: Role, project: Option<String>) -> HubResult<String> {
        let config = self.daemon.config();
        let find_project =
            |name: String| config.find_project(&name).ok_or_else(|| build_project_not_found(&name));
        let project = project.map(find_project).transpose()?.map(|project| project.name.clone());
        pairing::issue_code(&self.database, role, project).await.map_err(to_hub_error)
    }

    async fn redeem_for_device(&self, code: &str) -> HubResult<()> {
        let is_for_daemon_owner = |role, project: Option<&str>| role == Role::Owner && project.is_none();
        let language = self.daemon.config().language.unwrap_or_default();
        match pairing::redeem_code(&self.database, &self.access, WEB, code, is_for_daemon_owner)
            .await
            .map_err(to_hub_error)?
        {
            RedeemResult::Accepted { .. } => Ok(()),
            RedeemResult::Invalid => Err(HubError::Refused(to_plain_text(&i18n::wrong_code(language)))),
            RedeemResult::RateLimited => {
                Err(HubError::Refused(to_plain_text(&i18n::too_many_guesses(language))))
            }
        }
    }

    async fn list_pairings(&self) -> HubResult<Vec<Pairing>> {
        self.read(pairings::list).await
    }

    async fn unpair(&self, identifier: &str) -> HubResult<usize> {
        let mut removed = self.list_pairings().await?;
        removed.retain(|pairing| pairing::matches_user(pairing, identifier));
        let removed_count = removed.len();
        pairing::update_pairings(&self.database, &self.access, TERMINAL.into(), Vec::new(), removed)
            .await
            .map_err(to_hub_error)?;
        Ok(removed_count)
    }

    async fn revoke_device(&self, id: &str) -> HubResult<()> {
        pairing::revoke_device(&self.database, &self.access, id.into()).await.map_err(to_hub_error)
    }

    async fn authenticate_agent(&self, token: &str) -> HubResult<ConversationId> {
        let id = ConversationId::from(token.split('.').next().unwrap_or_default());
        let stored = self.read(move |db| persistence::load_conversation(db, &id)).await?;
        let has_token =
            |run: &Run| bool::from(run.token_digest.as_bytes().ct_eq(ids::hash_secret(token).as_bytes()));
        let stored = stored.filter(|stored| stored.run.as_ref().is_some_and(has_token));
        stored
            .map(|stored| stored.state.id)
            .ok_or_else(|| HubError::Refused("this token belongs to no running agent".into()))
    }

    async fn send(&self, caller: Caller, request: SendRequest) -> HubResult<String> {
        if request.text.trim().is_empty() && request.files.is_empty() {
            return Err(HubError::Refused("there is nothing to send: give a text, --file or --image".into()));
        }
        let (chat, caller) = self.authorize_destination(&caller, &request.to).await?;
        self.call_session(chat, |reply| SessionMessage::Send { request: Box::new(request), caller, reply })
            .await
    }

    async fn record_audit(&self, actor: &str, action: &str, detail: &str) -> HubResult<()> {
        let mut unit = UnitOfWork::default();
        unit.record_audit(None, actor.to_owned(), action, detail);
        unit.commit(&self.database).await.map_err(to_hub_error)
    }
}
