//! Asks the keeper for the files of each edit request, and computes their diffs off the actor's thread.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tokio::sync::{Notify, oneshot};

use super::Shared;
use crate::edits::{EditRequest, add_file_changes, list_paths};
use crate::keeper::wire::{self, Frame, to_keeper};

/// An older keeper never replies. The request is then reported with its files unverified.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Inspector {
    pub request_queued: Notify,
    /// The number of the last `INSPECT` frame.
    frame_number: Cell<u64>,
    reply_sender: RefCell<Option<oneshot::Sender<Frame>>>,
}

impl Inspector {
    /// Ignores a late reply to an earlier frame.
    pub fn handle_reply(&self, frame: Frame) {
        if frame.number == self.frame_number.get()
            && let Some(sender) = self.reply_sender.take()
        {
            let _ = sender.send(frame);
        }
    }
}

/// Safe to cancel: a request stays queued until it is reported, so the next link inspects it again.
pub async fn inspect_queued_requests(shared: &Shared) -> ! {
    loop {
        let next = shared.state.borrow().run.edit_requests.front().cloned();
        match next {
            Some(edit_request) => Box::pin(inspect_request(shared, edit_request)).await,
            None => shared.inspector.request_queued.notified().await,
        }
    }
}

async fn inspect_request(shared: &Shared, EditRequest { mut request, edits }: EditRequest) {
    let (inspector, (sender, receiver)) = (&shared.inspector, oneshot::channel());
    inspector.frame_number.update(|number| number + 1);
    inspector.reply_sender.replace(Some(sender));
    let paths = serde_json::to_vec(&list_paths(&edits)).unwrap_or_default();
    wire::write_frame(
        &mut *shared.call_frames.borrow_mut(),
        to_keeper::INSPECT,
        inspector.frame_number.get(),
        &paths,
    );
    shared.output_ready.notify_one();
    let reply = tokio::time::timeout(REPLY_TIMEOUT, receiver).await.ok().and_then(Result::ok);
    let diffing = tokio::task::spawn_blocking(move || {
        let snapshots = reply.and_then(|frame| frame.json().ok()).unwrap_or_default();
        add_file_changes(&mut request.subject, &edits, snapshots);
        request
    });
    match diffing.await {
        Ok(request) => shared.update_state(|state| state.finish_inspection(request)),
        Err(error) => {
            shared.mark_lost(format!("computing the diff of an edit request failed: {error}"));
            std::future::pending().await
        }
    }
}
