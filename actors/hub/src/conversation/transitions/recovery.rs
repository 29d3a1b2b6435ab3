//! Reports a failed turn with the options that can recover from it. A prompt is offered again only
//! if it is known not to have run.

use tetherline_markup::format_code_block;
use tetherline_protocol::agent::Failure;
use tetherline_protocol::hub::{Author, Role};
use tetherline_protocol::{HOUR, Millis, SECOND};

use super::Transition;
use crate::conversation::Write;
use crate::i18n;
use crate::model::{Interaction, InteractionKind, InteractionOption, OptionAction, Turn};

const MAX_OFFERED_PROVIDERS: usize = 3;
/// Added to a usage limit's stated reset time, since clocks differ.
const RESET_MARGIN: Millis = 30 * SECOND;

impl Transition<'_> {
    pub(super) fn report_failure(&mut self, turn: &Turn, failure: &Failure) {
        let language = self.context.language;
        let mut text = i18n::format_failure(language, &self.format_agent_title(), failure);
        // A process that has met one of these stays broken, whatever the user then fixes.
        if matches!(
            failure,
            Failure::CannotResume(_) | Failure::NotLoggedIn { .. } | Failure::InvalidApiKey(_)
        ) && !self.conversation.process.is_non_resumable()
        {
            self.terminate_process();
        }
        let options = match (failure, &turn.unconfirmed_prompt) {
            (Failure::CannotResume(_), Some(prompt)) => {
                text = format!("{text}\n{}", i18n::not_run(language));
                let lost_session = self.conversation.state.get_resumable_session().cloned();
                let action = OptionAction::ResetContext { prompt: prompt.clone(), lost_session };
                vec![InteractionOption::new(i18n::reset_context(language), action)]
            }
            (Failure::UsageLimit { resets }, _) => self.build_usage_limit_options(turn, *resets),
            (
                Failure::Crashed { .. } | Failure::Lost | Failure::Overloaded(_) | Failure::RunnerDown { .. },
                _,
            ) => self.build_continue_option(),
            _ => Vec::new(),
        };
        if let Failure::Crashed { stderr, .. } = failure
            && !stderr.trim().is_empty()
        {
            text = format!("{text}\n{}", format_code_block("", &i18n::format_last_lines(stderr)));
        }
        self.offer_recovery(turn, text, options);
    }

    /// Returns no option unless there is a context to continue in.
    pub(super) fn build_continue_option(&self) -> Vec<InteractionOption> {
        let has_context = self.conversation.state.agent_session.is_some()
            || (self.conversation.is_live() && self.get_agent_capabilities().is_conversational);
        let option =
            || InteractionOption::new(i18n::continue_label(self.context.language), OptionAction::Continue);
        has_context.then(option).into_iter().collect()
    }

    fn build_usage_limit_options(&self, turn: &Turn, resets_at: Option<Millis>) -> Vec<InteractionOption> {
        let language = self.context.language;
        let due_at = resets_at.map_or(self.context.now + HOUR, |time| time + RESET_MARGIN);
        let label = i18n::continue_at(language, i18n::format_time(due_at));
        let mut options = vec![InteractionOption::new(label, OptionAction::ContinueAt(due_at))];
        let Some(project) = self.get_project().filter(|_| turn.role == Role::Owner) else { return options };
        let other_providers = project.providers.iter().filter(|provider| {
            provider.resolve(&self.conversation.state.agent).is_some()
                && Some(&provider.name) != project.active_provider.as_ref()
        });
        options.extend(other_providers.take(MAX_OFFERED_PROVIDERS).map(|provider| {
            let action = OptionAction::ContinueWithProvider(provider.name.clone());
            InteractionOption::new(i18n::switch_to_provider(language, &provider.name), action)
        }));
        if options.len() == 1 {
            let action = OptionAction::Command("/provider".into());
            options.push(InteractionOption::new(i18n::switch_provider(language), action));
        }
        options
    }

    pub(super) fn offer_recovery(&mut self, turn: &Turn, text: String, options: Vec<InteractionOption>) {
        if options.is_empty() {
            return self.send_notice(&turn.origin, text);
        }
        self.append_history(Author::Bridge, &text);
        let interaction =
            self.build_interaction(&turn.origin, InteractionKind::Recovery, text).with_options(options);
        self.open_interaction(interaction);
    }

    pub(super) fn build_interaction(
        &self,
        requester: &crate::model::Origin,
        kind: InteractionKind,
        text: String,
    ) -> Interaction {
        let state = &self.conversation.state;
        Interaction::new(state.id.clone(), &state.project, requester, kind, text, self.context.now)
    }

    pub(super) fn open_interaction(&mut self, interaction: Interaction) {
        let label = self.format_label(&interaction.requester);
        self.emit(Write::OpenInteraction { interaction: Box::new(interaction), label });
    }
}
