//! Keeps the running bots in line with the config.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use tetherline_config::{Config, Platform};
use tetherline_hub::HubService;
use tetherline_platforms::{Bot, BotSettings};
use tetherline_protocol::hub::ComponentState;
use tetherline_protocol::ids::BotId;
use tetherline_runtime::health;

/// A bot's settings, or why the config keeps it down.
type DesiredBot = Result<BotSettings, String>;

pub struct BotManager {
    hub: Rc<HubService>,
    entries: RefCell<BTreeMap<BotId, (DesiredBot, Option<Bot>)>>,
}

impl BotManager {
    pub fn new(hub: Rc<HubService>) -> Self {
        Self { hub, entries: RefCell::default() }
    }

    /// A bot whose settings are the same keeps its connection.
    pub fn apply_config(&self, config: &Config) {
        let desired = collect_bot_settings(config);
        let mut entries = self.entries.borrow_mut();
        let is_stale = |id: &BotId, (settings, bot): &mut (DesiredBot, Option<Bot>)| {
            bot.is_none() || desired.get(id) != Some(settings)
        };
        for (id, (_, bot)) in entries.extract_if(.., is_stale) {
            if bot.is_some() {
                self.hub.detach_bot(&id);
            }
            health::remove_component(id.as_str());
        }
        for (id, settings) in desired {
            entries.entry(id).or_insert_with_key(|id| {
                let bot = self.start_bot(id, &settings);
                (settings, bot)
            });
        }
    }

    pub async fn notify_shutdown(&self) {
        let notifications: Vec<_> = self
            .entries
            .borrow()
            .values()
            .filter_map(|(_, bot)| bot.as_ref())
            .map(Bot::notify_shutdown)
            .collect();
        futures_util::future::join_all(notifications).await;
    }

    fn start_bot(&self, id: &BotId, desired: &DesiredBot) -> Option<Bot> {
        let start = |settings| {
            Bot::start(settings, self.hub.create_ingress(id)).map_err(|error| format!("{error:#}"))
        };
        match desired.as_ref().map_err(String::clone).and_then(start) {
            Ok(bot) => {
                self.hub.attach_bot(id.clone(), bot.platform.clone());
                Some(bot)
            }
            Err(reason) => {
                health::report_state(id.as_str(), ComponentState::Down, Some(&reason));
                None
            }
        }
    }
}

/// One entry for each identity, from the first project that names it.
pub fn collect_bot_settings(config: &Config) -> BTreeMap<BotId, DesiredBot> {
    let settings = |entry: &Platform| match &entry.disabled_reason {
        Some(reason) => Err(reason.clone()),
        None => Ok(BotSettings {
            kind: entry.kind.clone(),
            options: entry.options.clone(),
            data_dir: config.data_dir.clone(),
        }),
    };
    let mut desired = BTreeMap::new();
    for (_, entry) in config.platforms() {
        desired.entry(entry.bot.clone()).or_insert_with(|| settings(entry));
    }
    desired
}
