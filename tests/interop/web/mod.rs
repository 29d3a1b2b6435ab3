//! The web app in a real Chromium, which must be on `PATH` or named by `CHROMIUM`.
//!
//! With `TETHERLINE_SCREENSHOTS` set to a directory, every screen is saved there, light and dark.

use std::process::Command;

use tetherline_fixtures::simulator::reserve_port;
use tetherline_fixtures::web::create_pairing_link;
use tetherline_fixtures::{Daemon, install};

use crate::agents::harness::Harness;
use crate::agents::real::CLAUDE;

const TOOLS: &[&str] = &["playwright-core@1.66.1", "axe-core@4.14.2"];

const PROJECT_SETUP_SCRIPT: &str = r#"
    mkdir src docs
    printf '# Shop\n' > README.md
    printf 'target/\n' > .gitignore
    printf '/// The total in cents.\npub fn total(items: &[Item]) -> u64 {\n    items.iter().map(|item| item.price).sum()\n}\n' > src/cart.rs
    printf 'The total includes tax.\n' > docs/prices.md
    git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm first
    mkdir target && echo total > target/ignored.txt
"#;

#[test]
fn ui_tour_passes_on_phone() {
    run_ui_tour("phone");
}

#[test]
fn ui_tour_passes_on_desktop() {
    run_ui_tour("desktop");
}

#[test]
fn chinese_ui_works_over_tls_with_network_faults() {
    let port = reserve_port();
    let web = format!(
        "[web]\nlisten = '127.0.0.1:{port}'\ntls_cert = '@ROOT@/cert.pem'\ntls_key = '@ROOT@/key.pem'"
    );
    let mut daemon = Daemon::builder().config(&web).build();
    let certify =
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout ../key.pem -out ../cert.pem";
    run_shell(&daemon, certify);
    daemon.start();
    assert!(create_pairing_link(&daemon).starts_with("https://"));
    run_browser_script(&daemon, "hardships.mjs", "phone");
}

fn run_ui_tour(device: &str) {
    let harness = Harness::start_with(&CLAUDE, |builder| builder.env("SHELL", "/bin/bash"));
    harness.write_home_file(".bash_profile", "PS1='\\[\\e[32m\\]\\W\\[\\e[0m\\] $ '");
    run_shell(&harness.daemon, PROJECT_SETUP_SCRIPT);
    harness.expect_echo_turn("Begun on Telegram");
    run_browser_script(&harness.daemon, "tour.mjs", device);
}

fn run_browser_script(daemon: &Daemon, script: &str, device: &str) {
    let mut node = Command::new("node");
    node.arg(tetherline_fixtures::get_project_path(&format!("tests/interop/web/{script}")));
    node.args([device, &create_pairing_link(daemon)]).arg(daemon.work_dir());
    node.env("NODE_PATH", install::install_npm(TOOLS).join("node_modules"));
    assert_command_succeeds(
        daemon,
        node.env("TETHERLINE", tetherline_fixtures::built_program("tetherline"))
            .env("DAEMON_HOME", daemon.home()),
    );
}

fn run_shell(daemon: &Daemon, script: &str) {
    assert_command_succeeds(
        daemon,
        Command::new("sh").args(["-ec", script]).current_dir(daemon.work_dir()).env("HOME", daemon.home()),
    );
}

fn assert_command_succeeds(daemon: &Daemon, command: &mut Command) {
    let output = command.output().expect("the program is installed");
    let printed = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}\n{}", String::from_utf8_lossy(&printed), daemon.read_log());
    print!("{}", String::from_utf8_lossy(&printed));
}
