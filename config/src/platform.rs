//! One `[[projects.platforms]]` entry.

use std::collections::BTreeMap;

use tetherline_protocol::ids::BotId;
use tetherline_protocol::options::Options;

#[derive(Clone, Debug, PartialEq)]
pub struct Platform {
    /// A `PlatformKind::name`, unless the entry is disabled because its type is unknown.
    pub kind: String,
    pub bot: BotId,
    /// The kind's own keys, with `api_base`, `proxy`, `proxy_username` and `proxy_password`.
    pub options: Options,
    pub allow_from: AllowFrom,
    /// Replaces `allow_from` in the groups with these ids.
    pub group_allow_from: BTreeMap<String, AllowFrom>,
    pub share_session_in_channel: bool,
    pub group_reply_all: bool,
    /// The groups that are served; empty for all.
    pub allow_chat: IdList,
    pub group_only: bool,
    /// Whether unsolicited messages are sent.
    pub notices: bool,
    /// Why it cannot start.
    pub disabled_reason: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum AllowFrom {
    /// Only owners and those who have paired.
    #[default]
    Paired,
    Listed(IdList),
    /// Everyone is a guest, and those named are members.
    Open(IdList),
}

impl AllowFrom {
    pub fn contains(&self, id: &str) -> bool {
        match self {
            Self::Paired => false,
            Self::Listed(ids) | Self::Open(ids) => ids.contains(id),
        }
    }

    /// Whether `id` is the only name on a closed list, which makes it an owner.
    pub fn is_sole_entry(&self, id: &str) -> bool {
        matches!(self, Self::Listed(ids) if ids.0.len() == 1 && ids.contains(id))
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Self::Open(_))
    }

    pub fn label(&self) -> &'static str {
        match self {
            Self::Paired => "paired",
            Self::Listed(_) => "listed",
            Self::Open(_) => "open",
        }
    }
}

/// User or chat IDs, never `*`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IdList(pub Vec<String>);

impl IdList {
    /// Letter case does not count, as in cc-connect.
    pub fn contains(&self, id: &str) -> bool {
        self.0.iter().any(|known| known.eq_ignore_ascii_case(id))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
