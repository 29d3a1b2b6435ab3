//! Applies transcript writes to the database.

use tetherline_protocol::Millis;
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::transcript::{ToolCall, TranscriptWrite};
use tetherline_runtime::redact::scrub;
use tetherline_store::{Connection, Result, history};

/// Applies `write` at time `now`, with secrets redacted from every text.
pub fn apply_transcript_write(
    db: &Connection,
    conversation: &ConversationId,
    now: Millis,
    write: TranscriptWrite,
) -> Result<()> {
    match write {
        TranscriptWrite::Append { item, text } => {
            history::append_item(db, conversation, now, &item, &scrub(&text)).map(drop)
        }
        TranscriptWrite::StartTool { call_id, parent_call_id, name, summary } => {
            let name = scrub(&name).into_owned();
            let summary = scrub(&summary).into_owned();
            let tool = ToolCall {
                call_id: Some(call_id),
                parent_call_id,
                name,
                summary,
                started_at: Some(now),
                ..ToolCall::default()
            };
            history::start_tool(db, conversation, &tool)
        }
        TranscriptWrite::FinishTool { call_id, status, result } => {
            history::finish_tools(db, conversation, now, Some(&call_id), status, Some(&scrub(&result)))
        }
        TranscriptWrite::CloseRunningTools { status } => {
            history::finish_tools(db, conversation, now, None, status, None)
        }
    }
}
