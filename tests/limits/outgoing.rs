//! Limits on responses to the daemon's outbound requests.

use std::io::Write;
use std::net::TcpStream;
use std::os::unix::net::UnixListener;
use std::process::Stdio;

use serde_json::json;
use sha2::{Digest, Sha256};
use tetherline_fixtures::Daemon;

use crate::wire::{self, Side};
use crate::{HUGE_SIZE, MIB, assert_contains, assert_healthy, build_daemon};

const OK_RESPONSE_HEAD: &str = "HTTP/1.1 200 OK\r\nConnection: close\r\n";

fn write_response(mut stream: &TcpStream, body: &[u8]) -> std::io::Result<()> {
    write!(stream, "{OK_RESPONSE_HEAD}Content-Length: {}\r\n\r\n", body.len())?;
    stream.write_all(body)
}

/// Adds a second bot with `platform`, waits for `cause` in the log, and asserts that the first bot works.
fn assert_only_that_bot_fails(platform: &str, cause: &str) {
    let (telegram, mut daemon) = build_daemon(|builder| {
        builder.add_project("other").project_config(&format!("platforms = [{platform}]"))
    });
    daemon.start_without_waiting_for_platforms();
    daemon.wait_for_log(cause);
    assert_healthy(&daemon, &telegram);
}

#[test]
fn oversized_platform_response_fails_only_that_bot() {
    for size in [16 * MIB + 1, HUGE_SIZE] {
        let server = wire::start_server(move |mut stream, _| {
            write!(stream, "{OK_RESPONSE_HEAD}").and_then(|()| wire::write_chunked_body(stream, size))
        });
        let platform = format!(
            "{{ type = 'mattermost', options = {{ url = 'http://{server}', token = 'the-token' }} }}"
        );
        assert_only_that_bot_fails(&platform, "larger than 16777216 bytes");
    }
}

#[test]
fn oversized_websocket_message_fails_only_that_bot() {
    for (size, frame_size) in
        [(32 * MIB + 1, HUGE_SIZE), (32 * MIB + 1, MIB), (HUGE_SIZE, HUGE_SIZE), (HUGE_SIZE, MIB)]
    {
        let server = wire::start_server(move |stream, head| {
            wire::accept_socket(stream, head)?;
            wire::write_and_read_to_end(stream, |stream| {
                wire::write_message(stream, Side::Server, size, frame_size)
            });
            Ok(())
        });
        let platform = format!("{{ type = 'qq', options = {{ ws_url = 'ws://{server}' }} }}");
        assert_only_that_bot_fails(&platform, "a message is over 33554432 bytes");
    }
}

#[test]
fn oversized_codex_server_message_closes_connection() {
    let daemon = Daemon::builder().build();
    let server = UnixListener::bind(daemon.work_dir().join("codex.sock")).unwrap();
    for size in [64 * MIB + 1, HUGE_SIZE] {
        let mut command = daemon.build_command(&["keeper", "codex-bridge", "codex.sock"]);
        let mut bridge = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (_open, (mut socket, _)) = (bridge.stdin.take(), server.accept().unwrap());
        socket.write_all(b"HTTP/1.1 101 OK\r\n\r\n").unwrap();
        let _ = wire::write_message(&socket, Side::Server, size, HUGE_SIZE);
        assert_contains(&String::from_utf8_lossy(&bridge.wait_with_output().unwrap().stderr), "over 64 MiB");
    }
}

fn run_update(server: &str, path: &str) -> String {
    let output = Daemon::builder().build().run_cli(&["update", "--feed", &format!("http://{server}{path}")]);
    output.stdout + &output.stderr
}

#[test]
fn update_feed_has_size_and_redirect_limits() {
    let server = wire::start_server(|mut stream, head| {
        match head.split(['/', ' ']).collect::<Vec<_>>()[2..4] {
            ["size", size] => write!(stream, "{OK_RESPONSE_HEAD}")
                .and_then(|()| wire::write_chunked_body(stream, size.parse().unwrap())),
            [_, "0"] => write_response(stream, b"[]"),
            [_, hops] => {
                let next = hops.parse::<usize>().unwrap() - 1;
                write!(
                    stream,
                    "HTTP/1.1 302 Found\r\nConnection: close\r\nLocation: /hops/{next}\r\nContent-Length: 0\r\n\r\n"
                )
            }
            _ => Ok(()),
        }
    });
    for size in [16 * MIB + 1, HUGE_SIZE] {
        assert_contains(&run_update(&server, &format!("/size/{size}")), "larger than 16777216 bytes");
    }
    assert_contains(&run_update(&server, "/hops/5"), "is the latest");
    for hops in [6, 1_000_000] {
        assert_contains(&run_update(&server, &format!("/hops/{hops}")), "redirect");
    }
}

/// Serves a release whose archive is `archive`, or else a body of `size` bytes.
fn serve_release(archive: Option<Vec<u8>>, size: usize) -> String {
    let name = format!("tetherline-99.0.0-{}-{}.tar.gz", std::env::consts::OS, std::env::consts::ARCH);
    let sums = format!("{}  {name}\n", hex::encode(Sha256::digest(archive.as_deref().unwrap_or_default())));
    wire::start_server(move |mut stream, head| match (head.split(' ').nth(1), &archive) {
        (Some("/"), _) => {
            let address = stream.local_addr()?;
            let assets = [name.as_str(), "SHA256SUMS"].map(
                |name| json!({"name": name, "browser_download_url": format!("http://{address}/{name}")}),
            );
            write_response(stream, json!([{"tag_name": "v99.0.0", "assets": assets}]).to_string().as_bytes())
        }
        (Some("/SHA256SUMS"), _) => write_response(stream, sums.as_bytes()),
        (_, Some(archive)) => write_response(stream, archive),
        (_, None) => write!(stream, "{OK_RESPONSE_HEAD}").and_then(|()| wire::write_sized_body(stream, size)),
    })
}

#[test]
fn update_archive_has_compressed_and_uncompressed_size_limits() {
    for size in [512 * MIB + 1, 7000 * MIB] {
        assert_contains(&run_update(&serve_release(None, size), "/"), "larger than 536870912 bytes");
        // Only the header is there, so that nothing could ever replace the program under test.
        let mut header = tar::Header::new_gnu();
        header.set_path("tetherline").unwrap();
        header.set_size(size as u64);
        header.set_cksum();
        let mut archive = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        archive.write_all(header.as_bytes()).unwrap();
        assert_contains(&run_update(&serve_release(archive.finish().ok(), 0), "/"), "larger than 512 MiB");
    }
}
