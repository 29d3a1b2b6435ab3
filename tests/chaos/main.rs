//! Runs every platform on one daemon under traffic, while faults are injected into every component.
//!
//! `CHAOS_MESSAGES` and `CHAOS_SEED` set the size and the seed. The seed fixes what is done, but
//! not how it interleaves with the daemon.

#![allow(clippy::unwrap_used)]

mod delivery_log;
mod faults;
mod interactive_turn;
mod interactive_turns;
mod soak;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tetherline_fixtures::platforms::ALL_SIMULATORS;
use tetherline_fixtures::simulator::{ChatClient, EXTRA_MEMBERS, STRANGER, Simulator};
use tetherline_fixtures::{Daemon, DaemonBuilder};

use crate::delivery_log::DeliveryLog;
use crate::interactive_turns::{InteractiveTurns, OPEN_PER_AGENT};

const AGENTS: [&str; 3] = ["claudecode", "codex", "gemini"];
const PLATFORMS_PER_AGENT: usize = 5;
const MAX_LIVE: usize = 20;
/// The maximum time that the daemon may take to complete one more message.
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(90);
const CHATS_PER_PLATFORM: usize = 2;
const MIN_ROUNDS: usize = 4 * faults::ALL_FAULTS.len();
/// Enough rounds for a long run to keep each chat's share of a round well within its queue.
const MAX_MESSAGES_PER_ROUND: usize = 400;

fn read_env_usize(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Starts one simulator of each type, and divides them among one project per agent protocol.
fn start_all_platforms() -> (Vec<Box<dyn Simulator>>, DaemonBuilder) {
    let mut simulators: Vec<_> = ALL_SIMULATORS.iter().map(|start| start()).collect();
    simulators.dedup_by_key(|simulator| simulator.profile().kind);
    simulators.iter().for_each(|simulator| simulator.state().disable_rate_limits());
    let mut builder = Daemon::builder().scripted_agent_names(&["claude", "codex", "gemini"]);
    for (agent_simulators, agent) in simulators.chunks(PLATFORMS_PER_AGENT).zip(AGENTS) {
        if agent != "claudecode" {
            builder = builder.add_project(agent).project_config(&format!("agent.type = '{agent}'"));
        }
        builder =
            agent_simulators.iter().fold(builder, |builder, simulator| builder.with_platform(&**simulator));
    }
    let builder = builder.config("language = \"en\"\nrate_limit.max_messages = 0\nqueue.max_depth = 10000");
    (simulators, builder.config(&format!("agents.max_live = {MAX_LIVE}")))
}

fn create_clients(simulators: &[Box<dyn Simulator>]) -> Vec<ChatClient<'_>> {
    let users = || EXTRA_MEMBERS.take(CHATS_PER_PLATFORM);
    simulators
        .iter()
        .flat_map(|simulator| users().map(|user_number| ChatClient::new_private(&**simulator, user_number)))
        .collect()
}

#[test]
fn delivery_guarantees_hold_under_faults() {
    let messages = read_env_usize("CHAOS_MESSAGES", 600);
    let seed = read_env_usize("CHAOS_SEED", 1);
    let mut random = StdRng::seed_from_u64(seed as u64);
    let (simulators, builder) = start_all_platforms();
    faults::block_sigxfsz();
    let slots = MAX_LIVE + OPEN_PER_AGENT * AGENTS.len();
    let mut daemon = builder.config(&format!("agents.max_live = {slots}")).start();
    let interactive_turns = RefCell::new(InteractiveTurns::new(&daemon, &simulators, &mut random));
    let clients = create_clients(&simulators);
    let mut delivery_log = DeliveryLog::default();
    let mut fault_counts = BTreeMap::new();
    let rounds = MIN_ROUNDS.max(messages.div_ceil(MAX_MESSAGES_PER_ROUND));
    for round in 0..rounds {
        let count = (round + 1) * messages / rounds - round * messages / rounds;
        let mut events: Vec<_> = (0..count)
            .map(|_| delivery_log.draft_message(&clients, random.random_range(0..clients.len())))
            .collect();
        // Duplicate some events, and reorder two.
        events.extend(events.sample(&mut random, count / 8).cloned().collect::<Vec<_>>());
        let one = random.random_range(0..events.len());
        let other = random.random_range(0..events.len());
        events.swap(one, other);
        let (before, during) = events.split_at(random.random_range(0..events.len()));
        interactive_turns.borrow_mut().start_turns();
        before.iter().for_each(|(client_index, event)| clients[*client_index].simulator.deliver(event));
        let (name, fault) = faults::ALL_FAULTS[round % faults::ALL_FAULTS.len()];
        fault(
            &mut faults::Harness { daemon: &mut daemon, simulators: &simulators, random: &mut random },
            &|| {
                during
                    .iter()
                    .for_each(|(client_index, event)| clients[*client_index].simulator.deliver(event));
                interactive_turns.borrow_mut().respond_during_fault();
            },
        );
        *fault_counts.entry(name).or_insert(0) += 1;
        ChatClient::new_private(&**simulators.choose(&mut random).unwrap(), STRANGER).send_text("intruder");
        // A message that waits for an hour is confirmed instead of run, so the backlog is kept short.
        if round % faults::ALL_FAULTS.len() == faults::ALL_FAULTS.len() - 1 || round == rounds - 1 {
            let mut interactive_turns = interactive_turns.borrow_mut();
            delivery_log.drain(&daemon, &clients, || interactive_turns.advance());
            interactive_turns.drain(&daemon);
            interactive_turns.expire_requests(&daemon);
        }
    }
    println!(
        "{}\n{}\nfaults: {fault_counts:?}",
        delivery_log.assert_guarantees(&daemon, &clients),
        interactive_turns.borrow().assert_outcomes()
    );
    assert!(daemon.stop().success());
    daemon.wait_until("every process to end", || daemon.list_processes().is_empty().then_some(()));
}

/// Moves the clock past back-offs, rate limits and watchdogs.
fn skip_timers(daemon: &Daemon) {
    daemon.advance_clock(Duration::from_secs(10));
}
