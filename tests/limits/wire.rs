//! Raw HTTP and WebSocket writers, since client and server libraries send nothing this large.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha1::{Digest, Sha1};
use tetherline_fixtures::wait::WAIT_TIMEOUT;

pub fn connect(port: u16) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    stream
}

/// Writes `bytes` spaces.
pub fn write_spaces(mut writer: impl Write, bytes: usize) -> io::Result<()> {
    let chunk = vec![b' '; 1 << 16];
    (0..bytes)
        .step_by(chunk.len())
        .try_for_each(|offset| writer.write_all(&chunk[..chunk.len().min(bytes - offset)]))
}

/// Ends the headers, and writes a chunked body of `bytes` spaces.
pub fn write_chunked_body(mut writer: &TcpStream, bytes: usize) -> io::Result<()> {
    write!(writer, "Transfer-Encoding: chunked\r\n\r\n{bytes:x}\r\n")?;
    write_spaces(writer, bytes)?;
    writer.write_all(b"\r\n0\r\n\r\n")
}

/// Ends the headers with `Content-Length`, and writes a body of `bytes` spaces.
pub fn write_sized_body(mut writer: &TcpStream, bytes: usize) -> io::Result<()> {
    write!(writer, "Content-Length: {bytes}\r\n\r\n")?;
    write_spaces(writer, bytes)
}

/// Reads until the peer closes `stream`, while `send` writes on another thread.
pub fn write_and_read_to_end(
    stream: &TcpStream,
    send: impl FnOnce(&TcpStream) -> io::Result<()> + Send,
) -> String {
    std::thread::scope(|scope| {
        scope.spawn(|| send(stream));
        let mut response = Vec::new();
        let ended = { stream }.read_to_end(&mut response);
        let _ = stream.shutdown(Shutdown::Both);
        let response = String::from_utf8_lossy_owned(response);
        assert!(
            !ended.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock),
            "the peer did not close the connection: {response}"
        );
        response
    })
}

/// Sends the request `line` and `headers`. `body` must end the headers. Returns the raw response.
pub fn send_request(
    port: u16,
    line: &str,
    headers: &str,
    body: impl FnOnce(&TcpStream) -> io::Result<()> + Send,
) -> String {
    write_and_read_to_end(&connect(port), |mut stream| {
        write!(stream, "{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}")?;
        body(stream)
    })
}

pub fn open_socket(port: u16, path: &str, headers: &str) -> TcpStream {
    let mut stream = connect(port);
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13";
    let key = STANDARD.encode([0; 16]);
    write!(
        stream,
        "GET {path} HTTP/1.1\r\nHost: localhost\r\n{upgrade}\r\nSec-WebSocket-Key: {key}\r\n{headers}\r\n"
    )
    .unwrap();
    let head = read_head(&stream);
    assert!(head.starts_with("HTTP/1.1 101"), "{head}");
    stream
}

pub fn accept_socket(mut stream: &TcpStream, head: &str) -> io::Result<()> {
    let is_key = |(name, _): &(&str, &str)| name.eq_ignore_ascii_case("sec-websocket-key");
    let (_, key) = head.lines().filter_map(|line| line.split_once(": ")).find(is_key).unwrap();
    let accept_key = STANDARD.encode(Sha1::digest(format!("{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11")));
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket";
    write!(stream, "HTTP/1.1 101 OK\r\n{upgrade}\r\nSec-WebSocket-Accept: {accept_key}\r\n\r\n")
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Client,
    Server,
}

/// Writes one WebSocket text message of `bytes` spaces, in frames of `frame_size` bytes.
pub fn write_message(
    mut writer: impl Write,
    sender: Side,
    bytes: usize,
    frame_size: usize,
) -> io::Result<()> {
    for offset in (0..bytes).step_by(frame_size) {
        let size = frame_size.min(bytes - offset);
        let masked = sender == Side::Client;
        let flags = [u8::from(offset + size == bytes) << 7 | u8::from(offset == 0), u8::from(masked) << 7];
        let mut head = match size {
            ..126 => vec![flags[0], flags[1] | size as u8],
            _ => [&[flags[0], flags[1] | 127][..], &(size as u64).to_be_bytes()].concat(),
        };
        head.extend(masked.then_some([0; 4]).into_iter().flatten());
        writer.write_all(&head)?;
        write_spaces(&mut writer, size)?;
    }
    Ok(())
}

/// Calls `handler` with each request's headers, and returns the server's `host:port`.
pub fn start_server(handler: impl Fn(&TcpStream, &str) -> io::Result<()> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| drop(handler(&stream, &read_head(&stream))));
    });
    address
}

fn read_head(stream: &TcpStream) -> String {
    let lines = BufReader::with_capacity(1, stream).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}
