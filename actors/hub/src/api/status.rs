//! Describes the daemon, its projects and its conversations.

use futures_util::future::join_all;
use tetherline_config::Config;
use tetherline_protocol::hub::{AgentChoice, ConversationInfo, HubResult, ProjectChoice, Role, Status};
use tetherline_runtime::health;
use tetherline_store::conversations::{self, Conversation};
use tetherline_store::{Connection, chats, interactions, outbox, quarantine, usage};

use super::HubApi;
use crate::agent_pool::get_max_live;
use crate::model::ConversationStatus;
use crate::{persistence, scheduler};

impl HubApi {
    pub(super) async fn build_status(&self) -> HubResult<Status> {
        let config = self.daemon.config();
        join_all(config.projects.iter().map(|project| self.agents.report_project_health(project))).await;
        let read_counts = |db: &_| {
            Ok((outbox::summarize(db)?, interactions::count_open(db)?, usage::list_recent_days(db)?))
        };
        let (outbox, open_requests, days) = self.read(read_counts).await?;
        Ok(Status {
            parts: health::list_components(),
            agents: self.describe_conversations(list_live_conversations).await?,
            max_live: get_max_live(&config, None),
            waiting_turns: self.agents.count_waiting(),
            open_requests,
            outbox,
            schedules: self.read(scheduler::list_job_statuses).await?,
            restarts: health::list_restarts(),
            days,
            quarantined: self.read(quarantine::list_rows).await?,
            has_owner: self.access.has_owner(&config),
        })
    }

    pub(super) async fn list_project_choices(&self) -> Vec<ProjectChoice> {
        let config = self.daemon.config();
        let choices = config.projects.iter().map(async |project| {
            let agents =
                self.agents.list_available(project, Role::Owner).await.into_iter().map(|kind| AgentChoice {
                    name: kind.name.to_owned(),
                    title: kind.title.to_owned(),
                    modes: kind.modes.iter().map(|mode| mode.name.to_owned()).collect(),
                });
            ProjectChoice {
                name: project.name.clone(),
                work_dir: project.program.work_dir.clone(),
                agents: agents.collect(),
            }
        });
        join_all(choices).await
    }

    pub(super) async fn describe_conversations(
        &self,
        query: impl FnOnce(&Connection) -> tetherline_store::Result<Vec<Conversation>> + Send + 'static,
    ) -> HubResult<Vec<ConversationInfo>> {
        let rows: Vec<_> = self
            .read(move |db| query(db)?.into_iter().map(|row| Ok((chats::get(db, row.chat)?, row))).collect())
            .await?;
        let config = self.daemon.config();
        Ok(rows
            .into_iter()
            .filter_map(|(chat, row)| Some(describe_conversation(&config, &chat?, row)))
            .collect())
    }
}

/// A title is a prompt, so only those of owners are included.
fn list_live_conversations(db: &Connection) -> tetherline_store::Result<Vec<Conversation>> {
    let hide_title = |row: Conversation| {
        if row.is_owner_only { row } else { Conversation { name: None, last_prompt: String::new(), ..row } }
    };
    Ok(conversations::list_active(db)?.into_iter().filter(|row| row.run.is_some()).map(hide_title).collect())
}

fn describe_conversation(config: &Config, chat: &chats::Chat, row: Conversation) -> ConversationInfo {
    let project = config.find_project(&row.project);
    let status = persistence::decode_status(&row);
    ConversationInfo {
        title: row.title().to_owned(),
        chat: chat.key.to_string(),
        work_dir: row
            .work_dir
            .or_else(|| project.map(|project| project.program.work_dir.clone()))
            .unwrap_or_default(),
        remote: project.is_some_and(|project| !project.runners.is_empty()),
        state: status.into(),
        waiting_for_slot: status == ConversationStatus::WaitingForSlot,
        updated: row.updated,
        id: row.id,
        project: row.project,
        agent: row.agent,
    }
}
