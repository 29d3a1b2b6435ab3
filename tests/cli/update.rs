use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tetherline_fixtures::{Daemon, built_program};

use crate::{assert_contains_all, read_file};

/// A copy of the program that may be replaced, with a daemon that runs from it.
struct Installation {
    daemon: Daemon,
    program: PathBuf,
    _directory: TempDir,
}

impl Installation {
    fn new() -> Self {
        let directory =
            tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("failed to write to the test directory");
        let program = directory.path().join("tetherline");
        std::fs::hard_link(built_program("tetherline"), &program).expect("failed to hard-link the binary");
        let installation = Self { daemon: Daemon::builder().build(), program, _directory: directory };
        assert!(installation.run_cli(&["start"]).0);
        installation
    }

    fn run_cli(&self, arguments: &[&str]) -> (bool, String) {
        let default_command = self.daemon.build_command(&[]);
        let variables = default_command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let mut command = Command::new(&self.program);
        let output = command
            .args(arguments)
            .current_dir(self.daemon.work_dir())
            .env_clear()
            .envs(variables)
            .output()
            .expect("failed to run the installed binary");
        (
            output.status.success(),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
        )
    }

    fn is_untouched(&self) -> bool {
        let size = |path: &PathBuf| path.metadata().expect("the path must exist").len();
        size(&self.program) == size(&built_program("tetherline"))
            && self.program.with_file_name("").read_dir().is_ok_and(|entries| entries.count() == 1)
    }
}

/// Serves one release, whose program is a script that runs `prelude` and then the real binary.
/// `corrupt_suffix` is appended to the archive after its checksum is computed.
fn serve_release_feed(version: &str, prelude: &str, corrupt_suffix: &[u8]) -> String {
    let script =
        format!("#!/bin/sh\n# {version}\n{prelude}\nexec {} \"$@\"\n", built_program("tetherline").display());
    let mut header = tar::Header::new_gnu();
    header.set_size(script.len() as u64);
    let mut archive =
        tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    archive
        .append_data(&mut header, "release/tetherline", script.as_bytes())
        .expect("failed to build the archive");
    let archive = archive.into_inner().and_then(|gzip| gzip.finish()).expect("failed to build the archive");

    let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
    let url = format!("http://{}", listener.local_addr().expect("the listener has no local address"));
    let name = format!("tetherline-{version}-{}-{}.tar.gz", std::env::consts::OS, std::env::consts::ARCH);
    let assets = [name.as_str(), "SHA256SUMS"]
        .map(|name| json!({ "name": name, "browser_download_url": format!("{url}/{name}") }));
    let releases = json!([{ "tag_name": "v0.0.1", "assets": [] }, { "tag_name": format!("v{version}"), "assets": assets }]);
    let files = HashMap::from([
        ("/".to_owned(), releases.to_string().into_bytes()),
        (
            "/SHA256SUMS".to_owned(),
            format!("{}  {name}\n", hex::encode(Sha256::digest(&archive))).into_bytes(),
        ),
        (format!("/{name}"), [&archive, corrupt_suffix].concat()),
    ]);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let Some(body) = head.first().and_then(|line| files.get(line.split(' ').nth(1)?)) else {
                continue;
            };
            let head =
                format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.as_bytes(), body].concat());
        }
    });
    url
}

#[test]
fn update_replaces_binary_and_restarts_daemon() {
    let installed = Installation::new();
    let feed = serve_release_feed("99.0.0-rc.1", "export RELEASE=new", b"");
    assert_contains_all(&installed.run_cli(&["update", "--feed", &feed]).1, &["is the latest"]);
    assert_contains_all(
        &installed.run_cli(&["update", "--feed", &feed, "--pre", "--check"]).1,
        &["99.0.0-rc.1 is out"],
    );
    assert!(installed.is_untouched());
    assert_contains_all(
        &installed.run_cli(&["update", "--feed", &feed, "--pre"]).1,
        &["99.0.0-rc.1 is installed"],
    );
    assert_contains_all(&read_file(&installed.program), &["# 99.0.0-rc.1"]);
    assert_contains_all(&installed.daemon.expect_cli_success(&["env", "--daemon"]), &["RELEASE="]);
}

#[test]
fn invalid_release_keeps_old_binary_running() {
    let installed = Installation::new();
    for (feed, cause) in [
        (serve_release_feed("99.0.0", "", b"tampered"), "does not match its checksum"),
        (serve_release_feed("99.0.0", "exit 1", b""), "does not run here"),
        (serve_release_feed("99.0.0", "[ $1 = serve ] && exit 1", b""), "the old one is back"),
        ("ftp:plain".to_owned(), "only over https"),
    ] {
        let (succeeded, printed) = installed.run_cli(&["update", "--feed", &feed]);
        assert!(!succeeded && printed.contains(cause) && installed.is_untouched(), "{printed}");
        assert_eq!(installed.daemon.get_status()["running"], true);
    }
}
