//! The manifests in `deploy/` against a real API server, which runs no pods.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};

use anyhow::ensure;
use tetherline_fixtures::simulator::reserve_port;
use tetherline_fixtures::wait::wait_until;
use tetherline_fixtures::{Daemon, install};

const PINS: &[&str] = &["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"];
const MANIFESTS: &str = "deploy/kubernetes";

struct Cluster {
    programs: PathBuf,
    servers: Vec<Child>,
    address: String,
    temp_directory: tempfile::TempDir,
}

impl Cluster {
    fn start() -> Self {
        let programs = install::install_once("conda", PINS, |directory| {
            let mut create = Command::new("micromamba");
            create
                .args(["create", "-y", "-q", "-c", "conda-forge", "-p"])
                .arg(directory.join("env"))
                .args(PINS);
            ensure!(create.status()?.success(), "micromamba failed");
            Ok(())
        });
        let [api, client, peer] = [(); 3].map(|()| reserve_port());
        let temp_directory = tempfile::tempdir().expect("failed to create a temporary directory");
        let address = format!("https://127.0.0.1:{api}");
        let mut cluster =
            Self { programs: programs.join("env/bin"), servers: Vec::new(), address, temp_directory };
        let directory = cluster.temp_directory.path();
        fs::write(directory.join("tokens"), "scratch-token,admin,1,system:masters\n")
            .expect("failed to write to the test directory");
        let key =
            Command::new("openssl").args(["genrsa", "-out", "accounts.key"]).current_dir(directory).output();
        assert!(key.expect("OpenSSL is installed").status.success());

        let [client, peer] = [client, peer].map(|port| format!("http://127.0.0.1:{port}"));
        cluster.spawn_server(
            "etcd",
            &format!(
                "--listen-client-urls {client} --advertise-client-urls {client} --listen-peer-urls {peer}"
            ),
        );
        let options = format!(
            "--etcd-servers {client} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {api} \
             --endpoint-reconciler-type none --cert-dir certs --token-auth-file tokens --authorization-mode RBAC \
             --service-account-issuer test --service-account-key-file accounts.key \
             --service-account-signing-key-file accounts.key --service-cluster-ip-range 10.0.0.0/24"
        );
        cluster.spawn_server("kube-apiserver", &options);
        wait_until("the API server", || {
            cluster.run_kubectl("get --raw /readyz").status.success().then_some(())
        });
        cluster
    }

    fn spawn_server(&mut self, program: &str, args: &str) {
        let log = File::create(self.temp_directory.path().join(program))
            .expect("failed to write to the test directory");
        let server = self.build_command(program).args(args.split(' ')).stderr(log).spawn();
        self.servers.push(server.expect("failed to run the installed program"));
    }

    fn run_kubectl(&self, args: &str) -> Output {
        let access = [
            "--server",
            &self.address,
            "--token",
            "scratch-token",
            "--certificate-authority",
            "certs/apiserver.crt",
        ];
        self.build_command("kubectl")
            .args(access)
            .args(args.split(' '))
            .output()
            .expect("failed to run the installed program")
    }

    fn build_command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.env_clear().env("HOME", self.temp_directory.path()).current_dir(self.temp_directory.path());
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for server in &mut self.servers {
            let _ = (server.kill(), server.wait());
        }
    }
}

#[test]
#[ignore = "installs a Kubernetes API server with micromamba"]
fn manifests_apply_and_rbac_limits_daemon_to_agent_pods() {
    let cluster = Cluster::start();
    std::os::unix::fs::symlink(
        tetherline_fixtures::get_project_path(MANIFESTS),
        cluster.temp_directory.path().join("manifests"),
    )
    .unwrap();
    // A pod template that breaks the namespace's `restricted` profile would be a warning.
    let applied = cluster.run_kubectl("apply --validate=strict --warnings-as-errors -k manifests");
    assert!(applied.status.success(), "{applied:?}");

    let cases = [
        ("daemon", "get pods/agent-0", true),
        ("daemon", "create pods/agent-1 --subresource=exec", true),
        ("daemon", "create pods/daemon-0 --subresource=exec", false),
        ("daemon", "create pods", false),
        ("daemon", "list pods", false),
        ("daemon", "get secrets/secrets", false),
        ("default", "create pods/agent-0 --subresource=exec", false),
    ];
    for (account, action, expected) in cases {
        let output = cluster.run_kubectl(&format!(
            "auth can-i -n tetherline --as system:serviceaccount:tetherline:{account} {action}"
        ));
        assert_eq!(output.stdout.starts_with(b"yes"), expected, "{account}: {action}: {output:?}");
    }
}

#[test]
fn manifests_config_has_no_warnings() {
    let config =
        fs::read_to_string(Path::new(&tetherline_fixtures::get_project_path(MANIFESTS)).join("config.toml"))
            .unwrap();
    let builder = Daemon::builder()
        .raw_config(&config)
        .env("ANTHROPIC_API_KEY", "sk-scripted")
        .env("TELEGRAM_TOKEN", "1:scripted");
    let checked: serde_json::Value =
        serde_json::from_str(&builder.build().expect_cli_success(&["config", "check", "--json"])).unwrap();
    assert_eq!(checked["warnings"], serde_json::json!([]));
}
