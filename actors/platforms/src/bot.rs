//! Starting, stopping and checking one bot.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Context;
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::ids::BotId;
use tetherline_protocol::options::Options;
use tetherline_protocol::platform::{Ingress, Platform, PlatformKind};
use tetherline_runtime::actor::{Mailbox, supervise};
use tetherline_runtime::{health, redact};

use crate::adapter::Adapter;
use crate::connection::Connection;
use crate::context::AdapterContext;
use crate::null_ingress::NullIngress;
use crate::registry::PLATFORMS;
use crate::token_refresh::TokenRefreshPlatform;

const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// Returns every platform type that a config may name.
pub fn list_kinds() -> Vec<PlatformKind> {
    PLATFORMS.iter().map(|platform| platform.kind).collect()
}

/// One bot identity, as the config describes it.
#[derive(Clone, Debug, PartialEq)]
pub struct BotSettings {
    /// The config's `type`.
    pub kind: String,
    /// The kind's own keys, with `api_base`, `proxy`, `proxy_username` and `proxy_password`.
    pub options: Options,
    pub data_dir: PathBuf,
}

impl BotSettings {
    /// Validates the credentials with the platform, and returns the bot's name there.
    pub async fn check_credentials(&self) -> anyhow::Result<String> {
        let (_, adapter) = self.build_adapter(Rc::new(NullIngress))?;
        adapter
            .check_credentials()
            .await
            .map_err(|error| anyhow::anyhow!("{}", redact::scrub(&error.to_string())))
    }

    /// Returns the bot's capabilities without using the network. Fails where [`Bot::start`] would.
    pub fn get_capabilities(&self) -> anyhow::Result<Capabilities> {
        Ok(self.build_adapter(Rc::new(NullIngress))?.1.capabilities().clone())
    }

    fn build_adapter(
        &self,
        ingress: Rc<dyn Ingress>,
    ) -> anyhow::Result<(Rc<AdapterContext>, Rc<dyn Adapter>)> {
        let platform = PLATFORMS.iter().find(|platform| platform.kind.name == self.kind);
        let platform = platform.with_context(|| format!("there is no platform of type {:?}", self.kind))?;
        let context = Rc::new(AdapterContext::new((platform.kind.bot_id)(&self.options), self, ingress)?);
        Ok((context.clone(), (platform.build)(context)?))
    }
}

/// A running bot. Dropping it closes its connection.
pub struct Bot {
    pub id: BotId,
    pub platform: Rc<dyn Platform>,
    adapter: Rc<dyn Adapter>,
    connection: Mailbox<!>,
}

impl Bot {
    /// Fails only for invalid options. The bot connects when the caller next awaits, and
    /// reports to [`health`] under its ID.
    pub fn start(settings: &BotSettings, ingress: Rc<dyn Ingress>) -> anyhow::Result<Self> {
        let (context, adapter) = settings.build_adapter(ingress)?;
        let id = context.bot.clone();
        let http = context.http.clone();
        let connection = supervise::<Connection>(format!("connection {id}"), (context, adapter.clone()));
        Ok(Self { id, platform: Rc::new(TokenRefreshPlatform(adapter.clone(), http)), adapter, connection })
    }

    /// Tells the platform that the daemon is stopping. Completes within `SHUTDOWN_TIMEOUT`.
    pub fn notify_shutdown(&self) -> impl Future<Output = ()> + use<> {
        let id = self.id.clone();
        let adapter = self.adapter.clone();
        async move {
            if let Ok(Err(error)) = tokio::time::timeout(SHUTDOWN_TIMEOUT, adapter.notify_shutdown()).await {
                tracing::debug!("the shutdown notification of {id} failed: {error}");
            }
        }
    }
}

impl Drop for Bot {
    fn drop(&mut self) {
        self.connection.stop();
        health::remove_component(self.id.as_str());
    }
}
