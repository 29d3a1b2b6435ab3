//! The addresses under which the app is reached, and which of them a request may name.

use std::cell::Cell;
use std::net::{Ipv4Addr, SocketAddr};

use tetherline_config::WebSettings as Settings;
use url::{Host, Url};

pub struct Site {
    pub settings: Settings,
    /// Set while the app listens.
    pub bound_address: Cell<Option<SocketAddr>>,
    public_url: Option<Url>,
}

impl Site {
    pub fn new(settings: Settings) -> Self {
        let public_url = settings.public_url.as_deref().and_then(|url| Url::parse(url).ok());
        Self { settings, bound_address: Cell::new(None), public_url }
    }

    /// The app's URL for users, with no trailing slash.
    pub fn get_url(&self) -> Option<String> {
        let mut bound = self.bound_address.get()?;
        if bound.ip().is_unspecified() {
            bound.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let scheme = if self.settings.tls_cert.is_some() { "https" } else { "http" };
        Some(self.settings.public_url.clone().unwrap_or_else(|| format!("{scheme}://{bound}")))
    }

    /// Whether the `Host` `header` is allowed. An unknown name may be a DNS rebinding attack on the
    /// browser's same-origin policy. A bare IP address cannot be used for that.
    pub fn is_allowed_host(&self, header: &str) -> bool {
        let Ok(url) = Url::parse(&format!("http://{header}")) else { return false };
        match url.host() {
            Some(Host::Domain(name)) => {
                name == "localhost" || self.public_url.as_ref().and_then(Url::host_str) == Some(name)
            }
            Some(Host::Ipv4(_) | Host::Ipv6(_)) => true,
            None => false,
        }
    }

    /// Whether a page from `origin` is the app itself. A proxy may have rewritten `host`.
    pub fn is_own_origin(&self, origin: &str, host: &str) -> bool {
        origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
            || self.public_url.as_ref().is_some_and(|url| url.origin().ascii_serialization() == origin)
    }
}

/// The code is in the fragment, which a browser sends to no server and no proxy's log.
pub fn build_pairing_link(address: &str, code: &str) -> String {
    format!("{address}/#pair={code}")
}
