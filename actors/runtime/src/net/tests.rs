use std::assert_matches;
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use actix_codec::Framed;
use actix_http::ws::{self, CloseCode, Codec, Item};
use futures_util::{SinkExt, StreamExt};
use tetherline_protocol::platform::PlatformError;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::proxy::ProxyConfig;
use super::*;

const LONG_TIMEOUT: Duration = Duration::from_secs(30);
const OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

fn block_on(test: impl Future<Output = ()>) {
    actix::System::new().block_on(test);
}

/// Serves each connection with `handler`, and returns the address.
async fn serve(handler: impl AsyncFn(TcpStream) + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let handler = Rc::new(handler);
    actix::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let handler = handler.clone();
            actix::spawn(async move { handler(stream).await });
        }
    });
    address
}

async fn read_request(stream: &mut TcpStream) -> Option<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.ok()?);
    }
    let head = String::from_utf8(head).unwrap();
    let mut body = vec![0; find_header(&head, "content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).await.ok()?;
    Some(head + &String::from_utf8(body).unwrap())
}

fn find_header<'a>(request: &'a str, name: &str) -> Option<&'a str> {
    let mut headers = request.lines().filter_map(|line| line.split_once(": "));
    headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

/// Sends `response` to every request and closes the connection. Returns the URL and the received requests.
async fn serve_fixed_response(response: impl Into<String>) -> (String, Rc<RefCell<Vec<String>>>) {
    let response = response.into();
    let received = Rc::new(RefCell::new(Vec::new()));
    let requests = received.clone();
    let address = serve(async move |mut stream| {
        let request = read_request(&mut stream).await;
        requests.borrow_mut().extend(request);
        let _ = stream.write_all(response.as_bytes()).await;
    });
    (format!("http://{}", address.await), received)
}

fn direct_client() -> Client {
    Client::new(Some("direct")).unwrap()
}

#[test]
fn http_proxy_receives_credentials() {
    block_on(async {
        let proxy = serve(async |mut stream| {
            let request = read_request(&mut stream).await.unwrap();
            assert!(request.starts_with("CONNECT chat.invalid:80 HTTP/1.1\r\n"), "{request}");
            if find_header(&request, "proxy-authorization") != Some("Basic YW5uOnBAc3M=") {
                return stream.write_all(b"HTTP/1.1 407 No\r\n\r\n").await.unwrap();
            }
            stream.write_all(b"HTTP/1.1 200 Go\r\n\r\n").await.unwrap();
            assert_eq!(find_header(&read_request(&mut stream).await.unwrap(), "proxy-authorization"), None);
            stream.write_all(OK.as_bytes()).await.unwrap();
        })
        .await;
        let call = async |login| {
            let client = Client::new(Some(&format!("http://{login}@{proxy}"))).unwrap();
            client.get("http://chat.invalid/botSECRET/me").send().await
        };
        assert_eq!(call("ann:p%40ss").await.unwrap().text(), "ok");
        let refusal = call("ann:wrong").await.unwrap_err().to_string();
        assert!(refusal.contains("user name and password"), "{refusal}");
        assert!(!refusal.contains("SECRET") && !refusal.contains("wrong"), "{refusal}");
    });
}

#[test]
fn socks_proxy_receives_credentials() {
    block_on(async {
        let proxy = serve(async |mut stream| {
            let script: [(&[u8], &[u8]); 3] = [
                (b"\x05\x02\x00\x02", b"\x05\x02"),
                (b"\x01\x03ann\x04pass", b"\x01\x00"),
                (b"\x05\x01\x00\x03\x0cchat.invalid\x00\x50", b"\x05\x00\x00\x01\0\0\0\0\0\0"),
            ];
            for (expected, response) in script {
                let mut received = vec![0; expected.len()];
                stream.read_exact(&mut received).await.unwrap();
                assert_eq!(received, expected);
                stream.write_all(response).await.unwrap();
            }
            read_request(&mut stream).await;
            stream.write_all(OK.as_bytes()).await.unwrap();
        })
        .await;
        let client = Client::new(Some(&format!("socks5://ann:pass@{proxy}"))).unwrap();
        assert_eq!(client.get("http://chat.invalid/").send().await.unwrap().text(), "ok");
    });
}

