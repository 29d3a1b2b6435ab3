//! The output of running turns that is not stored yet, and notifications about it for open sockets.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use serde::Serialize;
use tetherline_protocol::Millis;
use tetherline_protocol::agent::{Progress, Todo};
use tetherline_protocol::hub::{Activity, Hub, TurnState, WEB};
use tetherline_protocol::ids::ConversationId;
use tetherline_runtime::clock;
use tokio::sync::broadcast;

use crate::render::{self, Node};

/// A draft stops growing at this size. The stored answer is complete.
const MAX_DRAFT_BYTES: usize = 128 * 1024;
const EVENT_CHANNEL_CAPACITY: usize = 256;

#[derive(Clone, Debug)]
pub enum LiveEvent {
    Changed(ConversationId, TurnState),
    DraftUpdated(ConversationId),
}

pub struct LiveUpdates {
    hub: Rc<dyn Hub>,
    is_subscribed: Cell<bool>,
    turns: Rc<TurnTracker>,
    viewers: RefCell<Vec<Weak<Viewer>>>,
}

/// While it is held, `device` counts as displaying `session`.
pub struct Viewer {
    device: String,
    pub session: ConversationId,
}

#[derive(Default)]
struct TurnTracker {
    drafts: RefCell<HashMap<ConversationId, Draft>>,
    events: OnceCell<broadcast::Sender<LiveEvent>>,
    revision: Cell<i64>,
}

#[derive(Clone, Default)]
struct Draft {
    text: String,
    activity: Option<TurnActivity>,
    todos: Vec<Todo>,
}

#[derive(Clone, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum TurnActivity {
    #[serde(rename = "thinking")]
    Thinking,
    #[serde(rename = "tool")]
    Tool {
        #[serde(rename = "name")]
        name: String,
        #[serde(rename = "summary")]
        summary: String,
    },
    #[serde(rename = "retrying")]
    Retrying {
        #[serde(rename = "reason")]
        reason: String,
    },
    #[serde(rename = "compacting")]
    Compacting,
}

#[derive(Serialize)]
pub struct DraftView {
    /// Grows, across restarts too, so that a late response cannot replace a newer one.
    #[serde(rename = "revision")]
    revision: i64,
    #[serde(rename = "nodes")]
    nodes: Vec<Node>,
    #[serde(rename = "doing")]
    doing: Option<TurnActivity>,
    #[serde(rename = "todos")]
    todos: Vec<Todo>,
}

/// A copy of a draft, which can be rendered on another thread.
pub struct DraftSnapshot {
    revision: i64,
    draft: Draft,
}

impl DraftSnapshot {
    pub fn get_text_bytes(&self) -> usize {
        self.draft.text.len()
    }

    pub fn render(self) -> DraftView {
        let Draft { text, activity, todos } = self.draft;
        DraftView { revision: self.revision, nodes: render::render_markdown(&text), doing: activity, todos }
    }
}

impl LiveUpdates {
    pub fn new(hub: Rc<dyn Hub>) -> Self {
        Self { hub, is_subscribed: Cell::new(false), turns: Rc::default(), viewers: RefCell::default() }
    }

    /// Subscribes to hub activity once. Deferred until a device connects, so that turns have no overhead before.
    pub fn ensure_subscribed(&self) {
        if self.is_subscribed.replace(true) {
            return;
        }
        let turns = self.turns.clone();
        turns.revision.set(clock::now() * 1000);
        self.hub.subscribe(Box::new(move |activity| {
            turns.record_activity(activity);
            true
        }));
    }

    pub fn subscribe(&self) -> broadcast::Receiver<LiveEvent> {
        self.turns.events.get_or_init(|| broadcast::Sender::new(EVENT_CHANNEL_CAPACITY)).subscribe()
    }

    /// Notifies sockets of a change that the hub does not report.
    pub fn notify_changed(&self, session: ConversationId, state: TurnState) {
        self.turns.publish_event(LiveEvent::Changed(session, state));
    }

    pub fn render_draft(&self, session: &ConversationId) -> DraftSnapshot {
        let draft = self.turns.drafts.borrow().get(session).cloned().unwrap_or_default();
        DraftSnapshot { revision: self.turns.revision.get(), draft }
    }

    /// Resolves to `(failed, ended_at)` once all work caused by `expected_id` has completed.
    pub fn wait_for_completion(
        &self,
        expected_id: String,
    ) -> impl Future<Output = Option<(bool, Millis)>> + use<> {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
        self.hub.subscribe(Box::new(move |activity| match activity {
            Activity::Settled { bot, event_id, failed, at }
                if bot.as_str() == WEB && *event_id == expected_id =>
            {
                let _ = sender.try_send((*failed, *at));
                false
            }
            _ => !sender.is_closed(),
        }));
        async move { receiver.recv().await }
    }

    pub fn register_viewer(&self, device: &str, session: ConversationId) -> Rc<Viewer> {
        let viewer = Rc::new(Viewer { device: device.to_owned(), session });
        let mut viewers = self.viewers.borrow_mut();
        viewers.retain(|viewer| viewer.strong_count() > 0);
        viewers.push(Rc::downgrade(&viewer));
        viewer
    }

    pub fn is_viewing(&self, device: &str, session: &ConversationId) -> bool {
        let viewers = self.viewers.borrow();
        viewers
            .iter()
            .filter_map(Weak::upgrade)
            .any(|viewer| viewer.device == device && viewer.session == *session)
    }
}

impl TurnTracker {
    fn record_activity(&self, activity: &Activity) {
        let mut drafts = self.drafts.borrow_mut();
        let event = match activity {
            Activity::Changed { conversation, state } => {
                if *state == TurnState::Idle {
                    drafts.remove(conversation);
                }
                LiveEvent::Changed(conversation.clone(), *state)
            }
            Activity::Progress { conversation, progress, .. } => {
                drafts.entry(conversation.clone()).or_default().apply_progress(progress);
                LiveEvent::DraftUpdated(conversation.clone())
            }
            Activity::Settled { .. } => return,
        };
        self.revision.set(self.revision.get() + 1);
        self.publish_event(event);
    }

    fn publish_event(&self, event: LiveEvent) {
        if let Some(sender) = self.events.get() {
            let _ = sender.send(event);
        }
    }
}

impl Draft {
    fn apply_progress(&mut self, progress: &Progress) {
        self.activity = match progress {
            Progress::Text(delta) => {
                if self.text.len() < MAX_DRAFT_BYTES {
                    self.text.extend(delta.chars().take(MAX_DRAFT_BYTES));
                }
                None
            }
            // Text that precedes a tool call is stored with it.
            Progress::Tool { name, summary, parent_call_id, .. } => {
                if parent_call_id.is_none() {
                    self.text.clear();
                }
                Some(TurnActivity::Tool { name: name.clone(), summary: summary.clone() })
            }
            Progress::Todos(todos) => {
                self.todos.clone_from(todos);
                None
            }
            Progress::ToolOutput { .. } => None,
            Progress::Thought(_) => Some(TurnActivity::Thinking),
            Progress::Retrying { reason } => Some(TurnActivity::Retrying { reason: reason.clone() }),
            Progress::Compacting => Some(TurnActivity::Compacting),
        };
    }
}
