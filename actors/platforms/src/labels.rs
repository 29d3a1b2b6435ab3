//! Button labels for platforms that limit their length or report a click only as text.

use tetherline_markup::truncate;
use tetherline_protocol::chat::Button;

/// Truncates labels to `max_chars`. If any two are then equal, all labels are numbered.
pub fn truncate_labels(buttons: &[Button], max_chars: usize) -> Vec<String> {
    let labels: Vec<String> =
        buttons.iter().map(|button| truncate(&button.label, max_chars).into()).collect();
    if labels.iter().all(|label| labels.iter().filter(|other| *other == label).count() == 1) {
        return labels;
    }
    let numbered = buttons.iter().zip(1..).map(|(button, number)| format!("{number} {}", button.label));
    numbered.map(|label| truncate(&label, max_chars).into()).collect()
}

/// Encodes a button's `label` and `data` as one human-readable string.
pub fn encode_button(label: &str, data: &str) -> String {
    format!("{label} ⟦{data}⟧")
}

/// Returns the label and data that [`encode_button`] encoded in `text`.
pub fn decode_button(text: &str) -> Option<(&str, &str)> {
    let (label, data) = text.strip_suffix('⟧')?.rsplit_once(" ⟦")?;
    (label.chars().count() <= 64 && !label.contains('\n') && data.is_ascii()).then_some((label, data))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncated_labels_stay_distinct() {
        let truncate = |labels: [&str; 2]| {
            truncate_labels(
                &labels.map(|label| Button {
                    label: label.into(),
                    data: "d".into(),
                    style: Default::default(),
                }),
                8,
            )
        };
        assert_eq!(truncate(["Allow", "Deny for good"]), ["Allow", "Deny fo…"]);
        assert_eq!(truncate(["Always allow a", "Always allow b"]), ["1 Alway…", "2 Alway…"]);
    }

    #[test]
    fn only_encoded_buttons_are_decoded() {
        assert_eq!(decode_button(&encode_button("允许 ⟦x⟧", "a:1")), Some(("允许 ⟦x⟧", "a:1")));
        assert_eq!(decode_button("prove that\nit holds for ⟦e⟧"), None);
    }
}
