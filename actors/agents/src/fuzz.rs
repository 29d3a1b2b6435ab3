//! Seeded fuzzing of all that is read from an agent or a keeper. `PROPTEST_CASES` runs more.

use bytes::BytesMut;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tetherline_protocol::agent::{AgentCommand, AgentEvent, Answer};

use crate::keeper::wire::{self, Frame};
use crate::lines::{LineSplitter, SplitItem};
use crate::replay::{Replay, recording, test_launch};

const RECORDINGS: &[(&str, &str)] = &[
    ("claudecode", recording!("claude-approval")),
    ("claudecode", recording!("claude-background")),
    ("claudecode", recording!("claude-task")),
    ("codex", recording!("codex-approvals")),
    ("codex", recording!("codex-failures")),
    ("codex", recording!("codex-stop")),
    ("gemini", recording!("gemini-approvals")),
    ("kimi", recording!("kimi-question")),
    ("opencode", recording!("opencode-edit")),
];
/// The approval response of each protocol.
const APPROVAL_PATTERNS: &[&str] =
    &[r#""behavior":"allow""#, r#""decision":"accept"#, r#""optionId":"proceed"#, r#""optionId":"once"#];

const OUTPUT_FRAGMENTS: &[&[u8]] =
    &[b"\n", b"\r", b"\\", b"\\ud83d", b"\\ude80", b"\\ud", b"\xe6\x9e", b"\x84", b"\xff", b"a"];

fn edge_case_values() -> impl Strategy<Value = Value> {
    let odd = json!([null, true, -1, u64::MAX, 1e300, "", "构\u{0}🎉", [], [[]], [null], {}, {"": {}}]);
    select(odd.as_array().unwrap().clone())
}

fn collect_json_pointers(value: &Value, pointer: String, output: &mut Vec<String>) {
    match value {
        Value::Object(map) => map
            .iter()
            .for_each(|(key, child)| collect_json_pointers(child, format!("{pointer}/{key}"), output)),
        Value::Array(list) => list
            .iter()
            .enumerate()
            .for_each(|(index, child)| collect_json_pointers(child, format!("{pointer}/{index}"), output)),
        _ => {}
    }
    output.push(pointer);
}

fn split_lines(chunks: std::slice::Chunks<'_, u8>) -> Vec<String> {
    let mut lines = LineSplitter::default();
    let mut items = Vec::new();
    let mut collect = |item: SplitItem<'_>| items.push(format!("{item:?}"));
    chunks.for_each(|chunk| lines.feed(chunk, &mut collect));
    lines.finish(collect);
    items
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn corrupted_lines_never_crash_driver_or_grant_approval(
        (kind, recording) in select(RECORDINGS),
        damage in vec((any::<Index>(), any::<Index>(), edge_case_values()), 1..12),
    ) {
        let received = recording.lines().filter(|line| !line.starts_with('>'));
        let mut lines: Vec<Value> =
            received.filter_map(|line| serde_json::from_str(line.trim_start_matches("< ")).ok()).collect();
        for (line, pointer_index, replacement) in damage {
            let (line, mut json_pointers) = (line.get_mut(&mut lines), Vec::new());
            collect_json_pointers(line, String::new(), &mut json_pointers);
            if let Some(target) = line.pointer_mut(pointer_index.get::<String>(&json_pointers)) {
                *target = replacement.clone();
            }
        }
        let mut agent = Replay::start(&test_launch(kind), "");
        agent.send_prompt("go");
        for line in lines {
            let prompt = agent.sent.iter().rev().find_map(|line| line["uuid"].as_str()).unwrap_or_default();
            agent.receive_line(&line.to_string().replace("PROMPT", prompt));
            match agent.events.last() {
                Some(AgentEvent::InputRequested(_)) => agent.send_answer(Answer::Declined { reason: "no".into() }),
                Some(AgentEvent::TurnEnded(_)) => agent.send_prompt("again"),
                _ => continue,
            };
        }
        agent.send_command(AgentCommand::Interrupt);
        for sent in agent.sent.iter().map(Value::to_string) {
            prop_assert!(!APPROVAL_PATTERNS.iter().any(|consent| sent.contains(consent)), "{sent}");
        }
    }

    #[test]
    fn line_splitting_is_independent_of_chunk_size(
        pieces in vec(select(OUTPUT_FRAGMENTS), 0..60),
        size in 1..20_usize,
    ) {
        let output = pieces.concat();
        prop_assert_eq!(split_lines(output.chunks(size)), split_lines(output.chunks(usize::MAX)));
    }

    #[test]
    fn arbitrary_bytes_yield_error_or_exact_frames(
        bytes in vec(prop_oneof![8 => Just(0), 1 => 0..4_u8, 1 => any::<u8>()], 0..200),
    ) {
        let (mut buffer, mut taken) = (BytesMut::from(&bytes[..]), Vec::new());
        while let Ok(Some(frame)) = Frame::decode(&mut buffer) {
            wire::write_frame(&mut taken, frame.kind, frame.number, &frame.payload);
        }
        prop_assert_eq!([&taken[..], &buffer[..]].concat(), bytes);
    }
}
