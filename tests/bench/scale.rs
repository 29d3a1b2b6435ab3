//! Whether a turn and the commands that read sessions back cost the same in a full store.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{ChatClient, EXTRA_MEMBERS, Simulator};
use tetherline_protocol::chat::Address;
use tetherline_protocol::hub::Author;
use tetherline_protocol::ids::{BotId, ChatKey};
use tetherline_store::conversations::{self, Conversation};
use tetherline_store::{Durability, Store, chats, history, inbox};

use crate::support::{
    get_median_and_max, measure_turn_ms, read_cpu_ms, read_memory_mib, start_unlimited_telegram,
};

const VOCABULARY: &str = "the test fails because config parser returns an error when 部署 数据库 迁移";
const CLIENT_COUNT: usize = 20;
/// Enough turns for the search index to be added to while they are measured.
const TURN_COUNT: usize = 600;
/// Chats, sessions and messages.
const SIZES: [[usize; 3]; 4] = [
    [CLIENT_COUNT, CLIENT_COUNT, 0],
    [1000, 1000, 100_000],
    [10_000, 10_000, 1_000_000],
    [1, 10_000, 1_000_000],
];

pub fn run_benchmark() {
    println!(
        "| Chats | Sessions | Messages | Turn p50 (ms) | CPU per turn (ms) | Private memory (MiB) | `/list` (ms) | `/history` (ms) | `/search`, worst of four phrases (ms) |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    let daemons = SIZES.map(start_populated_daemon);
    let cpu_before = daemons.each_ref().map(|(_, daemon)| read_cpu_ms(daemon));
    // The daemons take turns, so that the machine's drift reaches them all alike.
    let round = |user_number| {
        daemons.each_ref().map(|(telegram, _)| measure_turn(&telegram.private_chat(user_number)))
    };
    let times: Vec<_> = EXTRA_MEMBERS.take(CLIENT_COUNT).cycle().take(TURN_COUNT).map(round).collect();
    for (index, (telegram, daemon)) in daemons.iter().enumerate() {
        let ([chats, sessions, messages], (median, _)) =
            (SIZES[index], get_median_and_max(times.iter().map(|round_times| round_times[index])));
        let per_turn = (read_cpu_ms(daemon) - cpu_before[index]) / TURN_COUNT as f64;
        let memory = read_memory_mib(daemon, "RssAnon");
        let commands = measure_commands(&telegram.private_chat(EXTRA_MEMBERS.start));
        println!(
            "| {chats} | {sessions} | {messages} | {median:.2} | {per_turn:.2} | {memory:.1} | {commands} |"
        );
    }
}

fn start_populated_daemon([chats, sessions, messages]: [usize; 3]) -> (Telegram, Daemon) {
    let (telegram, builder) = start_unlimited_telegram();
    let mut daemon = builder.config("language = \"en\"").build();
    let chat_ids: Vec<_> = (EXTRA_MEMBERS.start..)
        .take(chats)
        .map(|user_number| telegram.private_chat_id(user_number))
        .collect();
    let bot = BotId::from_parts(
        "telegram",
        telegram.options()["token"].as_str().unwrap().split(':').next().unwrap(),
    );
    populate_store(&daemon, bot, chat_ids, sessions, messages);
    daemon.start();
    EXTRA_MEMBERS
        .take(CLIENT_COUNT)
        .for_each(|user_number| _ = measure_turn(&telegram.private_chat(user_number)));
    (telegram, daemon)
}

fn measure_turn(client: &ChatClient) -> f64 {
    measure_turn_ms(|| client.send_and_expect("say measured", "measured"))
}

fn measure_commands(client: &ChatClient) -> String {
    let command = |line: &str| {
        // Telegram's own rate for one chat would be what is measured.
        std::thread::sleep(std::time::Duration::from_secs(4));
        get_median_and_max((0..3).map(|_| measure_turn_ms(|| client.send_and_expect(line, "")))).0
    };
    let list = command("/list");
    let history = command("/history");
    let (_, search) = get_median_and_max(
        ["config parser", "n12345", "nowhere at all", "没有"]
            .map(|phrase| command(&format!("/search {phrase}"))),
    );
    format!("{list:.1} | {history:.1} | {search:.1}")
}

fn populate_store(daemon: &Daemon, bot: BotId, chat_ids: Vec<String>, sessions: usize, messages: usize) {
    let now = jiff::Timestamp::now().as_millisecond();
    let write = move |db: &_| {
        let mut ids = Vec::new();
        for (number, chat_id) in (0..sessions).zip(chat_ids.iter().cycle()) {
            let key = ChatKey { bot: bot.clone(), chat: chat_id.as_str().into(), thread: None, user: None };
            let chat = chats::get_or_create(db, &key, &Address::private(key.chat.clone()))?;
            let row = Conversation::new(
                format!("s{number:07}").into(),
                chat,
                "demo".into(),
                "claudecode".into(),
                now - number as i64,
            );
            conversations::save(
                db,
                &Conversation { last_prompt: format!("task {number}"), ..row.clone() },
                None,
            )?;
            let stored = chats::get(db, chat)?.unwrap();
            chats::save(db, &chats::Chat { current_conversation: Some(row.id.clone()), ..stored })?;
            ids.push(row.id);
        }
        let mut random = StdRng::seed_from_u64(7);
        let vocabulary = Vec::from_iter(VOCABULARY.split(' '));
        for number in 0..messages {
            let tokens: Vec<_> =
                (0..random.random_range(5..30)).map(|_| *vocabulary.choose(&mut random).unwrap()).collect();
            let speaker = if number % 2 == 0 { Author::User } else { Author::Agent };
            history::append(
                db,
                &ids[number * sessions / messages],
                now,
                speaker,
                &format!("{} n{number}", tokens.join(" ")),
            )?;
            inbox::insert_dedupe_id(db, &bot, &format!("old {number}"), now)?;
        }
        while history::index_batch(db, 10_000)? {}
        Ok(())
    };
    let store = Store::open(&daemon.data_dir()).unwrap();
    actix::System::new().block_on(store.write(Durability::Synced, write)).unwrap();
}
