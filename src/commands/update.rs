use std::fs::{self, File, Permissions};
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use semver::Version;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};
use tetherline_runtime::net::{Client, Request};
use url::{Host, Url};

use super::status::GetStatus;
use super::{Run, daemon, restart, restore, start};
use crate::context::Context;

const MAX_PROGRAM_BYTES: u64 = 512 * 1024 * 1024;
const CHECKSUMS_FILE: &str = "SHA256SUMS";

/// Install the latest release; running turns carry on
#[derive(clap::Args)]
pub struct Args {
    /// Take a pre-release too
    #[arg(long)]
    pre: bool,
    /// Only say whether there is one
    #[arg(long)]
    check: bool,
    /// The list of releases [default: `feed` under [update] in the config]
    #[arg(long, value_name = "URL")]
    feed: Option<String>,
}

/// An entry of the feed, which has the form of GitHub's list of releases.
#[derive(Deserialize)]
struct Release {
    tag_name: String,
    #[serde(default)]
    prerelease: bool,
    #[serde(default)]
    draft: bool,
    assets: Vec<Asset>,
}

#[derive(Deserialize)]
struct Asset {
    name: String,
    browser_download_url: String,
    size: Option<u64>,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let built_in = || option_env!("TETHERLINE_RELEASE_FEED").map(str::to_owned);
        let feed = self.feed.or(context.load_valid_config()?.update_feed).or_else(built_in);
        let feed =
            feed.context("this build knows no release feed; pass --feed, or set `feed` under [update]")?;
        let list = async {
            anyhow::Ok(build_get_request(&feed)?.send().await?.error_for_status()?.json::<Vec<Release>>()?)
        };
        let releases =
            list.await.context("cannot read the release feed; check its address and the network")?;
        let current = Version::parse(env!("CARGO_PKG_VERSION"))?;
        let Some((version, release)) =
            find_newest_release(releases, self.pre).filter(|(version, _)| *version > current)
        else {
            println!("tetherline {current} is the latest.");
            return Ok(());
        };
        if self.check {
            println!("tetherline {version} is out; `tetherline update` installs it.");
            return Ok(());
        }
        let program = std::env::current_exe()?;
        let directory = program.parent().unwrap_or(&program);
        let staged = NamedTempFile::new_in(directory);
        let staged = staged.with_context(|| {
            format!("cannot write in {}; update with the tool that installed it", directory.display())
        })?;
        let staged = extract_program(download_release(&release, &version).await?, staged)?;
        verify_program_runs(&staged, context)
            .await
            .with_context(|| format!("{version} does not run here, so {current} stays"))?;
        replace_program(context, &program, staged).await?;
        println!("tetherline {version} is installed.");
        Ok(())
    }
}

fn find_newest_release(releases: Vec<Release>, include_prereleases: bool) -> Option<(Version, Release)> {
    let versioned = releases.into_iter().filter_map(|release| {
        Some((Version::parse(release.tag_name.trim_start_matches('v')).ok()?, release))
    });
    let eligible = versioned.filter(|(version, release)| {
        !release.draft && (include_prereleases || (!release.prerelease && version.pre.is_empty()))
    });
    eligible.max_by(|(a, _), (b, _)| a.cmp(b))
}

/// Requires HTTPS except on loopback: a checksum proves nothing if it came over plain HTTP.
fn build_get_request(address: &str) -> anyhow::Result<Request> {
    let url = Url::parse(address)?;
    let is_local =
        matches!(url.host(), Some(Host::Ipv4(ip)) if ip.is_loopback()) || url.host_str() == Some("localhost");
    ensure!(url.scheme() == "https" || is_local, "releases are fetched only over https://");
    Ok(Client::default().get(address).follow_redirects())
}

