//! A pool of connections behind one proxy setting.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix_service::Service;
use actix_tls::connect::rustls_0_23::TlsConnector;
use actix_tls::connect::{ConnectError, ConnectInfo, Connection};
use awc::BoxedSocket;
use awc::http::{Method, Uri};
use rustls::{ClientConfig, RootCertStore};
use tetherline_protocol::options::Options;

use super::proxy::{Proxy, ProxyConfig, is_secure};
use super::{NetError, NetResult, Request, ResponseHead};

pub(super) const USER_AGENT: &str = concat!("tetherline/", env!("CARGO_PKG_VERSION"));
/// A smaller offset is within the error of a `Date` header: its resolution plus the latency.
const MIN_CLOCK_OFFSET: Duration = Duration::from_secs(5);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Less than the 60 s after which many servers and NATs drop an idle connection.
const KEEP_ALIVE: Duration = Duration::from_secs(50);
const CONNECTION_LIFETIME: Duration = Duration::from_secs(3600);

/// Cheap to make and to clone; clones share their connections. It stays on its thread.
#[derive(Clone)]
pub struct Client(Rc<Pools>);

struct Pools {
    proxy_config: Rc<ProxyConfig>,
    dial_count: Rc<Cell<u64>>,
    clock_offset: Cell<Option<Duration>>,
    plain: OnceCell<awc::Client>,
    secure: OnceCell<awc::Client>,
}

/// Follows `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`.
impl Default for Client {
    fn default() -> Self {
        Self::from_proxy_config(ProxyConfig::from_env(|name| std::env::var(name).ok()))
    }
}

impl Client {
    /// Uses `proxy` for every call, none if it is `direct`, and the environment's if it is absent.
    pub fn new(proxy: Option<&str>) -> NetResult<Self> {
        Self::with_credentials(proxy, "", "")
    }

    /// Reads `proxy`, `proxy_username` and `proxy_password`.
    pub fn from_options(options: &Options) -> NetResult<Self> {
        let text = |key| options.get_str(key).unwrap_or_default();
        Self::with_credentials(options.get_str("proxy"), text("proxy_username"), text("proxy_password"))
    }

    fn with_credentials(proxy: Option<&str>, user: &str, password: &str) -> NetResult<Self> {
        Ok(match proxy.map(str::trim) {
            None | Some("") => Self::default(),
            Some(word) if word.eq_ignore_ascii_case("direct") => Self::from_proxy_config(ProxyConfig::Direct),
            Some(url) => Self::from_proxy_config(ProxyConfig::Always(
                Proxy::parse(url)?.with_credentials(user, password),
            )),
        })
    }

    fn from_proxy_config(proxy_config: ProxyConfig) -> Self {
        let plain = OnceCell::new();
        let secure = OnceCell::new();
        Self(Rc::new(Pools {
            proxy_config: Rc::new(proxy_config),
            dial_count: Rc::default(),
            clock_offset: Cell::new(None),
            plain,
            secure,
        }))
    }

    pub fn request(&self, method: Method, url: impl Into<String>) -> Request {
        Request::new(self.clone(), method, url.into())
    }

    pub fn get(&self, url: impl Into<String>) -> Request {
        self.request(Method::GET, url)
    }

    pub fn post(&self, url: impl Into<String>) -> Request {
        self.request(Method::POST, url)
    }

    pub fn put(&self, url: impl Into<String>) -> Request {
        self.request(Method::PUT, url)
    }

    pub fn patch(&self, url: impl Into<String>) -> Request {
        self.request(Method::PATCH, url)
    }

    pub fn delete(&self, url: impl Into<String>) -> Request {
        self.request(Method::DELETE, url)
    }

    /// The number of connections opened so far. If a request does not change it, a pooled connection was
    /// used.
    pub(super) fn dial_count(&self) -> u64 {
        self.0.dial_count.get()
    }

