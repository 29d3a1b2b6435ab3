//! The record of `conversations.state`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tetherline_protocol::Millis;
use tetherline_protocol::agent::{AgentCommand, Settings};
use tetherline_protocol::chat::MediaKind;
use tetherline_protocol::hub::Role;
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::lang::Lang;
use tetherline_runtime::redact;
use tetherline_store::conversations::{self, Conversation};
use tetherline_store::quarantine::{self, Table};
use tetherline_store::record::{Persist, decode_json, encode_json};
use tetherline_store::{Connection, Result, record};

use crate::model::{
    AutomatedPrompt, ClosedRequest, Continuation, ConversationState, ConversationStatus, FileBatch,
    FileSource, Grants, LanguageChoice, NarrowGrant, Origin, PendingAnswer, Requester, Run, Stop, StopReason,
    StopRequester, StoredConversation, TextSegment, Turn, UsageTotals, Worktree,
};

/// The parts of a [`StoredConversation`] that have no column of their own.
#[derive(Default)]
pub(super) struct StateColumn {
    settings: Settings,
    granted_tools: Vec<String>,
    allows_all_tools: bool,
    narrow_grants: Vec<NarrowGrant>,
    granted_by: Vec<Origin>,
    requested_tools: Vec<String>,
    is_deleted: bool,
    fork_of: Option<String>,
    is_context_lost: bool,
    prompt_prefix: Option<String>,
    default_agent: Option<String>,
    runner: Option<String>,
    worktree: Option<Worktree>,
    undo: Option<String>,
    turn: Option<CurrentTurn>,
    last_requester: Option<Requester>,
    run: Option<Run>,
    commands: Vec<AgentCommand>,
    stop: Option<Stop>,
    continuation: Option<Continuation>,
    models: Vec<String>,
    totals: UsageTotals,
    /// Absent where `turn` implies it.
    status: Option<ConversationStatus>,
    pending_answer: Option<PendingAnswer>,
    pending_files: Vec<FileBatch>,
    last_closed_request: Option<ClosedRequest>,
    chosen_language: Option<Lang>,
    detected_language: Option<Lang>,
}

pub struct CurrentTurn {
    turn: Turn,
    awaiting_input_since: Option<Millis>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct CurrentTurnRecord {
    #[serde(flatten)]
    turn: TurnRecord,
    #[serde(rename = "asking_since", default, skip_serializing_if = "Option::is_none")]
    awaiting_input_since: Option<Millis>,
}

record! {
    struct StateColumnRecord for StateColumn {
        optional {
            "settings" => settings: Settings,
            "granted_tools" => granted_tools: Vec<String>,
            "all_granted" => allows_all_tools: bool,
            "narrow_grants" => narrow_grants: Vec<NarrowGrant>,
            "grantors" => granted_by: Vec<Origin>,
            "tools_asked" => requested_tools: Vec<String>,
            "deleted" => is_deleted: bool,
            "fork_of" => fork_of: Option<String>,
            "context_lost" => is_context_lost: bool,
            "preface" => prompt_prefix: Option<String>,
            "usual_agent" => default_agent: Option<String>,
            "runner" => runner: Option<String>,
            "worktree" => worktree: Option<Worktree>,
            "undo" => undo: Option<String>,
            "turn" => turn: Option<CurrentTurn>,
            "audience" => last_requester: Option<Requester>,
            "run" => run: Option<Run>,
            "commands" => commands: Vec<AgentCommand>,
            "stopping" => stop: Option<Stop>,
            "continue_at" => continuation: Option<Continuation>,
            "models" => models: Vec<String>,
            "totals" => totals: UsageTotals,
            "status" => status: Option<ConversationStatus>,
            "pending_answer" => pending_answer: Option<PendingAnswer>,
            "pending_files" => pending_files: Vec<FileBatch>,
            "last_closed_request" => last_closed_request: Option<ClosedRequest>,
            "chosen_language" => chosen_language: Option<Lang>,
            "detected_language" => detected_language: Option<Lang>,
        }
    }

    enum ConversationStatusRecord for ConversationStatus {
        "Idle" => Idle,
        "WaitingForSlot" => WaitingForSlot,
        "Working" => Working,
        "AwaitingInput" => AwaitingInput,
    }

    enum ClosedRequestRecord for ClosedRequest {
        "Answered" => Answered,
        "Expired" => Expired,
    }

    struct PendingAnswerRecord for PendingAnswer {
        required { "text" => text: String, "cost" => cost: f64, "has_files" => has_files: bool }
    }

    struct FileBatchRecord for FileBatch {
        required {
            "id" => id: String,
            "recipient" => recipient: Origin,
            "files" => files: Vec<(PathBuf, Option<MediaKind>)>,
            "source" => source: FileSource,
        }
    }

