//! DingTalk in Stream mode. Replies use the session webhook until it expires, and the robot API
//! after that.

mod api;
mod card;
mod events;
mod send;
mod socket;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, ProgressStyle, Rate, TextLimit};
use tetherline_protocol::ids::BotId;
use tetherline_protocol::options::{OptionSpec, ValueType};
use tetherline_protocol::platform::{PlatformKind, PlatformResult};

use crate::adapter::{Adapter, Registration};
use crate::context::AdapterContext;
use api::Api;

pub const PLATFORM: Registration = Registration {
    kind: PlatformKind {
        name: "dingtalk",
        title: "DingTalk",
        option_specs: KEYS,
        groups: true,
        bot_id: |options| {
            BotId::from_parts("dingtalk", options.get_str("client_id").unwrap_or_default().trim())
        },
    },
    build: DingTalk::build,
};

const KEYS: &[OptionSpec] = &[
    OptionSpec::required(
        "client_id",
        ValueType::Text,
        "The Client ID (AppKey), from Credentials and Basic Info",
    ),
    OptionSpec::required(
        "client_secret",
        ValueType::Secret,
        "The Client Secret (AppSecret), from the same page",
    ),
    OptionSpec::optional(
        "robot_code",
        ValueType::Text,
        "The robot's code, where it differs from the Client ID",
    ),
    OptionSpec::optional("enable_cards", ValueType::Flag, "Whether cards give buttons and live progress"),
    OptionSpec::optional(
        "card_template_id",
        ValueType::Text,
        "Your own AI card, into which progress is streamed",
    ),
    OptionSpec::optional(
        "card_template_key",
        ValueType::Text,
        "The variable of that card that takes the text",
    ),
    OptionSpec::optional(
        "card_throttle_ms",
        ValueType::Number,
        "The shortest pause between updates of a card",
    ),
    OptionSpec::optional(
        "reaction_emoji",
        ValueType::Text,
        "The mark on a message while it is worked on, or none",
    ),
    OptionSpec::optional("done_emoji", ValueType::Text, "The mark on a message once its turn has ended"),
];

struct DingTalk {
    context: Rc<AdapterContext>,
    api: Api,
    robot_code: String,
    /// The robot's company ID, once it has been stored.
    company_id: RefCell<Option<String>>,
    capabilities: Capabilities,
}

impl DingTalk {
    fn build(context: Rc<AdapterContext>) -> anyhow::Result<Rc<dyn Adapter>> {
        let api = Api::new(&context)?;
        let options = &context.options;
        let robot_code = options.get_str("robot_code").unwrap_or(&api.client_id).trim().to_owned();
        // Cards need a separate permission, and each update counts against the monthly API quota.
        let cards_enabled =
            options.get_bool("enable_cards").unwrap_or(options.get_str("card_template_id").is_some());
        let edit_interval =
            Duration::from_millis(options.get_u64("card_throttle_ms").unwrap_or(2000).max(100));
        let capabilities = Capabilities {
            dialect: Dialect::DingTalk,
            // A body may have 20,000 bytes, in which the text is escaped twice.
            text_limit: TextLimit { max: 4000, unit: LengthUnit::Chars },
            max_buttons: if cards_enabled { 6 } else { 0 },
            edit: cards_enabled,
            progress: if cards_enabled {
                ProgressStyle::Edited(edit_interval)
            } else {
                ProgressStyle::Sparse
            },
            reactions: true,
            groups: true,
            max_file_bytes: 20_000_000,
            max_image_bytes: 20_000_000,
            max_voice_bytes: 2_000_000,
            group_rate: Rate::per(20, 60),
            bot_rate: Rate::per(20, 1),
            quotes: true,
            ..Capabilities::PLAIN
        };
        Ok(Rc::new(Self { context, api, robot_code, company_id: RefCell::default(), capabilities }))
    }
}

#[async_trait(?Send)]
impl Adapter for DingTalk {
    async fn listen(self: Rc<Self>) -> PlatformResult<()> {
        self.run_connection().await
    }

    async fn check_credentials(&self) -> PlatformResult<String> {
        self.api.get_token().await.map(|_| self.robot_code.clone())
    }

    fn invalidate_token(&self) -> bool {
        self.api.tokens.invalidate()
    }
}