async fn download_release(release: &Release, version: &Version) -> anyhow::Result<File> {
    let name = format!("tetherline-{version}-{}-{}.tar.gz", std::env::consts::OS, std::env::consts::ARCH);
    let asset = |name: &str| {
        release
            .assets
            .iter()
            .find(|candidate| candidate.name == name)
            .with_context(|| format!("release {version} has no {name}; build it from source"))
    };
    let checksums = build_get_request(&asset(CHECKSUMS_FILE)?.browser_download_url)?
        .send()
        .await?
        .error_for_status()?
        .text()
        .into_owned();
    let entries = checksums.lines().filter_map(|line| line.split_once(' '));
    let mut listed = entries.filter(|(_, file)| file.trim().trim_start_matches('*') == name);
    let (expected, _) = listed
        .next()
        .with_context(|| format!("{CHECKSUMS_FILE} does not list {name}, so it is not installed"))?;
    let archive = asset(&name)?;
    let request = build_get_request(&archive.browser_download_url)?
        .limit(MAX_PROGRAM_BYTES)
        .timeout(Duration::from_secs(1800));
    let mut body = request.stream().await?;
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    let bar = ProgressBar::new(archive.size.unwrap_or(0)).with_style(style);
    let mut file = tempfile::tempfile()?;
    let mut digest = Sha256::new();
    while let Some(chunk) = body.next_chunk().await? {
        file.write_all(&chunk)?;
        digest.update(&chunk);
        bar.inc(chunk.len() as u64);
    }
    bar.finish_and_clear();
    let is_intact = hex::encode(digest.finalize()).eq_ignore_ascii_case(expected);
    ensure!(is_intact, "the download does not match its checksum, so nothing was changed; try again");
    file.rewind()?;
    Ok(file)
}

fn extract_program(archive: File, mut staged: NamedTempFile) -> anyhow::Result<TempPath> {
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with("tetherline") {
            ensure!(
                entry.size() <= MAX_PROGRAM_BYTES,
                "the release's program is larger than {} MiB, so nothing was changed",
                MAX_PROGRAM_BYTES >> 20
            );
            std::io::copy(&mut entry, &mut staged)?;
            staged.as_file().set_permissions(Permissions::from_mode(0o755))?;
            staged.as_file().sync_all()?;
            return Ok(staged.into_temp_path());
        }
    }
    bail!("the release holds no program named tetherline, so nothing was changed")
}

async fn verify_program_runs(program: &Path, context: &Context) -> anyhow::Result<()> {
    let mut check = tokio::process::Command::new(program);
    check.args(["config", "check"]).args(context.to_arguments()?).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(Duration::from_secs(60), check.output()).await??;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim()
    );
    Ok(())
}

/// Installs `staged` and restarts the daemon, or rolls back. Each rename is atomic, so `program` stays valid.
async fn replace_program(context: &Context, program: &Path, staged: TempPath) -> anyhow::Result<()> {
    if let Some(report) = context.call_if_running(GetStatus).await? {
        report.require_full_daemon()?;
    }
    let previous = program.with_extension("previous");
    let _ = fs::remove_file(&previous);
    fs::hard_link(program, &previous)?;
    staged.persist(program)?;
    let Err(error) = restart::restart_daemon(context, program.to_owned()).await else {
        return Ok(fs::remove_file(previous)?);
    };
    fs::rename(previous, program)?;
    revert_migration(&context.resolve_data_dir())?;
    // A service manager starts it by itself.
    if context.call_if_running(GetStatus).await?.is_none() && daemon::find_installed_manager().is_err() {
        start::start_daemon(context, program).await?;
    }
    Err(error.context("the new version did not start, so the old one is back"))
}

/// A new version reverts its own migration when it fails to start, but not when it is killed.
fn revert_migration(data_dir: &Path) -> anyhow::Result<()> {
    let copy = tetherline_store::get_pre_migration_path(data_dir, tetherline_store::CURRENT_FORMAT);
    if copy.exists() && tetherline_store::open_unmigrated(data_dir).is_err() {
        restore::restore_backup(data_dir, &copy).with_context(|| {
            format!("the old version is back, but needs `tetherline restore {}`", copy.display())
        })?;
    }
    Ok(())
}
