//! Selects the proxy for a host and connects: directly, by HTTP CONNECT or by SOCKS5.

use std::io;
use std::net::IpAddr;

use awc::http::Uri;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;
use url::Url;

use super::connect::connect_host;
use super::{NetError, NetResult};
use crate::redact;

const MAX_PROXY_RESPONSE_BYTES: usize = 16 * 1024;

pub enum ProxyConfig {
    Direct,
    Always(Proxy),
    /// From the standard environment variables. An invalid value fails only the requests that would use it.
    Environment {
        secure: Option<NetResult<Proxy>>,
        plain: Option<NetResult<Proxy>>,
        no_proxy: String,
    },
}

impl ProxyConfig {
    pub fn from_env(variable: impl Fn(&str) -> Option<String>) -> Self {
        let read_first_set = |names: &[&str]| {
            let spellings = names.iter().flat_map(|name| [name.to_lowercase(), (*name).to_owned()]);
            spellings.filter_map(|name| variable(&name)).find(|value| !value.trim().is_empty())
        };
        Self::Environment {
            secure: read_first_set(&["HTTPS_PROXY", "ALL_PROXY"]).map(|url| Proxy::parse(&url)),
            plain: read_first_set(&["HTTP_PROXY", "ALL_PROXY"]).map(|url| Proxy::parse(&url)),
            no_proxy: read_first_set(&["NO_PROXY"]).unwrap_or_default().to_lowercase(),
        }
    }

    pub async fn dial(&self, uri: &Uri) -> io::Result<TcpStream> {
        let host = strip_brackets(uri.host().unwrap_or_default());
        let port = uri.port_u16().unwrap_or(if is_secure(uri) { 443 } else { 80 });
        let stream = match self.select_proxy(is_secure(uri), host, port).map_err(io::Error::other)? {
            None => connect_host(host, port).await?,
            Some(proxy) => proxy.open_tunnel(host, port).await.map_err(|cause| {
                io::Error::other(format!("through the proxy {}:{}: {cause}", proxy.host, proxy.port))
            })?,
        };
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    pub fn select_proxy(&self, is_secure: bool, host: &str, port: u16) -> NetResult<Option<&Proxy>> {
        match self {
            Self::Direct => Ok(None),
            Self::Always(proxy) => Ok(Some(proxy)),
            Self::Environment { no_proxy, .. } if bypasses_proxy(no_proxy, &host.to_lowercase(), port) => {
                Ok(None)
            }
            Self::Environment { secure, plain, .. } => {
                let proxy = if is_secure { secure } else { plain };
                proxy.as_ref().map(|proxy| proxy.as_ref().map_err(NetError::clone)).transpose()
            }
        }
    }
}

pub struct Proxy {
    socks: bool,
    pub host: String,
    port: u16,
    credentials: Option<(String, String)>,
}

impl Proxy {
    pub fn parse(text: &str) -> NetResult<Self> {
        let invalid = || {
            let form = "http://[user:password@]host:port or socks5://[user:password@]host:port";
            NetError::Invalid(format!("a proxy must be written {form}"))
        };
        let text = text.trim();
        let url = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        let url = Url::parse(&url).map_err(|_| invalid())?;
        let socks = match url.scheme() {
            "http" => false,
            "socks" | "socks5" | "socks5h" => true,
            _ => return Err(invalid()),
        };
        let proxy = Self {
            socks,
            host: strip_brackets(url.host_str().ok_or_else(invalid)?).to_owned(),
            port: url.port_or_known_default().unwrap_or(1080),
            credentials: None,
        };
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        Ok(proxy.with_credentials(&decoded(url.username()), &decoded(url.password().unwrap_or_default())))
    }

    pub fn with_credentials(mut self, user: &str, password: &str) -> Self {
        if !user.is_empty() {
            redact::register(password);
            self.credentials = Some((user.to_owned(), password.to_owned()));
        }
        self
    }

    /// The proxy resolves `host`, since the local resolver may be what is blocked.
    async fn open_tunnel(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let stream = connect_host(&self.host, self.port).await?;
        if !self.socks {
            return self.send_connect_request(stream, host, port).await;
        }
        let tunnel = match &self.credentials {
            Some((user, password)) => {
                Socks5Stream::connect_with_password_and_socket(stream, (host, port), user, password).await
            }
            None => Socks5Stream::connect_with_socket(stream, (host, port)).await,
        };
        tunnel.map(Socks5Stream::into_inner).map_err(io::Error::other)
    }

    async fn send_connect_request(
        &self,
        mut stream: TcpStream,
        host: &str,
        port: u16,
    ) -> io::Result<TcpStream> {
        let target = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let login = self.credentials.as_ref().map_or_else(String::new, |(user, password)| {
            format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(format!("{user}:{password}")))
        });
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n");
        stream.write_all(request.as_bytes()).await?;
        // Bytewise, because whatever follows the blank line belongs to the tunnel.
        let mut response = Vec::new();
        while !response.ends_with(b"\r\n\r\n") {
            if response.len() > MAX_PROXY_RESPONSE_BYTES {
                return Err(io::Error::other("the proxy response is not HTTP"));
            }
            response.push(stream.read_u8().await?);
        }
        match String::from_utf8_lossy(&response).split_whitespace().nth(1).and_then(|code| code.parse().ok())
        {
            Some(200..300_u16) => Ok(stream),
            Some(407) => {
                Err(io::Error::other("the proxy requires a valid user name and password (HTTP 407)"))
            }
            Some(status) => Err(io::Error::other(format!("the proxy refused CONNECT with HTTP {status}"))),
            None => Err(io::Error::other("the proxy response is not HTTP")),
        }
    }
}

pub fn is_secure(uri: &Uri) -> bool {
    matches!(uri.scheme_str(), Some("https" | "wss"))
}

fn strip_brackets(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

/// Loopback never goes through a proxy of the environment, nor does what `NO_PROXY` lists.
fn bypasses_proxy(list: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    let matches_domain = |entry: &str| {
        let entry = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
        let domain = strip_brackets(entry.trim_start_matches(['*', '.']));
        host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    let matches_network =
        |entry: &str| address.and_then(|address| is_in_network(address, entry)).unwrap_or(false);
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || list.split([',', ' ']).any(|entry| entry == "*" || matches_domain(entry) || matches_network(entry))
}

fn is_in_network(address: IpAddr, cidr: &str) -> Option<bool> {
    let (network, prefix) = cidr.split_once('/')?;
    let same_bits = match (address, network.parse().ok()?) {
        (IpAddr::V4(address), IpAddr::V4(network)) => (address.to_bits() ^ network.to_bits()).leading_zeros(),
        (IpAddr::V6(address), IpAddr::V6(network)) => (address.to_bits() ^ network.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(same_bits >= prefix.parse().ok()?)
}
