use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::Value;

use crate::Harness;
use crate::permissions::run_as_agent;

#[test]
fn command_hook_receives_events_in_order_without_shell_injection() {
    let hook = r#"hooks = [{ event = "*", type = "command", command = 'echo "$CC_HOOK_EVENT $CC_HOOK_CONTENT" >> events' }]"#;
    let harness = Harness::start_with(|builder| builder.config(hook));
    run_as_agent(&harness.owner_chat(), "echo '$(touch injected)'");
    harness.owner_chat().send_and_expect("/new", "");
    let path = harness.daemon.work_dir().join("events");
    let read = || std::fs::read_to_string(&path).ok().filter(|events| events.contains("session.ended"));
    let events = harness.daemon.wait_until("the hooks", read);
    let mut names = events.lines().filter_map(|line| line.split(' ').next());
    let expected = "message.received session.started turn.started message.sent turn.ended message.received turn.started \
        permission.requested permission.answered message.sent turn.ended";
    assert!(expected.split(' ').all(|name| names.any(|actual| actual == name)), "{events}");
    assert!(events.contains("$(touch injected)") && !harness.daemon.work_dir().join("injected").exists());
}

#[test]
fn http_hook_receives_json_and_does_not_block_turn() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/events", listener.local_addr().unwrap());
    let hooks = format!("hooks = [{{ event = 'turn.ended', type = 'http', url = '{url}', timeout = 600 }}]");
    let harness = Harness::start_with(|builder| builder.config(&hooks));
    harness.wait_until_processed();
    listener.set_nonblocking(true).unwrap();
    let (stream, _) = harness.daemon.wait_until("the hook", || listener.accept().ok());
    stream.set_nonblocking(false).unwrap();
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert_eq!(head[0], "POST /events HTTP/1.1");
    let event: Value =
        serde_json::Deserializer::from_reader(&mut reader).into_iter().next().unwrap().unwrap();
    reader.get_mut().write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
    assert_eq!([&event["event"], &event["project"], &event["platform"]], ["turn.ended", "demo", "telegram"]);
    assert!(event["content"].as_str().unwrap().starts_with("settled-"));
}
