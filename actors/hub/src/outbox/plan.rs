//! Plans how a text is sent on a platform: how it is split, when it is sent as a file, and how its choices
//! are shown. The plan is deterministic, so sending can resume at the part where it stopped.

use tetherline_markup::{self as markup, RenderedPart, escape, format_inline_code, truncate};
use tetherline_protocol::capabilities::{Capabilities, Dialect};
use tetherline_protocol::chat::{Button, Purpose};
use tetherline_runtime::offload::run_cpu_bound;

use crate::i18n;
use crate::model::{ButtonAction, Interaction, InteractionKind, OutboundText};

const MAX_MESSAGES: usize = 5;
/// A larger text is sent as a file without rendering it, which would need many times its size in memory.
const MAX_RENDER_BYTES: usize = 256 << 10;
/// A longer answer whose share of code exceeds `MAX_CODE_RATIO` is sent as a file.
const LONG_ANSWER_CHARS: usize = 2000;
const MAX_CODE_RATIO: f32 = 0.6;
const PREVIEW_CHARS: usize = 600;
/// A longer label is truncated on a button, so the options are then listed in the text too.
const MAX_LABEL_CHARS: usize = 40;
const CAPTION_CHARS: usize = 60;

pub enum SendPart {
    Message(RenderedPart, Vec<Button>),
    /// The whole text as a file.
    Document,
}

/// Calls `render` with copies of `text` and `capabilities`, off the shared thread if `text` is large.
pub async fn run_renderer<T: Send + 'static>(
    text: &OutboundText,
    capabilities: &Capabilities,
    render: fn(&OutboundText, &Capabilities) -> T,
) -> T {
    let text = text.clone();
    let capabilities = capabilities.clone();
    run_cpu_bound(text.markdown.len(), move || render(&text, &capabilities)).await
}

pub fn plan_parts(text: &OutboundText, capabilities: &Capabilities) -> Vec<SendPart> {
    let mut send_parts = plan_body_parts(text, capabilities);
    let overflows =
        |rendered: &str| rendered.encode_utf16().nth(capabilities.max_text_with_buttons).is_some();
    if let Some(SendPart::Message(part, buttons)) =
        send_parts.iter_mut().rfind(|send_part| matches!(send_part, SendPart::Message(..)))
        && !buttons.is_empty()
        && (overflows(&part.markup) || overflows(&part.plain))
    {
        let button_message =
            SendPart::Message(build_button_caption(part, capabilities), std::mem::take(buttons));
        send_parts.push(button_message);
    }
    send_parts
}

/// The card `text` of an approval, with a last line that says how to deny it with a reason.
pub fn add_denial_hint(
    text: &OutboundText,
    interaction: &Interaction,
    capabilities: &Capabilities,
) -> Option<OutboundText> {
    let InteractionKind::Approval { .. } = interaction.kind else { return None };
    let prefix = capabilities.command_prefix;
    let lang = text.lang;
    let command =
        format_inline_code(&format!("{prefix}deny {} {}", interaction.id, i18n::reason_placeholder(lang)));
    let hint = if capabilities.quotes {
        i18n::deny_by_reply(lang, command)
    } else {
        i18n::deny_by_command(lang, command)
    };
    Some(OutboundText {
        markdown: format!("{}\n\n{hint}", markup::close_open_fence(&text.markdown)),
        ..text.clone()
    })
}

/// Builds the text for buttons that are sent after their message: the first words of `part`.
fn build_button_caption(part: &RenderedPart, capabilities: &Capabilities) -> RenderedPart {
    let prefix = truncate(part.plain.lines().next().unwrap_or_default(), CAPTION_CHARS);
    let markdown = format!("↑ {}", escape(&prefix));
    markup::render(&markdown, capabilities.dialect, capabilities.text_limit).pop().unwrap_or_default()
}

