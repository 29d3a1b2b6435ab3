use std::rc::Rc;

use serde::{Deserialize, Serialize};
use tetherline_protocol::hub::Caller;
use tetherline_web::Device;

use super::Run;
use crate::app::App;
use crate::context::Context;
use crate::control::ControlCall;
use crate::output::{format_local_time, format_table, print_json};

/// List the web app's devices, revoke one, or make a token for a script
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print the list as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the paired devices (the default)
    List,
    /// Print a new token for the HTTP API, with an owner's rights
    Add(AddDevice),
    /// End a device's access at once
    Revoke(RevokeDevice),
}

#[derive(Serialize, Deserialize)]
pub struct ListDevices;

#[derive(clap::Args, Serialize, Deserialize)]
pub struct AddDevice {
    /// What to call it in the list
    #[serde(rename = "name")]
    name: String,
}

#[derive(clap::Args, Serialize, Deserialize)]
pub struct RevokeDevice {
    /// Its id, as the list shows it
    #[serde(rename = "id")]
    id: String,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self.action.unwrap_or(Action::List) {
            Action::List if self.json => print_json(&context.call(ListDevices).await?)?,
            Action::List => print_devices(context.call(ListDevices).await?),
            Action::Add(call) => println!("{}", context.call(call).await?),
            Action::Revoke(call) => println!("Revoked {}.", context.call(call).await?),
        }
        Ok(())
    }
}

fn print_devices(devices: Vec<Device>) {
    if devices.is_empty() {
        return println!("No device is paired. `tetherline pair` prints a link.");
    }
    let heading = ["ID", "NAME", "PAIRED", "LAST SEEN"].map(str::to_owned);
    let row = |device: Device| {
        [device.id, device.name, format_local_time(device.paired), format_local_time(device.last_seen)]
    };
    print!("{}", format_table([heading].into_iter().chain(devices.into_iter().map(row))));
}

impl ControlCall for ListDevices {
    const NAME: &str = "devices";
    type Reply = Vec<Device>;

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<Vec<Device>> {
        Ok(app.web.list_devices().await?)
    }
}

impl ControlCall for AddDevice {
    const NAME: &str = "add_device";
    type Reply = String;

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<String> {
        Ok(app.web.add_device(&self.name).await?)
    }
}

impl ControlCall for RevokeDevice {
    const NAME: &str = "revoke_device";
    type Reply = Device;

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<Device> {
        Ok(app.web.revoke_device(&self.id).await?)
    }
}
