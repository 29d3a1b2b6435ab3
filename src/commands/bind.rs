use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use anyhow::ensure;
use tetherline_platforms::feishu;
use tetherline_protocol::hub::Role;
use tetherline_runtime::os;

use super::Run;
use super::pair::CreatePairingCode;
use crate::context::{Context, choose_project};
use crate::output::render_qr_code;

/// Print the link that opens the Feishu or Lark bot's chat, with a pairing code
#[derive(clap::Args)]
pub struct Args {
    /// Open the link on this machine too
    #[arg(long)]
    open: bool,
    /// Make a member, who may prompt, instead of an owner
    #[arg(long)]
    member: bool,
    /// Limit it to one project, and that project's bot
    #[arg(short, long)]
    project: Option<String>,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let config = context.load_valid_config()?;
        let selected_project = self
            .project
            .as_deref()
            .map(|name| choose_project(&config, Some(name), &config.data_dir))
            .transpose()?;
        let platforms = config.platforms().filter(|(project, _)| {
            selected_project.is_none_or(|selected_project| selected_project.name == project.name)
        });
        let links: BTreeMap<_, _> = platforms
            .filter_map(|(_, platform)| {
                Some((&platform.bot, feishu::build_chat_link(&platform.kind, &platform.options)?))
            })
            .collect();
        ensure!(
            !links.is_empty(),
            "no Feishu or Lark platform with an `app_id` is set up; for any other, use `tetherline pair`"
        );
        let role = if self.member { Role::Member } else { Role::Owner };
        let mut invitation = context.call(CreatePairingCode { role, project: self.project }).await?;
        for (bot, link) in &links {
            println!(
                "Open the chat with {bot}, or scan the code in the app:\n{link}\n{}",
                render_qr_code(link).unwrap_or_default()
            );
            if self.open {
                open_in_browser(link);
            }
        }
        invitation.link = None;
        print!("{}", invitation.format_instructions());
        Ok(())
    }
}

/// Does not wait for the opener, which may run as long as the browser that it starts.
fn open_in_browser(link: &str) {
    let mut opener = Command::new(os::LINK_OPENER);
    if let Err(error) =
        opener.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    {
        eprintln!("Cannot run {}, so open the link by hand: {error}", os::LINK_OPENER);
    }
}