    enum FileSourceRecord for FileSource {
        "Agent" => Agent,
        "AgentGenerated" => AgentGenerated,
        "FetchedFromRunner" => FetchedFromRunner,
        "Owner" => Owner,
    }

    enum NarrowGrantRecord for NarrowGrant {
        "AgentRule" => AgentRule(rule: String),
        "ArgvPrefix" => ArgvPrefix { "prefix" => prefix: Vec<String>, "directory" => directory: Option<String> },
        "ExactCommand" => ExactCommand { "command" => command: String, "directory" => directory: Option<String> },
        "ProjectEdits" => ProjectEdits,
    }

    struct UsageTotalsRecord for UsageTotals {
        optional {
            "turns" => turns: u64,
            "input_tokens" => input_tokens: u64,
            "output_tokens" => output_tokens: u64,
            "cost" => cost: f64,
            "reported_cost" => reported_cost: f64,
            "model" => model: Option<String>,
            "context_percent" => context_percent: Option<u64>,
        }
    }

    struct WorktreeRecord for Worktree {
        required {
            "path" => path: PathBuf,
            "branch" => branch: String,
            "repository" => repository: PathBuf,
            "owns_branch" => owns_branch: bool,
        }
        optional { "base_branch" => base_branch: Option<String>, "port" => port: Option<u16> }
    }

    struct TurnRecord for Turn {
        required {
            "id" => id: String,
            "origin" => origin: Origin,
            "role" => role: Role,
            "started" => started_at: Millis,
        }
        optional {
            "waited" => excluded_time: Millis,
            "was_queued" => was_queued: bool,
            "unproven" => unconfirmed_prompt: Option<String>,
            "prompted" => is_prompted: bool,
            "is_agent_command" => is_agent_command: bool,
            "compacts" => is_compaction: bool,
            "used_tools" => has_used_tools: bool,
            "text" => text: TextSegment,
            "task" => task: Option<AutomatedPrompt>,
        }
    }

    struct TextSegmentRecord for TextSegment {
        optional { "sent" => sent: String, "unsent" => unsent: String, "is_closed" => is_closed: bool }
    }

    struct RunRecord for Run {
        optional {
            "fingerprint" => fingerprint: u64,
            "settings" => settings: Settings,
            "token_digest" => token_digest: String,
            "background" => background_count: usize,
            "irreplaceable" => is_non_resumable: bool,
            "has_had_turn" => has_had_turn: bool,
            "has_grants" => has_grants: bool,
            "takes_snapshots" => takes_snapshots: bool,
        }
        transient { id }
    }

    struct StopRecord for Stop {
        required {
            "cause" => reason: StopReason,
            "askers" => requesters: Vec<StopRequester>,
            "deadline" => deadline: Millis,
        }
        optional { "turn" => ended_turn: Option<Turn> }
    }

    enum StopReasonRecord for StopReason {
        "Interrupt" => Interrupt,
        "Silence" => IdleTimeout { "minutes" => minutes: u64 },
        "Overtime" => TurnTimeout { "minutes" => minutes: u64 },
        "Shutdown" => Shutdown,
        "Stop" => Stop,
    }
}

/// Implements [`Persist`] for a struct of two fields that is stored as an array.
macro_rules! persist_as_pair {
    ($domain:ident { $first:ident: $first_type:ty, $second:ident: $second_type:ty }) => {
        impl Persist for $domain {
            type Record = (<$first_type as Persist>::Record, <$second_type as Persist>::Record);

            fn to_record(&self) -> Self::Record {
                (self.$first.to_record(), self.$second.to_record())
            }

            fn from_record((first, second): Self::Record) -> Self {
                Self { $first: Persist::from_record(first), $second: Persist::from_record(second) }
            }
        }
    };
}

persist_as_pair!(Requester { origin: Origin, role: Role });
persist_as_pair!(Continuation { due_at: Millis, origin: Origin });
persist_as_pair!(StopRequester { origin: Origin, cleared_note: String });

impl Persist for CurrentTurn {
    type Record = CurrentTurnRecord;

    fn to_record(&self) -> CurrentTurnRecord {
        CurrentTurnRecord { turn: self.turn.to_record(), awaiting_input_since: self.awaiting_input_since }
    }

