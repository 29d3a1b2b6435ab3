use std::time::{Duration, SystemTime};

use futures_util::SinkExt;
use serde_json::json;
use tetherline_protocol::chat::{MediaKind, Upload};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;

fn run_async_test(test: impl Future<Output = ()>) {
    actix::System::new().block_on(test);
}

fn open_route_on_free_port(path: &str) -> Route {
    Route::open(&Endpoint::new((Ipv4Addr::LOCALHOST, 0).into(), path), "first").unwrap()
}

fn spawn_echo_handler(route: Route, name: &'static str) -> tokio::task::JoinHandle<()> {
    actix::spawn(
        route.serve(async move |request| Ok(Response::Ok().body(format!("{name} {}", request.subpath)))),
    )
}

async fn send_get(address: SocketAddr, path: &str) -> (u16, String) {
    let request = awc::Client::new().get(format!("http://{address}{path}")).timeout(Duration::from_secs(30));
    let mut response = request.send().await.unwrap();
    (response.status().as_u16(), String::from_utf8(response.body().await.unwrap().into()).unwrap())
}

#[test]
fn routes_share_a_port_and_the_longest_path_wins() {
    run_async_test(async {
        let first = open_route_on_free_port("/hook");
        let address = first.address();
        spawn_echo_handler(first, "outer");
        spawn_echo_handler(Route::open(&Endpoint::new(address, "hook/inner/"), "second").unwrap(), "inner");
        assert_eq!(send_get(address, "/hook/").await, (200, "outer ".into()));
        assert_eq!(send_get(address, "/hook/innermost").await, (200, "outer innermost".into()));
        assert_eq!(send_get(address, "/hook/inner/a/b?c=d").await, (200, "inner a/b".into()));
        assert_eq!(send_get(address, "/hooks").await.0, 404);
    });
}

#[test]
fn path_conflict_names_the_owner_and_dropped_route_frees_its_port() {
    run_async_test(async {
        let first = open_route_on_free_port("/hook");
        let endpoint = Endpoint::new(first.address(), "/hook/");
        let conflict = Route::open(&endpoint, "second").err().unwrap();
        assert!(conflict.0.starts_with("first already listens on 127.0.0.1:"), "{conflict}");
        drop(first);
        drop(std::net::TcpListener::bind(endpoint.address).unwrap());
        spawn_echo_handler(Route::open(&endpoint, "second").unwrap(), "second");
        assert_eq!(send_get(endpoint.address, "/hook").await, (200, "second ".into()));
    });
}

#[test]
fn oversized_body_is_rejected_by_content_length() {
    run_async_test(async {
        let route = open_route_on_free_port("/");
        let mut stream = TcpStream::connect(route.address()).await.unwrap();
        spawn_echo_handler(route, "root");
        stream.write_all(b"POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 1048577\r\n\r\n").await.unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 413");
    });
}

#[test]
fn a_websocket_carries_messages_both_ways() {
    run_async_test(async {
        let route = open_route_on_free_port("/ws");
        let url = format!("ws://{}/ws", route.address());
        actix::spawn(route.serve(async |request| {
            let (response, mut socket) = request.upgrade()?;
            actix::spawn(async move {
                let message = socket.next_message().await.unwrap();
                socket.send_text(format!("{} bytes", message.len())).await.unwrap();
            });
            Ok(response)
        }));
        let (_, mut socket) = awc::Client::new().ws(url).connect().await.unwrap();
        socket.send(awc::ws::Message::Text("x".repeat(100_000).into())).await.unwrap();
        assert_eq!(socket.next().await.unwrap().unwrap(), awc::ws::Frame::Text("100000 bytes".into()));
    });
}

#[test]
fn link_serves_only_its_file_and_expires_after_a_day() {
    run_async_test(async {
        let temp_directory = tempfile::tempdir().unwrap();
        let path = temp_directory.path().join("report");
        let directory = temp_directory.path().join("links");
        std::fs::write(&path, "figures").unwrap();
        let key = "key".into();
        let name = "报告 1.txt".into();
        let mime = "text/plain".into();
        let file = Upload { key, kind: MediaKind::File, name, mime, size: 7, path };
        let links = FileLinks::new(directory.clone(), "secret", Some(String::new()));
        let link = links.publish(&file).await.unwrap();
        assert_eq!(links.publish(&file).await.unwrap(), link);
        let route = open_route_on_free_port("/");
        let address = route.address();
        actix::spawn(route.serve(async move |request| links.serve_file(&request).await));

        assert_eq!(send_get(address, &link).await, (200, "figures".into()));
        assert_eq!(send_get(address, "/files/../report").await.0, 404);
        assert_eq!(send_get(address, &format!("/files/{}/a", "0".repeat(64))).await.0, 404);
        let copy =
            std::fs::File::open(directory.read_dir().unwrap().next().unwrap().unwrap().path()).unwrap();
        copy.set_modified(SystemTime::now() - Duration::from_secs(25 * 3600)).unwrap();
        assert_eq!(send_get(address, &link).await.0, 404);
    });
}

#[test]
fn endpoint_options_parse_or_name_the_invalid_key() {
    let parse =
        |value| Endpoint::from_options(&Options(serde_json::from_value(value).unwrap()), 8080, "/callback");
    assert_eq!(parse(json!({})), Ok(Endpoint::new("0.0.0.0:8080".parse().unwrap(), "/callback")));
    let configured = parse(json!({"host": "[::1]", "port": 9, "callback_path": "line/"}));
    assert_eq!(configured, Ok(Endpoint::new("[::1]:9".parse().unwrap(), "/line")));
    assert!(parse(json!({"port": 70000})).unwrap_err().0.starts_with("port = 70000"));
    assert!(parse(json!({"host": "example.com"})).unwrap_err().0.starts_with("host = "));
}

#[test]
fn nothing_matches_an_empty_secret() {
    assert_eq!(signature::verify(Some(""), ""), Err(HttpError::Unauthorized));
    assert_eq!(signature::verify(None::<&str>, "a"), Err(HttpError::Unauthorized));
    assert_eq!(signature::verify(Some("a"), "a"), Ok(()));
}

#[test]
fn a_public_url_may_leave_out_the_path() {
    let url = |public_url| {
        links::resolve_route_url(public_url, &Endpoint::new((Ipv4Addr::LOCALHOST, 9).into(), "/line")).ok()
    };
    assert_eq!(url("https://bot.test").unwrap(), "https://bot.test/line");
    assert_eq!(url("https://bot.test/proxied/line/").unwrap(), "https://bot.test/proxied/line");
    assert_eq!(url("bot.test:443"), None);
}
