//! Sends files to the chat, or asks an owner first.

use std::path::PathBuf;

use tetherline_markup::format_inline_code;
use tetherline_protocol::chat::MediaKind;

use super::Transition;
use crate::conversation::phase::TurnPhase;
use crate::conversation::{Action, Write};
use crate::i18n;
use crate::model::{
    FileBatch, FileSource, Interaction, InteractionKind, InteractionOption, MAX_FILES_PER_BATCH,
    OptionAction, Origin, OutboundContent, Restriction, StagedBatch, StagedFile, StagingResult,
};

const MAX_PENDING_BATCHES: usize = 64;

impl Transition<'_> {
    /// Stores the agent's request to send `files`, so that a restart stages them again.
    pub(super) fn stage_files(
        &mut self,
        to: &Origin,
        files: Vec<(PathBuf, Option<MediaKind>)>,
        source: FileSource,
    ) {
        if files.is_empty() {
            return;
        }
        if self.conversation.state.pending_files.len() >= MAX_PENDING_BATCHES {
            return self.send_notice(to, i18n::too_many_files(self.context.language, MAX_FILES_PER_BATCH));
        }
        let batch = FileBatch::new(to.clone(), files, source);
        self.conversation.state.pending_files.push(batch.clone());
        self.emit(Action::StageFiles(Box::new(batch)));
    }

    pub(super) fn deliver_files(&mut self, batch: StagedBatch) {
        let conversation = &mut *self.conversation;
        let is_pending = conversation.state.pending_files.iter().any(|pending| pending.id == batch.id);
        if is_pending && matches!(conversation.phase, TurnPhase::Finishing { .. }) {
            conversation.held_files.push(batch);
            self.finish_if_ready();
        } else {
            self.send_staged_files(batch);
        }
    }

    pub(super) fn send_held_files(&mut self) {
        for batch in std::mem::take(&mut self.conversation.held_files) {
            self.send_staged_files(batch);
        }
    }

    fn send_staged_files(&mut self, batch: StagedBatch) {
        self.conversation.state.pending_files.retain(|pending| pending.id != batch.id);
        let refusals = i18n::format_refused_files(self.context.language, &batch);
        let to = &batch.recipient;
        for result in batch.results {
            match result {
                StagingResult::Ready(file) => self.send(to, OutboundContent::File(file)),
                StagingResult::NeedsOwner(file, restriction) => {
                    self.request_file_approval(to, file, restriction)
                }
                StagingResult::Refused { path, reason } => {
                    let detail = format!("{}: refused: {reason}", path.display());
                    self.emit(Write::Audit { actor: to.principal_id(), action: "attachment", detail });
                }
            }
        }
        // An owner gets the refusals as the reply to their command.
        if let Some(refusals) = refusals.filter(|_| batch.source != FileSource::Owner) {
            self.send_notice(to, refusals);
        }
    }

    fn request_file_approval(&mut self, to: &Origin, file: StagedFile, restriction: Restriction) {
        let language = self.context.language;
        let path = format_inline_code(&file.source.to_string_lossy());
        let size = i18n::format_size(file.upload.size);
        let text = match restriction {
            Restriction::OutsideWorkDir => i18n::confirm_outside_file(language, path, size),
            Restriction::ContainsSecrets => i18n::confirm_secret_file(language, path, size),
        };
        let options = [
            InteractionOption::new(i18n::allow(language), OptionAction::SendFile(file)),
            InteractionOption::new(i18n::deny(language), OptionAction::Cancel),
        ];
        let interaction =
            self.build_interaction(to, InteractionKind::Confirmation, text).with_options(options);
        self.open_interaction(Interaction { owners_only: true, ..interaction });
    }
}
