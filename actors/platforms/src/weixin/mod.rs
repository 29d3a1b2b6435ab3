//! Personal WeChat over iLink: private chats only, by long poll, signed in with a QR code.

mod account;
mod api;
mod cipher;
mod items;
mod login;
mod poll;
mod rejections;
mod send;
#[cfg(test)]
mod vectors;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use tetherline_protocol::Millis;
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, ProgressStyle, TextLimit};
use tetherline_protocol::ids::UserId;
use tetherline_protocol::options::{OptionSpec, ValueType};
use tetherline_protocol::platform::{PlatformError, PlatformKind, PlatformResult};

use crate::adapter::{Adapter, Registration};
use crate::context::AdapterContext;
use crate::ttl_cache::TtlCache;
pub use account::{Account, Login, notify_login_changed};
use api::Api;
pub use login::{Prompter, sign_in};

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "weixin",
        title: "WeChat",
        option_specs: KEYS,
        groups: false,
        bot_id: account::derive_bot_id,
    },
    build: WeChat::build,
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::optional(
        "token",
        ValueType::Secret,
        "A bot token from elsewhere; `tetherline wechat login` needs none",
    ),
    OptionSpec::optional("account_id", ValueType::Text, "A name that tells several WeChat logins apart"),
    OptionSpec::optional("base_url", ValueType::Text, "The address of iLink"),
    OptionSpec::optional("cdn_base_url", ValueType::Text, "The address of the media store"),
    OptionSpec::optional("route_tag", ValueType::Text, "The SKRouteTag header, if Tencent gave you one"),
    OptionSpec::optional(
        "long_poll_timeout_ms",
        ValueType::Number,
        "How long a poll is held, until iLink says",
    ),
];

const NO_LOGIN_MESSAGE: &str = "WeChat is not signed in; run `tetherline wechat login`";
const LOGIN_EXPIRED_MESSAGE: &str =
    "the WeChat login has expired; run `tetherline wechat login --replace` and scan the code";

const CAPABILITIES: Capabilities = Capabilities {
    dialect: Dialect::WeChat,
    text_limit: TextLimit { max: 3800, unit: LengthUnit::Chars },
    // Each user message allows about ten bot messages, which are reserved for answers and approvals.
    progress: ProgressStyle::Off,
    typing: Some(Duration::from_secs(5)),
    catch_up: true,
    max_file_bytes: 100 << 20,
    max_image_bytes: 20 << 20,
    quotes: true,
    ..Capabilities::PLAIN
};

struct WeChat {
    context: Rc<AdapterContext>,
    account: Account,
    /// `None` until the login is read. `Err` holds the reason why the login cannot be used.
    api: RefCell<Option<Result<Rc<Api>, &'static str>>>,
    /// The last typing ticket, with its user and fetch time. One entry is enough: a bot has one user.
    typing_ticket: RefCell<Option<(UserId, String, Millis)>>,
    rejected_sends: TtlCache<rejections::RejectedSend>,
}

impl WeChat {
    fn build(context: Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>> {
        let account = Account::new(&context.data_dir, context.options.clone());
        let rejected_sends = TtlCache::new(rejections::REJECTION_TTL);
        Ok(Rc::new(Self {
            context,
            account,
            api: RefCell::default(),
            typing_ticket: RefCell::default(),
            rejected_sends,
        }))
    }

    async fn get_api(&self) -> PlatformResult<Rc<Api>> {
        let cached = self.api.borrow().clone();
        let api = match cached {
            Some(api) => api,
            None => self.read_login().await?.ok_or(NO_LOGIN_MESSAGE).map(|(_, api)| api),
        };
        api.map_err(|problem| PlatformError::Unauthorized(problem.to_owned()))
    }

    async fn read_login(&self) -> PlatformResult<Option<(Login, Rc<Api>)>> {
        let login = self
            .account
            .load_login()
            .await
            .map_err(|error| PlatformError::Transient(format!("{error:#}")))?;
        Ok(login.map(|login| {
            let api = Api::new(self.context.http.clone(), &self.context.options, Some(&login));
            (login, Rc::new(api))
        }))
    }
}

#[async_trait(?Send)]
impl Adapter for WeChat {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        tokio::select! {
            biased;
            () = account::LOGIN_CHANGED.notified() => Ok(()),
            result = self.poll_while_signed_in() => result,
        }
    }

    async fn notify_shutdown(&self) -> PlatformResult<()> {
        self.get_api().await?.call("msg/notifystop", json!({})).await.map(drop)
    }

    /// It does not poll, since that would take messages from a running daemon.
    async fn check_credentials(&self) -> PlatformResult<String> {
        let (login, api) =
            self.read_login().await?.ok_or(PlatformError::Unauthorized(NO_LOGIN_MESSAGE.to_owned()))?;
        api.call("msg/notifystart", json!({})).await?;
        Ok(login.account.unwrap_or_else(|| self.context.bot.to_string()))
    }
}
