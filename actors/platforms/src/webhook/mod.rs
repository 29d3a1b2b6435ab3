//! The HTTP server for platforms that call us. A port is open while it has a [`Route`].
//!
//! It runs on the caller's thread, and a handler runs inside [`Route::serve`]: it may borrow its
//! adapter, and its panic restarts that adapter's actor alone. A handler checks the signature,
//! then parses, then stores, and only then answers with success.

mod issuer;
mod links;
mod listen;
mod port;
mod request;
pub mod signature;
mod socket;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::rc::Rc;

use futures_util::{StreamExt, stream};
use tetherline_protocol::options::{OptionSpec, Options, ValueType};
use tetherline_protocol::platform::PlatformError;
use tokio::sync::mpsc;

pub use actix_web::http::{Method, StatusCode};
pub use issuer::JwtVerifier;
pub use links::{FileLinks, PUBLIC_URL};
pub use listen::listen;
use port::{PendingRequest, Port};
pub use request::{HandlerResult, HttpError, Request, Response};
pub use socket::Socket;

pub const HOST: OptionSpec = OptionSpec::optional("host", ValueType::Text, "The IP address to listen on");
pub const PORT: OptionSpec =
    OptionSpec::optional("port", ValueType::Number, "The port to listen on; platforms may share one");
pub const PATH: OptionSpec =
    OptionSpec::optional("callback_path", ValueType::Text, "The path that the platform calls");

/// Where a route listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub address: SocketAddr,
    /// With a leading slash and no trailing one; empty for the root.
    path: String,
}

/// Why a route cannot be opened, as a message for the operator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ListenError(pub String);

/// The error is transient, since the current owner of the port or path may release it.
impl From<ListenError> for PlatformError {
    fn from(error: ListenError) -> Self {
        Self::Transient(error.0)
    }
}

impl Endpoint {
    pub fn new(address: SocketAddr, path: &str) -> Self {
        let segments = path.trim().split('/').filter(|segment| !segment.is_empty());
        Self { address, path: segments.flat_map(|segment| ["/", segment]).collect() }
    }

    /// Reads [`HOST`], [`PORT`] and [`PATH`]. The host defaults to every IPv4 interface.
    pub fn from_options(options: &Options, port: u16, default_path: &str) -> Result<Self, ListenError> {
        let host = match options.get_str(HOST.name).map(str::trim) {
            None => Ipv4Addr::UNSPECIFIED.into(),
            Some(host) if host.eq_ignore_ascii_case("localhost") => Ipv4Addr::LOCALHOST.into(),
            Some(host) => host.trim_matches(['[', ']']).parse::<IpAddr>().map_err(|_| {
                ListenError(format!("host = \"{host}\" is not an IP address, such as 127.0.0.1 or 0.0.0.0"))
            })?,
        };
        let port = options.get_u64(PORT.name).unwrap_or(port.into());
        let port = u16::try_from(port)
            .ok()
            .filter(|port| *port != 0)
            .ok_or_else(|| ListenError(format!("port = {port} is not between 1 and 65535")))?;
        Ok(Self::new(SocketAddr::new(host, port), options.get_str(PATH.name).unwrap_or(default_path)))
    }

    pub fn path(&self) -> &str {
        &self.path
    }
}

/// One path and all below it. Dropping it frees the path, and the port if it was the last.
pub struct Route {
    port: Rc<Port>,
    path: String,
    requests: mpsc::Receiver<PendingRequest>,
}

impl Route {
    /// `owner` appears in the error for any later attempt to open the same path.
    pub fn open(endpoint: &Endpoint, owner: impl ToString) -> Result<Self, ListenError> {
        let port = Port::get_or_bind(endpoint.address)?;
        let requests = port.register_route(&endpoint.path, owner.to_string())?;
        Ok(Self { port, path: endpoint.path.clone(), requests })
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address
    }

    /// Answers requests, many at a time, until the future is dropped.
    pub async fn serve(mut self, handler: impl AsyncFn(Request) -> HandlerResult) {
        let handler = &handler;
        stream::poll_fn(|context| self.requests.poll_recv(context))
            .for_each_concurrent(port::MAX_CONNECTIONS, |PendingRequest { request, reply }| async move {
                let _ = reply.send(handler(request).await.unwrap_or_else(HttpError::into_response));
            })
            .await;
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        self.port.unregister_route(&self.path);
    }
}

#[cfg(test)]
mod tests;
