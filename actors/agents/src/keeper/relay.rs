//! The remote end of a runner: connects standard input and output to a keeper on this machine.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;
use std::{fs, process, thread};

use super::connect;
use super::wire::{self, RELAY_GREETING, to_daemon};

/// Both directories are relative to the home directory.
pub const HOSTED_RUNS_DIRECTORY: &str = ".tetherline/hosted";
const RECEIVED_FILES_DIRECTORY: &str = ".tetherline/hosted-files";

/// No daemon cleans up this machine, so directories unmodified for this long are deleted.
const ABANDONED_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);

pub fn run(name: &OsStr) -> io::Result<()> {
    let home = std::env::home_dir().ok_or_else(|| io::Error::other("HOME is not set"))?;
    let runs = home.join(HOSTED_RUNS_DIRECTORY);
    let received = home.join(RECEIVED_FILES_DIRECTORY);
    let dir = runs.join(Path::new(name).file_name().ok_or(io::ErrorKind::InvalidInput)?);
    let keeper = match connect::try_connect(&dir)? {
        Some(keeper) => keeper,
        None => {
            remove_abandoned(&runs, &dir);
            remove_abandoned(&received, &dir);
            let (mut command, keeper) = connect::build_keeper_command(&dir)?;
            command.spawn()?;
            keeper
        }
    };
    let mut stdout = fs::File::from(io::stdout().as_fd().try_clone_to_owned()?);
    stdout.write_all(
        &[RELAY_GREETING, &wire::encode_frame(to_daemon::RELAY, 0, received.as_os_str().as_encoded_bytes())]
            .concat(),
    )?;
    let keeper_writer = keeper.try_clone()?;
    thread::spawn(move || process::exit(i32::from(copy_stream(io::stdin(), keeper_writer).is_err())));
    copy_stream(keeper, stdout)
}

/// Unlike `io::copy`, it never splices, which would hold a pipe's lock while it waits.
fn copy_stream(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = [0; 16 * 1024];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            count => to.write_all(&buffer[..count])?,
        }
    }
}

fn remove_abandoned(runs: &Path, current_run: &Path) {
    for entry in fs::read_dir(runs).into_iter().flatten().flatten() {
        let age =
            entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
        let dir = entry.path();
        if dir != current_run && age > Some(ABANDONED_AFTER) && matches!(connect::try_connect(&dir), Ok(None))
        {
            let _ = fs::remove_dir_all(dir);
        }
    }
}
