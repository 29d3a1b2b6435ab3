//! The text form of a shared location.

use std::fmt::Display;

/// Returns a `geo:` URI (RFC 5870), followed by the non-empty `labels`, such as a name and an address.
pub fn format_location<'a>(
    latitude: impl Display,
    longitude: impl Display,
    labels: impl IntoIterator<Item = Option<&'a str>>,
) -> String {
    let labels: Vec<_> = labels.into_iter().flatten().filter(|label| !label.is_empty()).collect();
    format!("geo:{latitude},{longitude} {}", labels.join(", ")).trim_end().to_owned()
}
