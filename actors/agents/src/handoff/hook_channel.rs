//! The channel between a terminal's hooks and its session in the hub.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use tetherline_protocol::agent::{
    AgentEvent, Answer, Notice, Outcome, Request, RequestSubject, TurnEnd, Usage, Wake,
};
use tetherline_protocol::ids::RequestId;
use tokio::sync::oneshot;

#[derive(Default)]
pub struct HookChannel {
    pub events: RefCell<Vec<AgentEvent>>,
    pub open_requests: RefCell<HashMap<RequestId, oneshot::Sender<Answer>>>,
    pub wake: RefCell<Option<Wake>>,
    /// A request was forwarded to the chat, which now waits for the end of the terminal's turn.
    pub is_followed: Cell<bool>,
}

impl HookChannel {
    pub fn is_attached(&self) -> bool {
        self.wake.borrow().is_some()
    }

    /// Passes on the answer with which a turn in the terminal ended.
    pub fn forward_turn_answer(&self, text: &str) {
        if self.is_followed.get() {
            self.stop_following(Outcome::Completed, text);
        } else if self.is_attached() && !text.is_empty() {
            self.push_event(AgentEvent::Notice(Notice::Message(text.to_owned())));
        }
    }

    pub fn stop_following(&self, outcome: Outcome, text: &str) {
        if self.is_followed.take() {
            self.push_event(AgentEvent::TurnEnded(TurnEnd {
                outcome,
                text: text.to_owned(),
                usage: Usage::default(),
            }));
        }
    }

    fn push_event(&self, event: AgentEvent) {
        self.events.borrow_mut().push(event);
        self.wake();
    }

    pub fn wake(&self) {
        self.wake.borrow().iter().for_each(|wake| wake());
    }

    /// Forwards a request to the chat and awaits the answer. Dropping the future withdraws it. Returns `None`
    /// if nobody answered, which leaves the request to the terminal.
    pub async fn request_input(&self, subject: RequestSubject) -> Option<Answer> {
        struct WithdrawGuard<'a>(&'a HookChannel, RequestId);
        impl Drop for WithdrawGuard<'_> {
            fn drop(&mut self) {
                if self.0.open_requests.borrow_mut().remove(&self.1).is_some() {
                    self.0.push_event(AgentEvent::RequestWithdrawn(self.1.clone()));
                }
            }
        }
        let (id, (sender, receiver)) = (RequestId::new(uuid::Uuid::new_v4()), oneshot::channel());
        self.open_requests.borrow_mut().insert(id.clone(), sender);
        let _withdraw = WithdrawGuard(self, id.clone());
        self.push_event(AgentEvent::InputRequested(Request { id, subject }));
        receiver.await.ok().filter(|answer| !matches!(answer, Answer::Declined { .. }))
    }
}
