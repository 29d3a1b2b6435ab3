//! The checks of `doctor`. They also run inside the daemon, so blocking ones run on another thread.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nix::unistd::{AccessFlags, access};
use tetherline_config::{Config, Diagnostic, LoadResult, Project};
use tetherline_protocol::agent::{Agents, Failure, Program};
use tetherline_protocol::hub::ComponentState;

use super::Check;
use crate::app::create_launcher;
use crate::commands::env::{self, GetEnvironment, Variables};
use crate::commands::ping::{PingResult, ping_all};
use crate::commands::status::GetStatus;
use crate::context::{Context, read_environment};

const MIB: u64 = 1024 * 1024;
const DISK_WARN_BYTES: u64 = 500 * MIB;
const DISK_FAIL_BYTES: u64 = 50 * MIB;

pub async fn run_checks(context: &Context) -> Vec<Check> {
    let loaded = context.load_config();
    let mut checks = check_config_file(&loaded);
    let config = loaded.config;
    if loaded.errors.is_empty() {
        let (agents, ping_results) = tokio::join!(check_agents(&config), ping_all(&config));
        checks.extend(agents.into_iter().chain(ping_results.into_iter().map(check_platform)));
    }
    checks.extend(check_daemon(context, &config).await);
    let check_machine = move || {
        [
            check_data_dir(&config.data_dir),
            check_database(&config.data_dir),
            check_disk_space(&config.data_dir),
            check_ffmpeg(&config),
            check_pty(),
        ]
    };
    checks.extend(tokio::task::spawn_blocking(check_machine).await.into_iter().flatten());
    checks
}

fn check_config_file(loaded: &LoadResult) -> Vec<Check> {
    let Some(path) = &loaded.config.path else {
        return vec![Check::ok("config", "there is no file, so the current directory is served")];
    };
    let fix = || format!("edit {}", path.display());
    let format_diagnostic = Diagnostic::to_string;
    let mut checks: Vec<_> =
        loaded.errors.iter().map(|error| Check::fail("config", format_diagnostic(error), fix())).collect();
    checks.extend(
        loaded.warnings.iter().map(|warning| Check::warn("config", format_diagnostic(warning), fix())),
    );
    if !loaded.config.secrets().is_empty()
        && is_accessible_to_others(path)
        && path.parent().is_some_and(is_accessible_to_others)
    {
        checks.push(Check::warn(
            "config",
            "other users can read its secrets",
            format!("chmod 600 {}", path.display()),
        ));
    }
    if checks.is_empty() {
        checks.push(Check::ok("config", path.to_string_lossy()));
    }
    checks
}

async fn check_agents(config: &Config) -> Vec<Check> {
    let launcher = create_launcher(config);
    let mut checks = Vec::new();
    for project in &config.projects {
        let name = format!("project {}", project.name);
        if let Some(problem) = check_project(&name, project) {
            checks.push(problem);
            continue;
        }
        let local = project.runners.is_empty().then(|| (name.clone(), Vec::new()));
        let remote = project
            .runners
            .iter()
            .map(|runner| (format!("{name} on {}", runner.name), runner.prefix.clone()));
        for (name, runner) in local.into_iter().chain(remote) {
            let program = Program { runner, ..project.default_program() };
            let kind = &program.kind;
            if let Err(failure @ Failure::UnsupportedVersion { .. }) = launcher.check_version(&program).await
            {
                let fix = launcher.find_kind(kind).map_or("", |kind| kind.install);
                checks.push(Check::fail(name, format!("{kind}: {failure}"), fix));
                continue;
            }
            checks.push(match launcher.preflight(&program).await {
                Ok(()) => Check::ok(name, format!("{kind} is ready in {}", program.work_dir.display())),
                Err(failure) => Check::fail(
                    name,
                    format!("{kind}: {failure}"),
                    format!("mend that, then try `tetherline doctor {kind}`"),
                ),
            });
        }
    }
    checks
}

fn check_project(name: &str, project: &Project) -> Option<Check> {
    let work_dir = &project.program.work_dir;
    match &project.disabled_reason {
        Some(reason) => Some(Check::fail(name, reason, "edit the config, then run `tetherline reload`")),
        None if project.runners.is_empty() && !work_dir.is_dir() => Some(Check::fail(
            name,
            format!("there is no directory {}", work_dir.display()),
            "create it, or correct `work_dir`",
        )),
        None => None,
    }
}

fn check_platform(result: PingResult) -> Check {
    if result.ok {
        return Check::ok(result.bot.as_str(), format!("signed in as {}", result.detail));
    }
    let fix = format!(
        "check its credentials, the network and `proxy`; see docs/platforms/{}.md",
        result.bot.platform()
    );
    Check::fail(result.bot.as_str(), result.detail, fix)
}

async fn check_daemon(context: &Context, config: &Config) -> Vec<Check> {
    let report = match context.call_if_running(GetStatus).await {
        Ok(Some(report)) => report,
        Ok(None) => {
            return vec![Check::warn(
                "daemon",
                "it is not running",
                "`tetherline start`, or `tetherline daemon install`",
            )];
        }
        Err(error) => return vec![Check::fail("daemon", format!("{error:#}"), "see `tetherline logs`")],
    };
    let mut checks = vec![match report.version.as_str() {
        env!("CARGO_PKG_VERSION") => Check::ok("daemon", format!("running as pid {}", report.pid)),
        other => Check::warn("daemon", format!("it runs version {other}"), "`tetherline restart`"),
    }];
    let unhealthy = report
        .status
        .parts
        .iter()
        .filter(|component| matches!(component.state, ComponentState::Down | ComponentState::Retrying));
    checks.extend(unhealthy.map(|component| {
        let detail = format!(
            "{} is not up: {}",
            component.name,
            component.reason.as_deref().unwrap_or("no reason is known")
        );
        Check::fail("daemon", detail, "mend that, then run `tetherline reload`")
    }));
    if !report.status.has_owner {
        checks.push(Check::warn("owner", "there is none yet", "`tetherline pair`"));
    }
    if let Ok(daemon_variables) = context.call(GetEnvironment).await {
        checks.push(check_environment(context, config, &daemon_variables));
    }
    checks
}

