//! Restores the URLs that a platform's plain text omits or replaces with a label.

/// Appends each HTTP(S) URL in `urls` that `text` does not contain, one per line.
pub fn append_missing_urls(mut text: String, urls: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    for url in urls {
        let url = url.as_ref();
        let Some(without_scheme) = url.strip_prefix("https://").or(url.strip_prefix("http://")) else {
            continue;
        };
        // Chat apps also turn a bare `main.py` into a link, so compare without the scheme.
        if !text.contains(without_scheme.trim_end_matches('/')) {
            text.extend(["\n", url]);
        }
    }
    text
}
