//! Changes to a conversation's settings and grants.

use tetherline_config::Project;
use tetherline_protocol::agent::{AgentCommand, AgentKind};
use tetherline_protocol::hub::Role;

use super::Transition;
use crate::conversation::Update;
use crate::i18n;
use crate::model::{Continuation, GrantTarget, Origin, Requester, can_approve};

const FILES_RESTORED_PREFIX: &str =
    "[The user has put files back as they were earlier. Read them again before you rely on them.]";

impl Transition<'_> {
    pub(super) fn apply_update(&mut self, update: Update) {
        let project = self.get_project();
        let state = &mut self.conversation.state;
        match update {
            Update::Name(name) => state.name = Some(name),
            Update::Mode { mode, by } => self.set_mode(mode, &by),
            Update::Model(model) => state.settings.model = model,
            Update::Effort(effort) => state.settings.effort = Some(effort),
            Update::Sandbox(sandbox) => state.settings.sandbox = Some(sandbox),
            Update::Grant { target, by } => self.add_grant(target, &by),
            Update::RevokeGrants => self.revoke_grants(),
            Update::ChosenLanguage(language) => state.language.chosen = language,
            Update::DetectedLanguage(language) => state.language.detected = Some(language),
            Update::ScheduleContinuation { due_at, origin } => {
                state.continuation = Some(Continuation { due_at, origin: *origin });
            }
            Update::PromptPrefix(prefix) => state.prompt_prefix = prefix,
            Update::ResetContext => {
                state.agent_session = None;
                state.fork_of = None;
                state.is_context_lost = false;
                // The new context stays where it begins, even if a runner that has left the config returns.
                let runners = project.map(|project| project.runners.as_slice()).unwrap_or_default();
                state.runner.take_if(|name| runners.iter().all(|runner| runner.name != *name));
            }
            Update::FilesRestored { redo } => {
                state.undo = Some(redo);
                state.prompt_prefix = Some(FILES_RESTORED_PREFIX.to_owned());
            }
            Update::Recipient { origin, notice } => {
                state.last_requester = Some(Requester { origin: Origin::clone(&origin), role: Role::Owner });
                if let Some(notice) = notice {
                    self.send_notice(&origin, notice);
                }
            }
        }
    }

    /// Whoever picks a mode expects it, not an earlier "allow all", to decide what is asked.
    fn set_mode(&mut self, mode: String, by: &Origin) {
        self.revoke_grants();
        let state = &mut self.conversation.state;
        state.grants.granted_by.clear();
        if !self.context.agent_kind.is_some_and(|kind| kind.is_restricted_mode(&mode)) {
            state.grants.add_grantor(by);
        }
        state.settings.mode = Some(mode);
    }

    pub(super) fn add_grant(&mut self, target: GrantTarget, by: &Origin) {
        self.conversation.state.grants.add(target, by);
        self.send_agent_rules();
    }

    /// Records an "always" that the agent's process remembers by itself.
    pub(super) fn record_agent_grant(&mut self, by: &Origin) {
        self.conversation.state.grants.add_grantor(by);
        if let Some(run) = self.conversation.process.get_run_mut() {
            run.has_grants = true;
        }
    }

    fn revoke_grants(&mut self) {
        self.conversation.state.grants.revoke_all();
        self.send_agent_rules();
        if let Some(run) = self.conversation.process.get_run_mut().filter(|run| run.has_grants) {
            run.require_restart();
        }
    }

    /// Updates the rules of a running agent, so that a change applies within its turn.
    fn send_agent_rules(&mut self) {
        let conversation = &mut *self.conversation;
        let rules = conversation.state.grants.list_agent_rules();
        if let Some(settings) = conversation.process.get_run_mut().map(|run| &mut run.settings)
            && !settings.no_grants
            && !settings.is_external
            && settings.allow_rules != rules
        {
            settings.allow_rules = rules;
            conversation.commands.push(AgentCommand::Configure(settings.clone()));
        }
    }

    /// A mode and grants last only while all who chose them may still approve. Ending them never widens the mode.
    pub(super) fn revoke_unauthorized_grants(
        &mut self,
        project: &Project,
        kind: &AgentKind,
        notify: Option<&Origin>,
    ) {
        let roles = self.context.roles;
        let is_approver = |user| roles.get_role(project, user).is_some_and(|role| can_approve(project, role));
        let state = &mut self.conversation.state;
        if state.grants.granted_by.iter().all(is_approver) {
            return;
        }
        let is_permissive =
            |mode: &Option<String>| mode.as_ref().is_some_and(|mode| !kind.is_restricted_mode(mode));
        if is_permissive(&state.settings.mode) {
            let default_mode = kind.modes.first().map(|mode| mode.name.to_owned());
            state.settings.mode = default_mode.filter(|_| is_permissive(&project.settings.mode));
        }
        state.grants.granted_by.clear();
        self.revoke_grants();
        if let Some(origin) = notify {
            self.send_notice(origin, i18n::grants_revoked_with_role(self.context.language));
        }
    }
}
