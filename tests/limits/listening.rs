//! Limits on inbound requests to the webhook and trigger ports.

use std::io::Write;

use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::line::Line;
use tetherline_fixtures::platforms::qq::QqReverse;
use tetherline_fixtures::simulator::{Simulator, reserve_port};
use tetherline_fixtures::web::WebClient;

use crate::wire::{self, Side};
use crate::{
    HUGE_SIZE, MANY_CONNECTIONS, MIB, assert_contains, assert_healthy, is_under_descriptor_limit,
    start_daemon,
};

fn get_port(simulator: &dyn Simulator) -> u16 {
    simulator.options()["port"].to_string().trim_matches('"').parse().unwrap()
}

#[test]
fn webhook_body_has_size_limit_and_timeout() {
    let line = Line::start();
    let daemon = Daemon::with_platform(&line).start();
    let port = get_port(&line);
    for size in [MIB + 1, HUGE_SIZE] {
        for body in [wire::write_sized_body, wire::write_chunked_body] {
            assert_contains(
                &wire::send_request(port, "POST /callback", "", |stream| body(stream, size)),
                "may have 1048576 bytes",
            );
        }
    }
    let unfinished = wire::send_request(port, "POST /callback", "", |mut stream| {
        write!(stream, "Content-Length: 9\r\n\r\n")
    });
    assert_contains(&unfinished, "did not arrive in time");
    assert_healthy(&daemon, &line);
}

#[test]
fn idle_connections_are_evicted_on_every_port() {
    let line = Line::start();
    let daemon = Daemon::with_platform(&line).start();
    let client = WebClient::paired(&daemon);
    for port in [get_port(&line), crate::web::get_port(&client)] {
        let idle: Vec<_> = (0..MANY_CONNECTIONS).map(|_| wire::connect(port)).collect();
        assert_healthy(&daemon, &line);
        client.get("/api/status").expect_success();
        wire::write_and_read_to_end(&idle[0], |_| Ok(()));
        daemon.wait_until("no more than fit", || is_under_descriptor_limit(&daemon).then_some(()));
    }
}

#[test]
fn reverse_websocket_is_closed_on_oversized_message() {
    let qq = QqReverse::start();
    let daemon = Daemon::with_platform(&qq).start();
    let headers = format!(
        "Authorization: Bearer {}\r\nX-Client-Role: Event\r\n",
        qq.options()["token"].as_str().unwrap()
    );
    for (size, frame) in
        [(16 * MIB + 1, HUGE_SIZE), (16 * MIB + 1, MIB), (HUGE_SIZE, HUGE_SIZE), (HUGE_SIZE, MIB)]
    {
        let socket = wire::open_socket(get_port(&qq), "/onebot/v11/ws", &headers);
        wire::write_and_read_to_end(&socket, |stream| wire::write_message(stream, Side::Client, size, frame));
    }
    assert_eq!(daemon.read_log().matches("a message is over 16 MiB").count(), 4, "{}", daemon.read_log());
    assert_healthy(&daemon, &qq);
}

#[test]
fn trigger_body_and_idempotency_key_have_size_limits() {
    let port = reserve_port();
    let config = format!(
        "webhook.port = {port}\ntriggers = [{{ name = 'ci', token = 'the-token', prompt = 'say fired' }}]"
    );
    let (telegram, daemon) = start_daemon(|builder| builder.config(&config));
    daemon.wait_for_part("triggers", "up");
    assert_healthy(&daemon, &telegram);
    let line = "POST /hook/ci";
    let token = "Authorization: Bearer the-token\r\n";
    for size in [MIB + 1, HUGE_SIZE] {
        assert_contains(
            &wire::send_request(port, line, token, |stream| wire::write_chunked_body(stream, size)),
            "may have 1048576 bytes",
        );
    }
    for size in [257, 20_000] {
        let headers = format!("{token}Idempotency-Key: {}\r\n", "k".repeat(size));
        assert_contains(
            &wire::send_request(port, line, &headers, |stream| wire::write_sized_body(stream, 0)),
            "may have 256 bytes",
        );
    }
    let body = "é".repeat(MIB / 2);
    assert_contains(
        &wire::send_request(port, line, token, |mut stream| {
            write!(stream, "Content-Length: {MIB}\r\n\r\n{body}")
        }),
        "queued",
    );
    let agent_log = AgentLog::in_home(&daemon.home());
    let prompt = daemon.wait_until("the turn", || {
        agent_log.prompts().into_iter().find(|prompt| prompt.text.contains("fired"))
    });
    assert!((31_990..=32_000).contains(&prompt.text.matches('é').count()));
    assert_healthy(&daemon, &telegram);
}
