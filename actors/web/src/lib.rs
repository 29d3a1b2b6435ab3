//! The built-in web app and its API. To the hub it is the bot `web`, and every paired device is
//! an owner. It is served on the daemon's own thread, and builds nothing before the first visitor.

mod api;
mod assets;
mod attachments;
mod devices;
mod error;
mod guard;
mod live;
mod monitoring;
mod platform;
mod push;
mod render;
mod server;
mod site;
mod socket;
mod terminal;
mod text;
mod upload;
mod workspace;

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use actix_web::web::Data;
use tetherline_config::{Config, WebSettings as Settings};
use tetherline_protocol::hub::{Hub, HubResult};
use tetherline_protocol::platform::{Ingress, Platform};

use crate::attachments::AttachmentStore;
pub use crate::devices::Device;
use crate::devices::DeviceRegistry;
use crate::live::LiveUpdates;
use crate::platform::WebPlatform;
use crate::server::Server;
use crate::site::Site;
use crate::terminal::Terminals;

pub struct Web {
    state: Data<State>,
    server: RefCell<Option<Server>>,
}

impl Web {
    /// It listens only once it is configured.
    pub fn new(hub: Rc<dyn Hub>, ingress: Rc<dyn Ingress>, data_dir: &Path) -> Self {
        let state = State {
            site: RefCell::new(Rc::new(Site::new(Config::default().web))),
            devices: DeviceRegistry::new(ingress.clone()),
            attachments: AttachmentStore::new(data_dir.join("web")),
            live: LiveUpdates::new(hub.clone()),
            terminals: Terminals::default(),
            push: push::PushSender::new(ingress.clone()),
            hub,
            ingress,
        };
        Self { state: Data::new(state), server: RefCell::default() }
    }

    pub fn platform(&self) -> Rc<dyn Platform> {
        Rc::new(WebPlatform(self.state.clone()))
    }

    /// Listens as `settings` say. A failure takes only the web app down, and shows in `status`.
    pub fn configure(&self, settings: &Settings) {
        let mut server = self.server.borrow_mut();
        // A certificate may have been renewed under the same name.
        if server.is_some() && self.state.site().settings == *settings && settings.tls_cert.is_none() {
            return;
        }
        *server = None;
        self.state.site.replace(Rc::new(Site::new(settings.clone())));
        self.state.devices.set_configured_token(settings.token.as_ref().map(|token| token.expose()));
        *server = settings.enabled.then(|| Server::start(self.state.clone()));
    }

    /// The app's URL for users, unless it is not listening.
    pub fn get_url(&self) -> Option<String> {
        self.state.site().get_url()
    }

    pub fn build_pairing_link(&self, code: &str) -> Option<String> {
        Some(site::build_pairing_link(&self.get_url()?, code))
    }

    pub async fn list_devices(&self) -> HubResult<Vec<Device>> {
        self.state.devices.list().await
    }

    /// Makes a device for a script, and returns its token.
    pub async fn add_device(&self, name: &str) -> HubResult<String> {
        Ok(self.state.add_device("cli", name).await?.1)
    }

    pub async fn revoke_device(&self, id: &str) -> HubResult<Device> {
        self.state.revoke_device("cli", id).await
    }
}

struct State {
    hub: Rc<dyn Hub>,
    ingress: Rc<dyn Ingress>,
    site: RefCell<Rc<Site>>,
    devices: DeviceRegistry,
    attachments: AttachmentStore,
    live: LiveUpdates,
    terminals: Terminals,
    push: push::PushSender,
}

impl State {
    fn site(&self) -> Rc<Site> {
        self.site.borrow().clone()
    }

    async fn add_device(&self, actor: &str, name: &str) -> HubResult<(Device, String)> {
        let (device, token) = self.devices.add(name).await?;
        self.hub.record_audit(actor, "add device", &device.to_string()).await?;
        Ok((device, token))
    }

    async fn revoke_device(&self, actor: &str, id: &str) -> HubResult<Device> {
        let device = self.devices.revoke(id).await?;
        self.hub.revoke_device(&device.id).await?;
        self.hub.record_audit(actor, "revoke device", &device.to_string()).await?;
        Ok(device)
    }
}

#[cfg(test)]
#[path = "../../../fixtures/src/stored_json.rs"]
mod stored_json;