    /// How far the system clock is ahead of the servers' clocks. Zero if unknown, negligible or behind.
    pub fn get_clock_offset(&self) -> Duration {
        self.0.clock_offset.get().filter(|offset| *offset >= MIN_CLOCK_OFFSET).unwrap_or_default()
    }

    /// Keeps the minimum, because latency and caches can only increase a sample.
    pub(super) fn record_clock_offset(&self, head: &ResponseHead) {
        let samples = self.0.clock_offset.get().into_iter().chain(head.measure_clock_offset());
        self.0.clock_offset.set(samples.min());
    }

    /// Opens a connection to `uri` outside the pool, with TLS if its scheme requires it.
    pub(super) async fn open_stream(&self, uri: &Uri) -> NetResult<BoxedSocket> {
        let connect = async {
            let stream = self.0.proxy_config.dial(uri).await.map_err(|error| error.to_string())?;
            if !is_secure(uri) {
                return Ok::<BoxedSocket, String>(Box::new(stream));
            }
            let connector = TlsConnector::service(load_tls_config().await?.clone());
            let connection = connector.call(Connection::new(uri.clone(), stream)).await;
            Ok(Box::new(connection.map_err(|error| error.to_string())?.into_parts().0))
        };
        let result = tokio::time::timeout(CONNECT_TIMEOUT, connect).await;
        result
            .unwrap_or_else(|_| Err(format!("timed out after {} s", CONNECT_TIMEOUT.as_secs())))
            .map_err(|cause| NetError::Unreachable { host: uri.host().unwrap_or_default().to_owned(), cause })
    }

    pub(super) async fn get_pool(&self, uri: &Uri) -> NetResult<&awc::Client> {
        if is_secure(uri) {
            let tls = load_tls_config().await.map_err(|cause| NetError::Unreachable {
                host: uri.host().unwrap_or_default().to_owned(),
                cause,
            })?;
            return Ok(self.0.secure.get_or_init(|| self.build_pool(Some(tls))));
        }
        Ok(self.0.plain.get_or_init(|| self.build_pool(None)))
    }

    fn build_pool(&self, tls: Option<&Arc<ClientConfig>>) -> awc::Client {
        let proxy_config = self.0.proxy_config.clone();
        let dial_count = self.0.dial_count.clone();
        let dial = actix_service::fn_service(move |target: ConnectInfo<Uri>| {
            dial_count.set(dial_count.get() + 1);
            let proxy_config = proxy_config.clone();
            let uri = target.request().clone();
            async move {
                let stream = proxy_config.dial(&uri).await.map_err(ConnectError::Io)?;
                Ok::<_, ConnectError>(Connection::new(uri, stream))
            }
        });
        let mut connector = awc::Connector::new()
            .connector(dial)
            .timeout(CONNECT_TIMEOUT)
            .handshake_timeout(CONNECT_TIMEOUT)
            .conn_keep_alive(KEEP_ALIVE)
            .conn_lifetime(CONNECTION_LIFETIME);
        if let Some(tls) = tls {
            connector = connector.rustls_0_23(tls.clone());
        }
        let builder = awc::Client::builder().connector(connector).disable_timeout().disable_redirects();
        builder.add_default_header(("user-agent", USER_AGENT)).finish()
    }
}

/// Offers no ALPN, because a WebSocket cannot be opened once a server has picked HTTP/2.
async fn load_tls_config() -> Result<&'static Arc<ClientConfig>, String> {
    static CONFIG: tokio::sync::OnceCell<Arc<ClientConfig>> = tokio::sync::OnceCell::const_new();
    let load = || async {
        let found = tokio::task::spawn_blocking(rustls_native_certs::load_native_certs).await;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(found.map_err(|error| error.to_string())?.certs);
        if roots.is_empty() {
            return Err(
                "no root certificates were found; install ca-certificates or set SSL_CERT_FILE".into()
            );
        }
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?;
        Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
    };
    CONFIG.get_or_try_init(load).await
}