    fn from_record(record: CurrentTurnRecord) -> Self {
        Self { turn: Turn::from_record(record.turn), awaiting_input_since: record.awaiting_input_since }
    }
}

impl Default for TextSegmentRecord {
    fn default() -> Self {
        TextSegment::default().to_record()
    }
}

impl Default for UsageTotalsRecord {
    fn default() -> Self {
        UsageTotals::default().to_record()
    }
}

fn infer_status(turn: Option<&CurrentTurn>) -> ConversationStatus {
    match turn {
        Some(CurrentTurn { awaiting_input_since: Some(_), .. }) => ConversationStatus::AwaitingInput,
        Some(_) => ConversationStatus::Working,
        None => ConversationStatus::Idle,
    }
}

pub fn encode_conversation(stored: StoredConversation) -> Result<Conversation> {
    let active = stored.is_active();
    let StoredConversation { state, status, turn, awaiting_input_since, pending_answer, stop, run, commands } =
        stored;
    let run_id = run.as_ref().map(|run| run.id.clone());
    let turn = turn.map(|turn| CurrentTurn { turn, awaiting_input_since });
    let column = StateColumn {
        status: Some(status).filter(|status| *status != infer_status(turn.as_ref())),
        settings: state.settings,
        granted_tools: state.grants.tools,
        allows_all_tools: state.grants.allows_all_tools,
        narrow_grants: state.grants.narrow,
        granted_by: state.grants.granted_by,
        requested_tools: state.requested_tools,
        is_deleted: state.is_deleted,
        fork_of: state.fork_of,
        is_context_lost: state.is_context_lost,
        prompt_prefix: state.prompt_prefix,
        default_agent: state.default_agent,
        runner: state.runner,
        worktree: state.worktree,
        undo: state.undo,
        turn,
        last_requester: state.last_requester,
        run,
        commands,
        stop,
        continuation: state.continuation,
        models: state.models,
        totals: state.totals,
        pending_answer: pending_answer
            .map(|answer| PendingAnswer { text: redact::scrub(&answer.text).into_owned(), ..answer }),
        pending_files: state.pending_files,
        last_closed_request: state.last_closed_request,
        chosen_language: state.language.chosen,
        detected_language: state.language.detected,
    };
    Ok(Conversation {
        id: state.id,
        chat: state.chat,
        project: state.project,
        agent: state.agent,
        name: state.name,
        last_prompt: state.last_prompt,
        agent_session: state.agent_session,
        work_dir: state.work_dir,
        is_owner_only: state.is_owner_only,
        active,
        updated: state.updated_at,
        run: run_id,
        state: encode_json(&column)?,
    })
}

pub fn decode_conversation(row: &Conversation) -> serde_json::Result<StoredConversation> {
    let column: StateColumn = decode_json(&row.state)?;
    let state = ConversationState {
        id: row.id.clone(),
        chat: row.chat,
        project: row.project.clone(),
        agent: row.agent.clone(),
        name: row.name.clone(),
        last_prompt: row.last_prompt.clone(),
        agent_session: row.agent_session.clone(),
        work_dir: row.work_dir.clone(),
        is_owner_only: row.is_owner_only,
        updated_at: row.updated,
        settings: column.settings,
        grants: Grants {
            allows_all_tools: column.allows_all_tools,
            tools: column.granted_tools,
            narrow: column.narrow_grants,
            granted_by: column.granted_by,
        },
        requested_tools: column.requested_tools,
        is_deleted: column.is_deleted,
        fork_of: column.fork_of,
        is_context_lost: column.is_context_lost,
        prompt_prefix: column.prompt_prefix,
        default_agent: column.default_agent,
        runner: column.runner,
        worktree: column.worktree,
        undo: column.undo,
        last_requester: column.last_requester,
        continuation: column.continuation,
        pending_files: column.pending_files,
        last_closed_request: column.last_closed_request,
        language: LanguageChoice { chosen: column.chosen_language, detected: column.detected_language },
        models: column.models,
        totals: column.totals,
    };
    Ok(StoredConversation {
        state,
        status: column.status.unwrap_or_else(|| infer_status(column.turn.as_ref())),
        awaiting_input_since: column.turn.as_ref().and_then(|current| current.awaiting_input_since),
        turn: column.turn.map(|current| current.turn),
        pending_answer: column.pending_answer,
        stop: column.stop,
        run: row.run.clone().map(|id| Run { id, ..column.run.unwrap_or_default() }),
        commands: column.commands,
    })
}

/// Returns the status to show for `row`, which is `Idle` if its state does not decode.
pub fn decode_status(row: &Conversation) -> ConversationStatus {
    decode_conversation(row).map(|stored| stored.status).unwrap_or_default()
}

pub fn load_conversation(db: &Connection, id: &ConversationId) -> Result<Option<StoredConversation>> {
    Ok(decode_conversations(db, conversations::get(db, id)?)?.pop())
}

/// Quarantines each conversation whose state does not decode. A default state would be unsafe,
/// because the state holds the permission mode and the runner.
pub fn decode_conversations(
    db: &Connection,
    rows: impl IntoIterator<Item = Conversation>,
) -> Result<Vec<StoredConversation>> {
    let mut decoded = Vec::new();
    for row in rows {
        match decode_conversation(&row) {
            Ok(stored) => decoded.push(stored),
            Err(error) => {
                let reason = format!("column `state`: {error}");
                quarantine::move_row(db, Table::CONVERSATIONS, row.id.as_str(), &reason)?;
            }
        }
    }
    Ok(decoded)
}
