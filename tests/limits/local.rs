//! The config file, the control socket and the log.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use tetherline_fixtures::Daemon;
use tetherline_fixtures::simulator::{OWNER, Simulator};
use tetherline_fixtures::wait::WAIT_TIMEOUT;

use crate::{
    HUGE_SIZE, MANY_CONNECTIONS, MIB, assert_contains, assert_healthy, create_sparse_file,
    is_under_descriptor_limit, start_daemon, wire,
};

#[test]
fn config_over_limits_is_not_reloaded() {
    let (telegram, daemon) = start_daemon(|builder| builder);
    let valid_config = std::fs::read_to_string(daemon.config_path()).unwrap();
    let tables = |count| format!("{valid_config}{}", "[[aliases]]\n".repeat(count));
    let keys = |count| (0..count).map(|key| format!("stray{key} = 1\n")).collect::<String>() + &valid_config;
    for (config, cause) in [
        (valid_config.clone() + &" ".repeat(MIB + 1 - valid_config.len()), "larger than 1 MiB"),
        (tables(1001), "more than 1000 entries"),
        (tables(20_000), "more than 1000 entries"),
        (keys(1001), "1001 keys are unknown"),
        (keys(20_000), "20000 keys are unknown"),
    ] {
        std::fs::write(daemon.config_path(), config).unwrap();
        let data_dir = daemon.data_dir();
        assert_contains(&daemon.run_cli(&["reload", "--data-dir", data_dir.to_str().unwrap()]).stderr, cause);
    }
    create_sparse_file(&daemon, "huge.toml", 100_000 * MIB);
    assert_contains(
        &format!("{:?}", daemon.run_cli(&["config", "check", "--config", "huge.toml"])),
        "larger than 1 MiB",
    );
    daemon.write_config(&valid_config);
    assert_healthy(&daemon, &telegram);
}

#[test]
fn oversized_control_socket_line_is_rejected() {
    let (telegram, daemon) = start_daemon(|builder| builder);
    for size in [16 * MIB + 1, HUGE_SIZE] {
        let mut socket = UnixStream::connect(daemon.data_dir().join("control.sock")).unwrap();
        socket.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
        let mut response = String::new();
        let _ = (
            wire::write_spaces(&socket, size),
            socket.write_all(b"\n"),
            socket.read_to_string(&mut response),
        );
        assert_contains(&response, "longer than 16 MiB");
        create_sparse_file(&daemon, "input", size);
        for arguments in [["ask", "-"], ["send", "--stdin"]] {
            let input = std::fs::File::open(daemon.work_dir().join("input")).unwrap();
            let output = daemon.build_command(&arguments).stdin(input).output().unwrap();
            assert_contains(&String::from_utf8_lossy(&output.stderr), "longer than 16 MiB");
        }
    }
    assert_healthy(&daemon, &telegram);
}

#[test]
fn control_calls_over_connection_limit_wait() {
    let (telegram, daemon) = start_daemon(|builder| builder);
    let connect = |_| UnixStream::connect(daemon.data_dir().join("control.sock")).unwrap();
    let idle: Vec<_> = (0..MANY_CONNECTIONS).map(connect).collect();
    std::thread::scope(|scope| {
        let status = scope.spawn(|| daemon.get_status());
        telegram.private_chat(OWNER).send_and_expect("/version", "tetherline 0");
        daemon.wait_until("no more than fit", || is_under_descriptor_limit(&daemon).then_some(()));
        drop(idle);
        assert_eq!(status.join().unwrap()["running"], true);
    });
    assert_healthy(&daemon, &telegram);
}

#[test]
fn log_retention_is_fourteen_days() {
    let mut daemon = Daemon::builder().build();
    let logs = daemon.data_dir().join("logs");
    std::fs::create_dir_all(&logs).unwrap();
    (1..=28)
        .for_each(|day| std::fs::write(logs.join(format!("tetherline.2020-01-{day:02}.log")), "").unwrap());
    daemon.start();
    assert_eq!(std::fs::read_dir(&logs).unwrap().count(), 14);
}