#[test]
fn environment_variables_select_proxy() {
    let routes = ProxyConfig::from_env(|name| match name {
        "https_proxy" => Some("secure.invalid:3128".into()),
        "ALL_PROXY" => Some("socks5h://all.invalid".into()),
        "NO_PROXY" => Some(".Feishu.cn, qq.com:443,10.0.0.0/8".into()),
        _ => None,
    });
    let proxy_host =
        |secure, host, port| routes.select_proxy(secure, host, port).unwrap().map(|proxy| &*proxy.host);
    assert_eq!(proxy_host(true, "api.telegram.org", 443), Some("secure.invalid"));
    assert_eq!(proxy_host(false, "qq.com", 80), Some("all.invalid"));
    assert_eq!(proxy_host(true, "notfeishu.cn", 443), Some("secure.invalid"));
    assert_eq!(proxy_host(true, "11.0.0.1", 443), Some("secure.invalid"));
    for host in ["open.feishu.cn", "qq.com", "10.2.3.4", "localhost", "127.0.0.1", "::1"] {
        assert_eq!(proxy_host(true, host, 443), None, "{host}");
    }
    assert_matches!(Client::new(Some("ftp://proxy.invalid")).err(), Some(NetError::Invalid(_)));
}

#[test]
fn closed_pooled_connection_is_retried() {
    block_on(async {
        let address = serve(async |mut stream| {
            read_request(&mut stream).await;
            stream.write_all(OK.as_bytes()).await.unwrap();
            read_request(&mut stream).await;
        })
        .await;
        let client = direct_client();
        for _ in 0..3 {
            assert_eq!(client.post(format!("http://{address}")).json(&1).send().await.unwrap().text(), "ok");
        }
        assert_eq!(client.dial_count(), 3);
    });
}

#[test]
fn closed_new_connection_is_not_retried() {
    block_on(async {
        let (url, received) = serve_fixed_response("").await;
        assert_matches!(direct_client().post(url).json(&1).send().await, Err(NetError::Broken { .. }));
        assert_eq!(received.borrow().len(), 1);
    });
}

#[test]
fn timeout_covers_response_body() {
    block_on(async {
        let address = serve(async |mut stream| {
            read_request(&mut stream).await;
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf").await;
            read_request(&mut stream).await;
        })
        .await;
        let call = direct_client().get(format!("http://{address}")).timeout(Duration::from_millis(100));
        assert_matches!(call.send().await, Err(NetError::Timeout { .. }));
    });
}

#[test]
fn only_downloads_follow_redirects_and_drop_credentials() {
    block_on(async {
        let named = "HTTP/1.1 200 OK\r\ncontent-disposition: attachment; filename*=UTF-8''%E6%8A%A5.txt\r\n";
        let (other, received) = serve_fixed_response(format!("{named}content-length: 2\r\n\r\nok")).await;
        let (url, _) = serve_fixed_response(format!(
            "HTTP/1.1 302 Go\r\nlocation: {other}\r\ncontent-length: 0\r\n\r\n"
        ))
        .await;
        let call = || direct_client().get(&url).bearer("secret").header("x-vendor-token", "secret");
        assert_eq!(call().send().await.unwrap().status, 302);
        let directory = tempfile::tempdir().unwrap();
        let saved = call().download(&directory.path().join("file"), 2).await.unwrap();
        assert_eq!(saved.head.file_name().as_deref(), Some("报.txt"));
        assert_eq!(std::fs::read(directory.path().join("file")).unwrap(), b"ok");
        assert_matches!(&received.borrow()[..], [request] if !request.contains("secret"));
    });
}

#[test]
fn oversized_or_truncated_download_leaves_no_file() {
    block_on(async {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file");
        let chunked = "transfer-encoding: chunked\r\n\r\n";
        for (rest, too_large) in [
            ("content-length: 5\r\n\r\n12345".into(), true),
            (format!("{chunked}3\r\n123\r\n2\r\n45\r\n0\r\n\r\n"), true),
            ("content-length: 4\r\n\r\n12".into(), false),
            (format!("{chunked}3\r\n123\r\n"), false),
        ] {
            let (url, _) = serve_fixed_response(format!("HTTP/1.1 200 OK\r\n{rest}")).await;
            let error = direct_client().get(url).download(&path, 4).await.unwrap_err();
            assert_eq!(error == NetError::TooLarge(4), too_large, "{rest}: {error}");
            assert!(!path.exists());
        }
    });
}

