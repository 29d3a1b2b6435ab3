//! The network layer against Node's TLS, through a proxy, with a certificate made by OpenSSL.

use std::process::Command;

use tetherline_fixtures::platforms::qq::Qq;
use tetherline_fixtures::platforms::weixin::WeChat;
use tetherline_fixtures::script::Script;
use tetherline_fixtures::simulator::{File, MediaKind, OWNER, Server, Simulator, reserve_port};
use tetherline_fixtures::{Daemon, DaemonBuilder};

/// A daemon whose `HTTPS_PROXY` leads to `server` as `chat.invalid`, and what must outlive it.
fn start_tls_proxy(simulator: &dyn Simulator, server: &Server) -> (DaemonBuilder, impl Sized + use<>) {
    let directory = tempfile::tempdir().unwrap();
    let arguments = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=chat.invalid \
        -addext subjectAltName=DNS:chat.invalid -addext basicConstraints=critical,CA:FALSE";
    let output = Command::new("openssl").args(arguments.split(' ')).current_dir(&directory).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let backend = server.url.rsplit(':').next().unwrap();
    let port = reserve_port().to_string();
    let proxy =
        Script::start_node(&[], "tls/front.cjs", &[directory.path().to_str().unwrap(), backend, &port]);
    let builder = Daemon::with_platform(simulator)
        .env("HTTPS_PROXY", format!("http://ann:proxy-password@127.0.0.1:{port}"));
    (builder.env("SSL_CERT_FILE", directory.path().join("cert.pem")), (proxy, directory))
}

#[test]
fn calls_and_files_go_over_https_through_a_proxy() {
    let wechat = WeChat::start();
    let (builder, _proxy) = start_tls_proxy(&wechat, &wechat.server);
    let daemon = builder.platform_options("api_base = 'https://chat.invalid'").start();
    let owner = wechat.private_chat(OWNER);
    let file = File::new(MediaKind::File, "large.bin", vec![7; 3 << 20]);
    owner.send_and_expect("say secure", "secure");
    daemon.expect_cli_success(&[
        "send",
        "--file",
        daemon.write_work_file(&file.name, &file.bytes).to_str().unwrap(),
    ]);
    assert!(owner.wait_for_file(&file.name) == file);
    assert!(!daemon.read_log().contains("proxy-password"));
}

#[test]
fn a_websocket_opens_to_a_server_that_offers_http2() {
    let qq = Qq::start();
    let (builder, _proxy) = start_tls_proxy(&qq, &qq.server);
    let _daemon = builder.platform_options("ws_url = 'wss://chat.invalid'").start();
    qq.private_chat(OWNER).send_and_expect("say secure", "secure");
}

#[test]
fn a_certificate_for_another_name_is_refused() {
    let qq = Qq::start();
    let (builder, _proxy) = start_tls_proxy(&qq, &qq.server);
    let mut daemon = builder.platform_options("ws_url = 'wss://other.invalid'").build();
    daemon.start_without_waiting_for_platforms();
    daemon.wait_for_log("invalid peer certificate");
    assert!(!qq.state().has_connection());
}
