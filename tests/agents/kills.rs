//! The daemon is killed at random moments under traffic.

use std::time::Duration;

use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tetherline_fixtures::simulator::{EXTRA_MEMBERS, Simulator};

use crate::harness::Harness;

const KILL_COUNT: usize = 200;
const CHAT_COUNT: usize = 8;

#[test]
fn every_message_is_answered_and_no_prompt_runs_twice() {
    let mut random = StdRng::seed_from_u64(4);
    let Harness { mut daemon, telegram, agent_log } =
        Harness::build(|builder| builder.config("agents.max_live = 64\nrate_limit.max_messages = 0"));
    let chats: Vec<_> =
        EXTRA_MEMBERS.take(CHAT_COUNT).map(|user_number| telegram.private_chat(user_number)).collect();
    daemon.start();
    let mut sent = Vec::new();
    for _ in 0..KILL_COUNT {
        let prompt_count = agent_log.prompts().len();
        let chat = &chats[random.random_range(0..CHAT_COUNT)];
        let marker = format!("job-{}-done", sent.len());
        let work = ["", "think hard\n", "todo\n"][random.random_range(0..3)];
        chat.send_text(&format!("{work}say {marker}"));
        sent.push((chat, marker));
        // The sleep randomizes the moment of the kill. Half of the sleeps start when the agent receives a
        // prompt, so that a slow machine also has kills late in a turn.
        if random.random_bool(0.5) {
            daemon.wait_until("a prompt", || (agent_log.prompts().len() > prompt_count).then_some(()));
        }
        std::thread::sleep(Duration::from_micros(random.random_range(0..12_000)));
        daemon.send_signal(Signal::SIGKILL);
        daemon.wait_for_exit();
        daemon.start_without_waiting_for_platforms();
    }

    for (chat, marker) in &sent {
        chat.wait_for_text(marker);
    }
    let prompts = agent_log.prompts();
    let count_runs = |marker: &str| prompts.iter().filter(|prompt| prompt.text.contains(marker)).count();
    assert_eq!(
        sent.iter()
            .filter(|(_, marker)| count_runs(marker) != 1)
            .map(|(_, marker)| marker)
            .collect::<Vec<_>>(),
        [""; 0]
    );
}
