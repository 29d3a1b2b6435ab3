//! Operations on stored records for `doctor` and `restore`.

use tetherline_protocol::Millis;
use tetherline_protocol::hub::QuarantinedRow;
use tetherline_store::quarantine::{Table, find_undecodable};
use tetherline_store::{Connection, Result, conversations, jobs};

use super::conversation::StateColumn;
use super::{decode_conversations, encode_conversation};
use crate::model::{
    ChatSettings, InboxItem, Interaction, Job, JobSchedule, Origin, OutboundMessage, QueuedPrompt,
};

/// The rows that will be quarantined when the daemon next reads them. It writes nothing.
pub fn find_undecodable_rows(db: &Connection) -> Result<Vec<QuarantinedRow>> {
    Ok([
        find_undecodable::<ChatSettings>(db, Table::CHATS, "state", "TRUE")?,
        find_undecodable::<StateColumn>(db, Table::CONVERSATIONS, "state", "TRUE")?,
        find_undecodable::<InboxItem>(db, Table::INBOX, "item", "stage IN ('fresh', 'parked')")?,
        find_undecodable::<QueuedPrompt>(db, Table::INBOX, "item", "stage = 'queued'")?,
        find_undecodable::<Origin>(db, Table::INBOX, "item", "stage = 'running'")?,
        find_undecodable::<Interaction>(db, Table::INTERACTIONS, "ask", "TRUE")?,
        find_undecodable::<OutboundMessage>(db, Table::OUTBOX, "payload", "TRUE")?,
        find_undecodable::<Job>(db, Table::JOBS, "job", "TRUE")?,
    ]
    .concat())
}

/// Deletes the timers and scheduled continuations that were due at `now`, and returns their count.
pub fn delete_overdue_timers(db: &Connection, now: Millis) -> Result<usize> {
    let mut deleted_count = 0;
    for job in jobs::list::<Job>(db, None, usize::MAX)? {
        if matches!(job.schedule, JobSchedule::Once(_)) && job.state.next.is_some_and(|next| next <= now) {
            jobs::remove(db, &job.id)?;
            deleted_count += 1;
        }
    }
    for mut stored in decode_conversations(db, conversations::list_active(db)?)? {
        if stored.state.continuation.take_if(|continuation| continuation.due_at <= now).is_some() {
            conversations::save(db, &encode_conversation(stored)?, None)?;
            deleted_count += 1;
        }
    }
    Ok(deleted_count)
}
