use std::rc::Rc;

use serde::{Deserialize, Serialize};
use tetherline_protocol::hub::{Caller, Hub, Pairing, Role};

use super::Run;
use super::status::StatusReport;
use crate::app::App;
use crate::context::{Context, choose_project};
use crate::control::ControlCall;
use crate::output::{format_local_time, format_table, print_json, render_qr_code};

/// Print a single-use code that lets one person in
#[derive(clap::Args)]
pub struct Args {
    /// Make a member, who may prompt, instead of an owner
    #[arg(long)]
    member: bool,
    /// Limit it to one project
    #[arg(short, long)]
    project: Option<String>,
    /// List who is paired
    #[arg(long, conflicts_with_all = ["member", "project"])]
    list: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, Deserialize)]
pub struct CreatePairingCode {
    #[serde(rename = "role")]
    pub role: Role,
    #[serde(rename = "project")]
    pub project: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ListPairings;

#[derive(Serialize, Deserialize)]
pub struct Invitation {
    #[serde(rename = "code")]
    pub code: String,
    #[serde(rename = "role")]
    pub role: Role,
    /// Opens the web app and pairs that browser.
    #[serde(rename = "link")]
    pub link: Option<String>,
    #[serde(rename = "has_bots")]
    pub has_bots: bool,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        if self.list {
            let pairings = context.call(ListPairings).await?;
            return if self.json { print_json(&pairings) } else { print_pairings(pairings) };
        }
        let role = if self.member { Role::Member } else { Role::Owner };
        let invitation = context.call(CreatePairingCode { role, project: self.project }).await?;
        if self.json {
            return print_json(&invitation);
        }
        print!("{}", invitation.format_instructions());
        Ok(())
    }
}

pub async fn create_invitation(app: &App, role: Role, project: Option<String>) -> anyhow::Result<Invitation> {
    let opens_web = role == Role::Owner && project.is_none();
    let code = app.hub.create_pairing_code(role, project).await?;
    let link = app.web.build_pairing_link(&code).filter(|_| opens_web);
    Ok(Invitation { link, code, role, has_bots: app.config().platforms().next().is_some() })
}

pub async fn invite_first_owner(context: &Context, report: &StatusReport) -> anyhow::Result<()> {
    if !report.status.has_owner {
        print!(
            "{}",
            context.call(CreatePairingCode { role: Role::Owner, project: None }).await?.format_instructions()
        );
    }
    Ok(())
}

impl Invitation {
    pub fn format_instructions(&self) -> String {
        let role = if self.role == Role::Owner {
            "an owner, who can run anything on this machine"
        } else {
            "a member"
        };
        let mut text =
            format!("Pairing code: {}\nIt works once, for ten minutes, and makes {role}.\n", self.code);
        if self.has_bots {
            text += &format!("Send this to the bot in a private chat: /pair {}\n", self.code);
        }
        if let Some(link) = &self.link {
            text +=
                &format!("To use the web app, open {link}\n{}\n", render_qr_code(link).unwrap_or_default());
        }
        text
    }
}

fn print_pairings(pairings: Vec<Pairing>) -> anyhow::Result<()> {
    if pairings.is_empty() {
        println!("Nobody is paired. `tetherline pair` prints a code.");
    }
    let rows = pairings.into_iter().map(|pairing| {
        let user = format!("{}:{}", pairing.platform, pairing.user);
        let role = format!("{:?}", pairing.role);
        let project = pairing.project.unwrap_or_else(|| "all projects".to_owned());
        [user, pairing.name, role.to_lowercase(), project, format_local_time(pairing.at)]
    });
    print!("{}", format_table(rows));
    Ok(())
}

impl ControlCall for CreatePairingCode {
    const NAME: &str = "pair";
    type Reply = Invitation;

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<Invitation> {
        let config = app.config();
        let project =
            self.project.map(|name| choose_project(&config, Some(&name), &config.data_dir)).transpose()?;
        create_invitation(app, self.role, project.map(|project| project.name.clone())).await
    }
}

impl ControlCall for ListPairings {
    const NAME: &str = "pairings";
    type Reply = Vec<Pairing>;

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<Vec<Pairing>> {
        Ok(app.hub.list_pairings().await?)
    }
}
