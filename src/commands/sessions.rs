use anyhow::bail;
use serde_json::{Value, json};
use tetherline_protocol::hub::HistoryEntry;
use tetherline_protocol::transcript::{ToolStatus, TranscriptItem};
use tetherline_store::conversations::{self, Conversation};
use tetherline_store::{Connection, history};

use super::Run;
use crate::context::Context;
use crate::output::{escape_control_chars, format_local_time, format_table, print_json};

/// List, read and export the sessions of every chat
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// How many of the latest sessions, or of one session's latest messages
    #[arg(short = 'n', long, default_value_t = 30, value_name = "N", global = true)]
    tail: usize,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// The latest sessions; this is the default
    List,
    /// The latest prompts and answers of the session with this name or start of an id
    Show { session: String },
    /// A whole transcript with its tool calls, as Markdown
    Export { session: String },
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let db = tetherline_store::open_read_only(&context.resolve_data_dir())?;
        let (row, entries) = match &self.action {
            None | Some(Action::List) => return self.print_sessions(&db),
            Some(Action::Show { session }) => {
                let row = find_session(&db, session)?;
                let entries = history::list_recent_dialogue(&db, &row.id, self.tail)?;
                (row, entries)
            }
            Some(Action::Export { session }) => {
                let row = find_session(&db, session)?;
                let entries = history::list_all(&db, &row.id)?;
                (row, entries)
            }
        };
        if self.json {
            return print_json(&json!({"session": build_session_json(&row), "entries": entries}));
        }
        println!("# {} · {} · {}", row.id, escape_control_chars(&row.project), row.agent);
        for HistoryEntry { at, speaker, text, item, .. } in entries {
            let detail = format_item_detail(&item);
            println!(
                "\n## {speaker:?} · {}{detail}\n\n{}",
                format_local_time(at),
                escape_control_chars(&text)
            );
        }
        Ok(())
    }
}

impl Args {
    fn print_sessions(&self, db: &Connection) -> anyhow::Result<()> {
        let rows = conversations::find_recent(db, self.tail, |_| true)?;
        if self.json {
            return print_json(&rows.iter().map(build_session_json).collect::<Vec<_>>());
        } else if rows.is_empty() {
            println!("There are no sessions yet.");
        }
        let line = |row: Conversation| {
            let title = row.title().lines().next().unwrap_or_default().to_owned();
            [row.id.to_string(), format_local_time(row.updated), row.project, row.agent, title]
        };
        print!("{}", format_table(rows.into_iter().map(line)));
        Ok(())
    }
}

/// The end of an entry's heading, for the kinds that the speaker does not identify.
fn format_item_detail(item: &TranscriptItem) -> String {
    let detail = match item {
        TranscriptItem::Reasoning => " · reasoning".to_owned(),
        TranscriptItem::ToolCall { tool } if tool.parent_call_id.is_some() => {
            format!(" · {:?} · sub-agent", tool.status)
        }
        TranscriptItem::ToolCall { tool } if tool.status != ToolStatus::Unknown => {
            format!(" · {:?}", tool.status)
        }
        TranscriptItem::Request { outcome, .. } => format!(" · request {outcome:?}"),
        TranscriptItem::File { size } => format!(" · file of {size} bytes"),
        _ => String::new(),
    };
    detail.to_lowercase()
}

fn find_session(db: &Connection, query: &str) -> anyhow::Result<Conversation> {
    match <[Conversation; 1]>::try_from(conversations::find_by_name_or_id(db, None, query)?) {
        Ok([only]) => Ok(only),
        Err(none) if none.is_empty() => {
            bail!("there is no session `{query}`; `tetherline sessions` lists them")
        }
        Err(several) => {
            let ids: Vec<_> = several.iter().map(|row| row.id.as_str()).collect();
            bail!("several sessions match `{query}`; name one of {}", ids.join(", "))
        }
    }
}

fn build_session_json(row: &Conversation) -> Value {
    json!({
        "id": row.id,
        "project": row.project,
        "agent": row.agent,
        "agent_session": row.agent_session,
        "title": row.title(),
        "updated": row.updated,
    })
}
