mod jobs;
mod keys;
mod scopes;
mod sessions;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use tetherline_config::{
    AllowFrom, Config, LoadResult, back_up_config, expand_home, home_dir, write_private,
};
use tetherline_store::{Durability, Store, kv};
use toml_edit::DocumentMut;

use super::Run;
use crate::context::{Context, ensure_no_errors, get_home_config_path, path_parser, with_kinds};
use crate::output::escape_control_chars;

/// Bring over the config, sessions and jobs of cc-connect, which is left as it is
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = ["cc-connect"], value_name = "PROGRAM")]
    program: String,
    /// Its config file, or the folder that holds it [default: ~/.cc-connect]
    #[arg(long, value_name = "PATH", value_parser = path_parser())]
    from: Option<PathBuf>,
    /// Its data directory [default: the one that its config names]
    #[arg(long, value_name = "DIR", value_parser = path_parser())]
    from_data: Option<PathBuf>,
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
    /// Replace a config that is already here; the old one is kept beside it
    #[arg(long)]
    force: bool,
}

/// The summary that is printed after an import.
#[derive(Default)]
struct ImportReport {
    imported: Vec<String>,
    skipped: Vec<String>,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let from = std::path::absolute(self.from.unwrap_or_else(|| home_dir().join(".cc-connect")))?;
        let source = if from.is_dir() { from.join("config.toml") } else { from };
        let text = fs::read_to_string(&source).with_context(|| {
            format!("cannot read {}; name cc-connect's config with --from", source.display())
        })?;
        let source_config = with_kinds(|kinds| tetherline_config::load(&source, kinds));
        ensure_no_errors(&source_config)?;
        let mut document: DocumentMut = text.parse()?;
        // Our state must not be written into cc-connect's data directory.
        let (key, configured_data_dir) = document.remove_entry("data_dir").unzip();
        let comments = key.as_ref().and_then(|key| key.leaf_decor().prefix()?.as_str()).unwrap_or_default();
        let configured_data_dir = configured_data_dir.as_ref().and_then(|dir| dir.as_str());
        if let Some(directory) = &self.from_data {
            ensure!(directory.is_dir(), "there is no directory {}", directory.display());
        }
        let source_data_dir = self
            .from_data
            .unwrap_or_else(|| find_source_data_dir(&source, configured_data_dir, &source_config.config));

        let added_keys = scopes::pin_session_scopes(&mut document);

        let mut report = ImportReport::default();
        let target = std::path::absolute(context.config.clone().unwrap_or_else(get_home_config_path))?;
        let text = format!("{comments}{document}");
        let existing_text = fs::read_to_string(&target).ok();
        let writes_config =
            existing_text.as_ref().is_none_or(|existing_text| self.force && *existing_text != text);
        match &existing_text {
            _ if writes_config => {
                report.imported.push(format!("the config, as {}", target.display()));
                report.imported.extend(added_keys);
            }
            Some(existing_text) if *existing_text == text => {
                report.imported.push("the config was already here".to_owned())
            }
            _ => report
                .skipped
                .push(format!("the config: {} exists and differs; --force replaces it", target.display())),
        }
        let text = if writes_config { text } else { existing_text.clone().unwrap_or_default() };
        let mut loaded = with_kinds(|kinds| tetherline_config::load_text(&text, Some(&target), kinds));
        ensure_no_errors(&loaded)?;
        loaded.config.data_dir = context.data_dir.clone().unwrap_or(loaded.config.data_dir);
        let is_source = |target_path: &Path, source_path: &Path| {
            fs::canonicalize(target_path).is_ok_and(|resolved_target| {
                fs::canonicalize(source_path).is_ok_and(|resolved_source| resolved_source == resolved_target)
            })
        };
        ensure!(
            !is_source(&target, &source) && !is_source(&loaded.config.data_dir, &source_data_dir),
            "that would write into cc-connect's own files; --from names the source, and --config the new file"
        );

        let sessions = sessions::read_sessions(&source_data_dir, &loaded.config, &mut report);
        let jobs = jobs::read_jobs(&source_data_dir, &loaded.config, &mut report);
        if sessions.is_empty() && jobs.is_empty() {
            report.skipped.push(format!(
                "sessions and jobs: {} gave none; --from-data names another folder",
                source_data_dir.display()
            ));
        }
        // A dry run does the same work, in a temporary store.
        let temp_directory = self.dry_run.then(tempfile::tempdir).transpose()?;
        let store = Store::open(
            temp_directory.as_ref().map_or(&loaded.config.data_dir, |temp_directory| temp_directory.path()),
        )?;
        if writes_config && !self.dry_run {
            if existing_text.is_some() {
                report.imported.push(format!(
                    "the config that was here is kept as {}",
                    back_up_config(&target)?.display()
                ));
            }
            write_private(&target, &text).with_context(|| format!("cannot write {}", target.display()))?;
        }
        let save = move |db: &_| {
            kv::clear_trusted_since(db)?;
            sessions::save_sessions(db, &sessions, &mut report)?;
            jobs::save_jobs(db, jobs, &mut report)?;
            Ok(report)
        };
        let report = store.write(Durability::Synced, save).await?;
        print!("{}", escape_control_chars(&report.format_text(&loaded, self.dry_run)));
        Ok(())
    }
}

