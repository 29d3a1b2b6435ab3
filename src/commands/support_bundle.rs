use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::{Value, json};
use tetherline_runtime::redact;
use tetherline_store::conversations;

use super::env::{GetEnvironment, mask_secrets};
use super::status::GetStatus;
use super::{Run, agents, config, logs};
use crate::context::{Context, path_parser, read_environment};
use crate::output::format_file_timestamp;

const MAX_LISTED_SESSIONS: usize = 500;

/// Gather status, sessions, agents, environment and logs for a bug report, without secrets
#[derive(clap::Args)]
pub struct Args {
    /// Where to write it
    #[arg(long, default_value = ".", value_name = "DIR", value_parser = path_parser())]
    output: PathBuf,
    /// How many of the latest log lines
    #[arg(long, default_value_t = 2000, value_name = "N")]
    tail: usize,
    /// Write a folder instead of a .tar.gz
    #[arg(long)]
    no_archive: bool,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let loaded = context.load_config();
        let data_dir = &loaded.config.data_dir;
        let system = json!({ "version": env!("CARGO_PKG_VERSION"), "os": std::env::consts::OS, "arch": std::env::consts::ARCH });
        let variables = json!({
            "shell": mask_secrets(read_environment().collect()),
            "daemon": context.call(GetEnvironment).await.ok().map(mask_secrets),
        });
        let status = context.call(GetStatus).await.map(|mut report| {
            // A title is the last prompt, and a description a job's.
            report.status.agents.iter_mut().for_each(|agent| agent.title.clear());
            report.status.schedules.iter_mut().for_each(|job| job.description.clear());
            report
        });
        let files = [
            ("system.json", format_json_or_error(Ok(system))),
            ("config-check.json", format_json_or_error(Ok(config::build_summary(&loaded)))),
            ("status.json", format_json_or_error(status)),
            ("sessions.json", format_json_or_error(list_session_summaries(data_dir))),
            ("agents.json", format_json_or_error(Ok(agents::check_all_agents(&loaded.config).await))),
            ("environment.json", format_json_or_error(Ok(variables))),
            (
                "recent.log",
                logs::LogReader::new(data_dir, None).read_latest(self.tail)?.into_iter().collect(),
            ),
        ];
        let files = files.map(|(name, text)| (name, redact::scrub(&text).into_owned()));
        let name = format!("tetherline-support-{}", format_file_timestamp());
        let written = if self.no_archive {
            write_directory(&self.output.join(name), &files)
        } else {
            write_archive(&self.output, &name, &files)
        };
        let path = written
            .with_context(|| format!("cannot write in {}; choose another --output", self.output.display()))?;
        println!("{}", path.display());
        eprintln!(
            "It holds no secret and no conversation, but it names folders and chat ids. Read it before you share it."
        );
        Ok(())
    }
}

/// Formats `part` as JSON. An error is included instead, since it is useful for diagnosis too.
fn format_json_or_error(part: anyhow::Result<impl Serialize>) -> String {
    format!(
        "{:#}\n",
        part.map_or_else(|error| json!({ "error": format!("{error:#}") }), |value| json!(value))
    )
}

fn list_session_summaries(data_dir: &Path) -> anyhow::Result<Vec<Value>> {
    let latest = conversations::find_recent(
        &tetherline_store::open_read_only(data_dir)?,
        MAX_LISTED_SESSIONS,
        |_| true,
    )?;
    let summarize = |conversation: conversations::Conversation| json!({ "id": conversation.id, "project": conversation.project, "agent": conversation.agent, "active": conversation.active, "updated": conversation.updated, "resumable": conversation.agent_session.is_some() });
    Ok(latest.into_iter().map(summarize).collect())
}

fn write_directory(directory: &Path, files: &[(&str, String)]) -> std::io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    files.iter().try_for_each(|(name, text)| std::fs::write(directory.join(name), text))?;
    Ok(directory.to_owned())
}

fn write_archive(directory: &Path, name: &str, files: &[(&str, String)]) -> std::io::Result<PathBuf> {
    let temp_directory = tempfile::tempdir()?;
    std::fs::create_dir_all(directory)?;
    let path = directory.join(format!("{name}.tar.gz"));
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path)?;
    let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
    archive.append_dir_all(name, write_directory(temp_directory.path(), files)?)?;
    archive.into_inner()?.finish()?;
    Ok(path)
}
