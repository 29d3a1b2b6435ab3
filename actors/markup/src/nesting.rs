//! Bounds the cost of parsing. For every line, the parser walks all open quotes and lists, so its
//! time is proportional to the nesting depth multiplied by the line count.

/// Up to this depth, the cost is linear in the line count with a small constant.
const MAX_UNCHECKED_DEPTH: usize = 32;
/// The largest product of depth and line count that is parsed at a greater depth.
const MAX_CONTAINER_VISITS: usize = 1 << 20;

/// Whether `markdown` nests quotes and lists so deeply that parsing it would take quadratic time.
/// Such a text is shown literally.
pub fn exceeds_nesting_limit(markdown: &str) -> bool {
    let depths = markdown.split(['\n', '\r']).map(compute_depth_bound);
    let (max_depth, line_count) =
        depths.fold((0, 0), |(max_depth, count), depth| (depth.max(max_depth), count + 1));
    max_depth > MAX_UNCHECKED_DEPTH && max_depth.saturating_mul(line_count) > MAX_CONTAINER_VISITS
}

/// An upper bound of the depth of the last container that `line` opens, or 0 if it opens none.
fn compute_depth_bound(line: &str) -> usize {
    let mut remainder = line;
    let mut depth = 0;
    loop {
        let content = remainder.trim_start_matches([' ', '\t']);
        let Some(after_marker) = strip_container_marker(content) else { return depth };
        // An enclosing list item is continued by at least two columns, and a tab is at most four.
        let indent = remainder.bytes().take(remainder.len() - content.len());
        depth += 1 + indent.map(|byte| if byte == b'\t' { 4 } else { 1 }).sum::<usize>() / 2;
        remainder = after_marker;
    }
}

fn strip_container_marker(content: &str) -> Option<&str> {
    content.strip_prefix('>').or_else(|| {
        let after_digits = content.trim_start_matches(|character: char| character.is_ascii_digit());
        let markers: &[char] =
            if after_digits.len() < content.len() { &['.', ')'] } else { &['-', '+', '*'] };
        after_digits.strip_prefix(markers).filter(|remainder| remainder.starts_with([' ', '\t']))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_deep_nesting_over_many_lines_exceeds_the_limit() {
        let lines = "a\n".repeat(100_000);
        for (prefix, expected) in [
            ("> ".repeat(20_000), true),
            ("- ".repeat(20_000), true),
            ("1. > ".repeat(5_000), true),
            (format!("{}- ", "\t".repeat(1_000)), true),
            ("> - ".repeat(8), false),
            ("-".repeat(20_000), false),
            (" ".repeat(20_000), false),
        ] {
            assert_eq!(exceeds_nesting_limit(&format!("{prefix}{lines}")), expected, "{prefix:.20}");
        }
        assert!(!exceeds_nesting_limit(&">".repeat(50_000)));
    }
}