#[test]
fn multipart_file_name_is_escaped() {
    block_on(async {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "x".repeat(200_000)).unwrap();
        let (url, received) = serve_fixed_response(OK).await;
        let form =
            Multipart::default().text("empty", "").file("f", "报\"\r\nX: y", "text/plain", file.path());
        direct_client().post(url).multipart(form).send().await.unwrap();
        let request = received.borrow()[0].clone();
        assert!(request.contains("name=\"f\"; filename=\"报%22%0D%0AX: y\"\r\nContent-Type: text/plain\r\n"));
        assert!(request.contains(&"x".repeat(200_000)) && request.ends_with("--\r\n"));
    });
}

#[test]
fn http_status_maps_to_platform_error() {
    block_on(async {
        let (url, _) =
            serve_fixed_response("HTTP/1.1 429 Slow\r\nretry-after: 7\r\ncontent-length: 0\r\n\r\n").await;
        let error = direct_client().get(url).send().await.unwrap().error_for_status().unwrap_err();
        assert_eq!(PlatformError::from(error), PlatformError::RateLimited(Duration::from_secs(7)));
        let (url, _) = serve_fixed_response("HTTP/1.1 502 Bad\r\ncontent-length: 3\r\n\r\n<p>").await;
        let error = direct_client().get(url).send().await.unwrap().json::<u8>().unwrap_err();
        assert_eq!(PlatformError::from(error), PlatformError::Transient("HTTP 502 <p>".into()));
    });
}

async fn accept_websocket(mut stream: TcpStream) -> Framed<TcpStream, Codec> {
    let request = read_request(&mut stream).await.unwrap();
    let accept = ws::hash_key(find_header(&request, "sec-websocket-key").unwrap().as_bytes());
    let head = b"HTTP/1.1 101 Go\r\nupgrade: websocket\r\nconnection: upgrade\r\nsec-websocket-accept: ";
    stream.write_all(&[head, &accept[..], b"\r\n\r\n"].concat()).await.unwrap();
    Framed::new(stream, Codec::new())
}

#[test]
fn websocket_reassembles_fragments_answers_pings_and_reports_close_code() {
    block_on(async {
        let address = serve(async |stream| {
            let mut transport = accept_websocket(stream).await;
            transport
                .send(ws::Message::Continuation(Item::FirstText(vec![b'x'; 2 << 20].into())))
                .await
                .unwrap();
            transport.send(ws::Message::Ping("there?".into())).await.unwrap();
            assert_eq!(transport.next().await.unwrap().unwrap(), ws::Frame::Pong("there?".into()));
            transport.send(ws::Message::Continuation(Item::Last("y".into()))).await.unwrap();
            assert_eq!(transport.next().await.unwrap().unwrap(), ws::Frame::Text("bye".into()));
            transport.send(ws::Message::Close(Some(CloseCode::Other(4004).into()))).await.unwrap();
        })
        .await;
        let mut socket =
            direct_client().get(format!("ws://{address}")).websocket(LONG_TIMEOUT).await.unwrap();
        let frame = socket.receive().await.unwrap();
        assert!(frame.is_text && frame.bytes.len() == (2 << 20) + 1);
        let sender = socket.sender();
        let (closed, sent) = tokio::join!(socket.receive(), sender.send_text("bye"));
        assert_eq!((closed, sent), (Err(NetError::Closed { code: 4004, reason: String::new() }), Ok(())));
    });
}

#[test]
fn websocket_times_out_without_pongs() {
    block_on(async {
        let address = serve(async |stream| {
            let mut transport = accept_websocket(stream).await;
            while let Some(Ok(_)) = transport.next().await {}
        })
        .await;
        let socket =
            direct_client().get(format!("ws://{address}")).websocket(Duration::from_millis(100)).await;
        let mut socket = socket.unwrap().ping_every(Duration::from_millis(20));
        assert_matches!(socket.receive().await, Err(NetError::Timeout { .. }));
    });
}
