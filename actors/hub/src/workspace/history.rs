//! What each turn changed: its snapshots and `/undo`.

use std::cell::RefCell;
use std::rc::Rc;

use tokio::sync::{Mutex, MutexGuard};

use super::git::{SnapshotRange, Snapshots, UndoPlan, is_repository};
use super::{Workspace, WorkspaceError, WorkspaceResult};
use crate::model::{ChangeSummary, TurnChanges};

/// Runs one conversation's git operations one at a time and in order, since they share an index.
#[derive(Clone, Default)]
pub struct SnapshotQueue(Rc<QueueState>);

#[derive(Default)]
struct QueueState {
    /// The turn whose snapshot waits for `turn_start`. A later turn replaces it, which bounds the queue.
    requested_turn: RefCell<Option<String>>,
    /// The id of the latest turn that has a snapshot of its start, and that snapshot.
    turn_start: Mutex<Option<(String, String)>>,
}

impl SnapshotQueue {
    /// Whether a task still refers to this queue.
    pub fn is_in_use(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }
}

impl Workspace {
    pub(super) async fn lock_snapshots(&self) -> (Snapshots, MutexGuard<'_, Option<(String, String)>>) {
        let guard = self.snapshots.0.turn_start.lock().await;
        (Snapshots::new(&self.config, &self.conversation, self.work_dir.clone()), guard)
    }

    /// Returns `true` if the caller must run [`Self::take_turn_snapshot`], and `false` if one already waits.
    pub fn request_turn_snapshot(&self, turn_id: String) -> bool {
        self.snapshots.0.requested_turn.replace(Some(turn_id)).is_none()
    }

    /// Returns the id of the turn that the snapshot is for, and whether it was taken.
    pub async fn take_turn_snapshot(&self) -> (String, bool) {
        let (snapshots, mut turn_start) = self.lock_snapshots().await;
        let turn_id = self.snapshots.0.requested_turn.take().unwrap_or_default();
        *turn_start = snapshots.create().await.ok().map(|snapshot| (turn_id.clone(), snapshot));
        (turn_id, turn_start.is_some())
    }

    pub async fn compute_turn_changes(&self, turn_id: &str) -> TurnChanges {
        let (snapshots, mut turn_start) = self.lock_snapshots().await;
        let Some((_, start)) = turn_start.take_if(|(id, _)| id == turn_id) else {
            return TurnChanges::NoSnapshot;
        };
        match snapshots.get_changes_since(&start).await {
            Ok(changes) if !changes.files.is_empty() => TurnChanges::Changed {
                undo: changes.range.to_string(),
                summary: ChangeSummary {
                    file_count: changes.files.len(),
                    added_lines: changes.added_lines,
                    removed_lines: changes.removed_lines,
                },
            },
            _ => TurnChanges::Unchanged,
        }
    }

    pub(super) async fn require_repository(&self) -> WorkspaceResult<()> {
        self.require_local()?;
        if is_repository(&self.work_dir).await { Ok(()) } else { Err(WorkspaceError::NotARepository) }
    }

    /// Returns the stored snapshots of the last turn that changed files, unless they have been removed.
    pub(super) async fn find_undo_point(&self, snapshots: &Snapshots) -> Option<&str> {
        let undo = self.undo.as_deref()?;
        let start = SnapshotRange::parse(undo).map_or_else(|| undo.to_owned(), |range| range.before);
        snapshots.contains(&start).await.then_some(undo)
    }

    async fn build_undo_plan(&self, snapshots: &Snapshots) -> WorkspaceResult<UndoPlan> {
        self.require_repository().await?;
        let undo = self.find_undo_point(snapshots).await.ok_or(WorkspaceError::NothingToUndo)?;
        let range = SnapshotRange::parse(undo).ok_or(WorkspaceError::UndoPredatesUpgrade)?;
        snapshots.plan_undo(&range).await.map_err(WorkspaceError::Git)
    }

    pub async fn plan_undo(&self) -> WorkspaceResult<UndoPlan> {
        let (snapshots, _guard) = self.lock_snapshots().await;
        self.build_undo_plan(&snapshots).await
    }

    /// Restores the files if the plan still has `confirmed_digest`. Returns the snapshots that undo this.
    pub async fn apply_undo(&self, confirmed_digest: &str) -> WorkspaceResult<String> {
        let (snapshots, _guard) = self.lock_snapshots().await;
        match self.build_undo_plan(&snapshots).await {
            Ok(plan) if plan.compute_digest() == confirmed_digest => {
                Ok(snapshots.apply_undo(&plan).await.map_err(WorkspaceError::Git)?.to_string())
            }
            Ok(_) | Err(WorkspaceError::NothingToUndo | WorkspaceError::UndoPredatesUpgrade) => {
                Err(WorkspaceError::UndoOutdated)
            }
            Err(error) => Err(error),
        }
    }
}
