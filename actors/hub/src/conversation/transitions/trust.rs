//! Asks an owner to trust a directory's agent settings. The prompts stay queued meanwhile.

use tetherline_protocol::agent::DirectorySettings;

use super::Transition;
use crate::conversation::phase::{Preparation, TurnPhase};
use crate::conversation::{TrustConfirmation, Write};
use crate::i18n;
use crate::model::{Interaction, InteractionKind, InteractionOption, OptionAction, Origin, build_trust_key};

impl Transition<'_> {
    /// The launch was refused. A warm-up asks nobody.
    pub(super) fn handle_untrusted_launch(&mut self, settings: &DirectorySettings) {
        if self.conversation.phase != TurnPhase::Preparing(Preparation::Process) {
            return;
        }
        self.conversation.phase = TurnPhase::Idle;
        if let Some(sender) = self.conversation.queue.back().map(|newest| newest.prompt.origin.clone()) {
            self.request_trust(&sender, settings);
        }
    }

    pub(super) fn request_trust(&mut self, requester: &Origin, settings: &DirectorySettings) {
        self.withdraw_trust_confirmation();
        let language = self.context.language;
        let text = i18n::format_trust_confirmation(language, &self.format_agent_title(), settings);
        let key = build_trust_key(&self.conversation.state.agent, settings);
        let options = [
            InteractionOption::new(i18n::trust_directory(language), OptionAction::TrustDirectory(key)),
            InteractionOption::new(i18n::cancel(language), OptionAction::Cancel),
        ];
        let interaction =
            self.build_interaction(requester, InteractionKind::Confirmation, text).with_options(options);
        self.conversation.trust_confirmation = Some(TrustConfirmation::from(&interaction));
        self.open_interaction(Interaction { owners_only: true, ..interaction });
    }

    pub(super) fn withdraw_trust_confirmation(&mut self) {
        if let Some(confirmation) = self.conversation.trust_confirmation.take() {
            self.emit(Write::WithdrawInteraction(confirmation.interaction));
        }
    }

    /// Drops the queued prompts after the confirmation was cancelled or has expired.
    pub(super) fn refuse_trust(&mut self, requester: &Origin) {
        self.conversation.trust_confirmation = None;
        let mut notice = i18n::directory_not_trusted(self.context.language);
        if !self.conversation.queue.is_empty() {
            notice = format!("{notice}\n{}", i18n::not_run(self.context.language));
        }
        self.send_notice(requester, notice);
        self.cancel_prompts(|_| true);
    }
}
