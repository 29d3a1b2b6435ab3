//! Where a login is kept: a private file in the data directory, or the config's `token`.

use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use tetherline_protocol::ids::{BotId, UserId};
use tetherline_protocol::options::Options;
use tetherline_runtime::{net, redact};
use tokio::sync::Notify;

use crate::adapter::fingerprint_secret;

pub(super) static LOGIN_CHANGED: Notify = Notify::const_new();

/// Makes every WeChat bot of this process read its login again.
pub fn notify_login_changed() {
    LOGIN_CHANGED.notify_waiters();
}

/// One token is one bot, whatever its projects call it, so that it has one poller.
pub(super) fn derive_bot_id(options: &Options) -> BotId {
    match options.get_str("token") {
        Some(token) => BotId::from_parts("weixin", fingerprint_secret(token)),
        None => BotId::from_parts("weixin", options.get_str("account_id").unwrap_or("default").trim()),
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    #[serde(rename = "token")]
    pub token: String,
    #[serde(rename = "account")]
    pub account: Option<String>,
    #[serde(rename = "base_url")]
    pub base_url: Option<String>,
    /// Who scanned the code.
    #[serde(rename = "owner")]
    pub owner: Option<UserId>,
}

pub struct Account {
    pub bot: BotId,
    pub options: Options,
    directory: PathBuf,
}

impl Account {
    pub fn new(data_dir: &Path, options: Options) -> Self {
        Self { bot: derive_bot_id(&options), options, directory: data_dir.join("wechat") }
    }

    /// A scanned login takes precedence over the config's `token`, which it was created to replace.
    pub async fn load_login(&self) -> anyhow::Result<Option<Login>> {
        let path = self.login_path();
        let login =
            match tokio::fs::read(&path).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    self.options.get_str("token").map(|token| Login {
                        token: token.trim().to_owned(),
                        account: self.options.get_str("account_id").map(str::to_owned),
                        base_url: None,
                        owner: None,
                    })
                }
                read => Some(read.ok().and_then(|json| serde_json::from_slice(&json).ok()).with_context(
                    || format!("cannot read {}; run `tetherline wechat login --replace`", path.display()),
                )?),
            };
        if let Some(login) = &login {
            redact::register(&login.token);
        }
        Ok(login)
    }

    /// It blocks, and is meant for the command line.
    pub fn save_login(&self, login: &Login) -> anyhow::Result<()> {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
        let written = tetherline_config::write_private(&self.login_path(), &serde_json::to_string(login)?);
        written.with_context(|| format!("cannot write {}", self.login_path().display()))
    }

    /// Deletes the scanned login. Returns `false` if there was none.
    pub async fn delete_login(&self) -> anyhow::Result<bool> {
        match tokio::fs::remove_file(self.login_path()).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            result => result
                .map(|()| true)
                .with_context(|| format!("cannot delete {}", self.login_path().display())),
        }
    }

    fn login_path(&self) -> PathBuf {
        let name = self.bot.as_str().trim_start_matches("weixin:");
        self.directory.join(format!("{}.json", net::percent_encode(name)))
    }
}

#[test]
fn stored_json_keeps_its_names() {
    crate::stored_json::assert_round_trip::<Login>(
        r#"{"token": "t", "account": "a", "base_url": "b", "owner": "o"}"#,
    );
}
