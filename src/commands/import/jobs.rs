//! cc-connect's cron jobs and timers.

use std::path::Path;

use tetherline_config::{Config, Project};
use tetherline_hub::scheduler::{self, ImportedJob};
use tetherline_store::{Connection, Result};

use super::keys::{ImportedChat, parse_session_key};
use super::{ImportReport, format_existing_count, read_json};

pub fn read_jobs(
    data_dir: &Path,
    config: &Config,
    report: &mut ImportReport,
) -> Vec<(ImportedChat, ImportedJob)> {
    let mut jobs = Vec::new();
    for file in ["crons/jobs.json", "timers/jobs.json"] {
        let listed: Option<Option<Vec<ImportedJob>>> = read_json(&data_dir.join(file), report);
        for mut job in listed.flatten().into_iter().flatten().filter(|job| !job.fired) {
            let project = config.find_project(&job.project);
            match project.and_then(|project| Some((project, parse_session_key(project, &job.session_key)?))) {
                Some((project, chat)) => {
                    if let Some(setting) = find_unsupported_setting(&job, project) {
                        job.enabled = Some(false);
                        report.skipped.push(format!(
                            "{setting} of {}; it is paused, and would run with its session's",
                            format_job_label(&job)
                        ));
                    }
                    job.silent.get_or_insert(config.cron.silent);
                    if job.session_mode.is_empty() && config.cron.new_session_per_run {
                        job.session_mode = "new_per_run".into();
                    }
                    jobs.push((chat, job));
                }
                None => report.skipped.push(format!(
                    "{}: no platform of {} reaches {}",
                    format_job_label(&job),
                    job.project,
                    job.session_key
                )),
            }
        }
    }
    jobs
}

pub fn save_jobs(
    db: &Connection,
    jobs: Vec<(ImportedChat, ImportedJob)>,
    report: &mut ImportReport,
) -> Result<()> {
    let mut total = 0;
    let mut existing_count = 0;
    for (chat, job) in jobs {
        let label = format_job_label(&job);
        match scheduler::import_job(db, chat.find_or_create(db)?.id, job)? {
            Ok(is_new) => (total, existing_count) = (total + 1, existing_count + usize::from(!is_new)),
            Err(reason) => report.skipped.push(format!("{label}: {reason}")),
        }
    }
    report.imported.push(format!("cron jobs and timers: {total}{}", format_existing_count(existing_count)));
    Ok(())
}

/// Describes a mode or `work_dir` of `job` that differs from its project's and cannot be imported.
fn find_unsupported_setting(job: &ImportedJob, project: &Project) -> Option<String> {
    let kind = tetherline_agents::list_kinds().iter().find(|kind| kind.name == project.program.kind)?;
    let default_mode = project.settings.mode.as_deref().or(kind.modes.first().map(|mode| mode.name));
    if !job.exec.is_empty() {
        None
    } else if !job.mode.is_empty() && kind.find_mode(&job.mode).map(|mode| mode.name) != default_mode {
        Some(format!("the mode {}", job.mode))
    } else {
        let is_elsewhere = !job.work_dir.is_empty() && Path::new(&job.work_dir) != project.program.work_dir;
        is_elsewhere.then(|| format!("the work_dir {}", job.work_dir))
    }
}

fn format_job_label(job: &ImportedJob) -> String {
    if job.description.is_empty() {
        format!("the job {}", job.id)
    } else {
        format!("the job {} ({})", job.id, job.description)
    }
}
