//! Acts on what the agent reports.

use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::agent::{AgentCommand, AgentEvent, Failure, Notice, Progress};
use tetherline_protocol::chat::{MediaKind, Purpose};
use tetherline_protocol::hub::{Author, Role};
use tetherline_protocol::ids::{RequestId, RunId};

use super::Transition;
use crate::conversation::Action;
use crate::i18n;
use crate::model::FileSource;

const MAX_STORED_MODELS: usize = 40;

impl Transition<'_> {
    pub(super) fn handle_agent_event(&mut self, event: AgentEvent) {
        let conversation = &mut *self.conversation;
        match event {
            AgentEvent::Session { id, resumable } => {
                conversation.state.agent_session = resumable.then_some(id);
                conversation.state.fork_of = None;
                if let Some(run) = conversation.process.get_run_mut() {
                    run.is_non_resumable = !resumable;
                }
            }
            AgentEvent::Models(mut models) => {
                models.truncate(MAX_STORED_MODELS);
                conversation.state.models = models;
            }
            AgentEvent::Mode(mode) => self.adopt_mode(mode),
            AgentEvent::BackgroundTaskCount(count) => {
                if let Some(run) = conversation.process.get_run_mut() {
                    run.background_count = count;
                }
            }
            AgentEvent::TurnStarted => self.start_unprompted_turn(),
            AgentEvent::PartialUsage(usage) => {
                if let Some(recipient) = conversation.get_recipient().cloned() {
                    self.record_usage(&recipient, &usage);
                }
            }
            AgentEvent::Progress(progress) => self.record_progress(progress),
            AgentEvent::InputRequested(request) => self.handle_request(request),
            AgentEvent::RequestWithdrawn(request) => self.withdraw_requests(Some(&request)),
            AgentEvent::HostCall { call, tool, input } => {
                if let Some(run) = conversation.get_run().map(|run| run.id.clone()) {
                    self.emit(Action::CallHostTool { run, call, tool, input });
                }
            }
            AgentEvent::Image(path) => {
                if let Some(recipient) = conversation.get_recipient().cloned() {
                    self.stage_files(
                        &recipient,
                        vec![(path, Some(MediaKind::Image))],
                        FileSource::AgentGenerated,
                    );
                }
            }
            AgentEvent::Notice(notice) => self.report_notice(notice),
            AgentEvent::TurnEnded(end) => self.handle_turn_end(end),
            AgentEvent::Exited(failure) => self.handle_exit(failure),
        }
    }

    /// The agent changed its own mode, as after a plan. A guest's turn does not change the session's.
    fn adopt_mode(&mut self, mode: String) {
        let conversation = &mut *self.conversation;
        if conversation.get_turn().is_some_and(|turn| turn.role > Role::Guest) {
            conversation.state.settings.mode = Some(mode.clone());
        }
        if let Some(run) = conversation.process.get_run_mut() {
            run.settings.mode = Some(mode);
        }
    }

    fn record_progress(&mut self, progress: Progress) {
        if let Some(turn) = self.conversation.phase.get_turn_mut() {
            if matches!(progress, Progress::Tool { .. }) {
                turn.record_tool_use();
            }
            let writes = self.conversation.transcript.record(&progress);
            self.write_transcript(writes);
        }
        self.emit(Action::ShowProgress(progress));
    }

    pub(super) fn flush_transcript(&mut self) {
        let writes = self.conversation.transcript.flush();
        self.write_transcript(writes);
    }

    pub(super) fn report_notice(&mut self, notice: Notice) {
        self.finish_now();
        let Some(recipient) = self.conversation.get_recipient().cloned() else { return };
        let language = self.context.language;
        let markdown = match notice {
            Notice::SkippedLine(bytes) => i18n::skipped_line(language, i18n::format_size(bytes)),
            Notice::RefusedRequest(kind) => i18n::refused_request(language, format_inline_code(&kind)),
            Notice::Compacted if self.conversation.get_turn().is_some_and(|turn| turn.is_compaction) => {
                return;
            }
            Notice::Compacted => i18n::compacted(language),
            Notice::GoalStarted(objective) => i18n::goal_started(language, escape(&objective)),
            Notice::GoalCleared => i18n::goal_cleared(language),
            Notice::Warning(text) => i18n::agent_warning(language, self.format_agent_title(), escape(&text)),
            Notice::McpServerFailed { server, reason } => {
                i18n::mcp_server_failed(language, format_inline_code(&server), escape(&reason))
            }
            Notice::ModelRerouted(model) => i18n::model_rerouted(language, format_inline_code(&model)),
            Notice::Problem(failure) => {
                let markdown = i18n::format_failure(language, &self.format_agent_title(), &failure);
                if let (Failure::RunnerDown { .. }, Some(runner)) =
                    (&failure, self.conversation.state.runner.clone())
                {
                    self.emit(Action::ReportRunnerFailure { runner, failure });
                }
                markdown
            }
            Notice::Message(markdown) => {
                let message = self.build_text(Purpose::Answer, self.format_label(&recipient) + &markdown);
                self.append_history(Author::Agent, markdown);
                return self.send(&recipient, message);
            }
        };
        self.send_notice(&recipient, markdown);
    }

    pub(super) fn return_host_tool_result(
        &mut self,
        run: &RunId,
        call: RequestId,
        result: Result<String, String>,
    ) {
        if self.conversation.is_live()
            && self.conversation.get_run().is_some_and(|current| current.id == *run)
        {
            self.conversation.commands.push(AgentCommand::HostReply { call, result });
        }
    }
}
