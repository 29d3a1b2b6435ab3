//! Replies to users who have no role yet, and their pairing codes.

use tetherline_markup::format_inline_code;
use tetherline_protocol::chat::Purpose;
use tetherline_protocol::hub::{Pairing, Role};
use tetherline_protocol::lang::Lang;
use tetherline_protocol::platform::Admission;
use tetherline_protocol::{HOUR, MINUTE, Millis};
use tetherline_runtime::clock;
use tetherline_store::{Durability, StoreError, inbox};

use super::{RouterDependencies, SessionRouter};
use crate::access::pairing::{self, RedeemResult};
use crate::i18n;
use crate::model::{Origin, OutboundText, input_parser};
use crate::persistence::UnitOfWork;

const MAX_STRANGER_REPLIES_PER_MINUTE: usize = 20;
const RATE_LIMIT_NOTICE_INTERVAL: Millis = 10 * MINUTE;
const ALL_STRANGERS_KEY: &str = "strangers";

impl SessionRouter {
    pub(super) async fn reply_to_stranger(&self, origin: &Origin, text: &str) -> Result<(), StoreError> {
        let limiter = &self.stranger_replies;
        let now = origin.received;
        // Asking for one's id is how users find what to put in the config, so that is answered more often.
        let asks_for_id = input_parser::parse_command(text)
            .is_some_and(|(name, _)| ["whoami", "myid", "start"].contains(&&*name));
        let key = format!("stranger {asks_for_id} {}", origin.principal_id());
        let interval = if asks_for_id { MINUTE } else { HOUR };
        if limiter.blocked_until(ALL_STRANGERS_KEY, now, MAX_STRANGER_REPLIES_PER_MINUTE, MINUTE).is_some()
            || limiter.try_acquire(&key, now, 1, interval).is_err()
        {
            return Ok(());
        }
        limiter.record(ALL_STRANGERS_KEY, now, MINUTE);
        tracing::info!("turned away {}", origin.principal_id());
        let language = self
            .dependencies
            .daemon
            .config()
            .language
            .or_else(|| input_parser::detect_language(text))
            .unwrap_or_default();
        self.send_reply(
            origin,
            language,
            i18n::stranger(language, format_inline_code(origin.user.id.as_str())),
        )
        .await
    }

    pub(super) async fn redeem_pairing_code(
        &self,
        origin: &Origin,
        event_id: String,
        code: &str,
    ) -> Result<Admission, StoreError> {
        let RouterDependencies { daemon, database, access, bots, .. } = &*self.dependencies;
        let bot = origin.bot.clone();
        if !database
            .write(Durability::Committed, move |db| {
                inbox::insert_dedupe_id(db, &bot, &event_id, clock::now())
            })
            .await?
        {
            return Ok(Admission::Ignored);
        }
        let config = daemon.config();
        let language = config.language.unwrap_or_default();
        let served: Vec<_> =
            config.projects_for_bot(&origin.bot).map(|(project, _)| project.name.clone()).collect();
        let is_served = move |_, project: Option<&str>| {
            project.is_none_or(|name| served.iter().any(|served| served == name))
        };
        let reply = match pairing::redeem_code(database, access, &origin.principal_id(), code, is_served)
            .await?
        {
            RedeemResult::Accepted { role, project } => match self.pair_user(origin, role, project).await? {
                Role::Owner => i18n::paired_as_owner(language),
                Role::Member | Role::Guest => i18n::paired_as_member(language),
            },
            RedeemResult::Invalid => i18n::wrong_code(language),
            RedeemResult::RateLimited => {
                let key = format!("rate limited {}", origin.principal_id());
                if self
                    .stranger_replies
                    .try_acquire(&key, origin.received, 1, RATE_LIMIT_NOTICE_INTERVAL)
                    .is_err()
                {
                    return Ok(Admission::Ignored);
                }
                i18n::too_many_guesses(language)
            }
        };
        bots.get(&origin.bot).retry_chat_now(&origin.address);
        self.send_reply(origin, language, reply).await.map(|()| Admission::Accepted)
    }

    /// Returns the user's role afterwards. An owner who redeems a member's code stays an owner.
    async fn pair_user(
        &self,
        origin: &Origin,
        role: Role,
        project: Option<String>,
    ) -> Result<Role, StoreError> {
        let RouterDependencies { database, access, .. } = &*self.dependencies;
        let user = origin.user.id.clone();
        let current_role = access.get_paired_role(&origin.bot, &user, |pairing| pairing.project == project);
        let role = current_role.map_or(role, |current_role| current_role.max(role));
        let pairing = Pairing {
            platform: origin.bot.to_string(),
            user,
            name: origin.user.name.clone(),
            project,
            role,
            at: clock::now(),
        };
        pairing::update_pairings(database, access, origin.principal_id(), vec![pairing], Vec::new())
            .await
            .map(|()| role)
    }

    async fn send_reply(&self, to: &Origin, language: Lang, markdown: String) -> Result<(), StoreError> {
        let mut unit = UnitOfWork::default();
        unit.enqueue_outbound(&to.bot, &to.address, OutboundText::new(Purpose::Reply, language, markdown));
        unit.commit(&self.dependencies.database).await
    }
}
