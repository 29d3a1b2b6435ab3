use tetherline_store::audit;

use super::Run;
use crate::context::Context;
use crate::output::{format_local_time, format_table, print_json};

/// The actor that the audit log records for command-line actions.
pub const ACTOR: &str = "command line";

/// Show who approved, paired, changed or sent what
#[derive(clap::Args)]
pub struct Args {
    /// Only this kind: approval, pairing, mode, provider, command or attachment
    #[arg(long)]
    action: Option<String>,
    /// How many of the latest records
    #[arg(short = 'n', long, default_value_t = 50, value_name = "N")]
    tail: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let db = tetherline_store::open_read_only(&context.resolve_data_dir())?;
        let action = self.action.map(|action| action.to_lowercase());
        let records = audit::list_recent(&db, action.as_deref(), self.tail)?;
        if self.json {
            return print_json(&records);
        }
        match action {
            _ if !records.is_empty() => {}
            Some(action) => {
                println!("Nothing of the kind `{action}` is recorded; `tetherline audit` shows every kind.")
            }
            None => println!("Nothing is recorded yet."),
        }
        let rows = records.into_iter().map(|record| {
            [
                format_local_time(record.at),
                record.project.unwrap_or_default(),
                record.actor,
                record.action,
                record.detail,
            ]
        });
        print!("{}", format_table(rows));
        Ok(())
    }
}
