//! Finds where an owner can be reached when no message of theirs leads there.

use tetherline_config::{AllowFrom, Config, Project};
use tetherline_protocol::chat::Timestamp;
use tetherline_protocol::hub::Role;
use tetherline_protocol::ids::BotId;
use tetherline_runtime::clock;
use tetherline_store::chats::{self, Chat};
use tetherline_store::{Store, StoreError, pairings};

use super::AccessControl;
use crate::model::{Origin, RoleSource, is_built_in};

const MAX_NOTIFIED_OWNERS: usize = 5;

/// Returns the user who last wrote in `chat`, with its address.
pub fn get_last_sender(chat: &Chat) -> Option<Origin> {
    let now = clock::now();
    Some(Origin {
        bot: chat.key.bot.clone(),
        address: chat.address.clone(),
        user: chat.last_sender.clone()?,
        message: None,
        timestamp: Timestamp { at: now, sequence: None },
        received: now,
        target: None,
        event: None,
    })
}

pub fn accepts_notices(config: &Config, bot: &BotId) -> bool {
    config.projects_for_bot(bot).all(|(_, entry)| entry.notices)
}

/// Returns one private chat for each owner of any of `projects` who has written to a bot.
pub async fn find_owner_chats(
    store: &Store,
    access: &AccessControl,
    projects: &[&Project],
) -> Result<Vec<(Chat, Origin)>, StoreError> {
    let mut candidate_ids: Vec<_> =
        projects.iter().flat_map(|project| list_configured_user_ids(project)).collect();
    let query = move |db: &_| {
        let paired_owners = pairings::list(db)?.into_iter().filter(|pairing| pairing.role == Role::Owner);
        candidate_ids.extend(paired_owners.map(|pairing| pairing.user.to_string()));
        chats::find_private_by_users(db, &candidate_ids)
    };
    let mut private_chats = store.read(query).await?;
    private_chats.retain(|chat| !is_built_in(&chat.key.bot));
    private_chats.sort_by_key(|chat| chat.key.thread.is_some());
    let mut owners: Vec<(Chat, Origin)> = Vec::new();
    for (origin, chat) in private_chats.into_iter().filter_map(|chat| Some((get_last_sender(&chat)?, chat))) {
        let is_owner = projects.iter().any(|project| access.get_role(project, &origin) == Some(Role::Owner));
        if is_owner
            && owners.len() < MAX_NOTIFIED_OWNERS
            && !owners.iter().any(|(_, known)| known.is_same_user(&origin))
        {
            owners.push((chat, origin));
        }
    }
    Ok(owners)
}

/// Returns the user ids that the config of `project` can make owners: `admin_from`, with and without its
/// `platform:` prefix, and an `allow_from` that has one entry.
fn list_configured_user_ids(project: &Project) -> Vec<String> {
    let admins = project.admin_from.0.iter();
    let unprefixed = admins.clone().filter_map(|id| Some(id.split_once(':')?.1.to_owned()));
    let sole_users = project.platforms.iter().filter_map(|entry| match &entry.allow_from {
        AllowFrom::Listed(ids) if ids.0.len() == 1 => ids.0.first().cloned(),
        _ => None,
    });
    admins.cloned().chain(unprefixed).chain(sole_users).collect()
}
