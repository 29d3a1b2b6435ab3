//! Injects each connection fault in turn, and checks that the same chat keeps working.

use std::time::Duration;

use tetherline_fixtures::simulator::{ChatClient, Fault};

use super::Harness;

const MINUTE: Duration = Duration::from_secs(60);

pub fn run_cases(harness: &mut Harness) {
    let client = harness.new_private_chat();
    harness.wait_until_processed(&client);
    if harness.features.persistent_connection {
        dropped_connection_is_reestablished(harness, &client);
        blackholed_connection_is_replaced(harness, &client);
    }
    if harness.features.token_expiry {
        rejected_token_is_renewed(harness, &client);
        token_is_renewed_before_expiry(harness, &client);
    }
    answer_is_delivered_after_outage(harness, &client);
    panic_restarts_only_connection_actor(harness, &client);
    restart_catches_up_without_duplicates(harness, &client);
}

fn dropped_connection_is_reestablished(harness: &Harness, client: &ChatClient) {
    harness.state().wait_for_connection();
    harness.state().drop_connections();
    harness.wait_until_connected();
    client.send_and_expect("say reconnected", "reconnected");
}

fn blackholed_connection_is_replaced(harness: &Harness, client: &ChatClient) {
    harness.state().wait_for_connection();
    harness.state().blackhole_connections();
    if harness.capabilities.catch_up {
        client.send_text("say while-deaf");
    }
    harness.daemon.advance_clock(5 * MINUTE);
    harness.wait_until_connected();
    if harness.capabilities.catch_up {
        client.wait_for_text("while-deaf");
    }
    client.send_and_expect("say hearing-again", "hearing-again");
}

fn rejected_token_is_renewed(harness: &Harness, client: &ChatClient) {
    harness.state().expire_tokens();
    client.send_and_expect("say renewed", "renewed");
}

fn token_is_renewed_before_expiry(harness: &Harness, client: &ChatClient) {
    let issued = harness.state().get_counter("tokens");
    harness.state().drop_connections();
    harness.daemon.advance_clock(3 * 60 * MINUTE);
    harness.wait_until_connected();
    client.send_and_expect("say hours-later", "hours-later");
    assert!(harness.state().get_counter("tokens") > issued);
}

fn answer_is_delivered_after_outage(harness: &Harness, client: &ChatClient) {
    client.send_text("hold outage\nsay outlasted");
    harness.daemon.wait_until("the turn to start", || (!harness.agent_log.holds().is_empty()).then_some(()));
    harness.state().inject_fault(Fault::Outage);
    harness.daemon.write_work_file("outage", "");
    harness.daemon.wait_for_status("the answer to wait", |status| {
        status["outbox"].as_array().unwrap().iter().any(|waiting| waiting["reason"].is_string())
    });
    harness.state().clear_fault();
    harness.advance_clock_until(|| client.count_messages_containing("outlasted") > 0);
    harness.wait_until_connected();
    harness.assert_ran_and_answered_once(client, "outlasted");
}

fn panic_restarts_only_connection_actor(harness: &Harness, client: &ChatClient) {
    harness.daemon.panic_actors("connection");
    harness.state().drop_connections();
    harness.wait_until_connected();
    client.send_and_expect("say after-panic", "after-panic");
    let restarts = harness.daemon.get_status()["restarts"].clone();
    assert_eq!(restarts.as_array().unwrap().len(), 1, "{restarts}");
}

fn restart_catches_up_without_duplicates(harness: &mut Harness, client: &ChatClient) {
    let before = client.send_text("say before-restart");
    client.wait_for_text("before-restart");
    harness.wait_until_delivered();
    harness.daemon.kill();
    if harness.capabilities.catch_up {
        client.send_text("say while-away");
    }
    harness.daemon.start();
    harness.simulator.deliver(&before);
    if harness.capabilities.catch_up {
        harness.assert_ran_and_answered_once(client, "while-away");
    }
    harness.assert_ran_and_answered_once(client, "before-restart");
}