/// cc-connect does not expand `~` there, so a directory with that literal name may hold its state.
fn find_source_data_dir(config: &Path, configured: Option<&str>, loaded: &Config) -> PathBuf {
    let directory = config.parent().unwrap_or(config);
    let candidates = match configured.filter(|dir| !dir.is_empty()) {
        Some(dir) if dir.contains("${") => vec![loaded.data_dir.clone()],
        Some(dir) => vec![directory.join(expand_home(dir)), directory.join(dir), home_dir().join(dir)],
        None => vec![directory.to_owned(), home_dir().join(".cc-connect")],
    };
    let holds_state =
        |dir: &&PathBuf| ["sessions", "crons", "timers"].iter().any(|name| dir.join(name).is_dir());
    candidates.iter().find(holds_state).or(candidates.first()).cloned().unwrap_or_default()
}

/// Returns `None` for a missing file, and for an unreadable one, which is added to `report`.
fn read_json<T: serde::de::DeserializeOwned>(path: &Path, report: &mut ImportReport) -> Option<T> {
    let read = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
    let parsed = path.exists().then(read)?;
    parsed.map_err(|error| report.skipped.push(format!("{} cannot be read: {error}", path.display()))).ok()
}

fn format_existing_count(count: usize) -> String {
    if count == 0 { String::new() } else { format!(" ({count} already here)") }
}

impl ImportReport {
    fn format_text(self, loaded: &LoadResult, is_dry_run: bool) -> String {
        let sections = [
            (if is_dry_run { "Would bring over" } else { "Brought over" }, self.imported),
            ("Not brought over", self.skipped),
            ("Access is now closed by default", describe_access_changes(&loaded.config)),
            ("Also different", describe_differences(&loaded.config)),
            ("In the config", loaded.warnings.iter().map(ToString::to_string).collect()),
        ];
        let section = |(title, lines): (&str, Vec<String>)| {
            let lines: String = lines.iter().map(|line| format!("  - {line}\n")).collect();
            (!lines.is_empty()).then(|| format!("{title}:\n{lines}\n"))
        };
        let next = match is_dry_run {
            true => "Nothing was changed. Run it again without --dry-run.\n",
            false => "Stop cc-connect, since two programs cannot share a bot. Then run `tetherline start`.\n",
        };
        sections.into_iter().filter_map(section).collect::<String>() + next
    }
}

fn describe_access_changes(config: &Config) -> Vec<String> {
    let change = |(project, entry): (&tetherline_config::Project, &tetherline_config::Platform)| {
        let change = match &entry.allow_from {
            AllowFrom::Paired => {
                "cc-connect let everyone in; now only those in admin_from, or who pair (`tetherline pair`)"
            }
            AllowFrom::Open(_) => {
                "\"*\" now makes guests, whose agent always asks and whose approvals go to an owner"
            }
            AllowFrom::Listed(ids) if ids.0.len() == 1 => {
                "the only name in allow_from is an owner, with the shell and providers"
            }
            AllowFrom::Listed(_) => {
                "those in allow_from are members; admin_from or `tetherline pair` makes an owner"
            }
        };
        format!("{} on {}: {change}", project.name, entry.kind)
    };
    config.platforms().map(change).collect()
}

fn describe_differences(config: &Config) -> Vec<String> {
    let uses = |agent: &str| config.projects.iter().any(|project| project.program.kind == agent);
    let threads_on_slack = config
        .platforms()
        .any(|(_, entry)| entry.kind == "slack" && entry.options.get_str("session_scope").is_none());
    let differences = [
        (true, "/mode, /model and /quiet change one session or chat, not the whole project"),
        (true, "a typed approval must be the whole message, and /cancel keeps the conversation"),
        (true, "an idle agent is ended after 15 minutes, and resumed by the next message"),
        (uses("codex"), "Codex now asks for approvals in the chat"),
        (
            threads_on_slack,
            "each Slack thread is a session; session_scope = \"user\" carries on the old ones in channels",
        ),
        (
            config.platforms().any(|(_, entry)| entry.kind == "line" && !entry.share_session_in_channel),
            "each person in a LINE group has a session; share_session_in_channel = true carries on the old ones",
        ),
    ];
    differences.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.to_owned()).collect()
}
