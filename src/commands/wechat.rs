use std::io::Write;
use std::rc::Rc;

use anyhow::{bail, ensure};
use serde::{Deserialize, Serialize};
use tetherline_config::Config;
use tetherline_platforms::weixin::{self, Account, Prompter};
use tetherline_protocol::hub::{Caller, ComponentState};
use tetherline_protocol::options::Options;
use unicode_normalization::UnicodeNormalization;

use super::status::GetStatus;
use super::{AlreadyReported, Run};
use crate::app::App;
use crate::context::{Context, choose_project};
use crate::control::ControlCall;
use crate::output::{escape_control_chars, render_qr_code};

const NOT_CONFIGURED_MESSAGE: &str =
    "No project uses WeChat yet. Add this below one in the config file, then run `tetherline reload`:

[[projects.platforms]]
type = \"weixin\"";

/// Sign a personal WeChat account in or out
#[derive(clap::Args)]
#[command(alias = "weixin")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The project whose account is meant, where there are several
    #[arg(short, long, global = true)]
    project: Option<String>,
    /// The `account_id` that is meant, where there are several
    #[arg(long, global = true)]
    account: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show a QR code to scan. Whoever scans it becomes an owner
    #[command(alias = "setup")]
    Login {
        /// Replace the login that is there
        #[arg(long)]
        replace: bool,
    },
    /// Show whether the account is signed in and connected
    Status,
    /// Delete the login
    Logout,
}

#[derive(Serialize, Deserialize)]
pub struct LoginChanged;

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let config = context.load_valid_config()?;
        let mut accounts = self.select_accounts(&config)?;
        if accounts.is_empty() {
            accounts.push(Account::new(&config.data_dir, Options::default()));
        }
        match (self.action, &accounts[..]) {
            (Action::Status, _) => print_status(context, &accounts).await,
            (Action::Login { replace }, [account]) => log_in(context, &config, account, replace).await,
            (Action::Logout, [account]) => log_out(context, account).await,
            _ => bail!("there are several WeChat accounts; choose one with --project or --account"),
        }
    }
}

impl Args {
    fn select_accounts(&self, config: &Config) -> anyhow::Result<Vec<Account>> {
        let selected_project = self
            .project
            .as_deref()
            .map(|name| choose_project(config, Some(name), &config.data_dir))
            .transpose()?;
        let mut accounts: Vec<_> = (config.platforms())
            .filter(|(project, entry)| {
                entry.kind == weixin::PLATFORM.kind.name
                    && selected_project.is_none_or(|selected_project| selected_project.name == project.name)
            })
            .map(|(_, platform)| Account::new(&config.data_dir, platform.options.clone()))
            .collect();
        accounts.sort_by(|left, right| left.bot.cmp(&right.bot));
        accounts.dedup_by(|left, right| left.bot == right.bot);
        if let Some(name) = &self.account {
            accounts.retain(|account| account.options.get_str("account_id").unwrap_or("default") == name);
            ensure!(!accounts.is_empty(), "no WeChat platform has account_id = \"{name}\"");
        }
        Ok(accounts)
    }
}

async fn log_in(context: &Context, config: &Config, account: &Account, replace: bool) -> anyhow::Result<()> {
    if !replace && account.load_login().await?.is_some() {
        bail!("{} is already signed in; add --replace to scan a new code", account.bot);
    }
    let login = weixin::sign_in(account, &mut TerminalPrompter).await?;
    account.save_login(&login)?;
    println!("Signed in. The account that scanned the code is an owner: write to the new bot in WeChat.");
    let running = context.call_if_running(LoginChanged).await?;
    if config.projects_for_bot(&account.bot).next().is_none() {
        println!("{NOT_CONFIGURED_MESSAGE}");
    } else if running.is_none() {
        println!("Run `tetherline start` first.");
    }
    Ok(())
}

async fn print_status(context: &Context, accounts: &[Account]) -> anyhow::Result<()> {
    let components = context.call_if_running(GetStatus).await?.map(|report| report.status.parts);
    let mut all_healthy = true;
    for account in accounts {
        let Some(login) = account.load_login().await? else {
            println!("{}: not signed in; run `tetherline wechat login`", account.bot);
            all_healthy = false;
            continue;
        };
        let state = match components
            .as_ref()
            .map(|components| components.iter().find(|component| component.name == account.bot.as_str()))
        {
            None => "the daemon is not running",
            Some(None) => "the daemon does not use it",
            Some(Some(component)) => {
                all_healthy &= component.state != ComponentState::Down;
                component.reason.as_deref().unwrap_or(if component.state == ComponentState::Up {
                    "connected"
                } else {
                    "connecting"
                })
            }
        };
        let login_description =
            login.owner.map_or("has a token".to_owned(), |owner| format!("signed in by {owner}"));
        println!("{}", escape_control_chars(&format!("{}: {login_description}; {state}", account.bot)));
    }
    if all_healthy { Ok(()) } else { Err(AlreadyReported.into()) }
}

async fn log_out(context: &Context, account: &Account) -> anyhow::Result<()> {
    let had_login = account.delete_login().await?;
    context.call_if_running(LoginChanged).await?;
    ensure!(
        account.options.get_str("token").is_none(),
        "the config's `token` still signs {} in; remove it there, then run `tetherline reload`",
        account.bot
    );
    println!("{}", if had_login { "Signed out." } else { "It was not signed in." });
    Ok(())
}

struct TerminalPrompter;

impl Prompter for TerminalPrompter {
    fn show_code(&mut self, url: &str) -> anyhow::Result<()> {
        println!(
            "Scan this with WeChat, or open the link and scan that:\n{}\n{}",
            render_qr_code(url).unwrap_or_default(),
            escape_control_chars(url)
        );
        Ok(())
    }

    fn report_scanned(&mut self) {
        println!("Scanned. Confirm it on the phone.");
    }

    fn prompt_verification_code(&mut self) -> anyhow::Result<String> {
        print!("Type the number that the phone shows: ");
        std::io::stdout().flush()?;
        let mut input = String::new();
        ensure!(
            std::io::stdin().read_line(&mut input)? > 0,
            "WeChat wants a number typed; run this in a terminal"
        );
        // A Chinese keyboard may give full-width digits.
        Ok(input.trim().nfkc().collect())
    }

    fn report_wrong_code(&mut self) {
        println!("That was not the number.");
    }
}

impl ControlCall for LoginChanged {
    const NAME: &str = "wechat-login";
    type Reply = ();

    async fn handle(self, _: &Rc<App>, _: Caller) -> anyhow::Result<()> {
        weixin::notify_login_changed();
        Ok(())
    }
}
