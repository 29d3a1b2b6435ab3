//! Restricts the hosts that receive credentials and files when an event or response supplies the URL.

use tetherline_protocol::platform::{PlatformError, PlatformResult};
use url::Url;

use crate::context::AdapterContext;

/// Accepts `url` if it has the origin of `api_base` or, if that is not set, is an HTTPS URL on one of
/// `vendor_hosts`. A host with a leading dot matches its subdomains. Callers must request the returned,
/// normalized URL, which every parser interprets the same way.
pub fn validate_url(context: &AdapterContext, url: &str, vendor_hosts: &[&str]) -> PlatformResult<String> {
    let url = Url::parse(url).map_err(|error| PlatformError::Permanent(format!("not a URL: {error}")))?;
    if is_trusted(&url, context.options.get_str("api_base"), vendor_hosts) {
        return Ok(url.into());
    }
    let host = url.host_str().unwrap_or_default();
    Err(PlatformError::Permanent(format!("{host} is neither a host of the platform nor its `api_base`")))
}

fn is_trusted(url: &Url, api_base: Option<&str>, vendor_hosts: &[&str]) -> bool {
    if let Some(base) = api_base {
        return Url::parse(base).is_ok_and(|base| base.origin() == url.origin());
    }
    let host = url.domain().unwrap_or_default();
    let matches_host = |name: &&str| if name.starts_with('.') { host.ends_with(name) } else { host == *name };
    url.scheme() == "https" && url.port().is_none() && vendor_hosts.iter().any(matches_host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_vendor_or_the_api_base_is_trusted() {
        let trusts = |url, base| is_trusted(&Url::parse(url).unwrap(), base, &["one.test", ".many.test"]);
        assert!(trusts("https://ONE.test/a", None) && trusts("https://a.b.many.test", None));
        for url in [
            "http://one.test",
            "https://one.test:8443",
            "https://a.one.test",
            "https://toomany.test",
            "https://one.test.other.test",
            "https://one.test@other.test",
        ] {
            assert!(!trusts(url, None), "{url}");
        }
        let base = Some("http://127.0.0.1:9/v1");
        assert!(trusts("http://127.0.0.1:9/media", base));
        assert!(!trusts("http://127.0.0.1:90/v1", base) && !trusts("https://one.test", base));
    }
}
