//! Serving a listening socket on the caller's thread. actix-web's own server would add two
//! threads and need `Send` state.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use actix_service::{Service, ServiceFactory};
use tokio::net::TcpStream;
use tokio::task::{AbortHandle, JoinSet};

/// At this limit a new connection closes the oldest, so that idle sockets cannot block new clients.
pub const MAX_CONNECTIONS: usize = 256;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(200);

/// Serves each accepted connection with a service from `factory`. Never returns; dropping the future closes
/// all connections.
///
/// A service holds memory and a timer, so it lives only as long as some connection does.
pub async fn serve<F>(
    mut poll_accept: impl FnMut(&mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>>,
    factory: impl Fn() -> F,
) where
    F: ServiceFactory<TcpStream, Config = (), Service: 'static>,
{
    let mut tasks = JoinSet::new();
    let mut connections = VecDeque::<AbortHandle>::new();
    let mut shared_service = Weak::new();
    loop {
        let stream = match poll_fn(&mut poll_accept).await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("cannot accept a TCP connection: {error}");
                tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            }
        };
        let service = match shared_service.upgrade() {
            Some(service) => service,
            None => match factory().new_service(()).await {
                Ok(service) => Rc::new(service),
                Err(_) => continue,
            },
        };
        shared_service = Rc::downgrade(&service);
        while tasks.try_join_next().is_some() {}
        connections.retain(|connection| !connection.is_finished());
        if connections.len() >= MAX_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
        let _ = stream.set_nodelay(true);
        connections.push_back(tasks.spawn_local(async move { drop(service.call(stream).await) }));
    }
}
