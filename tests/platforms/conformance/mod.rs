//! The conformance suite for every platform. Which cases apply follows from the adapter's declared
//! capabilities and its simulator's profile.

pub mod connection;
mod declared;
pub mod delivery;
mod features;
pub mod media;
pub mod messaging;

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

pub use declared::get_capabilities;
pub use features::Features;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::simulator::{
    BotMessage, ChatClient, EXTRA_MEMBERS, PlatformProfile, Simulator, SimulatorState, Transport,
};
use tetherline_fixtures::transcription::TranscriptionService;
use tetherline_fixtures::{Daemon, DaemonBuilder};
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::options::ValueType;

/// Generates the suite's tests for one simulator. Each field of [`Features`] listed after `without`
/// becomes an ignored test, and the cases that need it do not run. The list must match the platform.
macro_rules! conformance {
    ($simulator:ty, without: $missing:tt) => {
        conformance!($simulator, only: [messaging, media, delivery, connection], without: $missing);
    };
    ($simulator:ty, only: [$($part:ident),*], without: [$($feature:ident),* $(,)?]) => {
        mod conformance {
            use tetherline_fixtures::simulator::Simulator;
            use $crate::conformance::Features;

            use super::*;

            const EXPECTED_FEATURES: Features = Features { $($feature: false,)* ..Features::ALL };
            $(
                #[test]
                fn $part() {
                    let simulator = <$simulator as Simulator>::start();
                    let mut harness = $crate::conformance::Harness::start(&simulator);
                    assert_eq!(harness.features, EXPECTED_FEATURES, "the `without` list is wrong");
                    $crate::conformance::$part::run_cases(&mut harness);
                    harness.assert_no_violations_or_leaks();
                }
            )*
            $(
                #[test]
                #[ignore = "the platform lacks this feature"]
                fn $feature() {
                    assert!(Features::from_simulator(&<$simulator as Simulator>::start()).$feature);
                }
            )*
        }
    };
}

/// Runs cases concurrently, each on a thread named after it. `case if feature` runs only on
/// platforms that have that field of [`Features`].
macro_rules! together {
    ($harness:expr => $($case:ident $(if $feature:ident)?),* $(,)?) => {{
        let harness: &Harness = $harness;
        std::thread::scope(|scope| {
            $(
                if true $(&& harness.features.$feature)? {
                    let name = format!("{}: {}", harness.profile.title, stringify!($case));
                    std::thread::Builder::new().name(name).spawn_scoped(scope, || $case(harness)).unwrap();
                }
            )*
        });
    }};
}
use together;

pub struct Harness<'a> {
    pub simulator: &'a dyn Simulator,
    pub profile: PlatformProfile,
    pub capabilities: Capabilities,
    pub features: Features,
    pub daemon: Daemon,
    pub agent_log: AgentLog,
    next_user_number: AtomicU32,
    _transcription_service: TranscriptionService,
}

impl<'a> Harness<'a> {
    pub fn start(simulator: &'a dyn Simulator) -> Self {
        Self::start_with(simulator, Daemon::with_platform(simulator))
    }

    pub fn start_with(simulator: &'a dyn Simulator, builder: DaemonBuilder) -> Self {
        let transcription_service = TranscriptionService::start();
        let daemon = builder.config("agents.max_live = 64").config(&transcription_service.config()).start();
        let profile = simulator.profile();
        let capabilities = get_capabilities(simulator);
        let agent_log = AgentLog::in_home(&daemon.home());
        Self {
            simulator,
            profile,
            capabilities,
            features: Features::from_simulator(simulator),
            daemon,
            agent_log,
            next_user_number: AtomicU32::new(EXTRA_MEMBERS.start),
            _transcription_service: transcription_service,
        }
    }

    pub fn state(&self) -> &'a SimulatorState {
        self.simulator.state()
    }

    /// A member whom no other case uses, in their private chat.
    pub fn new_private_chat(&self) -> ChatClient<'a> {
        ChatClient::new_private(self.simulator, self.next_user_number.fetch_add(1, Ordering::Relaxed))
    }

    /// A member in a group that no other case uses.
    pub fn new_group_chat(&self) -> ChatClient<'a> {
        let number = self.next_user_number.fetch_add(1, Ordering::Relaxed);
        ChatClient::new_group(self.simulator, number, number)
    }

    /// A barrier: runs one more turn, so all earlier messages in the chat have been processed. Wait for the
    /// answer to an earlier prompt first, or the two may be merged.
    #[track_caller]
    pub fn wait_until_processed(&self, client: &ChatClient) {
        let marker = format!("settled-{}", self.state().next_id());
        client.send_and_expect(&format!("say {marker}"), &marker);
    }

    #[track_caller]
    pub fn assert_ran_and_answered_once(&self, client: &ChatClient, marker: &str) {
        client.wait_for_text(marker);
        self.wait_until_processed(client);
        let answers = client.messages().iter().filter(|message| message.text.starts_with(marker)).count();
        assert_eq!(
            (self.agent_log.count_prompts_containing(marker), answers),
            (1, 1),
            "{marker}\n{}",
            self.state().format_diagnostics()
        );
    }

    /// Waits until `is_done` returns true, advancing the clock to skip the daemon's backoff delays.
    #[track_caller]
    pub fn advance_clock_until(&self, is_done: impl Fn() -> bool) {
        let mut last_jump = Instant::now();
        self.daemon.wait_until("the daemon to try again", || {
            if !is_done() && last_jump.elapsed() > Duration::from_millis(400) {
                self.daemon.advance_clock(Duration::from_secs(5));
                last_jump = Instant::now();
            }
            is_done().then_some(())
        });
    }

    #[track_caller]
    pub fn wait_until_connected(&self) {
        self.advance_clock_until(|| {
            self.profile.transport == Transport::Webhook || self.state().has_connection()
        });
        self.daemon.wait_for_part(self.profile.kind, "up");
    }

    /// Waits for an empty outbox. A message is visible shortly before the daemon records its delivery, and a
    /// test, unlike a user, can act in that interval.
    #[track_caller]
    pub fn wait_until_delivered(&self) {
        self.daemon.wait_for_status("an empty outbox", |status| status["outbox"] == serde_json::json!([]));
    }

    /// Makes the agent request permission to create `file`, and returns the message with the options.
    #[track_caller]
    pub fn trigger_permission_request(&self, client: &ChatClient, file: &str) -> BotMessage {
        client.send_text(&format!("run touch {file}"));
        client.wait_for_text(&format!("touch {file}"));
        let request = client.wait_for_message("a request", |message| {
            !message.buttons.is_empty() || message.text.contains("Deny")
        });
        self.wait_until_delivered();
        request
    }

    /// Asserts that no request was malformed and that no secret leaked.
    pub fn assert_no_violations_or_leaks(self) {
        assert_eq!(self.state().violations(), [""; 0]);
        let all_output = format!(
            "{}{}{:?}",
            self.daemon.read_log(),
            self.daemon.get_status(),
            self.state().all_messages()
        );
        let kinds = tetherline_platforms::list_kinds();
        let options = self.simulator.options();
        let keys =
            kinds.iter().filter(|kind| kind.name == self.profile.kind).flat_map(|kind| kind.option_specs);
        let secrets = keys
            .filter(|key| key.value_type == ValueType::Secret)
            .filter_map(|key| options[key.name].as_str());
        for secret in secrets.chain(["access-token-"]) {
            assert!(!all_output.contains(secret), "{secret} leaked\n{}", self.state().format_diagnostics());
        }
    }
}
