//! Staggered parallel TCP connection attempts (RFC 8305).

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::{TcpStream, lookup_host};

const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

pub(super) async fn connect_host(host: &str, port: u16) -> io::Result<TcpStream> {
    connect_addresses(interleave_families(lookup_host((host, port)).await?.collect())).await
}

/// Alternates IPv6 and IPv4, starting with the family of the first of `addresses`.
fn interleave_families(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let prefers_ipv6 = addresses.first().is_some_and(SocketAddr::is_ipv6);
    let (mut ordered, fallback): (Vec<_>, Vec<_>) =
        addresses.into_iter().partition(|address| address.is_ipv6() == prefers_ipv6);
    for (index, address) in fallback.into_iter().enumerate() {
        ordered.insert((2 * index + 1).min(ordered.len()), address);
    }
    ordered
}

/// Starts the next attempt after each failure or `ATTEMPT_DELAY`, and returns the first connection.
async fn connect_addresses(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut remaining = addresses.into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut last_error = io::Error::other("the host name resolves to no address");
    loop {
        attempts.extend(remaining.next().map(TcpStream::connect));
        tokio::select! {
            result = attempts.next() => match result {
                Some(Ok(stream)) => return Ok(stream),
                Some(Err(error)) => last_error = error,
                None => return Err(last_error),
            },
            () = tokio::time::sleep(ATTEMPT_DELAY), if remaining.len() > 0 => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::{TcpListener, TcpSocket};
    use tokio::time::timeout;

    use super::*;

    #[test]
    fn an_unresponsive_address_does_not_block_the_next() {
        actix::System::new().block_on(async {
            let socket = TcpSocket::new_v4().unwrap();
            socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
            let saturated_listener = socket.listen(1).unwrap();
            let unresponsive = saturated_listener.local_addr().unwrap();
            // The kernel drops SYN packets once the accept queue is full.
            let mut queued = Vec::new();
            while let Ok(Ok(stream)) = timeout(ATTEMPT_DELAY, TcpStream::connect(unresponsive)).await {
                queued.push(stream);
            }
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let expected = listener.local_addr().unwrap();
            let stream =
                timeout(Duration::from_secs(20), connect_addresses(vec![unresponsive, expected])).await;
            assert_eq!(stream.unwrap().unwrap().peer_addr().unwrap(), expected);
        });
    }

    #[test]
    fn address_families_alternate() {
        let [a, b, c, d] = ["[::1]:1", "[::1]:2", "[::1]:3", "127.0.0.1:4"].map(|text| text.parse().unwrap());
        assert_eq!(interleave_families(vec![a, b, c, d]), [a, d, b, c]);
    }
}