/// A different `PATH` is reported only if it resolves to another agent program.
fn check_environment(context: &Context, config: &Config, daemon_variables: &Variables) -> Check {
    let shell_variables: Variables = read_environment().collect();
    let is_needed = env::build_service_variable_filter(context);
    let names = shell_variables
        .keys()
        .chain(daemon_variables.keys())
        .filter(|name| *name != "PATH" && is_needed(name));
    let mut differing: BTreeSet<_> =
        names.filter(|name| shell_variables.get(*name) != daemon_variables.get(*name)).cloned().collect();
    for program in config.projects.iter().map(|project| &project.program) {
        let kind = tetherline_agents::list_kinds().iter().find(|kind| kind.name == program.kind);
        let name =
            program.cmd.first().map(String::as_str).or(kind.map(|kind| kind.program)).unwrap_or_default();
        let find =
            |variables: &Variables| which::which_in(name, variables.get("PATH"), &program.work_dir).ok();
        if find(&shell_variables) != find(daemon_variables) {
            differing.insert(format!("PATH (for {name})"));
        }
    }
    if differing.is_empty() {
        return Check::ok("environment", "the daemon's matches this shell's");
    }
    let detail = format!("the daemon and this shell differ in {}", Vec::from_iter(differing).join(", "));
    Check::warn(
        "environment",
        detail,
        "from this shell, run `tetherline daemon install` again, or `stop` and `start`",
    )
}

fn check_data_dir(path: &Path) -> Check {
    let name = "data directory";
    let display_path = path.display().to_string();
    let existing = find_existing_ancestor(path);
    if !existing.is_dir() || access(existing, AccessFlags::W_OK | AccessFlags::X_OK).is_err() {
        return Check::fail(
            name,
            format!("{display_path} cannot be written"),
            "give it to this user, or set another `data_dir`",
        );
    }
    if is_accessible_to_others(path) {
        return Check::warn(
            name,
            format!("other users can look into {display_path}"),
            format!("chmod 700 {display_path}"),
        );
    }
    Check::ok(name, display_path)
}

fn check_database(data_dir: &Path) -> Check {
    if !data_dir.join(tetherline_store::DATABASE_FILE).exists() {
        return Check::ok("database", "it is made at the first start");
    }
    let find_damaged_rows = || {
        crate::commands::backup::check_integrity(&tetherline_store::open_unmigrated(data_dir)?)?;
        let db = tetherline_store::open_read_only(data_dir)?;
        anyhow::Ok(
            [tetherline_store::quarantine::list_rows(&db)?, tetherline_hub::find_undecodable_rows(&db)?]
                .concat(),
        )
    };
    match find_damaged_rows() {
        Ok(rows) if rows.is_empty() => Check::ok("database", "it is sound"),
        Ok(rows) => {
            let names: Vec<_> =
                rows.iter().take(10).map(|row| format!("{} {}", row.table, row.key)).collect();
            Check::warn(
                "database",
                format!("rows that do not decode ({}): {}", rows.len(), names.join(", ")),
                "the daemon keeps each in the table `quarantine` for 30 days; `tetherline restore BACKUP` brings back an earlier state",
            )
        }
        Err(error) => Check::fail(
            "database",
            format!("{error:#}"),
            "`tetherline restore BACKUP`, or `tetherline reset`",
        ),
    }
}

fn check_disk_space(data_dir: &Path) -> Check {
    let fix = "free some space, or shorten [retention]";
    let free = nix::sys::statvfs::statvfs(find_existing_ancestor(data_dir));
    match free.map(|disk| u128::from(disk.blocks_available()) * u128::from(disk.fragment_size())) {
        Err(error) => Check::warn("disk", format!("its free space is unknown: {error}"), "check `data_dir`"),
        Ok(free) => {
            let detail = format!("{} MiB free", free / u128::from(MIB));
            match u64::try_from(free).unwrap_or(u64::MAX) {
                ..DISK_FAIL_BYTES => Check::fail("disk", detail, fix),
                DISK_FAIL_BYTES..DISK_WARN_BYTES => Check::warn("disk", detail, fix),
                _ => Check::ok("disk", detail),
            }
        }
    }
}

fn check_ffmpeg(config: &Config) -> Check {
    match which::which("ffmpeg") {
        Ok(path) => Check::ok("ffmpeg", path.to_string_lossy()),
        Err(_) if config.speech.is_none() => Check::ok("ffmpeg", "absent, and not needed without [speech]"),
        Err(_) => Check::warn(
            "ffmpeg",
            "absent, so some voice notes cannot be converted",
            "`apt install ffmpeg` or `brew install ffmpeg`",
        ),
    }
}

fn check_pty() -> Check {
    match nix::pty::openpty(None, None) {
        Ok(_) => Check::ok("PTY", "one can be opened"),
        Err(error) => {
            Check::warn("PTY", format!("the web terminal cannot open one: {error}"), "mount /dev/pts")
        }
    }
}

fn find_existing_ancestor(path: &Path) -> &Path {
    path.ancestors().find(|directory| directory.exists()).unwrap_or(path)
}

fn is_accessible_to_others(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o055 != 0)
}
