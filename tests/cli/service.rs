use std::os::unix::net::UnixDatagram;

use tetherline_fixtures::Daemon;
use tetherline_fixtures::wait::WAIT_TIMEOUT;

use crate::assert_contains_all;
#[cfg(target_os = "linux")]
use crate::{expect_cli_failure, get_file_mode, read_file, write_script};

#[test]
#[cfg(target_os = "linux")]
fn user_unit_is_installed_with_current_environment() {
    let daemon = Daemon::builder()
        .agent_options("model = \"${MY_MODEL}\"")
        .env("MY_MODEL", "a \"b\" $c")
        .env("UNRELATED", "x")
        .build();
    let calls = daemon.root().join("calls");
    let program = tetherline_fixtures::built_program("tetherline");
    let systemctl = format!(
        "echo \"$*\" >> {}\ncase $2 in start) {1} start;; disable) {1} stop;; esac",
        calls.display(),
        program.display()
    );
    write_script(&daemon.bin_dir().join("systemctl"), &systemctl);
    let unit = daemon.home().join(".config/systemd/user/tetherline.service");

    assert_contains_all(&daemon.expect_cli_success(&["daemon", "install"]), &["is running", "enable-linger"]);
    assert_contains_all(
        &read_file(&unit),
        &["Type=notify", "KillMode=process", "WatchdogSec=", daemon.config_path().to_str().unwrap()],
    );
    let variables = daemon.data_dir().join("service.env");
    assert_contains_all(
        &read_file(&variables),
        &[r#"MY_MODEL="a \"b\" \$c""#, daemon.bin_dir().to_str().unwrap()],
    );
    assert!(get_file_mode(&variables) == 0o600 && !read_file(&variables).contains("UNRELATED"));
    assert_contains_all(&daemon.expect_cli_success(&["service", "restart"]), &["has restarted"]);
    assert_contains_all(&daemon.expect_cli_success(&["daemon", "logs"]), &["restarting"]);
    daemon.expect_cli_success(&["daemon", "uninstall"]);
    assert!(!unit.exists() && !variables.exists());
    let expected = [
        "daemon-reload",
        "enable tetherline.service",
        "start tetherline.service",
        "disable --now tetherline.service",
        "daemon-reload",
    ];
    assert_eq!(read_file(calls), expected.map(|call| format!("--user {call}\n")).concat());

    write_script(&daemon.bin_dir().join("systemctl"), "exit 1");
    assert_contains_all(&expect_cli_failure(&daemon, &["daemon", "install"]), &["tetherline start"]);
    assert!(!unit.exists() && !variables.exists());
    crate::write_file(&unit, "an earlier unit");
    expect_cli_failure(&daemon, &["daemon", "install"]);
    assert_eq!(read_file(&unit), "an earlier unit");
}

#[test]
fn launchd_plist_abandons_process_group_and_dry_run_hides_secrets() {
    let daemon = Daemon::builder().env("ANTHROPIC_API_KEY", "sk-planted").env("TZ", "<a&b>").build();
    let plist = daemon.expect_cli_success(&["daemon", "install", "--launchd", "--dry-run"]);
    assert_contains_all(
        &plist,
        &[
            "<key>AbandonProcessGroup</key><true/>",
            "<string>serve</string>",
            "&lt;a&amp;b&gt;",
            "ANTHROPIC_API_KEY",
        ],
    );
    assert!(!plist.contains("sk-planted") && !daemon.home().join("Library").exists());
}

#[test]
fn systemd_receives_ready_watchdog_and_stopping_notifications() {
    let directory = tempfile::tempdir_in("/tmp").unwrap();
    let path = directory.path().join("notify");
    let systemd = UnixDatagram::bind(&path).unwrap();
    systemd.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    let daemon = Daemon::builder().env("NOTIFY_SOCKET", path).env("WATCHDOG_USEC", "3000000").start();
    let mut notifications = std::iter::repeat_with(|| {
        let mut state = [0; 64];
        let length = systemd.recv(&mut state).unwrap();
        String::from_utf8_lossy(&state[..length]).into_owned()
    });
    assert_eq!(notifications.by_ref().take(3).collect::<Vec<_>>(), ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]);
    daemon.send_signal(nix::sys::signal::Signal::SIGTERM);
    assert_eq!(notifications.find(|state| state != "WATCHDOG=1").unwrap(), "STOPPING=1");
}
