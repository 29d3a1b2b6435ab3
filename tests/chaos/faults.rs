//! The injected faults. Each calls `traffic` while it is active, and then clears.

use std::process::Command;
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::Pid;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::simulator::{Fault, Simulator, SimulatorState};
use tetherline_store::{Connection, DATABASE_FILE};

pub struct Harness<'a> {
    pub daemon: &'a mut Daemon,
    pub simulators: &'a [Box<dyn Simulator>],
    pub random: &'a mut StdRng,
}

type FaultInjector = fn(&mut Harness, &dyn Fn());

pub const ALL_FAULTS: &[(&str, FaultInjector)] = &[
    ("daemon killed", |harness, traffic| {
        traffic();
        harness.daemon.kill();
        harness.daemon.start();
    }),
    ("agent killed", |harness, traffic| {
        harness.kill_random_process(&harness.daemon.bin_dir().to_string_lossy(), traffic)
    }),
    ("actor panicked", |harness, traffic| {
        harness.panic_random_actor(&["session", "outbox", "agent"], traffic)
    }),
    ("connections cut", |harness, traffic| {
        harness.inject_into_random_simulators(SimulatorState::drop_connections, traffic)
    }),
    ("5xx", |harness, traffic| {
        harness.inject_into_random_simulators(
            |simulator_state| simulator_state.inject_fault(Fault::Outage),
            traffic,
        )
    }),
    ("database locked", |harness, traffic| {
        let db = Connection::open(harness.daemon.data_dir().join(DATABASE_FILE)).unwrap();
        // The daemon may hold the lock past our busy timeout, in which case this round has no fault.
        let _ = db.execute_batch("BEGIN IMMEDIATE");
        std::thread::scope(|scope| {
            // A webhook's delivery waits for its answer, which waits for the lock.
            scope.spawn(move || {
                std::thread::sleep(Duration::from_millis(300));
                drop(db);
            });
            traffic();
        });
    }),
    ("daemon down", |harness, traffic| {
        harness.daemon.kill();
        traffic();
        harness.daemon.start();
    }),
    ("keeper killed", |harness, traffic| harness.kill_random_process(" keeper ", traffic)),
    ("actor panicked", |harness, traffic| {
        harness.panic_random_actor(&["router", "connection", "store", "approvals"], traffic)
    }),
    ("429", |harness, traffic| {
        harness.inject_into_random_simulators(
            |simulator_state| simulator_state.inject_fault(Fault::RateLimit(Duration::from_secs(1))),
            traffic,
        )
    }),
    ("connections half open", |harness, traffic| {
        harness.inject_into_random_simulators(SimulatorState::blackhole_connections, traffic)
    }),
    ("disk full", |harness, traffic| {
        let daemon = &*harness.daemon;
        set_file_size_limit(daemon, "0");
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(300));
                // The second time is for any process that was started during the first.
                (0..2).for_each(|_| set_file_size_limit(daemon, "unlimited"));
            });
            traffic();
        });
    }),
    ("clock jumped", |harness, traffic| {
        traffic();
        harness.daemon.advance_clock(Duration::from_secs(16 * 60));
    }),
];

/// Blocks `SIGXFSZ`, so that processes started later get an error for a write past their file size limit, as
/// on a full disk.
pub fn block_sigxfsz() {
    SigSet::from(Signal::SIGXFSZ).thread_block().unwrap();
}

/// Sets how far into a file the daemon, its keepers and their agents may write.
fn set_file_size_limit(daemon: &Daemon, bytes: &str) {
    for (pid, _) in daemon.list_processes() {
        Command::new("prlimit").args([format!("--pid={pid}"), format!("--fsize={bytes}:")]).output().unwrap();
    }
}

impl Harness<'_> {
    fn kill_random_process(&mut self, command_pattern: &str, traffic: &dyn Fn()) {
        let mut processes = self.daemon.list_processes();
        processes.retain(|(_, command)| command.contains(command_pattern));
        traffic();
        if let Some((pid, _)) = processes.choose(self.random) {
            let _ = kill(Pid::from_raw(*pid as i32), Signal::SIGKILL);
        }
    }

    fn panic_random_actor(&mut self, kinds: &[&str], traffic: &dyn Fn()) {
        traffic();
        // None of a kind may be running just now.
        self.daemon.run_cli(&["sabotage", "panic", kinds.choose(self.random).unwrap()]);
    }

    fn inject_into_random_simulators(&mut self, inject: fn(&SimulatorState), traffic: &dyn Fn()) {
        let simulator_states: Vec<_> =
            self.simulators.sample(self.random, 5).map(|simulator| simulator.state()).collect();
        simulator_states.iter().for_each(|simulator_state| inject(simulator_state));
        traffic();
        self.daemon.get_status();
        simulator_states.iter().for_each(|simulator_state| simulator_state.clear_fault());
    }
}
