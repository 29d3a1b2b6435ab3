//! Opaque IDs. Only the component that created an ID may parse it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

macro_rules! define_ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn new(id: impl fmt::Display) -> Self {
                Self(id.to_string().into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.into())
            }
        }

        impl From<String> for $name {
            fn from(id: String) -> Self {
                Self(id.into())
            }
        }
    )*};
}

define_ids! {
    /// One bot identity: the platform's type, a colon, and a name that holds no secret
    /// (`telegram:4242`). A built-in chat is its type alone.
    BotId;
    ChatId;
    ThreadId;
    UserId;
    /// A message on a platform, with all that its adapter needs to edit or delete it.
    MessageId;
    /// What users call a session: one agent context with its history and settings.
    ConversationId;
    /// A request or menu that awaits a user's response.
    InteractionId;
    /// One start of an agent, and the name of its keeper.
    RunId;
    /// The agent's own name for a request that it made.
    RequestId;
}

impl BotId {
    pub fn from_parts(platform: &str, name: impl fmt::Display) -> Self {
        Self::new(format_args!("{platform}:{name}"))
    }

    pub fn platform(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(platform, _)| platform)
    }
}

/// Identifies one session actor: a chat, narrowed to a thread and, in a group that is not shared, to a user.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChatKey {
    #[serde(rename = "bot")]
    pub bot: BotId,
    #[serde(rename = "chat")]
    pub chat: ChatId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "thread")]
    pub thread: Option<ThreadId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "user")]
    pub user: Option<UserId>,
}

/// The form that `--session` takes: `telegram:<chat>[:<thread>][:<user>]`.
impl fmt::Display for ChatKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.bot.platform(), self.chat)?;
        if let Some(thread) = &self.thread {
            write!(formatter, ":{thread}")?;
        }
        self.user.iter().try_for_each(|user| write!(formatter, ":{user}"))
    }
}