fn plan_body_parts(text: &OutboundText, capabilities: &Capabilities) -> Vec<SendPart> {
    let may_attach =
        capabilities.dialect != Dialect::Source && capabilities.max_file_bytes >= text.markdown.len() as u64;
    if !may_attach || text.markdown.len() < MAX_RENDER_BYTES {
        let messages = render_messages(&text.markdown, text, capabilities);
        let too_long = match text.purpose {
            Purpose::Ask => messages.len() > 1,
            _ => messages.len() > MAX_MESSAGES || is_long_code(text),
        };
        if !too_long || !may_attach {
            return messages;
        }
    }
    let mut send_parts = render_messages(&build_preview(text, capabilities), text, capabilities);
    // A request is answered after it is read, so its buttons follow the file.
    send_parts.insert(if text.purpose == Purpose::Ask { 0 } else { send_parts.len() }, SendPart::Document);
    send_parts
}

/// Renders `text` without choices, as the fallback when its file upload is rejected.
pub fn render_full_text(text: &OutboundText, capabilities: &Capabilities) -> Vec<RenderedPart> {
    markup::render(&text.markdown, capabilities.dialect, capabilities.text_limit)
}

pub fn build_preview(text: &OutboundText, capabilities: &Capabilities) -> String {
    let prefix = truncate(&text.markdown, PREVIEW_CHARS.min(capabilities.text_limit.max / 8));
    format!("{}\n\n{}", markup::close_open_fence(&prefix), i18n::rest_is_attached(text.lang))
}

fn is_long_code(text: &OutboundText) -> bool {
    text.purpose == Purpose::Answer
        && text.markdown.chars().nth(LONG_ANSWER_CHARS).is_some()
        && markup::compute_code_ratio(&text.markdown) > MAX_CODE_RATIO
}

fn render_messages(body: &str, text: &OutboundText, capabilities: &Capabilities) -> Vec<SendPart> {
    let buttons_fit = text.buttons.len() <= capabilities.max_buttons;
    let is_truncated = |button: &Button| button.label.chars().nth(MAX_LABEL_CHARS).is_some();
    let lists_choices =
        !buttons_fit || (capabilities.dialect != Dialect::Source && text.buttons.iter().any(is_truncated));
    let choices = lists_choices.then(|| format_choices(text, capabilities));
    let footer = text.footer.as_deref().filter(|_| capabilities.dialect != Dialect::Source);
    let tail: Vec<_> =
        choices.into_iter().chain(footer.map(|footer| format!("_{}_", escape(footer)))).collect();
    let markdown = if tail.is_empty() {
        body.into()
    } else {
        format!("{}\n\n{}", markup::close_open_fence(body), tail.join("\n\n"))
    };
    let parts = markup::render(&markdown, capabilities.dialect, capabilities.text_limit);
    let mut send_parts: Vec<_> = parts.into_iter().map(|part| SendPart::Message(part, Vec::new())).collect();
    if let (true, Some(SendPart::Message(_, buttons))) = (buttons_fit, send_parts.last_mut()) {
        let label = |number: usize, button: &Button| match lists_choices {
            true => format!("{number}. {}", truncate(&button.label, MAX_LABEL_CHARS - 4)),
            false => button.label.clone(),
        };
        *buttons = (1..)
            .zip(&text.buttons)
            .map(|(number, button)| Button { label: label(number, button), ..button.clone() })
            .collect();
    }
    send_parts
}

/// Formats the buttons of `text` as a list of replies to type.
pub fn format_choices(text: &OutboundText, capabilities: &Capabilities) -> String {
    let line = |(number, button): (usize, &Button)| match ButtonAction::parse(&button.data) {
        Some(ButtonAction::Command(command)) => {
            format!(
                "{}: {}",
                escape(&button.label),
                format_inline_code(&command.replacen('/', capabilities.command_prefix, 1))
            )
        }
        _ => format!("{number}. {}", escape(&button.label)),
    };
    let lines = (1..).zip(&text.buttons).map(line).collect::<Vec<_>>().join("\n");
    if text.interaction.is_some() {
        format!("{lines}\n\n{}", i18n::reply_with_a_number(text.lang))
    } else {
        lines
    }
}
