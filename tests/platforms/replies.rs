//! A text reply to a card denies the request, in each platform's form of reply.

use tetherline_fixtures::platforms::ALL_SIMULATORS;
use tetherline_fixtures::platforms::slack::Slack;
use tetherline_fixtures::simulator::{ChatAddress, ChatClient, Event, Simulator, UserAction};

use crate::conformance::Harness;

const REASON: &str = "use the staging database";

#[track_caller]
fn assert_denied_with_reason(harness: &Harness) {
    let decision = harness.daemon.wait_until(&format!("a decision on {}", harness.profile.title), || {
        harness.agent_log.decisions().pop()
    });
    assert!(!decision.allowed && decision.response.to_string().contains(REASON), "{}", harness.profile.title);
}

#[test]
fn the_way_that_the_card_names_denies_with_a_reason() {
    for start_simulator in ALL_SIMULATORS {
        let simulator = start_simulator();
        let harness = Harness::start(&*simulator);
        assert_eq!(harness.capabilities.quotes, harness.profile.supports_quotes, "{}", harness.profile.title);
        let user = harness.new_private_chat();
        let request_message = user.send_and_expect("run touch file", "To deny it and say why");
        assert_eq!(
            request_message.text.contains("reply to this message"),
            harness.capabilities.quotes,
            "{request_message}"
        );
        if harness.capabilities.quotes {
            user.send_reply(&request_message, REASON);
        } else {
            let (_, command) = request_message.text.split_once(", send ").unwrap();
            user.send_text(&format!(
                "{}{REASON}",
                command.split_once("REASON").unwrap().0.trim_start_matches('`')
            ));
        }
        assert_denied_with_reason(&harness);
    }
}

#[test]
fn a_slack_thread_under_a_private_card_is_a_reply_to_it() {
    let slack = Slack::start();
    let harness = Harness::start(&slack);
    let user = harness.new_private_chat();
    let request_message = user.send_and_expect("run touch file", "To deny it and say why");
    let press = UserAction::Press { button: request_message.buttons[0].clone(), on: request_message };
    let (_, payload) = slack.build_payloads(&Event { action: press, ..user.draft_event("") }).remove(0);
    let thread = payload["message"]["ts"].as_str().map(str::to_owned);
    user.send_and_expect(".version", "tetherline 0");
    ChatClient { address: ChatAddress { thread, ..user.address.clone() }, ..user }.send_text(REASON);
    assert_denied_with_reason(&harness);
}
