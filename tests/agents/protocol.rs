//! Pins the bytes of keeper protocol version 1, which a later daemon needs to attach to a running keeper.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command};

use serde_json::json;
use tetherline_fixtures::wait::{WAIT_TIMEOUT, wait_until};
use tetherline_fixtures::{built_program, read_memory_kib};

struct Keeper {
    process: Child,
    socket: UnixStream,
    dir: PathBuf,
    _temp_directory: tempfile::TempDir,
}

impl Keeper {
    fn start(script: &str) -> Self {
        let temp_directory = tempfile::tempdir_in("/tmp").expect("/tmp is writable");
        let (socket, keeper_socket) = UnixStream::pair().expect("a pair can be made");
        let dir = temp_directory.path().join("run");
        let mut command = Command::new(built_program("tetherline"));
        let process = command.args(["keeper", "hold"]).arg(&dir).stdin(OwnedFd::from(keeper_socket)).spawn();
        let mut keeper = Self {
            process: process.expect("failed to spawn tetherline"),
            socket,
            dir,
            _temp_directory: temp_directory,
        };
        let start =
            json!({"argv": ["sh", "-c", script], "work_dir": "/", "grace_ms": 60_000, "from_the_future": 1});
        keeper.send_frame(b'S', 1, start.to_string().as_bytes());
        assert_eq!(keeper.receive_frame(), (b'h', 1, Vec::new()));
        keeper
    }

    fn reconnect(&mut self) {
        self.socket = UnixStream::connect(self.dir.join("keeper.sock")).expect("the keeper listens");
    }

    fn attach(&mut self, offset: u64) {
        self.reconnect();
        self.send_frame(b'A', offset, b"");
        assert_eq!(self.receive_frame().0, b'h');
    }

    fn send_frame(&mut self, kind: u8, number: u64, payload: &[u8]) {
        self.socket.write_all(&encode_frame(kind, number, payload)).expect("the keeper reads");
    }

    fn receive_frame(&mut self) -> (u8, u64, Vec<u8>) {
        let mut kind = [0];
        let mut number = [0; 8];
        let mut length = [0; 4];
        self.socket.set_read_timeout(Some(WAIT_TIMEOUT)).expect("failed to set the read timeout");
        for field in [&mut kind[..], &mut number, &mut length] {
            self.socket.read_exact(field).expect("a frame comes");
        }
        let mut payload = vec![0; u32::from_be_bytes(length) as usize];
        self.socket.read_exact(&mut payload).expect("a frame is whole");
        (kind[0], u64::from_be_bytes(number), payload)
    }

    /// Reads at least `length` bytes of output. Returns them with the number of the last accepted write.
    fn read_output(&mut self, length: usize) -> (String, u64) {
        let mut output = Vec::new();
        let mut last_write_number = 0;
        while output.len() < length {
            let (kind, number, payload) = self.receive_frame();
            assert_eq!(kind, b'o');
            output.extend(payload);
            last_write_number = number;
        }
        (String::from_utf8_lossy_owned(output), last_write_number)
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if let Ok(mut socket) = UnixStream::connect(self.dir.join("keeper.sock")) {
            let _ = socket.write_all(&encode_frame(b'E', 0, b""));
        }
        let _ = self.process.wait();
    }
}

fn encode_frame(kind: u8, number: u64, payload: &[u8]) -> Vec<u8> {
    [&[kind][..], &number.to_be_bytes(), &(payload.len() as u32).to_be_bytes(), payload].concat()
}

#[test]
fn duplicate_write_is_ignored_and_output_replays_from_offset() {
    let mut keeper = Keeper::start("exec cat");
    keeper.send_frame(b'W', 1, b"one\n");
    keeper.send_frame(b'W', 2, b"two\n");
    assert_eq!(keeper.read_output(8), ("one\ntwo\n".into(), 2));
    keeper.attach(4);
    keeper.send_frame(b'W', 2, b"two\n");
    keeper.send_frame(b'?', 0, b"a kind from the future");
    keeper.send_frame(b'W', 3, b"three\n");
    assert_eq!(keeper.read_output(10), ("two\nthree\n".into(), 3));
}

#[test]
fn partial_write_never_reaches_agent() {
    let mut keeper = Keeper::start("exec cat");
    keeper.socket.write_all(&encode_frame(b'W', 1, b"whole\n")[..16]).unwrap();
    keeper.attach(0);
    keeper.send_frame(b'W', 1, b"whole\n");
    assert_eq!(keeper.read_output(6), ("whole\n".into(), 1));
}

#[test]
fn exit_frame_follows_output_and_end_frame_deletes_run() {
    let mut keeper = Keeper::start("printf last; echo why >&2; exit 3");
    assert_eq!(keeper.read_output(4).0, "last");
    let (kind, _, exit_info) = keeper.receive_frame();
    assert_eq!(
        (kind, serde_json::from_slice(&exit_info).ok()),
        (b'x', Some(json!({"status": "exit code 3", "stderr": "why\n"})))
    );
    keeper.send_frame(b'E', 0, b"");
    assert_eq!(keeper.receive_frame().0, b'e');
    assert!(!keeper.dir.exists());
}

#[test]
fn output_flood_is_bounded_in_spool_and_memory() {
    const MAX_SPOOL_BYTES: u64 = 128 << 20;
    let mut keeper = Keeper::start("read go; exec cat /dev/zero");
    let private_kib = |keeper: &Keeper| read_memory_kib(keeper.process.id(), "RssAnon").unwrap_or(0);
    let before = private_kib(&keeper);
    keeper.send_frame(b'W', 1, b"go\n");
    let spooled = |keeper: &Keeper| {
        let files = std::fs::read_dir(&keeper.dir).unwrap().flatten();
        files.map(|file| file.metadata().unwrap().len()).sum::<u64>()
    };
    wait_until("a full spool", || (spooled(&keeper) > MAX_SPOOL_BYTES - (1 << 20)).then_some(()));
    assert!(private_kib(&keeper) < before + 512);
    keeper.attach(0);
    keeper.read_output(4 << 20);
    assert!(spooled(&keeper) < MAX_SPOOL_BYTES + (1 << 20));
}
