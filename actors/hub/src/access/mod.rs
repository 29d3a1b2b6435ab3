//! Access control. Every message, button press and menu choice is checked by [`RoleSource::get_role`] for
//! the acting user.

mod owner_chats;
pub mod pairing;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use tetherline_config::{AllowFrom, Config, Platform, Project};
use tetherline_protocol::chat::Address;
use tetherline_protocol::hub::{Pairing, Role, WEB};
use tetherline_protocol::ids::{BotId, UserId};

pub use self::owner_chats::{accepts_notices, find_owner_chats, get_last_sender};
use crate::model::{Origin, RoleSource, is_built_in};
use crate::rate_limiter::RateLimiter;

#[derive(Default)]
pub struct AccessControl {
    pairings: RefCell<HashMap<UserId, Vec<Pairing>>>,
    /// The web app rejects these devices, but their queued messages and scheduled jobs may still exist.
    revoked_devices: RefCell<HashSet<UserId>>,
    pairing_attempts: RateLimiter,
}

impl RoleSource for AccessControl {
    fn get_role(&self, project: &Project, origin: &Origin) -> Option<Role> {
        self.get_role_at_address(project, &origin.bot, &origin.address, &origin.user.id)
    }
}

impl AccessControl {
    pub fn load_pairings(&self, pairings: Vec<Pairing>) {
        let mut by_user = HashMap::<_, Vec<_>>::new();
        for pairing in pairings {
            by_user.entry(pairing.user.clone()).or_default().push(pairing);
        }
        self.pairings.replace(by_user);
    }

    pub fn revoke_devices(&self, devices: impl IntoIterator<Item = UserId>) {
        self.revoked_devices.borrow_mut().extend(devices);
    }

    fn get_role_at_address(
        &self,
        project: &Project,
        bot: &BotId,
        address: &Address,
        user: &UserId,
    ) -> Option<Role> {
        if is_built_in(bot) {
            let is_revoked = bot.as_str() == WEB && self.revoked_devices.borrow().contains(user);
            return (!is_revoked).then_some(Role::Owner);
        }
        let entries =
            project.platforms.iter().filter(|entry| entry.bot == *bot && is_chat_allowed(entry, address));
        let resolve_role = |entry: &Platform| {
            let role = self.get_role_on_platform(project, entry, user);
            match find_group_rule(entry, address) {
                None => role,
                Some(_) if user.as_str().is_empty() || entry.disabled_reason.is_some() => None,
                Some(rule) if rule.contains(user.as_str()) => role.max(Some(Role::Member)),
                Some(rule) => role.max(Some(Role::Guest)).filter(|_| rule.is_open()),
            }
        };
        entries.filter_map(resolve_role).max()
    }

    pub fn get_role_on_platform(&self, project: &Project, entry: &Platform, user: &UserId) -> Option<Role> {
        let id = user.as_str();
        if id.is_empty() || entry.disabled_reason.is_some() {
            return None;
        }
        let configured = if project.is_admin(&entry.kind, id) || entry.allow_from.is_sole_entry(id) {
            Some(Role::Owner)
        } else if entry.allow_from.contains(id) {
            Some(Role::Member)
        } else {
            entry.allow_from.is_open().then_some(Role::Guest)
        };
        let applies = |pairing: &Pairing| pairing.project.as_ref().is_none_or(|name| *name == project.name);
        configured.max(self.get_paired_role(&entry.bot, user, applies))
    }

    /// Whether the user may run daemon-wide operations. If there is only one project, its owners may.
    pub fn is_daemon_owner(&self, config: &Config, origin: &Origin) -> bool {
        let global_role =
            self.get_paired_role(&origin.bot, &origin.user.id, |pairing| pairing.project.is_none());
        is_built_in(&origin.bot)
            || global_role == Some(Role::Owner)
            || matches!(config.projects.as_slice(), [only] if self.get_role(only, origin) == Some(Role::Owner))
    }

    pub fn has_owner(&self, config: &Config) -> bool {
        let names_single_user =
            |entry: &Platform| matches!(&entry.allow_from, AllowFrom::Listed(ids) if ids.0.len() == 1);
        self.pairings.borrow().values().flatten().any(|pairing| pairing.role == Role::Owner)
            || config
                .platforms()
                .any(|(project, entry)| !project.admin_from.is_empty() || names_single_user(entry))
    }

    pub fn get_paired_role(
        &self,
        bot: &BotId,
        user: &UserId,
        applies: impl Fn(&Pairing) -> bool,
    ) -> Option<Role> {
        let by_user = self.pairings.borrow();
        let pairings = by_user.get(user)?.iter();
        pairings
            .filter(|pairing| pairing.platform == bot.as_str() && applies(pairing))
            .map(|pairing| pairing.role)
            .max()
    }
}

/// Returns the `group_allow_from` list for `address`. Only the users that it admits have a role there.
fn find_group_rule<'a>(entry: &'a Platform, address: &Address) -> Option<&'a AllowFrom> {
    let mut rules = entry.group_allow_from.iter().filter(|_| address.group);
    rules.find(|(group, _)| group.eq_ignore_ascii_case(address.chat.as_str())).map(|(_, rule)| rule)
}

/// Whether the `allow_chat` and `group_only` settings of `entry` admit the chat at `address`.
pub fn is_chat_allowed(entry: &Platform, address: &Address) -> bool {
    match address.group {
        true => entry.allow_chat.is_empty() || entry.allow_chat.contains(address.chat.as_str()),
        false => !entry.group_only,
    }
}
