//! An answer is delivered even if the first send attempt fails.

use std::time::Duration;

use tetherline_fixtures::simulator::Fault;
use tetherline_protocol::capabilities::LengthUnit;

use super::{Harness, together};

pub fn run_cases(harness: &mut Harness) {
    together!(harness =>
        long_answer_is_split_without_loss,
        rejected_markup_falls_back_to_plain_text if format_rejection,
        rate_limit_delays_answer,
        lost_receipt_does_not_duplicate_answer if idempotent_send,
        permanent_send_failure_is_listed_in_status,
    );
}

fn long_answer_is_split_without_loss(harness: &Harness) {
    let line = |number| format!("L{number:05} 汉字🦀 a<b & c");
    let limit = harness.capabilities.text_limit;
    let width = if limit.unit == LengthUnit::Bytes { line(0).len() } else { line(0).chars().count() };
    let lines: Vec<_> = (0..limit.max * 5 / 4 / width).map(line).collect();
    harness.daemon.write_work_file("long.md", lines.join("\n"));
    let client = harness.new_private_chat();
    client.send_and_expect("cat long.md", lines.last().unwrap());
    let parts: Vec<_> = client.texts().into_iter().filter(|text| text.starts_with('L')).collect();
    let received_lines =
        parts.iter().flat_map(|part| part.lines()).map(str::trim).filter(|line| line.starts_with('L'));
    assert!(parts.len() > 1 && received_lines.eq(lines), "{}", harness.state().format_diagnostics());
}

fn rejected_markup_falls_back_to_plain_text(harness: &Harness) {
    let client = harness.new_private_chat();
    client.inject_fault(Fault::Format);
    assert!(!client.send_and_expect("say **bold** and `code`", "bold and code").formatted);
}

fn rate_limit_delays_answer(harness: &Harness) {
    let client = harness.new_private_chat();
    client.inject_fault(Fault::RateLimit(Duration::from_secs(1)));
    client.send_text("say rate-limited");
    client.wait_for_rejections(1);
    client.clear_fault();
    harness.advance_clock_until(|| client.count_messages_containing("rate-limited") > 0);
    harness.assert_ran_and_answered_once(&client, "rate-limited");
}

fn lost_receipt_does_not_duplicate_answer(harness: &Harness) {
    let client = harness.new_private_chat();
    client.inject_fault(Fault::LostReceipt);
    client.send_and_expect("say unconfirmed", "unconfirmed");
    client.wait_for_rejections(1);
    client.clear_fault();
    harness.assert_ran_and_answered_once(&client, "unconfirmed");
}

fn permanent_send_failure_is_listed_in_status(harness: &Harness) {
    let client = harness.new_private_chat();
    client.inject_fault(Fault::Gone);
    client.send_text("say to-nobody");
    client.wait_for_rejections(1);
    harness.daemon.wait_for_status("a failed message", |status| {
        status["outbox"].as_array().unwrap().iter().any(|waiting| waiting["failed"] == true)
    });
    client.clear_fault();
    harness.wait_until_processed(&client);
}
