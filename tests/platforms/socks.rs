//! A bot behind a SOCKS proxy.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread::spawn;

use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{OWNER, Simulator};

const HOST: &str = "telegram.invalid";

/// Accepts one SOCKS5 request for [`HOST`], and forwards it to `server`.
fn relay_connection(mut client: TcpStream, server: &str) -> io::Result<()> {
    let mut greeting = [0; 3];
    let mut request = [0; 7 + HOST.len()];
    client.read_exact(&mut greeting).and_then(|()| client.write_all(&[5, 0]))?;
    client.read_exact(&mut request)?;
    assert_eq!(&request[5..][..HOST.len()], HOST.as_bytes());
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    let server = TcpStream::connect(server)?;
    let mut from = server.try_clone()?;
    let mut to = client.try_clone()?;
    spawn(move || io::copy(&mut from, &mut to));
    io::copy(&mut client, &mut &server).map(drop)
}

#[test]
fn host_is_resolved_and_reached_through_proxy() {
    let telegram = Telegram::start();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = telegram.options()["api_base"].as_str().unwrap().replace("http://", "");
    let options =
        format!("api_base = 'http://{HOST}'\nproxy = 'socks5://{}'", listener.local_addr().unwrap());
    spawn(move || {
        for client in listener.incoming().flatten() {
            let server = server.clone();
            spawn(move || relay_connection(client, &server));
        }
    });
    let _daemon = Daemon::with_platform(&telegram).platform_options(&options).start();
    telegram.private_chat(OWNER).send_and_expect("say through", "through");
}
