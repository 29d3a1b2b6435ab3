//! The agent process actor: one driver, and the connection to its keeper.
//!
//! A crash loses nothing. The session attaches again with its last checkpoint, the keeper sends
//! the output since then once more, and it ignores the writes that it already has.

mod inspection;
mod io_loop;
mod state;

use std::cell::{Cell, RefCell};
use std::panic::AssertUnwindSafe;
use std::rc::Rc;

use async_trait::async_trait;
use futures_util::FutureExt;
use tetherline_protocol::agent::{AgentCommand, AgentProcess, ProcessLost, Step, Wake};
use tetherline_runtime::actor::format_panic;
use tetherline_runtime::health;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

pub use self::state::{ProcessState, RunState};
use crate::connection::KeeperConnection;
use crate::keeper_client::KeeperClient;

pub struct KeeperProcess {
    shared: Rc<Shared>,
    io_task: JoinHandle<()>,
}

/// The state shared by the session's handle and the I/O task.
struct Shared {
    name: String,
    client: KeeperClient,
    state: RefCell<ProcessState>,
    wake: Wake,
    wake_pending: Cell<bool>,
    error: RefCell<Option<ProcessLost>>,
    /// Notified when the session has taken the pending events.
    events_drained: Notify,
    /// Notified when there are frames to send to the keeper.
    output_ready: Notify,
    /// Frames that serve an agent's call or inspect files. They mean nothing on a later link.
    call_frames: RefCell<Vec<u8>>,
    inspector: inspection::Inspector,
}

impl KeeperProcess {
    /// Spawns the I/O task. Without a `connection`, it attaches at the offset in `state`.
    pub fn spawn(
        name: String,
        state: ProcessState,
        connection: Option<KeeperConnection>,
        wake: Wake,
    ) -> Box<Self> {
        let shared = Rc::new(Shared {
            name,
            client: state.run.client.clone(),
            state: RefCell::new(state),
            wake,
            wake_pending: Cell::new(false),
            error: RefCell::new(None),
            events_drained: Notify::new(),
            output_ready: Notify::new(),
            call_frames: RefCell::default(),
            inspector: inspection::Inspector::default(),
        });
        shared.wake_if_ready();
        let task_shared = shared.clone();
        let io_task = actix::spawn(async move {
            let future = io_loop::run(&task_shared, connection);
            #[cfg(debug_assertions)]
            let future = with_fault_injection(&task_shared.name, future);
            if let Err(panic) = AssertUnwindSafe(future).catch_unwind().await {
                task_shared.mark_lost(format_panic(&*panic));
            }
        });
        Box::new(Self { shared, io_task })
    }
}

#[async_trait(?Send)]
impl AgentProcess for KeeperProcess {
    async fn step(&mut self, commands: Vec<AgentCommand>) -> Result<Step, ProcessLost> {
        let shared = &self.shared;
        if let Some(lost) = shared.error.borrow().clone() {
            return Err(lost);
        }
        shared.wake_pending.set(false);
        shared.events_drained.notify_waiters();
        let step = std::panic::catch_unwind(AssertUnwindSafe(|| shared.state.borrow_mut().step(commands)));
        let step = step
            .map_err(|panic| format_panic(&*panic))
            .and_then(|step| step.map_err(|error| error.to_string()));
        step.map_err(|reason| {
            self.io_task.abort();
            shared.mark_lost(reason)
        })
    }

    fn confirm_commit(&mut self) {
        self.shared.state.borrow_mut().confirm_commit();
        self.shared.output_ready.notify_one();
    }

    async fn terminate(mut self: Box<Self>) {
        self.io_task.abort();
        self.shared.client.terminate().await;
    }
}

impl Drop for KeeperProcess {
    fn drop(&mut self) {
        self.io_task.abort();
        #[cfg(debug_assertions)]
        tetherline_runtime::fault_injection::unregister(&self.shared.name);
    }
}

impl Shared {
    fn update_state(&self, change: impl FnOnce(&mut ProcessState)) {
        change(&mut self.state.borrow_mut());
        if !self.state.borrow().run.edit_requests.is_empty() {
            self.inspector.request_queued.notify_one();
        }
        self.wake_if_ready();
    }

    fn wake_if_ready(&self) {
        if self.state.borrow().has_events() {
            self.wake_once();
        }
    }

    fn mark_lost(&self, reason: String) -> ProcessLost {
        health::record_restart(&self.name, &reason);
        let lost = ProcessLost(reason);
        self.error.replace(Some(lost.clone()));
        self.wake_once();
        lost
    }

    fn wake_once(&self) {
        if !self.wake_pending.replace(true) {
            (self.wake)();
        }
    }
}

#[cfg(debug_assertions)]
async fn with_fault_injection(name: &str, future: impl Future<Output = ()>) {
    let signal = Rc::new(Notify::new());
    let trigger = Rc::downgrade(&signal);
    tetherline_runtime::fault_injection::register(name, move || {
        trigger.upgrade().map(|signal| signal.notify_one()).is_some()
    });
    tokio::select! {
        () = future => {}
        () = signal.notified() => panic!("sabotaged by a test"),
    }
}
