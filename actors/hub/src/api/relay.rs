//! One project sends a prompt to another, and waits a limited time for the answer.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use tetherline_markup::escape;
use tetherline_protocol::chat::Purpose;
use tetherline_protocol::hub::{Caller, Destination, HubError, HubResult};
use tetherline_runtime::clock;
use tokio::sync::oneshot;

use super::{HubApi, build_project_not_found, to_hub_error};
use crate::i18n::{self, to_plain_text};
use crate::model::{ActingContext, AutomatedPrompt, InboxItem, OutboundText, PromptSource, RoleSource};
use crate::persistence::UnitOfWork;

const NOTICE_EXCERPT_CHARS: usize = 500;

/// The callers that wait, by ticket. After a restart the answer reaches only the chat.
pub(super) type PendingRelays = RefCell<HashMap<u64, oneshot::Sender<Result<String, String>>>>;

struct RelayRoute {
    target: ActingContext,
    /// The sending project, or the command line.
    sender: String,
    /// How many projects have passed the message on, this one included.
    depth: u32,
}

impl HubApi {
    /// Runs `text` as a turn of the project that `to` names, and returns its answer.
    pub async fn relay(&self, caller: Caller, to: Destination, text: String) -> HubResult<String> {
        let RelayRoute { target, sender, depth } = match caller {
            Caller::Owner => RelayRoute {
                target: self.resolve_acting_context(&caller, &to).await?,
                sender: "the command line".to_owned(),
                depth: 1,
            },
            Caller::Agent(_) => self.route_agent_relay(&caller, to).await?,
        };
        let ActingContext { chat, origin, project, lang, .. } = target;
        let ticket = rand::random();
        let excerpt = escape(&i18n::truncate_redacted(&text, NOTICE_EXCERPT_CHARS));
        let notice = i18n::schedule::relayed(lang, escape(&sender), escape(&project), excerpt);
        let task = AutomatedPrompt::new(
            &project,
            format!("[Relayed from {sender}]\n{text}"),
            PromptSource::Relay { depth, ticket },
        );
        let mut unit = UnitOfWork::default();
        unit.enqueue_outbound(&origin.bot, &origin.address, OutboundText::new(Purpose::Notice, lang, notice));
        unit.record_audit(Some(&project), sender, "relay", &text);
        unit.add_inbox_item(chat, InboxItem::from_task(&origin, task, clock::now()));
        let (reply, answer) = oneshot::channel();
        self.pending_relays.borrow_mut().retain(|_, caller| !caller.is_closed());
        self.pending_relays.borrow_mut().insert(ticket, reply);
        unit.commit(&self.database).await.map_err(to_hub_error)?;
        let timeout_secs = Some(self.daemon.config().relay.timeout_secs).filter(|seconds| *seconds > 0);
        tokio::select! {
            answer = answer => answer.map_err(to_hub_error)?.map_err(|reason| to_hub_error(format!("{project} gave no answer: {reason}"))),
            () = clock::sleep(timeout_secs.map_or(Duration::MAX, Duration::from_secs)) => {
                Ok(format!("{project} is still working; its answer will go to its chat."))
            }
        }
    }

    pub(crate) fn complete_relay(&self, ticket: u64, result: Result<String, String>) {
        if let Some(caller) = self.pending_relays.borrow_mut().remove(&ticket) {
            drop(caller.send(result.map_err(|reason| to_plain_text(&reason))));
        }
    }

    async fn route_agent_relay(&self, caller: &Caller, to: Destination) -> HubResult<RelayRoute> {
        let config = self.daemon.config();
        let own = self.resolve_acting_context(caller, &Destination::default()).await?;
        let name = to.project.unwrap_or_default();
        let project = config.find_project(&name).ok_or_else(|| build_project_not_found(&name))?;
        let depth = match own.task.as_ref().map(|task| &task.source) {
            Some(PromptSource::Relay { depth, .. }) => depth + 1,
            _ => 1,
        };
        let max_depth = config.relay.max_depth;
        let sender = own.project.clone();
        let target = if depth > max_depth {
            Err(format!(
                "this message has been relayed {max_depth} times, which is the limit; answer it yourself"
            ))
        } else if project.name == sender {
            Err("a project cannot relay to itself".to_owned())
        } else if self.access.get_role(project, &own.origin).is_some() {
            Ok(ActingContext { project: project.name.clone(), ..own })
        } else if self.access.is_daemon_owner(&config, &own.origin) {
            let to = Destination {
                project: Some(project.name.clone()),
                session: to.session,
                ..Destination::default()
            };
            Ok(self.resolve_acting_context(&Caller::Owner, &to).await?)
        } else {
            Err(format!(
                "{} does not serve this person here, and only an owner of all projects may reach its other chats",
                project.name
            ))
        };
        Ok(RelayRoute { target: target.map_err(HubError::Refused)?, sender, depth })
    }
}
