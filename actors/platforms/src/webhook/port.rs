//! One listening socket, its connections, and the routes that share it.

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::rc::{Rc, Weak};
use std::task::Poll;
use std::time::Duration;

use actix_http::HttpService;
use actix_service::map_config;
use actix_web::dev::AppConfig;
use actix_web::{App, HttpRequest, web};
pub use tetherline_runtime::accept::MAX_CONNECTIONS;
use tetherline_runtime::accept::serve;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;

use super::{HandlerResult, HttpError, ListenError, Request, Response};

const LISTEN_BACKLOG: u32 = 1024;
const KEEP_ALIVE: Duration = Duration::from_secs(75);

thread_local! {
    static PORTS: RefCell<Vec<Weak<Port>>> = RefCell::default();
}

pub struct PendingRequest {
    pub request: Request,
    pub reply: oneshot::Sender<Response>,
}

/// Only routes hold strong references, so the socket closes when the last route is dropped.
pub struct Port {
    pub address: SocketAddr,
    listener: TcpListener,
    routes: RefCell<Vec<RouteEntry>>,
    acceptor: AbortHandle,
}

struct RouteEntry {
    path: String,
    owner: String,
    requests: mpsc::Sender<PendingRequest>,
}

impl Port {
    pub fn get_or_bind(address: SocketAddr) -> Result<Rc<Self>, ListenError> {
        PORTS.with_borrow_mut(|ports| {
            ports.retain(|port| port.strong_count() > 0);
            if let Some(port) = ports.iter().filter_map(Weak::upgrade).find(|port| port.address == address) {
                return Ok(port);
            }
            let port = Self::bind(address).map_err(|error| {
                ListenError(format!(
                    "cannot listen on {address}: {error}. Free the port or set another `port`; \
                     platforms that share a port need the same `host`"
                ))
            })?;
            ports.push(Rc::downgrade(&port));
            Ok(port)
        })
    }

    fn bind(address: SocketAddr) -> io::Result<Rc<Self>> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = socket.listen(LISTEN_BACKLOG)?;
        let address = listener.local_addr()?;
        Ok(Rc::new_cyclic(|port| {
            let acceptor = actix::spawn(accept_connections(port.clone())).abort_handle();
            Self { address, listener, routes: RefCell::default(), acceptor }
        }))
    }

    pub fn register_route(
        &self,
        path: &str,
        owner: String,
    ) -> Result<mpsc::Receiver<PendingRequest>, ListenError> {
        let mut routes = self.routes.borrow_mut();
        if let Some(RouteEntry { owner, .. }) = routes.iter().find(|route| route.path == path) {
            return Err(ListenError(format!(
                "{owner} already listens on {}{path}. Set another `callback_path` or `port`",
                self.address
            )));
        }
        let (requests, receiver) = mpsc::channel(MAX_CONNECTIONS);
        routes.push(RouteEntry { path: path.to_owned(), owner, requests });
        Ok(receiver)
    }

    pub fn unregister_route(&self, path: &str) {
        self.routes.borrow_mut().retain(|route| route.path != path);
    }

    /// Returns the route whose path is the longest prefix of `path`, and the remainder of `path`.
    fn find_route(&self, path: &str) -> Option<(mpsc::Sender<PendingRequest>, String)> {
        let routes = self.routes.borrow();
        let candidates = routes.iter().filter_map(|route| Some((route, path.strip_prefix(&route.path)?)));
        let (route, rest) = candidates
            .filter(|(_, rest)| rest.is_empty() || rest.starts_with('/'))
            .min_by_key(|(_, rest)| rest.len())?;
        Some((route.requests.clone(), rest.trim_matches('/').to_owned()))
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        self.acceptor.abort();
    }
}

async fn accept_connections(port: Weak<Port>) {
    let service = || {
        let routes = port.clone();
        let app = App::new().default_service(web::to(move |head, payload| {
            let port = routes.clone();
            async move { dispatch_request(port, head, payload).await.unwrap_or_else(HttpError::into_response) }
        }));
        HttpService::build().keep_alive(KEEP_ALIVE).h1(map_config(app, |()| AppConfig::default())).tcp()
    };
    serve(|cx| port.upgrade().map_or(Poll::Pending, |port| port.listener.poll_accept(cx)), service).await;
}

async fn dispatch_request(port: Weak<Port>, head: HttpRequest, payload: web::Payload) -> HandlerResult {
    let route = port.upgrade().and_then(|port| port.find_route(head.path()));
    let (requests, subpath) = route.ok_or(HttpError::NotFound)?;
    let request = Request::read(head, payload, subpath).await?;
    let (reply, response) = oneshot::channel();
    requests.try_send(PendingRequest { request, reply }).map_err(|_| HttpError::Unavailable)?;
    response.await.map_err(|_| HttpError::Unavailable)
}
