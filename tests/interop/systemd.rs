//! The units that `daemon install` writes, as systemd itself reads them.

use std::process::Command;

use tetherline_fixtures::Daemon;

#[test]
fn user_and_system_units_pass_systemd_analyze() {
    let daemon = Daemon::builder().config(r#"data_dir = "@ROOT@/100% of $my 数据""#).build();
    let config = daemon.write_work_file("a \"b\" %c $d.toml", std::fs::read(daemon.config_path()).unwrap());
    for scope in [&[][..], &["--system"]] {
        let install = ["daemon", "install", "--dry-run", "--config", config.to_str().unwrap()];
        let unit = daemon
            .write_work_file("tetherline.service", daemon.expect_cli_success(&[&install, scope].concat()));
        let verify = Command::new("systemd-analyze").arg("verify").arg(unit).output();
        let verify = verify.expect("systemd-analyze is installed");
        let stderr = String::from_utf8_lossy(&verify.stderr);
        assert!(verify.status.success() && !stderr.contains("tetherline.service"), "{stderr}");
    }
}
