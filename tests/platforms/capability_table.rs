//! The table that opens the platforms' page is made from what the adapters declare.

use tetherline_fixtures::platforms::ALL_SIMULATORS;
use tetherline_fixtures::simulator::{MediaKind, Simulator, Transport};
use tetherline_protocol::capabilities::{LengthUnit, ProgressStyle};

use crate::conformance::get_capabilities;

const PAGE_PATH: &str = "docs/platforms/README.md";
const TABLE_HEADER: &str = "\
| Platform | Connects by | Groups | Threads | Approvals | Progress | Text limit | Receives | Sends | Catch-up | Safe resend |
|---|---|---|---|---|---|---|---|---|---|---|
";

#[test]
fn docs_table_matches_declared_capabilities() {
    let mut rows: Vec<_> = ALL_SIMULATORS.iter().map(|start| format_row(&*start())).collect();
    rows.sort_by_key(|row| row.to_lowercase());
    let page = std::fs::read_to_string(tetherline_fixtures::get_project_path(PAGE_PATH)).unwrap();
    let (title, rest) = page.split_once("\n\n").unwrap();
    let expected =
        format!("{title}\n\n{TABLE_HEADER}{}\n{}", rows.concat(), rest.split_once("\n\n").unwrap().1);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(tetherline_fixtures::get_project_path(PAGE_PATH), expected).unwrap();
    }
    assert!(
        page == expected,
        "the table is stale: run `UPDATE_DOCS=1 cargo test --test platforms capability_table`"
    );
}

fn format_row(simulator: &dyn Simulator) -> String {
    let profile = simulator.profile();
    let capabilities = get_capabilities(simulator);
    let format_bool = |value| if value { "yes" } else { "no" };
    let unit = match capabilities.text_limit.unit {
        LengthUnit::Bytes => "bytes",
        LengthUnit::Chars | LengthUnit::Utf16 | LengthUnit::RenderedUtf16 => "characters",
    };
    let media = |has: &dyn Fn(MediaKind) -> bool| {
        let kinds = [(MediaKind::Image, "images"), (MediaKind::File, "files"), (MediaKind::Voice, "voice")];
        let names: Vec<_> = kinds.iter().filter(|(kind, _)| has(*kind)).map(|(_, name)| *name).collect();
        if names.is_empty() { "text only".to_owned() } else { names.join(", ") }
    };
    let cells: [&str; 11] = [
        &format!("[{}]({}.md)", profile.title, profile.kind),
        match profile.transport {
            Transport::Poll => "long poll",
            Transport::Socket => "WebSocket",
            Transport::Webhook => "webhook",
        },
        format_bool(capabilities.groups),
        format_bool(capabilities.threads),
        if capabilities.max_buttons > 0 { "buttons" } else { "numbers" },
        match capabilities.progress {
            ProgressStyle::Edited(_) => "live",
            ProgressStyle::Sparse => "now and then",
            ProgressStyle::Off => "none",
        },
        &format!("{} {unit}", capabilities.text_limit.max),
        &media(&|kind| profile.inbound_media.contains(&kind)),
        &media(&|kind| match kind {
            MediaKind::Image => capabilities.max_image_bytes > 0,
            MediaKind::File => capabilities.max_file_bytes > 0,
            MediaKind::Voice => capabilities.max_voice_bytes > 0,
        }),
        format_bool(capabilities.catch_up),
        format_bool(capabilities.idempotent),
    ];
    format!("| {} |\n", cells.join(" | "))
}
