//! What users have allowed a conversation's agent to do unasked.

use tetherline_protocol::agent::Request;

use super::Origin;

/// The limit on a conversation's tool grants, and the limit on its narrow grants.
pub const MAX_GRANT_COUNT: usize = 100;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    pub allows_all_tools: bool,
    pub tools: Vec<String>,
    pub narrow: Vec<NarrowGrant>,
    /// Who chose these grants and the conversation's mode.
    pub granted_by: Vec<Origin>,
}

/// A grant for less than a whole tool. `directory` is absent for the conversation's work directory.
#[derive(Clone, Debug, PartialEq)]
pub enum NarrowGrant {
    /// A rule in the agent's syntax, which the agent evaluates.
    AgentRule(String),
    /// Any simple command whose argument list starts with `prefix`.
    ArgvPrefix {
        prefix: Vec<String>,
        directory: Option<String>,
    },
    ExactCommand {
        command: String,
        directory: Option<String>,
    },
    ProjectEdits,
}

/// What one option or one `/allow` grants.
#[derive(Clone, Debug, PartialEq)]
pub enum GrantTarget {
    AllTools,
    Tool(String),
    Narrow(Vec<NarrowGrant>),
}

/// Asks whether `grants` answer `request`.
#[derive(Debug)]
pub struct GrantQuery {
    pub grants: Grants,
    /// `false` in a guest's turn, and in one that a trigger or a relay started.
    pub accepts_grants: bool,
    pub request: Request,
}

impl Grants {
    pub fn is_empty(&self) -> bool {
        !self.allows_all_tools && self.tools.is_empty() && self.narrow.is_empty()
    }

    pub fn covers_tool(&self, tool: &str) -> bool {
        self.allows_all_tools || self.tools.iter().any(|granted| granted.eq_ignore_ascii_case(tool))
    }

    pub fn list_agent_rules(&self) -> Vec<String> {
        let rules = self.narrow.iter().filter_map(|grant| match grant {
            NarrowGrant::AgentRule(rule) => Some(rule.clone()),
            _ => None,
        });
        rules.collect()
    }

    /// Adds `target`. The oldest narrow grants beyond [`MAX_GRANT_COUNT`] are dropped.
    pub fn add(&mut self, target: GrantTarget, by: &Origin) {
        match target {
            GrantTarget::AllTools => self.allows_all_tools = true,
            GrantTarget::Tool(tool) if self.covers_tool(&tool) => {}
            GrantTarget::Tool(tool) => self.tools.push(tool),
            GrantTarget::Narrow(grants) => {
                for grant in grants {
                    if !self.narrow.contains(&grant) {
                        self.narrow.push(grant);
                    }
                }
                self.narrow.drain(..self.narrow.len().saturating_sub(MAX_GRANT_COUNT));
            }
        }
        self.add_grantor(by);
    }

    pub fn add_grantor(&mut self, user: &Origin) {
        if !self.granted_by.iter().any(|known| known.is_same_user(user)) {
            self.granted_by.push(user.without_message());
        }
    }

    /// Keeps `granted_by`, since it also covers the mode.
    pub fn revoke_all(&mut self) {
        *self = Self { granted_by: std::mem::take(&mut self.granted_by), ..Self::default() };
    }
}
