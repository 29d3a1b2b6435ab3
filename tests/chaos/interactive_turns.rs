//! Keeps several interactive turns open on each agent protocol, and drives each to completion.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::simulator::{ChatClient, EXTRA_MEMBERS, Simulator};

use crate::interactive_turn::{InteractiveTurn, TurnOutcome, UserPlan};
use crate::{AGENTS, CHATS_PER_PLATFORM, PLATFORMS_PER_AGENT, PROGRESS_TIMEOUT};

/// Each holds an agent's slot while it is open.
pub const OPEN_PER_AGENT: usize = 3;
const PLANS: [UserPlan; 7] = [
    UserPlan::Allow { by_button: true },
    UserPlan::Allow { by_button: false },
    UserPlan::Deny { by_button: true },
    UserPlan::Deny { by_button: false },
    UserPlan::Ignore,
    UserPlan::Stop { ignores_interrupts: true },
    UserPlan::Stop { ignores_interrupts: false },
];

pub struct InteractiveTurns<'a> {
    /// For each agent, the clients and plans that it rotates through.
    rotations: Vec<(VecDeque<ChatClient<'a>>, [UserPlan; PLANS.len()])>,
    /// Each turn with the index of its agent in `AGENTS`.
    turns: Vec<(usize, InteractiveTurn<'a>)>,
    responses_during_faults: usize,
    work_dir: PathBuf,
}

impl<'a> InteractiveTurns<'a> {
    pub fn new(daemon: &Daemon, simulators: &'a [Box<dyn Simulator>], random: &mut StdRng) -> Self {
        let build_rotation = |agent_simulators: &'a [Box<dyn Simulator>]| {
            let users = EXTRA_MEMBERS.skip(CHATS_PER_PLATFORM);
            let mut clients: Vec<_> = users
                .flat_map(|user_number| {
                    agent_simulators
                        .iter()
                        .map(move |simulator| ChatClient::new_private(&**simulator, user_number))
                })
                .collect();
            let mut plans = PLANS;
            clients.shuffle(random);
            plans.shuffle(random);
            (clients.into(), plans)
        };
        let rotations = simulators.chunks(PLATFORMS_PER_AGENT).map(build_rotation).collect();
        Self { rotations, turns: Vec::new(), responses_during_faults: 0, work_dir: daemon.work_dir() }
    }

    /// Starts one more turn on each agent that has fewer than `OPEN_PER_AGENT` open.
    pub fn start_turns(&mut self) {
        self.update_outcomes();
        for (agent, (clients, plans)) in self.rotations.iter_mut().enumerate() {
            let open = self
                .turns
                .iter()
                .filter(|(agent_index, turn)| *agent_index == agent && turn.outcome.is_none());
            if open.count() < OPEN_PER_AGENT {
                clients.rotate_left(1);
                plans.rotate_left(1);
                self.turns
                    .push((agent, InteractiveTurn::start(self.turns.len(), plans[0], clients[0].clone())));
            }
        }
    }

    pub fn respond_during_fault(&mut self) {
        self.responses_during_faults += self.respond();
    }

    /// Advances the open turns while the test waits for the other messages.
    pub fn advance(&mut self) {
        self.respond();
        self.open_turns().filter(|turn| !turn.is_waiting_for_expiry()).for_each(|turn| turn.redeliver());
    }

    /// Waits until all turns have ended, except those whose request is left to expire.
    pub fn drain(&mut self, daemon: &Daemon) {
        self.wait_for_outcomes(daemon, InteractiveTurn::is_waiting_for_expiry, || crate::skip_timers(daemon));
    }

    /// Advances the clock past the one-hour request expiry. No message may be pending, or it would go stale.
    pub fn expire_requests(&mut self, daemon: &Daemon) {
        // The hour counts from when the daemon knows of the delivery, which may be after the first jump.
        let mut jumps = (0..).map(|stall| if stall % 20 == 0 { 3600 } else { 10 });
        self.wait_for_outcomes(
            daemon,
            |_| false,
            || daemon.advance_clock(Duration::from_secs(jumps.next().unwrap())),
        );
    }

    /// Asserts each turn's side effects, and returns a summary.
    pub fn assert_outcomes(&self) -> String {
        let mut outcomes = BTreeMap::<_, BTreeMap<TurnOutcome, usize>>::new();
        for (agent, turn) in &self.turns {
            turn.assert_run_count(&self.work_dir);
            *outcomes.entry(AGENTS[*agent]).or_default().entry(turn.outcome.unwrap()).or_default() += 1;
        }
        let aborted_count =
            self.turns.iter().filter(|(_, turn)| turn.outcome == Some(TurnOutcome::Aborted)).count();
        assert!(
            aborted_count * 2 < self.turns.len(),
            "at least half of the turns were aborted: {outcomes:?}"
        );
        format!(
            "requests and stops: {outcomes:?}, answered or stopped in a fault: {}",
            self.responses_during_faults
        )
    }

    fn wait_for_outcomes(
        &mut self,
        daemon: &Daemon,
        may_stay_open: fn(&InteractiveTurn<'a>) -> bool,
        mut advance_clock: impl FnMut(),
    ) {
        let started_at = Instant::now();
        for poll_count in 1.. {
            self.respond();
            let open: Vec<_> = self.open_turns().filter(|turn| !may_stay_open(turn)).collect();
            let Some(first) = open.first() else { return };
            assert!(
                started_at.elapsed() < PROGRESS_TIMEOUT,
                "the turn did not end before the timeout: {first}\n{}\n{}",
                daemon.get_status(),
                daemon.read_log()
            );
            if poll_count % 10 == 0 {
                open.iter().for_each(|turn| turn.redeliver());
                advance_clock();
            }
            std::thread::sleep(Duration::from_millis(30));
        }
    }

    fn respond(&mut self) -> usize {
        self.update_outcomes();
        self.turns.iter_mut().map(|(_, turn)| usize::from(turn.try_respond(&self.work_dir))).sum()
    }

    fn update_outcomes(&mut self) {
        self.turns.iter_mut().for_each(|(_, turn)| turn.update_outcome(&self.work_dir));
    }

    fn open_turns(&mut self) -> impl Iterator<Item = &mut InteractiveTurn<'a>> {
        self.turns.iter_mut().map(|(_, turn)| turn).filter(|turn| turn.outcome.is_none())
    }
}
