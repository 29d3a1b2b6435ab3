//! An adapter's dependencies: its options, HTTP client, hub ingress and watchdog.

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Context;
use tetherline_protocol::chat::Inbound;
use tetherline_protocol::hub::ComponentState;
use tetherline_protocol::ids::BotId;
use tetherline_protocol::options::Options;
use tetherline_protocol::platform::{Admission, Ingress, PlatformResult};
use tetherline_runtime::health;
use tetherline_runtime::net::Client;

use crate::bot::BotSettings;
use crate::watchdog::Watchdog;

pub struct AdapterContext {
    pub bot: BotId,
    pub options: Options,
    pub data_dir: PathBuf,
    /// Goes through the bot's `proxy`, or the environment's.
    pub http: Client,
    pub ingress: Rc<dyn Ingress>,
    pub(crate) watchdog: Watchdog,
    is_up: Cell<bool>,
}

impl AdapterContext {
    pub(crate) fn new(bot: BotId, settings: &BotSettings, ingress: Rc<dyn Ingress>) -> anyhow::Result<Self> {
        let http = Client::from_options(&settings.options).context("`proxy` cannot be used")?;
        let options = settings.options.clone();
        let data_dir = settings.data_dir.clone();
        Ok(Self {
            bot,
            options,
            data_dir,
            http,
            ingress,
            watchdog: Watchdog::default(),
            is_up: Cell::new(false),
        })
    }

    /// Returns the trimmed value of option `key`. Fails if it is missing or empty.
    pub fn require_option(&self, key: &str) -> anyhow::Result<String> {
        let value = self.options.get_str(key).map(str::trim).filter(|value| !value.is_empty());
        value.map(str::to_owned).with_context(|| format!("set `{key}` in the platform's options"))
    }

    /// Returns the `api_base` option, or else `default_url`, without a trailing slash.
    pub fn resolve_api_base(&self, default_url: &str) -> String {
        self.options.get_str("api_base").unwrap_or(default_url).trim().trim_end_matches('/').to_owned()
    }

    /// Like [`Self::resolve_api_base`], for a self-hosted platform whose URL is in option `key`.
    pub fn resolve_server_url(&self, key: &str) -> anyhow::Result<String> {
        let address = self.resolve_api_base(&self.require_option(key)?);
        Ok(if address.contains("://") { address } else { format!("https://{address}") })
    }

    /// Stores events, and `cursor` with them. Acknowledge them only once this returns `Ok`.
    pub async fn accept(
        &self,
        events: Vec<Inbound>,
        cursor: Option<(&str, String)>,
    ) -> PlatformResult<Vec<Admission>> {
        health::record_traffic(self.bot.as_str());
        Ok(self.ingress.accept(events, cursor).await?)
    }

    /// Records activity from the platform. Without another report within `timeout`, the watchdog
    /// closes the connection and it is reopened.
    pub fn report_alive(&self, timeout: Duration) {
        self.record_activity(Some(timeout));
    }

    /// Reports that the connection works and disables the watchdog. For webhooks, and for
    /// sockets with their own idle timeout.
    pub fn report_ready(&self) {
        self.record_activity(None);
    }

    /// Shows a non-fatal `problem` in `status` until the next `report_alive` or `report_ready`.
    pub fn report_problem(&self, state: ComponentState, problem: &str) {
        self.is_up.set(false);
        health::report_state(self.bot.as_str(), state, Some(problem));
    }

    pub(crate) fn begin_connect(&self, timeout: Duration) {
        self.is_up.set(false);
        self.watchdog.set_timeout(Some(timeout));
    }

    pub(crate) fn was_up(&self) -> bool {
        self.is_up.get()
    }

    fn record_activity(&self, timeout: Option<Duration>) {
        self.watchdog.set_timeout(timeout);
        if !self.is_up.replace(true) {
            health::report_state(self.bot.as_str(), ComponentState::Up, None);
            self.ingress.notify_connected();
        }
        health::record_traffic(self.bot.as_str());
    }
}
